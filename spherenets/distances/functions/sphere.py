"""What the bounds share, and those that draw nothing."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from spherenets.distances.method import Method, Need, Problem
from spherenets.distances.points import limit, moments, poincare
from spherenets.networks.deep.zonal_limit import ZonalSpectrum, zonal_spectra
from spherenets.networks.domains import Points


def at_one_point(problem: Problem[Any]) -> Problem[Any]:
    """Both laws are invariant under rotation, so it stands for every point."""
    return problem.shared(_at_one_point)


def _at_one_point(problem: Problem[Any]) -> Problem[Any]:
    return Problem(limit.stack(problem), Points(np.eye(1, problem.domain.dim)))


def spectra(problem: Problem[Any]) -> list[ZonalSpectrum]:
    return problem.shared(_spectra)


def _spectra(problem: Problem[Any]) -> list[ZonalSpectrum]:
    return zonal_spectra(limit.stack(problem), problem.domain.dim)


def scale(problem: Problem[Any]) -> float:
    return limit.scale(at_one_point(problem))


def pointwise(need: Need) -> Need:
    return replace(need, holds=lambda problem: need.holds(at_one_point(problem)))


def _from_one_point(method: Method) -> Method:
    """For a method that rests on second moments alone."""
    needs = tuple(map(pointwise, method.needs))
    return replace(method, needs=needs, compute=lambda problem: method.compute(at_one_point(problem)))


def _levels(spectrum: ZonalSpectrum) -> poincare.Levels:
    """The degrees that were not computed count as one more level, which is never worth keeping."""
    order = np.argsort(-spectrum.low / spectrum.counts, kind="stable")
    left_out = spectrum.total * (1 + 1e-12) - np.append(0, np.cumsum(spectrum.low[order]))
    values = np.append((spectrum.high / spectrum.counts)[order], left_out[-1] / spectrum.counts[-1])
    return poincare.Levels(values, np.append(spectrum.counts[order], 1), np.append(left_out, math.inf).clip(min=0))


def _poincare(problem: Problem[Any]) -> float:
    return poincare.layered_distance(problem, [_levels(spectrum) for spectrum in spectra(problem)])


SECOND_MOMENTS, INDEPENDENT = _from_one_point(moments.SECOND_MOMENTS), _from_one_point(moments.INDEPENDENT)
POINCARE = replace(poincare.POINCARE, compute=_poincare)
