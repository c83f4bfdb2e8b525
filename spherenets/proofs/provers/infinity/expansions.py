"""Arithmetic, powers, exp and log of expansions."""

import math
from collections.abc import Callable, Iterable, Sequence

import sympy as sp
from flint import arb

from spherenets.activations.formulas.balls import Ball, NoEnclosure
from spherenets.proofs.provers.infinity.coefficients import Number, applied, fraction
from spherenets.proofs.provers.infinity.regions import ONE, Monomial, Region, inverse, product, raised

_SPARE_TERMS, _MAX_TERMS = 4, 48
_MAX_MULTIPLIED = 8  # a higher power goes by Taylor's formula


class Expansion:
    """A function that is defined on a region, and there equals the sum of these monomials times their coefficients.

    A coefficient may vary from point to point within its ball, and so holds the remainders. `order` is that of Taylor's
    formula. A NoEnclosure from an operation says that its result may be undefined, or has no such form.
    """

    def __init__(self, region: Region, order: int, terms: Iterable[tuple[Monomial, Number]]) -> None:
        self.region, self.order = region, order
        merged: dict[Monomial, Number] = {}
        for monomial, c in terms:
            merged[monomial] = merged[monomial] + c if monomial in merged else c
        self.terms: dict[Monomial, Number] = {}  # the largest first
        for monomial in sorted(merged, key=region.size, reverse=True):
            if not (c := merged[monomial]).ball.is_zero() and not self._absorbs(monomial, c):
                self.terms[monomial] = c
        if len(self.terms) > _MAX_TERMS:
            raise NoEnclosure("an expansion has too many terms")

    def _absorbs(self, monomial: Monomial, c: Number) -> bool:
        """Once there are enough terms, c N joins the last M for which N / M is bounded, as (c N / M) M."""
        for host in reversed(self.terms) if len(self.terms) >= self.order + _SPARE_TERMS else ():
            self.region.budget.spend(1)
            if (ratio := self.region.span(product(monomial, inverse(host)))).is_finite():
                self.terms[host] += Number(c.ball * ratio)
                return True
        return False

    def like(self, terms: Iterable[tuple[Monomial, Number]]) -> "Expansion":
        return Expansion(self.region, self.order, terms)

    def lifted(self, value: "Expansion | Number | int") -> "Expansion":
        if isinstance(value, Expansion):
            return value
        return self.like([(ONE, value if isinstance(value, Number) else fraction(value))])

    def __add__(self, other: "Expansion | Number | int") -> "Expansion":
        return self.like([*self.terms.items(), *self.lifted(other).terms.items()])

    def __neg__(self) -> "Expansion":
        return self.like((monomial, -c) for monomial, c in self.terms.items())

    def __sub__(self, other: "Expansion | Number | int") -> "Expansion":
        return self + -other

    def __mul__(self, other: "Expansion | Number | int") -> "Expansion":
        others = self.lifted(other).terms
        self.region.budget.spend(1 + len(self.terms) * len(others))
        return self.like((product(m, n), c * d) for m, c in self.terms.items() for n, d in others.items())

    def is_positive(self, strictly: bool = True) -> bool:
        left = self.region.balanced(self.terms).values()
        return all(c >= 0 for c in left) and (not strictly or any(c > 0 for c in left))

    def span(self) -> Ball:
        """A finite ball around its values."""
        return self.region.least(self.terms).union(-self.region.least((-self).terms))

    def either(self, other: "Expansion") -> "Expansion":
        """A function that equals one of the two at each point."""
        zero = fraction(0)
        pairs = ((m, self.terms.get(m, zero), other.terms.get(m, zero)) for m in self.terms | other.terms)
        return self.like(
            (m, c if c.exact is not None and c == d else Number(c.ball.union(d.ball))) for m, c, d in pairs
        )

    def split(self) -> tuple[Number, "Expansion"]:
        """The term of the monomial 1, and the rest."""
        return self.terms.get(ONE, fraction(0)), self.like(item for item in self.terms.items() if item[0] != ONE)

    def taylor(self, coefficients: Sequence[Number], last: Callable[[Ball], Ball]) -> "Expansion":
        """f(self), from N Taylor coefficients of f at 0, and f^(N) / N! on a ball for Lagrange's remainder."""
        if not self.terms:
            return self.lifted(coefficients[0])
        found = self.lifted(Number(last(self.span().union(0))))
        for c in reversed(coefficients):
            found = found * self + c
        return found

    def _factored(self) -> tuple[Number, Monomial, "Expansion"]:
        """(c, M, u) with self = c M (1 + u), where c is not 0."""
        if not self.terms:
            raise NoEnclosure("it is 0")
        (monomial, c), *rest = self.terms.items()
        scale = applied("^", 1 / c.ball, c, fraction(-1))
        return c, monomial, self.like((product(m, inverse(monomial)), d * scale) for m, d in rest)

    def power(self, p: Number) -> "Expansion":
        whole = int(p.exact) if p.exact is not None and p.exact.is_Integer else None
        if whole is not None and 0 <= whole <= _MAX_MULTIPLIED:
            return math.prod([self] * whole, start=self.lifted(1))
        if not self.terms and p.ball > 0:
            return self
        c, monomial, u = self._factored()
        if whole and c.ball < 0:
            return (-self).power(p) * (-1 if whole % 2 else 1)
        choose = [fraction(1)]
        for j in range(self.order):
            choose.append(choose[-1] * (p + fraction(-j)) * fraction(sp.Rational(1, j + 1)))
        rest = u.taylor(choose[:-1], lambda t: choose[-1].ball * _power(1 + t, p.ball - self.order))
        return rest * self.like([(raised(monomial, p), applied("^", _power(c.ball, p.ball), c, p))])

    def log(self) -> "Expansion":
        c, monomial, u = self._factored()
        *series, last = [fraction(0), *(fraction(sp.Rational(-((-1) ** j), j)) for j in range(1, self.order + 1))]
        rest = u.taylor(series, lambda t: last.ball * _power(1 + t, arb(-self.order)))
        return rest + self.like([*self.region.log(monomial).items(), (ONE, applied("log", c.ball.log(), c))])

    def exp(self) -> "Expansion":
        """The terms that grow become a monomial."""
        (c, rest), monomial, small = self.split(), ONE, []
        for m, d in rest.terms.items():
            if d.exact is not None and not self.region.size(m) < self.region.size(ONE):
                monomial = product(monomial, self.region.exp(m, d))
            else:
                small.append((m, d))
        *series, last = (fraction(1 / sp.factorial(j)) for j in range(self.order + 1))
        found = self.like(small).taylor(series, lambda t: last.ball * _at_ends(arb.exp, t))
        return found * self.like([(monomial, applied("exp", _at_ends(arb.exp, c.ball), c))])


def _at_ends(monotone: Callable[[Ball], Ball], ball: Ball) -> Ball:
    return monotone(ball.lower()).union(monotone(ball.upper()))


def _power(base: Ball, exponent: Ball) -> Ball:
    if not base > 0:
        raise NoEnclosure("a base is not shown to be positive")
    return _at_ends(lambda x: x**exponent, base)
