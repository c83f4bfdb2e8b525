"""Positive stable variables, in logs, by Kanter's representation."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline
from scipy.optimize.elementwise import find_root

from spherenets._support.checks import real_number
from spherenets._support.quadrature import panel_rule
from spherenets._support.threads import blocks
from spherenets._support.types import Array, Seed
from tensors.checks import as_generator, finite_array, reserve, whole_number


@dataclass(frozen=True)
class PositiveStable:
    """S > 0 with E exp(-u S) = exp(-u^a), where a = alpha / 2 and 0 < alpha <= 2. At alpha = 2, S = 1.

    S = (A(U) / E)^(1/k) with k = a / (1 - a), U uniform on (0, pi) and E unit exponential.
    """

    alpha: float

    def __post_init__(self) -> None:
        if not 0 < real_number("alpha", self.alpha) <= 2:
            raise ValueError(f"alpha must lie in (0, 2], not {self.alpha:g}")

    def sample_log(self, size: int = 1, *, rng: Seed = None) -> Array:
        """`size` draws of log S. S itself overflows at small alpha."""
        size, generator = whole_number("size", size, 0), as_generator(rng)
        reserve(f"{size:,} stable draws", 8 * size)
        if self.alpha == 2:
            return np.zeros(size)
        depths, exponentials = generator.standard_exponential((2, size))
        return (self._log_kanter(depths) - np.log(exponentials)) / self.k

    def log_density(self, t: Any) -> Array:
        """log p(t), where p = (k / pi) int exp(y - e^y) du is the density of log S and y = log A(u) - k t.

        The density of S at s is p(log s) / s.
        """
        if self.alpha == 2:
            raise ValueError("at alpha = 2 the scale is the constant 1, which has no density")
        t = finite_array("t", t, "...")
        with np.errstate(over="ignore"):
            wall = np.exp(self.log_least - self.k * t)
        rest = [self.beside_wall(t.ravel()[part]) for part in blocks(t.size, 500)]
        return np.concatenate([[], *rest]).reshape(t.shape) - wall

    @property
    def k(self) -> float:
        return self.alpha / (2 - self.alpha)

    @property
    def log_least(self) -> float:
        """log A(0)."""
        return self.k * math.log(self.alpha / 2) + math.log1p(-self.alpha / 2)

    def _log_kanter(self, depth: Array) -> Array:
        """log A(u) at u = pi (1 - exp(-depth)), which resolves both ends."""
        a, near, far = self.alpha / 2, -np.expm1(-depth), np.exp(-depth)
        log_sinc = np.log(np.sinc(np.minimum(near, far))) - np.where(near < far, 0, depth + np.log(near + 1e-300))
        rise = a * np.log(np.sinc(a * near)) + (1 - a) * np.log(np.sinc((1 - a) * near)) - log_sinc
        return self.log_least + np.maximum(rise, 0) / (1 - a)

    def beside_wall(self, t: Array) -> Array:
        """log p(t) + A(0) e^(-kt), which is smooth and nearly linear in both tails."""
        start = (self.log_least - self.k * t)[:, None]
        first = np.minimum(start, 16.0)  # beyond it, Laplace's approximation halves the slope
        top = np.logaddexp(first, np.log([0.05, 0.3, 1, 2.5, 6, 15, 45]))
        below = np.maximum(first, -np.geomspace(0.7, 1 - min(first.min(), 0), 40))
        rises = np.hstack([top, below]) - first
        edges = find_root(
            lambda depth, rise: self._log_kanter(depth) - self.log_least - rise,
            (0, rises + 50 - math.log(self.alpha)), args=(rises,), tolerances={"xatol": 1e-16},
        ).x  # fmt: skip
        even = np.minimum(np.geomspace(0.25, 64, 17), edges.max(axis=1, keepdims=True))
        depths, weights = panel_rule(np.sort(np.hstack([0 * first, edges, even])), 12)
        rise = self._log_kanter(depths) - self.log_least
        logs = first + rise - depths - np.exp(first + rise) * -np.expm1(-rise)
        return math.log(self.k) + special.logsumexp(logs, b=weights, axis=1) + (start - first)[:, 0] / 2


class LogPrior:
    """log p(t) and its slope from a spline, for samplers."""

    def __init__(self, alpha: float) -> None:
        law = PositiveStable(alpha)
        self.k, self.centre = law.k, law.log_least / law.k
        self.knots = np.sinh(np.linspace(math.asinh(-12), math.asinh(self.k * 80 / alpha + 40), 700)) / self.k
        self.spline = CubicSpline(self.knots, law.beside_wall(self.centre + self.knots))

    def __call__(self, t: Array) -> tuple[Array, Array]:
        offset = t - self.centre
        inside = offset.clip(self.knots[0], self.knots[-1])
        slope, wall = self.spline(inside, 1), np.exp(np.minimum(-self.k * offset, 100))
        return self.spline(inside) + slope * (offset - inside) - wall, slope + self.k * wall


log_prior = lru_cache(maxsize=16)(LogPrior)
