"""The element-wise operations of NumPy, SciPy and PyTorch, as SymPy expressions. A new one is one entry in a table.

Parameters keep the libraries' names and defaults. A call with any other argument raises an error.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import Any

import sympy as sp

from spherenets.activations.formulas.catalogue import NAMED
from spherenets.activations.formulas.normal_form import indicator, is_condition

_SIMPLE = 1000  # the largest denominator of a fraction that is recognised in its double
_UNSEEN_THRESHOLD = 20  # from here on PyTorch's softplus leaves the true one by 1e-10 of its value at most
_SELU = sp.Rational("1.0507009873554805"), sp.Rational("1.6732632423543772")
_relu, _sigmoid, _softplus = NAMED["relu"], NAMED["sigmoid"], NAMED["softplus"]


def number(value: float) -> sp.Expr:
    """The simple fraction or the decimal that a double spells."""
    if not abs(value) < float("inf"):
        return sp.sympify(value)
    simple = Fraction(value).limit_denominator(_SIMPLE)
    return sp.Rational(simple if float(simple) == value and abs(value) < _SIMPLE else repr(value))


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Constants are raised in floating point: SymPy would take the exact root, of an order up to 10^16."""
    if not exponent.is_number:
        return sp.exp(exponent * (number(math.log(base)) if base.is_number else sp.log(base)))
    if abs(exponent) > _SIMPLE:
        raise ValueError(f"it takes the power {float(exponent):g}")
    factor, rest = base.as_coeff_Mul()
    if exponent.is_Integer:
        return base**exponent
    return number(float(abs(factor)) ** float(exponent)) * (sp.sign(factor) * rest) ** exponent


def _clip(u: sp.Expr, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None) -> sp.Expr:
    low, high = a_min if min is None else min, a_max if max is None else max
    u = u if low in (None, -sp.oo) else sp.Max(u, low)
    return u if high in (None, sp.oo) else sp.Min(u, high)


def _where(test: sp.Basic, yes: sp.Expr, no: sp.Expr) -> sp.Expr:
    return sp.Piecewise((yes, test), (no, True))


def _elu(u: sp.Expr, alpha: Any = 1) -> sp.Expr:
    return _relu(u) + alpha * (sp.exp(sp.Min(u, 0)) - 1)


def _gelu(u: sp.Expr, approximate: str = "none") -> sp.Expr:
    inner = sp.sqrt(2 / sp.pi) * (u + sp.Rational("0.044715") * u**3)
    return NAMED["gelu"](u) if approximate == "none" else u * (1 + sp.tanh(inner)) / 2


def _cut_softplus(u: sp.Expr, beta: Any = 1, threshold: Any = _UNSEEN_THRESHOLD) -> sp.Expr:
    smooth = _softplus(beta * u) / beta
    return smooth if threshold >= _UNSEEN_THRESHOLD else _where(beta * u > threshold, u, smooth)


def _interp(u: sp.Expr, xp: list[sp.Expr], fp: list[sp.Expr]) -> sp.Expr:
    if not all(a < b for a, b in pairwise(xp)):
        raise ValueError("its places do not increase")
    ramps = zip(pairwise(xp), pairwise(fp), strict=True)
    return sp.Add(fp[0], *((right - left) / (b - a) * (_clip(u, a, b) - a) for (a, b), (left, right) in ramps))


def _polynomials(family: Callable[..., sp.Expr]) -> Callable[..., sp.Expr]:
    def at(degree: sp.Expr, u: sp.Expr) -> sp.Expr:
        if not (degree.is_Integer and 0 <= degree <= 100):
            raise ValueError(f"its degree is {degree}")
        return family(degree, u)

    return at


_UNARY: dict[str, Callable[[sp.Expr], sp.Expr]] = {
    **{name: getattr(sp, name) for name in ("exp", "log", "sqrt", "sign", "erf", "erfc", "atan")},
    **{name: getattr(sp, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "abs": sp.Abs,
    "neg": operator.neg,
    "positive": operator.pos,
    "square": lambda u: u**2,
    "reciprocal": lambda u: 1 / u,
    "rsqrt": lambda u: 1 / sp.sqrt(u),
    "cbrt": lambda u: sp.sign(u) * sp.cbrt(sp.Abs(u)),
    "exp2": lambda u: sp.exp(u * sp.log(2)),
    "expm1": lambda u: sp.exp(u) - 1,
    "log1p": lambda u: sp.log(1 + u),
    "log2": lambda u: sp.log(u) / sp.log(2),
    "log10": lambda u: sp.log(u) / sp.log(10),
    "asinh": lambda u: sp.sign(u) * sp.log(sp.Abs(u) + sp.sqrt(1 + u**2)),
    "sinc": lambda u: _where(sp.Eq(u, 0), sp.S.One, sp.sin(sp.pi * u) / (sp.pi * u)),
    "ndtr": lambda u: (1 + sp.erf(u / sp.sqrt(2))) / 2,
    "sigmoid": _sigmoid,
    "log_sigmoid": lambda u: -_softplus(-u),
    "relu": _relu,
    "relu6": lambda u: _clip(u, 0, 6),
    "selu": lambda u: _SELU[0] * _elu(u, _SELU[1]),
    "silu": NAMED["silu"],
    "mish": lambda u: u * sp.tanh(_softplus(u)),
    "hardsigmoid": lambda u: _clip(u + 3, 0, 6) / 6,
    "hardswish": lambda u: u * _clip(u + 3, 0, 6) / 6,
    "softsign": lambda u: u / (1 + sp.Abs(u)),
    "tanhshrink": lambda u: u - sp.tanh(u),
    "zeros_like": lambda u: sp.S.Zero,
    "ones_like": lambda u: sp.S.One,
}
_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "lt", "le", "gt", "ge")},
    "div": operator.truediv,
    "pow": _power,
    "eq": lambda u, v: sp.Eq(u, v),
    "ne": lambda u, v: sp.Ne(u, v),
    "maximum": lambda u, v: _clip(u, v),
    "minimum": lambda u, v: _clip(u, None, v),
    "clip": _clip,
    "clamp_min": lambda u, min: _clip(u, min),
    "clamp_max": lambda u, max: _clip(u, None, max),
    "hypot": lambda u, v: sp.sqrt(u**2 + v**2),
    "copysign": lambda u, v: _where(v < 0, -sp.Abs(u), sp.Abs(u)),
    "heaviside": lambda u, at_zero: sp.Heaviside(u, 0) + at_zero * (sp.Heaviside(u, 1) - sp.Heaviside(u, 0)),
    "logaddexp": lambda u, v: v + _softplus(u - v) if v.is_number else u + _softplus(v - u),
    "full_like": lambda u, fill_value: fill_value,
    "polyval": lambda p, u: reduce(lambda total, c: total * u + c, p),
    "interp": _interp,
    "eval_hermitenorm": _polynomials(sp.hermite_prob),
    "eval_hermite": _polynomials(sp.hermite),
    "eval_legendre": _polynomials(sp.legendre),
    "eval_chebyt": _polynomials(sp.chebyshevt),
    "leaky_relu": lambda u, negative_slope=sp.S.One / 100: NAMED["leaky_relu"](u, negative_slope),
    "prelu": lambda u, weight: NAMED["leaky_relu"](u, weight),
    "elu": _elu,
    "celu": lambda u, alpha=1: _relu(u) + alpha * (sp.exp(sp.Min(u, 0) / alpha) - 1),
    "gelu": _gelu,
    "softplus": _cut_softplus,
    "hardtanh": lambda u, min_val=-1, max_val=1: _clip(u, min_val, max_val),
    "hardshrink": lambda u, lambd=sp.S.Half: _where((u > lambd) | (u < -lambd), u, sp.S.Zero),
    "softshrink": lambda u, lambd=sp.S.Half: _relu(u - lambd) + sp.Min(u + lambd, 0),
    "threshold": lambda u, threshold, value: _where(u > threshold, u, value),
}
_OF_CONDITIONS = {"and": sp.And, "or": sp.Or, "xor": sp.Xor, "not": sp.Not}
_AS_LOGIC = {"add": "or", "maximum": "or", "mul": "and", "minimum": "and"}  # between two conditions
_SYNONYMS = {
    "abs": "absolute fabs", "neg": "negative", "positive": "pos", "sign": "sgn", "atan": "arctan", "asinh": "arcsinh",
    "sigmoid": "expit", "log_sigmoid": "log_expit", "zeros_like": "empty_like", "sub": "subtract", "mul": "multiply",
    "div": "divide true_divide truediv", "pow": "power float_power", "lt": "less", "le": "less_equal", "gt": "greater",
    "ge": "greater_equal", "eq": "equal", "ne": "not_equal", "maximum": "fmax", "minimum": "fmin", "clip": "clamp",
    "and": "logical_and bitwise_and", "or": "logical_or bitwise_or", "xor": "logical_xor bitwise_xor",
    "not": "logical_not bitwise_not invert",
}  # fmt: skip
_USUAL_NAME = {other: name for name, others in _SYNONYMS.items() for other in others.split()}


def is_known(name: str) -> bool:
    return _USUAL_NAME.get(name, name) in (*_UNARY, *_OF_NUMBERS, *_OF_CONDITIONS, "where")


def as_number(value: Any) -> Any:
    return indicator(value) if is_condition(value) else value


def as_condition(value: sp.Basic) -> sp.Basic:
    return value if is_condition(value) else sp.Ne(value, 0)


def result_of(name: str, arguments: list[Any], options: dict[str, Any]) -> sp.Basic:
    """An expression or a condition. The libraries give conditions alone a logic of their own, as True + True = True."""
    name = _USUAL_NAME.get(name, name)
    if name == "where":
        test, yes, no = arguments
        if is_condition(yes) and is_condition(no):
            return sp.ITE(as_condition(test), yes, no, **options)
        return _where(as_condition(test), as_number(yes), as_number(no), **options)
    if name in _OF_CONDITIONS or (all(map(is_condition, arguments)) and not options):
        return _OF_CONDITIONS[_AS_LOGIC.get(name, name)](*map(as_condition, arguments), **options)
    if name in _UNARY and len(arguments) + len(options) == 1:  # SymPy's take more, with other meanings
        return _UNARY[name](as_number(arguments[0]))
    return _OF_NUMBERS[name](*map(as_number, arguments), **{key: as_number(value) for key, value in options.items()})
