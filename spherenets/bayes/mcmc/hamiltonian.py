"""The modes of a posterior, and Hamiltonian moves between its states."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from spherenets._support.types import Array
from spherenets.bayes.mcmc.marginal import Marginal

Step = tuple[Array, float]  # a state, and the chance that its move had of being accepted
_LEAST_CURVATURE = 0.25


class Mode(NamedTuple):
    state: Array
    height: float


class Point(NamedTuple):
    state: Array
    height: float
    gradient: Array


class Tuning(NamedTuple):
    """Of Hamiltonian moves."""

    whitening: Array
    step: float


def point_at(model: Marginal, state: Array) -> Point:
    return Point(state, *model.log_posterior(state))


def find_mode(model: Marginal, spread: float, generator: np.random.Generator) -> Mode:
    """L-BFGS from scales 1 and v = 0.01, moved at random by `spread` in the logs."""
    start = spread * generator.standard_normal(model.size) * model.prior_width * 1.5
    start[-1] = math.log(0.01) + 2 * spread * generator.standard_normal()
    for _ in range(40):  # a deep kernel may need smaller scales and more noise before it can be factorised
        if (first := model.log_posterior(start)[0]) > -math.inf:
            break
        start += np.append(np.full(model.size - 1, -0.5), 1.0)

    def objective(state: Array) -> tuple[float, Array]:
        value, gradient = model.log_posterior(state)
        return min(-value, abs(first) * 2 + 1e3), -gradient  # the line search needs a finite value to step back from

    if first == -math.inf:
        return Mode(start, first)
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 200, "ftol": 1e-8})
    return Mode(found.x, model.log_posterior(found.x)[0])


def rivals(modes: list[Mode]) -> list[Mode]:
    """The modes that may hold a fair share of the posterior, the highest first."""
    ordered = sorted(modes, key=lambda mode: -mode.height)
    if ordered[0].height == -math.inf:
        raise ValueError("the kernel overflows at every start: lower the depth or delta, or standardise the data")
    return [mode for mode in ordered if mode.height > ordered[0].height - 3]


def _whitening(model: Marginal, state: Array) -> Array:
    """M with M M^T the inverse of the negative Hessian, whose eigenvalues are floored."""
    step = 1e-2 * model.prior_width
    rows = [model.log_posterior(state - h)[1] - model.log_posterior(state + h)[1] for h in step * np.eye(model.size)]
    curvatures, axes = np.linalg.eigh((np.array(rows) + np.transpose(rows)) / (4 * step))
    return axes / np.sqrt(np.maximum(curvatures, _LEAST_CURVATURE))


def hamiltonian_move(
    model: Marginal, start: Point, tuning: Tuning, generator: np.random.Generator
) -> tuple[Point, float, list[Point]]:
    """Two to four leapfrog steps. Gives the next point, the chance of acceptance, and the points on the way."""
    whitening, step = tuning.whitening, tuning.step * generator.uniform(0.7, 1.3)
    momentum, path = generator.standard_normal(model.size), [start]
    energy = momentum @ momentum / 2 - start.height
    for _ in range(generator.integers(2, 5)):
        momentum = momentum + step / 2 * path[-1].gradient @ whitening
        path.append(point_at(model, path[-1].state + step * whitening @ momentum))
        momentum = momentum + step / 2 * path[-1].gradient @ whitening
        if path[-1].height == -math.inf:
            break
    chance = math.exp(min(0.0, float(energy + path[-1].height - momentum @ momentum / 2)))
    return path[-1] if generator.random() < chance else start, chance, path[1:]


def warm_up(
    model: Marginal, state: Array, moves: int, generator: np.random.Generator
) -> tuple[Point, Tuning, list[Point]]:
    """Tune the step to an acceptance of 0.8. Gives the last point, the tuning, and every point on the way."""
    whitening, point, log_steps = _whitening(model, state), point_at(model, state), [math.log(0.5)]
    seen = [point]
    for move in range(moves):
        point, chance, path = hamiltonian_move(model, point, Tuning(whitening, math.exp(log_steps[-1])), generator)
        log_steps.append(log_steps[-1] + (chance - 0.8) / math.sqrt(move + 3))
        seen += path
    return point, Tuning(whitening, math.exp(np.mean(log_steps[moves // 2 :]))), seen
