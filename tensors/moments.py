"""Second moments of w^(x)d for w ~ N(0, I_n)."""

import math
from collections import Counter
from typing import Any

import numpy as np

from tensors import layout
from tensors.checks import Array, as_generator, largest_fitting, reserve, whole_number
from tensors.symmetric import SymmetricTensor


def harmonic_count(dim: int, degree: int) -> int:
    """N_l = C(n + l - 1, l) - C(n + l - 3, l - 2)."""
    return layout.size(dim, degree) - (layout.size(dim, degree - 2) if degree > 1 else 0)


def moment_eigenvalue(dim: Any, order: int, degree: int, centred: bool = False) -> Any:
    """(d! / j!) Gamma(n/2 + d) / Gamma(n/2 + d - j) on harmonic degree l = d - 2j. `dim` may be a symbol."""
    j = (order - degree) // 2
    value = math.factorial(order) // (math.factorial(j) * 2**j) * math.prod(dim + 2 * (order - 1 - i) for i in range(j))
    if centred and degree == 0:
        value -= math.prod((2 * i + 1) * (dim + 2 * i) for i in range(j))  # |E w^(x)d|^2
    return value


def moment_spectrum(dim: int, order: int, *, centred: bool = False) -> list[tuple[int, int]]:
    """Exact (eigenvalue, multiplicity) pairs of E[w^(x)d (x) w^(x)d], ascending; with `centred`, of the covariance."""
    dim, order = whole_number("dim", dim, 1), whole_number("order", order, 0, 1000)
    found: Counter[int] = Counter()
    for degree in range(order, -1, -2):
        found[moment_eigenvalue(dim, order, degree, centred)] += harmonic_count(dim, degree)
    return sorted((+found).items())


def moment_operator(dim: int, order: int) -> Array:
    """E[w^(x)d (x) w^(x)d] as a matrix on packed coordinates, from E w_i^(2m) = (2m - 1)!!."""
    dim, order = layout.checked_shape(dim, order)

    def doubles(d: int) -> int:
        return 4 * layout.size(dim, d) ** 2

    reserve(
        f"an operator on {layout.size(dim, order):,} coordinates",
        doubles(order),
        lambda: largest_fitting("order", order, doubles),
    )
    moments = np.array([(1 - m % 2) * float(math.prod(range(1, m, 2))) for m in range(2 * order + 1)])
    tuples, scales = layout.index_tuples(dim, order), layout.scales(dim, order)
    operator = np.outer(scales, scales)
    for i in range(dim):
        exponents = np.sum(tuples == i, axis=1)
        used, unused = np.flatnonzero(exponents), np.flatnonzero(exponents == 0)
        operator[used] *= moments[exponents[used, None] + exponents]
        operator[np.ix_(unused, used)] *= moments[exponents[used]]
    return operator


def covariance_operator(dim: int, order: int) -> Array:
    """Cov(w^(x)d) as a matrix on packed coordinates."""
    operator, mean = moment_operator(dim, order), np.full(1, 1.0 - order % 2)
    for d in range(2, order + 1, 2) if order % 2 == 0 else ():
        mean = (d - 1) * layout.trace_matrix(dim, d).T @ mean  # the form (d - 1)!! |x|^d
    return operator - np.outer(mean, mean)


def sample_gaussian(dim: int, order: int, size: int = 1, *, centred: bool = False, rng: Any = None) -> SymmetricTensor:
    """`size` Gaussian tensors of mean 0 and covariance `moment_operator`, or with `centred`, `covariance_operator`.

    The first is the limit of k^(-1/2) sum_i a_i w_i^(x)d with signs a_i, and the second that of the centred sum.
    """
    size = whole_number("size", size, 1)
    dim, order = layout.checked_shape(dim, order, size * (whole_number("order", order, 0) // 2 + 4))
    white = SymmetricTensor(dim, order, as_generator(rng).standard_normal((size, layout.size(dim, order))))
    parts = white.harmonic_parts().items()
    packed = sum(math.sqrt(moment_eigenvalue(dim, order, degree, centred)) * part.packed for degree, part in parts)
    return SymmetricTensor(dim, order, np.asarray(packed))
