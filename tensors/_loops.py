"""Compiled loops over packed tensors."""

import numpy as np

from tensors.checks import Array
from tensors.jit import compiled


@compiled
def fill_powers(vectors: Array, suffix_sizes: Array, scales: Array, out: Array) -> None:
    """Monomials of degree d are, for each i, w_i times those of degree d - 1 in w_i..w_n: one contiguous run."""
    order = len(suffix_sizes) - 1
    spare = np.empty((2, suffix_sizes[max(order - 1, 0), 0]))
    for s in range(len(vectors)):
        shorter = spare[0]
        shorter[0] = out[s, 0] = 1.0
        for d in range(1, order + 1):
            longer, start = out[s] if d == order else spare[d % 2], 0
            for i in range(vectors.shape[1]):
                count, w = suffix_sizes[d - 1, i], vectors[s, i]
                source, target = shorter[suffix_sizes[d - 1, 0] - count :], longer[start:]
                for j in range(count):
                    target[j] = w * source[j]
                start += count
            shorter = longer
        row = out[s]
        for j in range(len(row)):
            row[j] *= scales[j]
