"""Norm witnesses: x -> |o x| is 1-Lipschitz for weights o <= 1, and bands of directions add in square.

Let x and y be that norm under the network and under the limit, and c = E y. For any a > 0 and b,
(x - y)^2 >= (1 - 1/a) (x - b - c)^2 + (1 - a) (y - c)^2 + 2 b (x - y) - b^2, with equality on a line.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import MOST_SAMPLES, Limits, lower_limits, pooled
from spherenets.distances.method import Draws
from spherenets.distances.mixture.budget import draws_within, least_draws
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.shares import Share, best_disjoint

_SHARE, _LEAST_DRAWS, _MOST_DRAWS = 1.5, 64, 20_000  # of the budget; and at effort 1, the error is then about 1%
_PILOT = 0.15  # of the draws
_GROUPS = 200
_CUTS = 16  # candidate ends of bands
_RESOLVED = 1e-10  # of the largest variance
_STEP = 0.4  # of the trapezoid rule in log u, which then errs by 1e-11
_U = np.exp(np.arange(-30, 30, _STEP))


class Band(NamedTuple):
    directions: slice
    weights: Array  # o
    stretch: float  # a
    shift: float  # b
    mean: float  # c
    variance: float  # of y

    def potential(self, covariances: Array) -> Array:
        """The mean of the right side, given each C."""
        squares = np.linalg.eigvalsh(
            covariances[:, self.directions, self.directions] * np.outer(self.weights, self.weights)
        )
        squares, a, b, c = squares.clip(min=0), self.stretch, self.shift, self.mean
        mean = mean_norm(squares)
        around = squares.sum(axis=1) - mean**2 + (mean - b - c) ** 2
        return (1 - 1 / a) * around + (1 - a) * self.variance + 2 * b * (mean - c) - b * b - 1e-9 * (a - 1) * c * c

    @property
    def floor(self) -> float:
        """The right side's least value over x, in the mean over y."""
        a = self.stretch
        return (1 - a) * (self.variance + 1e-9 * self.mean**2) - (self.shift**2 / (a - 1) if a > 1 else 0.0)

    @property
    def steepest(self) -> float:
        """At least |potential| / (E x^2 + E y^2)."""
        return 2 * (self.stretch - 1) + 4 * abs(self.shift) / self.mean


def mean_norm(squares: Array) -> Array:
    """E (sum_j squares_j Z_j^2)^(1/2), from q^(1/2) = int (1 - exp(-u q)) u^(-3/2) du / (4 pi)^(1/2)."""
    total = squares.sum(axis=-1, keepdims=True)
    logs = np.log1p(2 * (squares / np.maximum(total, 1e-300))[..., None] * _U).sum(axis=-2) / -2
    # The constant 1 has the same integral but for its ends, so only the difference is summed.
    return np.sqrt(total[..., 0]) * (1 + (np.expm1(-_U) - np.expm1(logs)) @ _U**-0.5 * _STEP / math.sqrt(4 * math.pi))


def fit_bands(variances: Array, diagonals: Array, spread: Array) -> list[Band]:
    """From a pilot's diagonals of C and its mean of (C - K)^2, by the variance that they add to the squared norm."""
    cuts, candidates = np.unique(np.geomspace(1, len(variances) + 1, _CUTS).round().astype(int)) - 1, []
    for first, stop in combinations(cuts.tolist(), 2):
        own, part = variances[first:stop], slice(first, stop)
        for cap in np.geomspace(own[0], own[-1], 5):
            squares = np.minimum(1, cap / own)
            excess = np.var(diagonals[:, part] @ squares) + 2 * squares @ spread[part, part] @ squares
            usual = 2 * np.sum((squares * own) ** 2)
            freedom = 2 * (squares @ own) ** 2 / usual
            # The norm spreads less than its square. This fits one direction exactly, and many.
            stretch = math.sqrt(1 + excess / usual * freedom / (freedom + 2.4))
            candidates.append(((stretch - 1) ** 2 * usual / (4 * squares @ own), part, squares, stretch))
    shares = [Share(part.start, part.stop - 1, square, str(i)) for i, (square, part, *_) in enumerate(candidates)]
    return [_band(variances, *candidates[int(share.method)][1:]) for share in best_disjoint(shares)]


def _band(variances: Array, part: slice, squares: Array, stretch: float) -> Band:
    """The shift keeps E x^2 = E y^2, which also takes the noise of tr C out of the potential."""
    own = squares * variances[part]
    mean = float(mean_norm(own))
    variance = float(own.sum() - mean**2)
    stretch = min(stretch, math.sqrt(1 + 0.75 * mean**2 / variance))
    return Band(
        part, np.sqrt(squares), stretch, math.sqrt(mean**2 - (stretch**2 - 1) * variance) - mean, mean, variance
    )


def norms_lower(mixture: Mixture, draws: Draws) -> Limits:
    """Limits on W_2^2, with the bands fitted on one set of covariances and measured on a fresh one."""
    size, unit = mixture.resolved(_RESOLVED), mixture.variances[0]
    variances, cost = mixture.variances[:size] / unit, mixture.cost + 4000 + size * (2000 + size * (30 + size / 8))
    count = min(
        draws_within(mixture, cost, _SHARE, least_draws(cost, _LEAST_DRAWS), draws.effort),
        max(int(_MOST_DRAWS * draws.effort), 400),
    )

    def pilot(part: slice, rng: np.random.Generator) -> tuple[Array, Array]:
        diagonals, spread = [], np.zeros((size, size))
        for found in mixture.covariances(size, part.stop - part.start, rng):
            diagonals.append(np.diagonal(found, axis1=1, axis2=2) / unit)
            spread += np.sum((found / unit - np.diag(variances)) ** 2, axis=0)
        return np.concatenate(diagonals), spread

    tried = max(int(_PILOT * count), min(count // 4, 16))
    diagonals, spreads = zip(*seeded_map(pilot, blocks(tried, math.ceil(tried / 8)), draws.rng), strict=True)
    bands = fit_bands(variances, np.concatenate(diagonals), np.sum(spreads, axis=0) / tried)
    if not bands:
        return Limits(0.0, 0.0)
    groups = min(_GROUPS, count)

    def group(_: int, rng: np.random.Generator) -> Array:
        found = mixture.covariances(size, count // groups, rng)
        values = np.concatenate([sum(band.potential(c / unit) for band in bands) for c in found])
        return pooled(values, MOST_SAMPLES // groups)

    fresh = np.concatenate(seeded_map(group, range(groups), draws.rng, draws.progress))
    rare = max(band.steepest for band in bands) * mixture.unseen(count) / unit
    squares = lower_limits(fresh, draws.risk, sum(band.floor for band in bands), rare)
    return squares.map(lambda square: mixture.outputs * unit * max(square, 0.0))
