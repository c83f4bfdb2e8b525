"""The tridiagonal form of sum_i a_i w_i w_i^T for signs a_i, drawn one row at a time."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def tridiagonal(fresh: Array, chi: Array, variances: Array, generator: np.random.Generator) -> Array:
    """The diagonal, the entries beside it, and the three results of `_martingale` for each row.

    Row i of the weights has the squared length fresh[:, i] on the unused neurons of each sign, the component
    chi[i - 1] along the last constraint, and a standard normal g on the directions that are used but free. On those,
    `form` is the lower triangle of diag(a), and `h` is its image of the last constraint.
    """
    dim = len(chi)
    most = min(dim, int(np.count_nonzero(fresh))) + 2
    out, form = np.zeros((5, dim)), np.empty((most, most))
    y, h, v, w = np.zeros(most), np.zeros(most), np.zeros(most), np.zeros(most)
    out[3] = out[4] = variances
    size, along, own = 0, 0.0, 0.0
    for i in range(dim):
        for j in range(size):
            y[j] = generator.standard_normal()
        out[2, i], out[3, i], out[4, i] = _martingale(form, 2 * along * h[:size], y, variances[i])
        for side in range(2):
            if fresh[side, i] > 0:
                form[size, :size], form[size, size] = 0, 1 - 2 * side
                y[size], h[size] = math.sqrt(fresh[side, i]), 0
                size += 1
        _times(form, y, v, size)
        out[0, i] = _dot(y, v, size) + 2 * along * _dot(h, y, size) + along**2 * own
        v[:size] += along * h[:size]
        length = math.sqrt(_dot(v, v, size))
        if not length:  # the constraints fill the neurons' space, and the other rows vanish
            break
        out[1, i], along, size = length * chi[i], chi[i], size - 1
        # A reflection takes the new constraint v / length to the last coordinate, times -sign.
        sign = math.copysign(1.0, v[size])
        v[size] += sign * length
        v[: size + 1] /= math.sqrt(length * abs(v[size]))
        _times(form, v, w, size + 1)
        w[: size + 1] -= _dot(v, w, size + 1) / 2 * v[: size + 1]
        for row in range(size + 1):
            entries, first, second = form[row], v[row], w[row]
            for j in range(row + 1):
                entries[j] -= first * w[j] + second * v[j]
        h[:size], own = -sign * form[size, :size], form[size, size]
    return out


@compiled
def _martingale(form: Array, linear: Array, g: Array, variance: float) -> tuple[float, float, float]:
    """g . form g + linear . g without the squares, as sum_j c_j g_j, where c_j depends on the earlier g alone.

    It gives that sum, a total that is `variance` more than the mean of sum c_j^2, and what the c_j^2 leave of it.
    """
    total = variance + _dot(linear, linear, len(linear))
    for j in range(len(linear)):
        total += 4 * _dot(form[j], form[j], j)
    found, left = 0.0, total
    for j in range(len(linear)):
        c = linear[j] + 2 * _dot(form[j], g, j)
        if c * c <= left:
            found, left = found + c * g[j], left - c * c
    return found, total, left


@compiled
def _dot(first: Array, second: Array, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += first[j] * second[j]
    return total


@compiled
def _times(lower: Array, vector: Array, out: Array, size: int) -> None:
    for row in range(size):
        entries, own, total = lower[row], vector[row], 0.0
        for j in range(row):
            total += entries[j] * vector[j]
            out[j] += entries[j] * own
        out[row] = total + entries[row] * own
