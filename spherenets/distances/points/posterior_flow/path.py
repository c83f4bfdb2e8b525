"""The path Y_j(t) = r_j X_j + (1 - r_j^2)^(1/2) G_j, with r_j = (1 - x_j)_+^2 and x_j = t / (2 lambda_j).

In whitened coordinates y has the covariance S given the network, and moves at (-r_j' / r_j) E[S^-1 y - y | y]_j.
For a probability density p_j of the time for each direction, W_2^2 <= sum_j int E speed_j^2 / p_j dt.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array

# The largest variance is 1. Before the first time, a singular C could make S singular in double precision.
FIRST_TIME, LAST_TIME = 1e-12, 2.0
_JUMP_SHARE = 1e-2  # of each p_j, for the jump from the network to the path's first point
# The density of x_j mixes three: x^(-1/2) suits a singular C, (1 - x)^2 the noise, and (1 - x)^7 a fourth cumulant.
_SHARES = {False: (0.08, 0.27, 0.65), True: (0.25, 0.4, 0.35)}


class Moment(NamedTuple):
    """One time of the path. Each array has an entry for each direction that is still moving."""

    decays: Array  # r_j
    noise: Array  # 1 - r_j^2
    weights: Array  # lambda_j (r_j' / r_j)^2 / p_j, times the time that this moment stands for

    @property
    def size(self) -> int:
        return len(self.decays)


@dataclass(frozen=True)
class Path:
    """It moves the leading directions, which have these variances, and draws the others afresh.

    Its clock u, with t = lambda_last sinh(u)^2, runs like the root of t at first, and then like its logarithm.
    """

    variances: Array
    singular: bool  # whether C may be nearly so; it only chooses the densities

    def clock(self, time: float) -> float:
        return math.asinh(math.sqrt(time / self.variances[-1]))

    def strata(self, start: float, stop: float, count: int) -> Array:
        """The two ends of each of that many equal parts of the clock between two times."""
        edges = np.linspace(self.clock(start), self.clock(stop), count + 1)
        return np.column_stack([edges[:-1], edges[1:]])

    def at(self, clock: float, length: float = 1) -> Moment:
        """The moment that stands for that length of the clock."""
        x = self.variances[-1] * math.sinh(clock) ** 2 / (2 * self.variances)
        x = x[x < 1]
        parts = [0.5 / np.sqrt(x), 3 * (1 - x) ** 2, 8 * (1 - x) ** 7]
        density = (1 - _JUMP_SHARE) * np.dot(_SHARES[self.singular], parts)
        lasts = length * self.variances[-1] * math.sinh(2 * clock)
        return Moment((1 - x) ** 2, -np.expm1(4 * np.log1p(-x)), 2 * lasts / (1 - x) ** 2 / density)

    def within(self, stratum: Array, generator: np.random.Generator) -> tuple[float, Moment]:
        """A uniform clock and its moment, so that a sum over the strata is an unbiased estimate of the integral."""
        return (clock := generator.uniform(*stratum)), self.at(clock, stratum[1] - stratum[0])

    def jump(self, diagonal: Array, variances: Array) -> float:
        """What one output pays to reach the path, from the diagonal of C and that of K, in all directions."""
        first, size = self.at(self.clock(FIRST_TIME)), len(self.variances)
        moved = (1 - first.decays) ** 2 @ diagonal[:size] + first.noise @ self.variances
        return float(moved / _JUMP_SHARE + np.sum(diagonal[size:] + variances[size:]))
