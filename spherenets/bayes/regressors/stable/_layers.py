"""The compiled arc-cosine layer and its adjoint."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled

# arccos c = 2 s^(1/2) P(4s - 1) for c >= 0, with s = (1 - c) / 2. A library's arccos would not vectorise.
_SERIES = np.polynomial.Chebyshev.interpolate(lambda x: np.arcsin(np.sqrt(x + 1) / 2) * 2 / np.sqrt(x + 1), 20)
_P = tuple(map(float, _SERIES.convert(kind=np.polynomial.Polynomial).coef))


@compiled
def _arcsine_series(x: float) -> float:
    """Written out, since a loop here would keep the caller's from vectorising."""
    high = _P[14] + x * (_P[15] + x * (_P[16] + x * (_P[17] + x * (_P[18] + x * (_P[19] + x * _P[20])))))
    middle = _P[7] + x * (_P[8] + x * (_P[9] + x * (_P[10] + x * (_P[11] + x * (_P[12] + x * (_P[13] + x * high))))))
    return _P[0] + x * (_P[1] + x * (_P[2] + x * (_P[3] + x * (_P[4] + x * (_P[5] + x * (_P[6] + x * middle))))))


@compiled
def layer(
    below: Array, rows: Array, columns: Array, scale: float, delta: int, lower: bool, out: Array, slopes: Array
) -> None:  # fmt: skip
    """out = R^delta J_delta(theta) / pi and slopes = d out / d C, for C = 1 + scale below.

    `rows` and `columns` are the diagonals of the kernel below. With `lower`, only that triangle is filled.
    """
    roots = np.sqrt(1 + scale * columns)
    inverses, cosines, sines, arcs = 1 / roots, np.empty(len(roots)), np.empty(len(roots)), np.empty(len(roots))
    for i in range(len(rows)):
        own, count = math.sqrt(1 + scale * rows[i]), i + 1 if lower else len(roots)
        source, target, slope, inverse = below[i], out[i], slopes[i], 1 / own
        for j in range(count):
            c = (1 + scale * source[j]) * inverse * inverses[j]
            s = (1 - abs(c)) / 2
            s = s if s > 1e-15 else 0.0  # repeated rows must get theta = 0, since arccos magnifies rounding
            angle = math.sqrt(s) * _arcsine_series(4 * s - 1) * (2 / math.pi)
            cosines[j], sines[j], arcs[j] = c, math.sqrt(s - s * s) * (2 / math.pi), 1 - angle if c > 0 else angle
        if delta == 1:
            for j in range(count):
                target[j], slope[j] = own * roots[j] * (sines[j] + arcs[j] * cosines[j]), arcs[j]
        elif delta == 0:
            for j in range(count):
                target[j] = arcs[j]
                slope[j] = inverse * inverses[j] / (math.pi**2 * sines[j]) if sines[j] > 0 else 0.0
        else:
            for j in range(count):
                size, c = own * roots[j], cosines[j]
                target[j] = size * size * (3 * sines[j] * c + arcs[j] * (1 + 2 * c * c))
                slope[j] = 4 * size * (sines[j] + arcs[j] * c)


@compiled
def pull_back(weights: Array, below: Array, above: Array, slopes: Array, scale: float, delta: int) -> float:
    """Turn d / d above into d / d below on the lower triangle, in place, and return d / d log(scale)."""
    through_diagonal, total = np.zeros(len(weights)), 0.0
    for i in range(len(weights)):
        row, source, value, slope, own = weights[i], below[i], above[i], slopes[i], 0.0
        for j in range(i + 1):
            # The layer is homogeneous in each input, so Euler's identity gives its slope in C_ii and C_jj.
            share = row[j] * (delta * value[j] - (1 + scale * source[j]) * slope[j]) / 2
            own += share
            through_diagonal[j] += share
            row[j] *= scale * slope[j]
            total += row[j] * source[j]
        through_diagonal[i] += own
    for i in range(len(weights)):
        extra = scale * through_diagonal[i] / (1 + scale * below[i, i])
        weights[i, i] += extra
        total += extra * below[i, i]
    return total
