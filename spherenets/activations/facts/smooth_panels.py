"""Split the line into panels on which a function is a polynomial to rounding error."""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev
from scipy.interpolate import PPoly

from spherenets._support.types import Array, Function

ORDER = 16
MAX_PANELS = 20_000  # every integral costs in proportion
_MISFIT = 1e-9  # of the function's size
_MOST_ROUNDING = 1e-8  # of the function's size, that a steep slope may make of the argument's rounding

# Chebyshev points with the ends moved just inside, so that a jump at an edge is seen from one side only.
_POINTS = -np.cos(np.pi * np.arange(ORDER) / (ORDER - 1))
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, ORDER - 1)).T
_TO_POWERS = np.array(
    [np.pad(Chebyshev.basis(j, [0, 1]).convert(kind=Polynomial).coef, (0, ORDER - 1 - j)) for j in range(ORDER)]
)


def _series(function: Function, low: Array, high: Array) -> Array:
    nodes = low[:, None] + (high - low)[:, None] * (1 + _POINTS) / 2
    inset = np.minimum(4 * np.spacing(np.maximum(np.abs(low), np.abs(high))), (high - low) / 1000)
    nodes[:, 0], nodes[:, -1] = low + inset, high - inset
    return function(nodes) @ _TO_SERIES


def resolve(function: Function, edges: Array, scale: float, tolerance: float = 1e-13, unit: float = 1.0) -> Array:
    """Bisect panels until the last Chebyshev coefficients are below `tolerance` times the function's size."""
    found = [edges]
    low, high = edges[:-1], edges[1:]
    while low.size:
        series = np.abs(_series(function, low, high))
        position = np.maximum(unit, np.maximum(np.abs(low), np.abs(high)))
        rounding = 4e-16 * position * series[:, 1:].max(axis=1) / (high - low)  # of the argument, times the slope
        size = np.maximum(scale, series.max(axis=1))
        allowed = tolerance * size + np.minimum(8 * rounding, _MOST_ROUNDING * size)
        split = (series[:, -2:].max(axis=1) > allowed) & (high - low > 1e-14 * position)
        middle = (low[split] + high[split]) / 2
        low, high = np.concatenate([low[split], middle]), np.concatenate([middle, high[split]])
        found.append(middle)
        if sum(map(len, found)) > MAX_PANELS:
            raise ValueError(
                f"the activation is not resolved by {MAX_PANELS:,} panels: it oscillates too fast, is noisy, "
                "or is computed in single precision"
            )
    return np.unique(np.concatenate(found))


def resolve_through(function: Function, edges: Array, nodes: Array, scale: float, unit: float) -> Array:
    """`resolve`, until the interpolant meets the function at `nodes` too: a bump can hide between a panel's own."""
    while True:
        edges = resolve(function, edges, scale, unit=unit)
        misfit = misfits(function, edges, nodes, scale, unit)
        worst_first = np.argsort(-misfit)[: np.count_nonzero(misfit > _MISFIT)]
        missed = nodes[worst_first][~np.isin(nodes[worst_first], edges)]
        if not missed.size:
            return edges
        edges = np.union1d(edges, missed[np.unique(np.searchsorted(edges, missed), return_index=True)[1]])


def misfits(function: Function, edges: Array, nodes: Array, scale: float, unit: float) -> Array:
    """`unit` is a power of two, so that dividing by it moves no edge."""
    values, fitted, places = function(nodes), interpolant(lambda u: function(unit * u), edges / unit), nodes / unit
    sizes, rounding = scale + np.abs(values) + 1e-300, 1e-14 * np.abs(places * fitted(places, nu=1))
    return np.abs(fitted(places) - values) / sizes - np.minimum(rounding / sizes, 10 * _MOST_ROUNDING)


def interpolant(function: Function, edges: Array) -> PPoly:
    """The piecewise polynomial through `function` at the Chebyshev points of each panel."""
    series = _series(function, edges[:-1], edges[1:])
    series[np.abs(series) < 1e-15 * np.abs(series).max(axis=1, keepdims=True)] = 0  # noise, which a slope magnifies
    with np.errstate(over="ignore"):  # a panel wider than 1e20 loses its top terms, and `misfits` then splits it
        powers = series @ _TO_POWERS / np.diff(edges)[:, None] ** np.arange(ORDER)
    return PPoly(powers.T[::-1], edges)


def locate_kinks(function: Function, edges: Array, nodes: Array, scale: float) -> Array:
    """Kinks, jumps and cusps of a function with no formula: the places where bisection does not stop."""
    shifted = edges + 0.0137 * np.sqrt(2) * (np.abs(edges) < edges[-1])  # a kink on an edge would go unseen
    fine = resolve_through(function, shifted, nodes[(nodes > shifted[0]) & (nodes < shifted[-1])], scale, 1.0)
    widths, centres = np.diff(fine), (fine[1:] + fine[:-1]) / 2
    narrow = np.flatnonzero(widths < 1e-5)
    found = []
    for cluster in np.split(narrow, 1 + np.flatnonzero(np.diff(centres[narrow]) > 1e-4)) if narrow.size else []:
        best = cluster[np.argmin(widths[cluster])]
        short = round(float(centres[best]), 4)
        found.append(
            short + 0.0
            if abs(short - centres[best]) < 4 * widths[best]
            else _sharpen(function, centres[best], widths[best])
        )
    return np.array(found)


def _sharpen(function: Function, place: float, step: float) -> float:
    """Follow the largest second difference down to the spacing of doubles."""
    step *= 8
    while step > np.spacing(max(abs(place), 1e-3)) / 2:
        probes = place + step * np.arange(-5, 6)
        place, step = probes[1 + np.argmax(np.abs(np.diff(function(probes), 2)))], step / 2
    return float(place)
