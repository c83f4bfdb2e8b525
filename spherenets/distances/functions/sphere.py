"""What the bounds share, and those that draw nothing."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from spherenets.distances.method import Method, Need, Problem
from spherenets.distances.points import limit, moments, poincare
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.deep.zonal_limit import ZonalSpectrum, zonal_spectra
from spherenets.networks.domains import Points, UnitSphere


def dim_of(problem: Problem[DeepNetwork]) -> int:
    return cast(UnitSphere, problem.domain).dim


def at_one_point(problem: Problem[DeepNetwork]) -> Problem[DeepNetwork]:
    """Both laws are invariant under rotation, so it stands for every point."""
    return problem.shared(_at_one_point)


def _at_one_point(problem: Problem[DeepNetwork]) -> Problem[DeepNetwork]:
    return Problem(problem.network, Points(np.eye(1, dim_of(problem))))


def spectra(problem: Problem[DeepNetwork]) -> list[ZonalSpectrum]:
    return problem.shared(_spectra)


def _spectra(problem: Problem[DeepNetwork]) -> list[ZonalSpectrum]:
    return zonal_spectra(problem.network, dim_of(problem))


def scale(problem: Problem[DeepNetwork]) -> float:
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


def _poincare(problem: Problem[DeepNetwork]) -> float:
    return poincare.layered_distance(problem, [_levels(spectrum) for spectrum in spectra(problem)])


SECOND_MOMENTS, INDEPENDENT = _from_one_point(moments.SECOND_MOMENTS), _from_one_point(moments.INDEPENDENT)
POINCARE = replace(poincare.POINCARE, compute=_poincare)
