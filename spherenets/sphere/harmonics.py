"""Real spherical harmonics in any dimension, orthonormal for the uniform probability measure.

A harmonic of degree l in m variables is one of degree j <= l in the first m - 1, times a homogeneous Gegenbauer
polynomial of degree l - j for dimension m + 2j in the last. No step divides, so the poles need no care.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array
from spherenets.sphere._loops import fill_harmonics
from spherenets.sphere.gegenbauer import recurrence
from spherenets.sphere.points import on_sphere
from tensors.checks import finite_array, largest_fitting, reserve, whole_number
from tensors.moments import harmonic_count

MAX_DEGREE = 1000


def count_up_to(dim: int, degree: int) -> int:
    """N_0 + .. + N_degree."""
    return harmonic_count(dim + 1, degree) if degree >= 0 else 0


def degrees_of(dim: int, degree: int) -> Array:
    """The degree of each harmonic, in their order."""
    return np.repeat(np.arange(degree + 1), [harmonic_count(dim, ell) for ell in range(degree + 1)])


def checked_degree(dim: int, degree: int, rows: int) -> int:
    """`degree`, if `rows` values of each harmonic up to it fit in memory."""
    degree = whole_number("degree", degree, 0, MAX_DEGREE)

    def doubles(ell: int) -> int:
        return count_up_to(dim, ell) * (rows + 8)

    count = count_up_to(dim, degree)
    asked = f"{count:,}" if count < 10**18 else f"about 1e{math.log10(count):.0f}"
    what = f"{rows:,} x {asked} harmonics (degree {degree}, dimension {dim})"
    reserve(what, doubles(degree), lambda: largest_fitting("degree", degree, doubles))
    return degree


@lru_cache(maxsize=16)
def program(dim: int, degree: int) -> tuple[Array, Array]:
    """For each harmonic, the two earlier rows and the coordinate that it uses, and their two factors."""
    starts = np.array([count_up_to(dim, ell - 1) for ell in range(degree + 2)])
    links, factors = np.zeros((starts[-1], 3), dtype=np.int64), np.zeros((starts[-1], 2))
    filled = np.array([1, 1] + [0] * degree)[: degree + 1]  # in one variable there are 1 and x
    factors[1:2, 0] = math.sqrt(dim)
    for m in range(2, dim + 1):
        fewer = filled.copy()
        for j in np.flatnonzero(fewer[:degree])[::-1]:
            a, steps = recurrence(m + 2 * j, degree - j), np.arange(degree - j)
            # Scaled as in all n variables, so that the harmonics made earlier stay as they are.
            growth = np.sqrt((dim + 2 * (j + steps)) / (m + 2 * (j + steps)))
            rows = np.append(starts[j], starts[j + 1 : -1] + filled[j + 1 :])[:, None] + np.arange(fewer[j])
            links[rows[1:], 0], links[rows[2:], 1], links[rows[1:], 2] = rows[:-1], rows[:-2], m - 1
            factors[rows[1:], 0] = (growth / a[1:-1])[:, None]
            factors[rows[2:], 1] = (growth[1:] * growth[:-1] * a[1:-2] / a[2:-1])[:, None]
            filled[j + 1 :] += fewer[j]
    return links, factors


def harmonic_rows(unit: Array, degree: int) -> Array:
    """One row for each harmonic and one column for each unit vector, with no checks."""
    links, factors = program(unit.shape[1], degree)
    x, out = unit.T.copy(), np.empty((len(links), len(unit)), unit.dtype)
    x[[0, 1]] = x[[1, 0]]  # so that azimuth runs from the first axis
    fill_harmonics(x, links, factors, out)
    return out


def harmonic_gradients(unit: Array, degree: int) -> list[Array]:
    """`harmonic_rows` for each coordinate of the gradient on the sphere, by a complex step along its tangent part."""
    tangents = np.eye(unit.shape[1])[:, None] - unit.T[..., None] * unit
    return [harmonic_rows(unit + 1e-30j * tangent, degree).imag * 1e30 for tangent in tangents]


def point_blocks(dim: int, degree: int, count: int) -> list[slice]:
    return blocks(count, min(512, 500_000 // count_up_to(dim, degree)))


def harmonics(points: Any, degree: int) -> Array:
    """Y_lm(x) for each row x of `points` and each l <= degree, of shape (points, N_0 + .. + N_degree).

    Columns go by degree. Within degree l they are, in dimensions 2 and 3, the harmonics in sin(l phi), cos(l phi),
    sin((l - 1) phi), .., with azimuth phi and no Condon-Shortley sign.
    """
    dim = whole_number("the number of columns of points", finite_array("points", points, "points, dim").shape[1], 2)
    unit = on_sphere(points, dim)
    degree = checked_degree(dim, degree, len(unit))
    out = np.empty((len(unit), count_up_to(dim, degree)))
    thread_map(
        lambda rows: np.copyto(out[rows], harmonic_rows(unit[rows], degree).T), point_blocks(dim, degree, len(unit))
    )
    return out
