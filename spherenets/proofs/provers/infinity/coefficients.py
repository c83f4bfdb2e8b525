"""The coefficients and exponents of an expansion."""

from contextlib import suppress
from dataclasses import dataclass, field

import sympy as sp

from spherenets.activations.formulas.balls import Ball, NoEnclosure, constant
from spherenets.exact.reading import NoClosedForm
from spherenets.proofs.provers import algebraic, exact_values

_MAX_TERMS, _MAX_SIZE = 16, 2**10  # of an exact value; of an operand that SymPy is given


@dataclass(frozen=True, slots=True)
class Number:
    """A quantity that lies in `ball` at every point of a region. If it is a known constant, `exact` lets it cancel."""

    ball: Ball = field(compare=False)
    exact: sp.Expr | None = None

    def __post_init__(self) -> None:
        if not self.ball.is_finite():
            raise NoEnclosure("a coefficient has no finite ball")

    def __add__(self, other: "Number") -> "Number":
        if self.exact is None or other.exact is None:
            return Number(self.ball + other.ball)
        return number(self.ball + other.ball, self.exact + other.exact)

    def __mul__(self, other: "Number") -> "Number":
        if self.exact is None or other.exact is None:
            return Number(self.ball * other.ball)
        found = self.exact * other.exact
        return number(self.ball * other.ball, sp.expand(found) if self.exact.is_Add or other.exact.is_Add else found)

    def __neg__(self) -> "Number":
        return Number(-self.ball, None if self.exact is None else -self.exact)


def number(ball: Ball, exact: sp.Expr | None = None) -> Number:
    if exact is None and ball.is_finite() and ball.is_exact():
        mantissa, exponent = map(int, ball.man_exp())
        exact = mantissa * sp.Integer(2) ** exponent if abs(exponent) < _MAX_SIZE else None
    if exact is not None and exact.is_Rational and ball.is_finite():
        return fraction(exact)
    return Number(ball, None if exact is None or (exact.is_Add and len(exact.args) > _MAX_TERMS) else exact)


def fraction(value: int | sp.Rational) -> Number:
    return Number(constant(exact := sp.S(value)), exact)


def normal(ball: Ball, exact: sp.Expr) -> Number:
    """In a form in which log(4) and 2 log(2) are one."""
    return number(ball, sp.expand(algebraic.with_prime_logarithms(sp.expand(exact))))


def applied(name: str, ball: Ball, *operands: Number) -> Number:
    """An operation's result, given its ball."""
    values: dict[str, sp.Expr] = {str(place): x.exact for place, x in enumerate(operands)}
    if ball.is_finite() and None not in values.values() and (name == "log" or abs(operands[-1].ball) < _MAX_SIZE):
        factor = sp.S.One
        if name == "exp" and (power := values["0"].coeff(sp.log(sp.pi))).is_Rational:  # `exact` would seal this term
            factor, values["0"] = sp.pi**power, values["0"] - power * sp.log(sp.pi)
        with suppress(NoClosedForm):
            return normal(ball, factor * exact_values.exact([name, *(["symbol", key] for key in values)], values))
    return number(ball)
