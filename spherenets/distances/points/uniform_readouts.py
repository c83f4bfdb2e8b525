"""What it costs to make uniform readouts Gaussian, given the features: the length of the path V = c S + s G.

Its velocity in s is E[U | V], for Stein's vector U. The readouts that made V are an exact draw from their posterior, so
two chains that start there have means of U whose inner product is, on average, at least the squared speed.
"""

import math

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.points._readouts import mean_velocity
from spherenets.networks.laws import UNIFORM

_START = 0.1  # over the root of a usual leverage; below it a chain would not mix, and U itself serves
_LEAST_SWEEPS, _MIXING = 24, 8
_TIMES = 4  # to a draw of the features


def start_for(size: int, width: int) -> float:
    """The s from which chains run. About half of a ReLU layer is on."""
    return _START * math.sqrt(min(2 * size / width, 1))


def cost_of(size: int, width: int) -> float:
    """In about nanoseconds."""
    sweeps = _LEAST_SWEEPS + _MIXING * start_for(size, width) / _START**2
    return 2 * _TIMES * sweeps * width * (25 + size * (2 + size / 3))


def squared_lengths(features: Array, generator: np.random.Generator) -> Array:
    """E |U|^2, and a number whose mean is at least the squared length beyond the start. A row is a neuron."""
    rows, roots, _ = np.linalg.svd(features, full_matrices=False)
    (width, size), values = rows.shape, roots**2 + 1e-300
    weights, start = 2 * roots[:, None] / (1 + values[:, None] / values), start_for(size, width)
    total = 0.0
    for s in start + (1 - start) * (np.arange(_TIMES) + generator.random(_TIMES)) / _TIMES:
        state = UNIFORM.draw(generator, width), generator.standard_normal(size), math.sqrt(1 - s * s) / s
        sweeps = _LEAST_SWEEPS + int(_MIXING * (start / _START / s) ** 2)
        one, other = (mean_velocity(np.ascontiguousarray(rows), weights, *state, sweeps, generator) for _ in range(2))
        total += one @ other / _TIMES
    return np.array([UNIFORM.stein.first * np.sum(rows.T**2 @ rows**2 * weights**2), (1 - start) ** 2 * total])
