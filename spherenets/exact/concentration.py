"""WF_inf for a polynomial with sign readouts, from the norms of order 2q of the velocity and of both laws at a point.

A polynomial h of degree d has sup |h| <= C(q d + n, n)^(1/2q) |h|_2q, which for q = n is a constant factor.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from flint import arb, arb_poly

from spherenets.activations.activation import he_coefficients
from spherenets.activations.formulas.balls import Ball, constant
from spherenets.activations.formulas.catalogue import T
from spherenets.exact.reading import NoClosedForm

CONCENTRATION = "concentration"


class Norms(NamedTuple):
    """For the norms of order 2q, at the width k, where `chi` is at least that norm of chi_(n-1)."""

    q: int
    width: Ball
    chi: Ball

    def of_squares(self, polynomial: Ball) -> Ball:
        """Of (sum_i P(t_i)^2)^(1/2), by the concentration of each |t|_2j."""
        total = abs(polynomial[0]) * self.width.sqrt()
        for j in range(1, polynomial.degree() + 1):
            mean = (self.width * math.prod(range(1, 2 * j, 2))).root(2 * j)
            total += abs(polynomial[j]) * (mean + arb(self.q * j + 1).sqrt()) ** j
        return total

    def of_sum(self, polynomial: Ball) -> Ball:
        """Of sum_i +-(P(t_i) - E P), by Pisier's inequality."""
        return arb.pi() / 2 * arb(self.q).sqrt() * self.of_squares(polynomial.derivative())

    def independent(self, series: Sequence[sp.Expr]) -> Ball:
        """Of X(x) - G(x), without their means, when the two are independent. `series` is sigma in the basis He_m."""
        variance = _weighted_squares([0, *series[1:]], 0)
        sigma = sum((_hermite(m) * constant(c) for m, c in enumerate(series)), arb_poly([]))
        return self.of_sum(sigma) / self.width.sqrt() + (self.q * variance).sqrt()

    def velocity(self, series: Sequence[sp.Expr]) -> Ball:
        """Of U(x). Its variance has a term for each degree a along x, and b = m - 1 - a across it."""
        orders = [m for m, c in enumerate(series) if m and c != 0]
        solution, square = sum((_hermite(m - 1) * constant(series[m]) for m in orders), arb_poly([])), arb(0)
        for a, b in ((a, m - 1 - a) for m in orders for a in range(m)):
            factor = solution * _hermite(a)
            term = (
                (arb(b**b) / math.factorial(b)).sqrt() * self.chi**b * self.of_squares(factor)
                if b
                else self.of_sum(factor)
            )
            square += term * term * (a + 1) / math.factorial(a)
        return (self.q * square.upper()).sqrt() / self.width


def _hermite(degree: int) -> Ball:
    return arb_poly(_hermite_coefficients(degree))


@lru_cache(maxsize=64)
def _hermite_coefficients(degree: int) -> list[int]:
    return [int(c) for c in sp.hermite_prob_poly(degree, T, polys=True).all_coeffs()[::-1]]


def without_mean(formula: sp.Expr, dim: int, width: int) -> Ball:
    """At least WF_inf for sigma - s_0, at the best of a few q."""
    if not formula.is_polynomial(T) or not (degree := sp.degree(formula, T)) > 0:
        raise NoClosedForm(f"the bound by concentration is for polynomials, and {formula} is none or a constant")
    series, options = he_coefficients(sp.expand(formula)), []
    for q in sorted({math.ceil(dim / share) for share in (1, 2, 4, 8)}):
        norms, top = Norms(q, arb(width), arb(dim + q - 2).sqrt()), q * int(degree)
        factor = ((arb(top + dim + 1).lgamma() - arb(top + 1).lgamma() - arb(dim + 1).lgamma()) / (2 * q)).exp()
        options += [(factor * size).upper() for size in (norms.independent(series), norms.velocity(series))]
    return min(options)


def monomial_constant(degree: int, boundary: int) -> Ball:
    """At least k^(1/2) WF_inf / n^(d/2) for t^d - s_0, at every n >= 2 and k.

    The velocity serves from k = boundary n^(d-1) on, and independent draws below. With q = n, each bound is worst at
    that width and at n = 2.
    """
    series, norms = he_coefficients(T**degree), Norms(2, arb(boundary * 2 ** (degree - 1)), arb(2))
    factor = (arb((degree + 1) ** (degree + 1)) / degree**degree * norms.width / 2**degree).sqrt()
    return factor * norms.independent(series).max(norms.velocity(series))


def spike(formula: sp.Expr, dim: int, width: int) -> Ball:
    """At most WF_inf: |E sigma(|w|)| / k^(1/2) - E sup |G|, for a polynomial with sign readouts."""
    half, series, height = arb(dim) / 2, he_coefficients(sp.expand(formula)), arb(0)
    for (j,), c in sp.Poly(formula, T).terms():
        height += constant(c) * ((half + arb(j) / 2).lgamma() - half.lgamma() + arb(2).log() * j / 2).exp()
    limit = (dim * _weighted_squares(series, 1)).sqrt() + (2 * arb(2).log() * _weighted_squares(series, 0)).sqrt()
    return height.abs_lower() / arb(width).sqrt() - limit


def _weighted_squares(series: Sequence[sp.Expr], power: int) -> Ball:
    """At least sum_m m^power s_m^2."""
    return constant(sp.Add(*(c * c * math.factorial(m) * m**power for m, c in enumerate(series)))).upper()
