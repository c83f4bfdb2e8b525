"""Intervals with rational ends that are proved to hold a number."""

import decimal
import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from typing import Any

import sympy as sp
from flint import arb, fmpq, fmpz

from spherenets.activations.activation import ActivationLike
from spherenets.activations.expansions.proved_hermite import Series, enclose_series
from spherenets.activations.formulas.balls import Ball, NoEnclosure, constant, precision
from spherenets.activations.formulas.catalogue import T
from spherenets.exact.closed_forms import MAX_DEGREE, he_moments, second_moment
from spherenets.exact.reading import NoClosedForm, formula_of
from tensors.checks import whole_number
from tensors.moments import harmonic_count

BITS, DIGITS = 160, 12  # of proved bounds. Certificates hold such numbers, so a change needs a new format.
MAX_DIGITS = 200
MAX_BITS = 1500
_ZERO_BITS = 320  # beyond the digits asked for, before a coefficient is left straddling 0


@dataclass(frozen=True, repr=False)
class Enclosure:
    """lower <= x <= upper, proved. The ends are exact fractions."""

    lower: Fraction
    upper: Fraction

    @classmethod
    def of(cls, ball: Ball, digits: int) -> "Enclosure":
        """A ball's ends, rounded outward to decimals of that many digits."""
        if not ball.is_finite():
            raise NoEnclosure("the precision is exhausted: the enclosure is infinite")
        middle, radius = _fraction(ball.mid()), _fraction(ball.rad())
        return cls(
            Fraction(rounded(middle - radius, digits, up=False)), Fraction(rounded(middle + radius, digits, up=True))
        )

    def __contains__(self, value: Any) -> bool:
        return bool(self.lower <= value <= self.upper)

    def __float__(self) -> float:
        return float((self.lower + self.upper) / 2)

    def __repr__(self) -> str:
        ends = rounded(self.lower, MAX_DIGITS + 9, up=False), rounded(self.upper, MAX_DIGITS + 9, up=True)
        return "0" if not any(ends) else "[{:g}, {:g}]".format(*ends)


def rounded(value: Fraction, digits: int, up: bool) -> decimal.Decimal:
    context = decimal.Context(prec=digits, rounding=decimal.ROUND_CEILING if up else decimal.ROUND_FLOOR)
    return context.normalize(context.divide(value.numerator, value.denominator))


def _fraction(exact: Ball) -> Fraction:
    mantissa, exponent = exact.man_exp()
    if abs(exponent) > 100_000:
        raise NoEnclosure("a number is too large or too small to write out")
    return int(mantissa) * Fraction(2) ** int(exponent)


@lru_cache(maxsize=32)
def series_balls(formula: sp.Expr, degree: int, bits: int) -> Series:
    """From the closed form where there is one, and otherwise by quadrature with a proved remainder."""
    try:
        moments = he_moments(formula, degree)
    except NoClosedForm:
        found = enclose_series(formula, degree, bits)
        mirrored = formula.subs(T, -T)
        vanishing = 0 if mirrored == -formula else 1 if mirrored == formula else None
        return found._replace(
            coefficients=[arb(0) if m % 2 == vanishing else s for m, s in enumerate(found.coefficients)]
        )
    with precision(bits + 32):
        coefficients = [constant(moment) / arb.fac_ui(m).sqrt() for m, moment in enumerate(moments)]
        total = constant(second_moment(formula))
        tails = [total - head for head in accumulate(s * s for s in coefficients)]
    if formula.is_polynomial(T):
        tails = [arb(0) if m >= sp.degree(formula, T) else value for m, value in enumerate(tails)]
    return Series(coefficients, tails, total)


def degree_variance(formula: sp.Expr, dim: int, ell: int, degree: int, bits: int) -> Ball:
    """V_l = N_l sum_m s_m^2 E t^m P_l(t), where the terms above `degree` add between 0 and R(degree)."""
    series = series_balls(formula, degree, bits)
    share = fmpz(harmonic_count(dim, ell)) * arb.fac_ui(ell) / math.prod(range(dim, dim + 2 * ell, 2))
    total = arb(0)
    for m in range(ell, degree + 1, 2):
        total += share * series.coefficients[m] * series.coefficients[m]
        share *= fmpq((m + 1) * (m + 2), (m + 2 - ell) * (dim + m + ell))
    return total.union(total + series.tails[-1])


def enclose_hermite(activation: ActivationLike, degree: int, digits: int = 15) -> list[Enclosure]:
    """s_0..s_degree, each to `digits` significant digits.

    A coefficient that may vanish, such as GELU's s_3, is enclosed around 0, within 10^-(digits + 80).
    """
    return _enclose(activation, degree, digits, lambda series: series.coefficients, may_vanish=True)


def enclose_tail(activation: ActivationLike, degree: int, digits: int = 15) -> Enclosure:
    """R(degree) = sum_{m > degree} s_m^2, to `digits` significant digits however small it is."""
    return _enclose(activation, degree, digits, lambda series: series.tails[-1:])[0]


def enclose_tails(activation: ActivationLike, degree: int, digits: int) -> list[Enclosure]:
    return _enclose(activation, degree, digits, lambda series: series.tails)


def _enclose(
    activation: ActivationLike, degree: int, digits: int, pick: Callable[[Series], list[Ball]], may_vanish: bool = False
) -> list[Enclosure]:
    formula, degree = formula_of(activation, parameters=False), whole_number("degree", degree, 0, MAX_DEGREE)
    wanted = int(3.33 * whole_number("digits", digits, 1, MAX_DIGITS)) + 8
    for extra in (64, 160, _ZERO_BITS, 720, MAX_BITS):
        balls = pick(series_balls(formula, degree, min(wanted + extra, MAX_BITS)))
        settled = may_vanish and extra >= _ZERO_BITS
        if all(b.is_exact() or b.rel_accuracy_bits() >= wanted or (settled and b.contains(0)) for b in balls):
            return [Enclosure.of(ball, digits + 2) for ball in balls]
    raise NoEnclosure(f"undecided: {MAX_BITS} bits do not give {digits} digits at degree {degree}")
