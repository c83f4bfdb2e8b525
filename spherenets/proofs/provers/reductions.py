"""Claims that follow from simpler ones over the same ranges, which `decide` takes."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import sympy as sp

from spherenets.exact.reading import DIM, NoClosedForm
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.language.trees import ZERO, Tree, built
from spherenets.proofs.provers.exact_values import exact, values_of
from spherenets.proofs.provers.one_case import Finding, Relation, Undecided

Decide = Callable[[Relation], Finding]
_MAX_SLOPE = 8


def _holds(decide: Decide, relation: Relation) -> bool:
    with suppress(Undecided):
        return decide(relation).holds
    return False


def holds_by_branches(relation: Relation, decide: Decide) -> bool:
    """Max(a, b) <= c if both are, and Min(a, b) <= c if one is and the other is defined. Likewise on the large side."""
    for side, every, some in (("small", "max", "min"), ("large", "min", "max")):
        name, *parts = tree = getattr(relation, side)
        if name in terms.EXTREMES and relation.sign != "=":
            found = (_holds(decide, relation._replace(**{side: part})) for part in parts)
            defined = Relation(built("*", 0, tree), "<", ["number", "1"])
            if (name == every and all(found)) or (name == some and any(found) and _holds(decide, defined)):
                return True
    return False


def is_monotone(relation: Relation, case: Case, name: str, decide: Decide) -> bool:
    """Whether both sides are positive products, and large / small does not fall when `name` grows by one.

    For an equality it must stay the same. Then, by induction, the claim fails only if it fails at the first value of
    `name`. This is tried where a factor is a gamma function or a factorial, whose steps are polynomials.
    """
    if not any(node[0] in ("gamma", "!") and name in terms.names(node) for node in terms.nodes(relation.gap)):
        return False
    needs: list[Relation] = []
    with suppress(NoClosedForm):
        small, large = (built("*", 1, 1, *_steps(side, case, name, needs)) for side in relation[::2])
        needs.append(Relation(small, "=" if relation.sign == "=" else "<=", large))
        return all(_holds(decide, need) for need in reversed({str(need): need for need in needs}.values()))
    return False


def _steps(tree: Tree, case: Case, name: str, needs: list[Relation]) -> Iterator[Tree]:
    """Factors of f(name + 1) / f(name). `needs` gains what makes f positive."""
    kind, *parts = tree
    if kind == "*":
        for part in parts:
            yield from _steps(part, case, name, needs)
    elif kind == "^" and parts[1][0] == "number":
        yield from (["^", step, parts[1]] for step in _steps(parts[0], case, name, needs))
    elif kind in ("gamma", "!"):
        needs.append(Relation(ZERO, "<" if kind == "gamma" else "<=", parts[0]))
        if not 0 <= (slope := _slope(parts[0], case, name)) <= _MAX_SLOPE:
            raise NoClosedForm("the argument of a gamma function falls, or rises too fast")
        yield from (built("+", parts[0], j + (kind == "!")) for j in range(slope))
    elif kind in ("^", "exp") and name in terms.names(parts[-1]):
        base = parts[0] if kind == "^" else ["e"]
        if name in terms.names(base):
            raise NoClosedForm("both a base and its exponent move")
        needs.append(Relation(ZERO, "<", base))
        yield built("^", base, _slope(parts[-1], case, name))
    elif name in terms.names(tree) and any(node[0] in ("gamma", "!", "sum") for node in terms.nodes(tree)):
        raise NoClosedForm("a side is not a product")
    else:
        needs.append(Relation(ZERO, "<", tree))
        if name in terms.names(tree):
            yield terms.substituted(tree, name, built("+", ["symbol", name], 1))
            yield built("^", tree, -1)


def _slope(tree: Tree, case: Case, name: str) -> int:
    """The whole number by which a polynomial grows with each step of `name`."""
    if all(node[0] in ("number", "symbol", "+", "*") for node in terms.nodes(tree)):
        others = {other: sp.Dummy() for other in terms.names(tree)} | values_of(case)
        before, after = (exact(tree, others | {name: x}) for x in (DIM, DIM + 1))
        if (slope := (after - before).expand()).is_Integer:
            return int(slope)
    raise NoClosedForm("a step is not a whole number")
