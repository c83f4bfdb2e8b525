"""The compiled loop behind the Hermite embedding."""

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def hermite_sums(table: Array, readout: Array, tuples: Array) -> Array:
    """sum_i readout[i] prod_j h_(alpha_j)(w_ij) for each sorted tuple, where table[m, j, i] = h_m(w_ij)."""
    out, product = np.empty(len(tuples)), np.empty(len(readout))
    for row in range(len(tuples)):
        product[:] = readout
        run = 0
        for place in range(tuples.shape[1]):
            run += 1
            if place + 1 == tuples.shape[1] or tuples[row, place + 1] != tuples[row, place]:
                factor = table[run, tuples[row, place]]
                for i in range(len(product)):
                    product[i] *= factor[i]
                run = 0
        out[row] = product.sum()
    return out
