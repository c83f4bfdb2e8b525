"""Gegenbauer polynomials p_l = N_l^(1/2) P_l, orthonormal for the cosine between two uniform directions in R^n."""

import math

import numpy as np
from scipy import linalg, special

from spherenets._support.types import Array


def log_harmonic_counts(dim: int, degree: int) -> Array:
    """log N_l for l = 0..degree, from N_l = (2l + n - 2) / l C(l + n - 3, l - 1)."""
    ell = np.arange(1, degree + 1)
    binomials = np.cumsum(np.log(np.append(1.0, (ell[:-1] + dim - 2) / ell[:-1])))[:degree]
    return np.append(0.0, np.log((2 * ell + dim - 2) / ell) + binomials)


def laplace_eigenvalues(dim: int, degrees: Array) -> Array:
    """mu_l = l (l + n - 2)."""
    return degrees * (degrees + dim - 2.0)


def recurrence(dim: int, degree: int) -> Array:
    """a_0..a_(degree + 1) in t p_l = a_(l+1) p_(l+1) + a_l p_(l-1)."""
    ell = np.arange(2.0, degree + 2)
    return np.sqrt(np.append([0.0, 1 / dim], ell * (ell + dim - 3) / ((2 * ell + dim - 2) * (2 * ell + dim - 4))))


def orthonormal(dim: int, degree: int, cosine: Array) -> Array:
    """p_0..p_degree at each cosine, along a new first axis."""
    a = recurrence(dim, degree)
    values = np.ones((degree + 1, *np.shape(cosine)))
    for ell in range(degree):
        values[ell + 1] = (cosine * values[ell] - a[ell] * values[ell - 1]) / a[ell + 1]
    return values


def gauss_rule(dim: int, count: int) -> tuple[Array, Array]:
    """Cosines and probabilities, exact to degree 2 count - 1. Christoffel's formula keeps tiny weights accurate."""
    nodes = linalg.eigvalsh_tridiagonal(np.zeros(count), recurrence(dim, count)[1:count])
    return nodes, 1 / np.sum(orthonormal(dim, count - 1, nodes) ** 2, axis=0)


def elevation_density(dim: int, elevation: Array) -> Array:
    """The density, proportional to cos^(n-2), of the angle above the equator."""
    return np.exp(special.xlog1py(dim - 2, -2 * np.sin(elevation / 2) ** 2)) / special.beta(0.5, (dim - 1) / 2)


def elevation_range(dim: int, reach: float) -> float:
    """The elevation at which that density has fallen as far as the normal one has at `reach`."""
    return math.pi / 2 if dim == 2 else math.acos(math.exp(-(reach**2) / (2 * (dim - 2))))


def product_weights(dim: int, degrees: Array) -> tuple[Array, Array]:
    """j = l + m - 2i and w_lmj = N_j E P_l P_m P_j, indexed by (l, m, i), so that P_l P_m = sum_j w_lmj P_j.

    This is Dougall's formula. Past i = min(l, m) the weight is 0.
    """
    order = max(dim / 2 - 1, 1e-30)  # the circle is the limit of order 0
    ell, m, steps = np.ix_(degrees, degrees, np.arange(degrees.max() + 1))
    i = np.minimum(steps, np.minimum(ell, m))
    j, middle = ell + m - 2 * i, ell + m - i
    logs = sum(special.gammaln(order + x) - special.gammaln(1.0 + x) for x in (i, ell - i, m - i))
    logs += special.gammaln(2 * order + middle) - special.gammaln(order + middle + 1) + np.log(order + j)
    weights = special.softmax(np.where(i == steps, logs, -np.inf), axis=2)
    return j, weights
