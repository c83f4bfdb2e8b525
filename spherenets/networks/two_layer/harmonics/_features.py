"""The compiled loop behind tabulated features."""

import math
from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.sphere._loops import fill_harmonics
from tensors.jit import compiled

_CHUNK = 256


@compiled
def fill_features(weights: Array, tables: Any, out: Array) -> None:
    """For a few columns. Indices are unsigned and rows are not sliced, which matters in loops this short."""
    links, factors, rows, columns, table, start, density = tables
    dim, size = weights.shape
    work = np.empty((2 + dim + table.shape[1] + len(links), size))
    unit, harmonics = work[2 : 2 + dim], work[len(work) - len(links) :]
    work[0] = 1e-300
    for axis in range(dim):
        for j in range(size):
            work[0, j] += weights[axis, j] * weights[axis, j]
    for j in range(size):
        radius = math.sqrt(work[0, j])
        place = (radius - start) * density
        work[0, j], work[1, j] = 1 / radius, 0.0 if place < 0 else place if place < len(table) else len(table) - 1e-9
    for axis in range(dim):
        target = np.uint64(axis ^ 1 if axis < 2 else axis)  # as in harmonic_rows
        for j in range(size):
            unit[target, j] = weights[axis, j] * work[0, j]
    fill_harmonics(unit, links, factors, harmonics)
    for c in range(table.shape[1]):
        for j in range(size):
            interval = np.int64(work[1, j])
            u, at = work[1, j] - interval, np.uint64(interval)
            work[np.uint64(2 + dim + c), j] = table[at, c, 0] + u * (table[at, c, 1] + u * table[at, c, 2])
    for d in range(len(rows)):
        harmonic, profile = np.uint64(rows[d]), np.uint64(2 + dim + columns[d])
        for j in range(size):
            out[d, j] = harmonics[harmonic, j] * work[profile, j]


@compiled
def many_features(weights: Array, tables: Any) -> Array:
    out = np.empty((len(tables[2]), weights.shape[1]))
    for first in range(0, weights.shape[1], _CHUNK):
        part = np.ascontiguousarray(weights[:, first : first + _CHUNK])
        found = np.empty((len(out), part.shape[1]))
        fill_features(part, tables, found)
        for d in range(len(out)):
            for j in range(part.shape[1]):
                out[d, np.uint64(first + j)] = found[d, j]
    return out


@compiled
def biquadratic(table: Array, ranges: Array, first: Array, second: Array) -> Array:
    """Interpolates each of a table's columns on cells of three by three even nodes. It is constant outside them."""
    out, corner, shares = np.zeros((len(first), table.shape[2])), np.empty(2, np.int64), np.empty((2, 3))
    for j in range(len(first)):
        for axis in range(2):
            cells, x = table.shape[axis] // 2, second[j] if axis else first[j]
            place = min(max((x - ranges[axis, 0]) / (ranges[axis, 1] - ranges[axis, 0]), 0.0), 1 - 1e-15) * cells
            u, corner[axis] = place - int(place), 2 * int(place)
            shares[axis, 0], shares[axis, 1], shares[axis, 2] = (1 - u) * (1 - 2 * u), 4 * u * (1 - u), u * (2 * u - 1)
        for a in range(3):
            for b in range(3):
                for c in range(table.shape[2]):
                    out[j, c] += shares[0, a] * shares[1, b] * table[corner[0] + a, corner[1] + b, c]
    return out.T
