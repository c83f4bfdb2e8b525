"""The points where an algebraic claim in one variable can change its truth, or stop being defined."""

from typing import Any

import sympy as sp

from spherenets.exact.reading import DIM, NoClosedForm
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.functions import FUNCTIONS
from spherenets.proofs.language.trees import Tree
from spherenets.proofs.provers import algebraic
from spherenets.proofs.provers.exact_values import Values, exact
from spherenets.proofs.provers.one_case import Relation


def breaks(relation: Relation, name: str, values: Values) -> tuple[list[Any], list[Tree]]:
    """(polynomials, denominators) of a relation without sums.

    Between two neighbouring roots of the polynomials, each base of a root or a quotient has one sign. So if the sides
    are defined at one point there, they are defined and continuous at all, and their difference has one sign.
    """
    values = {**values, name: DIM}
    bases, denominators = [], []
    for node in terms.nodes(relation.gap):
        if node[0] not in ("^", "!", *FUNCTIONS) or name not in terms.names(node):
            continue
        if node[0] != "^" or name in terms.names(node[2]) or not (power := exact(node[2], values)).is_Rational:
            raise NoClosedForm(f"it contains {terms.shown(node)}")
        bases += [node[1]] * bool(power < 0 or not power.is_Integer)
        denominators += [node[1]] * bool(power < 0)
    functions = {exact(tree, values) for tree in (relation.gap, *bases)}
    powers = {power for f in functions for power in f.atoms(sp.Pow) if power.has(DIM)}  # closed forms have poles too
    functions |= {power.base for power in powers if not (power.exp.is_Integer and power.exp > 0)}
    return [algebraic.critical(f) for f in sorted(functions, key=sp.default_sort_key)], denominators
