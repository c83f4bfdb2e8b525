"""Split a formula at its kinks, exactly, into branches that have none."""

from functools import cmp_to_key
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from spherenets.activations.formulas.balls import sign_of
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import switches


class Piece(NamedTuple):
    low: sp.Expr
    high: sp.Expr
    branch: sp.Expr


def pieces(formula: sp.Expr, low: sp.Expr = -sp.oo, high: sp.Expr = sp.oo) -> list[Piece]:
    """Intervals that tile (low, high), with the branch that holds on each.

    A kink at a zero of anything but a polynomial with rational coefficients, or a linear one, stays in its branch.
    """
    for node in sp.postorder_traversal(formula):
        if not (isinstance(node, sp.Abs | sp.sign | sp.Heaviside | sp.Max | sp.Min) or node.is_Relational):
            continue
        roots = [_real_roots(switch) for switch in switches(node)]
        if not roots or any(found is None for found in roots):
            continue
        candidates = {root for found in roots for root in found or ()}
        cuts = sorted((x for x in candidates if _compare(low, x) < 0 < _compare(high, x)), key=cmp_to_key(_compare))
        return [
            piece
            for start, end in pairwise([low, *cuts, high])
            for piece in pieces(formula.xreplace({node: _branch(node, _inside(start, end))}), start, end)
        ]
    return [Piece(low, high, formula)]


def _compare(u: sp.Expr, v: sp.Expr) -> int:
    return int(sp.sign(u)) if u in (sp.oo, -sp.oo) else sign_of(u - v)


def _real_roots(switch: sp.Expr) -> list[sp.Expr] | None:
    if not switch.is_polynomial(T) or switch.free_symbols != {T}:
        return None
    polynomial = sp.Poly(switch, T)
    if polynomial.degree() <= 1:
        return [-polynomial.nth(0) / polynomial.nth(1)] if polynomial.degree() == 1 else []
    return polynomial.sqf_part().real_roots() if polynomial.domain in (sp.ZZ, sp.QQ) else None


def _inside(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    if low.is_infinite:
        return sp.S.Zero if high.is_infinite else high - 1
    return low + 1 if high.is_infinite else (low + high) / 2


def _branch(node: sp.Basic, point: sp.Expr) -> sp.Basic:
    """What `node` equals near `point`, where none of its switches changes sign."""

    def sign(switch: sp.Expr) -> int:
        return sign_of(switch.subs(T, point))

    def compare(u: sp.Expr, v: sp.Expr) -> int:
        return sign(u - v)

    if isinstance(node, sp.Abs):
        return node.args[0] if sign(node.args[0]) > 0 else -node.args[0]
    if isinstance(node, sp.Max | sp.Min):
        return (max if isinstance(node, sp.Max) else min)(node.args, key=cmp_to_key(compare))
    if node.is_Relational:
        return node.func(sign(node.lhs - node.rhs), 0)
    return node.func(sign(node.args[0]), *node.args[1:])
