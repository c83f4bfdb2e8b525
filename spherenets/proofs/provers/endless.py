"""An algebraic relation at every whole number from some point on."""

import math
from contextlib import suppress
from fractions import Fraction
from itertools import product

import sympy as sp

from spherenets.activations.formulas.balls import NoEnclosure, sign_of
from spherenets.exact.reading import DIM, NoClosedForm
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.language.functions import FUNCTIONS
from spherenets.proofs.language.quantities import QUANTITIES
from spherenets.proofs.language.sums import Unrolling
from spherenets.proofs.language.trees import Tree
from spherenets.proofs.provers import algebraic
from spherenets.proofs.provers.breaks import breaks
from spherenets.proofs.provers.exact_values import Values, exact, values_of
from spherenets.proofs.provers.one_case import Finding, Relation, Undecided, at
from spherenets.proofs.provers.positivity import nonnegative
from spherenets.proofs.provers.roots import Roots, root_bound

_NEEDS = "a range without end needs a claim made of fractions, arithmetic, fractional powers and abs"
_SEARCHED = 32  # cases tried for a counterexample, when no proof is in reach


def for_every(relation: Relation, case: Case, name: str, start: int) -> Finding:
    first = at(relation, case | {name: start})  # this also checks the quantities' arguments at their least
    if not first.holds:
        return first
    try:
        return _in_closed_form(relation, case, name, start)
    except (NoClosedForm, NoEnclosure) as cause:
        if not any(
            node[0] in QUANTITIES or node[0] == "sum" for node in terms.nodes(relation.gap)
        ):  # these may be slow
            for value in range(start + 1, start + _SEARCHED):
                with suppress(Undecided):
                    if not (finding := at(relation, case | {name: value})).holds:
                        return finding
                    continue
                break
        raise Undecided(case, cause) from None


def without_sums(relation: Relation, case: Case, name: str, start: int) -> Relation:
    unroll = Unrolling(name, case)
    relation = Relation(unroll(relation.small), relation.sign, unroll(relation.large))
    for length in unroll.lengths:
        if not (finding := _by_roots(Relation(terms.ZERO, "<=", length), case, name, start)).holds:
            raise NoClosedForm(f"a sum runs backwards at {name} = {finding.at[name]}")
    if any(exact(length, values_of(case | {name: start})) == 0 for length in unroll.lengths):
        _require_arguments(relation, case | {name: start + 1})
    return relation


def _require_arguments(relation: Relation, case: Case) -> None:
    """A closed form relies on the first case to check its arguments, but that case skips an empty sum's term."""
    replaced = [node for node in terms.nodes(relation.gap) if node[0] in QUANTITIES or node[0] == "binomial"]
    try:
        at(Relation(terms.built("*", 0, 1, *replaced), "<=", terms.ZERO), case)
    except ValueError as cause:
        raise Undecided(case, cause) from None


def _in_closed_form(relation: Relation, case: Case, name: str, start: int) -> Finding:
    summed = any(node[0] == "sum" for node in terms.nodes(relation.gap))
    relation, values = without_sums(relation, case, name, start), values_of(case) | {name: DIM}
    small, large = exact(relation.small, values), exact(relation.large, values)
    with suppress(NoClosedForm, NoEnclosure):
        require_defined(list(terms.nodes(relation.gap)), values, start)
        with suppress(NoClosedForm):
            if relation.sign != "=" and not summed:  # SymPy is slow to add many quotients
                return _by_coefficients(small, relation.sign == "<", large, case, name, start)
        if relation.sign != "<" and algebraic.is_identity(large - small):
            return Finding(True, case, {"difference": "0"})
    return _by_roots(relation, case, name, start)


def _by_coefficients(small: sp.Expr, strict: bool, large: sp.Expr, case: Case, name: str, start: int) -> Finding:
    pairs = product(small.args if small.func == sp.Max else [small], large.args if large.func == sp.Min else [large])
    signs = [nonnegative(high - low, start, strict) for low, high in pairs]
    failures = [sign.failure for sign in signs if sign.failure is not None]
    where = case | {name: min(failures)} if failures else case
    return Finding(not failures, where, {"differences": [sign.evidence for sign in signs]})


def _by_roots(relation: Relation, case: Case, name: str, start: int) -> Finding:
    """Nothing changes between two breaks, so it is enough to try the start and the whole numbers next to a break."""
    values = values_of(case)
    try:
        polynomials, _ = breaks(relation, name, values)
        end = max(start, *map(root_bound, polynomials)) + 1
        roots = Roots(polynomials, Fraction(start), Fraction(end))
    except NoClosedForm as cause:
        raise NoClosedForm(f"{_NEEDS}, within limits of size, but {cause}") from None
    spans = [(x, x) for x in roots.rational[:-1]] + [roots.narrowed(span, Fraction(1, 2)) for span in roots.irrational]
    points = sorted({start} | {value for a, b in spans for value in range(math.floor(a), math.floor(b) + 2)})
    small, large = (_without_quantities(side, name, values) for side in (relation.small, relation.large))
    tried = []
    for point in points:
        try:
            finding = at(Relation(small, relation.sign, large), case | {name: point})
        except ValueError as cause:  # a dimension past the library's limit
            raise Undecided(case | {name: point}, cause) from None
        if not finding.holds:
            return finding
        tried.append({"point": str(point)} | finding.evidence)
    return Finding(True, case, {"next_to_roots": tried})


def _without_quantities(tree: Tree, name: str, values: Values) -> Tree:
    """A closed form in the dimension serves at any size. It must not replace an argument that may be undefined."""
    if tree[0] in QUANTITIES and name in terms.names(tree):
        moving = [node for part in terms.branches(tree) for node in terms.nodes(part) if name in terms.names(node)]
        if any(node[0] not in ("symbol", "+", "*") for node in moving):
            return tree
        with suppress(ValueError):
            closed = terms.tree_of(exact(tree, {**values, name: DIM}))
            if not any(node[0] in terms.EXTREMES for node in terms.nodes(closed)):  # as stored evidence was found
                return terms.substituted(closed, DIM.name, ["symbol", name])
    return terms.mapped(lambda part: _without_quantities(part, name, values), tree)


def require_defined(nodes: list[Tree], values: Values, start: int) -> None:
    """Cancelling a common factor must not hide a case where a side is undefined."""
    for node in nodes:
        power = exact(node[2], values) if node[0] == "^" else sp.S.One
        if node[0] == "!" or (node[0] in FUNCTIONS and not FUNCTIONS[node[0]].entire) or not power.is_Integer:
            if (inner := exact(node[1], values)).is_number and sign_of(inner) > 0:
                continue
            if (failure := nonnegative(inner, start, strict=True).failure) is not None:
                raise NoClosedForm(
                    f"the argument of a logarithm, a power or a gamma function is not positive at {failure}"
                )
        elif power.is_negative:
            if (inner := exact(node[1], values)).is_number and sign_of(inner) != 0:
                continue
            if (failure := nonnegative(inner**2, start, strict=True).failure) is not None:
                raise NoClosedForm(f"a denominator vanishes at {failure}")
