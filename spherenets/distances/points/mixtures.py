"""The bounds on mixtures, for a deep network: given its hidden layers, its outputs are Gaussian."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.bracket import Side
from spherenets.distances.confidence import Limits
from spherenets.distances.method import Draws, Method, Need, Problem, StepAside
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.budget import RARE
from spherenets.distances.mixture.entropy import entropy_upper
from spherenets.distances.mixture.mixtures import Mixture, deep_mixture, feature_mixture
from spherenets.distances.mixture.norms import norms_lower
from spherenets.distances.mixture.unseen import DeepWatch, Watch, is_steady, is_steep
from spherenets.distances.points import laws, limit, output_layer
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.deep.variances import ORDERS
from spherenets.networks.domains import Points
from spherenets.networks.features.network import FeatureNetwork

Square = Callable[[Mixture, Draws], Limits]  # on W_2^2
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
DECLARED_MOMENTS = Need(
    "declared moments of the features",
    lambda problem: problem.network.moments,
    lambda problem: "the tails of the features are unknown; declare them with FeatureNetwork(..., moments=...)",
)


def watch_for(problem: Problem[DeepNetwork]) -> DeepWatch:
    return DeepWatch(limit.variance_bounds(problem), problem.shared(_is_steady), problem.shared(has_steep_layer))


def has_steep_layer(problem: Problem[DeepNetwork]) -> bool:
    return is_steep(problem.network.activation, limit.variance_bounds(problem).limits[:-1])


def _is_steady(problem: Problem[DeepNetwork]) -> bool:
    return is_steady(limit.variance_bounds(problem), limit.kernels(problem)[-2])


def mixture_at(
    problem: Problem[Any], principal: tuple[Array, Array], generator: np.random.Generator, stretch: float = 1
) -> tuple[Mixture, Watch]:
    """For a network with a Gaussian last layer. `stretch` is at least the squared norm of the map in `principal`."""
    if isinstance(problem.network, FeatureNetwork):
        kernel = limit.given_kernel(problem)
        drawer = problem.network._drawer(cast(Points, problem.domain).rows, generator, kernel.originals)
        declared = Watch(len(kernel.matrix) * drawer.variance_norms, float(np.trace(kernel.matrix)))
        return feature_mixture(drawer, principal, declared, stretch), declared
    watch = watch_for(problem)
    return deep_mixture(problem.network, limit.inputs(problem), principal, watch, stretch), watch


def distance(side: Side, square: Square, mixture: Mixture, draws: Draws, kernel_error: float = 0) -> Limits:
    """The roots of limits on W_2^2, with rounding paid for.

    Entries within `kernel_error` of the deviations' products move the kernel by at most m^(1/2) times that share of its
    trace, in the nuclear norm, which bounds the squared distance between the two Gaussians (Powers and Stormer).
    """
    size, sign = len(mixture.variances), 1 if side == "upper" else -1
    total = mixture.outputs * float(mixture.variances.sum())
    rounding, moved = _ROUNDING * size * total, math.sqrt(kernel_error * math.sqrt(size) * total)
    found = square(replace(mixture, patient=draws.sure.upper**2 > _GOOD_ENOUGH**2 * total), draws)
    return found.map(lambda value: max(math.sqrt(max(value + sign * rounding, 0)) + sign * moved, 0))


def _method(name: str, side: Side, square: Square) -> Method:
    def gaussian(problem: Problem[Any], draws: Draws) -> Limits:
        if not NOT_ZERO.holds(problem):
            raise StepAside("without its output bias the limit is zero")
        mixture = mixture_at(problem, limit.principal(problem), draws.rng)[0]
        return distance(side, square, mixture, draws, limit.kernel_error(problem))

    def compute(problem: Problem[Any], draws: Draws) -> Limits:
        if isinstance(problem.network, FeatureNetwork) or laws.GAUSSIAN_OUTPUT.holds(problem):
            return gaussian(problem, draws)
        twin, half = output_layer.twin(problem), replace(draws, risk=draws.risk / 2)
        between = np.add(gaussian(twin, half), output_layer.weights_upper(problem, watch_for(twin), half))
        return Limits(*between).map(partial(output_layer.with_bias_upper, problem))

    return Method(name, side, (*[laws.GAUSSIAN_OUTPUT] * (side == "lower"), *SAMPLEABLE), compute, "statistical")


def _product_witness(problem: Problem[DeepNetwork], draws: Draws) -> Limits:
    return output_layer.witness_lower(problem, watch_for(output_layer.twin(problem)), draws)


def flow_upper(mixture: Mixture, draws: Draws) -> Limits:
    options = [(mixture, size, 0.0) for size in monte_carlo.flow_sizes(mixture.variances)]
    return Limits(monte_carlo.flow_upper(options, draws)[0], math.inf)


BURES = _method("Bures", "upper", monte_carlo.bures_upper)
MIXTURE_FLOW = replace(_method("mixture flow", "upper", flow_upper), sharpens=True)
WITNESS = _method("witness", "lower", monte_carlo.witness_lower)
MARGINAL_WITNESSES = _method("marginal witnesses", "lower", monte_carlo.marginal_lower)
ENTROPY = _method("entropy", "upper", entropy_upper)
NORM_WITNESSES = _method("norm witnesses", "lower", norms_lower)
_OTHER_OUTPUT = Need("an output layer that is not Gaussian", lambda p: not laws.GAUSSIAN_OUTPUT.holds(p))
PRODUCT_WITNESS = Method("product witness", "lower", (_OTHER_OUTPUT, *SAMPLEABLE), _product_witness, "statistical")
