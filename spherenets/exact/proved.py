"""Upper bounds in exact or ball arithmetic. Floating point only chooses among them."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache, partial
from itertools import accumulate
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpq, fmpz

from spherenets._support.checks import choice
from spherenets.activations.formulas.balls import Ball, NoEnclosure, constant, growth, precision
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.pieces import pieces
from spherenets.exact.concentration import CONCENTRATION, without_mean
from spherenets.exact.enclosures import BITS, DIGITS, Enclosure, degree_variance, series_balls
from spherenets.exact.polynomials import Algebra, checked_algebra
from spherenets.exact.rates import by_moments, relu
from spherenets.exact.reading import NoClosedForm, formula_of
from spherenets.exact.second_order import SECOND_ORDER, harmonics_of, second_order_terms
from spherenets.networks.interface import require
from spherenets.networks.laws import EXACT_READOUTS, Readout
from spherenets.networks.two_layer.network import Network
from tensors.moments import harmonic_count

TUSNADY = sp.Rational(83, 16)
# Certificates hold numbers that depend on these, so a change needs a new format.
_SUMMED_WIDTH = 2**20
_HERMITE_DEGREE, _SERIES_DEGREE, _BOUNDED_DEGREE, _HOMOGENEOUS_DEGREE = 9, 100, 40, 200

Route = Callable[[sp.Expr, Network], Ball]


class ProvedBound(NamedTuple):
    """A bound with no rounding error, and the method that gave it."""

    value: Fraction
    method: str


class _Cut(NamedTuple):
    """WF_2^2 <= constant / k + rest, and s_0^2 b_k more with sign readouts."""

    constant: Ball
    rest: Ball


def proved_upper(network: Network, metric: str = "wf2") -> ProvedBound:
    """An upper bound with no rounding error, as (value, method), where the value is a Fraction.

    "wf2" is covered for every formula that has enclosures, and "wfinf" for polynomials.
    """
    require_exact_laws("proved_upper", network)
    return best_route(ROUTES[choice("metric", str(metric).replace("_", ""), ROUTES)], network)


def require_exact_laws(caller: str, network: Network) -> None:
    require(caller, network, "a Network", "neuron")
    if not network.neuron.is_standard or network.readout not in EXACT_READOUTS:
        raise ValueError("proved bounds need Gaussian weights, no bias, and sign or Gaussian readouts")


def best_route(routes: dict[str, Route], network: Network) -> ProvedBound:
    found, reasons = [], []
    for method, route in routes.items():
        try:
            found.append(ProvedBound(proved_value(route, network), method))
        except NoClosedForm as reason:
            reasons.append(reason)
    if not found:
        raise reasons[0]
    return min(found)


@precision(BITS)
def proved_value(route: Route, network: Network) -> Fraction:
    """A NoClosedForm says that the route does not cover the network."""
    return Enclosure.of(route(formula_of(network.activation), network), DIGITS).upper


def _lattice(formula: sp.Expr, network: Network) -> Ball:
    """|s_0| b_k^(1/2), which sign readouts add."""
    mean = series_balls(formula, 0, BITS).coefficients[0]
    return abs(mean) * sign_sum_gap(network.width).sqrt() if network.neuron.readout.is_sign else arb(0)


def _root(square: Ball) -> Ball:
    if not square.is_finite():
        raise NoClosedForm("its enclosure is infinite")
    return square.upper().sqrt()


def _independent(formula: sp.Expr, network: Network) -> Ball:
    return _root(2 * series_balls(formula, 0, BITS).second_moment)


def _best_cut(cuts: Callable[[sp.Expr, int, Readout], list[_Cut]], formula: sp.Expr, network: Network) -> Ball:
    mean, options = _lattice(formula, network), cuts(formula, network.dim, network.neuron.readout)
    return _root(min((cut.constant / network.width + cut.rest).upper() for cut in options) + mean * mean)


def _second_order(formula: sp.Expr, network: Network) -> Ball:
    found, width = second_order_terms(formula, network.dim, network.neuron.readout), network.width
    length, lattice = found.scaled_length(width) / width, _lattice(formula, network)
    return _root(length * length + lattice * lattice).min((length + found.scaled_gap(width) / width).upper())


def _through_wf2(formula: sp.Expr, network: Network) -> Ball:
    return _second_order(formula, network) * arb(harmonics_of(formula, network.dim)).sqrt()


def _by_moments(formula: sp.Expr, network: Network) -> Ball:
    return by_moments.upper(formula, network.dim, network.neuron.readout, network.width)


def _local(formula: sp.Expr, network: Network) -> Ball:
    if formula != relu.RELU:
        raise NoClosedForm("local velocities have a proved form for ReLU only")
    rate = relu.upper_rate(network.dim, network.neuron.readout)
    return rate.at(network.width) if network.width > 1 else _independent(formula, network)


def _hermite(formula: sp.Expr, network: Network) -> Ball:
    if formula.is_polynomial(T):
        raise NoClosedForm("a polynomial needs no truncation")
    return _root(min(_truncated(formula, network.dim, network.width, network.neuron.readout), default=arb("inf")))


def _weighted(formula: sp.Expr, network: Network) -> Ball:
    if not formula.is_polynomial(T):
        raise NoClosedForm(f"WF_inf has a proved bound for polynomials only, and WF_2 has one for {formula} too")
    weighted = constant(weighted_constant(formula, network.dim, network.neuron.readout))
    return (weighted / network.width).sqrt() + _lattice(formula, network)


def _concentration(formula: sp.Expr, network: Network) -> Ball:
    if not network.neuron.readout.is_sign:
        raise NoClosedForm("the bound by concentration is for sign readouts")
    return without_mean(formula, network.dim, network.width) + _lattice(formula, network)


@lru_cache(maxsize=256)
@precision(BITS)
def sign_sum_gap(width: int) -> Ball:
    """At least b_k = 2 - (4 / sqrt k) sum_j phi(Phi^-1(F(j))). Leaving out far terms only raises it."""
    if width > _SUMMED_WIDTH:
        return constant(TUSNADY / width)
    j = (width - 1) // 2
    mass = arb.bin_uiui(width, j) / arb(2) ** width
    below = arb(0.5) if width % 2 else (1 - arb.bin_uiui(width, width // 2) / arb(2) ** width) / 2
    total = arb(-(width % 2))  # the middle term counts once
    for i in range(j, max(-1, j - 4 * math.isqrt(width) - 4), -1):
        quantile = (2 * below).erfcinv()
        total += 2 * (-quantile * quantile).exp()
        below, mass = below - mass, mass * i / (width - i + 1)
    return (2 - 4 * total / (2 * arb.pi() * width).sqrt()).upper()


@lru_cache(maxsize=64)
def weighted_constant(formula: sp.Expr, dim: int, readout: Readout) -> sp.Expr:
    """(sum_l N_l / o_l) A(o), exactly, for weights o from a search that starts at 1."""
    found = checked_algebra(formula, sp.Integer(dim), "a proved bound")
    exact = [{key: found.field.to_sympy(x) for key, x in part.items()} for part in found.stein_terms(readout)]
    rough = [{key: sp.N(x, 15) for key, x in part.items()} for part in exact]
    with precision(53):
        v, spread = ({key: arb(str(x)) for key, x in part.items()} for part in rough)

        def objective(o: dict, v: dict, spread: dict) -> Ball:
            pairs = sum(2 * o[a] * o[b] * x / (o[a] * v[a] + o[b] * v[b]) for (a, b), x in spread.items())
            return sum(harmonic_count(dim, ell) / o[ell] for ell in v) * pairs

        weights = dict.fromkeys(v, fmpq(1))
        best = arb(objective(weights, v, spread))
        for step in (fmpq(64), fmpq(4), fmpq(3, 2), fmpq(3, 2), fmpq(9, 8), fmpq(9, 8), fmpq(33, 32)):
            for ell in v:
                for factor in (step, 1 / step):
                    while (
                        value := objective(trial := weights | {ell: weights[ell] * factor}, v, spread)
                    ) < best * 0.99999:
                        weights, best = trial, value
    return sp.sympify(objective({ell: sp.Rational(int(o.p), int(o.q)) for ell, o in weights.items()}, *exact))


def _polynomial_cuts(formula: sp.Expr, dim: int, readout: Readout) -> list[_Cut]:
    return _algebra_cuts(checked_algebra(formula, sp.Integer(dim), "a proved bound"), readout)


@lru_cache(maxsize=256)
def _algebra_cuts(found: Algebra, readout: Readout) -> list[_Cut]:
    exact_v, exact_spread = found.stein_terms(readout)
    v = {ell: constant(found.field.to_sympy(x)) for ell, x in exact_v.items()}
    spread = {pair: constant(found.field.to_sympy(x)) for pair, x in exact_spread.items()}
    variances = [v[ell] * constant(found.field.to_sympy(found.count(ell))) for ell in v]
    rests = list(accumulate(variances[::-1], initial=arb(0)))[::-1]
    return [_Cut(a, 2 * rest) for a, rest in zip(_constants(v, lambda a, b: spread[a, b]), rests, strict=True)]


def _constants(v: dict[int, Ball], spread: Callable[[int, int], Ball]) -> Iterator[Ball]:
    """sum_lm 2 B_lm / (v_l + v_m) over the first 0, 1, .. degrees."""
    rows = (spread(m, m) / v[m] + sum(4 * spread(ell, m) / (v[ell] + v[m]) for ell in v if ell < m) for m in v)
    return accumulate(rows, initial=arb(0))


def _angular_cuts(
    dim: int, readout: Readout, variances: dict[int, Ball], fourth: Callable[[int, int], Ball], total: Ball, start: Ball
) -> list[_Cut]:
    """Stein's bound from lower bounds on V_l and upper bounds `fourth` on E C_l^2 C_m^2, with no slope of sigma."""
    v = {ell: variance / fmpz(harmonic_count(dim, ell)) for ell, variance in variances.items()}

    def spread(ell: int, m: int) -> Ball:
        mu, nu = ell * (ell + dim - 2), m * (m + dim - 2)
        factor = fmpq((mu + nu) ** 2, 4 * mu * nu * (dim - 1)) if readout.is_sign else 1
        return factor * fourth(ell, m) - (variances[m] * v[m] if ell == m else 0)

    kept = accumulate(variances.values(), initial=arb(0))
    return [_Cut(start + a, 2 * (total - head)) for a, head in zip(_constants(v, spread), kept, strict=True)]


@lru_cache(maxsize=64)
def _homogeneous_cuts(formula: sp.Expr, dim: int, readout: Readout) -> list[_Cut]:
    """For sigma = t^p times one constant on each side of 0, with p = 0 or 1."""
    halves = pieces(formula)
    powers = [p for p in (0, 1) if not any((half.branch / T**p).has(T) for half in halves)]
    if [half.high for half in halves] != [0, sp.oo] or not powers:
        raise NoClosedForm(f"{formula} is not homogeneous of degree 0 or 1")
    p, n = powers[0], arb(dim)
    left, right = (half.branch / T**p for half in halves)
    variances = {}
    for ell in range(_HOMOGENEOUS_DEGREE + 1):
        size = constant(right + (-1) ** (ell + p) * left) * (arb(p - ell) / 2 + 1).rgamma() / 2 ** (p + 1)
        profile = size * ((n / 2).lgamma() - ((p + ell + n) / 2).lgamma()).exp()
        if not profile.is_zero():
            variances[ell] = profile * profile * n**p * fmpz(harmonic_count(dim, ell))
    total, start = constant((left**2 + right**2) / 2), arb(0)
    if readout.is_sign and 0 in variances:
        # Degree 0 is c r^p. The chi law has a Stein kernel between 0 and 1, of mean Var r.
        spread = n - 2 * (2 * (((n + 1) / 2).lgamma() - (n / 2).lgamma())).exp()
        start, total = p * variances[0] / n * (1 - spread), total - variances.pop(0)
    kurtosis = (1 + 2 / n) ** p
    return _angular_cuts(dim, readout, variances, lambda a, b: kurtosis * variances[a] * variances[b], total, start)


def is_bounded(formula: sp.Expr) -> bool:
    try:
        return growth(formula)[1].is_zero()
    except NoEnclosure:
        return False


@lru_cache(maxsize=64)
def _bounded_cuts(formula: sp.Expr, dim: int, readout: Readout) -> list[_Cut]:
    """For |sigma| <= M, where sum_l C_l(r)^2 <= M^2 and so E C_l^2 C_m^2 <= M^2 min(V_l, V_m)."""
    size, rate = growth(formula)
    if not rate.is_zero():
        raise NoClosedForm(f"{formula} is not known to be bounded")
    series = series_balls(formula, _SERIES_DEGREE, BITS)
    signs, balls = readout.is_sign, {}
    for ell in range(signs, _BOUNDED_DEGREE + 1):
        if (ball := degree_variance(formula, dim, ell, _SERIES_DEGREE, BITS)) > 0:
            balls[ell] = ball
    total = series.tails[0] if signs else series.second_moment
    lower = {ell: ball.lower() for ell, ball in balls.items()}
    return _angular_cuts(dim, readout, lower, lambda a, b: size * size * balls[a].min(balls[b]).upper(), total, arb(0))


def _truncated(formula: sp.Expr, dim: int, width: int, readout: Readout) -> Iterator[Ball]:
    """(D^(1/2) + 2 e + R(d)^(1/2))^2 + R(d), for the Hermite series cut at d and rounded to rationals within e."""
    series, polynomial, rounding = series_balls(formula, _HERMITE_DEGREE, BITS), sp.S.Zero, arb(0)
    for m, s in enumerate(series.coefficients):
        scale = arb.fac_ui(m).sqrt()
        short = sp.Rational(0 if s.contains(0) else (s / scale).str(8, radius=False))
        rounding += abs(s - constant(short) * scale)
        if short:
            polynomial += short * sp.hermite_prob_poly(m, T)
            head = min((cut.constant / width + cut.rest).upper() for cut in _polynomial_cuts(polynomial, dim, readout))
            if readout.is_sign:
                head += (abs(series.coefficients[0]) + rounding).upper() ** 2 * sign_sum_gap(width)
            root = (head.upper().sqrt() + 2 * rounding + series.tails[m].upper().sqrt()).upper()
            yield (root * root + series.tails[m]).upper()


ROUTES: dict[str, dict[str, Route]] = {
    "wf2": {
        "independent draws": _independent,
        "Stein kernel": partial(_best_cut, _polynomial_cuts),
        "angular Stein kernel": partial(_best_cut, _homogeneous_cuts),
        "angular Stein kernel, bounded": partial(_best_cut, _bounded_cuts),
        "Hermite truncation": _hermite,
        SECOND_ORDER: _second_order,
        by_moments.BY_MOMENTS: _by_moments,
        relu.LOCAL: _local,
    },
    "wfinf": {"Stein kernel, weighted": _weighted, CONCENTRATION: _concentration, SECOND_ORDER: _through_wf2},
}
# A certificate holds the bracket of the first edition that decides its claim, so a new route needs a new edition.
EDITIONS = {  # the others are in the first
    "wf2": {SECOND_ORDER: 2, by_moments.BY_MOMENTS: 3, relu.LOCAL: 3},
    "wfinf": {CONCENTRATION: 2, SECOND_ORDER: 3},
}
