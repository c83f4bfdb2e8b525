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
def _rough_gaps(u: Array, tile: Array, tops: Array) -> None:
    """tops[c, j] is the largest gap between the levels u and tile[:, j] in the block c."""
    prefer_wide_vectors()
    tops[:] = 0
    for p in range(0, len(u), 8):
        own, y, top = _four(u, p) + _four(u, p + 4), tile[p:].ravel(), tops[p // BLOCK]
        for j in range(COLUMNS):
            gap = top[j]
            for d in range(8):
                gap = max(gap, np.int16(abs(np.int16(own[d] - y[d * COLUMNS + j]))))
            top[j] = gap


@compiled
def screened_gaps(a: Array, b: Array, rough: Array, tile: Array) -> Array:
    """The largest gaps, sought in doubles only in the blocks that the levels `rough` and `tile` leave possible.

    A gap between levels is off by at most one, so the largest true gap is within two of the largest rough one.
    """
    prefer_wide_vectors()
    out, tops = np.empty((len(a), len(b))), np.empty((len(tile) // BLOCK, COLUMNS), np.int16)
    least, first, last = np.empty(COLUMNS, np.int16), np.empty(COLUMNS, np.int32), np.empty(COLUMNS, np.int32)
    for i in range(len(a)):
        _rough_gaps(rough[i], tile, tops)
        least[:], first[:], last[:] = 0, len(tops), 0
        for c in range(len(tops)):
            for j in range(COLUMNS):
                least[j] = max(least[j], np.int16(tops[c, j] - 2))
        for c in range(len(tops)):
            for j in range(COLUMNS):
                possible = tops[c, j] >= least[j]
                first[j] = min(first[j], np.int32(c if possible else len(tops)))
                last[j] = max(last[j], np.int32(c * possible))
        for j in range(len(b)):
            bits = 0  # of a gap, which order as it does; LLVM vectorises a maximum only of integers
            for c in range(first[j], last[j] + 1):
                if tops[c, j] >= least[j]:
                    start = np.uint64(min(c * BLOCK, a.shape[1] - BLOCK))
                    for d in range(BLOCK):
                        p = start + np.uint64(d)
                        bits = max(bits, np.float64(abs(a[i, p] - b[j, p])).view(np.int64))
            out[i, j] = np.int64(bits).view(np.float64)
    return out
