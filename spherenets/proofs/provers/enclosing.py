"""A ball around the value of a tree."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial, reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import acb, arb

from spherenets.activations.formulas.balls import Ball, NoEnclosure, constant
from spherenets.exact.reading import NoClosedForm
from spherenets.proofs.language import sums
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.functions import FUNCTIONS
from spherenets.proofs.language.quantities import QUANTITIES
from spherenets.proofs.language.trees import Tree
from spherenets.proofs.provers.exact_values import exact, factor_count

PRECISIONS = (128, 320, 800)
_MAX_FACTORS = 10**6


class NotFinite(NoEnclosure):
    """An operation has no finite ball, although its operands have."""

    def __init__(self, node: Tree, operands: list[Ball], values: Mapping[str, Any]) -> None:
        self.node, self.operands, self.values = node, operands, values


class Enclosing:
    """Encloses trees at `bits`, which must be the precision in force. A symbol's value is a fraction or a ball.

    `quantities` keeps the ball of each quantity met, under its name and arguments. Beside the operations of a claim
    there is ["root", base, exponent], a positive power of a base that is known not to be negative.
    """

    def __init__(self, bits: int, quantities: Mapping[tuple[Any, ...], Ball] | None = None) -> None:
        self.bits, self.quantities = bits, dict(quantities or {})

    def __call__(self, tree: Tree, values: Mapping[str, Any]) -> Ball:
        name, *parts = tree
        if name == "symbol":
            return value if isinstance(value := values[parts[0]], arb) else constant(value)
        if name == "number" or name in terms.CONSTANTS:
            return constant(terms.expression(tree))
        if name == "sum":
            cases = ({**values, parts[0]: sp.Integer(index)} for index in sums.indices(tree, values))
            return sum((self(parts[3], case) for case in cases), arb(0))
        operands = [self(part, values) for part in terms.branches(tree)]
        if name in QUANTITIES:
            found = self._quantity(tree, values)
        elif name == "binomial":
            found = _binomial(operands[0], exact(parts[1], values))
        elif not (found := _operation(name, operands)).is_finite():
            if name == "^" and parts[0][0] in QUANTITIES and QUANTITIES[parts[0][0]].bracketed:
                found = _operation("root", operands)
            elif self.bits == PRECISIONS[-1]:  # no precision shows that 1/3 - 1/3 is 0, or that 3 (1/3) is whole
                operands = [_sharpened(part, values, ball) for part, ball in zip(parts, operands, strict=True)]
                found = _operation(name, operands)
        if not found.is_finite():
            raise NotFinite(tree, operands, values)  # or nan^0 would be 1, and 1 / (1 / 0) a degree
        return found

    @property
    def distances(self) -> dict[tuple[Any, ...], Ball]:
        return {key: ball for key, ball in self.quantities.items() if QUANTITIES[key[0]].bracketed}

    def pinned(self) -> "Enclosing":
        """With each distance at one point of its bracket, what is left of a ball's width has other causes."""
        return Enclosing(self.bits, self.quantities | {key: ball.mid() for key, ball in self.distances.items()})

    def _quantity(self, node: Tree, values: Mapping[str, Any]) -> Ball:
        quantity = QUANTITIES[node[0]]
        key = (*node[: quantity.labels + 1], *(exact(part, values) for part in terms.branches(node)))
        if key not in self.quantities:
            found = quantity.ball(self.bits, *key[1:]) if quantity.ball else constant(exact(node, values))
            self.quantities[key] = found
        return self.quantities[key]


def _sharpened(tree: Tree, values: Mapping[str, Any], ball: Ball) -> Ball:
    with suppress(NoClosedForm):
        if (value := sp.expand(exact(tree, values))).is_Rational:
            return constant(value)
    return ball


def _binomial(top: Ball, bottom: sp.Expr) -> Ball:
    whole = top.is_exact() and top.is_integer() and abs(top) < 2**4096
    count = factor_count(sp.Integer(int(top.unique_fmpz())) if whole else None, bottom)
    if count > _MAX_FACTORS:
        raise NoEnclosure(f"a binomial coefficient may have {_MAX_FACTORS:,} factors at most")
    if count < 0:
        return arb(0)
    return (-1) ** count * (count - 1 - top).bin(count) if top < 0 else top.bin(count)


def _operation(name: str, operands: list[Ball]) -> Ball:
    first, *others = operands
    if name in ("+", "*"):
        return reduce(add if name == "+" else mul, others, first)
    if name == "root" and others[0] > 0 and not first > 0:
        return (abs(first).upper() ** others[0]).union(0)
    if name in ("^", "root"):
        (exponent,) = others
        whole = exponent.is_exact() and exponent.is_integer()
        return (acb(first) ** exponent.unique_fmpz()).real if whole else first**exponent  # arb's power fails around 0
    if name == "!":
        return first.fac() if first >= 0 else arb("nan")
    if name in terms.EXTREMES:
        return reduce(partial(_extreme, name), operands)
    return abs(first) if name == "abs" else FUNCTIONS[name].ball(first)


def _extreme(name: str, a: Ball, b: Ball) -> Ball:
    """Where the order is known, an exact ball stays exact."""
    if a <= b or b <= a:
        return a if (a <= b) == (name == "min") else b
    return getattr(a, name)(b)
