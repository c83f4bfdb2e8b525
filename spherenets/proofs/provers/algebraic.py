"""Where a function made of arithmetic, roots, abs, max and min can vanish.

Each root is a new variable y with a polynomial relation, such as y^2 = n + 1. Resultants remove these from
z = f(n), and leave R(n, f(n)) = 0 wherever f is defined. Write R = z^k S with S(n, 0) not the zero polynomial. Where f
is continuous and S(n, 0) is not 0, f vanishes all around each of its zeros. So between the roots of S(n, 0) it has
one sign, or is 0 throughout.
"""

import math
from contextlib import suppress
from typing import Any

import sympy as sp
from flint import arb, fmpz_mpoly_ctx, fmpz_poly

from spherenets.activations.formulas.balls import Ball
from spherenets.exact.reading import DIM, NoClosedForm
from spherenets.proofs.language import trees as terms
from spherenets.proofs.provers.exact_values import SEALED

MAX_BRANCHES = 128  # the product of the orders of the roots
MAX_DEGREE = 1000
_MAX_WITH_Z = 32  # branches, if z has to be kept
_MAX_SIZE = 2**24  # terms times bits of a polynomial
_MAX_VARIABLES = 64
Polynomial = Any  # flint.fmpz_mpoly


class _Quotient:
    """f = top / bottom, as polynomials in z, n and one variable for each root. With `opaque`, so is any other part."""

    def __init__(self, function: sp.Expr, opaque: bool = False) -> None:
        self._opaque = opaque
        self._orders: dict[sp.Expr, int] = {}  # all the powers of one base share a root
        for power in function.atoms(sp.Pow):
            if power.exp.is_Rational:
                self._orders[power.base] = math.lcm(self._orders.get(power.base, 1), power.exp.q)
        self._ring = fmpz_mpoly_ctx.get(("y", _MAX_VARIABLES), "lex")
        self.z, self._n, *self._unused = self._ring.gens()
        self._one = self._ring.constant(1)
        self.variables: dict[Any, Polynomial] = {}
        self.relations: list[tuple[Polynomial, Polynomial, int]] = []  # (variable, relation, order), inner ones first
        self.top, self.bottom = self._read(function)

    def _read(self, f: sp.Expr) -> tuple[Polynomial, Polynomial]:
        if f.is_Rational:
            return f.p * self._one, f.q * self._one
        if f == DIM:
            return self._n, self._one
        if f.func == SEALED:
            return self._read(f.args[0])
        if f.is_Add or f.is_Mul:
            top, bottom = self._read(f.args[0])
            for p, q in map(self._read, f.args[1:]):
                top = _times(top, q) + _times(p, bottom) if f.is_Add else _times(top, p)
                bottom = _times(bottom, q)
                common = top.gcd(bottom)  # it divides the bottom, so it is not 0 where f is defined
                top, bottom = top / common, bottom / common
            return top, bottom
        if f.is_Pow and f.exp.is_Rational:
            (p, q), order = self._read(f.base), self._orders[f.base]
            whole, rest = divmod(int(abs(f.exp) * order), order)
            top, bottom = _power(p, whole), _power(q, whole)
            if rest:
                _require_branches(order, MAX_BRANCHES)
                top *= self._variable(("root", f.base), lambda y: y**order * q - p, order) ** rest
            if f.exp < 0 and top.is_zero():
                raise NoClosedForm("a denominator is 0 throughout")
            return (bottom, top) if f.exp < 0 else (top, bottom)
        if isinstance(f, sp.Abs | sp.Max | sp.Min):
            options = [self._read(part) for part in f.args]
            options += [(-options[0][0], options[0][1])] * isinstance(f, sp.Abs)
            return self._variable(f, lambda y: math.prod(y * q - p for p, q in options), len(options)), self._one
        if self._opaque:
            return self._variable(f, None, 1), self._one
        raise NoClosedForm(f"it contains {terms.text(f)[:60] if f.is_number else 'the function ' + type(f).__name__}")

    def _variable(self, key: Any, relation: Any, order: int) -> Polynomial:
        if key not in self.variables:
            if not self._unused:
                raise NoClosedForm("there are too many different roots and functions")
            self.variables[key] = y = self._unused.pop(0)
            self.relations += [(y, relation(y), order)] if relation else []
        return self.variables[key]

    def eliminated(self, polynomial: Polynomial, most: int) -> Polynomial:
        """A polynomial in z and n alone, which vanishes wherever this one does."""
        _require_branches(math.prod(order for *_, order in self.relations), most)
        for y, relation, order in reversed(self.relations):
            place = y.degrees().index(1)
            if (degree := polynomial.degrees()[place]) > 0:
                growth = order * polynomial.degrees()[1] + degree * relation.degrees()[1]
                _require_size(growth, growth + 1, order * _bits(polynomial) + degree * _bits(relation))
                polynomial = polynomial.resultant(relation, place)
        return polynomial

    def lowest(self) -> dict[tuple[int, int], int]:
        """S, from the powers of z and n to their coefficient."""
        found = self.eliminated(self.z * self.bottom - self.top, _MAX_WITH_Z).to_dict()
        if not found:
            raise NoClosedForm("its roots cannot be eliminated")
        least = min(powers[0] for powers in found)
        return {(int(powers[0] - least), int(powers[1])): int(c) for powers, c in found.items()}


def _bits(polynomial: Polynomial) -> int:
    return sum(map(abs, polynomial.coeffs()), 0).bit_length()


def _require_size(degree: int, length: int, bits: int) -> None:
    if degree > MAX_DEGREE or length * max(bits, 64) > _MAX_SIZE:
        raise NoClosedForm(f"it leads to a polynomial of degree above {MAX_DEGREE}, or with coefficients too large")


def _require_branches(count: int, most: int) -> None:
    if count > most:
        raise NoClosedForm(f"the orders of its roots multiply to more than {most}")


def _times(p: Polynomial, q: Polynomial) -> Polynomial:
    degrees = [int(a + b) for a, b in zip(p.degrees(), q.degrees(), strict=True) if a + b > 0]
    _require_size(max(degrees, default=0), min(len(p) * len(q), math.prod(d + 1 for d in degrees)), _bits(p) + _bits(q))
    return p * q


def _power(p: Polynomial, exponent: int) -> Polynomial:
    found = p**0
    for digit in bin(exponent)[2:]:
        found = _times(found, found)
        found = _times(found, p) if digit == "1" else found
    return found


def critical(function: sp.Expr) -> Any:
    """S(n, 0) as an fmpz_poly. If the resultants of the top alone are not 0, they serve: f is 0 only at their roots."""
    quotient = _Quotient(function)
    if norm := quotient.eliminated(quotient.top, MAX_BRANCHES).to_dict():
        found = {int(powers[1]): c for powers, c in norm.items()}
    elif quotient.top.is_zero():
        found = {0: 1}
    else:
        found = {power: c for (in_z, power), c in quotient.lowest().items() if in_z == 0}
    return fmpz_poly([found.get(power, 0) for power in range(max(found) + 1)])


def quotient(function: sp.Expr, symbols: list[sp.Symbol]) -> list[dict[tuple[int, ...], Any]]:
    """The top and the bottom of a rational function, each from the powers of `symbols` to their coefficient."""
    found = _Quotient(function, opaque=True)
    if not found.variables.keys() <= set(symbols):
        raise NoClosedForm("it is not a rational function with rational coefficients")
    places = [found.variables[y].degrees().index(1) if y in found.variables else 0 for y in symbols]  # z has power 0
    parts = found.top.to_dict(), found.bottom.to_dict()
    return [{tuple(powers[place] for place in places): c for powers, c in part.items()} for part in parts]


def is_identity(gap: sp.Expr) -> bool:
    """Whether `gap` is 0 wherever it is defined, by the rules of arithmetic and of logarithms of fractions."""
    with suppress(NoClosedForm):
        return _Quotient(gap, opaque=True).top.is_zero() or sp.expand(with_prime_logarithms(gap)) == 0
    return False


def with_prime_logarithms(term: sp.Expr) -> sp.Expr:
    return term.xreplace({f: _split(f.args[0]) for f in term.atoms(sp.log) if f.args[0].is_Rational and f.args[0] > 0})


def _split(value: sp.Rational) -> sp.Expr:
    if max(value.p, value.q).bit_length() > 4096:
        return sp.log(value)
    factors = sp.factorrat(value, limit=1000, use_rho=False, use_pm1=False)
    return sp.Add(*(power * sp.log(factor) for factor, power in factors.items()))


def vanishes(number: sp.Expr, ball: Ball) -> bool:
    """Whether a number in `ball` is proved to be 0: it is a root of z^k S(z), and S has none in the ball."""
    if is_identity(number):
        return True
    with suppress(NoClosedForm):
        powers = _Quotient(number).lowest()
        rest = fmpz_poly([powers.get((power, 0), 0) for power in range(max(powers)[0] + 1)])
        return bool(abs(arb(rest(ball))) > 0)
    return False
