"""WF_2 ~ c / k, from the Edgeworth expansion. It is no bound."""

import math
from functools import lru_cache

import numpy as np

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.distances.method import Problem
from spherenets.networks.two_layer.harmonics.spectrum import Spectrum, spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.gegenbauer import gauss_rule, orthonormal

_DEGREES = 24  # the sum runs over all fours of them
_SETTLED = 0.005  # the most that the second half of the degrees may change c


def asymptote(problem: Problem[Network]) -> float | None:
    constant = asymptote_constant(problem.network.neuron, problem.network.dim)
    return None if constant is None else constant / problem.network.width


@lru_cache(maxsize=64)
def asymptote_constant(neuron: Neuron, dim: int) -> float | None:
    """c, or None where its series in the degree has not converged."""
    activation, spectrum = neuron.unit, spectrum_of(neuron, dim)
    live = spectrum.live if spectrum.complete else spectrum.live[:_DEGREES]
    if not activation.facts.has_fourth_moment or activation.facts.roughness or not len(live):
        return None
    if neuron.readout.is_sign and live[0] == 0 and np.ptp(spectrum.fine.values[:, 0]) ** 2 < 1e-20 * spectrum.total:
        return None  # the mean over the sphere lives on a lattice, where the expansion does not hold
    kurtosis = neuron.readout.fourth_moment
    with serial_blas(), np.errstate(all="ignore"):
        constant = _constant(spectrum, live, kurtosis)
        earlier = constant if spectrum.complete else _constant(spectrum, live[: (len(live) + 1) // 2], kurtosis)
    return constant if abs(constant - earlier) <= _SETTLED * constant else None


def _constant(spectrum: Spectrum, degrees: Array, kurtosis: float) -> float:
    """The integral over s, term by term: a product of exp(-s / lam) gives one over the sum of its rates."""
    rule, counts = spectrum.fine, np.exp(spectrum.log_counts[degrees])
    rates = counts / rule.variances[degrees]
    radial = (rule.values[:, degrees] / np.sqrt(rule.variances[degrees])).T
    cosines, weights = gauss_rule(spectrum.dim, 2 * degrees[-1] + 1)
    angular = orthonormal(spectrum.dim, degrees[-1], cosines)[degrees] * np.sqrt(counts)[:, None]

    def fourth_moments(rows: Array, probabilities: Array) -> Array:
        products = (rows[:, None] * rows * np.sqrt(probabilities)).reshape(len(rows) ** 2, -1)
        return products @ products.T

    pair_rates = np.add.outer(rates, rates)
    sums = np.add.outer(pair_rates.ravel(), pair_rates.ravel())
    quartic = np.sum(fourth_moments(radial, rule.weights) ** 2 * fourth_moments(angular, weights) / sums)
    pairs = np.outer(counts, counts) / (2 * pair_rates)
    mixed = np.sum(pairs * ((radial**2 * rule.weights) @ (radial**2).T))
    square = (kurtosis**2 * quartic - 6 * kurtosis * mixed + 3 * pairs.sum() + 1.5 * np.sum(counts / rates)) / 24
    return math.sqrt(square) if math.isfinite(square) and square > 1e-11 * quartic else math.nan
