"""The usual baseline: scikit-learn's Gaussian process, fitted by maximum likelihood."""

import warnings
from itertools import islice
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from spherenets._support.checks import choice
from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array, Progress
from spherenets.bayes.mcmc import hamiltonian as samplers
from spherenets.bayes.mcmc import leaps
from spherenets.bayes.regressors.conditional import ConditionalRegressor
from spherenets.bayes.regressors.estimator import INTERVALS
from spherenets.bayes.regressors.matern.bayesian import Matern
from tensors.checks import reserve

_WARMUP, _DRAWS = 15, 30


class LikelihoodProcess(ConditionalRegressor):
    """Matern 5/2 with a length scale for each input, and noise. It predicts m, the mean at the likelihood's maximum.

    On few rows that maximum takes noise for signal, and `intervals="plug-in"` believes it. "full" mixes the laws
    N(m, E (y - m)^2) over kernels from a short Hamiltonian run on the posterior of `BayesianGPRegressor`.
    """

    standardize, starts, chains = True, 4, 2

    def __init__(self, *, intervals: str = "full", random_state: Any = None) -> None:
        self.intervals = intervals
        self.random_state = random_state

    def check_size(self, rows: int, inputs: int) -> None:
        choice("intervals", self.intervals, INTERVALS)
        reserve(f"scikit-learn's process on {rows:,} rows", 5 * (inputs + 3) * rows**2)

    def _model(self) -> Matern:
        return Matern(self._x, self._y)

    def _learn(self, generator: np.random.Generator, progress: Progress | None) -> None:
        signal = kernels.ConstantKernel() * kernels.Matern(np.ones(self._x.shape[1]), nu=2.5)
        # It warns whenever an idle input's length scale reaches its limit.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._process = GaussianProcessRegressor(signal + kernels.WhiteKernel(0.1, (1e-8, 10)))
            self._process.fit(self._x, self._y)
        self._plug_in = choice("intervals", self.intervals, INTERVALS) == "plug-in"
        if not self._plug_in:
            modes = self._modes(generator)
            starts = [modes[chain % len(modes)].state for chain in range(self.chains)]
            self._states = np.concatenate(seeded_map(self._short_run, starts, generator, progress))

    def _short_run(self, start: Array, generator: np.random.Generator) -> Array:
        model = self._model()
        end, tuning, _ = samplers.warm_up(model, start, _WARMUP, generator)
        steps = leaps.chain(model, leaps.ChainSetup(end.state, tuning), generator)
        return np.array([state for state, _ in islice(steps, _DRAWS)])

    def _noises(self) -> Array:
        return np.array([self._process.kernel_.k2.noise_level]) if self._plug_in else super()._noises()

    def _components(self, rows: Array) -> tuple[Array, Array]:
        parts = [self._process.predict(rows[part], return_std=True) for part in blocks(len(rows), 500)]
        centre, deviations = np.concatenate(parts, axis=1)
        if self._plug_in:
            return centre[None], np.maximum(deviations[None] ** 2 - self._noises(), 0)
        means, variances = super()._components(rows)
        return np.broadcast_to(centre, means.shape), variances + (means - centre) ** 2
