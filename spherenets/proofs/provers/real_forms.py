"""A relation between functions of real variables that agrees with a claim at its whole numbers."""

import math
from collections.abc import Mapping
from itertools import product

import sympy as sp

from spherenets.exact.closed_forms import high_eigenvalue
from spherenets.exact.reading import DIM, NoClosedForm, formula_of
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.language.quantities import QUANTITIES
from spherenets.proofs.language.sums import Unrolling
from spherenets.proofs.language.trees import Tree, built
from spherenets.proofs.provers.endless import without_sums
from spherenets.proofs.provers.exact_values import exact, factor_count, values_of
from spherenets.proofs.provers.one_case import Relation

_MAX_FACTORS = 64
_DIM, _DEGREE = sp.Symbol("the dimension"), sp.Symbol("the degree")  # no symbol of a claim has a space


def real_forms(relation: Relation, case: Case, starts: Mapping[str, int]) -> dict[tuple[int, ...], Relation]:
    """A form for each choice of the parities of the symbols in `starts`. Wherever it is defined, it is the claim.

    It has no sums, and those symbols are in no quantity and in no lower argument of a binomial coefficient.
    """
    if len(starts) == 1:
        relation = without_sums(relation, case, *next(iter(starts.items())))
    else:
        limits = [end for node in terms.nodes(relation.gap) if node[0] == "sum" for end in node[2:4]]
        if any(terms.names(end) & starts.keys() for end in limits):
            raise NoClosedForm("with several ranges without end, none of them may be in a limit of a sum")
        unroll = Unrolling("", case)
        relation = Relation(unroll(relation.small), relation.sign, unroll(relation.large))
    forms = {}
    for choice in product((0, 1), repeat=len(starts)):
        small, large = (_form(side, case, dict(zip(starts, choice, strict=True))) for side in relation[::2])
        forms[choice] = Relation(small, relation.sign, large)
    return forms


def distinct(forms: Mapping[tuple[int, ...], Relation]) -> list[Relation]:
    return list({str(form): form for form in forms.values()}.values())


def _form(tree: Tree, case: Case, parities: dict[str, int]) -> Tree:
    def moving(part: Tree) -> set[str]:
        return terms.names(part) & parities.keys()

    if not (names := moving(tree)):
        return tree
    values = values_of(case)
    if tree[0] == "lam" and moving(tree[3]):
        return _eigenvalue(tree, {**case, **parities}, whole_dim=not moving(tree[2]))
    if tree[0] in QUANTITIES:
        name = min(names)
        closed = exact(tree, values | {other: DIM if other == name else sp.Dummy() for other in names})
        if any(moving(part) and part != ["symbol", name] for part in terms.branches(tree)):
            raise NoClosedForm("a dimension that ranges without end must be the symbol itself")
        return terms.substituted(_tree(closed, tree), DIM.name, ["symbol", name])
    if tree[0] == "binomial" and factor_count(None, DIM if moving(tree[2]) else exact(tree[2], values)) > _MAX_FACTORS:
        raise NoClosedForm(f"a binomial coefficient may have {_MAX_FACTORS} factors at most here")
    if tree[0] == "^" and not moving(tree[1]) and all(node[0] in terms.IN_LIMITS for node in terms.nodes(tree[1])):
        base = exact(tree[1], values)
        if base.is_Rational and base < 0:
            return built(
                "*", (-1) ** _parity(tree[2], {**case, **parities}), built("^", built("abs", tree[1]), tree[2])
            )
    return terms.mapped(lambda part: _form(part, case, parities), tree)


def _eigenvalue(node: Tree, values: Case, whole_dim: bool) -> Tree:
    _, activation, dim, degree = node
    if not whole_dim:
        _parity(dim, values)
    closed, above = high_eigenvalue(formula_of(activation), _DIM, _DEGREE, _parity(degree, values))
    tree = terms.substituted(terms.substituted(_tree(closed, node), _DIM.name, dim), _DEGREE.name, degree)
    # These are 0, and leave the form undefined wherever it might not be the eigenvalue.
    guards = [built("*", 0, built("log", built("+", part, -least))) for part, least in ((degree, above), (dim, 1))]
    return ["+", tree, *guards]


def _tree(closed: sp.Expr, node: Tree) -> Tree:
    try:
        return terms.tree_of(closed)
    except ValueError:
        raise NoClosedForm(f"the closed form of {terms.shown(node)} is beyond the language of claims") from None


def _parity(tree: Tree, values: Case) -> int:
    """Of a polynomial with whole coefficients, which is whole, and whose parity follows from those of its symbols."""
    name, *parts = tree
    if name == "symbol":
        return int(values[parts[0]]) % 2
    if name == "number" and (value := terms.number(parts[0])).is_Integer:
        return int(value) % 2
    if name in ("+", "*"):
        found = [_parity(part, values) for part in parts]
        return (sum(found) if name == "+" else math.prod(found)) % 2
    if name == "^" and parts[1][0] == "number" and (power := terms.number(parts[1][1])).is_Integer and power > 0:
        return _parity(parts[0], values)
    raise NoClosedForm(
        "a degree, its dimension, or the power of a negative number must be a polynomial with whole coefficients to "
        "range without end"
    )
