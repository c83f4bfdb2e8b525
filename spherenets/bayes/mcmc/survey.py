"""A survey of a posterior p: evaluate it where an emulator q expects mass and knows least, and fit q again."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from spherenets._support.progress import part_of
from spherenets._support.threads import seeded_map, thread_map
from spherenets._support.types import Array, Progress
from spherenets.bayes.mcmc._walk import Emulator
from spherenets.bayes.mcmc.emulator import emulate, heights_at, plausible, spread, walk
from spherenets.bayes.mcmc.hamiltonian import Point, point_at
from spherenets.bayes.mcmc.marginal import Marginal

LONG_WALK = 100  # steps for each parameter
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 15
_ROUND_EQUATIONS, _FINAL_EQUATIONS = 2400, 3800
_HOPE = 1.5  # standard deviations by which a round looks past the known region
_SURPRISE = 4.0  # a high point shows new ground if log q is this much too low there


class Survey(NamedTuple):
    seen: list[Point]
    emulator: Emulator
    acceptance: float  # a cautious estimate, for a long walk


def survey(
    new_model: Callable[[], Marginal], seen: list[Point], count: int, generator: np.random.Generator,
    progress: Progress | None = None,
) -> Survey:  # fmt: skip
    """Add `count` points in each round, until two rounds in a row show no new ground."""
    quiet = 0
    for stage in range(_MOST_ROUNDS):
        emulator, guides = emulate(new_model(), seen, _ROUND_EQUATIONS), plausible(seen)
        starts = guides[spread(guides, [int(generator.integers(len(guides)))], count)]
        trail = partial(_trail, emulator._replace(radius=emulator.radius + _HOPE), 0.5 if stage < 2 else 0.8, guides)
        trails = seeded_map(trail, starts, generator, part_of(progress, stage, _MOST_ROUNDS))
        states = np.concatenate([[point.state for point in seen], *trails])
        farthest = spread(states @ emulator.metric.T, list(range(len(seen))), len(seen) + count)[len(seen) :]
        best, found = max(seen, key=lambda point: point.height), evaluated(new_model, states[farthest])
        errors = _errors(emulator, [best] + [point for point in found if point.height > best.height - len(best.state)])
        seen, quiet = seen + found, 0 if errors.max() > errors[0] + _SURPRISE else quiet + 1
        if quiet >= 2 and stage + 1 >= _LEAST_ROUNDS:
            break
    # Those points lie at the fringe. Typical ones make q exact where it is used.
    emulator = emulate(new_model(), seen, _ROUND_EQUATIONS)
    ends = seeded_map(lambda start, rng: walk(emulator, start, guides, LONG_WALK, rng)[0], starts, generator)
    typical = evaluated(new_model, np.array(ends))
    errors = _errors(emulator, typical)
    acceptance = np.exp(np.minimum(errors - np.quantile(errors, 0.75), 0)).sum() / len(ends) if typical else 0.0
    return Survey(seen + typical, emulate(new_model(), seen + typical, _FINAL_EQUATIONS), acceptance)


def evaluated(new_model: Callable[[], Marginal], states: Array) -> list[Point]:
    """Without the states at which the factorisation fails."""

    def points(part: Array) -> list[Point]:
        model = new_model()
        return [point_at(model, state) for state in part]

    parts = thread_map(points, np.array_split(states, 4))
    return [point for part in parts for point in part if point.height > -math.inf]


def _trail(emulator: Emulator, power: float, guides: Array, state: Array, generator: np.random.Generator) -> Array:
    """States along a walk on q^power."""
    return np.array([state := walk(emulator, state, guides, 4, generator, power)[0] for _ in range(20)])


def _errors(emulator: Emulator, points: list[Point]) -> Array:
    """log p - log q, up to a constant."""
    return np.array([point.height for point in points]) - heights_at(emulator, [point.state for point in points])
