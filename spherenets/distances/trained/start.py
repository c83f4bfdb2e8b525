"""W_2(f_trained, P G) <= the linearisation gap + W_2(L f_start, L G), where L is the linear part of the prediction P.

Given its hidden layers L f_start has the covariance L C L^T, so the bounds on mixtures apply to the second term.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.bracket import Bracket
from spherenets.distances.method import Draws, Finding, Method, Metric, Problem, StepAside
from spherenets.distances.mixture.bounds import BURES, ENTROPY, FLOW
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.points import adaptor, limit, output_layer
from spherenets.distances.points.blurred import plain_gap
from spherenets.distances.points.hypotheses import LAST_LAYER, NOT_ZERO, SAMPLEABLE, TAILS
from spherenets.distances.points.last_layer import mixture_at
from spherenets.distances.runner import run
from spherenets.distances.trained.course import course_of, outcome, prediction
from spherenets.distances.trained.gap import gap_upper, rare_share, what_it_covers
from spherenets.distances.trained.readout import GAUSSIAN_READOUT
from spherenets.networks.gaussian import eigen
from spherenets.networks.trained.network import Trained

NAME = "linearisation"
_WIDE = (
    "This bracket is wide by its nature. Its upper side is the linearisation gap plus a bound at the start. The gap "
    "usually falls like width^(-1/2), and the lower side faster."
)
_EFFORT = 0.5  # of the bracket's, for the mixture bounds at all the numbers of steps together
_NEGLIGIBLE = 0.02  # of the gap
_BOUNDS = (FLOW, ENTROPY, BURES)


def why_wide(problem: Problem[Trained], metric: Metric, bracket: Bracket, *efforts: float | None) -> str | None:
    return _WIDE if bracket.upper_bound.method == NAME and bracket.upper > 3 * bracket.lower else None


def method(untrained: Metric) -> Method:
    """`untrained` is W_2 before training."""
    other = replace(
        GAUSSIAN_READOUT, text=f"not {GAUSSIAN_READOUT.text}", holds=lambda p: not GAUSSIAN_READOUT.holds(p)
    )

    def unsampled(start: Problem[Any]) -> float:
        return run(replace(untrained, floor=lambda problem, draws: None), start, effort=0).upper

    return Method(NAME, "upper", (other,), partial(_upper, unsampled), "statistical")


def _upper(unsampled: Callable[[Problem[Any]], float], problem: Problem[Trained], draws: Draws) -> Finding:
    found, course, linear = outcome(problem, draws), course_of(problem), prediction(problem).linear
    gap, norm = gap_upper(found, draws.risk / 2), float(np.linalg.norm(linear, 2))
    start = norm and norm * course.start.shared(unsampled)
    if start > _NEGLIGIBLE * gap:
        own = replace(draws, effort=_EFFORT * draws.effort / len(course.steps), risk=draws.risk / 2)
        try:
            start = min(start, mapped_upper(course.start, linear, replace(own, progress=lambda done, total: None)))
        except StepAside:
            if math.isinf(start):
                raise
    covers = what_it_covers(rare_share(len(found.values), draws.risk / 2))
    return Finding(gap + start, NAME, f"{covers} Of this bound, {gap:.3g} is the gap and {start:.3g} is the start.")


def mapped_mixture(start: Problem[Any], linear: Array, rng: np.random.Generator, by_neuron: bool = False) -> Mixture:
    """That of L f_start with a Gaussian output layer, in the principal axes of its limit."""
    variances, axes = limit.principal(limit.twin(start))
    root = linear @ (axes * np.sqrt(variances))
    variances, axes = eigen(root @ root.T)
    return mixture_at(start, (variances, linear.T @ axes), rng, np.linalg.norm(linear, 2) ** 2, by_neuron)[0]


def mapped_upper(start: Problem[Any], linear: Array, draws: Draws) -> float:
    """An asymptotic upper limit on W_2(L f_start, L G)."""
    for need in (LAST_LAYER, *SAMPLEABLE, TAILS):
        if not need.holds(start):
            raise StepAside(need.failure(start) if need.failure else "the untrained limit is zero")
    if not NOT_ZERO.holds(limit.twin(start)) or not mapped_mixture(start, linear, draws.rng).variances.any():
        raise StepAside("the limit has no variance at the points")
    last, each, found = limit.output_layer(start), replace(draws, risk=draws.risk / (len(_BOUNDS) + 1)), []
    shift = np.linalg.norm(linear, 2) * limit.shift(limit.twin(start))
    for bound in _BOUNDS:
        with suppress(StepAside):
            found.append(adaptor.distance(bound, mapped_mixture(start, linear, draws.rng), each, shift).asymptotic)
    if not found:
        raise StepAside("no bound on the untrained network's mixture applies at this effort")
    by_neuron = mapped_mixture(start, linear, draws.rng, by_neuron=True)
    without = min(found) + output_layer.weights_upper(start, each, by_neuron).asymptotic
    if last.biases.is_gaussian:
        return without
    bias = math.sqrt(last.width * last.bias_var) * np.linalg.norm(linear.sum(axis=1)) * plain_gap(last.biases)
    return math.hypot(without, bias)
