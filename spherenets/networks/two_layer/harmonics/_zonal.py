"""The compiled loops behind radial profiles and kernels."""

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def project(cosines: Array, weights: Array, parts: Array, a: Array) -> Array:
    """out[f, i, l] = sum_j weights[i, j] parts[l mod 2, f, i, j] p_l(cosines[i, j]), for the recurrence `a`."""
    rows, nodes = cosines.shape
    out = np.empty((parts.shape[1], rows, len(a) - 1))
    for i in range(rows):
        t = cosines[i]
        previous, current = np.zeros(nodes), weights[i].copy()  # p_l alone would overflow where the weight is tiny
        for ell in range(len(a) - 1):
            for f in range(parts.shape[1]):
                values, total = parts[ell % 2, f, i], 0.0
                for j in range(nodes):
                    total += current[j] * values[j]
                out[f, i, ell] = total
            back, scale = a[ell], 1 / a[ell + 1]
            for j in range(nodes):
                previous[j] = (t[j] * current[j] - back * previous[j]) * scale
            previous, current = current, previous
    return out


@compiled
def residuals(cosines: Array, weights: Array, parts: Array, a: Array) -> Array:
    """The mean square that is left in each row, once p_0..p_L are taken from its even and its odd part."""
    out = np.empty(len(cosines))
    for i in range(len(cosines)):
        t, previous, current = cosines[i], np.zeros(cosines.shape[1]), np.sqrt(2 * weights[i])
        left = parts[:, i] * current
        for ell in range(len(a) - 1):
            values, total, back, scale = left[ell % 2], 0.0, a[ell], 1 / a[ell + 1]
            for j in range(len(t)):
                total += current[j] * values[j]
            for j in range(len(t)):
                values[j] -= total * current[j]
                previous[j] = (t[j] * current[j] - back * previous[j]) * scale
            previous, current = current, previous
        out[i] = np.sum(left * left)
    return out


@compiled
def gegenbauer_sum(coefficients: Array, dim: int, cosines: Array) -> Array:
    """sum_l coefficients[l] P_l, where P_l(1) = 1."""
    out = np.zeros(len(cosines))
    for first in range(0, len(cosines), 512):
        t, total = cosines[first : first + 512], out[first : first + 512]
        previous, current = np.zeros(len(t)), np.ones(len(t))
        for ell in range(len(coefficients)):
            back, coefficient = ell / (ell + dim - 2) if ell else 0.0, coefficients[ell]
            for j in range(len(t)):
                total[j] += coefficient * current[j]
                previous[j] = (1 + back) * t[j] * current[j] - back * previous[j] + 1e-200  # denormal numbers are slow
            previous, current = current, previous
    return out
