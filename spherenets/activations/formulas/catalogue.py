"""The named activations. A new one is one entry in NAMED; everything else is derived from its formula."""

from collections.abc import Callable

import sympy as sp

T = sp.Symbol("t", real=True)

NAMED: dict[str, Callable[..., sp.Expr]] = {
    "relu": lambda t: sp.Max(t, 0),
    "leaky_relu": lambda t, slope=sp.S.One / 100: sp.Max(t, 0) + slope * sp.Min(t, 0),
    "tanh": sp.tanh,
    "erf": sp.erf,
    "gelu": lambda t: t * (1 + sp.erf(t / sp.sqrt(2))) / 2,
    "silu": lambda t: t / (1 + sp.exp(-t)),
    "softplus": lambda t: sp.log(1 + sp.exp(t)),
    "sigmoid": lambda t: 1 / (1 + sp.exp(-t)),
    "elu": lambda t: sp.Max(t, 0) + sp.exp(sp.Min(t, 0)) - 1,
    "abs": sp.Abs,
    "sign": sp.sign,
    "step": lambda t: sp.Heaviside(t, 0),
    "sin": sp.sin,
    "cos": sp.cos,
}

ALIASES = {
    "leakyrelu": "leaky_relu",
    "lrelu": "leaky_relu",
    "swish": "silu",
    "logistic": "sigmoid",
    "heaviside": "step",
    "sgn": "sign",
    "ln": "log",
    "arctan": "atan",
    "maximum": "max",
    "minimum": "min",
}
