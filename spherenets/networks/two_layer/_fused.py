"""Loops that fuse the dot product, the activation and the readout. Each is compiled for one formula.

They run along the points, with a few neurons' weights in registers.
"""

from functools import lru_cache
from typing import Any

import numba
import numpy as np
import sympy as sp

from spherenets._support.types import Array
from spherenets.activations.formulas._scalar import scalar_function
from tensors.jit import OPTIONS, compiled, prefer_wide_vectors

NEURONS, COORDINATES = 4, 4  # that are taken at a time


@lru_cache(maxsize=128)
def fused_loop(formula: sp.Expr, rest: int, has_more: bool) -> Any:
    """out[s, j] += sum_i readout[s, i] sigma(weights[s, i] . points[:, j]), for a multiple of NEURONS neurons.

    The last `rest` coordinates go with the activation. With `has_more`, a multiple of COORDINATES come before them.
    """
    sigma = scalar_function(formula)

    @numba.njit(**OPTIONS)
    def loop(weights: Array, readout: Array, points: Array, out: Array) -> None:
        prefer_wide_vectors()
        dim, count = points.shape
        sums, total = np.empty((NEURONS, count)), np.empty(count)
        x = points[dim - rest :]
        for s in range(len(weights)):
            for j in range(count):
                total[j] = 0.0
            for i in range(0, weights.shape[1], NEURONS):
                if has_more:
                    _dot_products(weights[s], i, points, dim - rest, sums)
                a0, a1, a2, a3 = _four(readout[s], i, NEURONS)
                w0, w1 = _four(weights[s, i], dim - rest, rest), _four(weights[s, i + 1], dim - rest, rest)
                w2, w3 = _four(weights[s, i + 2], dim - rest, rest), _four(weights[s, i + 3], dim - rest, rest)
                for j in range(count):
                    z0, z1, z2, z3 = (
                        (sums[0, j], sums[1, j], sums[2, j], sums[3, j]) if has_more else (-0.0, -0.0, -0.0, -0.0)
                    )
                    for d in range(rest):
                        y = x[d, j]
                        z0, z1, z2, z3 = z0 + w0[d] * y, z1 + w1[d] * y, z2 + w2[d] * y, z3 + w3[d] * y
                    total[j] += a0 * sigma(z0) + a1 * sigma(z1) + a2 * sigma(z2) + a3 * sigma(z3)
            for j in range(count):
                out[s, j] += total[j]

    return loop


@numba.njit(forceinline=True)  # LLVM inlines it; Numba's own inlining would compile it anew at each call
def _four(row: Array, start: int, count: int) -> tuple[float, float, float, float]:
    return row[start], row[start + min(1, count - 1)], row[start + min(2, count - 1)], row[start + min(3, count - 1)]


@compiled
def _dot_products(weights: Array, i: int, points: Array, stop: int, sums: Array) -> None:
    """Of the neurons from i on, over the coordinates before `stop`."""
    prefer_wide_vectors()
    for first in range(0, stop, COORDINATES):
        w0, w1 = _four(weights[i], first, COORDINATES), _four(weights[i + 1], first, COORDINATES)
        w2, w3 = _four(weights[i + 2], first, COORDINATES), _four(weights[i + 3], first, COORDINATES)
        at = np.uint64(first)
        for j in range(points.shape[1]):
            z0, z1, z2, z3 = (sums[0, j], sums[1, j], sums[2, j], sums[3, j]) if first else (0.0, 0.0, 0.0, 0.0)
            for d in range(COORDINATES):
                y = points[at + np.uint64(d), j]
                z0, z1, z2, z3 = z0 + w0[d] * y, z1 + w1[d] * y, z2 + w2[d] * y, z3 + w3[d] * y
            sums[0, j], sums[1, j], sums[2, j], sums[3, j] = z0, z1, z2, z3


@lru_cache(maxsize=128)
def readout_loop(formula: sp.Expr) -> Any:
    """out[j] += sum_i readout[i] sigma(tile[j, i])."""
    sigma = scalar_function(formula)

    @numba.njit(**OPTIONS)
    def loop(tile: Array, readout: Array, out: Array) -> None:
        prefer_wide_vectors()
        for j in range(len(tile)):
            row, total = tile[j], 0.0
            for i in range(len(readout)):
                total += readout[i] * sigma(row[i])
            out[j] += total

    return loop
