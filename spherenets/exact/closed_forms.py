"""Covariances, Hermite series and spectra in closed form."""

from functools import lru_cache
from itertools import accumulate

import sympy as sp

from spherenets.activations.activation import ActivationLike, he_coefficients
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.pieces import Piece, pieces
from spherenets.exact.polynomials import algebra
from spherenets.exact.reading import COSINE, NoClosedForm, dimension, formula_of
from tensors.checks import whole_number

MAX_DEGREE = 2000
MAX_SPECTRUM_DEGREE = 200
_SMOOTH = (sp.erf, sp.sin, sp.cos, sp.exp)


def covariance(activation: ActivationLike) -> sp.Expr:
    """K(rho) = E sigma(U) sigma(V) for standard normals with correlation rho, which is the cosine of two inputs.

    Known for polynomials; for two straight pieces that meet at 0 (ReLU, leaky ReLU, abs, sign, step); and for
    c f(a t) with f one of erf, sin, cos and exp.
    """
    formula, rho = formula_of(activation), COSINE
    if formula.is_polynomial(T):
        return sp.Add(*(sp.factor(c**2) * sp.factorial(m) * rho**m for m, c in enumerate(he_coefficients(formula))))
    if smooth := _smooth(formula):
        c, function, a = smooth
        forms = {
            sp.erf: 2 / sp.pi * sp.asin(2 * a**2 * rho / (1 + 2 * a**2)),
            sp.sin: sp.exp(-(a**2)) * sp.sinh(a**2 * rho),
            sp.cos: sp.exp(-(a**2)) * sp.cosh(a**2 * rho),
            sp.exp: sp.exp(a**2 * (1 + rho)),
        }
        return c**2 * forms[function]
    if (halves := _halves(formula)) and max(half.degree() for half in halves) <= 1:
        left, right = halves  # sigma = constant + slope t + jump sign(t) + bend |t|
        constant, slope = ((right.nth(p) + left.nth(p)) / 2 for p in (0, 1))
        jump, bend = ((right.nth(p) - left.nth(p)) / 2 for p in (0, 1))
        arcs = bend**2 * (sp.sqrt(1 - rho**2) + rho * sp.asin(rho)) + jump**2 * sp.asin(rho)
        mixed = 2 * sp.sqrt(2 / sp.pi) * (constant * bend + slope * jump * rho)
        return constant**2 + slope**2 * rho + mixed + 2 / sp.pi * arcs
    raise NoClosedForm(
        f"the covariance of {formula} has no closed form here. Polynomials, relu, leaky relu, abs, sign, step, erf, "
        "sin, cos and exp have one; Network.kernel computes any"
    )


def hermite(activation: ActivationLike, degree: int) -> list[sp.Expr]:
    """s_0..s_degree, for a piecewise polynomial or for c f(a t) with f one of erf, sin, cos and exp."""
    moments = he_moments(formula_of(activation), whole_number("degree", degree, 0, MAX_DEGREE))
    return [moment / _root_factorial(m) if moment != 0 else moment for m, moment in enumerate(moments)]


def tail(activation: ActivationLike, degree: int) -> sp.Expr:
    """R(d) = sum_{m > d} s_m^2, the squared tail, for the activations that `hermite` knows."""
    return tails(formula_of(activation), whole_number("degree", degree, 0, MAX_DEGREE))[-1]


def spectrum(activation: ActivationLike, degree: int, dim: int | None = None) -> list[sp.Expr]:
    """lam_0..lam_degree, as functions of n unless `dim` is given.

    Known for polynomials, for two polynomial pieces that meet at 0, and for c f(a t) with f one of sin, cos and exp.
    """
    formula, n = formula_of(activation), dimension(dim)
    return [eigenvalue(formula, n, ell) for ell in range(whole_number("degree", degree, 0, MAX_SPECTRUM_DEGREE) + 1)]


def eigenvalue(formula: sp.Expr, n: sp.Expr, ell: int) -> sp.Expr:
    if formula.is_polynomial(T):
        return algebra(formula, n).expression(algebra(formula, n).eigenvalue(ell))
    if (smooth := _smooth(formula)) and smooth[1] != sp.erf:
        c, function, a = smooth
        factor = {sp.sin: ell % 2, sp.cos: 1 - ell % 2, sp.exp: sp.exp(2 * a**2)}[function] * sp.exp(-(a**2))
        return c**2 * factor * (a**2 / 2) ** ell / sp.rf(n / 2, ell) * sp.hyper([], [ell + n / 2], a**4 / 4)
    if halves := _halves(formula):
        left, right = halves

        def gamma_ratio(twice: int) -> sp.Expr:
            """Gamma((n + twice) / 2) / Gamma(n / 2)."""
            odd = sp.gamma((n + 1) / 2) / sp.gamma(n / 2) if twice % 2 else 1
            return odd * sp.Mul(*((n + j) / 2 for j in range(twice % 2, twice, 2)))

        profile = {  # from E[t^p P_l(t); t > 0] = p! / (2^(p + 1) Gamma((p - l) / 2 + 1) gamma_ratio(p + l))
            p: (right.nth(p) + (-1) ** (ell + p) * left.nth(p)) * sp.factorial(p) / sp.sqrt(2) ** (p + 2)
            / sp.gamma(sp.Rational(p - ell, 2) + 1) / gamma_ratio(p + ell)
            for p in range(max(right.degree(), left.degree()) + 1)
        }  # fmt: skip
        return sp.factor(sp.Add(*(u * v * gamma_ratio(p + q) for p, u in profile.items() for q, v in profile.items())))
    raise NoClosedForm(
        f"the spectrum of {formula} has no closed form here. Polynomials, two polynomial pieces that meet at 0 (such "
        "as relu), sin, cos and exp have one; Network.spectrum computes any"
    )


def high_eigenvalue(formula: sp.Expr, n: sp.Expr, ell: sp.Expr, parity: int) -> tuple[sp.Expr, int]:
    """(lam_ell, d) with the degree as a symbol. It holds for each ell > d of that parity.

    For ell > p the reflection formula makes 1 / Gamma((p - ell) / 2 + 1) either 0, if ell - p is even, or
    (-1)^((ell - p - 1) / 2) Gamma((ell - p) / 2) / pi. The part of the sign that depends on ell is squared away.
    """
    if formula.is_polynomial(T):
        return sp.S.Zero, max(sp.degree(formula, T), 0)
    if not (halves := _halves(formula)):
        raise NoClosedForm(
            "the degree of an eigenvalue may range without end only for a polynomial, or for two polynomial pieces "
            "that meet at 0"
        )
    left, right = halves
    degree = max(right.degree(), left.degree())
    profile = {
        p: (right.nth(p) - left.nth(p)) * (-1) ** (p // 2) * sp.factorial(p) / sp.sqrt(2) ** (p + 2) / sp.pi
        * sp.gamma((ell - p) / 2) / sp.gamma((n + p + ell) / 2)
        for p in range(1 - parity, degree + 1, 2)
    }  # fmt: skip
    pairs = (u * v * sp.gamma((n + p + q) / 2) for p, u in profile.items() for q, v in profile.items())
    return sp.gamma(n / 2) * sp.Add(*pairs), degree


def _root_factorial(m: int) -> sp.Expr:
    """sqrt(m!), from Legendre's exponents, so that SymPy need not factor it."""
    exponents = {p: sum(m // p**j for j in range(1, m.bit_length())) for p in sp.primerange(m + 1)}
    free = sp.prod(p for p, e in exponents.items() if e % 2)
    return sp.prod(p ** (e // 2) for p, e in exponents.items()) * sp.sqrt(free, evaluate=m < 60)


def _smooth(formula: sp.Expr) -> tuple[sp.Expr, type, sp.Expr] | None:
    """(c, f, a) if the formula is c f(a t)."""
    c, rest = formula.as_independent(T, as_Add=False)
    if isinstance(rest, _SMOOTH) and not (a := rest.args[0] / T).has(T):
        return c, type(rest), a
    return None


def _halves(formula: sp.Expr) -> tuple[sp.Poly, sp.Poly] | None:
    """The polynomials left and right of 0, if there is no other kink."""
    found = _polynomial_pieces(formula)
    if found is None or [piece.high for piece in found] != [0, sp.oo]:
        return None
    return sp.Poly(found[0].branch, T), sp.Poly(found[1].branch, T)


@lru_cache(maxsize=64)
def _polynomial_pieces(formula: sp.Expr) -> list[Piece] | None:
    found = pieces(formula)
    return found if all(piece.branch.is_polynomial(T) for piece in found) else None


@lru_cache(maxsize=32)
def he_moments(formula: sp.Expr, degree: int) -> list[sp.Expr]:
    """E sigma(Z) He_m(Z) = sqrt(m!) s_m, for m = 0..degree."""
    if smooth := _smooth(formula):
        c, function, a = smooth
        if function == sp.erf:
            first, ratio = 2 * a / sp.sqrt(sp.pi * (1 + 2 * a**2)), -2 * a**2 / (1 + 2 * a**2)
            return [
                c * first * sp.factorial2(m - 2) * ratio ** (m // 2) if m % 2 else sp.S.Zero for m in range(degree + 1)
            ]
        cycle = {sp.sin: (0, 1, 0, -1), sp.cos: (1, 0, -1, 0), sp.exp: (sp.exp(a**2),) * 4}[function]
        return [c * cycle[m % 4] * a**m * sp.exp(-(a**2) / 2) for m in range(degree + 1)]
    if (found := _polynomial_pieces(formula)) is None:
        raise NoClosedForm(
            f"the Hermite series of {formula} has no closed form here. Piecewise polynomials, erf, sin, cos and exp "
            "have one; enclose_hermite and enclose_tail give enclosures of any number of digits"
        )
    return [sp.Add(*terms) for terms in zip(*(_piece_moments(piece, degree) for piece in found), strict=True)]


def _piece_moments(piece: Piece, degree: int) -> list[sp.Expr]:
    """int p He_m phi over a piece, by parts: it is [-p He_(m-1) phi] + int p' He_(m-1) phi."""
    derivatives = [sp.Poly(piece.branch, T)]
    while not derivatives[-1].is_zero:
        derivatives.append(derivatives[-1].diff(T))
    series = [he_coefficients(p.as_expr()) for p in derivatives]
    mass = (sp.erf(piece.high / sp.sqrt(2)) - sp.erf(piece.low / sp.sqrt(2))) / 2
    moments = [series[m][0] * mass if m < len(series) else sp.S.Zero for m in range(degree + 1)]
    for end, sign in ((piece.low, 1), (piece.high, -1)):
        if end.is_finite:
            he = [sp.S.One, end]
            for j in range(1, degree + len(series)):
                he.append(sp.expand(end * he[j] - j * he[j - 1]))
            density, values = sign * sp.exp(-(end**2) / 2) / sp.sqrt(2 * sp.pi), [p.eval(end) for p in derivatives]
            for m in range(degree + 1):
                boundary = [value * he[m - 1 - j] for j, value in enumerate(values[:m])]
                rest = [c * he[j] for j, c in enumerate(series[m][1:])] if m < len(series) else []
                moments[m] += density * sp.expand(sp.Add(*boundary, *rest))
    return moments


def second_moment(formula: sp.Expr) -> sp.Expr:
    if _smooth(formula):
        return covariance(formula).subs(COSINE, 1)
    found = _polynomial_pieces(formula) or []
    return sp.Add(*(_piece_moments(piece._replace(branch=piece.branch**2), 0)[0] for piece in found))


@lru_cache(maxsize=32)
def tails(formula: sp.Expr, degree: int) -> list[sp.Expr]:
    squares = (sp.expand(-(moment**2) / sp.factorial(m)) for m, moment in enumerate(he_moments(formula, degree)))
    return list(accumulate(squares, initial=sp.expand(second_moment(formula))))[1:]
