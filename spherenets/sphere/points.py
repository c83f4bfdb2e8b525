"""Points on the unit sphere."""

from typing import Any

import numpy as np

from spherenets._support.types import Array
from tensors.checks import finite_array

_TOLERANCE = 1e-6  # admits points that were normalised in single precision


def on_sphere(points: Any, dim: int) -> Array:
    """`points` as unit rows of length `dim`, or an error that names the first row that is not one."""
    rows = finite_array("points", points, "points, dim")
    if rows.shape[1] != dim:
        raise ValueError(f"points must have {dim} columns, one point to a row, not shape {rows.shape}")
    with np.errstate(over="ignore"):
        norms = np.linalg.norm(rows, axis=1)
    if (off := np.flatnonzero(np.abs(norms - 1) > _TOLERANCE)).size:
        raise ValueError(f"points must lie on the unit sphere, but row {off[0]} has norm {norms[off[0]]:.9g}")
    return rows / norms[:, None]


def uniform_points(dim: int, count: int, rng: np.random.Generator) -> Array:
    normals = rng.standard_normal((count, dim))
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def spread_points(dim: int, count: int, rng: np.random.Generator) -> Array:
    """Points of equal weight: equal steps on the circle, a Fibonacci spiral on S^2, and uniform draws above."""
    steps = np.arange(count)
    if dim == 2:
        return np.column_stack([np.cos(2 * np.pi * steps / count), np.sin(2 * np.pi * steps / count)])
    if dim == 3:
        height, angle = 1 - (2 * steps + 1) / count, np.pi * (3 - np.sqrt(5)) * steps
        return np.column_stack([np.sqrt(1 - height**2) * np.cos(angle), np.sqrt(1 - height**2) * np.sin(angle), height])
    return uniform_points(dim, count, rng)
