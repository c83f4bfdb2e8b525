"""The formula behind an activation argument, and the symbols of exact results."""

from functools import lru_cache

import sympy as sp

from spherenets.activations.activation import Activation, ActivationLike, as_activation
from spherenets.activations.formulas.balls import NoEnclosure, misread_constant
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import normal_form
from spherenets.networks.two_layer.network import MAX_DIM
from tensors.checks import whole_number

COSINE, DIM = sp.symbols("rho n")


class NoClosedForm(ValueError):
    """No exact result is known for this activation."""


NOT_PROVED = (NoClosedForm, NoEnclosure)


def formula_of(activation: ActivationLike, parameters: bool = True) -> sp.Expr:
    if isinstance(activation, str | sp.Basic):
        formula = normal_form(activation, parameters)
        if symbols := formula.free_symbols - {T}:
            if {symbol.name for symbol in symbols} & {DIM.name, COSINE.name}:
                raise ValueError("n and rho stand for the dimension and the cosine; give the coefficient another name")
            plain = {symbol: sp.Symbol(symbol.name) for symbol in symbols} if isinstance(activation, str) else {}
            return _safe(formula.xreplace(plain))
    sigma: Activation = as_activation(activation)
    if sigma.formula is None:
        raise NoClosedForm(
            f"{sigma.name} is a callable with no formula. Exact results and enclosures need a name, an expression in t "
            "or a SymPy expression; Activation.hermite, Activation.tail and wf2 work in floating point"
        )
    return _safe(sigma.formula)


@lru_cache(maxsize=256)
def _safe(formula: sp.Expr) -> sp.Expr:
    if (part := misread_constant(formula)) is not None:
        raise NoClosedForm(f"{part} is too near 0 to simplify safely; write it as a decimal")
    return formula


def dimension(dim: int | None) -> sp.Expr:
    return DIM if dim is None else sp.Integer(whole_number("dim", dim, 2, MAX_DIM))
