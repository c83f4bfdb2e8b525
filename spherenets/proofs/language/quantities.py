"""The quantities that a claim can speak of. Each is an unevaluated SymPy function until a proof needs its value."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import sympy as sp

from spherenets.activations.activation import ActivationLike
from spherenets.activations.formulas.balls import Ball, constant
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import normal_form
from spherenets.exact import closed_forms
from spherenets.exact.enclosures import degree_variance, series_balls
from spherenets.exact.lower import LOWER_EDITIONS, LOWER_ROUTES, lower_value
from spherenets.exact.polynomials import checked_algebra
from spherenets.exact.proved import EDITIONS, ROUTES, best_route
from spherenets.exact.reading import DIM, NoClosedForm, dimension, formula_of
from spherenets.networks.laws import exact_readout
from spherenets.networks.two_layer.network import Network
from tensors.checks import whole_number
from tensors.moments import harmonic_count, moment_eigenvalue

# Certificates store these names, so a change to one needs a migration in certificates.py.
QUADRATURE = "the Gauss-Legendre remainder (Trefethen, ATAP, Theorem 19.3) and Mehler's formula"
FUNK_HECKE = "the Funk-Hecke formula and the addition theorem"
STEIN = "the Stein-kernel bound on W_2 (after Ledoux, Nourdin and Peccati)"
TUSNADY = "Tusnady's inequality, which gives k b_k <= 83/16"
SUP_NORM = "sup |h| <= D^(1/2) |h|_2 on whole degrees, by the addition theorem"
SECOND_ORDER = "the second-order Stein bound on W_2 (after Fathi)"
TALAGRAND = "Talagrand's inequality between W_2 and relative entropy"
FOURTH_MOMENT = "W_2 at one point is at most WF_2, since both laws are isotropic"
COSINE = "W_1 at one point is at most WF_inf, also on a single degree"
_CAPACITY = "the inequalities of Sudakov-Fernique and Poincare for a Gaussian field"
CONCENTRATION = (
    "the Gaussian velocity bounds W_1 in any norm",
    "Gaussian concentration, and the inequalities of Pisier and of Sudakov-Fernique",
    "sup |h| is at most the root of the dimension times |h|_2, for the powers of a polynomial (after Barvinok)",
)
RELU_RATE = "the theorem on ReLU's rate, by local velocities and a Poisson filter"
SMOOTH_RATES = "the theorem on the rates of tanh, erf and GELU, by the moments of their profiles"
# What each edition of the brackets adds to those before it
_SHARPER = {
    "wf2": ((), (SECOND_ORDER, TALAGRAND, FOURTH_MOMENT, _CAPACITY, QUADRATURE), (RELU_RATE, SMOOTH_RATES)),
    "wfinf": ((), CONCENTRATION, (SECOND_ORDER, TALAGRAND, COSINE, QUADRATURE)),
}
LAST_EDITION = 3
_TRUNCATION = "Lemma 1 of Eldan, Mikulincer and Schramm"
_MOMENTS = "the eigenvalues of E[w^(x)d (x) w^(x)d], by the Funk-Hecke formula"

_edition = ContextVar("edition", default=1)


@contextmanager
def brackets_of(edition: int) -> Iterator[None]:
    """Within it a distance has the proved bracket of that edition. Each is within those before it."""
    token = _edition.set(edition)
    try:
        yield
    finally:
        _edition.reset(token)


def has_rates() -> bool:
    """Whether the edition in force takes the theorems on rates on trust."""
    return RELU_RATE in chain(*_SHARPER["wf2"][: _edition.get()])


def hermite(activation: ActivationLike, degree: Any) -> sp.Expr:
    """The Hermite coefficient s_degree."""
    return _term("s", [label(activation)], degree)


def tail(activation: ActivationLike, degree: Any) -> sp.Expr:
    """The squared tail R(degree)."""
    return _term("R", [label(activation)], degree)


def eigenvalue(activation: ActivationLike, dim: Any, degree: Any) -> sp.Expr:
    """The variance lam_degree of one harmonic."""
    return _term("lam", [label(activation)], dim, degree)


def stein_constant(activation: ActivationLike, dim: Any, readout: str = "signs") -> sp.Expr:
    """The Stein constant A of a polynomial."""
    return _term("A", [label(activation), exact_readout(readout).name], dim)


def wf2(activation: ActivationLike, dim: Any, width: Any, readout: str = "signs") -> sp.Expr:
    """The distance WF_2 itself, which is known to lie between its proved lower and upper bounds."""
    return _term("WF_2", [label(activation), exact_readout(readout).name], dim, width)


def wf_inf(activation: ActivationLike, dim: Any, width: Any, readout: str = "signs") -> sp.Expr:
    """The distance WF_inf of a polynomial network, which is known to lie between its proved bounds."""
    return _term("WF_inf", [label(activation), exact_readout(readout).name], dim, width)


def least_eigenvalue(dim: Any, order: Any) -> sp.Expr:
    """The least eigenvalue of Cov(w^(x)order) on symmetric tensors, in the Frobenius norm."""
    return _term("least_eigenvalue", [], dim, order)


def largest_eigenvalue(dim: Any, order: Any) -> sp.Expr:
    """The largest eigenvalue of Cov(w^(x)order)."""
    return _term("largest_eigenvalue", [], dim, order)


def _term(name: str, labels: list[str], *numbers: Any) -> sp.Expr:
    return function(name)(*map(sp.Symbol, labels), *(sp.sympify(x, strict=True) for x in numbers))


def function(name: str) -> Any:
    """The mark tells it from a user's own function of that name."""
    return sp.Function(name, real=True, of_spherenets=True)


def label(activation: ActivationLike) -> str:
    """Text that the whitelist parser reads back as the same formula, so that a certificate can name it."""
    formula = formula_of(activation, parameters=False)
    given = getattr(activation, "_source", activation)
    text = " ".join(given.split()) if isinstance(given, str) else str(formula).replace("**", "^")
    if normal_form(text) != formula:
        raise ValueError(f"a claim names its activation in text, and {text!r} does not read back as the same formula")
    return text


class Quantity(NamedTuple):
    labels: int  # how many arguments are text; the whole numbers follow
    numbers: int
    exact: Callable[..., sp.Expr]  # a dimension may be the symbol n
    ball: Callable[..., Ball] | None  # takes the bits first; None if the exact value serves
    trusted: Callable[..., tuple[str, ...]]
    bracketed: bool = False  # a distance: it is not negative, and more bits do not narrow its ball


def _dim(n: sp.Expr) -> sp.Expr:
    if n != DIM and not n.is_number:
        raise NoClosedForm("a dimension that ranges without end must be the symbol itself, not a formula in it")
    return DIM if n == DIM else dimension(_whole("dim", n, 2))


def _whole(name: str, value: sp.Expr, least: int = 0, most: float = float("inf")) -> int:
    if not value.is_number:
        raise NoClosedForm(
            f"only a dimension or an eigenvalue's degree may range without end, and here the {name} does"
        )
    return whole_number(name, int(value) if value.is_Integer else str(value), least, most)


def _degree(value: sp.Expr) -> tuple[int, int]:
    """A degree, and the length of the series that serves it and its neighbours."""
    degree = _whole("degree", value, 0, closed_forms.MAX_DEGREE)
    return degree, next(size for size in (24, 100, 250, 640, closed_forms.MAX_DEGREE) if size >= degree)


def _series_trust(text: str, *_: str) -> tuple[str, ...]:
    try:
        closed_forms.he_moments(formula_of(text), 0)
    except NoClosedForm:
        return (QUADRATURE,)
    return ()


def _eigenvalue_ball(bits: int, text: str, n: sp.Expr, degree: sp.Expr) -> Ball:
    formula, dim, ell = formula_of(text), int(_dim(n)), _whole("degree", degree, 0, closed_forms.MAX_SPECTRUM_DEGREE)
    try:
        if not (exact := closed_forms.eigenvalue(formula, n, ell)).has(sp.hyper):
            return constant(exact)
    except NoClosedForm:
        pass
    return degree_variance(formula, dim, ell, 250, bits) / harmonic_count(dim, ell)


def _stein(text: str, readout: str, n: sp.Expr) -> sp.Expr:
    found = checked_algebra(formula_of(text), _dim(n), "the Stein constant")
    return found.field.to_sympy(found.stein(exact_readout(readout)))


@lru_cache(maxsize=256)
def _bracket(network: Network, metric: str, edition: int) -> tuple[sp.Rational, sp.Rational]:
    routes = {name: route for name, route in ROUTES[metric].items() if EDITIONS[metric].get(name, 1) <= edition}
    below = [route for name, route in LOWER_ROUTES[metric].items() if LOWER_EDITIONS[name] <= edition]
    lower = max((lower_value(route, network) for route in below), default=0)
    return sp.Rational(lower), sp.Rational(best_route(routes, network).value)


def _distance(metric: str) -> Quantity:
    def ball(bits: int, text: str, readout: str, n: sp.Expr, k: sp.Expr) -> Ball:
        network = Network(text, int(_dim(n)), _whole("width", k, 1), readout)
        lower, upper = _bracket(network, metric, _edition.get())
        return constant(lower).union(constant(upper))

    def exact(*_: Any) -> sp.Expr:
        raise NoClosedForm("a distance has no closed form; PolynomialRate, SharpRate and WidthRate cover every width")

    def trusted(text: str, readout: str) -> tuple[str, ...]:
        extra = (SUP_NORM,) if metric == "wfinf" else () if formula_of(text).is_polynomial(T) else (_TRUNCATION,)
        signs, sharper = exact_readout(readout).is_sign, chain(*_SHARPER[metric][: _edition.get()])
        return (STEIN, FUNK_HECKE, *(TUSNADY,) * signs, *extra, *_series_trust(text), *sharper)

    return Quantity(2, 2, exact, ball, trusted, bracketed=True)


def _extreme(choose: type) -> Quantity:
    def exact(n: sp.Expr, order: sp.Expr) -> sp.Expr:
        d = _whole("order", order, 1, 200)
        values = [sp.expand(moment_eigenvalue(_dim(n), d, ell, centred=True)) for ell in range(d, -1, -2)]
        return choose(*values, evaluate=n != DIM)

    return Quantity(0, 2, exact, None, lambda: (_MOMENTS,))


QUANTITIES = {
    "s": Quantity(
        1,
        1,
        lambda text, m: closed_forms.hermite(text, _degree(m)[0])[-1],
        lambda bits, text, m: series_balls(formula_of(text), _degree(m)[1], bits).coefficients[int(m)],
        _series_trust,
    ),
    "R": Quantity(
        1,
        1,
        lambda text, d: closed_forms.tail(text, _degree(d)[0]),
        lambda bits, text, d: series_balls(formula_of(text), _degree(d)[1], bits).tails[int(d)],
        _series_trust,
    ),
    "lam": Quantity(
        1,
        2,
        lambda text, n, ell: closed_forms.eigenvalue(formula_of(text), _dim(n), _whole("degree", ell, 0, 200)),
        _eigenvalue_ball,
        lambda text: (FUNK_HECKE, *_series_trust(text)),
    ),
    "A": Quantity(2, 1, _stein, None, lambda *_: (FUNK_HECKE,)),
    "WF_2": _distance("wf2"),
    "WF_inf": _distance("wfinf"),
    "least_eigenvalue": _extreme(sp.Min),
    "largest_eigenvalue": _extreme(sp.Max),
}
