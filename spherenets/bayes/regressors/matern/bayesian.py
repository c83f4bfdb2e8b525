"""Regression with a Gaussian process whose length scales, amplitude and noise are integrated out."""

import math
from typing import Any

import numpy as np

from spherenets._support.types import Array, Progress
from spherenets.bayes.mcmc.marginal import Marginal, noise_variance
from spherenets.bayes.regressors.conditional import ConditionalRegressor
from spherenets.bayes.regressors.matern._loops import distances, fill

_LENGTH_DEVIATION, _SIGNAL_DEVIATION = 2.0, 3.0  # of the priors, in logs


class BayesianGPRegressor(ConditionalRegressor):
    """y ~ N(0, K + v I), with K = a (1 + s + s^2 / 3) exp(-s) and s^2 = 5 sum_m (x_m - x'_m)^2 / l_m^2 (Matern 5/2).

    With I inputs, log l_m ~ N(log(I) / 2, 2^2) and log a ~ N(0, 3^2), and v is half-Cauchy. The sampler and its
    arguments are those of `StableKernelRegressor`, and so are the limits: 4000 rows and 1000 inputs. It takes more
    `starts`, since length scales often have modes that lie far apart.

    After `fit`, `length_scales_`, `signal_var_` and `noise_var_` are posterior medians. Lengths refer to standardised
    inputs, and a constant column's is infinite. `draws_`, `rhat_` and `ess_` are dictionaries by parameter.
    """

    def __init__(
        self, *, chains: int = 4, draws: int = 100, warmup: int = 25, starts: int = 16, standardize: bool = True,
        random_state: Any = None,
    ) -> None:  # fmt: skip
        self.chains = chains
        self.draws = draws
        self.warmup = warmup
        self.starts = starts
        self.standardize = standardize
        self.random_state = random_state

    def _model(self) -> "Matern":
        return Matern(self._x, self._y)

    def _reported(self, states: Array) -> Array:
        return np.exp(np.concatenate([-states[..., :-2], states[..., -2:]], axis=-1))

    def _learn(self, generator: np.random.Generator, progress: Progress | None) -> None:
        inputs = self._x.shape[1]
        # Few rows leave the lengths too loose for the emulator, and there Hamiltonian moves are cheap.
        extra_moves = min(10, 100_000 // len(self._y) ** 2)
        states = self._sampled(*self._lengths(self.warmup, self.draws, inputs + 1), generator, progress, extra_moves)
        self._keep(states)
        found = {
            "length_scale": math.sqrt(inputs) * np.exp(-states[..., :inputs]),
            "signal_var": np.exp(states[..., -2]),
            "noise_var": noise_variance(states[..., -1]),
        }
        self._record(found, list(found))
        self.length_scales_ = np.full(self.n_features_in_, np.inf)
        self.length_scales_[self._used], self.signal_var_, self.noise_var_ = (
            np.median(values, axis=(0, 1)) for values in self.draws_.values()
        )


class Matern(Marginal):
    """A state is (log(sqrt(I) / l), log a, log v), so that the prior of the kernel's parameters is centred at zero."""

    def __init__(self, x: Array, y: Array) -> None:
        super().__init__(x, y, x.shape[1] + 2)
        self._deviations = np.append(np.full(x.shape[1], _LENGTH_DEVIATION), _SIGNAL_DEVIATION)
        self._buffers = _buffers(len(y), len(y), lower=True)

    def cross(self, state: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
        kernel = _matern(state, rows, columns, False, _buffers(len(rows), len(columns), lower=False))
        return kernel, np.full(len(rows), math.exp(state[-2]))

    def _kernel(self, state: Array) -> Array:
        return _matern(state, self.x, self.x, True, self._buffers)

    def _pull_back(self, state: Array, weights: Array) -> Array:
        """d K / d log(1 / l_m) = -(z_m - z'_m)^2 a (1 + s) exp(-s) / 3, where s = |z - z'|."""
        (*_, kernel, slopes), z = self._buffers, _stretched(state, self.x)
        amplitude = np.vdot(weights, kernel)
        weights *= slopes
        spreads = (weights.sum(axis=0) + weights.sum(axis=1)) @ z**2 - 2 * np.sum(weights @ z * z, axis=0)
        return np.append(-spreads / 3, amplitude)

    def _kernel_priors(self, parameters: Array) -> tuple[Array, Array]:
        return -((parameters / self._deviations) ** 2) / 2, -parameters / self._deviations**2


def _stretched(state: Array, x: Array) -> Array:
    return x * (math.sqrt(5 / x.shape[1]) * np.exp(state[:-2]))


def _buffers(rows: int, columns: int, lower: bool) -> list[Array]:
    return [*np.empty((2, rows * (rows + 1) // 2 if lower else rows * columns)), *np.zeros((2, rows, columns))]


def _matern(state: Array, rows: Array, columns: Array, lower: bool, buffers: list[Array]) -> Array:
    """Leaves K and a (1 + s) exp(-s) in the last two buffers. NumPy takes the exponentials, which it vectorises."""
    gaps, decays, kernel, slopes = buffers
    distances(_stretched(state, rows), np.ascontiguousarray(_stretched(state, columns).T), lower, gaps)
    np.exp(np.subtract(state[-2], gaps, out=decays), out=decays)
    fill(gaps, decays, lower, kernel, slopes)
    return kernel
