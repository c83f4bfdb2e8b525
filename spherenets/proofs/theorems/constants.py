"""The constants of a rate, as exact numbers."""

from decimal import Context
from typing import Any

import sympy as sp

from spherenets.activations.formulas.normal_form import spelled
from spherenets.io.latex import number
from spherenets.proofs.language.typesetting import formula


def given(value: Any) -> sp.Rational:
    if isinstance(value, str) or not isinstance(exact := sp.sympify(value, strict=True), sp.Rational | sp.Float):
        raise ValueError(f"the constants must be fractions or decimals, not {value!r}")
    return spelled(exact)


def rounded(value: sp.Rational, rounding: str) -> sp.Rational:
    return sp.Rational(str(Context(prec=3, rounding=rounding).divide(value.p, value.q)))


def shown(value: sp.Rational) -> str:
    """As a decimal, where that is exact."""
    decimal = str(Context(prec=15).divide(value.p, value.q))
    return decimal.replace("E", "e") if sp.Rational(decimal) == value else f"({value})"


def in_latex(value: sp.Rational, text: str) -> str:
    """The number that `text` shows, in mathematics mode."""
    return formula(value) if "/" in text else number(text)[1:-1]
