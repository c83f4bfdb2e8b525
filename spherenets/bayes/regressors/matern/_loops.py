"""The compiled loops of the Matern kernel. Pairs are packed row by row: all, or with `lower` that triangle."""

import math

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def distances(rows: Array, columns: Array, lower: bool, out: Array) -> None:
    """Between the rows of `rows` and the columns of `columns`."""
    start = 0
    for i in range(len(rows)):
        own = out[start : start + (i + 1 if lower else columns.shape[1])]
        own[:], start = 0.0, start + len(own)
        for m in range(len(columns)):
            here, others = rows[i, m], columns[m]
            for j in range(len(own)):
                own[j] += (here - others[j]) ** 2
        for j in range(len(own)):
            own[j] = math.sqrt(own[j])


@compiled
def fill(gaps: Array, decays: Array, lower: bool, kernel: Array, slopes: Array) -> None:
    """slopes = (1 + s) decay and kernel = slopes + s^2 decay / 3, for the gaps s."""
    start = 0
    for i in range(len(kernel)):
        count, row, slope = i + 1 if lower else kernel.shape[1], kernel[i], slopes[i]
        s, decay, start = gaps[start : start + count], decays[start : start + count], start + count
        for j in range(count):
            slope[j] = (1 + s[j]) * decay[j]
            row[j] = slope[j] + s[j] * s[j] * decay[j] * (1 / 3)
