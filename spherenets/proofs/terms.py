"""One side of an inequality as a JSON tree, [operation, argument, ..], with a closed list of operations."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import acb, arb
from sympy.core.function import AppliedUndef

from spherenets.activations.balls import Ball, NoEnclosure, constant, sign_of
from spherenets.activations.formula import spelled
from spherenets.exact.reading import NoClosedForm, formula_of
from spherenets.networks.laws import EXACT_READOUTS
from spherenets.proofs.quantities import QUANTITIES, function

Tree = list[Any]
_OPERATIONS = {"+": sp.Add, "*": sp.Mul, "^": sp.Pow, "exp": sp.exp, "log": sp.log, "abs": sp.Abs, "!": sp.factorial}
_CONSTANTS = {"pi": sp.pi, "e": sp.E}
_MAX_BITS = 100_000  # of an exact power or factorial
_SEALED = sp.Function("sealed")  # of a number that SymPy must not evaluate


def tree_of(term: sp.Basic) -> Tree:
    if isinstance(term, sp.Rational | sp.Float):
        return ["number", str(spelled(term))]
    if isinstance(term, sp.Symbol):
        return ["symbol", term.name]
    if term in _CONSTANTS.values():
        return ["pi" if term == sp.pi else "e"]
    if (quantity := QUANTITIES.get(name := type(term).__name__)) and term.func == function(name):
        labels = [part.name if isinstance(part, sp.Symbol) else None for part in term.args[: quantity.labels]]
        return [name, *labels, *map(tree_of, term.args[quantity.labels :])]
    if type(term) is sp.log and len(term.args) == 2:
        value, base = (["log", tree_of(part)] for part in term.args)
        return ["*", value, ["^", base, ["number", "-1"]]]
    for name, operation in _OPERATIONS.items():
        if type(term) is operation:
            return [name, *map(tree_of, term.args)]
    raise ValueError(
        f"a claim cannot use {'your own function ' * isinstance(term, AppliedUndef)}{type(term).__name__}; it may "
        "use numbers, pi, arithmetic, powers, exp, log, abs, factorial and the quantities of spherenets.proofs"
    )


def checked(tree: Any) -> Tree:
    """`tree`, if each node has the number and the kinds of arguments that its operation takes."""
    if not (isinstance(tree, list) and tree and isinstance(tree[0], str)):
        raise ValueError(f"a term is a list that starts with its operation, not {str(tree)[:40]}")
    name, *parts = tree
    if quantity := QUANTITIES.get(name):
        texts, branches = quantity.labels, quantity.numbers
    elif name in _OPERATIONS:
        texts, branches = 0, max(len(parts), 2) if name in ("+", "*") else 2 if name == "^" else 1
    elif name in ("number", "symbol", *_CONSTANTS):
        texts, branches = int(name not in _CONSTANTS), 0
    else:
        raise ValueError(f"a claim has no operation {name[:40]!r}")
    if len(parts) != texts + branches:
        raise ValueError(f"{name} takes {texts + branches} argument{'s' * (texts + branches != 1)}, not {len(parts)}")
    if not all(isinstance(part, str) for part in parts[:texts]):
        raise ValueError(f"{name} needs text where it has {str(parts[:texts])[:40]}")
    if name == "symbol" and (parts[0] in ("pi", "E") or not re.fullmatch(r"(?!\d)[\w\\][\w\\{}']*", parts[0])):
        raise ValueError(f"a symbol named {parts[0][:40]!r} would read as something else in a statement")
    if quantity and texts:
        formula_of(parts[0], parameters=False)
        if texts == 2 and parts[1] not in EXACT_READOUTS:
            raise ValueError(f"unknown readout {parts[1][:40]!r}")
    for part in parts[texts:]:
        checked(part)
    return tree


def variables(term: sp.Basic) -> set[sp.Symbol]:
    """The symbols of a term, without those that label a quantity."""
    if isinstance(term, sp.Symbol):
        return {term}
    quantity = QUANTITIES.get(type(term).__name__)
    return set().union(*map(variables, term.args[quantity.labels if quantity else 0 :]))


def number(text: str) -> sp.Rational:
    if not (match := re.fullmatch(r"(-?[0-9]{1,2000})(?:/([1-9][0-9]{0,2000}))?", text)):
        raise ValueError(f"{text[:40]!r} is not a fraction")
    return sp.Rational(int(match[1]), int(match[2] or 1))


def expression(tree: Tree, values: Mapping[str, sp.Expr] | None = None) -> sp.Expr:
    """The tree in SymPy. With `values` for its symbols, the quantities are replaced by their closed forms."""
    name, *parts = tree
    if name == "number":
        return number(*parts)
    if name == "symbol":
        return sp.Symbol(*parts) if values is None else values[parts[0]]
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    if quantity := QUANTITIES.get(name):
        labels, numbers = parts[: quantity.labels], [expression(part, values) for part in parts[quantity.labels :]]
        if values is None:
            return function(name)(*map(sp.Symbol, labels), *numbers)
        return quantity.exact(*labels, *numbers)
    arguments = [expression(part, values) for part in parts]
    if name in ("^", "!") and arguments[-1].is_Rational:
        size = max((max(abs(x.p), x.q).bit_length() for x in arguments[0].atoms(sp.Rational)), default=0)
        if abs(arguments[-1]) * max(size, 10) > _MAX_BITS:
            raise NoClosedForm("a power or a factorial is too large to write out")
    if values is None or name in ("+", "*") or (name == "^" and arguments[1].is_Integer):
        return _OPERATIONS[name](*arguments)
    if name == "abs" and arguments[0].is_number:
        with suppress(NoEnclosure):
            return sign_of(arguments[0]) * arguments[0]
    if name == "exp":
        return sp.Mul(*(sp.exp(_sealed(term)) for term in sp.Add.make_args(sp.expand(arguments[0]))))
    return _OPERATIONS[name](*map(_sealed, arguments))


def _sealed(operand: sp.Expr) -> sp.Expr:
    """SymPy simplifies a function by the sign of its operand, which it may guess in floating point.

    So it sees only operands in which nothing irrational can cancel.
    """
    if all(part.is_Rational for part in sp.preorder_traversal(operand) if part.is_number):
        return operand
    operand = sp.expand(operand)
    plain = all(f.func == sp.exp or (f.func == sp.log and f.args[0].is_Integer) for f in operand.atoms(sp.Function))
    return operand if plain and not operand.has(sp.Add) else _SEALED(operand)


def ball(tree: Tree, values: Mapping[str, sp.Expr], bits: int) -> Ball:
    """An enclosure of the tree, at the precision now in force."""
    name, *parts = tree
    quantity = QUANTITIES.get(name)
    balls = [ball(part, values, bits) for part in parts if isinstance(part, list)]
    if not all(part.is_finite() for part in balls):
        return arb("nan")  # or nan^0 would be 1, and 1 / (1 / 0) a degree
    if quantity and quantity.ball:
        numbers = [expression(part, values) for part in parts[quantity.labels :]]
        return quantity.ball(bits, *parts[: quantity.labels], *numbers)
    if name not in _OPERATIONS:
        return constant(expression(tree, values))
    first, *others = balls
    if name in "+*":
        return reduce(add if name == "+" else mul, others, first)
    if name == "^":
        (exponent,) = others
        whole = exponent.is_exact() and exponent.is_integer()
        return (acb(first) ** exponent.unique_fmpz()).real if whole else first**exponent  # arb's power fails around 0
    if name == "!" and not first >= 0:
        raise NoEnclosure("a factorial needs an argument that is not negative")
    return abs(first) if name == "abs" else getattr(first, "fac" if name == "!" else name)()


def nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    for part in tree[1:]:
        if isinstance(part, list):
            yield from nodes(part)


def text(term: sp.Basic) -> str:
    return str(term).replace("**", "^")
