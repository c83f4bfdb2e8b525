"""The estimate of a distance at points, from the question to the answer."""

import math
from dataclasses import replace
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
from spherenets.distances.estimate.sources import HIDDEN, Source, feature_source
from spherenets.distances.estimate.terms import GROUPS, RING, Terms, kurtosis, pair_cost, sampled_terms
from spherenets.distances.method import Metric, Problem, StepAside
from spherenets.distances.metrics import METRICS
from spherenets.distances.points import limit
from spherenets.distances.points.hypotheses import LAST_LAYER
from spherenets.distances.points.last_layer import watch_for
from spherenets.distances.public import at_points
from spherenets.distances.runner import run
from spherenets.networks.interface import RandomNetwork, is_trained
from spherenets.networks.layers import Layer

# At effort 1: numbers of draws, each with the operations of about a nanosecond that it may take
_BUDGETS = ((40_000, 6e8), (1280, 5e9), (320, 6e10))
_STAYING = 0.4  # of the draws' work, for the shift that stays
_MOVED = 0.02  # of the limit's size, when the width doubles
_MOST_OUTSIDE = 1e-5  # of the variance
_EPSILONS = 1e-3  # the most by which a normalisation's epsilon is taken to shift a variance that hardly fluctuates
_ORDINARY_SHIFT = 6  # times the variance of tr C / tr K; a larger shift comes from what the draws do not show


def estimate(
    network: RandomNetwork, points: Any, metric: str = "w2", *, effort: float = 1, rng: Seed = None,
    progress: Progress | None = None,
) -> Estimate:  # fmt: skip
    """Estimate "w2", "tv" or "kl" at `points`, by the leading term in 1 / width and a correction for the next.

    It takes any network whose last layer is linear. The result is one number with its standard error, and no bound.
    An `effort` of 1 is a second at ten rows. The estimate is checked against the bracket that needs no draws.
    """
    chosen = METRICS[choice("metric", str(metric).replace("_", ""), RULES)]
    if not (effort := checked_effort(effort)):
        raise ValueError("an estimate needs draws, so effort must be above 0")
    generator = named_streams(rng)("estimate")
    given = at_points(network, points, chosen)
    seen = given.as_seen(lambda: generator, effort)
    try:
        found = _estimate(chosen, given, seen, effort, generator, progress)
    except StepAside as reason:
        raise ValueError(f"there is no estimate: {reason}") from None
    without_floor = replace(chosen, floor=lambda problem, draws: None)
    return found.beside(run(without_floor, seen, effort=0, rng=generator))


def estimate_if_any(
    metric: Metric, given: Problem[Any], effort: float, generator: np.random.Generator
) -> Estimate | None:
    """To go beside a bracket, which must not be lost for want of an estimate."""
    if not effort or metric.key not in RULES:
        return None
    try:
        return _estimate(metric, given, given.as_seen(lambda: generator, effort), effort, generator, None)
    except (StepAside, ValueError):
        return None


def _estimate(
    metric: Metric, given: Problem[Any], seen: Problem[Any], effort: float, generator: np.random.Generator,
    progress: Progress | None,
) -> Estimate:  # fmt: skip
    if is_trained(seen.network):
        raise StepAside("the expansion is for untrained networks; linearisation_gap gives one number after training")
    if not LAST_LAYER.holds(seen):
        raise StepAside(f"it needs a linear last layer, and {seen.network.why_no_last_layer}")
    problem, last, notes = metric.simplified(seen), limit.output_layer(seen), seen.network.assumptions
    if heavy := [law for law in (last.weights, last.biases) if math.isinf(kurtosis(law))]:
        raise StepAside(f"the output layer's law, {heavy[0]}, has no fourth moment")
    width = min(given.network.hidden_widths, default=0)
    if not limit.covariance(problem).any():
        if not limit.has_layers(problem):
            raise StepAside("the limit is zero")
        return Estimate(metric.name, width, 0.0, 0.0, 0.0, 0.0, 0.0, (1.0, 0.0), (HIDDEN, OUTPUT), 0.0, (), notes)
    with serial_blas():
        source = layer_source(problem) if limit.has_layers(problem) else feature_source(problem, generator)
        frame = RULES[metric.key].frame(problem)
        cost = pair_cost(source, frame)
        if (needed := GROUPS * RING * cost / _BUDGETS[-1][1]) > effort:
            raise StepAside(f"at this size it needs an effort of {1.5 * needed:.1g}")
        draws = effort * max(min(count, budget / cost) for count, budget in _BUDGETS)
        terms = sampled_terms(source, frame, int(draws), _STAYING * draws * cost, generator, progress)
    if not all(np.isfinite(own).all() for own in (terms.quartic, terms.radial, terms.shifts)):
        raise StepAside("the drawn networks are so far from the limit that the expansion overflows")
    bias_falls, moves = _when_wider(given, seen, generator)
    expansion = Expansion(
        terms, RULES[metric.key], frame.weights, dimensions_of(frame, last.width), last.width,
        np.array(source.narrowing), source.falling_shift, bias_falls,
    )  # fmt: skip
    jump = max(source.jump, terms.jump * float(terms.parts @ expansion.narrowing))
    doubts, width = _doubts(problem, source, terms, generator), width or source.output.fan_in
    return Basis(expansion, metric.name, width, metric.scale(problem), source.parts, jump, moves, doubts, notes).at(
        width
    )


def _layers(problem: Problem[Any]) -> tuple[Layer, ...]:
    """Those that are known."""
    return limit.stack(problem).layers if limit.has_layers(problem) else (limit.output_layer(problem),)


def _when_wider(given: Problem[Any], seen: Problem[Any], generator: np.random.Generator) -> tuple[bool, bool]:
    """Whether the output bias falls with the width, and whether the limit moves by enough to matter."""
    if not (limit.has_layers(seen) or limit.output_layer(seen).bias_var):
        return False, False
    try:
        network = given.network.at_width(2 * min(given.network.hidden_widths))
        wider = Problem(network, given.domain).as_seen(lambda: generator, 0)
    except ValueError:  # its width is fixed, or cannot be doubled
        return False, False
    here, there = ([(layer.gain, layer.bias_var) for layer in _layers(own)] for own in (seen, wider))
    if limit.gaussian(seen).is_pilot:  # two pilots differ by their noise, so only the bias is counted
        change = (here[-1][1] - there[-1][1]) / np.diag(limit.covariance(seen)).mean() / 2
    else:
        change = 0 if here == there else limit.scale(wider) / limit.scale(seen) - 1
    moves = bool(abs(change) > _MOVED)
    return there[-1][1] < 0.75 * here[-1][1], moves


def _doubts(problem: Problem[Any], source: Source, terms: Terms, generator: np.random.Generator) -> tuple[str, ...]:
    """Those that no width removes."""
    last, laws = source.output, [law for layer in _layers(problem) for law in (layer.weights, layer.biases)]
    heavy = next((law for law in laws if math.isinf(law.log_scale_moments(np.array([3.0]))[0])), None)
    discrete = last.weights.is_sign and _has_few_values(source, generator)
    unexplained = terms.drift > _ORDINARY_SHIFT * terms.spread + min(math.sqrt(terms.spread), _EPSILONS) + 1e-12
    unexplained &= source.staying is None and not limit.gaussian(problem).is_pilot
    reasons = {
        f"the law {heavy} has no sixth moment": heavy is not None,
        "sign weights on features with few values put the outputs on a lattice": discrete,
        "usual neurons hardly vary, so a rare one may carry the distance": (
            limit.has_layers(problem) and (watch := watch_for(problem)).steady and watch.steep
        ),
        "the drawn networks are too far from their limit": terms.spread > 2 * MOST_PARAMETER,
        "the draws miss the limit's variance, so rare networks carry it or the kernel is another": unexplained,
        "the network has variance in directions that the limit lacks": terms.outside > _MOST_OUTSIDE,
    }
    return tuple(reason for reason, holds in reasons.items() if holds)


def _has_few_values(source: Source, generator: np.random.Generator) -> bool:
    """Whether, at some point, the features of a few networks mostly repeat."""
    features = np.abs(source.draw(RING, generator).factors[:, :-1])
    return any(2 * len(np.unique(own[own > 0])) < np.count_nonzero(own) for own in np.moveaxis(features, 2, 0))
