"""The bounds on mixtures, for a deep network: given its hidden layers, its outputs are Gaussian."""

import math
from collections.abc import Callable
from dataclasses import replace

from spherenets.distances import needs
from spherenets.distances.bracket import Bracket, Side
from spherenets.distances.method import Draws, Method, Need, Problem
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.mixtures import Mixture, deep_mixture
from spherenets.distances.points import limit
from spherenets.networks.deep import DeepNetwork

_ROUNDING = 2e-14  # of the trace, for each input: directions this small are treated as zero
_VALUES_PER_EFFORT = 3e5  # hidden values of one network; measured, and used for advice only
_HEAVIEST = 1e12  # times the limit's variance; past it no sample could pay for its tail
_NEEDS = (
    Need("a limit that is not zero", lambda problem: limit.kernels(problem)[-1].any()),
    needs.GAUSSIAN_WEIGHTS,
    needs.GAUSSIAN_READOUTS,
    Need(
        "a bound on the fourth moment of the outputs",
        lambda problem: (
            limit.variance_bounds(problem).norms[-1][1].max() < _HEAVIEST * limit.kernels(problem)[-1].max()
        ),
        lambda problem: "rare networks may carry the variance, and a sample would miss them",
    ),
)


def _method(name: str, side: Side, square: Callable[[Mixture, Draws], float]) -> Method:
    def compute(problem: Problem[DeepNetwork], draws: Draws) -> float:
        bounds, kernel = limit.variance_bounds(problem), limit.kernels(problem)[-1]
        mixture = deep_mixture(problem.network, limit.inputs(problem), kernel, bounds)
        rounding = _ROUNDING * len(mixture.variances) * limit.scale(problem) ** 2
        return math.sqrt(max(square(mixture, draws) + (rounding if side == "upper" else -rounding), 0))

    return Method(name, side, _NEEDS, compute, "statistical")


def _flow(mixture: Mixture, draws: Draws) -> float:
    options = [(mixture, size, 0.0) for size in monte_carlo.flow_sizes(mixture.variances)]
    return monte_carlo.flow_upper(options, draws)[0]


def _least_effort(problem: Problem[DeepNetwork], sure: Bracket) -> float:
    return sum(problem.network.widths) * len(limit.inputs(problem).T) / _VALUES_PER_EFFORT


BURES = _method("Bures", "upper", monte_carlo.bures_upper)
MIXTURE_FLOW = replace(_method("mixture flow", "upper", _flow), least_effort=_least_effort)
WITNESS = _method("witness", "lower", monte_carlo.witness_lower)
MARGINAL_WITNESSES = _method("marginal witnesses", "lower", monte_carlo.marginal_lower)
