"""ReLU in few dimensions, where its homogeneity saves two of the four products for each neuron and point.

The size of a readout goes into the weights, and each point is scaled onto a face of the cube, where one coordinate is 1.
"""

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled, prefer_wide_vectors

POINTS = 4  # of one face, that are taken at a time
_NEURONS, _STEP = 1024, 16  # that stay in the cache, and that fill whole vectors


@compiled
def _by_sign(weights: Array, readout: Array, table: Array) -> tuple[int, int]:
    """Write |a| (w, -w, w) into columns of table[0] if a > 0, or else of table[1]. Zeros pad the two counts."""
    dim, plus = weights.shape[1], 0
    table[:] = 0.0
    for i in range(len(readout)):
        side = int(readout[i] <= 0)
        at = i - plus if side else plus
        for d in range(dim):
            w = abs(readout[i]) * weights[i, d]
            table[side, d, at], table[side, dim + d, at], table[side, 2 * dim + d, at] = w, -w, w
        plus += 1 - side
    return plus + -plus % _STEP, len(readout) - plus + (plus - len(readout)) % _STEP


@compiled
def _relu(w: Array, i: int, x: Array, j: int, others: tuple[int, ...]) -> float:
    z = w[0, i]
    for d in range(len(others)):
        z += w[d + 1, i] * x[j, d]
    return z if z > 0 else 0.0


@compiled
def relu_sums(weights: Array, readout: Array, faces: Array, x: Array, others: tuple[int, ...]) -> Array:
    """At the points whose coordinates in (x, -x, x), from faces[j] on, are 1 and x[j].

    `others` has an entry for each column of x. As a tuple, its length is known to the compiler.
    """
    prefer_wide_vectors()
    out, size = np.zeros((len(weights), len(x))), 6 * weights.shape[2] * _NEURONS
    room = np.empty(size + 8)
    skip = -np.int64(room.ctypes.data) % 64 // 8  # so that no vector straddles two cache lines
    table = room[skip : skip + size].reshape(2, -1, _NEURONS)
    for s in range(len(weights)):
        for first in range(0, readout.shape[1], _NEURONS):
            counts = _by_sign(weights[s, first : first + _NEURONS], readout[s, first : first + _NEURONS], table)
            for side in range(2):
                for j in range(0, len(x), POINTS):
                    w, t0, t1, t2, t3 = table[side, faces[j] :], 0.0, 0.0, 0.0, 0.0
                    for i in range(counts[side]):
                        t0, t1 = t0 + _relu(w, i, x, j, others), t1 + _relu(w, i, x, j + 1, others)
                        t2, t3 = t2 + _relu(w, i, x, j + 2, others), t3 + _relu(w, i, x, j + 3, others)
                    for d, total in enumerate((t0, t1, t2, t3)):
                        out[s, j + d] += (1 - 2 * side) * total
    return out
