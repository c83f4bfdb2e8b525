"""WF_2 <= (B^(1/2) asinh((k A / B)^(1/2)) + k m) / k for a polynomial, with exact A and B.

A and B are the whole Stein kernel's costs at first and at second order, and m is the cost of the mean with signs.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import sympy as sp
from flint import arb, fmpq

from spherenets.activations.formulas.balls import Ball, constant
from spherenets.activations.formulas.catalogue import T
from spherenets.exact.polynomials import Algebra, Terms, add, checked_algebra, derivative, multiply, over_radius
from spherenets.exact.reading import NoClosedForm
from spherenets.networks.laws import Readout
from tensors.moments import harmonic_count

SECOND_ORDER = "second-order Stein"
MOST_DEGREES = (12, 3)  # with rational coefficients, and with others
_REACHES = (fmpq(1), fmpq(1, 4), fmpq(1, 16))


class SecondOrder(NamedTuple):
    first: sp.Expr  # A
    second: sp.Expr  # B
    mean_square: sp.Expr  # s_0^2 with sign readouts, otherwise 0
    blur: sp.Expr  # v_0

    def scaled_length(self, width: int) -> Ball:
        """k times the path's length. It grows with k."""
        if not self.second:
            return arb(0)
        first, second = constant(self.first), constant(self.second)
        return second.sqrt() * (width * first / second).sqrt().asinh()

    def scaled_gap(self, width: int) -> Ball:
        """At least k m, at this width and at every greater one. It is infinite if the mean lies on a lattice."""
        if not self.mean_square or not self.blur:
            return arb("inf" if self.mean_square else 0)
        return scaled_mean_gap(constant(self.mean_square), constant(self.blur), width)


def scaled_mean_gap(mean_square: Ball, blur: Ball, width: int) -> Ball:
    """At least k W_2(s_0 S + N(0, v_0), N(0, s_0^2 + v_0)) for the sum of signs S, from this width on."""
    total = mean_square + blur
    share, rest, options = mean_square / total, blur / total, []
    for reach in map(arb, _REACHES):
        growth, rate = (-reach.sqrt().cos().log() - reach / 2) / reach**2, reach * rest / share
        near = 24 * (growth * share**2) ** 2 / (1 - 2 * growth * reach * share) ** 5
        worst = (2 / rate).max(width)  # k^2 exp(-rate k) falls from 2 / rate on
        options.append((2 * total * (near + 4 * worst**2 * (-rate * worst).exp() / rest)).upper())
    return min(options).sqrt()


@lru_cache(maxsize=64)
def second_order_terms(formula: sp.Expr, dim: int, readout: Readout) -> SecondOrder:
    if not formula.is_polynomial(T):
        raise NoClosedForm(f"the second-order bound is exact for polynomials only, and {formula} is none")
    polynomial = sp.Poly(formula, T)
    if polynomial.degree() > MOST_DEGREES[not all(c.is_Rational for c in polynomial.coeffs())]:
        raise NoClosedForm(
            "the second-order bound is limited to degree {}, and to {} with irrational coefficients".format(
                *MOST_DEGREES
            )
        )
    found = checked_algebra(formula, sp.Integer(dim), "the second-order bound", MOST_DEGREES[:1] * 4)
    variances, zero = found.stein_terms(readout)[0], found.field.zero
    mean_square = found.hermite_mean**2 if readout.is_sign else zero
    values = found.stein(readout), sum(_costs(found, readout), zero), mean_square, variances.get(0, zero)
    return SecondOrder(*map(found.field.to_sympy, values))


def harmonics_of(formula: sp.Expr, dim: int) -> int:
    """D, in the degrees that a polynomial can have. A function of those has sup |h| <= D^(1/2) |h|_2."""
    degrees = {ell for (power,) in sp.Poly(formula, T).monoms() for ell in range(power, -1, -2)}
    return sum(harmonic_count(dim, ell) for ell in degrees)


def _costs(found: Algebra, readout: Readout) -> Iterator[Any]:
    """b for each part, along the gradient of the solution of the Ornstein-Uhlenbeck equation."""
    v, c, e, n = found.stein_terms(readout)[0], found.profiles, found.potentials, found.n
    zonal, mu = found.zonal(2 * found.degree), [j * (j + n - 2) for j in range(2 * found.degree + 1)]
    for ell, m in combinations_with_replacement(v, 2):
        radial: Terms = {}
        angular: Terms = {}
        for p in v:
            share = {0: 3 * found.count(p) / (v[p] + v[ell] * v[m] / (v[ell] + v[m]))}
            radial = add(radial, multiply(share, derivative(c[p]), derivative(c[p])))
            if p:
                angular = add(angular, multiply(share, {-4: mu[p] / (n - 1)}, c[p], c[p]))
        size = (2 if ell == m else 4) * found.count(ell) * found.count(m) / (v[ell] + v[m])
        for j in range(m - ell, m + ell + 1, 2):
            g = multiply(c[ell], c[m])
            if readout.is_sign:
                q, g = {0: (mu[ell] + mu[m] - mu[j]) / 2}, {}
                for x, y in ((e[ell], c[m]), (c[ell], e[m])):
                    along = add(multiply(derivative(x), derivative(y)), multiply(q, over_radius(x), over_radius(y)))
                    g = add(g, multiply({0: found.field.one / 2}, along))
            potential: Terms = {}
            for power in range(max(g, default=0), max(j, 1) - 1, -2):
                pushed = ((power + 2) * (power + n) - mu[j]) * potential.get(power + 2, 0)
                potential[power] = (g.get(power, 0) + pushed) / power
            cost = found.mean(derivative(potential), derivative(potential), radial)
            cost += mu[j] * found.mean(potential, potential, angular) if j else 0
            yield size * found.count(j) * found.cosine_mean(zonal[ell], zonal[m], zonal[j]) * cost
