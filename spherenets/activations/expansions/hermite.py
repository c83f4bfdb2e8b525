"""The orthonormal Hermite basis h_m = He_m / sqrt(m!), in floating point."""

from collections.abc import Iterator

import numpy as np

from spherenets._support.quadrature import normal_rule
from spherenets._support.types import Array, Function


def hermite_terms(t: Array, degree: int, weight: Array | float = 1.0) -> Iterator[Array]:
    """weight * h_m(t) for m = 0..degree. Starting the recurrence from the weight keeps it from overflowing."""
    previous, current = np.zeros_like(t), np.ones_like(t) * weight
    for m in range(degree + 1):
        yield current
        previous, current = current, (t * current - np.sqrt(m) * previous) / np.sqrt(m + 1)


def hermite_coefficients(function: Function, degree: int, edges: Array, reach: float) -> Array:
    """s_m = E f(Z) h_m(Z) for m = 0..degree, on panels that end at `edges`."""
    nodes, weights = normal_rule(reach, min(0.5, 8 / np.sqrt(degree + 1)), edges, order=20)
    return np.array([term.sum() for term in hermite_terms(nodes, degree, weights * function(nodes))])
