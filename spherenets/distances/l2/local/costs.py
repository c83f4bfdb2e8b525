"""The squared speed of a velocity, as a quadratic form in its functions of the amplitude. All sums are over degrees."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from spherenets._support.types import Array
from spherenets.distances.l2.local.family import Family, Slot

ORDERS = np.arange(1, 6)  # of the polynomials
_STEP, _REACH = 1.0, (-5.0, 3.6)  # of log s, and beyond the logarithms of the least and the greatest noise
_ALIASING = 1 + 7e-4  # the trapezoid rule in log s misses less than this factor of any int exp(-c s) ds
_ROUNDING = 1e-12  # of the terms' sizes
_RIDGE = 1e-11


class Degrees(NamedTuple):
    """Runs of degrees. Each has one rate, and its greatest variance stands for all."""

    first: Array
    counts: Array  # of harmonics
    variances: Array  # lam_l
    fewest: Array  # mu_l, at the first degree and at the last
    most: Array
    rates: Array


class Term(NamedTuple):
    """It adds sum over the bands (i, j) of matrix[i, j] E first_i second_j. Its polynomials have the degree `order`."""

    order: int
    first: Slot
    second: Slot
    matrix: Array


def terms_at(time: float, dim: int, width: int, degrees: Degrees, bands: Array) -> list[Term]:
    """`bands` has a row of zeros and ones for each band. A polynomial's cost is int |P(exp(-s / 2 sigma) x)|^2 ds."""
    rho, shrunk = degrees.rates, -np.expm1(-2 * degrees.rates * time)
    noise, ratio = degrees.variances * shrunk, np.exp(-2 * rho * time) / shrunk
    s = np.exp(np.arange(math.log(noise.min()) + _REACH[0], math.log(noise.max()) + _REACH[1] + _STEP, _STEP))
    s, ds = np.append(0, s), _STEP * _ALIASING * np.append(s[0] / math.expm1(_STEP), s)  # 0 stands for the lower nodes
    y = np.exp(-np.minimum(s[:, None] / noise, 100)) * (s[:, None] < 100 * noise) * ratio
    x, z, turns = y * degrees.counts / width, y * rho, degrees.fewest > 0

    def by_band(values: Array, factor: Array | float = 1.0) -> Array:
        return values @ (bands * factor).T

    def diagonal(weights: Array | float, sums: Array) -> Array:
        return np.diag((ds * weights) @ sums)

    def outer(weights: Array | float, left: Array, right: Array) -> Array:
        return (left.T * (ds * weights)) @ right

    q0, q1, q2, q1_turning = x.sum(axis=1), by_band(x, rho), by_band(x, rho**2), by_band(x, rho * turns)
    steep, flat, xz = x @ degrees.most, by_band(x, rho**2 * turns / degrees.fewest.clip(min=1)), x * z
    zz, eze, zze, ezze = by_band(xz, width * rho), by_band(xz), by_band(xz, rho), by_band(xz * z)
    found = [
        Term(2, ("whole", 2), ("whole", 2), 2 * diagonal(1, zz)),
        Term(2, ("own", 2), ("own", 2), -2 * diagonal(1, zz) / width),
        Term(4, ("whole", 4), ("whole", 4), 24 * (width - 1) * diagonal(q0 * np.sum(x * y, axis=1), q2)),
    ]
    for j in range(5):
        factorial, (power, less, least) = math.factorial(j), (q0 ** max(j - i, 0) for i in range(3))
        radial = diagonal(power, q2) + j * outer(less, q1, q1)
        angular = (diagonal(power * steep, flat) + outer(power, q1_turning, q1_turning)) / (dim - 1)
        carried = 2 * diagonal(power, zz) + 4 * j * diagonal(less, ezze) + j * (j - 1) * outer(least, eze, eze)
        mixed = 2 * diagonal(power, zze) + j * outer(less, q1, eze)
        found += [
            Term(j + 1, ("p", j), ("p", j), width * factorial * radial),
            Term(j + 2, ("a", j), ("a", j), width * factorial * angular),
            Term(j + 2, ("h", j), ("h", j), factorial * carried / width),
            Term(j + 2, ("p", j + 1), ("h", j), 2 * (j + 1) * factorial * mixed),
            Term(j + 2, ("a", j), ("h", j), 4 * factorial * diagonal(power, zze * (bands @ turns > 0))),
        ]
    return found


def least_costs(terms: list[Term], rules: tuple[Family, Family], weights: Array, has_mean: bool) -> Array:
    """The squared speed by order, for coefficients that make `weights` times it small.

    With `has_mean`, the first band is degree 0. Least squares only chooses: the costs come from the functions.
    """
    terms = [term for term in terms if term.first in rules[0].slots and term.second in rules[0].slots]
    coefficients = _solved(terms, rules[0], weights, has_mean)
    fine, coarse = np.zeros((2, 2, len(weights)))
    for family, costs in zip(rules, (fine, coarse), strict=True):
        values = {slot: coefficients @ matrix.T for slot, matrix in family.slots.items()}
        for order, first, second, matrix in terms:
            products = matrix * (values[first] @ values[second].T)
            costs[:, order - 1] += products.sum(), np.abs(products).sum()
    return fine[0] + 2 * np.abs(fine[0] - coarse[0]) + _ROUNDING * fine[1]


def _solved(terms: list[Term], family: Family, weights: Array, has_mean: bool) -> Array:
    matrices = np.array([weights[term.order - 1] * term.matrix for term in terms])
    products = np.array([family.product(term.first, term.second) for term in terms])
    count, size = matrices.shape[1], products.shape[1]
    form = np.tensordot(matrices, products, (0, 0)).transpose(0, 2, 1, 3).reshape(count * size, -1)
    coefficients = np.zeros((count, size))
    coefficients[:, -1] = 1
    free = coefficients == 0
    free[0, family.radial :] &= not has_mean
    rows = (form + form.T)[free.ravel()]
    square = rows[:, free.ravel()]
    scales = 1 / np.sqrt(np.diag(square).clip(min=1e-250))
    square *= scales * scales[:, None]
    square[np.diag_indices_from(square)] = 1 + _RIDGE
    target = -scales * (rows @ coefficients.ravel())
    coefficients[free] = scales * linalg.cho_solve(linalg.cho_factor(square, check_finite=False), target)
    return coefficients
