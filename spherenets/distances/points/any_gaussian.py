"""The shape witness: a lower bound on the distance from every Gaussian at once.

Let Y be the network along one principal direction, and psi a sum of cosines. A Gaussian s Z that is close to Y has
nearly its mean of cos, which confines s to an interval. On that interval E psi(s Z) hardly moves, and stays below
E psi(Y). Both statistics are bounded, so this needs no tails and no kernel. Directions add in square.
"""

import math
from collections.abc import Callable
from dataclasses import replace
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
_DIFFERENCES_AND_SUMS = np.subtract.outer(_FREQUENCIES, _FREQUENCIES), np.add.outer(_FREQUENCIES, _FREQUENCIES)
_COSINE = 3  # the place of frequency 1
_SHARE, _LEAST_DRAWS, _MOST_DRAWS = 3.0, 64, 40_000  # of the budget; and at effort 1
_PILOT = 0.2  # of the draws
_SCALE_NOISE = 0.02  # of s^2; the fit takes it for noise, and so makes psi blind to s
_DIRECTIONS, _RESOLVED = 6, 1e-8  # the latter of the largest variance
_PRICE = 7  # about what a limit by betting pays, in ranges over draws
_GROUP, _GRID, _SCALES = 8, 4096, 512


class Sample(NamedTuple):
    """`means(count, rng)` has independent rows in [-1, 1], of means E cos(o Y), by direction and frequency o.

    Each Y is measured in its `units`. It stands for `copies` coordinates, and is a difference if it is `paired`.
    """

    means: Callable[[int, np.random.Generator], Array]
    cost: float
    units: Array
    copies: int = 1
    paired: bool = False


class Shape(NamedTuple):
    """What the draws show, with confidence: E psi(Y) >= `least`, and E cos(Y) within `cosine`."""

    psi: witness.Witness
    least: float
    cosine: tuple[float, float]

    def _scales(self, slack: float) -> tuple[Array, float]:
        """A grid, and its step, on the s whose E cos(s Z) is within `slack` of E cos(Y)."""
        ends = np.clip([self.cosine[1] + slack, self.cosine[0] - slack], 1e-300, 1)
        least, most = np.sqrt(-2 * np.log(ends))
        return np.linspace(least, most, _SCALES, retstep=True)

    def _gaps(self, s: Array) -> tuple[Array, Array]:
        """By how much each s Z misses Y, in the means of psi and of cos."""
        means = np.exp(-np.outer(s**2, _FREQUENCIES**2) / 2)
        misses = np.maximum(self.cosine[0] - means[:, _COSINE], means[:, _COSINE] - self.cosine[1])
        return self.least - means @ self.psi.coefficients - 1e-13 * self.psi.size, misses

    def _distances(self, s: Array) -> Array:
        (gaps, misses), slopes = self._gaps(s), self.psi.coefficients * _FREQUENCIES
        near, far = (np.exp(-np.multiply.outer(s**2, o**2) / 2) for o in _DIFFERENCES_AND_SUMS)
        slope = np.sqrt((near - far) @ slopes @ slopes / 2 + 1e-13 * np.abs(slopes).sum() ** 2)
        gaps = gaps.clip(min=0)
        return np.maximum(2 * gaps / (slope + np.sqrt(slope**2 + 2 * self.psi.bend * gaps)), misses)

    def w2(self) -> float:
        """The least over s. Off the grid the cosine gives more than `most`, and W_2 is 1-Lipschitz in s."""
        most = min(float(self._distances(self._scales(0)[0]).min()), self.cosine[0] / 2)
        s, step = self._scales(most := max(most, 0.0))
        return max(min(most, float(self._distances(s).min()) - step / 2), 0.0)

    def tv(self) -> float:
        """A function with a range of length r has means within r TV of each other."""
        length = float(np.ptp(_range(self.psi)))
        most = min(
            float(self._gaps(self._scales(0)[0])[0].min()) / length, self.cosine[0] / 4, (1 - self.cosine[1]) / 4
        )
        if most <= 0:
            return 0.0
        s, step = self._scales(2 * most)
        gaps, misses = self._gaps(s)
        return max(min(most, float(np.maximum(gaps / length, misses / 2).min()) - step / s[0] / 4), 0.0)


def _range(psi: witness.Witness) -> tuple[float, float]:
    """On the whole line, since psi is even and periodic."""
    y, step = np.linspace(0, np.pi / _STEP, _GRID, retstep=True)
    values = np.cos(np.outer(y, _FREQUENCIES)) @ psi.coefficients
    between = psi.bend * step**2 / 8 + 1e-12 * psi.size
    return float(values.min() - between), float(values.max() + between)


def _directions(problem: Problem[Any]) -> tuple[Array, Array]:
    variances, vectors = limit.principal(problem)
    size = min(int(np.count_nonzero(variances > _RESOLVED * variances[0])), _DIRECTIONS)
    return variances[:size], vectors[:, :size]


def _given_features(problem: Problem[Any], draws: Draws) -> Sample:
    """E cos(o Y) is a product over the last layer's parameters."""
    last, mixture = limit.output_layer(problem), mixture_at(problem, _directions(problem), draws.rng, by_neuron=True)[0]
    units = np.sqrt(mixture.variances)

    def products(factors: Array) -> Array:
        return last.characteristic((factors / units)[..., None] * _FREQUENCIES)

    cost = mixture.cost + len(units) * len(_FREQUENCIES) * last.characteristic_cost
    smaller = replace(mixture, batch=math.ceil(mixture.batch / len(_FREQUENCIES)))
    return Sample(lambda count, rng: smaller.map(products, count, rng), cost, units, last.width)


def _from_outputs(problem: Problem[Any], draws: Draws) -> Sample:
    """Y = (X - X') / 2^(1/2) has no mean to estimate. Each row averages over the pairs of a group."""
    network, (variances, vectors) = problem.network, _directions(problem)

    def means(count: int, rng: np.random.Generator) -> Array:
        values = network.sample(limit.rows(problem), count * _GROUP, rng=rng).reshape(count, _GROUP, len(vectors), -1)
        along = values[..., 0] @ vectors / np.sqrt(2 * variances)
        sums = np.exp(1j * along[..., None] * _FREQUENCIES).sum(axis=1)
        return (np.abs(sums) ** 2 - _GROUP) / (_GROUP * (_GROUP - 1))

    return Sample(means, _GROUP * network.cost, np.sqrt(variances), paired=True)


def _fitted(pilot: Array, count: int) -> witness.Witness | None:
    """None if so many fresh draws would show nothing."""
    usual, mean = np.exp(-(_FREQUENCIES**2) / 2), pilot.mean(axis=0)
    along_scale = _SCALE_NOISE * usual * _FREQUENCIES**2 / 2
    noise = np.cov(pilot.T) / len(pilot) + np.outer(along_scale, along_scale)
    noise += np.eye(len(usual)) * (_PRICE / 2 / count) ** 2
    psi = witness.fit_witness(_FREQUENCIES[:, None], np.ones(1), mean - usual, noise)
    return psi if psi.size and Shape(psi, mean @ psi.coefficients, (mean[_COSINE],) * 2).w2() else None


def _measured(psi: witness.Witness, fresh: Array, risk: float) -> Shape:
    cosine = betting_lower(fresh[:, _COSINE], -1, risk / 20), betting_upper(fresh[:, _COSINE], 1, risk / 20)
    return Shape(psi, betting_lower(fresh @ psi.coefficients, _range(psi)[0], 0.9 * risk), cosine)


def _shapes(problem: Problem[Any], draws: Draws) -> tuple[Sample, dict[int, Shape]]:
    """By direction. A pilot fits each psi, and fresh draws measure them."""
    sample = (_given_features if LAST_LAYER.holds(problem) else _from_outputs)(problem, draws)
    count = affordable(sample.cost, _SHARE, _LEAST_DRAWS, draws.effort)
    count = min(count, max(int(_MOST_DRAWS * draws.effort), _LEAST_DRAWS))

    def drawn(number: int, **options: Any) -> Array:
        parts = blocks(number, math.ceil(number / 16))
        found = seeded_map(lambda part, rng: sample.means(part.stop - part.start, rng), parts, draws.rng, **options)
        return np.concatenate(found).clip(-1, 1).swapaxes(0, 1)

    fits = {index: psi for index, pilot in enumerate(drawn(int(_PILOT * count))) if (psi := _fitted(pilot, count))}
    fresh = drawn(count, progress=draws.progress) if fits else np.empty(0)
    return sample, {index: _measured(psi, fresh[index], draws.risk / len(fits)) for index, psi in fits.items()}


def _w2(problem: Problem[Any], draws: Draws) -> Limits:
    sample, shapes = _shapes(problem, draws)
    found = math.sqrt(sample.copies) * math.hypot(*(sample.units[i] * shape.w2() for i, shape in shapes.items()))
    return Limits(found, found)


def _tv(problem: Problem[Any], draws: Draws) -> Limits:
    sample, shapes = _shapes(problem, draws)
    found = max((shape.tv() for shape in shapes.values()), default=0.0) / (1 + sample.paired)
    return Limits(found, found)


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
