"""Compiled loops for one-dimensional laws."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def compress(values: Array, weights: Array, step: float) -> tuple[Array, Array]:
    """The law of |g| on two atoms to a narrow bin, which keep the bin's moments of order 0, 2, 4 and 6."""
    sums = np.zeros((int(9 / step), 5))  # a value in the bin, then moments about it
    for j in range(len(values)):
        square = values[j] * values[j]
        if weights[j] * (1 + square * square) > 1e-28:
            place = math.log(1 + abs(values[j]))
            row = sums[int((place if place < 2 else 2 + math.log(place - 1)) / step)]
            if row[1] == 0:
                row[0] = square
            gap = square - row[0]
            row[1] += weights[j]
            row[2] += weights[j] * gap
            row[3] += weights[j] * gap * gap
            row[4] += weights[j] * gap * gap * gap
    sums = sums[sums[:, 1] > 0]
    squares, masses = np.empty(2 * len(sums)), np.empty(2 * len(sums))
    for b in range(len(sums)):
        origin, mass = sums[b, 0], sums[b, 1]
        first, second, third = sums[b, 2] / mass, sums[b, 3] / mass, sums[b, 4] / mass
        variance = second - first * first
        below, above, share = 0.0, 0.0, 0.5
        if variance > 1e-9 * second and variance > 1e-100:
            lean = (third - 3 * first * variance - first**3) / (2 * variance)
            root = math.sqrt(lean * lean + variance)
            below, above, share = lean - root, lean + root, (lean + root) / (2 * root)
        squares[2 * b], squares[2 * b + 1] = origin + first + below, origin + first + above
        masses[2 * b], masses[2 * b + 1] = mass * share, mass * (1 - share)
    return np.sqrt(np.maximum(squares, 0)), masses


@compiled
def cosine_means(angles: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """E(cos x - 1) and E(cos x - 1 + x^2/2) at x = j angle, for j = 1..count, with no cancellation at small x."""
    curvature = 4 * np.sin(angles / 2) ** 2
    s = angles * angles
    series = s * s / 12 * (1 - s / 30 * (1 - s / 56 * (1 - s / 90 * (1 - s / 132 * (1 - s / 182)))))
    excess = np.where(s < 0.04, series, s - curvature)
    level, rise = np.zeros(len(s)), curvature / 2
    rest, rest_rise = np.zeros(len(s)), -excess / 2
    first, second = np.empty(count), np.empty(count)
    for j in range(count):
        u = v = 0.0
        for i in range(len(s)):  # Reinsch's form of the cosine recurrence
            bend = curvature[i] * level[i]
            rise[i] -= curvature[i] + bend
            rest_rise[i] += excess[i] - bend
            level[i] += rise[i]
            rest[i] += rest_rise[i]
            u += weights[i] * level[i]
            v += weights[i] * rest[i]
        first[j], second[j] = u, v
    return first, second


@compiled
def gaussian_means(angles: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """E(exp(-y) - 1) and E(exp(-y) - 1 + y) at y = (j angle)^2 / 2, for j = 1..count."""
    s = angles * angles / 2
    level, ratio, growth = np.ones(len(s)), np.exp(-s), np.exp(-2 * s)
    first, second = np.empty(count), np.empty(count)
    for j in range(count):
        u = v = 0.0
        square = float((j + 1) * (j + 1))
        for i in range(len(s)):
            level[i] = level[i] * ratio[i] if level[i] > 1e-30 else 0.0  # denormal numbers are slow
            ratio[i] = ratio[i] * growth[i] if ratio[i] > 1e-30 else 0.0
            y = s[i] * square
            tail = 1 / 720 - y * (1 / 5040 - y * (1 / 40320 - y * (1 / 362880 - y * (1 / 3628800 - y / 39916800))))
            series = y * y * (1 / 2 - y * (1 / 6 - y * (1 / 24 - y * (1 / 120 - y * tail))))
            u += weights[i] * (series - y if y < 0.2 else level[i] - 1)
            v += weights[i] * (series if y < 0.2 else level[i] - 1 + y)
        first[j], second[j] = u, v
    return first, second
