"""Compiled loops for harmonics and for the search of a supremum."""

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def fill_harmonics(x: Array, links: Array, factors: Array, out: Array) -> None:
    """Rows of harmonics at the columns of x. Each row is a three-term step from two earlier ones."""
    squares, count = np.empty_like(x), x.shape[1]
    for j in range(count):
        squares[0, j], out[0, j] = x[0, j] * x[0, j], 1.0
    for axis in range(1, len(x)):
        for j in range(count):
            squares[axis, j] = squares[np.uint64(axis - 1), j] + x[axis, j] * x[axis, j]
    for row in range(1, len(links)):
        last, before, along = np.uint64(links[row, 0]), np.uint64(links[row, 1]), np.uint64(links[row, 2])
        forward, back = factors[row, 0], factors[row, 1]
        for j in range(count):
            out[row, j] = forward * x[along, j] * out[last, j] - back * squares[along, j] * out[before, j]


@compiled
def halve_cells(centres: Array, sizes: Array, least: float, turn: int, half: float) -> Array:
    """Both halves of each cell of the cube's surface whose size is at least `least`, cut across its axis `turn`."""
    kept = np.flatnonzero(sizes >= least)
    halves = np.empty((2 * len(kept), centres.shape[1]))
    for i in range(len(kept)):
        centre = centres[kept[i]]
        axis = turn + (turn >= np.argmax(np.abs(centre)))  # skip the axis of the cell's face
        halves[2 * i] = halves[2 * i + 1] = centre
        halves[2 * i, axis] -= half
        halves[2 * i + 1, axis] += half
    return halves
