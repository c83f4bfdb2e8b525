"""The rows that a divergence sees. It does not change with a row's scale, so no row is too small to count."""

from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.formulas.catalogue import T
from spherenets.distances.bracket import Trust
from spherenets.distances.method import Problem
from spherenets.distances.points import limit
from spherenets.networks.domains import Points

_ORDINARY = 32  # binary digits; a row that is smaller or larger is rescaled, where that changes nothing


def is_zero(problem: Problem[Any]) -> Trust | None:
    """Whether the network and its limit are both 0 at every row that `distinct` has left."""
    return "computed" if limit.has_layers(problem) and not limit.covariance(problem).any() else None


def distinct(problem: Problem[Any]) -> Problem[Any]:
    """The same divergences, without repeated rows and without those at which the output is always 0.

    Features may depend on the whole batch, so without layers every row is drawn.
    """
    if not limit.has_layers(problem):
        return problem
    network, rows = limit.stack(problem), limit.rows(problem)
    if not (moving := np.flatnonzero(_moves(problem, rows))).size:
        return Problem(network, Points(rows[:1] * 0))
    if network.activation.facts.homogeneity is not None and not any(layer.bias_var for layer in network.layers):
        powers = np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1]
        exact = (np.ldexp(np.ldexp(rows, -powers), powers) == rows).all(axis=1, keepdims=True)  # no entry underflows
        rows = np.ldexp(rows, -powers * (exact & (np.abs(powers) > _ORDINARY)))
    kept = moving[np.unique(rows[moving] + 0.0, axis=0, return_index=True)[1]]
    found = Problem(network, Points(rows[kept]))
    if (small := np.diag(limit.kernels(found)[-1]) < limit.LEAST_VARIANCE).any():
        raise ValueError(
            f"the limit's variance at point {kept[small][0]} is too small for double precision, and is not shown to be "
            "0. Total variation and relative entropy feel it however small it is: scale that point up, or leave it out"
        )
    return found


def _moves(problem: Problem[Any], rows: Array) -> Array:
    """For each row, False only if the output there is exactly 0. A variance that underflows shows nothing."""
    sigma, (first, *others) = problem.network.activation, limit.stack(problem).layers
    at_zero = sigma(0.0) if sigma.formula is None else sigma.formula.subs(T, 0)
    moves: Array = (np.any(rows != 0, axis=1) & bool(first.gain)) | bool(first.bias_var)
    for layer in others:
        moves = ((moves | (at_zero != 0)) & bool(layer.gain and sigma.formula != 0)) | bool(layer.bias_var)
    return moves
