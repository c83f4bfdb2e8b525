"""The compiled derivative of a Gaussian log likelihood in its covariance."""

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def likelihood_weights(inverse: Array, solved: Array) -> None:
    """Overwrite the lower triangle of L^-1 with d log N(y; 0, L) / d L, given L^-1 y. The rest becomes zero."""
    for i in range(len(solved)):
        row = inverse[i]
        for j in range(i + 1):
            row[j] = solved[i] * solved[j] - row[j]
        row[i] /= 2
        row[i + 1 :] = 0
