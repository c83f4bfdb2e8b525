"""Scalar functions for compiled activations, written without branches or calls so that loops over them vectorise."""

import math
from functools import lru_cache
from typing import Any

import numba
import numpy as np
import sympy as sp

from spherenets.activations.formulas.normal_form import array_function, translate
from tensors.jit import INTERPRETED

# No reassociation here: it would undo the two-part reduction by ln 2.
_inline = numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})

_SHIFT = 1.5 * 2.0**52 + 1023  # adding it leaves round(x) + 1023 in the low bits
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(j) for j in range(13, 1, -1))


@_inline
def _low_bits_as_exponent(x: float) -> float:
    return np.int64(np.float64(x).view(np.int64) << 52).view(np.float64)


@_inline
def _split_exponential(x: float) -> tuple[float, float]:
    """(2^j, exp(r) - 1) with x = j ln 2 + r and |r| <= ln 2 / 2."""
    shifted = x * 1.4426950408889634 + _SHIFT
    j = shifted - _SHIFT
    r = x - j * _LN2_HIGH - j * _LN2_LOW
    c, square = _TAYLOR, r * r
    # Two interleaved Horner chains halve the latency.
    odd = ((((c[0] * square + c[2]) * square + c[4]) * square + c[6]) * square + c[8]) * square + c[10]
    even = ((((c[1] * square + c[3]) * square + c[5]) * square + c[7]) * square + c[9]) * square + c[11]
    return _low_bits_as_exponent(shifted), r + square * (even + r * odd)


@_inline
def _where(test: bool, yes: float, no: float) -> float:
    return yes if test else no


@_inline
def _max(u: float, v: float) -> float:
    return u if u > v else v


@_inline
def _min(u: float, v: float) -> float:
    return u if u < v else v


@_inline
def exp(x: float) -> float:
    scale, rest = _split_exponential(_min(709.0, _max(-708.0, x)))
    return _where(x > 709.0, np.inf, _where(x < -708.0, 0.0, scale * rest + scale))


@_inline
def tanh(x: float) -> float:
    """With exp(2x) = 2^j (E + O) / (E - O), a Pade approximant, the one division serves both it and tanh."""
    x = _min(20.0, _max(-20.0, x))
    shifted = x * 2.8853900817779268 + _SHIFT
    r = x - (shifted - _SHIFT) * 0.34657359027997264
    square, scale = r * r, _low_bits_as_exponent(shifted)
    even = ((square + 210.0) * square + 4725.0) * square + 10395.0
    odd = ((21.0 * square + 1260.0) * square + 10395.0) * r
    return ((scale - 1) * even + (scale + 1) * odd) / ((scale + 1) * even + (scale - 1) * odd)


@_inline
def _sign(x: float) -> float:
    return _where(x > 0, 1.0, _where(x < 0, -1.0, 0.0))


@_inline
def _softplus(x: float) -> float:
    return _max(x, 0.0) + math.log1p(exp(-abs(x)))


_FUNCTIONS = {name: getattr(math, name) for name in ("log", "sin", "cos", "tan", "atan", "sinh", "cosh", "erf")} | {
    "exp": exp,
    "tanh": tanh,
    "Abs": abs,
    "sign": _sign,
    "Max": _max,
    "Min": _min,
    "where": _where,
    "power": math.pow,
    "softplus": _softplus,
}


@lru_cache(maxsize=256)
def scalar_function(formula: sp.Expr) -> Any:
    """`formula` as a Numba function of one float, to be inlined into a loop."""
    if INTERPRETED:  # Python's math raises where compiled code gives NaN, even in a branch that is not taken
        return array_function(formula)
    return _inline(translate(formula, _FUNCTIONS))
