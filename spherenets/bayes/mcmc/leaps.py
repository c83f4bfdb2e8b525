"""Chains that leap between modes: a long walk on an emulator q proposes, and the posterior p accepts or rejects.

The walk is reversible for q, so accepting x -> x' with chance min(1, p(x') q(x) / (p(x) q(x'))) leaves p invariant
whatever the emulator's error. The emulator is learned in the warm-up, and then fixed.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from spherenets._support.progress import part_of
from spherenets._support.threads import seeded_map
from spherenets._support.types import Array, Progress
from spherenets.bayes.mcmc.emulator import plausible, walk
from spherenets.bayes.mcmc.hamiltonian import Step, Tuning, hamiltonian_move, point_at, warm_up
from spherenets.bayes.mcmc.marginal import Marginal
from spherenets.bayes.mcmc.survey import LONG_WALK, Survey, evaluated, survey

MAX_PARAMETERS = 32  # past it, an emulator that is cheap to fit has too few centres
_SWEEPS = (LONG_WALK, LONG_WALK, 10)  # of the leaps of a draw; the short one gets away from beside a false peak


class ChainSetup(NamedTuple):
    """Of one chain. Its draws take leaps if there is a survey, and some a Hamiltonian move too."""

    start: Array
    tuning: Tuning
    survey: Survey | None = None
    extra_moves: int = 0  # Hamiltonian ones, in every draw


def prepare(
    new_model: Callable[[], Marginal], starts: list[Array], warmup: int, generator: np.random.Generator,
    progress: Progress | None = None,
) -> list[ChainSetup]:  # fmt: skip
    """Tune each chain by `warmup` moves, and survey the posterior from where they have been."""
    size, found = len(starts[0]), None
    warmed = seeded_map(
        lambda start, rng: warm_up(new_model(), start, warmup, rng), starts, generator, part_of(progress, 0, 2)
    )
    top = max(end.height for end, *_ in warmed)
    seen = [point for *_, path in warmed for point in path if point.height > top - size - 5]
    if size <= MAX_PARAMETERS and len(seen) >= 8 * size and np.ptp([point.state for point in seen], axis=0).all():
        found = survey(new_model, seen, 2 * warmup + 4, generator, part_of(progress, 1, 2))
    return [ChainSetup(end.state, tuning, found) for end, tuning, _ in warmed]


def repair(
    new_model: Callable[[], Marginal], plans: list[ChainSetup], earlier: Survey, states: Array, warmup: int,
    generator: np.random.Generator,
) -> list[ChainSetup]:  # fmt: skip
    """Plans for a second run. A chain stays longest where q is wrong, so the survey goes on from there."""
    distinct, stays = np.unique(np.concatenate(states), axis=0, return_counts=True)
    longest = evaluated(new_model, distinct[np.argsort(-stays, kind="stable")[: 2 * warmup + 4]])
    found = survey(new_model, earlier.seen + longest, 2 * warmup + 4, generator)
    return [ChainSetup(draws[-1], plan.tuning, found) for plan, draws in zip(plans, states, strict=True)]


def chain(model: Marginal, plan: ChainSetup, generator: np.random.Generator) -> Iterator[Step]:
    point, stale = point_at(model, plan.start), False
    walks, period = [], 1
    if plan.survey:
        seen, emulator, acceptance = plan.survey
        walks = [partial(walk, emulator, guides=plausible(seen), sweeps=sweeps) for sweeps in _SWEEPS]
        period = 10 if acceptance > 0.4 else 3 if acceptance > 0.2 else 1
    for draw in count():
        chances = []
        for _ in range(plan.extra_moves + (draw % period == 0)):
            start = point_at(model, point.state) if stale else point
            (point, chance, _), stale = hamiltonian_move(model, start, plan.tuning, generator), False
            chances.append(chance)
        for leap in walks:
            end, rise = leap(point.state, generator=generator)
            height = model.log_likelihood(end) + model.log_priors(end)[0].sum()  # a leap needs no gradient
            chances.append(math.exp(min(0.0, height - point.height - rise)))
            if generator.random() < chances[-1]:
                point, stale = point._replace(state=end, height=height), True
        yield point.state, sum(chances) / len(chances)
