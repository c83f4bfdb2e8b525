"""Monomials on a region, and bounds on their sums.

A monomial is a product of constant powers of x, log x, log log x, .. and of exp(M) for simpler monomials M. Each is
positive on the region. Every sign that is proved rests on `Region.most`; the order of monomials only steers.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from flint import arb

from spherenets.activations.formulas.balls import Ball, NoEnclosure
from spherenets.proofs.provers.infinity.coefficients import Number, fraction

Monomial = tuple[tuple[int, Number], ...]  # (base, exponent), by base
Terms = Mapping[Monomial, Number]
ONE: Monomial = ()
MAX_WORK = 150_000  # about one product of two terms each
_LEVELS = 8  # the base of the j-th logarithm of variable i is i _LEVELS + j; a fifth is positive only past e^(10^6)
_EXPONENTIALS = 1000  # the first base of the form exp(M)
_UNBOUNDED = arb("inf")


class Spent(Exception):
    """The budget of work is spent."""


class Budget:
    """It counts operations and not seconds, so that a verdict is the same on every machine."""

    def __init__(self, whole: "Budget | None" = None) -> None:
        """Given a `whole`, this is a tenth of it."""
        self._whole, self._left = whole, MAX_WORK // (10 if whole else 1)

    def spend(self, work: int) -> None:
        if self._whole:
            self._whole.spend(work)
        self._left -= work
        if self._left < 0:
            raise Spent


def product(a: Monomial, b: Monomial) -> Monomial:
    powers = dict(a)
    for base, exponent in b:
        powers[base] = powers[base] + exponent if base in powers else exponent
    return _monomial(powers)


def raised(a: Monomial, power: Number) -> Monomial:
    return _monomial({base: exponent * power for base, exponent in a})


def inverse(a: Monomial) -> Monomial:
    return tuple((base, -exponent) for base, exponent in a)


def _monomial(powers: Mapping[int, Number]) -> Monomial:
    if any(exponent.exact is None for exponent in powers.values()):
        raise NoEnclosure("an exponent is not known exactly")
    return tuple((base, powers[base]) for base in sorted(powers) if not powers[base].ball.is_zero())


class Region:
    """The real points with x_0 >= x_1 >= .. and x_i >= lows[i] >= 1. A single variable may also be at most `high`."""

    def __init__(self, lows: Sequence[int], high: int | None, budget: Budget) -> None:
        self._lows, self._high, self.budget = [max(lows[i:]) for i in range(len(lows))], high, budget
        self._exponents: list[Monomial] = []  # M, for each base exp(M)
        self._most: dict[Monomial, Ball] = {}
        self._sizes: dict[Monomial, Any] = {}

    def variable(self, place: int) -> Monomial:
        return self._level(place * _LEVELS)

    def _level(self, base: int) -> Monomial:
        _logarithm(self._lows[base // _LEVELS], base % _LEVELS)
        return ((base, fraction(1)),)

    def log(self, monomial: Monomial) -> dict[Monomial, Number]:
        """Different bases have different logarithms, as `exp` makes no base for a plain logarithm."""
        return {
            self._level(base + 1) if base < _EXPONENTIALS else self._exponents[base - _EXPONENTIALS]: exponent
            for base, exponent in monomial
        }

    def exp(self, monomial: Monomial, factor: Number) -> Monomial:
        """exp(factor monomial), for a monomial other than 1."""
        (base, exponent), *others = monomial
        if not others and exponent.exact == 1 and base < _EXPONENTIALS and base % _LEVELS:
            return _monomial({base - 1: factor})
        if monomial not in self._exponents:
            self._exponents.append(monomial)
        return _monomial({_EXPONENTIALS + self._exponents.index(monomial): factor})

    def size(self, monomial: Monomial) -> Any:
        """A key that sorts monomials as they mostly compare far out."""
        if monomial not in self._sizes:
            powers = {base: float(exponent.ball) for base, exponent in monomial}
            fast = self._far_log(tuple(item for item in monomial if item[0] >= _EXPONENTIALS)).mid()
            self._sizes[monomial] = fast, [powers.get(base, 0.0) for base in range(len(self._lows) * _LEVELS)]
        return self._sizes[monomial]

    def _far_log(self, monomial: Monomial) -> Ball:
        total = arb(0)
        for base, exponent in monomial:
            if base >= _EXPONENTIALS:
                total += exponent.ball * self._far_log(self._exponents[base - _EXPONENTIALS]).exp()
            else:
                far = 2 ** (30 * (len(self._lows) - base // _LEVELS))
                total += exponent.ball * _logarithm(far, base % _LEVELS).log()
        return total

    def most(self, monomial: Monomial) -> Ball:
        """An exact upper bound on the region, which may be infinite."""
        if monomial not in self._most:
            self.budget.spend(4)
            found = _UNBOUNDED
            with suppress(NoEnclosure):
                if monomial and monomial[-1][0] >= _EXPONENTIALS:  # its logarithm has one storey less
                    found = (-self.least(self.log(inverse(monomial)))).exp()
                else:
                    found = self._most_of_powers(monomial, 0)
                    if self._high is not None:
                        found = _smaller(found, self._most_by_factors(monomial, self._high))
            self._most[monomial] = found.upper() if found.is_finite() else _UNBOUNDED
        return self._most[monomial]

    def _most_of_powers(self, monomial: Monomial, place: int) -> Ball:
        """The part in x_place, if it falls, is at most its value at its own low end, or at the next variable."""
        if not monomial:
            return arb(1)
        own = tuple((base % _LEVELS, exponent) for base, exponent in monomial if base // _LEVELS == place)
        rest, low, found = monomial[len(own) :], self._lows[place], _UNBOUNDED
        if _falls(own, low):
            found = math.prod(_logarithm(low, j) ** a.ball for j, a in own) * self._most_of_powers(rest, place + 1)
        if own and rest and _falls(own, self._lows[place + 1]):
            moved = tuple(((place + 1) * _LEVELS + j, a) for j, a in own)
            found = _smaller(found, self._most_of_powers(product(moved, rest), place + 1))
        return found

    def _most_by_factors(self, monomial: Monomial, high: int) -> Ball:
        """Each factor is monotone."""
        ends = ([_logarithm(x, j) ** a.ball for x in (self._lows[0], high)] for j, a in monomial)
        return math.prod((u.max(v).upper() for u, v in ends), start=arb(1))

    def span(self, monomial: Monomial) -> Ball:
        """A ball around its values, which is not finite if no bound is known."""
        return self._fewest(monomial).union(self.most(monomial))

    def _fewest(self, monomial: Monomial) -> Ball:
        return (1 / top).lower() if (top := self.most(inverse(monomial))).is_finite() else arb(0)

    def balanced(self, terms: Terms) -> dict[Monomial, Ball]:
        """Exact coefficients of a sum that is nowhere larger, with positive terms paying for negative ones.

        -c N >= -c most(N / M) M, for any M.
        """
        left = {monomial: terms[monomial].ball.lower() for monomial in sorted(terms, key=self.size, reverse=True)}
        for debt in [monomial for monomial in left if left[monomial] < 0]:
            offers = [
                (payer, rest)
                for payer in left
                if left[payer] > 0
                and (ratio := self.most(product(debt, inverse(payer)))).is_finite()
                and (rest := (left[payer] + left[debt] * ratio).lower()) >= 0
            ]
            if offers:
                payer, rest = max(offers, key=lambda offer: float(offer[1] / left[offer[0]]))
                left[payer], left[debt] = rest, arb(0)
        return left

    def least(self, terms: Terms) -> Ball:
        """An exact lower bound on a sum. A NoEnclosure says that none is known."""
        parts = (c * (self._fewest(m) if c >= 0 else self.most(m)) for m, c in self.balanced(terms).items())
        if not (total := sum(parts, arb(0))).is_finite():
            raise NoEnclosure("a sum is not shown to be bounded")
        return total.lower()


def _smaller(a: Ball, b: Ball) -> Ball:
    """Of two upper bounds."""
    return b if not a.is_finite() or b < a else a


def _logarithm(x: int, level: int) -> Ball:
    found = arb(x)
    for _ in range(level):
        found = found.log()
    if not found > 0:
        raise NoEnclosure("an iterated logarithm is not positive yet")
    return found


def _falls(powers: Monomial, low: int) -> bool:
    """Whether the product of L_j(x)^a_j does not rise for x >= low, where L_j is the j-th iterated logarithm.

    x times its logarithmic derivative is a_0 + (a_1 + (a_2 + ..) / L_2) / L_1, and each L_j is positive and rises.
    """
    exponents, slope = dict(powers), arb(0)
    for level in range(max(exponents, default=0), -1, -1):
        slope = (slope + (exponents[level].ball if level in exponents else 0)).upper()
        if level:
            slope = slope.max(0) / _logarithm(low, level)
    return bool(slope <= 0)
