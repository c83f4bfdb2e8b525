"""The posterior of a kernel's parameters and the noise, for y ~ N(0, K + v I) with v half-Cauchy, all in logs."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import lapack

from spherenets._support.types import Array
from spherenets.bayes.mcmc import _lapack
from spherenets.bayes.mcmc._likelihood import likelihood_weights

NOISE_FLOOR = 1e-8  # added to v, so that data without noise still have a posterior
_WORST_CONDITION = 1e13  # of the kernel's diagonal over the noise; past it, a factor is rounding error


def noise_variance(log_noise: Array) -> Array:
    return np.exp(log_noise) + NOISE_FLOOR


def log_noise_prior(w: float | Array) -> Array:
    return w - np.logaddexp(0, 2 * w)


class Marginal(ABC):
    """A state is the kernel's `size` - 1 parameters and then log v. It owns its buffers, so use one to a thread."""

    prior_width = 1.0  # less where the prior holds the kernel's parameters closer than a factor of e

    def __init__(self, x: Array, y: Array, size: int) -> None:
        self.x, self.y, self.size = x, y, size
        self._work = np.zeros((len(y), len(y)))

    @abstractmethod
    def cross(self, state: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
        """K(rows, columns), and K(x, x) at the rows."""

    @abstractmethod
    def _kernel(self, state: Array) -> Array:
        """K at the training rows. Only its lower triangle is read."""

    @abstractmethod
    def _pull_back(self, state: Array, weights: Array) -> Array:
        """The gradient of sum(weights * K) for the last K built. `weights` is lower triangular, and may be spoilt."""

    @abstractmethod
    def _kernel_priors(self, parameters: Array) -> tuple[Array, Array]:
        """The log prior of each of the kernel's parameters, which are independent, and its slope."""

    def log_priors(self, states: Array) -> tuple[Array, Array]:
        """The same for every coordinate of the states, up to constants."""
        values, slopes = log_noise_prior(states), -np.tanh(states)
        if self.size > 1:
            values[..., :-1], slopes[..., :-1] = self._kernel_priors(states[..., :-1])
        return values, slopes

    def factorised(self, state: Array) -> tuple[Array, Array] | None:
        """The Cholesky factor of K + v I, in the lower triangle of a buffer, and (K + v I)^-1 y. None if it fails."""
        if not np.abs(state).max() < 200:
            return None
        kernel, noise = self._kernel(state), noise_variance(state[-1])
        self._work[:] = kernel
        self._work.flat[:: len(self.y) + 1] += noise
        if not (kernel.diagonal().max() < _WORST_CONDITION * noise and _lapack.factorise(self._work)):
            return None
        return self._work, lapack.dpotrs(self._work.T, self.y, lower=False)[0]

    def _log_normal(self, factor: Array, solved: Array) -> float:
        return float(-self.y @ solved / 2 - np.log(factor.diagonal()).sum() - len(solved) * math.log(2 * math.pi) / 2)

    def log_likelihood(self, state: Array) -> float:
        found = self.factorised(state)
        return self._log_normal(*found) if found else -math.inf

    def log_posterior(self, state: Array) -> tuple[float, Array]:
        """Up to a constant, with its gradient. It is -inf where the factorisation fails."""
        if not (found := self.factorised(state)):
            return -math.inf, np.zeros(self.size)
        (priors, gradient), (weights, solved) = self.log_priors(state), found
        value = self._log_normal(*found) + priors.sum()
        _lapack.invert(weights)
        likelihood_weights(weights, solved)
        gradient[-1] += math.exp(state[-1]) * weights.trace()
        if self.size > 1:
            gradient[:-1] += self._pull_back(state, weights)
        return (value, gradient) if np.isfinite(value + gradient.sum()) else (-math.inf, np.zeros(self.size))
