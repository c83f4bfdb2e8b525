"""E sigma(U) sigma(V) for centred Gaussians: closed forms, Mehler's series, and quadrature that follows the kinks."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from spherenets._support.quadrature import merged_edges, normal_density, normal_rule, panel_rule
from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array, Function
from spherenets.activations.activation import Activation
from spherenets.activations.expansions.quadrature import Panels, panels_for, reach_of
from spherenets.activations.facts.smooth_panels import interpolant, resolve
from spherenets.activations.formulas.catalogue import NAMED, T
from spherenets.kernels._loops import projections

ClosedForm = Callable[[Array, Array, Array], Array]  # (sd of U, sd of V, correlation)
_MEHLER_DEGREE, _LONG_DEGREE = 600, 8000  # with a kink, enough for correlations up to 0.97 and 0.998


def _erf(a: Array, b: Array, rho: Array) -> Array:
    spread = 1 + 2 * a * a + 2 * b * b + 4 * (a * b) ** 2 * (1 - rho) * (1 + rho)
    return 2 / np.pi * np.arctan2(2 * a * b * rho, np.sqrt(spread))


def _sin(a: Array, b: Array, rho: Array) -> Array:
    near = np.exp(-((a - b) ** 2) / 2 - a * b * (1 - np.abs(rho)))
    return -np.sign(rho) * near * np.expm1(-2 * a * b * np.abs(rho)) / 2


def _gelu(a: Array, b: Array, rho: Array) -> Array:
    cross, gap = a * b * rho, (a * b) ** 2 * (1 - rho) * (1 + rho)
    root = np.sqrt(1 + a * a + b * b + gap)
    smooth = (gap + cross**2 / (1 + a * a) + cross**2 / (1 + b * b)) / root
    return (smooth + cross * np.arctan2(root, -cross)) / (2 * np.pi)


def _erf_slopes(a: Array, b: Array, rho: Array) -> Array:
    return 4 / np.pi / np.sqrt(1 + 2 * a * a + 2 * b * b + 4 * (a * b) ** 2 * (1 - rho) * (1 + rho))


def _sin_slopes(a: Array, b: Array, rho: Array) -> Array:
    near = np.exp(-((a - b) ** 2) / 2 - a * b * (1 - np.abs(rho)))
    return near * (1 + np.exp(-2 * a * b * np.abs(rho))) / 2


def _gelu_slopes(a: Array, b: Array, rho: Array) -> Array:
    cross, gap = a * b * rho, (a * b) ** 2 * (1 - rho) * (1 + rho)
    square, shares = 1 + a * a + b * b + gap, 1 / (1 + a * a) + 1 / (1 + b * b)
    root = np.sqrt(square)
    return (cross / root * (shares + 1 / square) + np.arctan2(root, -cross)) / (2 * np.pi)


_CLOSED_FORMS = {NAMED["erf"](T): _erf, NAMED["sin"](T): _sin, NAMED["gelu"](T): _gelu}
# E sigma'(U) sigma'(V), which is the derivative of the above in the covariance
CLOSED_SLOPES = {NAMED["erf"](T): _erf_slopes, NAMED["sin"](T): _sin_slopes, NAMED["gelu"](T): _gelu_slopes}


def closed_form(activation: Activation) -> ClosedForm | None:
    power = activation.facts.homogeneity
    if power not in (0, 1):
        return _CLOSED_FORMS.get(activation.formula)
    left, middle, right = activation(np.array([-1.0, 0.0, 1.0]))
    even, odd = (right + left) / 2, (right - left) / 2

    def arc_cosine(a: Array, b: Array, rho: Array) -> Array:
        if power == 1:  # sigma = odd t + even |t|
            return a * b * (odd**2 * rho + even**2 * 2 / np.pi * (np.sqrt(1 - rho * rho) + rho * np.arcsin(rho)))
        means = np.where(a > 0, even, middle) * np.where(b > 0, even, middle)
        return means + odd**2 * 2 / np.pi * np.arcsin(rho)  # sigma = even + odd sign(t)

    return arc_cosine


def made_parallel(covariance: Array, candidates: Array) -> Array:
    """Those of the pairs that are parallel but for rounding become exactly so, as deep layers can magnify that."""
    full = np.outer(deviations := np.sqrt(np.abs(np.diag(covariance))), deviations)
    parallel = candidates & (np.abs(covariance) >= (1 - 1e-12) * full) & ~np.eye(len(full), dtype=bool)
    return np.where(parallel, np.copysign(full, covariance), covariance)


def _expansion(activation: Activation, panels: Panels, degree: int, deviation: float) -> tuple[Array, float]:
    """The Hermite coefficients and the mean square of sigma(deviation Z)."""
    step = min(0.5, 10 / np.sqrt(degree + 1))
    nodes, weights = normal_rule(reach_of(activation.facts, deviation), step, panels.edges / (deviation or 1), order=20)
    values = activation.facts.function(deviation * nodes)
    return projections(nodes, weights * values, degree), float(np.sum((np.sqrt(weights) * values) ** 2))


def mean_squares(activation: Activation, deviations: Array) -> Array:
    """E sigma(a Z)^2 for each standard deviation a."""
    panels = panels_for(activation.facts, deviations)
    return np.array([_expansion(activation, panels, 0, deviation)[1] for deviation in deviations])


def pair_moment(
    activation: Activation, panels: Panels, a: float, b: float, rho: float, function: Function | None = None
) -> float:
    """E f(a X) f(b Y), with Y = rho X + (1 - rho^2)^(1/2) Z, by nested Gauss rules. By default f is sigma."""
    function, reach = function or activation.facts.function, max(reach_of(activation.facts, s) for s in (a, b))
    edges, blur = panels.edges, np.sqrt((1 - rho) * (1 + rho))
    breaks = [edges / a]
    if abs(rho) > 0.3:  # the inner mean is sigma(b rho x), with each kink smoothed over a width of `blur`
        kinks = np.append(panels.kinks, 0.0)
        around = kinks[np.abs(kinks) < reach * b, None] / b + blur * np.array([-8, -4, -1.5, 1.5, 4, 8])
        breaks += [edges[:: 1 if blur * b < 1 else len(edges)] / (b * rho), around.ravel() / rho]
    x, weights = panel_rule(merged_edges(-reach, reach, 2.0, np.concatenate(breaks)), 12)
    outer = weights * normal_density(x) * function(a * x)
    x, outer = x[outer != 0], outer[outer != 0]
    if blur == 0:
        return float(outer @ function(b * rho * x))
    base, total = np.linspace(-reach, reach, int(reach) + 1), 0.0
    for block in blocks(len(x), 20_000 // (len(edges) + len(base))):
        centre = rho * x[block, None]
        moved = np.clip((edges / b - centre) / blur, -reach, reach)
        moved = np.sort(np.where(moved == -reach, reach, moved))[:, : np.sum(np.abs(moved) < reach, axis=1).max()]
        z, inner = panel_rule(np.sort(np.hstack([np.broadcast_to(base, (len(moved), len(base))), moved])), 12)
        total += outer[block] @ np.sum(inner * normal_density(z) * function(b * (centre + blur * z)), axis=1)
    return float(total)


def paired_moments(activation: Activation, deviation: float, rho: Array) -> Array:
    """E sigma(U) sigma(V) at each correlation, where U and V have one standard deviation."""
    own = np.array(deviation)
    if closed := closed_form(activation):
        return closed(own, own, rho)
    panels, degree = panels_for(activation.facts, own[None]), activation.degree
    coefficients, norm = _expansion(activation, panels, degree := _LONG_DEGREE if degree is None else degree, deviation)
    values = np.polynomial.polynomial.polyval(rho, coefficients**2)
    slow = np.abs(rho) ** (degree + 1) * (norm - np.sum(coefficients**2)) > 1e-13 * norm
    values[slow] = thread_map(lambda value: pair_moment(activation, panels, deviation, deviation, value), rho[slow])
    return values


@lru_cache(maxsize=64)
def sphere_kernel(activation: Activation) -> Function:
    """K(t) = sum_m s_m^2 t^m, as a function of the cosine."""
    if closed := closed_form(activation):
        return lambda cosine: closed(np.ones(()), np.ones(()), cosine)
    squares = activation.hermite(_MEHLER_DEGREE) ** 2
    if activation.degree is not None:
        return lambda cosine: np.polynomial.polynomial.polyval(cosine, np.trim_zeros(squares, "b").tolist() or [0.0])
    left_over, panels = 1 - squares.sum() / (activation.second_moment or 1), panels_for(activation.facts, np.ones(1))

    def by_angle(angle: Array) -> Array:
        rho = special.cosdg(np.degrees(angle))
        values = np.polynomial.polynomial.polyval(rho, squares)
        slow = np.abs(rho) ** _MEHLER_DEGREE * left_over > 1e-13
        values[slow] = [pair_moment(activation, panels, 1.0, 1.0, value) for value in rho[slow]]
        return values

    table = interpolant(by_angle, resolve(by_angle, np.linspace(0, np.pi, 5), activation.second_moment, 1e-11))
    return lambda cosine: table(np.arccos(cosine))
