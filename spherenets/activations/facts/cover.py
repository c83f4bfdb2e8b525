"""Cover an interval with panels on which a formula can hide nothing.

If f is analytic with |f| <= M in the Bernstein ellipse rho of a panel, its interpolant at N Chebyshev points errs by at
most 4 M rho^(1 - N) / (rho - 1) (Trefethen, Approximation Theory and Approximation Practice, Theorem 8.2).
"""

from functools import lru_cache

import numpy as np
import sympy as sp
from flint import acb, arb

from spherenets._support.types import Array, Function
from spherenets.activations.facts.formula_ranges import enclose
from spherenets.activations.facts.interval_arithmetic import Interval
from spherenets.activations.formulas.balls import NoEnclosure, ball_function, precision
from spherenets.activations.formulas.normal_form import softplus_argument

SLIVER = 1e-15  # of its position: a panel this short is not split again, and counts as a kink
_RHO, _NODES, _SWELL = 4, 32, 1e4  # with M at most _SWELL times the function's size, the error is 3e-15 of that
_STRAIGHT = 1e-12  # a panel on which the slope varies less is taken for a straight line
_MOST_PANELS = 200_000  # some seconds of work
_BITS = 64


def analytic_panels(
    label: str, branch: sp.Expr, function: Function, edges: Array, unit: float, scale: float
) -> tuple[Array, Array]:
    """Panels as rows (low, high), and the centres of the slivers between them."""
    panels, done, slivers, tried = np.column_stack([edges[:-1], edges[1:]]), [np.empty((0, 2))], [np.empty(0)], 0
    while len(panels):
        if (tried := tried + len(panels)) > _MOST_PANELS:
            raise ValueError(
                f"{label} is not shown to be smooth near t = {np.median(panels):g} by {_MOST_PANELS:,} panels: "
                "it oscillates too fast, or its parts cancel"
            )
        low, high = panels.T
        seen = np.abs(function(low[:, None] + (high - low)[:, None] * [0.1, 0.5, 0.9]))
        sizes = np.maximum(np.nan_to_num(seen, posinf=0).max(axis=1), max(scale, 1e-300))
        slopes = enclose(branch, Interval(low, high)).slope
        with np.errstate(over="ignore"):
            good = slopes.high - slopes.low <= _STRAIGHT * sizes / np.maximum(unit, high - low)
            good[~good] = _analytic(branch, panels[~good], _SWELL * sizes[~good])
        short, middle = high - low < SLIVER * np.maximum(np.abs(low), unit), (low + high) / 2
        done.append(panels[good & ~short])
        slivers.append(middle[short])
        split = ~good & ~short
        panels = np.concatenate([np.column_stack([low, middle])[split], np.column_stack([middle, high])[split]])
    return np.concatenate(done), np.concatenate(slivers)


def chebyshev_nodes(panels: Array) -> Array:
    shares = (1 + np.cos(np.pi * (np.arange(_NODES) + 0.5) / _NODES)) / 2
    return np.sort((panels[:, :1] + np.diff(panels) * shares).ravel())


def _analytic(branch: sp.Expr, panels: Array, limits: Array) -> list[bool]:
    """Whether one analytic branch holds on a box around each panel's ellipse, and stays below its limit there."""
    with precision(_BITS):
        try:
            forms = [ball_function(form) for form in _forms(branch)]
        except NoEnclosure:
            return [False] * len(panels)
        boxes = (
            acb(arb(low / 2 + high / 2, (high - low) * (_RHO + 1 / _RHO) / 4), arb(0, (high - low) * _RHO / 4))
            for low, high in panels.tolist()
        )
        return [any(abs(f(box)) < limit for f in forms) for box, limit in zip(boxes, limits.tolist(), strict=True)]


@lru_cache(maxsize=256)
def _forms(branch: sp.Expr) -> list[sp.Expr]:
    """The principal logarithm would cut softplus at every odd multiple of i pi, where it has no singularity."""

    def continued(node: sp.Basic) -> sp.Expr:
        u = softplus_argument(node)
        return sp.Max(u, 0, evaluate=False) + sp.log(1 + sp.exp(-sp.Abs(u, evaluate=False)))

    return list(dict.fromkeys([branch, branch.replace(lambda node: softplus_argument(node) is not None, continued)]))
