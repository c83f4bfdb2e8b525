"""The compiled chain on uniform readouts, given a noisy view of their weighted sum."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled

_END = math.sqrt(3)
_STEPS = 3.0  # the longest proposal, in deviations of a readout given all the others


@compiled
def mean_velocity(
    rows: Array, weights: Array, start: Array, noise: Array, ratio: float, sweeps: int, generator: np.random.Generator
) -> Array:
    """The mean over a Metropolis chain of (weights * D) g, where D = sum_i (tau(a_i) - 1) u_i u_i^T for the `rows` u_i.

    It starts at the readouts a and the normals g, and holds ratio sum_i a_i u_i + g. Its first third is left out.
    """
    (count, size), a, g = rows.shape, start.copy(), noise.copy()
    total, excess, lengths = np.zeros(size), np.zeros((size, size)), np.zeros(count)
    for i in range(count):
        for x in range(size):
            lengths[i] += (ratio * rows[i, x]) ** 2
    for sweep in range(sweeps):
        excess[:] = 0
        for i in range(count):
            u, along = rows[i], 0.0
            step = (2 * generator.random() - 1) * min(_END, _STEPS / math.sqrt(lengths[i] + 1e-300))
            for x in range(size):
                along += u[x] * g[x]
            rise = step * (step * lengths[i] / 2 - ratio * along)
            if abs(a[i] + step) < _END and (rise <= 0 or rise < generator.standard_exponential()):
                a[i] += step
                for x in range(size):
                    g[x] -= ratio * step * u[x]
            for x in range(size if 3 * sweep >= sweeps else 0):
                for y in range(size):
                    excess[x, y] += (1 - a[i] * a[i]) / 2 * u[x] * u[y]
        for x in range(size):
            for y in range(size):
                total[x] += weights[x, y] * excess[x, y] * g[y]
    return total / (sweeps - (sweeps + 2) // 3)
