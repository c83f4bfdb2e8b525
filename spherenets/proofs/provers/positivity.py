"""The sign of a rational function at every whole number from some point on."""

from typing import Any, NamedTuple

import sympy as sp
from flint import fmpz_poly

from spherenets.exact.reading import DIM, NoClosedForm

_MAX_CHECKED = 2**17


class Sign(NamedTuple):
    failure: int | None  # the first n at which the function is not as claimed
    evidence: dict[str, Any]


def nonnegative(function: sp.Expr, start: int, strict: bool = False) -> Sign:
    """Whether p(n) / q(n) >= 0, or > 0, at every whole n >= start.

    Past the point n_0 where p(n_0 + x) and q(n_0 + x) each have coefficients of one sign, nothing changes. The
    numbers before it are tried one by one.
    """
    try:
        element = sp.QQ.frac_field(DIM).from_sympy(function)
    except (sp.CoercionFailed, ValueError):
        raise NoClosedForm("a range without end needs a rational function with rational coefficients") from None
    scale = sp.ilcm(1, *(c.denominator for part in (element.numer, element.denom) for c in part.coeffs()))
    p, q = (fmpz_poly([int(c * scale) for c in part.to_dense()[::-1]]) for part in (element.numer, element.denom))
    evidence = {"numerator": list(map(str, p.coeffs())), "denominator": list(map(str, q.coeffs()))}
    step = 1
    while step <= _MAX_CHECKED and not all(_settled(part, start + step - 1) for part in (p, q)):
        step *= 2
    for n in range(start, start + min(step, _MAX_CHECKED)):
        if q(n) == 0:
            raise NoClosedForm(f"a denominator vanishes at {n}")
        if p(n) * q(n) < 0 or (strict and p(n) == 0):
            return Sign(n, evidence)
    if step > _MAX_CHECKED:
        raise NoClosedForm(f"the sign is not settled within {_MAX_CHECKED:,} cases")
    return Sign(None, evidence | {"one_sign_from": start + step - 1})


def _settled(polynomial: fmpz_poly, point: int) -> bool:
    shifted = polynomial(fmpz_poly([point, 1])).coeffs()
    return not shifted or (shifted[0] != 0 and all(c * shifted[0] >= 0 for c in shifted))
