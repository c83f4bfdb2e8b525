"""The packed layout: one coordinate for each sorted tuple of indices, in lexicographic order."""

import math
from functools import lru_cache

import numpy as np
from scipy import sparse

from tensors.checks import Array, largest_fitting, reserve, whole_number

MAX_ORDER = 32


def size(dim: int, order: int) -> int:
    """C(n + d - 1, d)."""
    return math.comb(dim + order - 1, order)


def checked_shape(dim: int, order: int, count: int = 1) -> tuple[int, int]:
    """`dim` and `order`, if `count` such tensors and their index tables fit in memory."""
    dim, order = whole_number("dim", dim, 1, 10**8), whole_number("order", order, 0, MAX_ORDER)

    def doubles(d: int) -> int:
        return size(dim, d) * (count + d + 2)

    what = f"{count:,} x {size(dim, order):,} coordinates (order {order}, dimension {dim})"
    reserve(what, doubles(order), lambda: largest_fitting("order", order, doubles))
    return dim, order


def suffix_sizes(dim: int, order: int) -> Array:
    """[d, i]: how many tuples of length d <= order use no index below i. They are the last ones in the layout."""
    sizes = np.ones((order + 1, dim), dtype=np.int64)
    for d in range(order):
        sizes[d + 1] = np.cumsum(sizes[d, ::-1])[::-1]
    return sizes


@lru_cache(maxsize=40)
def index_tuples(dim: int, order: int) -> Array:
    if order == 0:
        return np.zeros((1, 0), dtype=np.int32)
    shorter, counts = index_tuples(dim, order - 1), suffix_sizes(dim, order)[order - 1]
    rows = np.arange(counts.sum()) + np.repeat(len(shorter) - np.cumsum(counts), counts)
    return np.column_stack([np.repeat(np.arange(dim, dtype=np.int32), counts), shorter[rows]])


def positions(dim: int, tuples: Array) -> Array:
    """Where each tuple of indices (along the last axis, in any order) is stored."""
    order = tuples.shape[-1]
    sizes = np.pad(suffix_sizes(dim, order), [(0, 0), (0, 1)])
    later = sizes[np.arange(order, 0, -1), np.sort(tuples) + 1]
    return size(dim, order) - 1 - later.sum(axis=-1)


@lru_cache(maxsize=40)
def scales(dim: int, order: int) -> Array:
    """The square root of the number of orderings of each tuple."""
    tuples = index_tuples(dim, order)
    orderings, run = np.ones(len(tuples)), np.ones(len(tuples))
    for j in range(1, order):
        run = np.where(tuples[:, j] == tuples[:, j - 1], run + 1, 1)
        orderings = orderings * (j + 1) / run
    return np.sqrt(orderings)


def extensions(dim: int, order: int, repeats: int) -> tuple[Array, Array]:
    """For each tuple of length order - repeats and each index i: the position and the relative scale with i added."""
    shorter = index_tuples(dim, order - repeats)
    reserve(f"a table of {len(shorter) * dim:,} index tuples", 3 * len(shorter) * dim * order)
    tuples = np.empty((len(shorter), dim, order), dtype=np.int32)
    tuples[..., repeats:], tuples[..., :repeats] = shorter[:, None], np.arange(dim)[:, None]
    where = positions(dim, tuples)
    return where, scales(dim, order - repeats)[:, None] / scales(dim, order)[where]


@lru_cache(maxsize=16)
def trace_matrix(dim: int, order: int) -> sparse.csr_array:
    """The trace over two indices. Its transpose multiplies a form by |x|^2."""
    where, factors = extensions(dim, order, 2)
    return sparse.csr_array(
        (factors.ravel(), where.ravel(), dim * np.arange(len(where) + 1)), (len(where), size(dim, order))
    )
