"""The largest likelihood that a covariance of a given cost can have, whatever the network.

With noise variance v, u = y / v^(1/2) and A = v (C + v)^-1, the likelihood has log L = (log det A - u^T A u) / 2. The
cost d is at most linear in A, so log L + theta d has a ceiling in closed form. docs/theory/posterior.md proves it.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.bayes.posterior.limit import Limit

_LINES = 80
_ROUNDING = 1e-12  # of the largest eigenvalue, for each row


@dataclass(frozen=True, eq=False)
class Frontier:
    """Every covariance has d <= `largest_cost`, and log L <= log F(d) = min(`heights` - `slopes` d)."""

    slopes: Array
    heights: Array
    largest_cost: float

    @classmethod
    def of(cls, limit: Limit, y: Array, bias_var: float) -> Self:
        """For the covariances C >= bias_var 11^T."""
        v, rows, identity = limit.noise_var, len(y), np.eye(len(y))
        u, residual, root = (part / math.sqrt(v) for part in (y, y - limit.mean, limit.root))
        # d / v <= constant + tr(A linear), and A = shrink B shrink for some B <= I.
        constant = residual @ residual + np.sum((identity - root) ** 2)
        linear = np.outer(u, u) - np.outer(u, residual) - np.outer(residual, u) + 2 * root - identity
        log_volume = -math.log1p(rows * bias_var / v) / 2
        shrink, rounding = identity + math.expm1(log_volume) / rows, _ROUNDING * rows * (u @ u + 1)
        with serial_blas():
            misfit, linear = np.outer(shrink @ u, shrink @ u), shrink @ linear @ shrink
            largest = constant + np.maximum(np.linalg.eigvalsh(linear), 0).sum() + rounding
            slopes = np.append(0, np.geomspace(1 / largest, 100 / min(largest, 1), _LINES))
            pulls = np.array([np.linalg.eigvalsh(misfit - 2 * slope * linear) for slope in slopes])
        best = 1 / np.maximum(pulls, 1)  # the eigenvalues of B
        heights = log_volume + np.sum(np.log(best) - best * pulls, axis=1) / 2 + slopes * constant
        return cls(slopes / v, heights + (1 + slopes) * rounding, float(v * largest))

    def log_likelihood(self, costs: Array) -> Array:
        """log F."""
        lines = (height - slope * costs for slope, height in zip(self.slopes, self.heights, strict=True))
        return reduce(np.minimum, lines)

    def peak(self, square: float) -> tuple[float, float]:
        """The cost d at which F(d) (d - `square`) is largest, and the logarithm of that value.

        It is a corner of F, a stationary point on one of its pieces, or the end.
        """
        corners, stationary = np.diff(self.heights) / np.diff(self.slopes), square + 1 / self.slopes[1:]
        costs = np.minimum([*corners[corners > square], *stationary, math.inf], self.largest_cost)
        logs = self.log_likelihood(costs) + np.log(costs - square)
        return float(costs[np.argmax(logs)]), float(logs.max())
