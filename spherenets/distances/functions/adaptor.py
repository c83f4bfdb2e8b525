"""The bounds on mixtures, for a deep network on the sphere, through its values on a grid.

Lower: W_2 at weighted points is at most WF_2, as a coupling may be turned by a random rotation. Upper: WF_2 is at most
W_2 between the grid's harmonics up to a degree, plus what each function loses in being rebuilt from them.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import Limits, upper_limit
from spherenets.distances.functions import sphere
from spherenets.distances.method import Draws, Need, Problem
from spherenets.distances.mixture.bounds import BURES, ENTROPY, FLOW, MixtureBound, adapted
from spherenets.distances.mixture.budget import draws_within
from spherenets.distances.mixture.mixtures import Mixture, deep_mixture
from spherenets.distances.points import hypotheses, limit
from spherenets.distances.points.adaptor import distance
from spherenets.distances.points.hypotheses import SAMPLEABLE
from spherenets.distances.points.last_layer import watch_for
from spherenets.networks.deep.stack import Stack
from spherenets.networks.deep.zonal_limit import MOST_DEGREE
from spherenets.networks.domains import Points
from spherenets.networks.gaussian import eigen
from spherenets.sphere.grids import Grid
from spherenets.sphere.harmonics import count_up_to, harmonics

_MOST_POINTS, _FOR_LOWER, _FOR_FEW = 600, 160, 30  # of a grid; the last for a witness that sees few directions
_CUT_SHARE = 0.1  # of a guess at the distance, that the limit may lose in being rebuilt
_PROBES, _GROUPS = 16, 48  # random points for each group of draws


def _grid_size(dim: int, degree: int) -> int:
    """Of the Gauss grid that tells the harmonics up to `degree` apart."""
    return (2 * degree + 1) * (degree + 1) ** min(dim - 2, 64)


def _most_degree(dim: int, points: int) -> int:
    return max(degree for degree in range(MOST_DEGREE + 1) if _grid_size(dim, degree) <= points)


def _coordinates(network: Stack, points: Array, linear: Array) -> Mixture:
    """The mixture of (values at the points) @ linear."""
    problem = Problem(network, Points(points))
    variances, vectors = eigen(linear.T @ limit.covariance(problem) @ linear)
    stretch = float(np.linalg.norm(linear, 2)) ** 2
    return deep_mixture(network, limit.inputs(problem), (variances, linear @ vectors), watch_for(problem), stretch)


def _lower(bound: MixtureBound, problem: Problem[Any], draws: Draws) -> Limits:
    dim, most = problem.domain.dim, _FOR_LOWER if bound.sees is None else _FOR_FEW
    if degree := min(_most_degree(dim, most), _degree(problem)):
        grid = Grid.gauss(dim, 2 * degree)
        points, weights = grid.points, grid.weights
    else:  # opposite points tell the even part from the odd
        axes = np.eye(min(dim, most // 2), dim)
        points, weights = np.vstack([axes, -axes]), np.full(2 * len(axes), 0.5 / len(axes))
    return distance(bound, _coordinates(limit.stack(problem), points, np.diag(np.sqrt(weights))), draws)


def _degree(problem: Problem[Any]) -> int:
    """The least at which the limit's tail is small beside a guess at the distance, which falls like 1 / width."""
    network, spectrum, dim = limit.stack(problem), sphere.spectra(problem)[-1], problem.domain.dim
    most, tails = _most_degree(dim, _MOST_POINTS), spectrum.total - np.cumsum(spectrum.low)
    for degree in range(1, most):
        guess = min(math.sqrt(count_up_to(dim, degree)) / 2 + network.depth, min(network.hidden_widths) / 2)
        if tails[degree] <= spectrum.total * (_CUT_SHARE * guess / min(network.hidden_widths)) ** 2 / 2:
            return degree
    return most


def _rebuilding_loss(network: Stack, grid: Grid, degree: int, linear: Array, draws: Draws) -> float:
    """A limit on E |X - (its rebuilt function)|^2, from the finite network's own values at random points."""
    dim = grid.points.shape[1]

    def with_probes(rng: np.random.Generator) -> tuple[Array, Array]:
        probes = rng.standard_normal((_PROBES, dim))
        probes /= np.linalg.norm(probes, axis=1, keepdims=True)
        residuals = np.vstack([-linear @ harmonics(probes, degree).T, np.eye(_PROBES)]) / math.sqrt(_PROBES)
        return np.vstack([grid.points, probes]), residuals

    # Every point has the same variances, so one watch serves for all the probes.
    watch = watch_for(Problem(network, Points(with_probes(draws.rng)[0])))

    def mixture_at(points: Array, residuals: Array) -> Mixture:
        return deep_mixture(network, network.inputs(points), (np.ones(_PROBES), residuals), watch)

    example = replace(mixture_at(*with_probes(draws.rng)), patient=True)
    each = min(draws_within(example, example.cost, 0.2, _GROUPS, draws.effort) // _GROUPS, int(40 * draws.effort) + 1)

    def group(_: int, rng: np.random.Generator) -> float:
        return float(mixture_at(*with_probes(rng)).map(lambda f: np.sum(f**2, axis=(1, 2)), each, rng).mean())

    seen = upper_limit(np.array(seeded_map(group, range(_GROUPS), draws.rng)), draws.risk)
    stretch = 1 / _PROBES + grid.weights.max() * count_up_to(dim, degree)
    return seen + stretch * watch.unseen(each * _GROUPS)


def _upper(bound: MixtureBound, problem: Problem[Any], draws: Draws) -> float:
    network, degree, spectrum = limit.stack(problem), _degree(problem), sphere.spectra(problem)[-1]
    grid = Grid.gauss(problem.domain.dim, 2 * degree)
    linear = grid.weights[:, None] * harmonics(grid.points, degree)
    mixture = _coordinates(network, grid.points, linear)
    between = distance(bound, mixture, replace(draws, risk=0.8 * draws.risk)).asymptotic
    own = _rebuilding_loss(network, grid, degree, linear, replace(draws, risk=0.2 * draws.risk))
    limits = spectrum.total * (1 + 1e-12) - 2 * spectrum.low[: degree + 1].sum() + mixture.variances.sum()
    return between + math.sqrt(network.outputs) * (math.sqrt(own) + math.sqrt(limits))


def _limits(bound: MixtureBound, problem: Problem[Any], draws: Draws) -> Limits:
    return Limits(_upper(bound, problem, draws), math.inf) if bound.side == "upper" else _lower(bound, problem, draws)


_NEEDS = (*hypotheses.ALL_GAUSSIAN, *map(sphere.pointwise, SAMPLEABLE))
_GRID = Need(
    f"a grid for degree 1 of at most {_MOST_POINTS} points",
    lambda p: _most_degree(p.domain.dim, _MOST_POINTS),
    lambda p: "in this dimension a grid has too many points",
)
METHODS = adapted(_limits, {"upper": (*_NEEDS, _GRID), "lower": _NEEDS})
METHODS[BURES] = replace(METHODS.pop(BURES), instead_of=(ENTROPY.name, FLOW.name))  # so it comes last
