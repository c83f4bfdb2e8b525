"""The expansion of a tree, and whether it shows that a relation holds on a region."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, reduce

import sympy as sp
from flint import arb, arb_series

from spherenets.activations.formulas.balls import Ball, NoEnclosure, precision
from spherenets.exact.reading import NoClosedForm
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.language.functions import FUNCTIONS
from spherenets.proofs.language.trees import Tree
from spherenets.proofs.provers.enclosing import PRECISIONS, Enclosing
from spherenets.proofs.provers.exact_values import exact, values_of
from spherenets.proofs.provers.infinity.coefficients import Number, applied, fraction, normal, number
from spherenets.proofs.provers.infinity.expansions import Expansion
from spherenets.proofs.provers.infinity.regions import ONE, Budget, Region
from spherenets.proofs.provers.one_case import Relation

_ORDERS = (2, 6)
_HALF = sp.S.Half


def bits_at(low: int) -> int:
    return PRECISIONS[low > 2**40]


def holds_on(relation: Relation, case: Case, lows: Mapping[str, int], high: int | None, budget: Budget) -> bool:
    """Whether the sides are shown to be defined and so related on a `Region`, whose variables go in this order."""
    with precision(bits := bits_at(max(lows.values()))):
        region, enclose = Region(list(lows.values()), high, budget), Enclosing(bits)
        for order in _ORDERS:
            with suppress(NoEnclosure):
                gap = expansion(relation.gap, case, list(lows), Expansion(region, order, []), enclose)
                if not gap.terms:
                    return relation.allows(0)
                if relation.sign != "=" and gap.is_positive(strictly=relation.sign == "<"):
                    return True
                if not next(iter(gap.terms.values())).ball.contains(0):  # a higher order helps only where terms cancel
                    return False
    return False


def expansion(tree: Tree, case: Case, names: list[str], zero: Expansion, enclose: Enclosing) -> Expansion:
    """The tree must be one from `real_forms`. `zero` gives the region and the order."""
    values = values_of(case)

    def is_fixed(node: Tree) -> bool:
        return terms.names(node).isdisjoint(names)

    def fixed(node: Tree) -> Number:
        ball = enclose(node, values)
        with suppress(NoClosedForm):
            return normal(ball, exact(node, values))
        return number(ball)

    def expand(node: Tree) -> Expansion:
        zero.region.budget.spend(3)
        name, *parts = node
        if is_fixed(node):
            return zero + fixed(node)
        if name == "symbol":
            return zero.like([(zero.region.variable(names.index(parts[0])), fraction(1))])
        x = expand(parts[0])
        if name in ("+", "*"):
            return (sum if name == "+" else math.prod)(map(expand, parts[1:]), start=x)  # type: ignore[operator]
        if name in terms.EXTREMES:
            return reduce(partial(_extreme, terms.EXTREMES[name]), map(expand, parts[1:]), x)
        if name == "^":
            return x.power(fixed(parts[1])) if is_fixed(parts[1]) else (x.log() * expand(parts[1])).exp()
        if name == "binomial":
            count = int(exact(parts[1], values))
            factors = ((x - j) * sp.Rational(1, j + 1) for j in range(count))
            return math.prod(factors, start=zero + int(count >= 0))
        if name == "!" and x.is_positive(strictly=False):
            return _function("gamma", x + 1)
        if name == "abs":
            return _extreme(1, x, -x)
        if name in FUNCTIONS:
            return _function(name, x)
        raise NoEnclosure(f"{name} has no expansion")

    return expand(tree)


def _extreme(sign: int, a: Expansion, b: Expansion) -> Expansion:
    for one, other in ((a, b), (b, a)):
        if ((one - other) * sign).is_positive(strictly=False):
            return one
    return a.either(b)


def _function(name: str, x: Expansion) -> Expansion:
    if name in ("exp", "log"):
        return getattr(x, name)()
    if not any(x.region.size(monomial) > x.region.size(ONE) for monomial in x.terms):
        with suppress(NoEnclosure):
            return _near_a_point(name, x)
    with suppress(NoEnclosure):
        if name in _FAR and x.is_positive():
            return _FAR[name](x)
        if name in _FAR and name in _PARITY and (-x).is_positive():
            return _FAR[name](-x) * _PARITY[name]
    if name in _BOUNDS:
        return x.lifted(Number(arb(0, _BOUNDS[name])))
    if name in ("sinh", "cosh"):
        return _FAR[name](x)
    return x.lifted(Number(FUNCTIONS[name].ball(x.span())))


def _near_a_point(name: str, x: Expansion) -> Expansion:
    function, (c, rest) = FUNCTIONS[name], x.split()

    def series(point: Ball) -> list[Ball]:
        if not (function.entire or point > 0):
            raise NoEnclosure("the function may not be smooth")
        found = function.series(arb_series([point, 1], prec=x.order + 1))
        return [arb(found[j]) for j in range(x.order + 1)]

    value = applied(name, function.ball(c.ball), c)
    return rest.taylor([value, *map(number, series(c.ball)[1:-1])], lambda t: series(c.ball + t)[-1])


def _loggamma(x: Expansion) -> Expansion:
    """Stirling's series. For x > 0 the remainder lies between 0 and the first term left out, by Binet."""
    reciprocal, count = x.power(fraction(-1)), x.order // 2 + 1
    *series, last = (fraction(sp.bernoulli(2 * j) / (2 * j * (2 * j - 1))) for j in range(1, count + 1))
    found, square = x.lifted(Number(last.ball.union(0))), reciprocal * reciprocal
    for c in reversed(series):
        found = found * square + c
    return (x - _HALF) * x.log() - x + normal((2 * arb.pi()).log() / 2, sp.log(2 * sp.pi) / 2) + found * reciprocal


def _erf(x: Expansion) -> Expansion:
    """erfc(x) = exp(-x^2) (1 - t / (2 x^2)) / (x sqrt(pi)) with t in [0, 1], for x > 0, by parts."""
    reciprocal, scale = x.power(fraction(-1)), number(1 / arb.pi().sqrt(), 1 / sp.sqrt(sp.pi))
    return (-x * x).exp() * reciprocal * (reciprocal * reciprocal * Number(arb(0).union(0.5)) - 1) * scale + 1


def _tanh(x: Expansion) -> Expansion:
    return ((x * 2).exp() + 1).power(fraction(-1)) * -2 + 1


_FAR: dict[str, Callable[[Expansion], Expansion]] = {  # for a positive argument
    "gamma": lambda x: _loggamma(x).exp(),
    "loggamma": _loggamma,
    "sinh": lambda x: (x.exp() - (-x).exp()) * _HALF,
    "cosh": lambda x: (x.exp() + (-x).exp()) * _HALF,
    "tanh": _tanh,
    "asinh": lambda x: (x + (x * x + 1).power(fraction(_HALF))).log(),
    "atan": lambda x: -_near_a_point("atan", x.power(fraction(-1))) + number(arb.pi() / 2, sp.pi / 2),
    "erf": _erf,
}
_PARITY = {"sinh": -1, "cosh": 1, "tanh": -1, "asinh": -1, "atan": -1, "erf": -1}
_BOUNDS = {"sin": 1, "cos": 1, "tanh": 1, "erf": 1, "atan": 1.5708}
