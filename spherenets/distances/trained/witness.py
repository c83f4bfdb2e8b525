"""Lower sides for a trained network. Their witnesses are bounded, so they hold whatever diverging copies do.

The waves: along each principal axis j of the limit, and for each output, take psi_j(x) = Re(conj(a_j) exp(i o_j x)).
With g_j^2 = E psi_j'(G)^2, H_j = |a_j| o_j^2 and the total gap D = sum_j E psi_j(X) - E psi_j(G),
W_2^2 >= s D - sum_j s^2 g_j^2 / (4 - 2 s H_j) for every s with s H_j < 2.

The gap is a telescoping sum: from each trained copy to the same network under its own fixed kernel, from that to its
prediction, and from the predictions to the limit. Each term takes cheaper draws than the one before.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.betting import betting_lower
from spherenets.distances.confidence import Limits, lower_limit_of_sum
from spherenets.distances.method import Draws, Method, Problem
from spherenets.distances.mixture.unseen import MISSED
from spherenets.distances.points import limit
from spherenets.distances.points.hypotheses import LAST_LAYER, SAMPLEABLE
from spherenets.distances.points.last_layer import has_steep_layer, mixture_at
from spherenets.distances.trained.course import LEAST_COPIES, Outcome, course_of, kernel_error, outcome, prediction
from spherenets.networks.gaussian import eigen
from spherenets.networks.trained.network import Trained

_FREQUENCIES = np.array([0.7, 1.1, 1.6, 2.2])  # over the spread along an axis
_PILOT = 0.3  # of the draws
_CLEAR = 25  # a squared gap over its variance, past which it says nothing more of the others
_START_BUDGET, _MOST_STARTS = 4e9, 200_000  # for the untrained networks, at effort 1
_MOST_WATCHED = 2000  # untrained draws, whose range decides which neurons are rare
_SCALES = np.append(np.geomspace(1e-6, 0.5, 300), 1 - np.geomspace(0.5, 1e-9, 200))  # of the largest s
Waves = Callable[[Array, int, np.random.Generator], Array]


class Witness(NamedTuple):
    frequencies: Array  # (axes, 1)
    amplitudes: Array  # (axes, outputs), complex

    @property
    def size(self) -> float:
        """At least |psi|."""
        return float(np.abs(self.amplitudes).sum())

    def of(self, waves: Array) -> Array:
        """psi, from exp(i o x) or from a conditional mean of that."""
        return np.sum(waves.real * self.amplitudes.real + waves.imag * self.amplitudes.imag, axis=(-2, -1))

    def square(self, gap: float, variances: Array) -> float:
        """The bound on W_2^2, at the best s."""
        a, (even, odd) = self.amplitudes, _slopes(self.frequencies, variances)
        slopes, bends = np.ravel(even * a.real**2 + odd * a.imag**2), np.ravel(np.abs(a) * self.frequencies**2)
        largest = min(2 / bends.max(), 4 * max(gap, 0) / (slopes.sum() or 1e-300))
        return max(0.0, *(s * gap - np.sum(s * s * slopes / (4 - 2 * s * bends)) for s in largest * _SCALES))


def _slopes(frequencies: Array, variances: Array) -> tuple[Array, Array]:
    """The mean squared derivatives of cos(o G) and sin(o G)."""
    lost = -np.expm1(-2 * frequencies**2 * variances)
    return frequencies**2 * lost / 2, frequencies**2 * (1 - lost / 2)


def fit(frequencies: Array, variances: Array, gaps: Array, noises: Array, toll: float) -> Witness:
    """From a pilot's gaps at each frequency, and the variances of their real and imaginary parts.

    `toll` is what unseen networks will take from the gap of a wave of amplitude 1.
    """
    found = _shrunk(gaps.real, noises.real) + 1j * _shrunk(gaps.imag, noises.imag)
    kept = found * (1 - toll / (np.abs(found) + 1e-300)).clip(min=0)
    (even, odd), bend = _slopes(frequencies, variances), frequencies**2 * (np.abs(kept) + 1e-100)
    amplitudes = 2 * kept.real / (even + bend) + 2j * kept.imag / (odd + bend)
    best = np.argmax((amplitudes.conj() * kept).real.sum(axis=(1, 2)))
    return Witness(frequencies[best], amplitudes[best])


def _shrunk(gaps: Array, noises: Array) -> Array:
    """Towards their common mean, by the share of noise in a gap's own departure from it and in the typical one."""
    weights = 1 / (noises + 1e-100)
    common = np.average(gaps, axis=(1, 2), weights=weights, keepdims=True)
    common *= (1 - 1 / (common**2 * weights.sum(axis=(1, 2), keepdims=True) + 1e-100)).clip(min=0)
    ratios = (gaps - common) ** 2 * weights
    typical = ratios.clip(max=_CLEAR).mean(axis=(1, 2), keepdims=True)
    return common + (gaps - common) * (1 - 1 / np.maximum((ratios + 3 * typical) / 4, 1))


class Level(NamedTuple):
    """Pairs of values along the axes, about the limit's mean. `coarse` has the law of the next level's `fine`."""

    fine: Array
    coarse: Array
    is_lost: Array  # a trained copy that is far off, and counts as the worst that it could

    @property
    def pilot(self) -> slice:
        return slice(0, int(_PILOT * len(self.fine)))

    def waves(self, part: slice, frequencies: Array) -> Array:
        return np.exp(1j * frequencies * self.fine[part]) - np.exp(1j * frequencies * self.coarse[part])


def _levels(found: Outcome, mean: Array, axes: Array) -> list[Level]:
    """From the trained copies down to their predictions, by way of the linearised copies if there are any."""

    @np.errstate(all="ignore")
    def along(values: Array) -> Array:
        return np.nan_to_num(axes.T @ (values - mean), nan=0, posinf=0, neginf=0).clip(-1e50, 1e50)

    count, is_lost = len(found.values), found.squares(mean) > found.far**2
    trained = np.where(is_lost[:, None, None], 0, along(found.values))
    if found.linearised is None:
        return [Level(trained, along(found.predicted), is_lost)]
    linearised, predicted = map(along, found.linearised)
    return [
        Level(trained, linearised[:count], is_lost),
        Level(linearised[count:], predicted[count:], np.zeros(len(predicted) - count, bool)),
    ]


def _waves_lower(problem: Problem[Trained], draws: Draws) -> Limits:
    found, own, course = outcome(problem, draws), prediction(problem), course_of(problem)
    if not (unit := course.size(problem.network.steps)):
        return Limits(0.0, 0.0)
    variances, axes = eigen(own.covariance)
    variances, axes = variances[:, None] / unit**2, axes / unit
    levels, (waves, count) = _levels(found, own.mean, axes), _start_waves(problem, axes, draws)

    def at_start(frequencies: Array, number: int, summary: Callable[[Array], Array]) -> Array:
        def some(part: slice, rng: np.random.Generator) -> Array:
            return summary(waves(frequencies, part.stop - part.start, rng) - np.exp(-(frequencies**2) * variances / 2))

        return np.concatenate(seeded_map(some, blocks(number, min(math.ceil(number / 16), 1000)), draws.rng))

    squares = np.mean(levels[0].fine[levels[0].pilot] ** 2, axis=(0, 2))[:, None]
    choices = _FREQUENCIES[:, None, None] / np.sqrt(np.maximum(squares, variances) + 1e-24)
    starts, gaps, noises = max(int(_PILOT * count / len(choices)), 16), [], []
    for frequencies in choices:
        pilots = [level.waves(level.pilot, frequencies) for level in levels]
        pilots.append(at_start(frequencies, starts, lambda found: found))
        gaps.append(sum(part.mean(axis=0) for part in pilots))
        noises.append(sum((part.real.var(axis=0) + 1j * part.imag.var(axis=0)) / len(part) for part in pilots))
    rare = _chance_of_the_unseen(course.start, len(found.values) - levels[0].pilot.stop, draws.rng)
    if not (psi := fit(choices, variances, np.array(gaps), np.array(noises), 4 * rare)).size:
        return Limits(0.0, 0.0)

    floor, rest = -2 * psi.size * (1 + 1e-9), [slice(level.pilot.stop, None) for level in levels]
    terms = [
        np.where(level.is_lost[part], floor, psi.of(level.waves(part, psi.frequencies)))
        for level, part in zip(levels, rest, strict=True)
    ]
    terms.append(at_start(psi.frequencies, count, psi.of))
    finite = sum(betting_lower(term, floor, draws.risk / len(terms)) for term in terms)
    asymptotic = lower_limit_of_sum(terms, draws.risk) - 4 * rare * psi.size
    error = found.rounding + kernel_error(problem)
    return Limits(asymptotic, finite).map(
        lambda gap: max(unit * math.sqrt(psi.square(gap - 1e-12 * psi.size, variances)) - error, 0.0)
    )


def _chance_of_the_unseen(start: Problem[Any], count: int, rng: np.random.Generator) -> float:
    """That of the hidden layers which so many copies may miss, by the rule for untrained networks."""
    missed = min(MISSED / count, 1.0)
    if not all(need.holds(start) for need in (LAST_LAYER, *SAMPLEABLE)):
        return missed
    mixture, watch = mixture_at(start, limit.principal(start), rng)
    if not limit.has_layers(start):
        return watch.chance(count)
    if start.shared(has_steep_layer):
        return missed
    parts = blocks(watched := min(count, _MOST_WATCHED), watched // 16)
    seeded_map(lambda part, own: mixture.map(lambda factors: factors[:, 0, 0], part.stop - part.start, own), parts, rng)
    return min(watch.chance(count), missed)


def _start_waves(problem: Problem[Trained], axes: Array, draws: Draws) -> tuple[Waves, int]:
    """Unbiased draws of exp(i o x) at an untrained network's prediction, none above 1 in size, and how many to take.

    With a linear last layer each is the mean given the hidden layers: a product of characteristic functions.
    """
    course = course_of(problem)
    start, onto = course.start, prediction(problem).linear.T @ axes
    network: Any = start.network
    if all(need.holds(start) for need in (LAST_LAYER, *SAMPLEABLE)) and not course.linearisation.offset:
        last = limit.output_layer(start)
        mixture = mixture_at(start, (np.ones(len(axes)), onto), draws.rng, by_neuron=True)[0]
        each = last.fan_in if last.is_gaussian else last.characteristic_cost
        cost = mixture.cost + len(axes) * (100 + each)

        def given_hidden(angles: Array) -> Array:
            return np.exp(-np.sum(angles**2, axis=1) / 2) if last.is_gaussian else last.characteristic(angles)

        def waves(frequencies: Array, count: int, rng: np.random.Generator) -> Array:
            return mixture.map(lambda factors: given_hidden(factors * frequencies.T), count, rng)[..., None]
    else:
        cost = getattr(network, "cost", course.learner.cost([0])) + 100 * len(axes) * network.outputs

        def waves(frequencies: Array, count: int, rng: np.random.Generator) -> Array:
            values = network.sample(limit.rows(start), count, rng=rng).reshape(count, len(onto), -1)
            return np.exp(1j * frequencies * (onto.T @ (values - course.linearisation.offset)))

    most = min(_START_BUDGET / cost, _MOST_STARTS) * draws.effort / len(course.steps)
    return waves, max(int(most), LEAST_COPIES)


def _spread_lower(problem: Problem[Trained], draws: Draws) -> Limits:
    """W_2 >= (E |X - mean|^2)^(1/2) - (E |G - mean|^2)^(1/2). It sees copies that diverge."""
    found, own = outcome(problem, draws), prediction(problem)
    spread = math.sqrt(betting_lower(np.minimum(found.squares(own.mean), found.far**2), 0.0, draws.risk))
    error = found.rounding + kernel_error(problem)
    value = max(spread - math.sqrt(problem.network.outputs * np.trace(own.covariance)) - error, 0.0)
    return Limits(value, value)


WAVES = Method("waves", "lower", (), _waves_lower, "statistical")
SPREAD = Method("spread", "lower", (), _spread_lower, "statistical")
