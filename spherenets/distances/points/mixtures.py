"""The bounds on mixtures, for a deep network: given its hidden layers, its outputs are Gaussian."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spherenets.distances import needs
from spherenets.distances.bracket import Side
from spherenets.distances.method import Draws, Method, Need, Problem
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.budget import RARE
from spherenets.distances.mixture.entropy import entropy_upper
from spherenets.distances.mixture.mixtures import Mixture, deep_mixture
from spherenets.distances.mixture.norms import norms_lower
from spherenets.distances.mixture.unseen import DeepWatch, is_steady
from spherenets.distances.points import limit
from spherenets.networks.deep import DeepNetwork

Square = Callable[[Mixture, Draws], float]  # a confidence limit on W_2^2
_ROUNDING = 2e-14  # of the trace, for each input: directions this small are treated as zero
_HEAVIEST = 1e12  # times the limit's variance; past it no sample could pay for its tail
_GOOD_ENOUGH = 0.01  # relative; with a deterministic bound below it, draws that take minutes are not forced
SAMPLEABLE = (
    Need("a limit that is not zero", lambda problem: limit.kernels(problem)[-1].any()),
    needs.GAUSSIAN_WEIGHTS,
    needs.GAUSSIAN_READOUTS,
    Need(
        "a bound on the fourth moment of the outputs",
        lambda problem: (
            limit.variance_bounds(problem).norms[-1][1].max() < _HEAVIEST * limit.kernels(problem)[-1].max()
        ),
        lambda problem: RARE,
    ),
)


def watch_for(problem: Problem[DeepNetwork], generator: np.random.Generator) -> DeepWatch:
    *_, below, kernel = limit.kernels(problem)
    steady = is_steady(problem.network.activation, below, generator)
    return DeepWatch(limit.variance_bounds(problem), float(np.trace(kernel)), steady)


def distance(side: Side, square: Square, mixture: Mixture, draws: Draws) -> float:
    """The root of a limit on W_2^2, with rounding paid for."""
    total = mixture.outputs * float(mixture.variances.sum())
    rounding = _ROUNDING * len(mixture.variances) * total
    found = square(replace(mixture, patient=draws.sure.upper**2 > _GOOD_ENOUGH**2 * total), draws)
    return math.sqrt(max(found + (rounding if side == "upper" else -rounding), 0))


def _method(name: str, side: Side, square: Square) -> Method:
    def compute(problem: Problem[DeepNetwork], draws: Draws) -> float:
        watch = watch_for(problem, draws.rng)
        mixture = deep_mixture(problem.network, limit.inputs(problem), limit.principal(problem), watch)
        return distance(side, square, mixture, draws)

    return Method(name, side, SAMPLEABLE, compute, "statistical")


def flow_upper(mixture: Mixture, draws: Draws) -> float:
    options = [(mixture, size, 0.0) for size in monte_carlo.flow_sizes(mixture.variances)]
    return monte_carlo.flow_upper(options, draws)[0]


BURES = _method("Bures", "upper", monte_carlo.bures_upper)
MIXTURE_FLOW = replace(_method("mixture flow", "upper", flow_upper), sharpens=True)
WITNESS = _method("witness", "lower", monte_carlo.witness_lower)
MARGINAL_WITNESSES = _method("marginal witnesses", "lower", monte_carlo.marginal_lower)
ENTROPY = _method("entropy", "upper", entropy_upper)
NORM_WITNESSES = _method("norm witnesses", "lower", norms_lower)
