"""Quadrature for sigma(a Z) at any standard deviation a, over the range that it really reaches."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.facts.evidence import RANGE
from spherenets.activations.facts.smooth_panels import misfits, resolve, resolve_through
from spherenets.activations.facts.summary import Facts

_GRID = np.arange(-RANGE, RANGE + 0.1, 0.25)
_LEAST_REACH = 9.0
_NEGLIGIBLE = 40  # in logs: 4e-18
_OCTAVES = 4  # deviations within so many share their panels
_GAUSS_TOLERANCE = 1e-7  # a Gauss rule is exact to twice the degree of the interpolant that this refers to


class Panels(NamedTuple):
    edges: Array
    kinks: Array


def _log_integrand(facts: Facts, deviation: float) -> Array:
    with np.errstate(divide="ignore"):
        return 2 * np.log(np.abs(facts.function(deviation * _GRID))) - _GRID**2 / 2


def overflows(facts: Facts, deviation: float) -> bool:
    """Whether E sigma(deviation Z)^2 is plainly too large, or is gathered where the normal density underflows."""
    logs = _log_integrand(facts, deviation)
    return not (logs.max() < -600 or max(logs[0], logs[-1]) < logs.max() - 30 < 700)


@lru_cache(maxsize=1024)
def _far_cells(facts: Facts, deviation: float) -> tuple[Array, Array]:
    return facts.evidence.cell_logs(deviation, 2, _LEAST_REACH - 1, RANGE)


@lru_cache(maxsize=4096)
def reach_of(facts: Facts, deviation: float) -> float:
    """Standard deviations between which and RANGE sigma(deviation Z)^2 adds nothing to its integral."""
    # A slightly wider normal has more mass in every cell, and its cells serve many deviations.
    wider = 2 ** (math.ceil(16 * math.log2(deviation)) / 16) if deviation else 0.0
    ends, logs = _far_cells(facts, wider)
    typical = np.sort(_log_integrand(facts, deviation))[-2]  # the largest may lie on a thin bump
    last = ends[~(logs <= typical - _NEGLIGIBLE)].max(initial=0.0)
    return float(np.clip(last * wider / (deviation or 1), _LEAST_REACH, RANGE))


def panels_for(facts: Facts, deviations: Array) -> Panels:
    distinct = np.unique(deviations[deviations > 0])
    groups = np.floor(np.log2(distinct) / _OCTAVES)
    found = [Panels(np.zeros(1), np.empty(0))]
    for members in (distinct[groups == group] for group in np.unique(groups)):
        extent = max(deviation * reach_of(facts, deviation) for deviation in members)
        scale = math.exp(np.sort(_log_integrand(facts, members[0]))[-2] / 2)
        found.append(_panels(facts, 2.0 ** math.floor(math.log2(members[0])), extent, scale))
    return Panels(*(np.unique(np.concatenate(part)) for part in zip(*found, strict=True)))


@lru_cache(maxsize=256)
def _panels(facts: Facts, unit: float, extent: float, scale: float) -> Panels:
    doubling = 2.0 ** np.arange(math.log2(min(unit, 1)) + 1, math.log2(extent))
    start = np.unique(np.concatenate([-doubling, doubling, [-extent, 0, extent]]))
    unit = min(unit, 1.0)
    nodes, kinks = facts.evidence.survey(start, unit, scale)
    start = np.union1d(start, kinks)
    scale = scale or 1e-6 * float(np.abs(facts.function(nodes)).max())  # the grid saw nothing
    fine = resolve_through(facts.function, start, nodes, scale, unit)
    coarse = resolve(facts.function, start, scale, _GAUSS_TOLERANCE, unit)
    # The coarse panels serve unless they miss something: a thin feature takes many fine ones.
    missed = (
        len(fine) > 3 * len(coarse) or misfits(facts.function, coarse, nodes, scale, unit).max() > 10 * _GAUSS_TOLERANCE
    )
    return Panels((fine if missed else coarse)[1:-1], kinks)
