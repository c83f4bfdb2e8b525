"""SymPy formulas in t: the normal form that we accept, and its translation to array or scalar code."""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from scipy import special
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from spherenets._support.types import Array, Function
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.parser import MAX_DEGREE, degree_bound, parse

_UNARY = (sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.atan, sp.sinh, sp.cosh, sp.tanh, sp.erf, sp.Abs, sp.sign)
_ORDERS = {sp.StrictLessThan: "<", sp.LessThan: "<=", sp.StrictGreaterThan: ">", sp.GreaterThan: ">="}
_STRUCTURE = (sp.Add, sp.Mul, sp.Pow, sp.Max, sp.Min, sp.Heaviside, sp.Piecewise, sp.Tuple, sp.And, sp.Or, *_ORDERS)
_MOST_BITS = 14_000  # of a numerator or a denominator; Python prints no longer integer

_NUMPY = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh")} | {
    "erf": special.erf,
    "Abs": np.abs,
    "sign": np.sign,
    "Max": np.maximum,
    "Min": np.minimum,
    "where": np.where,
    "power": np.power,
    "softplus": lambda u: np.logaddexp(0.0, u),
}


def rational(double: float) -> sp.Rational:
    """Its exact value. `sp.Rational(double)` would round it to whatever precision the user has set in mpmath."""
    return sp.Rational(*double.as_integer_ratio())


def spelled(number: sp.Expr) -> sp.Rational:
    """The rational that a decimal spells. SymPy would print a double with 15 digits, and so round it."""
    is_double = number.is_Float and number._prec == 53  # noqa: SLF001
    is_double = is_double and sp.Float(float(number)) == number  # not if out of range
    return sp.Rational(repr(float(number)) if is_double else str(number))


def normal_form(source: str | sp.Basic, parameters: bool = False) -> sp.Expr:
    """`source` as an expression in the real symbol T, with decimals as the rationals that they spell."""
    formula = parse(source, parameters) if isinstance(source, str) else source
    if isinstance(formula, sp.Poly):
        formula = formula.as_expr()
    if isinstance(formula, sp.Lambda) and len(formula.variables) == 1:
        formula = formula(T)
    if is_condition(formula):
        formula = indicator(formula)
    if not isinstance(formula, sp.Expr) or formula.is_Matrix:
        raise ValueError(f"an activation is an expression with one real value, not a {type(formula).__name__}")
    _require_doubles(formula)
    symbols = formula.free_symbols
    variables = symbols if len(symbols) == 1 and not isinstance(source, str) else {s for s in symbols if s.name == "t"}
    if symbols != variables and not (parameters and (variables or isinstance(source, str))):
        raise ValueError(f"an activation has one variable, t, but {formula} has {sorted(map(str, symbols))}")
    formula = formula.xreplace(dict.fromkeys(variables, T) | {x: spelled(x) for x in formula.atoms(sp.Float)})
    formula = formula.replace(sp.erfc, lambda u: 1 - sp.erf(u)).replace(sp.sech, lambda u: 1 / sp.cosh(u))
    formula = formula.replace(lambda u: u.is_Pow and u.exp.has(T), lambda u: sp.exp(u.exp * sp.log(u.base)))
    formula = formula.replace(lambda u: isinstance(u, sp.ITE | sp.Not | sp.Xor), lambda u: u.to_nnf(simplify=False))
    formula = formula.replace(sp.Eq, lambda u, v: (u <= v) & (u >= v)).replace(sp.Ne, lambda u, v: (u < v) | (u > v))
    for node in sp.preorder_traversal(formula):
        if not (node.is_Atom or node.is_number or isinstance(node, _UNARY + _STRUCTURE)):
            raise ValueError(
                f"{type(node).__name__} is not supported in a formula; pass a callable and declare its facts"
            )
        tests = node.args if isinstance(node, sp.And | sp.Or) else node.args[1:] * isinstance(node, sp.Tuple)
        if not all(map(is_condition, tests)):
            raise ValueError(f"a condition must compare numbers, as t > 0 does, and one in {formula} does not")
    _require_doubles(formula)  # the steps above can make new constants, as log(-2) from (-2)^t
    frozen = formula.xreplace(dict.fromkeys(formula.free_symbols - {T}, sp.pi))
    if degree_bound(frozen) > MAX_DEGREE:
        raise ValueError(f"the activation has degree {degree_bound(frozen):g}, past the limit of {MAX_DEGREE}")
    return formula


def is_condition(node: Any) -> bool:
    return isinstance(node, sp.Rel | BooleanFunction | BooleanAtom)


def indicator(condition: sp.Basic) -> sp.Expr:
    """1 where the condition holds, and 0 elsewhere."""
    if type(condition) in _ORDERS:
        return sp.Heaviside(condition.gts - condition.lts, int("=" in condition.rel_op))
    return sp.Piecewise((1, condition), (0, True))


def _require_doubles(formula: sp.Basic) -> None:
    """Every constant is real and below the largest double. The inner ones come first, so that none takes long."""
    for node in sp.postorder_traversal(formula):
        if not (isinstance(node, sp.Expr) and node.is_number):
            continue
        if node.is_Rational or node.is_Float:
            bits = max(node.p.bit_length(), node.q.bit_length()) if node.is_Rational else abs(node._mpf_[2])
            if bits > _MOST_BITS:
                raise ValueError("a number in the activation has more than 4,000 digits")
        try:
            value = float(node)
        except TypeError:
            value = math.nan
        if math.isnan(value) or node.is_infinite:
            raise ValueError(f"the activation is not real and finite: it holds {node}")
        if math.isinf(value):
            raise ValueError(f"the activation holds the number {node.evalf(3)!s}, which is too large for a double")


def softplus_argument(node: sp.Basic) -> sp.Expr | None:
    """u, if the node is log(1 + exp(u))."""
    return (node.args[0] - 1).args[0] if isinstance(node, sp.log) and (node.args[0] - 1).func == sp.exp else None


def _code(node: sp.Basic) -> str:
    """Arithmetic on floats and calls by the names of _NUMPY. Only the checked tree is printed, never users' text."""
    if node == T:
        return "t"
    if node.is_number:
        return f"({float(node)!r})"
    if isinstance(node, sp.Piecewise):
        branches = [(_code(value), "True" if test == sp.true else _code(test)) for value, test in node.args]
        return reduce(lambda rest, branch: f"where({branch[1]}, {branch[0]}, {rest})", reversed(branches), "nan")
    if (inner := softplus_argument(node)) is not None:
        return f"softplus({_code(inner)})"
    parts = [_code(part) for part in node.args]
    if isinstance(node, sp.Pow):
        if not node.exp.is_Integer:
            return f"power({parts[0]}, {parts[1]})"
        return f"({parts[0]} ** {node.exp})" if node.exp > 0 else f"(1.0 / {parts[0]} ** {-node.exp})"
    if isinstance(node, sp.Heaviside):
        return f"where({parts[0]} > 0.0, 1.0, where({parts[0]} < 0.0, 0.0, {parts[1]}))"
    if isinstance(node, sp.Max | sp.Min):
        return reduce(lambda left, right: f"{type(node).__name__}({left}, {right})", parts)
    operator = {sp.Add: "+", sp.Mul: "*", sp.And: "&", sp.Or: "|", **_ORDERS}.get(type(node))
    return "(" + f" {operator} ".join(parts) + ")" if operator else f"{type(node).__name__}({parts[0]})"


def translate(formula: sp.Expr, functions: Mapping[str, Any]) -> Callable[[Any], Any]:
    """`formula` as a Python function of t that calls `functions`."""
    return sp.lambdify(T, formula, modules=[{**functions, "nan": np.nan}], printer=_code, docstring_limit=0)


def array_function(formula: sp.Expr) -> Function:
    raw = translate(formula, _NUMPY)

    def function(t: Array) -> Array:
        with np.errstate(all="ignore"):  # a branch that is not taken may overflow or be undefined
            values = raw(t)
        return np.full(np.shape(t), values) if np.ndim(values) == 0 else values

    return function


def switches(formula: sp.Expr) -> list[sp.Expr]:
    """Expressions whose zeros hold every point where `formula` is not analytic."""
    found = []
    for node in sp.postorder_traversal(formula):
        if isinstance(node, sp.Abs | sp.sign | sp.Heaviside | sp.log):
            found.append(node.args[0])
        elif isinstance(node, sp.Max | sp.Min):
            found += [u - v for i, u in enumerate(node.args) for v in node.args[:i]]
        elif node.is_Relational:
            found.append(node.lhs - node.rhs)
        elif isinstance(node, sp.Pow) and not (node.exp.is_Integer and node.exp > 0):
            found.append(node.base)
        elif isinstance(node, sp.tan):
            found.append(sp.cos(node.args[0]))
    return [switch for switch in dict.fromkeys(found) if switch.has(T)]
