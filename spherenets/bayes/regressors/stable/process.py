"""The prior: a Gaussian process whose deep arc-cosine kernel has a stable scale for each input and each layer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from spherenets._support.threads import seeded_map, serial_blas
from spherenets._support.types import Array, Seed
from spherenets.bayes.regressors.stable._layers import layer
from spherenets.bayes.regressors.stable.law import PositiveStable
from spherenets.networks._cholesky import pivoted_factors
from tensors.checks import finite_array, reserve, whole_number


@dataclass(frozen=True)
class StableProcess:
    """K_0 = mean_m r_m x_m x'_m and K_l = 2 E g(z) g(z'), for z with covariance 1 + s_l K_(l-1) and l = 1..depth.

    g(z) = z^delta for z > 0, and 0 otherwise. The scales r and s are independent copies of `PositiveStable(alpha)`.
    """

    alpha: float = 1.0
    delta: int = 1
    depth: int = 2

    def __post_init__(self) -> None:
        PositiveStable(self.alpha)
        object.__setattr__(self, "delta", whole_number("delta", self.delta, 0, 2))
        object.__setattr__(self, "depth", whole_number("depth", self.depth, 1, 1000))

    def kernel(self, points: Any, input_scales: Any, layer_scales: Any) -> Array:
        """K_depth at the rows of `points`, given r and s."""
        rows = _checked(points)
        r, s = (
            finite_array("input_scales", input_scales, "inputs"),
            finite_array("layer_scales", layer_scales, "layers"),
        )
        if (len(r), len(s)) != (rows.shape[1], self.depth) or min(r.min(), s.min()) < 0:
            raise ValueError(f"the kernel needs {rows.shape[1]} input scales and {self.depth} layer scales, all >= 0")
        with serial_blas():
            return self._symmetric(rows, np.append(r, s))

    def sample(self, points: Any, size: int = 1, *, width: int | None = None, rng: Seed = None) -> Array:
        """Prior draws, of shape (size, m). With `width`, finite networks, which approach the process as it grows.

        Their weights are Gaussian times the root of their layer's scale, so each has infinite variance.
        """
        rows, size, law = _checked(points), whole_number("size", size, 1), PositiveStable(self.alpha)
        neurons = 0 if width is None else whole_number("width", width, 1)
        reserve(f"{size:,} samples at {len(rows):,} points", (3 * size + 6 * neurons) * len(rows))

        def draw(_: int, generator: np.random.Generator) -> Array:
            with np.errstate(over="ignore", invalid="ignore"):
                scales = np.exp(law.sample_log(rows.shape[1] + self.depth, rng=generator))
                kernel = self._finite(rows, scales, neurons, generator) if neurons else self._symmetric(rows, scales)
            return _gaussian_rows(kernel, 1, generator)[0]

        return np.array(seeded_map(draw, range(size), rng))

    def _finite(self, rows: Array, scales: Array, width: int, generator: np.random.Generator) -> Array:
        kernel = rows * scales[: -self.depth] @ rows.T / rows.shape[1]
        for scale in scales[-self.depth :]:
            z = _gaussian_rows(1 + scale * kernel, width, generator)
            values = np.where(z > 0, z**self.delta, 0)
            kernel = 2 / width * values.T @ values
        return kernel

    def _symmetric(self, rows: Array, scales: Array) -> Array:
        kernel = self.cross(rows, rows, scales)[0]
        if not np.isfinite(kernel).all():
            raise _overflow()
        return np.tril(kernel) + np.tril(kernel, -1).T

    def cross(self, rows: Array, columns: Array, scales: Array) -> tuple[Array, Array]:
        """K(rows, columns), and K(x, x) at the rows."""
        roots = np.sqrt(scales[: -self.depth] / rows.shape[1])
        left, right = rows * roots, columns * roots
        kernel, diagonals = left @ right.T, [np.sum(side**2, axis=1) for side in (left, right)]
        spare, slopes = np.empty_like(kernel), np.empty_like(kernel)
        for scale in scales[-self.depth :]:
            layer(kernel, *diagonals, scale, self.delta, False, spare, slopes)
            kernel, spare = spare, kernel
            with np.errstate(over="ignore"):
                diagonals = [math.prod(range(1, 2 * self.delta, 2)) * (1 + scale * d) ** self.delta for d in diagonals]
        return kernel, diagonals[0]


def _checked(points: Any) -> Array:
    rows = finite_array("points", points, "points, inputs")
    whole_number("the number of points and of inputs", min(rows.shape), 1)
    reserve(f"a kernel at {len(rows):,} points", 8 * len(rows) ** 2)
    return rows


def _overflow() -> ValueError:
    return ValueError("the kernel overflows: its scales are too large, as they often are for a very small alpha")


def _gaussian_rows(covariance: Array, count: int, generator: np.random.Generator) -> Array:
    if not np.isfinite(covariance).all():
        raise _overflow()
    factor = pivoted_factors(covariance[None])[0]
    return generator.standard_normal((count, len(factor))) @ factor
