"""The speed of the path in the second-order Stein bound."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors._jit import compiled


@compiled
def cell_speeds(
    times: Array, width: float, rates: Array, variances: Array, steady: Array, fourth: Array, sixth: Array,
    parts: Array, eigenvalues: Array,
) -> Array:  # fmt: skip
    """The squared speed at both ends of each cell of `times`, with one split of each part for the whole cell.

    The part (l, m, i) has the eigenvalue mu_j, and costs a = parts * fourth at first order and b at second.
    """
    squares, count = np.zeros((len(times) - 1, 2)), len(rates)
    first, second = np.empty(2), np.empty(2)
    for cell in range(len(times) - 1):
        signal = np.exp(-2 * np.outer(times[cell : cell + 2], rates))
        noise = -np.expm1(-2 * np.outer(times[cell : cell + 2], rates)) * variances
        for end in range(2):
            squares[cell, end] = np.sum(steady * signal[end] ** 2 / noise[end]) / width
        for ell in range(count):
            for m in range(ell + 1):
                for end in range(2):
                    both = noise[end, ell] + noise[end, m]
                    harmonic, third = noise[end, ell] * (noise[end, m] / both), 0.0
                    for p in range(count):
                        third += sixth[ell, m, p] * signal[end, p] / (noise[end, p] + harmonic)
                    shared = (2 if m == ell else 4) * signal[end, ell] * signal[end, m] / (both * width)
                    first[end], second[end] = shared * fourth[ell, m], shared * 3 * third / width
                if first[1] == 0:  # by underflow, so there is no ratio to go by
                    squares[cell, 0] += first[0] * np.sum(parts[ell, m])
                    continue
                ratio = math.sqrt(second[0] / first[0]) * math.sqrt(second[1] / first[1])
                for i in range(parts.shape[2]):
                    if parts[ell, m, i]:
                        mu = eigenvalues[ell, m, i]
                        moved = mu / (mu + ratio)
                        for end in range(2):
                            cost = (1 - moved) ** 2 * first[end] + moved**2 * second[end] / mu
                            squares[cell, end] += parts[ell, m, i] * cost
    return squares
