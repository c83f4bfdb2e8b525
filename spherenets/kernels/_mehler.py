"""The compiled loops behind Mehler's series, for kernels at many inputs."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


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
def series(coefficients: Array, rho: Array) -> Array:
    """sum_m coefficients[m, i] coefficients[m, j] rho_ij^m, on and above the diagonal."""
    out = np.zeros_like(rho)
    for i in range(len(rho)):
        row, powers = out[i, i:], rho[i, i:]
        for m in range(len(coefficients) - 1, -1, -1):
            own, others = coefficients[m, i], coefficients[m, i:]
            for j in range(len(row)):
                row[j] = row[j] * powers[j] + own * others[j]
    return out
