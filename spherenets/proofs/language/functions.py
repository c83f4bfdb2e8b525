"""The smooth functions of one argument that a claim may use, and how FLINT encloses each."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any, NamedTuple

import sympy as sp

from spherenets.activations.formulas.balls import Ball, NoEnclosure


class Function(NamedTuple):
    sympy: Any
    ball: Callable[[Ball], Ball]  # not finite where the function may be undefined
    series: Callable[[Any], Any]  # of an arb_series, where the function is defined
    entire: bool = True  # defined on the whole line; the others are defined at least for a positive argument


def _function(sympy: Any, method: str, series: Callable[[Any], Any] | None = None, entire: bool = True) -> Function:
    return Function(sympy, methodcaller(method), series or methodcaller(method), entire)


def _positive(series: Any) -> Any:
    if not series[0] > 0:
        raise NoEnclosure("the ball is too wide for a series")
    return series


def _asinh(x: Any) -> Any:
    return -_asinh(-x) if x[0] < 0 else _positive(x + _positive(x * x + 1).sqrt()).log()


FUNCTIONS = {
    "exp": _function(sp.exp, "exp"),
    "log": _function(sp.log, "log", entire=False),
    "gamma": _function(sp.gamma, "gamma", entire=False),
    "loggamma": _function(sp.loggamma, "lgamma", entire=False),
    "sinh": _function(sp.sinh, "sinh", lambda x: (x.exp() - (-x).exp()) / 2),
    "cosh": _function(sp.cosh, "cosh", lambda x: (x.exp() + (-x).exp()) / 2),
    "tanh": _function(sp.tanh, "tanh", lambda x: 1 - 2 * _positive((2 * x).exp() + 1).inv()),
    "asinh": _function(sp.asinh, "asinh", _asinh),
    "sin": _function(sp.sin, "sin"),
    "cos": _function(sp.cos, "cos"),
    "atan": _function(sp.atan, "atan"),
    "erf": _function(sp.erf, "erf"),
}
