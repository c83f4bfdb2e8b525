"""The shape witness: a lower bound on the distance from every Gaussian at once, along one direction.

Let Y be the network along it, and psi a sum of cosines. A Gaussian s Z that is close to Y has nearly its mean of cos,
which confines s to an interval. On that interval E psi(s Z) hardly moves, and stays below E psi(Y). Both statistics are
bounded, so this needs no tails and no kernel.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.betting import betting_lower, betting_upper
from spherenets.distances.confidence import Limits
from spherenets.distances.method import Draws, Method, Need, Problem
from spherenets.distances.mixture import witness
from spherenets.distances.mixture.budget import affordable
from spherenets.distances.points import limit
from spherenets.distances.points.hypotheses import LAST_LAYER, NOT_ZERO, SAMPLEABLE
from spherenets.distances.points.last_layer import mixture_at

_STEP = 0.25
_FREQUENCIES = _STEP * np.arange(1, 21)  # so psi has the period 2 pi / _STEP
_COSINE = 3  # the place of frequency 1
_SHARE, _LEAST_DRAWS, _MOST_DRAWS = 2.0, 64, 40_000  # of the budget; and at effort 1
_PILOT = 0.3  # of the draws
_SCALE_NOISE = 0.02  # of s^2; the fit takes it for noise, and so makes psi blind to s
_GROUP, _GRID = 8, 4096


class Sample(NamedTuple):
    """`means(count, rng)` has independent rows in [-1, 1], with the means E cos(o Y) for each frequency o.

    Y has the `unit` as its usual size. It stands for `copies` coordinates, and is a difference if it is `paired`.
    """

    means: Callable[[int, np.random.Generator], Array]
    cost: float
    unit: float
    copies: int = 1
    paired: bool = False


class Shape(NamedTuple):
    """What the draws show, with confidence: E psi(Y) >= `least`, and E cos(Y) within `cosine`."""

    psi: witness.Witness
    least: float
    cosine: tuple[float, float]

    def gap(self, slack: float) -> tuple[float, float]:
        """The least E psi(Y) - E psi(s Z) and the largest |s - 1|, if E cos(s Z) is within `slack` of E cos(Y)."""
        low, high = self.cosine[0] - slack, min(self.cosine[1] + slack, 1.0)
        if low <= 0:
            return 0.0, 0.0
        s, step = np.linspace(*np.sqrt(-2 * np.log([high, low])), _GRID, retstep=True)
        means = np.exp(-np.outer(s**2, _FREQUENCIES**2) / 2) @ self.psi.coefficients
        between = self.psi.bend * step**2 / 8  # |d^2 / ds^2 E psi(s Z)| <= H
        return self.least - float(means.max()) - between - 1e-13 * self.psi.size, float(np.abs(s - 1).max())

    def w2(self) -> float:
        """If W_2 is below `most`, then E cos(s Z) is within that of E cos(Y). The slope at s is within H |s - 1|."""
        most = self.psi.distance(self.gap(0.0)[0])
        gap, reach = self.gap(most)
        return min(most, self.psi._replace(slope=self.psi.slope + self.psi.bend * reach).distance(gap))

    def tv(self) -> float:
        """A function with a range of length r has means within r TV of each other."""
        length = float(np.ptp(_range(self.psi)))
        most = max(self.gap(0.0)[0], 0.0) / length if length else 0.0
        return most and min(most, max(self.gap(2 * most)[0], 0.0) / length)


def _range(psi: witness.Witness) -> tuple[float, float]:
    """On the whole line, since psi is even and periodic."""
    y, step = np.linspace(0, np.pi / _STEP, _GRID, retstep=True)
    values = np.cos(np.outer(y, _FREQUENCIES)) @ psi.coefficients
    between = psi.bend * step**2 / 8 + 1e-12 * psi.size
    return float(values.min() - between), float(values.max() + between)


def _given_features(problem: Problem[Any], draws: Draws) -> Sample:
    """E cos(o Y) is a product over the last layer's parameters."""
    last, (variances, vectors) = limit.output_layer(problem), limit.principal(problem)
    mixture = mixture_at(problem, (variances[:1], vectors[:, :1]), draws.rng, by_neuron=True)[0]
    unit = math.sqrt(variances[0])

    def products(factors: Array) -> Array:
        angles = factors / unit * _FREQUENCIES
        return np.prod(last.weights.characteristic(angles[:, :-1]), axis=1) * last.biases.characteristic(angles[:, -1])

    cost = mixture.cost + 5 * len(_FREQUENCIES) * last.fan_in * last.weights.cost
    return Sample(lambda count, rng: mixture.map(products, count, rng), cost, unit, last.width)


def _from_outputs(problem: Problem[Any], draws: Draws) -> Sample:
    """Y = (X - X') / 2^(1/2) has no mean to estimate. Each row averages over the pairs of a group."""
    network, (variances, vectors) = problem.network, limit.principal(problem)

    def means(count: int, rng: np.random.Generator) -> Array:
        values = network.sample(limit.rows(problem), count * _GROUP, rng=rng).reshape(count, _GROUP, len(vectors), -1)
        along = values[..., 0] @ vectors[:, 0] / math.sqrt(2 * variances[0])
        sums = np.exp(1j * along[..., None] * _FREQUENCIES).sum(axis=1)
        return (np.abs(sums) ** 2 - _GROUP) / (_GROUP * (_GROUP - 1))

    return Sample(means, _GROUP * network.cost, math.sqrt(variances[0]), paired=True)


def _shape(problem: Problem[Any], draws: Draws) -> tuple[Sample, Shape]:
    """A pilot fits psi, and fresh draws measure it."""
    sample = (_given_features if LAST_LAYER.holds(problem) else _from_outputs)(problem, draws)
    count = affordable(sample.cost, _SHARE, _LEAST_DRAWS, draws.effort)
    count = min(count, max(int(_MOST_DRAWS * draws.effort), _LEAST_DRAWS))

    def drawn(number: int, **options: Any) -> Array:
        parts = blocks(number, math.ceil(number / 16))
        found = seeded_map(lambda part, rng: sample.means(part.stop - part.start, rng), parts, draws.rng, **options)
        return np.concatenate(found).clip(-1, 1)

    pilot, usual = drawn(int(_PILOT * count)), np.exp(-(_FREQUENCIES**2) / 2)
    along_scale = _SCALE_NOISE * usual * _FREQUENCIES**2 / 2
    noise = np.cov(pilot.T) / len(pilot) + np.outer(along_scale, along_scale)
    psi = witness.fit_witness(_FREQUENCIES[:, None], np.ones(1), pilot.mean(axis=0) - usual, noise)
    fresh = drawn(count, progress=draws.progress)
    cosines, risk = fresh[:, _COSINE], draws.risk
    cosine = betting_lower(cosines, -1, risk / 20), betting_upper(cosines, 1, risk / 20)
    return sample, Shape(psi, betting_lower(fresh @ psi.coefficients, _range(psi)[0], 0.9 * risk), cosine)


def _w2(problem: Problem[Any], draws: Draws) -> Limits:
    sample, shape = _shape(problem, draws)
    return Limits(found := math.sqrt(sample.copies) * sample.unit * shape.w2(), found)


def _tv(problem: Problem[Any], draws: Draws) -> Limits:
    sample, shape = _shape(problem, draws)
    return Limits(found := shape.tv() / (1 + sample.paired), found)


def _kl(problem: Problem[Any], draws: Draws) -> Limits:
    """By Pinsker's inequality."""
    return _tv(problem, draws).map(lambda variation: 2 * variation**2)


def _is_alone(problem: Problem[Any]) -> bool:
    return not LAST_LAYER.holds(problem) or limit.gaussian(problem).is_pilot


_NAME = "shape witness"
_ALONE = Need("no kernel, or no linear last layer", _is_alone)
_FOR_DIVERGENCES = (
    Need(
        f"{_ALONE.text}, or one that is not Gaussian", lambda p: _is_alone(p) or not limit.output_layer(p).is_gaussian
    ),
    *SAMPLEABLE,
)
FOR_W_2 = Method(_NAME, "lower", (_ALONE, NOT_ZERO), _w2, "statistical")
FOR_TV = Method(_NAME, "lower", _FOR_DIVERGENCES, _tv, "statistical")
FOR_KL = Method(_NAME, "lower", _FOR_DIVERGENCES, _kl, "statistical")
