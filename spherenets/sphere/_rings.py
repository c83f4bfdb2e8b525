"""Compiled loops for suprema on a grid of rings."""

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def ring_series(table: Array, starts: Array, coefficients: Array, out: Array) -> None:
    """out[f, ring, s] = sum of table[ring, d] coefficients[f, d] over the harmonics d of the Fourier term s."""
    for ring in range(len(table)):
        for f in range(0, len(coefficients), 2):  # two functions share each pass over the ring
            g = min(f + 1, len(coefficients) - 1)
            for s in range(len(starts) - 1):
                part = slice(starts[s], starts[s + 1])
                row, first, second = table[ring, part], coefficients[f, part], coefficients[g, part]
                one = other = np.float32(0)
                for d in range(len(row)):
                    one += row[d] * first[d]
                    other += row[d] * second[d]
                out[f, ring, s], out[g, ring, s] = one, other


@compiled
def raise_to_largest(bits: Array, largest: Array) -> None:
    """Of |x| in each row of float32 numbers, on their bits, since a maximum of integers vectorises."""
    for f in range(len(bits)):
        row, top = bits[f], largest[f]
        for j in range(len(row)):
            top = max(top, np.int32(row[j] & np.int32(0x7FFFFFFF)))
        largest[f] = top
