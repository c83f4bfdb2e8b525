"""Widths and formulas as they are written: in plain text, and in the TeX that LaTeX and Matplotlib both set."""

import re

import sympy as sp

_PLAIN_WIDTHS = 10**5  # from there on, a power of 2 or 10 is written as one
_COMMANDS = {"frac", "left", "right", "sqrt", "mathrm", "cdot", "pi", "max", "min", "log"}
_COMMANDS |= {"sin", "cos", "tan", "sinh", "cosh", "tanh"}
_LONGEST = 40  # characters of TeX, without its commands and braces


def width_text(width: int) -> str:
    if width >= _PLAIN_WIDTHS:
        for base, power in ((2, width.bit_length() - 1), (10, len(str(width)) - 1)):
            if base**power == width:
                return f"{base}^{power}"
    return str(width)


def with_powers(text: str) -> str:
    """Sets the widths that `width_text` wrote as powers. The text is our own, and may be escaped for LaTeX."""
    return re.sub(r"\b(2|10)(?:\^|\\textasciicircum\{\})(\d+)\b", r"$\1^{\2}$", text)


def formula_tex(name: str, formula: sp.Expr | None) -> str | None:
    """Printed from the parsed formula, and never from its `name`. None where the name reads better, as "gelu" does."""
    if formula is None or (name != "t" and (name.isidentifier() or re.fullmatch(r"<?[A-Za-z]{2}[\w -]*>?", name))):
        return None
    if any(number.q > 100 for number in formula.atoms(sp.Rational)):  # a decimal, which would become a long fraction
        return None
    tex: str = sp.latex(formula, fold_short_frac=True).replace(r"\operatorname", r"\mathrm")
    is_short = len(re.sub(r"\\[a-z]+|[{} ]", "", tex)) <= _LONGEST
    return tex if is_short and set(re.findall(r"\\([A-Za-z]+|.)", tex)) <= _COMMANDS else None
