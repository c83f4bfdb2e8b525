"""E sigma(U) sigma(V) and E sigma'(U) sigma'(V) for many pairs of centred normals, each by the quickest exact way."""

from collections.abc import Callable

import numpy as np

from spherenets._support.threads import thread_map
from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.kernels._loops import PARALLEL, arc_cosine
from spherenets.kernels.activation import CLOSED_SLOPES, closed_form, made_parallel
from spherenets.kernels.ramps import ramps_of
from spherenets.kernels.series import SLOPE, Line, Series, slope_at_zero

Spread = Callable[[Array, Array], tuple[Array, Array]]  # from a number for each U and for each V, those of each pair
_FIRST_TERMS = 64
_MORE_TERMS = {256: 0, 1024: 4, 4096: 40, 16_384: 400}  # each with the quadratures that cost as much as its table


def require_slope(activation: Activation) -> None:
    if roughness := activation.facts.roughness:
        raise ValueError(f"{activation.name} has {roughness}, so the network has no tangent kernel")


def expectations(
    activation: Activation, first: Array, second: Array, spread: Spread, covariance: Array, slopes: bool = False
) -> tuple[Array, Array | None]:
    """The first for each pair, and with `slopes` the second. `first` and `second` are the deviations of U and V."""
    a, b = spread(first, second)
    if activation.facts.homogeneity == 1:
        left, right = activation.function(np.array([-1.0, 1.0]))
        return arc_cosine(a, b, covariance, (right - left) / 2, (right + left) / 2, slope_at_zero(-left, right))
    rho = correlations(covariance, a * b)
    if closed := closed_form(activation):
        return closed(a, b, rho), CLOSED_SLOPES[activation.formula](a, b, rho) if slopes else None
    distinct, left, right = _indexed(first, second, spread)
    values = _by_series(Series(activation, distinct), left, right, rho)
    return values, _by_series(Series(activation, distinct, SLOPE), left, right, rho) if slopes else None


def weighted_slopes(
    activation: Activation, line: Line, first: Array, second: Array, spread: Spread, covariance: Array
) -> Array:
    """E f(U) f(V) for f(t) = (u t + v) sigma'(t), where `line` is (u, v)."""
    if activation.facts.homogeneity == 1 and not line[1]:
        return line[0] ** 2 * expectations(activation, first, second, spread, covariance)[0]
    distinct, left, right = _indexed(first, second, spread)
    rho = correlations(covariance, distinct[left] * distinct[right])
    return _by_series(Series(activation, distinct, line), left, right, rho)


def _indexed(first: Array, second: Array, spread: Spread) -> tuple[Array, Array, Array]:
    """The distinct deviations, and the indices of each pair's two among them."""
    distinct = np.union1d(first, second)
    return distinct, *spread(np.searchsorted(distinct, first), np.searchsorted(distinct, second))


def correlations(covariance: Array, deviations: Array) -> Array:
    """From the products of the deviations. Those within rounding of +-1 are set to it, as arccos magnifies them."""
    rho = covariance / np.where(deviations > 0, deviations, np.inf)
    return np.where(np.abs(rho) > PARALLEL, np.sign(rho), rho)


def _by_series(series: Series, left: Array, right: Array, rho: Array) -> Array:
    """Ever longer series serve the pairs that are ever nearer to parallel, and quadrature serves the rest."""
    values, parallel = series.sums(_FIRST_TERMS, left, right, rho), np.flatnonzero(np.abs(rho) == 1)
    sizes = series.expansions(_FIRST_TERMS)[0] if parallel.size else np.zeros(0)
    full, (a, b) = sizes[left[parallel]] * sizes[right[parallel]], series.deviations[[left[parallel], right[parallel]]]
    same = (rho[parallel] == 1) & (np.abs(a - b) <= 1e-14 * a)
    values[parallel[same]] = full[same]
    rest = np.flatnonzero(np.isnan(values))
    if rest.size and series.line in (None, SLOPE) and (ramps := ramps_of(series.activation)):
        near = rest[series.deviations[np.maximum(left[rest], right[rest])] <= ramps.widest]
        one, other = series.deviations[[left[near], right[near]]]
        values[near] = ramps.moments(one, other, rho[near], series.line == SLOPE)
    for terms, cost in _MORE_TERMS.items():
        rest = rest[np.isnan(values[rest])]
        if len(rest) > cost * series.tables(left[rest], right[rest]):
            values[rest] = series.sums(terms, left[rest], right[rest], rho[rest])
    if len(rest := rest[np.isnan(values[rest])]):
        pairs = np.column_stack([np.minimum(left[rest], right[rest]), np.maximum(left[rest], right[rest]), rho[rest]])
        pairs, which = np.unique(pairs, axis=0, return_inverse=True)
        found = thread_map(lambda pair: series.by_quadrature(int(pair[0]), int(pair[1]), pair[2]), pairs)
        values[rest] = np.array(found)[which]
    # Deep layers can magnify rounding, so a pair that is parallel but for that becomes exactly so.
    own = values[parallel]
    values[parallel] = np.where(np.abs(own) >= (1 - 1e-12) * full, np.copysign(full, own), own)
    return values


def means(activation: Activation, deviations: Array) -> Array:
    """E sigma(a Z) for each deviation a."""
    distinct, which = np.unique(deviations, return_inverse=True)
    sizes, coefficients = Series(activation, distinct).expansions(1)
    return (sizes * coefficients[:, 0])[which]


def gaussian_moments(activation: Activation, covariance: Array) -> Array:
    """E sigma(Z) sigma(Z)^T for Z ~ N(0, covariance)."""
    deviations, (i, j) = np.sqrt(np.maximum(np.diag(covariance), 0)), np.triu_indices(len(covariance))
    moments, entries = np.empty(covariance.shape), np.asarray(covariance[i, j], float)
    moments[i, j] = moments[j, i] = expectations(
        activation, deviations, deviations, lambda u, v: (u[i], v[j]), entries
    )[0]
    return made_parallel(moments, np.abs(correlations(covariance, np.outer(deviations, deviations))) == 1)
