"""The estimate of a distance at points, from the question to the answer."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spherenets._support.checks import choice
from spherenets._support.streams import named_streams
from spherenets._support.threads import serial_blas
from spherenets._support.types import Progress, Seed
from spherenets.distances.confidence import checked_effort
from spherenets.distances.estimate.expansion import RULES, Expansion, dimensions_of
from spherenets.distances.estimate.layers import layer_source
from spherenets.distances.estimate.result import MOST_PARAMETER, OUTPUT, Basis, Estimate
from spherenets.distances.estimate.sources import Source, feature_source
from spherenets.distances.estimate.terms import GROUPS, RING, Terms, kurtosis, pair_cost, sampled_terms
from spherenets.distances.method import Metric, Problem, StepAside
from spherenets.distances.metrics import METRICS
from spherenets.distances.points import limit
from spherenets.distances.public import at_points
from spherenets.distances.runner import run
from spherenets.networks.interface import RandomNetwork
from spherenets.networks.layers import Layer

# At effort 1: operations of about a nanosecond, and draws. Dear draws get more than the budget, up to the patience.
_BUDGET, _PATIENCE, _USUAL_DRAWS, _MOST_DRAWS = 6e8, 6e10, 320, 40_000
_STAYING = 0.4  # of the draws' work, for the shift that stays
_MOVED = 0.02  # of the limit's size, when the width doubles
_MOST_OUTSIDE = 1e-5  # of the variance
_ORDINARY_SHIFT = 6  # times the variance of tr C / tr K; a larger shift comes from what the draws do not show
AtWidth = Callable[[int], Problem[Any]]


def estimate(
    network: RandomNetwork, points: Any, metric: str = "w2", *, effort: float = 1, rng: Seed = None,
    progress: Progress | None = None,
) -> Estimate:  # fmt: skip
    """Estimate "w2", "tv" or "kl" at `points`, by the leading term in 1 / width and a correction for the next.

    It takes any network with a linear last layer. The result is one number with its standard error, and never a bound.
    An `effort` of 1 is a second at ten rows. The estimate is checked against the bracket that needs no draws.
    """
    chosen = METRICS[choice("metric", str(metric).replace("_", ""), RULES)]
    if not (effort := checked_effort(effort)):
        raise ValueError("an estimate needs draws, so effort must be above 0")
    problem, generator = at_points(network, points, chosen), named_streams(rng)("estimate")

    def at_width(width: int) -> Problem[Any]:
        return at_points(network.at_width(width), points, chosen)

    try:
        found = estimate_of(chosen, problem, at_width, effort, generator, progress)
    except StepAside as reason:
        raise ValueError(f"there is no estimate: {reason}") from None
    return found.beside(run(chosen, problem, effort=0, rng=generator))


def estimate_of(
    metric: Metric, given: Problem[Any], at_width: AtWidth, effort: float, generator: np.random.Generator,
    progress: Progress | None = None,
) -> Estimate:  # fmt: skip
    """It raises `StepAside` where there is none."""
    problem, last = metric.simplified(given), limit.output_layer(given)
    if heavy := [law for law in (last.weights, last.biases) if math.isinf(kurtosis(law))]:
        raise StepAside(f"the output layer's law, {heavy[0]}, has no fourth moment")
    if not limit.covariance(problem).any():
        width, notes = min(given.network.hidden_widths, default=1), ("The limit is zero.",)
        return Estimate(
            metric.name, width, 0.0, 0.0, 0.0, 0.0, 0.0, (1.0, 0.0), ("the hidden layers", OUTPUT), (), notes
        )
    with serial_blas():
        source = layer_source(problem) if limit.has_layers(problem) else feature_source(problem, generator)
        frame = RULES[metric.key].frame(problem)
        cost = pair_cost(source, frame)
        if (needed := GROUPS * RING * cost / _PATIENCE) > effort:
            raise StepAside(f"at this size it needs an effort of {1.5 * needed:.1g}")
        draws = effort * min(max(_BUDGET / cost, _USUAL_DRAWS), _PATIENCE / cost, _MOST_DRAWS)
        terms = sampled_terms(source, frame, int(draws), _STAYING * draws * cost, generator, progress)
    if not all(np.isfinite(own).all() for own in (terms.quartic, terms.radial, terms.shifts)):
        raise StepAside("the drawn networks are so far from the limit that the expansion overflows")
    bias_falls, moves = _when_wider(given, at_width)
    expansion = Expansion(
        terms, RULES[metric.key], frame.weights, dimensions_of(frame, last.width), last.width,
        np.array(source.narrowing), source.falling_shift, bias_falls,
    )  # fmt: skip
    jump = max(source.jump, terms.jump * float(terms.parts @ expansion.narrowing))
    doubts, notes = _doubts(problem, source, terms, generator), given.network.assumptions
    scale = metric.scale(problem)
    return Basis(expansion, metric.name, source.width, scale, source.parts, jump, moves, doubts, notes).at(source.width)


def _layers(problem: Problem[Any]) -> tuple[Layer, ...]:
    """Those that are known."""
    return limit.stack(problem).layers if limit.has_layers(problem) else (limit.output_layer(problem),)


def _when_wider(problem: Problem[Any], at_width: AtWidth) -> tuple[bool, bool]:
    """Whether the output bias falls with the width, and whether the limit moves by enough to matter."""
    try:
        wider = at_width(2 * min(problem.network.hidden_widths))
    except ValueError:  # its width is fixed, or cannot be doubled
        return False, False
    here, there = ([(layer.gain, layer.bias_var) for layer in _layers(own)] for own in (problem, wider))
    moves = here != there and abs(limit.scale(wider) / limit.scale(problem) - 1) > _MOVED
    return there[-1][1] < 0.75 * here[-1][1], moves


def _doubts(problem: Problem[Any], source: Source, terms: Terms, generator: np.random.Generator) -> tuple[str, ...]:
    """Those that no width removes."""
    last, laws = source.output, [law for layer in _layers(problem) for law in (layer.weights, layer.biases)]
    heavy = next((law for law in laws if math.isinf(law.log_scale_moments(np.array([3.0]))[0])), None)
    discrete = last.weights.is_sign and _has_few_values(source, generator)
    unexplained = terms.drift > _ORDINARY_SHIFT * terms.spread + 1e-12 and source.staying is None
    reasons = {
        f"the law {heavy} has no sixth moment": heavy is not None,
        "sign weights on features with few values put the outputs on a lattice": discrete,
        "the drawn networks are too far from their limit": terms.spread > 2 * MOST_PARAMETER,
        "the draws miss the limit's variance, so rare networks carry it or the kernel is another": unexplained,
        "the network has variance in directions that the limit lacks": terms.outside > _MOST_OUTSIDE,
    }
    return tuple(reason for reason, holds in reasons.items() if holds)


def _has_few_values(source: Source, generator: np.random.Generator) -> bool:
    """Whether, at some point, the features of a few networks mostly repeat."""
    features = np.abs(source.draw(RING, generator).factors[:, :-1])
    return any(2 * len(np.unique(own[own > 0])) < np.count_nonzero(own) for own in np.moveaxis(features, 2, 0))
