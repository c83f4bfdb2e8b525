"""Taylor coefficients of a tree in one real variable, in ball arithmetic."""

import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb, arb_series

from spherenets.activations.formulas.balls import SERIES_LENGTH, Ball, NoEnclosure
from spherenets.exact.reading import DIM
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.functions import FUNCTIONS
from spherenets.proofs.language.trees import Tree
from spherenets.proofs.provers.enclosing import Enclosing
from spherenets.proofs.provers.exact_values import MAX_FACTORS, exact
from spherenets.proofs.provers.one_case import Relation, Undecided, at

_MAX_NODES = 2000  # of a derivative


def coefficients(tree: Tree, name: str, point: Ball, values: Mapping[str, Any], enclose: Enclosing) -> list[Ball]:
    """f^(j)(x) / j! for j = 0, 1, .. and every x in `point`. A NoEnclosure says that f may not be smooth there."""

    def series(node: Tree) -> Any:
        kind, *parts = node
        if name not in terms.names(node):
            return arb_series([enclose(node, values)], prec=SERIES_LENGTH)
        if kind == "symbol":
            return arb_series([point, 1], prec=SERIES_LENGTH)
        first = series(parts[0])
        if kind in ("+", "*"):
            return (sum if kind == "+" else math.prod)(map(series, parts[1:]), start=first)  # type: ignore[operator]
        if kind in FUNCTIONS and (FUNCTIONS[kind].entire or first[0] > 0):
            return FUNCTIONS[kind].series(first)
        if kind in terms.EXTREMES:
            options = [first, *map(series, parts[1:])]
            for one in options:
                if all(one is other or terms.EXTREMES[kind] * (one[0] - other[0]) > 0 for other in options):
                    return one
        if kind == "binomial" and 0 < (count := int(exact(parts[1], values))) <= MAX_FACTORS:
            return math.prod((first - j) / (j + 1) for j in range(count))
        positive, negative = first[0] > 0, first[0] < 0
        if kind == "^" and name not in terms.names(parts[1]):
            power = enclose(parts[1], values)
            if power.is_exact() and power.is_integer() and abs(power) < 2**30 and (power >= 0 or positive or negative):
                return _power(first if power >= 0 else first.inv(), abs(int(power.unique_fmpz())))
        if kind == "abs" and (positive or negative):
            return first if positive else -first
        if kind in ("^", "root") and positive:
            return (first.log() * series(parts[1])).exp()
        if kind == "!" and positive:
            return (first + 1).gamma()
        raise NoEnclosure("the function may not be smooth")

    found = series(tree)
    listed = [arb(found[j]) for j in range(min(found.prec, SERIES_LENGTH))]
    if not listed or not all(c.is_finite() for c in listed):
        raise NoEnclosure("a derivative has no finite ball")
    return listed


@lru_cache(maxsize=256)
def is_flat(function: sp.Expr, point: Fraction, order: int) -> bool:
    """Whether f^(order)(point) is proved to be 0, for f smooth there. A ball around e - e cannot show it."""
    with suppress(ValueError, Undecided):
        for _ in range(order):
            if sum(1 for _ in terms.nodes(terms.tree_of(function))) > _MAX_NODES:
                return False
            function = function.diff(DIM)
        return at(Relation(terms.tree_of(function), "=", terms.ZERO), {DIM.name: point}).holds
    return False


def _power(base: Any, exponent: int) -> Any:
    found = arb_series([1], prec=SERIES_LENGTH)
    for digit in bin(exponent)[2:]:
        found = found * found * base if digit == "1" else found * found
    return found
