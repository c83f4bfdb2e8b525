"""The hypotheses that several methods share."""

import math
from dataclasses import replace
from typing import Any

from spherenets.activations.facts.summary import Facts
from spherenets.distances.method import Need, Problem
from spherenets.networks.interface import offers
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron

_MOST_KURTOSIS = 5000  # t^6 passes; past it, no affordable sample sees what carries the variance


def _neuron(problem: Problem[Network]) -> Neuron:
    return problem.network.neuron


def _facts(problem: Problem[Any]) -> Facts:
    network = problem.network
    return (network.neuron.unit if NEURON.holds(problem) else network.activation).facts


def _kurtosis(problem: Problem[Network]) -> float:
    facts, neuron = _facts(problem), _neuron(problem)
    if not facts.has_fourth_moment:
        return math.inf
    if neuron.weights.is_gaussian:
        return facts.weights @ (facts.values**2 / facts.second_moment) ** 2
    spectrum = spectrum_of(neuron, problem.network.dim)
    return float(spectrum.fine.weights @ spectrum.fine.means(lambda z: (facts.function(z) ** 2 / spectrum.total) ** 2))


def silent(need: Need) -> Need:
    """For a method that is only one more option, so that nobody need hear why it is absent."""
    return replace(need, failure=None)


NEURON = Need("a neuron", lambda p: offers(p.network, "neuron"))
GAUSSIAN_WEIGHTS = Need(
    "Gaussian weights", lambda p: _neuron(p).weights.is_gaussian, lambda p: "the weights are not Gaussian"
)
NO_BIAS = Need("no bias", lambda p: not _neuron(p).bias_var, lambda p: "the neurons have a bias")
STANDARD_NEURON = (GAUSSIAN_WEIGHTS, NO_BIAS)

SIGN_READOUTS = Need("sign readouts", lambda p: _neuron(p).readout.is_sign)
GAUSSIAN_READOUTS = Need("Gaussian readouts", lambda p: _neuron(p).readout.is_gaussian)
SIGN_OR_GAUSSIAN_READOUTS = Need(
    "sign or Gaussian readouts",
    lambda p: _neuron(p).readout.is_sign or _neuron(p).readout.is_gaussian,
    lambda p: "the readouts are neither signs nor Gaussian",
)

FORMULA = Need(
    "a formula",
    lambda p: p.network.activation.formula is not None,
    lambda p: f"{_facts(p).label} is a callable with no formula",
)
POLYNOMIAL = Need("a polynomial", lambda p: p.network.activation.degree is not None)
NOT_POLYNOMIAL = Need("not a polynomial", lambda p: p.network.activation.degree is None)
FOURTH_MOMENT = Need(
    "a fourth moment",
    lambda p: _facts(p).has_fourth_moment,
    lambda p: f"{_facts(p).label} has no fourth moment within reach",
)
LIPSCHITZ = Need(
    "a bounded slope", lambda p: _facts(p).lipschitz is not None, lambda p: f"{_facts(p).label} is not Lipschitz"
)
SMOOTH = Need("a bounded slope, or a polynomial", lambda p: POLYNOMIAL.holds(p) or LIPSCHITZ.holds(p))
GAUSSIAN_WITH_SIGNS = Need(
    "with sign readouts, Gaussian weights",
    lambda p: _neuron(p).weights.is_gaussian or not _neuron(p).readout.is_sign,
    lambda p: "the readouts are signs, and the weights are not Gaussian",
)
SLOPE_WITH_SIGNS = Need(
    "with sign readouts, no jump or cusp",
    lambda p: not (_neuron(p).readout.is_sign and _facts(p).roughness),
    lambda p: f"the readouts are signs, and {_facts(p).label} has {_facts(p).roughness}",
)
LIGHT_TAILS = Need(
    f"kurtosis at most {_MOST_KURTOSIS}",
    lambda p: _kurtosis(p) <= _MOST_KURTOSIS,
    lambda p: f"the tails of {_facts(p).label} are too heavy to sample",
)
