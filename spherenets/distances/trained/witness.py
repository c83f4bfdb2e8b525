"""Lower sides for a trained network. Both are bounded where it matters, so their levels are finite-sample.

The waves: along each principal axis j of the limit, and for each output, take psi_j(x) = Re(conj(a_j) exp(i o_j x)).
With g_j^2 = E psi_j'(G)^2, H_j = |a_j| o_j^2 and the total gap D = sum_j E psi_j(X) - E psi_j(G),
W_2^2 >= s D - sum_j s^2 g_j^2 / (4 - 2 s H_j) for every s with s H_j < 2.

Each copy's own prediction is a control variate. The mean at the predictions comes from untrained networks alone.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.betting import betting_lower
from spherenets.distances.confidence import Limits
from spherenets.distances.method import Draws, Method, Problem
from spherenets.distances.points import limit
from spherenets.distances.points.hypotheses import LAST_LAYER, SAMPLEABLE
from spherenets.distances.points.last_layer import mixture_at
from spherenets.distances.trained.course import LEAST_COPIES, course_of, outcome, prediction
from spherenets.networks.gaussian import eigen
from spherenets.networks.trained.network import Trained

_FREQUENCIES = np.array([0.7, 1.1, 1.6, 2.2])  # over the spread along an axis
_PILOT = 0.25  # of the draws
_START_BUDGET, _MOST_STARTS = 4e9, 200_000  # for the untrained networks, at effort 1
_START_RISK = 0.2  # of the method's
_SCALES = np.append(np.geomspace(1e-6, 0.5, 300), 1 - np.geomspace(0.5, 1e-9, 200))  # of the largest s
_CHARACTERISTIC_COST = 5  # in draws of the law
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

    `toll` is what a confidence limit will take from a gap, for the range of a wave of amplitude 1.
    """
    real, imaginary = (
        part * (1 - noise / (part**2 + 1e-300)).clip(min=0)
        for part, noise in ((gaps.real, noises.real), (gaps.imag, noises.imag))
    )
    kept = (real + 1j * imaginary) * (1 - toll / (np.hypot(real, imaginary) + 1e-300)).clip(min=0)
    (even, odd), bend = _slopes(frequencies, variances), frequencies**2 * (np.abs(kept) + 1e-100)
    amplitudes = 2 * kept.real / (even + bend) + 2j * kept.imag / (odd + bend)
    best, axes = np.argmax((amplitudes.conj() * kept).real.sum(axis=2), axis=0), np.arange(len(variances))
    return Witness(frequencies[best, axes], amplitudes[best, axes])


def _waves_lower(problem: Problem[Trained], draws: Draws) -> Limits:
    found, own, course = outcome(problem, draws), prediction(problem), course_of(problem)
    (variances, axes), tried = eigen(own.covariance), int(_PILOT * len(found.values))
    if not (unit := course.size(problem.network.steps)):
        return Limits(0.0, 0.0)
    with np.errstate(all="ignore"):
        trained, predicted = (axes.T @ (values - own.mean) / unit for values in (found.values, found.predicted))
        is_near = found.squares(own.mean) <= found.far**2
    trained[~is_near], variances = 0, variances[:, None] / unit**2
    spreads = np.sqrt(np.maximum(np.mean(trained[:tried] ** 2, axis=(0, 2))[:, None], variances) + 1e-24)
    waves, count = _start_waves(problem, axes / unit, draws)

    def moved(part: slice, frequencies: Array) -> Array:
        return np.exp(1j * frequencies * trained[part]) - np.exp(1j * frequencies * predicted[part])

    def at_start(frequencies: Array, number: int, summary: Callable[[Array], Array]) -> Array:
        def some(part: slice, rng: np.random.Generator) -> Array:
            return summary(waves(frequencies, part.stop - part.start, rng) - np.exp(-(frequencies**2) * variances / 2))

        return np.concatenate(seeded_map(some, blocks(number, min(math.ceil(number / 16), 1000)), draws.rng))

    choices, starts = _FREQUENCIES[:, None, None] / spreads, max(int(_PILOT * count / len(_FREQUENCIES)), 16)
    pilots = [(moved(slice(tried), o), at_start(o, starts, lambda gaps: gaps)) for o in choices]
    gaps = np.array([sum(part.mean(axis=0) for part in pair) for pair in pilots])
    noises = np.array([sum((x.real.var(axis=0) + 1j * x.imag.var(axis=0)) / len(x) for x in pair) for pair in pilots])
    toll = 2 * math.log(2 / draws.risk) * (1 / (len(trained) - tried) + 1 / count)
    if not (psi := fit(choices, variances, gaps, noises, toll)).size:
        return Limits(0.0, 0.0)
    floor, fresh = -2 * psi.size * (1 + 1e-9), slice(tried, None)
    by_training = np.where(is_near[fresh], psi.of(moved(fresh, psi.frequencies)), floor)
    gap = betting_lower(by_training, floor, (1 - _START_RISK) * draws.risk)
    gap += betting_lower(at_start(psi.frequencies, count, psi.of), floor, _START_RISK * draws.risk)
    value = unit * math.sqrt(psi.square(gap - 1e-12 * psi.size, variances)) - found.rounding
    value = max(value - np.linalg.norm(own.linear, 2) * limit.shift(course.start), 0.0)
    return Limits(value, value)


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
        each = 1 if last.is_gaussian else _CHARACTERISTIC_COST * last.weights.cost
        cost = mixture.cost + len(axes) * (100 + last.fan_in * each)

        def given_hidden(angles: Array) -> Array:
            if last.is_gaussian:
                return np.exp(-np.sum(angles**2, axis=1) / 2)
            return np.prod(last.weights.characteristic(angles[:, :-1]), axis=1) * last.biases.characteristic(
                angles[:, -1]
            )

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
    error = found.rounding + np.linalg.norm(own.linear, 2) * limit.shift(course_of(problem).start)
    value = max(spread - math.sqrt(problem.network.outputs * np.trace(own.covariance)) - error, 0.0)
    return Limits(value, value)


WAVES = Method("waves", "lower", (), _waves_lower, "statistical")
SPREAD = Method("spread", "lower", (), _spread_lower, "statistical")
