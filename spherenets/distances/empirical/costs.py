"""Distances between every pair from two sets of functions, given by their values at common points."""

from typing import Any

import numpy as np

from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array
from spherenets.distances.empirical._costs import (
    COLUMNS,
    POINTS,
    ROWS,
    largest_gaps,
    levels,
    screened_gaps,
    square_sums,
)
from tensors.checks import finite_array, reserve

_TILE_DOUBLES = 80_000  # of the second set, which then stays in the cache
# A first pass in 16 bits pays from these sizes on. It also numbers its blocks of points in 16 bits.
_SCREENED_POINTS, _SCREENED_FUNCTIONS = range(256, 10**6), 128


def l2_distances(a: Any, b: Any, weights: Any = None) -> Array:
    """(sum_p weights[p] (a[i, p] - b[j, p])^2)^(1/2), for shapes (s, m) and (u, m). The default weights are 1/m."""
    a, b = _checked(a, b)
    weights = np.full(a.shape[1], 1 / a.shape[1]) if weights is None else finite_array("weights", weights, "points")
    if len(weights) != a.shape[1] or weights.min() < 0:
        raise ValueError(f"weights must be {a.shape[1]} numbers that are not negative, one for each point")
    squares = _pairwise(square_sums, a * np.sqrt(weights), b * np.sqrt(weights))
    return np.sqrt(squares, out=squares)


def sup_distances(a: Any, b: Any) -> Array:
    """max_p |a[i, p] - b[j, p]|, for shapes (s, m) and (u, m). The result has shape (s, u)."""
    a, b = _checked(a, b)
    if a.shape[1] in _SCREENED_POINTS and min(len(a), len(b)) >= _SCREENED_FUNCTIONS:
        return _screened(a, b)
    return _pairwise(largest_gaps, a, b)


def _checked(a: Any, b: Any) -> tuple[Array, Array]:
    a, b = finite_array("a", a, "functions, points"), finite_array("b", b, "functions, points")
    if a.shape[1] != b.shape[1] or not a.shape[1]:
        raise ValueError(
            f"a and b must hold values at the same points, one or more, not shapes {a.shape} and {b.shape}"
        )
    reserve(f"a cost matrix of {len(a):,} x {len(b):,}", len(a) * len(b))
    return a, b


def _pairwise(loop: Any, a: Array, b: Array) -> Array:
    out, spare = np.empty((len(a), len(b))), (0, -a.shape[1] % POINTS)
    padded = np.pad(a, [(0, -len(a) % ROWS), spare])

    def work(columns: slice) -> None:
        tile = np.ascontiguousarray(np.pad(b[columns], [(0, 0), spare]).T)
        out[:, columns] = loop(padded, tile)[: len(a)]

    thread_map(work, blocks(len(b), 64 * int(np.clip(_TILE_DOUBLES // (64 * a.shape[1]), 2, 8))))
    return out


def _screened(a: Array, b: Array) -> Array:
    low, high = np.minimum(a.min(axis=0), b.min(axis=0)), np.maximum(a.max(axis=0), b.max(axis=0))
    centre = low / 2 + high / 2
    reach = max((high - centre).max(), (centre - low).max(), 1e-300)
    out, rough = np.empty((len(a), len(b))), levels(a, centre, reach)

    def work(columns: slice) -> None:
        tile = np.pad(levels(b[columns], centre, reach), [(0, -columns.stop % COLUMNS), (0, 0)])
        found = np.empty((len(a), columns.stop - columns.start))
        done = screened_gaps(a, b[columns], rough, tile.T.copy(), found)
        out[:, columns] = found if done else _pairwise(largest_gaps, a, b[columns])

    thread_map(work, blocks(len(b), COLUMNS))
    return out
