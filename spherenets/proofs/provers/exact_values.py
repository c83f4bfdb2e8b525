"""The exact value of a tree, in SymPy."""

import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache, partial, reduce

import sympy as sp
from flint import fmpq

from spherenets.activations.formulas.balls import NoEnclosure, sign_of
from spherenets.exact.reading import NoClosedForm
from spherenets.proofs.language import sums
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.language.quantities import QUANTITIES
from spherenets.proofs.language.trees import OPERATIONS, Tree

Values = Mapping[str, sp.Expr]
SEALED = sp.Function("sealed")  # of a number that SymPy must not evaluate
MAX_FACTORS = 500  # of a binomial coefficient whose top is not a fraction
_MAX_EXTREME = 500  # operations


def values_of(case: Case) -> dict[str, sp.Expr]:
    return {name: sp.Rational(value.numerator, value.denominator) for name, value in case.items()}


def fraction_text(value: Fraction | sp.Rational) -> str:
    """Python refuses to print an integer of more than 4300 digits."""
    return str(fmpq(int(value.numerator), int(value.denominator)))


def exact(tree: Tree, values: Values) -> sp.Expr:
    """The tree with `values` for its symbols, and closed forms for its quantities.

    Cancelling may hide that it is undefined, so the caller must rule that out.
    """
    name, *parts = tree
    if name == "symbol":
        return values[parts[0]]
    if name == "number" or name in terms.CONSTANTS:
        return terms.expression(tree)
    if name == "sum":
        return _sum(tree, values)
    arguments = [exact(part, values) for part in terms.branches(tree)]
    if name in QUANTITIES:
        return _closed_form(name, *parts[: QUANTITIES[name].labels], *arguments)
    if name == "binomial":
        return _binomial(*arguments)
    if name in terms.EXTREMES:
        return reduce(partial(_extreme, terms.EXTREMES[name]), arguments)
    terms.require_writable(name, arguments)
    if name in ("^", "log", "!", "gamma", "loggamma") and _is_pole(name, *arguments):
        raise NoClosedForm(f"{terms.shown(tree)} is undefined")
    if name in ("+", "*") or (name == "^" and arguments[1].is_Integer):
        return OPERATIONS[name](*arguments)
    if name == "abs":
        return _absolute(*arguments)
    if name == "exp":
        return sp.Mul(*(sp.exp(_sealed(term)) for term in sp.Add.make_args(sp.expand(arguments[0]))))
    return OPERATIONS[name](*map(_sealed, arguments))


def _absolute(value: sp.Expr) -> sp.Expr:
    if value.is_number:
        with suppress(NoEnclosure):
            return sign_of(value) * value
    return sp.Abs(_sealed(value))


def _extreme(sign: int, a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """By way of abs, since SymPy's own Min and Max compare in floating point."""
    if sp.count_ops(a) > _MAX_EXTREME:  # each argument doubles the size
        raise NoClosedForm("a Min or a Max is too large to write out")
    return (a + b + sign * _absolute(a - b)) / 2


def _is_pole(name: str, first: sp.Expr, exponent: sp.Expr = sp.S.NegativeOne) -> bool:
    """SymPy would carry on with its infinities."""
    if name in ("!", "gamma", "loggamma"):
        return bool(first.is_Integer and first < int(name != "!"))
    return bool(first == 0 and exponent.is_Rational and exponent < 0)


@lru_cache(maxsize=4096)
def _closed_form(name: str, *arguments: str | sp.Expr) -> sp.Expr:
    return QUANTITIES[name].exact(*arguments)


def _sum(node: Tree, values: Values) -> sp.Expr:
    rational, others = fmpq(0), []
    for index in sums.indices(node, values):
        if not (term := exact(node[4], {**values, node[1]: sp.Integer(index)})).is_Rational:
            others.append(term)
        elif (rational := rational + fmpq(term.p, term.q)).height_bits() > terms.MAX_BITS:
            raise NoClosedForm("a sum is too large to write out")
    return sp.Add(sp.Rational(int(rational.p), int(rational.q)), *others)


def factor_count(top: sp.Expr | None, bottom: sp.Expr) -> int:
    """C(a, b) = a (a - 1) .. (a - k + 1) / k! for the k returned, and is 0 if that is negative."""
    if not bottom.is_Integer:
        found = "be a whole number" if bottom.is_number else "not range without end"
        raise NoClosedForm(f"the lower argument of a binomial coefficient must {found}")
    return int(min(bottom, top - bottom) if top is not None and top.is_Integer and top >= 0 else bottom)


def _binomial(top: sp.Expr, bottom: sp.Expr) -> sp.Expr:
    if (count := factor_count(top, bottom)) < 0:
        return sp.S.Zero
    size = (abs(top.p) + count * top.q).bit_length() if top.is_Rational else terms.MAX_BITS // MAX_FACTORS
    if count * size > terms.MAX_BITS:
        raise NoClosedForm("a binomial coefficient is too large to write out")
    if top.is_Rational:
        return sp.Rational(math.prod(top.p - j * top.q for j in range(count)), top.q**count * math.factorial(count))
    return sp.Mul(*(top - j for j in range(count))) / math.factorial(count)


def _sealed(operand: sp.Expr) -> sp.Expr:
    """SymPy simplifies a function by the sign of its operand, which it may guess in floating point.

    So it sees only operands in which nothing irrational can cancel.
    """
    if all(part.is_Rational for part in sp.preorder_traversal(operand) if part.is_number):
        return operand
    operand = sp.expand(operand)
    plain = all(f.func == sp.exp or (f.func == sp.log and f.args[0].is_Integer) for f in operand.atoms(sp.Function))
    return operand if plain and not operand.has(sp.Add) else SEALED(operand)
