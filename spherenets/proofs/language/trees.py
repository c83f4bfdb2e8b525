"""One side of a claim as a JSON tree, [operation, argument, ..], with a closed list of operations."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from spherenets.activations.formulas.normal_form import spelled
from spherenets.exact.reading import NoClosedForm, formula_of
from spherenets.networks.laws import EXACT_READOUTS
from spherenets.proofs.language.functions import FUNCTIONS
from spherenets.proofs.language.quantities import QUANTITIES, function

Tree = list[Any]  # a sum is ["sum", index, first, last, term]
OPERATIONS = {"+": sp.Add, "*": sp.Mul, "^": sp.Pow, "abs": sp.Abs, "!": sp.factorial, "min": sp.Min, "max": sp.Max}
OPERATIONS |= {name: entry.sympy for name, entry in FUNCTIONS.items()}
EXTREMES = {"min": -1, "max": 1}
CONSTANTS = {"pi": sp.pi, "e": sp.E}
MAX_BITS = 100_000  # of an exact power, factorial, binomial coefficient or sum
IN_LIMITS = ("number", "symbol", "+", "*", "^")
ZERO: Tree = ["number", "0"]


def tree_of(term: sp.Basic) -> Tree:
    if isinstance(term, sp.Rational | sp.Float):
        return ["number", str(spelled(term))]
    if isinstance(term, sp.Symbol):
        return ["symbol", term.name]
    if type(term) is sp.re and isinstance(term.args[0], sp.Symbol):  # SymPy writes |exp(x)| as exp(re(x))
        return tree_of(term.args[0])
    if term in CONSTANTS.values():
        return ["pi" if term == sp.pi else "e"]
    if (quantity := QUANTITIES.get(name := type(term).__name__)) and term.func == function(name):
        labels = [part.name if isinstance(part, sp.Symbol) else None for part in term.args[: quantity.labels]]
        return [name, *labels, *map(tree_of, term.args[quantity.labels :])]
    if type(term) is sp.log and len(term.args) == 2:
        value, base = (["log", tree_of(part)] for part in term.args)
        return ["*", value, ["^", base, ["number", "-1"]]]
    if term.func in (sp.binomial, function("binomial")):
        return ["binomial", *map(tree_of, term.args)]
    if term.func in (sp.Sum, function("Sum")):
        tree = tree_of(term.args[0])
        for limits in term.args[1:]:  # the innermost comes first
            if len(limits) != 3 or not isinstance(limits[0], sp.Symbol) or limits.has(sp.oo, -sp.oo):
                raise ValueError(f"a sum needs a symbol and two finite limits, not {limits}")
            tree = ["sum", limits[0].name, tree_of(limits[1]), tree_of(limits[2]), tree]
        return tree
    for name, operation in OPERATIONS.items():
        if type(term) is operation:
            return [name, *map(tree_of, term.args)]
    raise ValueError(
        f"a claim cannot use {'your own function ' * isinstance(term, AppliedUndef)}{type(term).__name__}; it may "
        f"use numbers, pi, arithmetic, powers, {', '.join(FUNCTIONS)}, abs, Min, Max, factorial, binomial, Sum and "
        "the quantities of spherenets.proofs"
    )


def checked(tree: Any) -> Tree:
    """`tree`, if each node has the number and the kinds of arguments that its operation takes."""
    if not (isinstance(tree, list) and tree and isinstance(tree[0], str)):
        raise ValueError(f"a term is a list that starts with its operation, not {str(tree)[:40]}")
    name, *parts = tree
    if quantity := QUANTITIES.get(name):
        texts, trees = quantity.labels, quantity.numbers
    elif name in OPERATIONS:
        texts, trees = 0, max(len(parts), 2) if name in ("+", "*", *EXTREMES) else 2 if name == "^" else 1
    elif name in ("sum", "binomial"):
        texts, trees = (1, 3) if name == "sum" else (0, 2)
    elif name in ("number", "symbol", *CONSTANTS):
        texts, trees = int(name not in CONSTANTS), 0
    else:
        raise ValueError(f"a claim has no operation {name[:40]!r}")
    if len(parts) != texts + trees:
        raise ValueError(f"{name} takes {texts + trees} argument{'s' * (texts + trees != 1)}, not {len(parts)}")
    if not all(isinstance(part, str) for part in parts[:texts]):
        raise ValueError(f"{name} needs text where it has {str(parts[:texts])[:40]}")
    if name in ("symbol", "sum") and not re.fullmatch(r"(?!\d|pi$|E$)[\w\\][\w\\{}']*", parts[0]):
        raise ValueError(f"a symbol named {parts[0][:40]!r} would read as something else in a statement")
    if quantity and texts:
        formula_of(parts[0], parameters=False)
        if texts == 2 and parts[1] not in EXACT_READOUTS:
            raise ValueError(f"unknown readout {parts[1][:40]!r}")
    for part in parts[texts:]:
        checked(part)
    if name == "number":
        number(parts[0])
    if name == "sum" and any(node[0] not in IN_LIMITS for limit in parts[1:3] for node in nodes(limit)):
        raise ValueError("the limits of a sum may use only numbers, symbols, arithmetic and whole powers")
    return tree


def variables(term: sp.Basic) -> set[sp.Symbol]:
    """The symbols of a term, with the indices of its sums, and without those that label a quantity."""
    if isinstance(term, sp.Symbol):
        return {term}
    quantity = QUANTITIES.get(type(term).__name__)
    return set().union(*map(variables, term.args[quantity.labels if quantity else 0 :]))


@lru_cache(maxsize=1024)
def number(text: str) -> sp.Rational:
    if not (match := re.fullmatch(r"(-?[0-9]{1,2000})(?:/([1-9][0-9]{0,2000}))?", text)):
        raise ValueError(f"{text[:40]!r} is not a fraction")
    return sp.Rational(int(match[1]), int(match[2] or 1))


def expression(tree: Tree) -> sp.Expr:
    """The tree in SymPy, as a statement shows it. Quantities, sums and binomial coefficients stay unevaluated."""
    name, *parts = tree
    if name == "number":
        return number(*parts)
    if name == "symbol":
        return sp.Symbol(*parts)
    if name in CONSTANTS:
        return CONSTANTS[name]
    arguments = [sp.Symbol(part) if isinstance(part, str) else expression(part) for part in parts]
    if name == "sum":
        return function("Sum")(arguments[3], sp.Tuple(*arguments[:3]))
    if name not in OPERATIONS:
        return function(name)(*arguments)
    require_writable(name, arguments)
    if name in EXTREMES:  # SymPy would choose among them in floating point
        return OPERATIONS[name](*arguments, evaluate=False)
    return OPERATIONS[name](*arguments)


def require_writable(name: str, arguments: list[sp.Expr]) -> None:
    if name in ("^", "!", "gamma", "loggamma") and arguments[-1].is_Rational:
        size = max((max(abs(x.p), x.q).bit_length() for x in arguments[0].atoms(sp.Rational)), default=0)
        if abs(arguments[-1]) * max(size, 10) > MAX_BITS:
            raise NoClosedForm("a power or a factorial is too large to write out")


def branches(tree: Tree) -> list[Tree]:
    return [part for part in tree[1:] if isinstance(part, list)]


def nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    for part in branches(tree):
        yield from nodes(part)


def names(tree: Tree) -> set[str]:
    """The free symbols. A sum binds its index in its term, and not in its limits."""
    if tree[0] == "symbol":
        return {tree[1]}
    if tree[0] == "sum":
        return names(tree[2]) | names(tree[3]) | (names(tree[4]) - {tree[1]})
    return set().union(*map(names, branches(tree)))


def mapped(change: Callable[[Tree], Tree], tree: Tree) -> Tree:
    """A node with each of its branches changed."""
    return [change(part) if isinstance(part, list) else part for part in tree]


def substituted(tree: Tree, name: str, value: Tree) -> Tree:
    """`value` in the place of a symbol that no sum in the tree binds."""
    return value if tree == ["symbol", name] else mapped(lambda part: substituted(part, name, value), tree)


def built(name: str, *parts: Tree | int | sp.Rational) -> Tree:
    """A node, whose branches may be given as fractions."""
    return [name, *(part if isinstance(part, list) else ["number", str(part)] for part in parts)]


def ordered(tree: Tree) -> Tree:
    """One form for all the orders of terms and of factors."""
    name, *parts = mapped(ordered, tree)
    return [name, *(sorted(parts, key=str) if name in ("+", "*", *EXTREMES) else parts)]


def text(term: sp.Basic) -> str:
    return str(term).replace("**", "^")


def shown(tree: Tree) -> str:
    """A part of a claim, short enough for a reason."""
    with suppress(ValueError, TypeError, ArithmeticError):
        if not (term := expression(tree)).has(sp.zoo, sp.nan) and len(found := text(term)) <= 80:
            return found
    return "a part of the claim"
