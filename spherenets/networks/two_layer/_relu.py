"""ReLU in few dimensions, where its homogeneity saves two of the four products for each neuron and point.

A readout's size goes into the weights, and each point is scaled onto a face of the cube, where one coordinate is 1.
"""

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled, prefer_wide_vectors

_POINTS = 4  # of one face, that are taken at a time
_NEURONS, _STEP = 1024, 16  # that stay in the cache, and that fill whole vectors


@compiled
def _on_cube(points: Array) -> tuple[Array, Array, Array, Array]:
    """Each point's place and height. At that place, (x, -x, x) / height reads 1 and then `scaled`, from `faces` on."""
    count, dim = points.shape
    own, heights, places = np.zeros(count, np.int64), np.zeros(count), np.zeros(count, np.int64)
    free, size = np.zeros(2 * dim, np.int64), 0
    for j in range(count):
        for d in range(dim):
            if abs(points[j, d]) > heights[j]:
                own[j], heights[j] = d + dim * (points[j, d] < 0), abs(points[j, d])
        free[own[j]] += 1
    for face in range(2 * dim):  # from each face's count to its first place
        free[face], size = size, size + free[face] + -free[face] % _POINTS
    faces, scaled = np.zeros(size, np.int64), np.zeros((size, dim - 1))
    for j in range(count):
        places[j] = at = free[own[j]]
        faces[at], free[own[j]] = own[j], at + 1
        for d in range(dim - 1):
            lap, axis = divmod(own[j] + 1 + d, dim)
            scaled[at, d] = (1 - lap % 2 * 2) * points[j, axis] / (heights[j] or 1.0)
    return places, heights, faces, scaled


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
def relu_sums(weights: Array, readout: Array, points: Array, others: tuple[int, ...]) -> Array:
    """sum_i readout[s, i] relu(weights[s, i] . points[j]). The length of `others` tells the compiler n - 1."""
    prefer_wide_vectors()
    places, heights, faces, x = _on_cube(points)
    out, size = np.zeros((len(weights), len(points))), 6 * points.shape[1] * _NEURONS
    room = np.zeros(size + 8)
    skip = -np.int64(room.ctypes.data) % 64 // 8  # so that no vector straddles two cache lines
    table = room[skip : skip + size].reshape(2, -1, _NEURONS)
    for s in range(len(weights)):
        sums = np.zeros(len(x))
        for first in range(0, readout.shape[1], _NEURONS):
            counts = _by_sign(weights[s, first : first + _NEURONS], readout[s, first : first + _NEURONS], table)
            for side in range(2):
                for j in range(0, len(x), _POINTS):
                    w, t0, t1, t2, t3 = table[side, faces[j] :], 0.0, 0.0, 0.0, 0.0
                    for i in range(counts[side]):
                        t0, t1 = t0 + _relu(w, i, x, j, others), t1 + _relu(w, i, x, j + 1, others)
                        t2, t3 = t2 + _relu(w, i, x, j + 2, others), t3 + _relu(w, i, x, j + 3, others)
                    for d, total in enumerate((t0, t1, t2, t3)):
                        sums[j + d] += (1 - 2 * side) * total
        for j in range(len(points)):
            out[s, j] = heights[j] * sums[places[j]]
    return out
