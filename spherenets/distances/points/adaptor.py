"""The bounds on mixtures at points: given its hidden layers, a network with a Gaussian last layer is Gaussian."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spherenets.distances.confidence import Limits
from spherenets.distances.method import Draws, Problem, StepAside
from spherenets.distances.mixture.bounds import MixtureBound, adapted
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.points import limit, output_layer
from spherenets.distances.points.hypotheses import GAUSSIAN_OUTPUT, KERNEL, NOT_ZERO, SAMPLEABLE, TAILS
from spherenets.distances.points.last_layer import mixture_at

_ROUNDING = 2e-14  # of the trace, for each input: directions this small are treated as zero
_GOOD_ENOUGH = 0.01  # relative; with a deterministic bound below it, draws that take minutes are not forced
_READOUT_EFFORT = 4  # beside a tight bound on the twin, where the margin of the readouts' own bound shows


def distance(bound: MixtureBound, mixture: Mixture, draws: Draws, shift: float = 0) -> Limits:
    """The roots of limits on W_2^2, paying for rounding, and for a limit that is off by `shift` in W_2."""
    size, sign = len(mixture.variances), 1 if bound.side == "upper" else -1
    total = mixture.outputs * float(mixture.variances.sum())
    rounding = _ROUNDING * size * total
    found = bound.square(replace(mixture, patient=draws.sure.upper**2 > _GOOD_ENOUGH**2 * total), draws)
    return found.map(lambda value: max(math.sqrt(max(value + sign * rounding, 0)) + sign * shift, 0))


def _of_twin(bound: MixtureBound, problem: Problem[Any], draws: Draws) -> Limits:
    if not NOT_ZERO.holds(twin := limit.twin(problem)):
        raise StepAside("without its output bias the limit is zero")
    return distance(bound, mixture_at(twin, limit.principal(twin), draws.rng)[0], draws, limit.shift(twin))


def limits(bound: MixtureBound, problem: Problem[Any], draws: Draws) -> Limits:
    """The Gaussian of a law's own moments is at most 2^(1/2) times as far from it as any other Gaussian is."""
    factor = math.sqrt(2) if limit.gaussian(problem).is_pilot else 1.0
    return _from_limit(bound, problem, draws).map(lambda value: factor * value)


def _from_limit(bound: MixtureBound, problem: Problem[Any], draws: Draws) -> Limits:
    if GAUSSIAN_OUTPUT.holds(problem):
        return _of_twin(bound, problem, draws)
    half = replace(draws, risk=draws.risk / 2)
    readouts = replace(half, effort=half.effort * _READOUT_EFFORT) if bound.sharpens else half
    between = np.add(_of_twin(bound, problem, half), output_layer.weights_upper(problem, readouts))
    return Limits(*between).map(partial(output_layer.with_bias_upper, problem))


METHODS = adapted(limits, {"upper": (*SAMPLEABLE, TAILS), "lower": (KERNEL, GAUSSIAN_OUTPUT, *SAMPLEABLE)})
