"""The compiled factorisation of small covariance matrices."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def pivoted_factors(matrices: Array) -> Array:
    """F with F^T F = C for each matrix, by pivoted Cholesky. It stops where only rounding error is left of C."""
    count, size = matrices.shape[:2]
    factors, most = np.zeros((count, size, size)), 1
    for s in range(count):
        scale = np.diag(matrices[s]).copy()
        left = scale.copy()
        for rank in range(size):
            pivot, share = -1, 2e-16 * (size + 8)
            for i in range(size):
                if left[i] > share * scale[i]:
                    pivot, share = i, left[i] / scale[i]
            if pivot < 0:
                break
            row = factors[s, rank]
            for i in range(size):
                row[i] = matrices[s, pivot, i]
            for j in range(rank):
                earlier, weight = factors[s, j], factors[s, j, pivot]
                for i in range(size):
                    row[i] -= weight * earlier[i]
            root = math.sqrt(left[pivot])
            for i in range(size):
                row[i] /= root
                left[i] -= row[i] * row[i]
            left[pivot], most = 0.0, max(most, rank + 1)
    return factors[:, :most].copy()


@compiled
def forward_substitution(factors: Array, sides: Array) -> Array:
    """L^-1 B for each lower triangular L."""
    out = sides.copy()
    for s in range(len(out)):
        for column in range(out.shape[2]):
            x = out[s, :, column].copy()
            for i in range(len(x)):
                row, total = factors[s, i], 0.0
                for j in range(i):
                    total += row[j] * x[j]
                x[i] = (x[i] - total) / row[i]
                out[s, i, column] = x[i]
    return out
