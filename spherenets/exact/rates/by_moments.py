"""The second-order Stein bound at one width, from the sixth moments of the profiles, by Hoelder's inequality."""

from functools import lru_cache
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpq, fmpz

from spherenets.activations.formulas.balls import Ball, precision
from spherenets.exact.enclosures import BITS, degree_variance, series_balls
from spherenets.exact.rates.profiles import Family, chi_moment, family_of
from spherenets.exact.second_order import scaled_mean_gap
from spherenets.networks.laws import Readout
from tensors.moments import harmonic_count

BY_MOMENTS = "second-order Stein, by moments"
# Certificates hold numbers that depend on these. A tier is (its last width, the last degree, the Hermite terms).
_TIERS = ((2**22, 25, 100), (2**64, 61, 400))
_STEP, _STEPS = fmpq(26, 25), 150  # of the radii from 1/16 on


class Degree(NamedTuple):
    variance: Ball  # at most N_l v_l
    v: Ball
    size: Ball  # at least the squared L^6 norm of C_l,
    slope: Ball  # and of C_l'


class Cut(NamedTuple):
    first: Ball  # A
    second: Ball  # B
    left_out: Ball


def upper(formula: sp.Expr, dim: int, readout: Readout, width: int) -> Ball:
    _, last, terms = next(tier for tier in _TIERS if width <= tier[0])
    gap = scaled_gap(formula, dim, readout, width)
    squares = (
        ((cut.second.sqrt() * (width * cut.first / cut.second).sqrt().asinh() + gap) / width) ** 2 + 2 * cut.left_out
        for cut in _cuts(formula, dim, readout, last, terms)
    )
    return min(square.upper() for square in squares).sqrt()


def scaled_gap(formula: sp.Expr, dim: int, readout: Readout, width: int) -> Ball:
    """At least k m_k, from this width on. Only GELU has a mean."""
    if not readout.is_sign or 0 not in family_of(formula, dim).degrees(0):
        return arb(0)
    mean = series_balls(formula, 0, BITS).coefficients[0]
    return scaled_mean_gap(mean * mean, least_variance(formula, dim, readout, 0), width)


def least_variance(formula: sp.Expr, dim: int, readout: Readout, ell: int, terms: int = 24) -> Ball:
    """At most N_l v_l."""
    mean = series_balls(formula, terms, BITS).coefficients[0] if readout.is_sign and not ell else 0
    return (degree_variance(formula, dim, ell, terms, BITS) - mean * mean).lower()


@lru_cache(maxsize=32)
@precision(BITS)
def sixth_norms(family: Family, dim: int, last: int) -> dict[int, tuple[Ball, Ball]]:
    """At least the squared L^6 norms of C_l and of C_l'. Since r |c_l| rises, the end of a cell of radii bounds it."""
    radii = [arb(2) ** -(2**i) for i in range(8, 2, -1)] + [arb(_STEP) ** i / 16 for i in range(_STEPS + 1)]
    crude, half = arb(family.lipschitz) / arb(dim).sqrt(), arb(fmpq(dim, 2))
    below = [(r * r / 2).gamma_lower(half, regularized=1) for r in radii]
    above = [(r * r / 2).gamma_upper(half, regularized=1) for r in radii]
    masses = [(b - a).min(c - d) for (a, b), (c, d) in zip(pairwise(below), pairwise(above), strict=True)]
    outside = below[0] + chi_moment(dim, 6) * (radii[-1] ** 2 / 2).gamma_upper(half + 3, regularized=1)
    profiles, found = [family.at(dim, r) for r in radii[1:]], {}
    for ell in family.degrees(last):
        if ell < family.first_far - 2:
            found[ell] = crude**2 * chi_moment(dim, 6).root(3), crude**2
            continue
        size = slope = crude**6 * outside
        for (low, high), mass, profile in zip(pairwise(radii), masses, profiles, strict=True):
            most = arb(harmonic_count(dim, ell)).sqrt() * profile(ell).abs_upper() * high / low
            size += mass * most.min(crude * high).upper() ** 6
            slope += mass * (ell * most / low).min(crude).upper() ** 6
        found[ell] = size.upper().root(3), slope.upper().root(3)
    return found


@lru_cache(maxsize=32)
@precision(BITS)
def _cuts(formula: sp.Expr, dim: int, readout: Readout, last: int, terms: int) -> list[Cut]:
    """For each number of degrees kept."""
    degrees = {}
    for ell, norms in sixth_norms(family_of(formula, dim), dim, last).items():
        variance = least_variance(formula, dim, readout, ell, terms)
        degrees[ell] = Degree(variance, variance / fmpz(harmonic_count(dim, ell)), *norms)
    first, second = dict.fromkeys(degrees, arb(0)), dict.fromkeys(degrees, arb(0))  # by the highest degree involved
    for (ell, x), (m, y) in combinations_with_replacement(degrees.items(), 2):
        whole, turning, flowing = ((1 + (ell < m)) * total for total in _parts(dim, readout, ell, m, x, y))
        first[m] += 2 * whole / (x.v + y.v)
        for p, z in degrees.items():
            cost = turning * z.size * fmpq(p * (p + dim - 2), dim - 1) + flowing * z.slope * arb.pi() ** 2 / 4
            second[max(m, p)] += 6 * cost / (x.v * y.v + (x.v + y.v) * z.v)
    series = series_balls(formula, terms, BITS)
    cuts = [Cut(arb(0), arb(0), series.tails[0] if readout.is_sign else series.second_moment)]
    for ell, degree in degrees.items():
        a, b, left_out = cuts[-1]
        cuts.append(Cut(a + first[ell], b + second[ell], left_out - degree.variance))
    return cuts[1:]


def _parts(dim: int, readout: Readout, ell: int, m: int, x: Degree, y: Degree) -> tuple[Ball, Ball, Ball]:
    """With l <= m, the sum over j of w |g|_3^2, the same over mu_j for j >= 1, and the term with j = 0."""
    whole = turning = flowing = arb(0)
    mu, nu = ell * (ell + dim - 2), m * (m + dim - 2)
    for j, weight in product_weights(dim, ell, m).items():
        eigenvalue = j * (j + dim - 2)
        if not readout.is_sign:
            square = x.size * y.size
        elif ell:
            square = x.size * y.size * fmpq((mu + nu - eigenvalue) * (mu + nu), 4 * mu * nu) ** 2
        else:
            square = x.slope * y.slope / (4 if m else 1)
        whole += weight * square
        turning, flowing = (turning + weight * square / eigenvalue, flowing) if j else (turning, weight * square)
    return whole, turning, flowing


def product_weights(dim: int, ell: int, m: int) -> dict[int, fmpq]:
    """w_lmj by j, for l <= m, so that P_l P_m = sum_j w_lmj P_j. They are Dougall's, by their ratios."""
    if dim == 2:
        return {m - ell: fmpq(1, 2), m + ell: fmpq(1, 2)} if ell else {m: fmpq(1)}
    order, term, terms = fmpq(dim - 2, 2), fmpq(1), {}
    for i in range(ell + 1):
        terms[ell + m - 2 * i] = term * (order + ell + m - 2 * i)
        if i < ell:
            term *= (order + i) / (i + 1) * (ell - i) / (order + ell - i - 1) * (m - i) / (order + m - i - 1)
            term *= (order + ell + m - i) / (2 * order + ell + m - i - 1)
    total = sum(terms.values())
    return {j: value / total for j, value in terms.items()}
