"""Compiled distances between every pair of sampled functions. The second set comes transposed."""

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled, prefer_wide_vectors

# Four rows and four points are taken at a time, so that each load and store serves several differences.
ROWS, POINTS = 4, 4
BLOCK, COLUMNS = 32, 256  # points that are searched together, and functions of the second set in a tile
Four = tuple[float, float, float, float]


@compiled
def _four(row: Array, p: int) -> Four:
    return row[p], row[p + 1], row[p + 2], row[p + 3]


@compiled
def _squares(u: Four, y: Four) -> float:
    return (u[0] - y[0]) ** 2 + (u[1] - y[1]) ** 2 + (u[2] - y[2]) ** 2 + (u[3] - y[3]) ** 2


@compiled
def square_sums(a: Array, b: Array) -> Array:
    prefer_wide_vectors()
    out = np.zeros((len(a), b.shape[1]))
    for i in range(0, len(a), 2):
        first, second = out[i], out[i + 1]
        for p in range(0, len(b), POINTS):
            b0, b1, b2, b3, u, v = b[p], b[p + 1], b[p + 2], b[p + 3], _four(a[i], p), _four(a[i + 1], p)
            for j in range(len(first)):
                y = b0[j], b1[j], b2[j], b3[j]
                first[j] += _squares(u, y)
                second[j] += _squares(v, y)
    return out


@compiled
def _larger(u: float, v: float) -> float:
    return u if u > v else v


@compiled
def _largest(top: float, u: Four, y: Four) -> float:
    # With `top` compared last, LLVM would store under a mask, which triples the time on AMD's AVX2 cores.
    early = _larger(_larger(top, abs(u[0] - y[0])), abs(u[1] - y[1]))
    return _larger(early, _larger(abs(u[2] - y[2]), abs(u[3] - y[3])))


@compiled
def largest_gaps(a: Array, b: Array) -> Array:
    prefer_wide_vectors()
    out = np.zeros((len(a), b.shape[1]))
    for i in range(0, len(a), ROWS):
        o0, o1, o2, o3 = out[i], out[i + 1], out[i + 2], out[i + 3]
        for p in range(0, len(b), POINTS):
            b0, b1, b2, b3 = b[p], b[p + 1], b[p + 2], b[p + 3]
            u0, u1, u2, u3 = _four(a[i], p), _four(a[i + 1], p), _four(a[i + 2], p), _four(a[i + 3], p)
            for j in range(len(o0)):
                y = b0[j], b1[j], b2[j], b3[j]
                o0[j], o1[j] = _largest(o0[j], u0, y), _largest(o1[j], u1, y)
                o2[j], o3[j] = _largest(o2[j], u2, y), _largest(o3[j], u3, y)
    return out


@compiled
def levels(a: Array, centre: Array, reach: float) -> Array:
    """(a - centre) / reach, rounded to 15 bits so that differences fit in 16. Zeros fill the last block."""
    out = np.zeros((len(a), a.shape[1] + -a.shape[1] % BLOCK), np.int16)
    for i in range(len(a)):
        for p in range(a.shape[1]):
            out[i, p] = np.rint((a[i, p] - centre[p]) / reach * 16000)
    return out


@compiled
def _rough_gaps(rows: Array, tile: Array, tops: Array) -> None:
    """tops[i, c, j] is the largest gap between the levels rows[i] and tile[:, j], in the block c."""
    prefer_wide_vectors()
    for c in range(len(tile) // BLOCK):
        y = tile[c * BLOCK :].ravel()  # it stays in the nearest cache for all the rows
        for i in range(len(rows)):
            for p in range(0, BLOCK, 8):
                u = _four(rows[i], c * BLOCK + p) + _four(rows[i], c * BLOCK + p + 4)
                for j in range(COLUMNS):
                    gap = tops[i, c, j] if p else np.int16(0)
                    for d in range(8):
                        gap = max(gap, np.int16(abs(np.int16(u[d] - y[(p + d) * COLUMNS + j]))))
                    tops[i, c, j] = gap


@compiled
def _exact_gaps(u: Array, b: Array, tops: Array, out: Array) -> int:
    """Search in doubles the blocks within two levels of the highest, since each is off by at most one. Count them."""
    prefer_wide_vectors()
    least, first, last = np.zeros(COLUMNS, np.int16), np.zeros(COLUMNS, np.int16), np.zeros(COLUMNS, np.int16)
    for c in range(len(tops)):
        for j in range(COLUMNS):
            least[j] = max(least[j], np.int16(tops[c, j] - 2))
    for c in range(len(tops)):  # `first` counts back from the end
        back = len(tops) - 1 - c
        for j in range(COLUMNS):
            first[j] = max(first[j], np.int16(back * (tops[c, j] >= least[j])))
            last[j] = max(last[j], np.int16(c * (tops[c, j] >= least[j])))
    searched = 0
    for j in range(len(b)):
        bits = np.int64(0)  # a gap's bits order as it does, and LLVM vectorises a maximum of integers
        for c in range(len(tops) - 1 - first[j], last[j] + 1):
            if tops[c, j] >= least[j]:
                searched += 1
                start = np.uint64(min(c * BLOCK, len(u) - BLOCK))
                for d in range(BLOCK):
                    p = start + np.uint64(d)
                    bits = max(bits, np.float64(abs(u[p] - b[j, p])).view(np.int64))
        out[j] = np.int64(bits).view(np.float64)
    return searched


@compiled
def screened_gaps(a: Array, b: Array, rough: Array, tile: Array, out: Array) -> bool:
    """Write the largest gaps, given the levels of a and the transposed levels of b.

    It gives up, with False, if ties or an outlier leave so many blocks to search that `largest_gaps` is faster.
    """
    tops, searched = np.empty((8, len(tile) // BLOCK, COLUMNS), np.int16), 0
    for i in range(len(a)):
        if i % 8 == 0:
            _rough_gaps(rough[i : i + 8], tile, tops)
        searched += _exact_gaps(a[i], b, tops[i % 8], out[i])
        if searched > (i + 8) * len(b) * (1 + tops.shape[1] / 8):
            return False
    return True
