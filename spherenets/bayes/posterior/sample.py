"""Draws of the hidden layers from their posterior, by importance sampling or by tempering, and their errors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.normals import normals
from spherenets._support.threads import blocks, seeded_map, thread_map
from spherenets._support.types import Array, Progress
from spherenets.bayes.posterior.limit import Limit
from spherenets.bayes.posterior.particles import Model
from spherenets.bayes.posterior.predictive import Predictive
from spherenets.bayes.posterior.tempering import RUNS, for_chains, temper
from spherenets.networks.deep.hidden import draw_cost

_GROUPS = 50  # of weighted draws, whose spread measures the error
_BLOCK = 60_000  # hidden values of one batch
_PRIOR_WORK = 2e9  # about nanoseconds, at effort 1
_PRIOR_DRAWS = 400, 100_000  # at least and at most, at effort 1
_DRIFT_RISK = 1e-3  # that runs which have settled are taken to drift, for each quantity


class Draws(NamedTuple):
    """For each draw: its Gaussian posterior at the queries, and its `Comparison` with the limit."""

    means: Array
    variances: Array
    logs: Array
    coupled: Array
    apart: Array


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted draws in independent `groups`, which are the runs if it is `tempered`."""

    draws: Draws
    weights: Array
    groups: list[slice]
    tempered: bool

    @property
    def predictive(self) -> Predictive:
        return Predictive(self.draws.means, self.draws.variances, self.weights)

    @property
    def effective_size(self) -> float:
        if not self.tempered:
            return float(1 / np.sum(self.weights**2))
        return min(_implied_size(self.draws.means), _implied_size(self.draws.logs))

    @property
    def drifts(self) -> bool:
        """Whether the runs' halves differ, by Student's test. Their spread cannot show a bias that they share."""
        if not self.tempered:
            return False
        for values in (self.draws.logs, self.draws.coupled):
            early, late = (half.mean(axis=1) for half in np.array_split(values.reshape(RUNS, -1), 2, axis=1))
            allowed = -special.stdtrit(RUNS - 1, _DRIFT_RISK / 2) * np.std(late - early, ddof=1) / math.sqrt(RUNS)
            if abs(np.mean(late - early)) > allowed + 1e-12 * np.abs(values).max():
                return True
        return False

    def noise(self, values: Array) -> Array:
        """A row for each group, distributed about as the error of the weighted mean of the rows of `values`."""
        weights, count = self.weights[:, None], len(self.groups)
        residuals = weights * (values - np.sum(weights * values, axis=0))
        return np.array([residuals[group].sum(axis=0) for group in self.groups]) * count / math.sqrt(count - 1)


def prior_count(model: Model, effort: float) -> int:
    """How many draws `from_prior` can afford. It depends on sizes alone, so it cannot favour any outcome."""
    rows, last = len(model.targets), model.network.hidden_widths[-1]
    layers = model.network.layers
    cost = draw_cost(layers, model.train) + rows * (10 * last + 120 * min(last + 1, rows))
    return max(200, int(effort * np.clip(_PRIOR_WORK / cost, *_PRIOR_DRAWS)))


def from_prior(model: Model, limit: Limit, count: int, generator: np.random.Generator, progress: Progress) -> Sample:
    """Independent draws at the training inputs alone. Without predictions they are cheap to make and to keep."""

    def work(part: slice, rng: np.random.Generator) -> Draws:
        features = model.forward(normals(rng, part.stop - part.start, model.state_size))[0]
        nothing = np.empty((len(features), 0))
        return Draws(nothing, nothing, *limit.compare(features, model.targets))

    batch = _BLOCK // ((max(model.network.hidden_widths) + 1) * len(model.targets))
    return _weighed(seeded_map(work, blocks(count, batch), generator, progress))


def weighted(model: Model, limit: Limit, count: int, generator: np.random.Generator, progress: Progress) -> Sample:
    def work(part: slice, rng: np.random.Generator) -> Draws:
        return _describe(model, limit, normals(rng, part.stop - part.start, model.state_size), rng)

    return _weighed(seeded_map(work, blocks(count, _batch(model)), generator, progress))


def tempered(model: Model, limit: Limit, effort: float, generator: np.random.Generator, progress: Progress) -> Sample:
    model = for_chains(model)
    rounds = [
        _joined(thread_map(lambda batch: _describe(model, limit, *batch), batches))
        for batches in temper(model, effort, generator, progress)
    ]
    count = RUNS * len(rounds)
    by_run = np.arange(count).reshape(-1, RUNS).T.ravel()
    draws = Draws(*(field[by_run] for field in _joined(rounds)))
    return Sample(draws, np.full(count, 1 / count), blocks(count, len(rounds)), tempered=True)


def _batch(model: Model) -> int:
    return min(250, _BLOCK // (max(model.network.hidden_widths) * (len(model.targets) + model.queries.shape[1])))


def _describe(model: Model, limit: Limit, states: Array, generator: np.random.Generator) -> Draws:
    def work(part: slice) -> Draws:
        train, queries = model.forward(states[part], None if model.queries is model.train else generator)
        solved = model.solve(train, train if model.queries is model.train else queries)
        return Draws(*solved[:2], *limit.compare(train, model.targets))

    return _joined(map(work, blocks(len(states), _batch(model))))


def _weighed(parts: Iterable[Draws]) -> Sample:
    draws = _joined(parts)
    count = len(draws.logs)
    return Sample(draws, special.softmax(draws.logs), blocks(count, count // _GROUPS), tempered=False)


def _joined(parts: Iterable[Draws]) -> Draws:
    return Draws(*map(np.concatenate, zip(*parts, strict=True)))


def _implied_size(values: Array) -> float:
    """How many independent draws would have a mean as steady as that of the runs."""
    runs = values.reshape(RUNS, len(values) // RUNS, values[0].size)
    between = runs.mean(axis=1).var(axis=0, ddof=1).sum()
    if between <= 1e-26 * np.sum(runs[0, 0] ** 2):  # they agree to rounding error
        return len(values)
    return min(len(values), float(RUNS * runs.var(axis=(0, 1)).sum() / between))
