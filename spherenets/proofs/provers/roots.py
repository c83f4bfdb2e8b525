"""The real roots of polynomials with whole coefficients, in exact arithmetic."""

import math
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from typing import Any

from flint import fmpq, fmpq_poly, fmpz_poly

from spherenets.exact.reading import NoClosedForm

_MAX_WORK = 200_000  # bisections times the degree
Span = tuple[Fraction, Fraction]


class Roots:
    """The roots in [low, high]: the `rational` ones with both ends, and an open span around each `irrational` one.

    The spans are disjoint, and their ends are not roots and lie strictly inside the interval.
    """

    def __init__(self, polynomials: Iterable[Any], low: Fraction, high: Fraction) -> None:
        factors = {str(factor): factor for p in polynomials for factor, _ in p.factor()[1]}.values()
        linear = {Fraction(-int(p[0]), int(p[1])) for p in factors if p.degree() == 1}
        self._rest = fmpq_poly(math.prod((p for p in factors if p.degree() > 1), start=fmpz_poly([1])))
        self._work = 0
        self.rational = sorted({low, high} | {root for root in linear if low < root < high})
        self.irrational = [span for piece in pairwise(self.rational) for span in self._isolated(*piece)]

    def _isolated(self, low: Fraction, high: Fraction) -> list[Span]:
        found, pending = [], [(low, high)]
        while pending:
            a, b = pending.pop()
            if (changes := self._changes(a, b)) == 1 and low < a and b < high:
                found.append((a, b))
            elif changes:
                pending += [(middle := simple_point(a, b), b), (a, middle)]
        return found

    def _changes(self, a: Fraction, b: Fraction) -> int:
        """Descartes' rule: this is the number of roots in (a, b), or exceeds it by an even number."""
        self._work += max(self._rest.degree(), 20)
        if self._work > _MAX_WORK:
            raise NoClosedForm("the roots of its polynomial are too many or too close to separate")
        unit = self._rest(fmpq_poly([_exact(a), _exact(b - a)])).numer()
        signs = [c > 0 for c in fmpz_poly(unit.coeffs()[::-1])(fmpz_poly([1, 1])).coeffs() if c != 0]
        return sum(u != v for u, v in pairwise(signs))

    def narrowed(self, span: Span, width: Fraction) -> Span:
        a, b = span
        left = self._rest(_exact(a)) > 0
        while b - a > width:
            middle = (a + b) / 2
            a, b = (middle, b) if (self._rest(_exact(middle)) > 0) == left else (a, middle)
        return a, b


def root_bound(polynomial: Any) -> int:
    """2 max |a_(d-j) / a_d|^(1/j), rounded up, which no root exceeds (Fujiwara)."""
    top, *rest = (c.bit_length() for c in reversed(polynomial.coeffs()))
    return 2 ** (1 + max([0, *(-((top - 1 - bits) // j) for j, bits in enumerate(rest, 1))]))


def simple_point(low: Fraction, high: Fraction) -> Fraction:
    """A fraction of least denominator in the middle half. Sides tend to touch at such points, and they read well."""
    a, b = (3 * low + high) / 4, (low + 3 * high) / 4
    if a <= 0 <= b:
        return Fraction(0)
    quotients = []
    while math.ceil(a) > b:
        quotients.append(whole := math.floor(a))
        a, b = 1 / (b - whole), 1 / (a - whole)
    found = Fraction(math.ceil(a))
    for whole in reversed(quotients):
        found = whole + 1 / found
    return found


def _exact(value: Fraction) -> Any:
    return fmpq(value.numerator, value.denominator)
