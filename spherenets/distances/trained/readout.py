"""A Gaussian last layer that is trained alone: given the hidden layers, output c is N(mu_c, S) for a random mu and S.

The Bures bound and the mixture flow both extend to such random means.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.method import Draws, Finding, Method, Need, Problem, StepAside
from spherenets.distances.mixture.budget import BUDGET
from spherenets.distances.mixture.flow import flow_square
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.mixture.monte_carlo import best_flow, flow_sizes
from spherenets.distances.points.hypotheses import GAUSSIAN_OUTPUT, SAMPLEABLE, TAILS
from spherenets.distances.points.last_layer import mixture_at
from spherenets.distances.trained.course import (
    LEAST_COPIES,
    course_of,
    diverged_in_words,
    kernel_error,
    outcome,
    prediction,
)
from spherenets.distances.trained.gap import rare_share, trimmed_upper, what_it_covers
from spherenets.networks.gaussian import eigen
from spherenets.networks.trained.network import LAST, Trained

NAME = "readout mixture"
_FLOW_EFFORT = 4  # times the bracket's
_BURES_DRAWS = 8000  # at effort 1
_ROUNDING = 2e-14  # of the limit's variance, for each point
_WATCHED = 2000  # untrained draws at most, whose range decides what is paid for rare neurons


class Components:
    """Draws of the means and the factors of S, about the limit's mean and in its principal axes."""

    def __init__(self, problem: Problem[Trained]) -> None:
        self.learner, self.steps, own = course_of(problem).learner, problem.network.steps, prediction(problem)
        self.centre, (self.variances, self.axes) = own.mean, eigen(own.covariance)
        self.outputs, self.diverged = problem.network.outputs, list[Array]()

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        means, factors, diverged = self.learner.given_features(count, self.steps, rng)
        self.diverged.append(diverged)
        # Those are counted, and no bound is given. Zeros only let the remaining draws be made.
        means[diverged], factors[diverged] = 0, 0
        return self.axes.T @ (means - self.centre), factors @ self.axes

    def require_steady(self) -> None:
        if (diverged := np.concatenate(self.diverged)).any():
            raise StepAside(diverged_in_words(int(diverged.sum()), len(diverged)))

    def bures_squares(self, count: int, rng: np.random.Generator) -> Array:
        means, factors = self.draw(count, rng)
        traces = (np.sum(factors**2, axis=(1, 2)) + self.variances.sum()) * (1 + 1e-14 * len(self.variances))
        overlaps = np.linalg.svdvals(factors * np.sqrt(self.variances)).sum(axis=1)
        return np.sum(means**2, axis=(1, 2)) + self.outputs * (traces - 2 * overlaps).clip(min=0)

    def flow_square(self, mixture: Mixture, size: int, count: int, rng: np.random.Generator) -> float:
        """One replicate that moves the first `size` directions, and couples the others independently."""
        shifts, covariances, rest = [], [], 0.0
        for part in blocks(count, mixture.batch):
            means, factors = self.draw(part.stop - part.start, rng)
            shifts.append(means[:, :size])
            covariances.append(factors[..., :size].mT @ factors[..., :size])
            rest += np.sum(means[:, size:] ** 2) + self.outputs * np.sum(factors[..., size:] ** 2)
        moved = flow_square(
            np.concatenate(covariances), self.variances[:size], self.outputs, rng, np.concatenate(shifts)
        )
        return moved + rest / count + self.outputs * self.variances[size:].sum()


def _upper(problem: Problem[Trained], draws: Draws) -> Finding:
    (copies := outcome(problem, draws)).require_steady()
    course, components = course_of(problem), Components(problem)
    half = replace(draws, effort=draws.effort / len(course.steps), risk=draws.risk / 2, progress=lambda *done: None)
    size, cost = len(components.variances), course.learner.cost([0])
    count = max(int(half.effort * min(BUDGET / 2 / (cost + size**2 * (60 + size)), _BURES_DRAWS)), LEAST_COPIES)
    parts = blocks(count, course.learner.batch)
    squares = seeded_map(lambda part, rng: components.bures_squares(part.stop - part.start, rng), parts, draws.rng)
    components.require_steady()
    square, note = trimmed_upper(np.concatenate(squares), half.risk), what_it_covers(rare_share(count, half.risk))
    if components.variances[0] > copies.rounding**2 and all(need.holds(course.start) for need in (*SAMPLEABLE, TAILS)):
        with suppress(StepAside):
            if (flowed := _by_flow(problem, components, replace(half, effort=_FLOW_EFFORT * half.effort))) < square:
                square, note = flowed, f"{note} For this bound, that share is a rule and not a theorem."
        components.require_steady()
    square += _ROUNDING * size * components.outputs * components.variances.sum()
    return Finding(math.sqrt(square) + copies.rounding + kernel_error(problem), NAME, note)


def _by_flow(problem: Problem[Trained], components: Components, draws: Draws) -> float:
    """It pays for unseen hidden layers what they would cost under the limit's own prediction."""
    course, linear, learner = course_of(problem), prediction(problem).linear, components.learner
    principal = components.variances, linear.T @ components.axes
    untrained = mixture_at(course.start, principal, draws.rng, np.linalg.norm(linear, 2) ** 2)[0]
    watched = max(int(min(draws.effort * BUDGET / 16 / untrained.cost, _WATCHED)), LEAST_COPIES)
    seeded_map(lambda count, rng: untrained.map(lambda factors: factors[:, 0, 0], count, rng), [watched], draws.rng)
    mixture = replace(
        untrained,
        factors=lambda count, rng: components.draw(count, rng)[1],
        batch=learner.batch,
        cost=learner.cost([0]),
    )
    options = [(mixture, size, 0.0) for size in flow_sizes(components.variances)]
    return best_flow(options, draws, components.flow_square)[0]


def _is_gaussian_readout(problem: Problem[Trained]) -> bool:
    return problem.network.layers == LAST and GAUSSIAN_OUTPUT.holds(course_of(problem).start)


GAUSSIAN_READOUT = Need("a Gaussian last layer, trained alone", _is_gaussian_readout)
READOUT_MIXTURE = Method(NAME, "upper", (GAUSSIAN_READOUT,), _upper, "statistical", sharpens=True)
