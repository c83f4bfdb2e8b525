"""Gradient descent under a fixed tangent kernel T, where a step is f <- f - pace T(., X) (f(X) - y).

After t steps f = f_0 - A (f_0(X) - y), with the gain A = T(., X) phi(T(X, X)) and phi(s) = (1 - (1 - pace s)^t) / s.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.networks.gaussian import eigen
from spherenets.networks.trained.copies import Task

_RESOLVED, _ZERO = 1e-10, 1e-13  # of the largest eigenvalue; between the two, rounding blurs an eigenvalue


class TrainedLimit(NamedTuple):
    """The Gaussian that a trained network tends to. Its outputs are independent, and share the (m, m) `covariance`.

    `mean` has shape (m,), or (m, outputs) for several.
    """

    mean: Array
    covariance: Array


class Prediction(NamedTuple):
    """f(points) = linear @ f_0(distinct rows) + fitted, with a column for each output. `mean` is that of its limit."""

    linear: Array
    fitted: Array
    mean: Array
    covariance: Array

    @property
    def scale(self) -> float:
        """(E |G|^2)^(1/2) for that limit."""
        return math.sqrt(np.sum(self.mean**2) + self.mean.shape[1] * np.trace(self.covariance))


@dataclass(frozen=True, eq=False)
class Linearisation:
    """The untrained limit at the distinct rows of a task, and their tangent kernel. `offset` is that limit's mean."""

    task: Task
    places: Array  # of the distinct rows, among the task's
    kinds: Array  # for each of the task's rows, the distinct one that it equals
    kernel: Array
    tangent: Array
    offset: float

    @property
    def usual_loss(self) -> float:
        """E |G(X) - y|^2 before training."""
        targets = self.task.targets
        variance = np.diag(self.kernel)[self.kinds[: len(targets)]].sum()
        return float(np.sum((targets - self.offset) ** 2) + targets.shape[1] * variance)

    @cached_property
    def _modes(self) -> tuple[Array, Array]:
        """The eigenvalues and eigenvectors of T(X, X)."""
        own = self.kinds[: len(self.task.targets)]
        return np.linalg.eigh(self.tangent[np.ix_(own, own)])

    @cached_property
    def _root(self) -> Array:
        """Through a square root of the kernel, the covariance stays positive where training cancels it."""
        variances, axes = eigen(self.kernel)
        return axes * np.sqrt(variances)

    @serial_blas()
    def after(self, steps: float) -> Prediction:
        own, points = np.split(self.kinds, [len(self.task.targets)])
        values, vectors = self._modes
        require_resolved(values, self.task.pace, steps)
        gain = gains(self.tangent[np.ix_(points, own)], values, vectors, self.task.pace, steps)
        picks = np.eye(len(self.places))
        linear, fitted = picks[points] - gain @ picks[own], gain @ self.task.targets
        root = linear @ self._root
        return Prediction(linear, fitted, fitted + self.offset * linear.sum(axis=1, keepdims=True), root @ root.T)


def gains(across: Array, values: Array, vectors: Array, pace: float, steps: float) -> Array:
    """A, from T(., X) and the eigenvalues and eigenvectors of T(X, X), or from stacks of them."""
    top = values.max(axis=-1, keepdims=True)
    shrink = pace * values.clip(min=0)
    with np.errstate(all="ignore"):
        # The first form keeps its digits where a step hardly moves a mode.
        slow = -np.expm1(steps * np.log1p(-shrink.clip(max=0.5)))
        fitted = np.where(shrink < 0.5, slow, 1 - (1 - shrink) ** float(steps))
        phi = np.where(shrink > 0, fitted / values, pace * steps)
        # T(., X) vanishes on the null space, and so many steps would magnify its rounding there.
        null = (top <= 0) | ((values <= _ZERO * top) & (steps * pace * top > 1 / _RESOLVED))
        return (across @ vectors * np.where(null, 0.0, phi)[..., None, :]) @ vectors.mT


def require_resolved(values: Array, pace: float, steps: float) -> None:
    """Refuse so many steps that they would fit a mode whose eigenvalue is neither known nor 0."""
    top = values.max()
    if ((values > _ZERO * top) & (values < _RESOLVED * top)).any() and steps * pace * top > 1 / _RESOLVED:
        raise ValueError(
            "the tangent kernel at x has eigenvalues too near its rounding for so many steps: take at most "
            f"{rounded_down(1 / (_RESOLVED * pace * top), 2):g}, or leave out rows that nearly repeat others"
        )


def rounded_down(value: float, digits: int = 3) -> float:
    """Strictly below it."""
    unit = 10.0 ** (math.floor(math.log10(value)) + 1 - digits)
    return float(f"{(math.ceil(value / unit - 1e-9) - 1) * unit:.{digits}g}")
