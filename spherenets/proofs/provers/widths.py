"""WF_2 over widths without end. Where a relation is monotone in it, a proved rate may stand in its place."""

import math
from itertools import pairwise

import sympy as sp

from spherenets.exact.rates.known import known_rates
from spherenets.exact.rates.power import Side
from spherenets.exact.reading import NoClosedForm, formula_of
from spherenets.networks.laws import exact_readout
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.language.trees import Tree
from spherenets.proofs.provers.exact_values import exact, values_of
from spherenets.proofs.provers.one_case import Finding, Relation, Undecided, at
from spherenets.proofs.provers.unbounded import for_all

_SINGLE_WIDTHS = (0, 1, 128)  # that are tried before the rate takes over
_CEILING: Tree = ["number", "1"]  # by independent draws: each activation with a rate has E sigma^2 <= 1 / 2


def _has_width(tree: Tree, name: str) -> bool:
    return any(node[0] == "WF_2" and node[4] == ["symbol", name] for node in terms.nodes(tree))


def is_over_widths(relation: Relation, starts: dict[str, int]) -> bool:
    return relation.sign != "=" and len(starts) == 1 and _has_width(relation.gap, *starts)


def by_rates(relation: Relation, case: Case, starts: dict[str, int]) -> Finding:
    [(name, start)] = starts.items()
    for done, count in pairwise(_SINGLE_WIDTHS):
        for width in range(start + done, start + count):
            if not (finding := at(relation, case | {name: width})).holds:
                return finding
        width = start + count
        try:
            small, large = (_bounded(side, up, case, name) for side, up in ((relation.small, 1), (relation.large, -1)))
        except NoClosedForm as cause:
            raise Undecided(case, cause) from None
        if (finding := for_all(Relation(small, relation.sign, large), case, {name: width})).holds:
            return Finding(True, case, {"singly below": width, "by the proved rate": finding.evidence})
    raise Undecided(
        case,
        f"from {name} = {width} on, only the rate that is proved for every width is used, and at {name} = "
        f"{finding.at[name]} it does not imply the claim",
    )


def _bounded(tree: Tree, direction: int, case: Case, name: str) -> Tree:
    """At least the tree if `direction` is 1, and at most the tree if it is -1, from the width 2 on."""
    kind, parts = tree[0], terms.branches(tree)
    varying = [part for part in parts if _has_width(part, name)]
    if not _has_width(tree, name):
        return tree
    if kind == "WF_2" and name not in terms.names(parts[0]):
        dim = int(exact(parts[0], values_of(case)))
        lowers, upper = known_rates(formula_of(tree[1]), dim, exact_readout(tree[2]))
        if direction > 0:
            return ["min", _tree(upper, name), _CEILING]
        return ["max", *(_tree(side, name) for side in lowers), terms.ZERO]
    if kind == "+":
        return terms.mapped(lambda part: _bounded(part, direction, case, name), tree)
    if kind == "^" and parts[0][0] == "WF_2" and parts[1][0] == "number" and terms.number(parts[1][1]) > 0:
        return ["^", _bounded(parts[0], direction, case, name), parts[1]]
    if kind == "*" and len(varying) == 1:
        others = [part for part in parts if part is not varying[0]]
        if all(signs := [_sign(part, name) for part in others]):
            return ["*", _bounded(varying[0], direction * math.prod(signs), case, name), *others]
    raise NoClosedForm("a distance over widths without end may only be added, scaled, and raised to a positive power")


def _sign(tree: Tree, name: str) -> int:
    """From the width 2 on, by its form. It is 0 if the form does not tell."""
    if tree[0] == "number":
        return int(sp.sign(terms.number(tree[1])))
    if tree in (["symbol", name], ["log", ["symbol", name]], ["pi"], ["e"]):
        return 1
    return int(tree[0] == "^" and _sign(tree[1], name) > 0)


def _tree(side: Side, name: str) -> Tree:
    width: Tree = ["symbol", name]
    factors = [["number", str(side.constant)], ["^", width, ["number", str(-side.exponent)]]]
    return ["*", *factors, *[["log", width]] * side.logarithm]
