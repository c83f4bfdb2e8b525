"""The compiled loops behind kernels at many inputs."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled

PARALLEL = 1 - 2e-15  # a correlation beyond it is 1 but for rounding, which the arc cosine would magnify
CHUNK = 8  # terms of a series between two looks at its remainder


@compiled
def projections(nodes: Array, weighted: Array, degree: int) -> Array:
    """sum_j weighted_j h_m(nodes_j) for m = 0..degree."""
    previous, current, out = np.zeros_like(nodes), weighted.copy(), np.empty(degree + 1)
    for m in range(degree + 1):
        back, scale, total = math.sqrt(m), 1 / math.sqrt(m + 1), 0.0
        for j in range(len(nodes)):
            total += current[j]
            previous[j] = (nodes[j] * current[j] - back * previous[j]) * scale
        out[m], previous, current = total, current, previous
    return out


@compiled
def series(coefficients: Array, rests: Array, left: Array, right: Array, rho: Array, tolerance: float) -> Array:
    """sum_m coefficients[i, m] coefficients[j, m] rho^m for each i, j and rho, or NaN if its remainder stays too large.

    rests[i, k] is the root of the sum of the squares of all the coefficients after chunk k.
    """
    out = np.full(len(rho), np.nan)
    for entry in range(len(rho)):
        i, j, r = left[entry], right[entry], rho[entry]
        total, power, step = 0.0, 1.0, r**CHUNK
        for chunk in range(rests.shape[1]):
            part = 0.0
            for back in range(CHUNK):
                m = np.uint64(CHUNK * chunk + CHUNK - 1 - back)
                part = part * r + coefficients[i, m] * coefficients[j, m]
            total, power = total + power * part, power * step
            if power * rests[i, chunk] * rests[j, chunk] <= tolerance:
                out[entry] = total
                break
    return out


@compiled
def arc_cosine(a: Array, b: Array, covariance: Array, odd: float, even: float, at_zero: float) -> tuple[Array, Array]:
    """E sigma(U) sigma(V) and E sigma'(U) sigma'(V) for sigma = odd t + even |t|, whose slope at 0 is `at_zero`."""
    values, slopes, bent = np.empty(len(a)), np.empty(len(a)), even * even * 2 / math.pi
    for k in range(len(a)):
        both = a[k] * b[k]
        rho = covariance[k] / both if both > 0 else 0.0
        size = 1.0 if abs(rho) > PARALLEL else abs(rho)
        # The arc sine by the rational function of fdlibm, which vectorises as a call to the library does not.
        z = size * size if size < 0.5 else (1 - size) / 2
        top = 0.2012125321348629 + z * (-0.04005553450067941 + z * (7.915349942898145e-4 + z * 3.479331075960212e-5))
        top = z * (0.16666666666666666 + z * (-0.3255658186224009 + z * top))
        bottom = -2.403394911734414 + z * (2.0209457602335057 + z * (-0.6882839716054533 + z * 0.07703815055590194))
        small = math.sqrt(z) * (1 + top / (1 + z * bottom))
        angle = small if size < 0.5 else math.pi / 2 - 2 * small
        even_part = math.sqrt((1 - size) * (1 + size)) + size * angle
        values[k] = both * (odd * odd * math.copysign(size, rho) + bent * even_part)
        slopes[k] = (odd if a[k] > 0 else at_zero) * (odd if b[k] > 0 else at_zero) + bent * math.copysign(angle, rho)
    return values, slopes
