"""Formulas in ball arithmetic: values that are enclosed, and a proved bound on their growth."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import acb, arb, ctx, fmpq

from spherenets.activations.formulas.catalogue import T

Ball = Any  # flint.arb or flint.acb
SERIES_LENGTH = 10  # terms; certificates depend on it
_lock = threading.RLock()
_METHODS = (sp.exp, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.erf)


class NoEnclosure(ValueError):
    """The formula is outside what ball arithmetic can enclose here."""


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """FLINT's precision and its cap on a series belong to the process, so threads take turns and restore both."""
    with _lock, ctx.workprec(bits):
        before, ctx.cap = ctx.cap, SERIES_LENGTH
        try:
            yield
        finally:
            ctx.cap = before


def constant(number: sp.Expr) -> Ball:
    """A real ball around an exact SymPy number."""
    if number.is_Rational:
        return arb(fmpq(number.p, number.q))
    if number in (sp.pi, sp.E):
        return arb.pi() if number == sp.pi else arb(1).exp()
    if isinstance(number, sp.CRootOf):
        width = sp.Rational(1, 2**ctx.prec)
        return constant(number.eval_rational(dx=width)) + arb(0, constant(2 * width).upper())
    if number.is_Atom:
        raise NoEnclosure(f"{number} has no enclosure")
    return _operation(number, [ball_function(part) for part in number.args], True)(acb(0)).real


def sign_of(number: sp.Expr) -> int:
    """The sign of an exact number, proved. SymPy's own comparisons rest on floating evaluation."""
    for bits in (128, 4096):
        with precision(bits):
            ball = constant(number)
        if ball > 0 or ball < 0 or ball.is_zero():
            return (ball > 0) - (ball < 0)
        number = sp.expand(number)
    raise NoEnclosure(f"the sign of {number} cannot be decided")


def misread_constant(formula: sp.Expr) -> sp.Expr | None:
    """A constant in `formula` to which SymPy gives an unproved sign, as 0 to log(1 + 10^-10). It simplifies by them."""
    for node in sp.postorder_traversal(formula):
        part = node.func(*(x for x in node.args if x.is_number)) if node.is_Add or node.is_Mul else node
        if isinstance(part, sp.Expr) and part.is_number and part.args and (guess := part.evalf(2)).is_comparable:
            with suppress(NoEnclosure), precision(4096):
                ball = constant(part)
                if not (ball > 0 if guess > 0 else ball < 0 if guess < 0 else ball.is_zero()):
                    return part
    return None


def ball_function(formula: sp.Basic, analytic: bool = True) -> Callable[[Ball], Ball]:
    """`formula` on complex balls, at the precision now in force.

    With `analytic` the result is NaN unless one analytic branch holds on the whole ball. Without it the ball
    must be real, and the result covers every branch.
    """
    if formula == T:
        return lambda z: z
    if not formula.has(T):
        value = acb(constant(formula))
        return lambda z: value
    if isinstance(formula, sp.Piecewise):
        (first, test), *rest = formula.args
        tests = test.args if isinstance(test, sp.And | sp.Or) else [test]
        if not rest or not all(part.is_Relational for part in tests):
            raise NoEnclosure(f"the conditions of {formula} are too involved to enclose")
        margin = (sp.Max if isinstance(test, sp.Or) else sp.Min)(*(part.gts - part.lts for part in tests))
        switch, above, below = (ball_function(part, analytic) for part in (margin, first, sp.Piecewise(*rest)))
        return lambda z: _select(switch(z), above(z), below(z), analytic)
    return _operation(formula, [ball_function(part, analytic) for part in formula.args], analytic)


def _select(switch: Ball, above: Ball, below: Ball, analytic: bool) -> Ball:
    if switch.real > 0 or switch.real < 0:
        return above if switch.real > 0 else below
    return acb("nan") if analytic else above.union(below)


def _operation(node: sp.Basic, parts: list[Callable[[Ball], Ball]], analytic: bool) -> Callable[[Ball], Ball]:
    first = parts[0]
    if node.is_Add or node.is_Mul:
        return lambda z: reduce(add if node.is_Add else mul, [part(z) for part in parts])
    if isinstance(node, sp.Pow):
        if node.exp.is_Integer:
            return lambda z: first(z) ** int(node.exp)
        if analytic or node.exp.is_negative:
            return lambda z: first(z).pow(parts[1](z), analytic=True)
        return lambda z: (acb(abs(first(z)).upper()) ** parts[1](z)).union(acb(0))
    if isinstance(node, _METHODS):
        return lambda z: getattr(first(z), type(node).__name__)()
    if isinstance(node, sp.asin | sp.gamma) and not node.has(T):
        return lambda z: getattr(first(z), type(node).__name__)()
    if isinstance(node, sp.log):
        return lambda z: first(z).log(analytic=True)
    if isinstance(node, sp.atan):  # its cuts lie on the imaginary axis, beyond +-i
        return lambda z: u.atan() if abs((u := first(z)).imag) < 1 or abs(u.real) > 0 else acb("nan")
    if isinstance(node, sp.Abs):
        return lambda z: _select(u := first(z), u, -u, analytic)
    if isinstance(node, sp.sign | sp.Heaviside):
        return lambda z: _select(first(z), acb(1), acb(-1 if isinstance(node, sp.sign) else 0), analytic)
    if isinstance(node, sp.Max | sp.Min):
        sign = 1 if isinstance(node, sp.Max) else -1
        return lambda z: reduce(lambda u, v: _select(sign * (u - v), u, v, analytic), [part(z) for part in parts])
    raise NoEnclosure(f"{type(node).__name__} has no enclosure")


def growth(formula: sp.Expr) -> tuple[Ball, Ball]:
    """(A, B) with |formula(t)| <= A exp(B |t|) for every real t."""
    if not formula.has(T):
        return abs(constant(formula)), arb(0)
    if formula == T:
        return arb(1), arb(1)
    if isinstance(formula, sp.sin | sp.cos | sp.tanh | sp.erf | sp.sign | sp.Heaviside | sp.atan):
        at_zero = abs(constant(formula.args[1])) if isinstance(formula, sp.Heaviside) else arb(0)
        return at_zero.max(2 if isinstance(formula, sp.atan) else 1), arb(0)
    if isinstance(formula, sp.Add | sp.Max | sp.Min | sp.Abs | sp.Mul | sp.Piecewise):
        terms = [pair[0] for pair in formula.args] if isinstance(formula, sp.Piecewise) else formula.args
        sizes, rates = zip(*map(growth, terms), strict=True)
        return (reduce(mul, sizes), sum(rates)) if formula.is_Mul else (sum(sizes), reduce(arb.max, rates))
    inner = formula.args[0]
    if isinstance(formula, sp.Pow):
        if formula.exp.is_negative:
            return _positive_floor(inner) ** constant(formula.exp), arb(0)
        size, rate = growth(inner)
        return size ** constant(formula.exp), rate * constant(formula.exp)
    if isinstance(formula, sp.log):
        size, rate = growth(inner)
        return size + abs(_positive_floor(inner).log()), rate
    if isinstance(formula, sp.cosh | sp.sinh):
        return growth(sp.exp(inner) + sp.exp(-inner))
    if isinstance(formula, sp.exp):
        size, rate = arb(1), arb(0)
        for term in sp.Add.make_args(inner):
            if (slope := term / T).is_number:
                rate += abs(constant(slope))
            elif not term.is_nonpositive:
                bound, term_rate = growth(term)
                if not term_rate.is_zero():
                    raise NoEnclosure(f"no bound of the form A exp(B |t|) is known for {formula}")
                size *= bound.exp()
        return size, rate
    raise NoEnclosure(f"no bound of the form A exp(B |t|) is known for {formula}")


def _positive_floor(formula: sp.Expr) -> Ball:
    """A positive lower bound on `formula` over the whole line."""
    floor = arb(0)
    for term in sp.Add.make_args(formula):
        factor, rest = term.as_independent(T)
        if not term.has(T) or (isinstance(rest, sp.cosh) and factor.is_positive):
            floor += constant(factor)
        elif isinstance(rest, sp.sin | sp.cos | sp.tanh | sp.erf):
            floor -= abs(constant(factor))
        elif not term.is_nonnegative:
            floor = arb("nan")
    if not floor > 0:
        raise NoEnclosure(f"no positive lower bound is known for {formula}")
    return floor


def log2_size(ball: Ball) -> float:
    """About log2 of the largest modulus in a ball, for steering only."""
    size = abs(ball).upper()
    if not size.is_finite():
        return math.inf
    return -math.inf if size.is_zero() else float(size.log()) / math.log(2)
