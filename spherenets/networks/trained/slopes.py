"""The derivative of an activation, as backpropagation takes it."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp

from spherenets._support.types import Array, Function
from spherenets.activations.activation import Activation
from spherenets.activations.formulas.catalogue import NAMED, T
from spherenets.activations.formulas.normal_form import array_function
from spherenets.activations.formulas.pieces import pieces
from spherenets.kernels.series import slope_at_zero

Slope = Callable[[Array, Array], Array]  # of t and of sigma(t)
_STEP = 1e-6  # of a central difference, relative to 1 + |t|


@lru_cache(maxsize=64)
def slope_of(activation: Activation) -> Slope:
    """At a kink it is the slope between the two that is nearest to 0, as in PyTorch's ReLU."""
    formula, function = activation.formula, activation.facts.function
    if formula == NAMED["relu"](T):
        return lambda t, values: t > 0
    if formula == NAMED["tanh"](T):
        return lambda t, values: 1 - values * values
    if formula is None:
        return lambda t, values: _difference(function, t)
    exact = array_function(_derivative(formula, function))

    def slope(t: Array, values: Array) -> Array:
        if not (usable := np.isfinite(found := exact(t))).all():  # its terms may overflow where sigma's do not
            found = np.where(usable, found, _difference(function, t))
        return found

    return slope


def _derivative(formula: sp.Expr, function: Function) -> sp.Expr:
    parts = pieces(formula)
    slopes = [part.branch.diff(T).replace(sp.DiracDelta, lambda *_: sp.S.Zero) for part in parts]
    branches = []
    for part, left, right in zip(parts, slopes, slopes[1:], strict=False):
        sides = np.array([array_function(side)(np.array([float(part.high)]))[0] for side in (left, right)])
        sides = np.where(np.isfinite(sides), sides, _difference(function, np.array([float(part.high)])))
        branches += [(left, part.high > T), (sp.Float(slope_at_zero(*sides)), part.high >= T)]
    return sp.Piecewise(*branches, (slopes[-1], True))


def _difference(function: Function, t: Array) -> Array:
    step = _STEP * (1 + np.abs(t, dtype=float))  # in doubles, whatever t is
    return (function(t + step) - function(t - step)) / (2 * step)
