"""What regressors share that are Gaussian processes once their parameters are given: sampling and conditioning."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import linalg

from spherenets._support.progress import part_of
from spherenets._support.threads import blocks, seeded_map, serial_blas, thread_map
from spherenets._support.types import Array, Progress, Seed
from spherenets.bayes.mcmc import _lapack, leaps
from spherenets.bayes.mcmc import hamiltonian as samplers
from spherenets.bayes.mcmc.marginal import Marginal, noise_variance
from spherenets.bayes.regressors.chains import ChainRegressor, disagree, left_out, thinned
from spherenets.networks.gaussian import sample_gaussian
from tensors.checks import as_generator, reserve, whole_number

MAX_ROWS, MAX_INPUTS = 4000, 1000


class ConditionalRegressor(ChainRegressor):
    """y ~ N(0, K + v I) given a state of `_model()`. Predictions mix the states in `_states`."""

    starts: int
    _states: Array

    def sample(self, X: Any, size: int = 1, *, noise: bool = True, rng: Seed = None) -> Array:
        """Joint draws of shape (size, rows): of new observations, or with `noise=False` of the noise-free function."""
        rows, size, generator = self._rows(X), whole_number("size", size, 1), as_generator(rng)
        reserve(f"joint draws at {len(rows):,} rows", (8 * len(rows) + 4 * len(self._y) + 3 * size) * len(rows))
        order, model = np.lexsort(rows.T), self._model()
        chosen, out = generator.integers(len(self._states), size=size), np.empty((size, len(rows)))
        with serial_blas():
            for index in np.unique(chosen):
                state, where = self._states[index], np.flatnonzero(chosen == index)
                [(mean, explained, _)] = self._conditioned(model, state, [rows[order]])
                covariance = model.cross(state, rows[order], rows[order])[0] - explained.T @ explained
                if not np.isfinite(covariance).all():
                    raise ValueError("the kernel overflows at a row of X that lies far outside the training data")
                if noise:
                    covariance += noise_variance(state[-1]) * np.eye(len(rows))
                out[np.ix_(where, order)] = mean + sample_gaussian(covariance, len(where), generator)
        return self._y_units[0] + self._y_units[1] * out

    def check_size(self, rows: int, inputs: int) -> None:
        whole_number("the number of training rows", rows, 1, MAX_ROWS)
        whole_number("the number of input columns", inputs, 1, MAX_INPUTS)

    def _model(self) -> Marginal:
        raise NotImplementedError

    def _keep(self, states: Array) -> None:
        self._chains, self._states = states, thinned(states)

    def _reported(self, states: Array) -> Array:
        """The parameters as `draws_` has them, up to units and order. R-hat depends on that form."""
        return np.exp(states)

    def _modes(
        self, generator: np.random.Generator, progress: Progress | None = None, most: int | None = None
    ) -> list[samplers.Mode]:
        spreads = [0.0] + [1.0] * (whole_number("starts", self.starts, 1, 1000) - 1)
        found = seeded_map(
            lambda spread, rng: samplers.find_mode(self._model(), spread, rng), spreads[:most], generator, progress
        )
        return samplers.rivals(found)

    def _sampled(
        self, warmup: int, draws: int, generator: np.random.Generator, progress: Progress | None, extra_moves: int = 0
    ) -> Array:
        """States of shape (chains, draws, parameters).

        If the chains disagree, they count as warm-up, once. Each step of the second run takes the `extra_moves`.
        """
        modes = self._modes(generator, part_of(progress, 0, 3))
        starts = [modes[chain % len(modes)].state for chain in range(self.chains)]
        plans = leaps.prepare(self._model, starts, warmup, generator, part_of(progress, 1, 3))

        def run(stride: int) -> Array:
            return self._run_chains(
                lambda chain, rng: islice(leaps.chain(self._model(), plans[chain], rng), 0, None, stride),
                0, draws, generator, part_of(progress, 2, 3),
            )  # fmt: skip

        states = run(1)
        if (survey := plans[0].survey) and self.chains > 1 and disagree(self._reported(states)):
            plans = leaps.repair(self._model, plans, survey, states, warmup, generator)
            plans = [plan._replace(extra_moves=extra_moves) for plan in plans]
            states = run(2)
        return states

    def _left_out(self) -> Array:
        def logs(states: Array) -> Array:
            model, found = self._model(), np.empty((len(states), len(self._y)))
            for row, state in zip(found, states, strict=True):
                factor, solved = _factorised(model, state)
                _lapack.invert(factor)
                row[:] = left_out(solved, factor.diagonal())
            return found

        return np.array(thread_map(logs, self._chains))

    def _noises(self) -> Array:
        return noise_variance(self._states[:, -1])

    def _conditioned(self, model: Marginal, state: Array, parts: list[Array]) -> Iterator[tuple[Array, Array, Array]]:
        """For each block of rows: the mean, L^-1 K(train, rows), and K(x, x)."""
        found = _factorised(model, state)
        for rows in parts:
            cross, diagonal = model.cross(state, rows, self._x)
            yield cross @ found[1], linalg.solve_triangular(found[0], cross.T, lower=True, check_finite=False), diagonal

    def _components(self, rows: Array) -> tuple[Array, Array]:
        parts = [rows[part] for part in blocks(len(rows), 500)]

        def moments(states: Array) -> list[Array]:
            model = self._model()
            return [
                np.hstack([
                    [mean, np.maximum(prior - np.sum(explained**2, axis=0), 0)]
                    for mean, explained, prior in self._conditioned(model, state, parts)
                ])
                for state in states
            ]  # fmt: skip

        found = np.concatenate(thread_map(moments, [self._states[part] for part in blocks(len(self._states), 15)]))
        return found[:, 0], found[:, 1]


def _factorised(model: Marginal, state: Array) -> tuple[Array, Array]:
    if not (found := model.factorised(state)):
        raise ValueError("the fitted kernel cannot be factorised on this machine; fit again")
    return found
