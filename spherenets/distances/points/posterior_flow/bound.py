"""The posterior flow at points: W_2^2 is at most the mean of a replicate, which draws one time in each stratum.

Markov chains bound the speed at early times, and a pool of networks at late ones, when few directions still move.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import Limits, long_tailed_limit
from spherenets.distances.method import Draws, Method, Problem, StepAside
from spherenets.distances.mixture.bounds import MixtureBound
from spherenets.distances.mixture.budget import RARE
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.mixture.monte_carlo import draws_needed
from spherenets.distances.points import adaptor, limit
from spherenets.distances.points.hypotheses import SAMPLEABLE, TAILS
from spherenets.distances.points.posterior_flow import plan
from spherenets.distances.points.posterior_flow.pools import drawn_pool, pooled_square

_NAME = "posterior flow"
_CHAINS_MARGIN = 1.6  # in a narrow linear network, one replicate in a hundred is ten times the mean


def replicates(mixture: Mixture, chosen: plan.Plan, draws: Draws) -> Array:
    """Independent draws, whose mean is at least W_2^2."""
    path, outputs, unit = chosen.path, mixture.outputs, mixture.variances[0]

    def replicate(_: int, rng: np.random.Generator) -> float:
        whitened, diagonal = drawn_pool(mixture, chosen.pooled, chosen.members, rng)
        jump = outputs * path.jump(diagonal / unit, mixture.variances / unit)
        early = chosen.chains.square(rng) if chosen.chains else 0.0
        late = sum(pooled_square(whitened, path.within(part, rng)[1], outputs, rng).square for part in chosen.strata)
        return jump + early + late

    return unit * np.array(seeded_map(replicate, range(chosen.replicates), draws.rng, draws.progress))


def mean_limit(squares: Array, risk: float, chained: bool) -> float:
    """A sample of products can have a negative mean. The margin is then counted from zero."""
    mean = float(squares.mean())
    return max(mean, 0) + (long_tailed_limit(squares, risk) - mean) * (_CHAINS_MARGIN if chained else 1)


def _square(problem: Problem[Any], mixture: Mixture, draws: Draws) -> Limits:
    """An asymptotic limit on W_2^2, for the problem's twin."""
    if draws.effort >= plan.effort_for_chains(problem):
        chosen = plan.with_chains(limit.twin(problem), mixture, draws.effort, draws.rng)
    else:
        chosen = plan.with_pools_alone(mixture, draws.effort)
    if chosen.replicates * chosen.members < draws_needed(mixture, draws.rng):
        raise StepAside("at this effort its draws would miss the tail")
    squares = replicates(mixture, chosen, draws)
    rare = mixture.unseen(chosen.replicates * chosen.members)
    rare += chosen.chains.unseen(chosen.replicates) if chosen.chains else 0.0
    if not rare < mixture.variances.sum():
        raise StepAside(RARE)
    return Limits(mean_limit(squares, draws.risk, bool(chosen.chains)) + mixture.outputs * rare, math.inf)


def _limits(problem: Problem[Any], draws: Draws) -> Limits:
    return adaptor.limits(MixtureBound(_NAME, "upper", partial(_square, problem), sharpens=True), problem, draws)


POSTERIOR_FLOW = Method(
    _NAME, "upper", (*SAMPLEABLE, TAILS), _limits, "statistical",
    least_effort=lambda problem, sure: plan.effort_for_chains(problem), sharpens=True,
)  # fmt: skip
