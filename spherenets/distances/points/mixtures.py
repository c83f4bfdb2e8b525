"""The bounds on mixtures, for a deep network: given its hidden layers, its outputs are Gaussian."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.bracket import Side
from spherenets.distances.method import Draws, Method, Need, Problem, StepAside
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.budget import RARE
from spherenets.distances.mixture.entropy import entropy_upper
from spherenets.distances.mixture.mixtures import Mixture, deep_mixture, feature_mixture
from spherenets.distances.mixture.norms import norms_lower
from spherenets.distances.mixture.unseen import DeepWatch, is_steady, pilot_neurons
from spherenets.distances.points import laws, limit, output_layer
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.domains import Points
from spherenets.networks.feature_network import FeatureNetwork
from spherenets.networks.variances import ORDERS

Square = Callable[[Mixture, Draws], float]  # a confidence limit on W_2^2
_ROUNDING = 2e-14  # of the trace, for each input: directions this small are treated as zero
_HEAVIEST = 1e12  # times the limit's variance; past it no sample could pay for its tail
_GOOD_ENOUGH = 0.01  # relative; with a deterministic bound below it, draws that take minutes are not forced
NOT_ZERO = Need("a limit that is not zero", lambda problem: limit.kernels(problem)[-1].any())


def _has_moments(problem: Problem[DeepNetwork]) -> bool:
    norms = limit.variance_bounds(output_layer.twin(problem)).norms
    return bool(norms[-1][1].max() < _HEAVIEST * limit.kernels(problem)[-1].max())


def _why_not(problem: Problem[DeepNetwork]) -> str:
    used = [law for layer in limit.layers(problem)[:-1] for law in (layer.weights, layer.biases)]
    heavy = next((law for law in used if math.isinf(law.log_scale_moments(ORDERS)[-1])), None)
    return f"the law {heavy} has too few moments, so {RARE}" if heavy else RARE


FOURTH_MOMENT = Need("a bound on the fourth moment of the hidden layers", _has_moments, _why_not)
SAMPLEABLE = (NOT_ZERO, FOURTH_MOMENT)


def watch_for(problem: Problem[DeepNetwork], generator: np.random.Generator) -> DeepWatch:
    *_, below, kernel = limit.kernels(problem)
    steady = is_steady(pilot_neurons(problem.network, limit.inputs(problem), below, generator))
    return DeepWatch(limit.variance_bounds(problem), float(np.trace(kernel)), steady)


def mixture_at(
    problem: Problem[Any], principal: tuple[Array, Array], generator: np.random.Generator
) -> tuple[Mixture, DeepWatch | None]:
    """For a network with a Gaussian last layer. Nothing can watch over a FeatureNetwork."""
    if isinstance(problem.network, FeatureNetwork):
        return feature_mixture(problem.network, cast(Points, problem.domain).rows, principal, generator), None
    watch = watch_for(problem, generator)
    return deep_mixture(problem.network, limit.inputs(problem), principal, watch), watch


def distance(side: Side, square: Square, mixture: Mixture, draws: Draws) -> float:
    """The root of a limit on W_2^2, with rounding paid for."""
    total = mixture.outputs * float(mixture.variances.sum())
    rounding = _ROUNDING * len(mixture.variances) * total
    found = square(replace(mixture, patient=draws.sure.upper**2 > _GOOD_ENOUGH**2 * total), draws)
    return math.sqrt(max(found + (rounding if side == "upper" else -rounding), 0))


def _method(name: str, side: Side, square: Square) -> Method:
    def gaussian(problem: Problem[Any], draws: Draws) -> float:
        if not NOT_ZERO.holds(problem):
            raise StepAside("without its output bias the limit is zero")
        return distance(side, square, mixture_at(problem, limit.principal(problem), draws.rng)[0], draws)

    def compute(problem: Problem[Any], draws: Draws) -> float:
        if isinstance(problem.network, FeatureNetwork) or laws.GAUSSIAN_OUTPUT.holds(problem):
            return gaussian(problem, draws)
        twin, half = output_layer.twin(problem), replace(draws, risk=draws.risk / 2)
        between = gaussian(twin, half) + output_layer.weights_upper(problem, watch_for(twin, draws.rng), half)
        return output_layer.with_bias_upper(problem, between)

    return Method(name, side, (*[laws.GAUSSIAN_OUTPUT] * (side == "lower"), *SAMPLEABLE), compute, "statistical")


def _product_witness(problem: Problem[DeepNetwork], draws: Draws) -> float:
    return output_layer.witness_lower(problem, watch_for(output_layer.twin(problem), draws.rng), draws)


def flow_upper(mixture: Mixture, draws: Draws) -> float:
    options = [(mixture, size, 0.0) for size in monte_carlo.flow_sizes(mixture.variances)]
    return monte_carlo.flow_upper(options, draws)[0]


BURES = _method("Bures", "upper", monte_carlo.bures_upper)
MIXTURE_FLOW = replace(_method("mixture flow", "upper", flow_upper), sharpens=True)
WITNESS = _method("witness", "lower", monte_carlo.witness_lower)
MARGINAL_WITNESSES = _method("marginal witnesses", "lower", monte_carlo.marginal_lower)
ENTROPY = _method("entropy", "upper", entropy_upper)
NORM_WITNESSES = _method("norm witnesses", "lower", norms_lower)
_OTHER_OUTPUT = Need("an output layer that is not Gaussian", lambda p: not laws.GAUSSIAN_OUTPUT.holds(p))
PRODUCT_WITNESS = Method("product witness", "lower", (_OTHER_OUTPUT, *SAMPLEABLE), _product_witness, "statistical")
