"""Coordinates in which the limit is standard normal, and the times at which its Langevin flow is looked at."""

import math
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.method import Problem
from spherenets.distances.points import limit
from spherenets.networks.gaussian import eigen

_RESOLVED = 1e-9  # of the largest eigenvalue; smaller directions are left out
_ABOVE_ERROR = 30  # times the error of a kernel's entries
_STEP, _BEFORE, _AFTER = 0.75, 6.0, 1.5  # in log t: between nodes, and beyond the smallest and the largest eigenvalue
_DEAD = 1e-4  # a direction that has decayed this far adds nothing


class Frame(NamedTuple):
    """Variances and times are in units of the limit's whole variance. A divergence has the one node t = 0."""

    whitening: Array  # (m, n)
    units: Array  # for each row, what its variance is multiplied by
    variances: Array  # of the n directions, largest first
    decays: Array  # for each node, the diagonal of D = exp(-t / variances)
    weights: Array  # of the nodes, in the integral over t

    @property
    def size(self) -> int:
        return self.whitening.shape[1]

    def chances(self, outputs: int) -> Array:
        """With which a pair of draws looks at each node. Its term there is divided by it, so any would be right."""
        squares = self.decays**2
        guess = (self.weights * (outputs * squares.sum(axis=1) ** 2 + 2 * np.sum(squares**2, axis=1))) ** 0.8
        return guess / guess.sum()


def for_transport(problem: Problem[Any]) -> Frame:
    values, vectors = _resolved(problem, *limit.principal(problem))
    units = np.full(len(vectors), 1 / np.trace(limit.covariance(problem)))
    shares = values * units[0]
    times = np.exp(np.arange(math.log(shares[-1]) - _BEFORE, math.log(shares[0]) + _AFTER, _STEP))
    weights, decays = _STEP * times, np.exp(-np.outer(times, 1 / shares))
    weights[0] /= 1 - math.exp(-_STEP)  # it stands for all the earlier nodes too
    return Frame(vectors / np.sqrt(values), units, shares, np.where(decays > _DEAD, decays, 0), weights)


def for_divergence(problem: Problem[Any]) -> Frame:
    """A divergence does not change with a row's scale, so the rows are given one variance first."""
    kernel = limit.covariance(problem)
    deviations = np.sqrt(np.where(np.diag(kernel) > 0, np.diag(kernel), np.inf))
    values, vectors = _resolved(problem, *eigen(kernel / deviations / deviations[:, None]))
    whitening, count = vectors / deviations[:, None] / np.sqrt(values), np.isfinite(deviations).sum()
    return Frame(whitening, 1 / (count * deviations**2), values / count, np.ones((1, len(values))), np.ones(1))


def _resolved(problem: Problem[Any], values: Array, vectors: Array) -> tuple[Array, Array]:
    kept = values > min(max(_RESOLVED, _ABOVE_ERROR * limit.gaussian(problem).error), 0.5) * values[0]
    return values[kept], vectors[:, kept]
