"""The compiled inverse of small positive definite matrices, which outruns LAPACK's general one at these sizes."""

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def ridge_inverses(matrices: Array, ridge: float) -> Array:
    """(G + ridge I)^-1 for each positive semidefinite G, by Gauss-Jordan elimination."""
    out, size = matrices.copy(), matrices.shape[1]
    row = np.empty(size)
    for s in range(len(out)):
        matrix = out[s]
        for k in range(size):
            scale, matrix[k, k] = 1 / (matrix[k, k] + ridge), 1.0
            for j in range(size):
                row[j] = matrix[k, j] * scale
            for i in range(size):
                weight, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= weight * row[j]
            for j in range(size):
                matrix[k, j] = row[j]
    return out
