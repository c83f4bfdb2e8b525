"""Strata of theta: how a pilot sets them, and the confidence limit that they give."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array, Progress
from spherenets.distances.confidence import skewed_limit
from spherenets.distances.l2.posterior_flow.path import BATCH, VARIATES, Moves, Path

BINS = 10
_LEAST_BATCHES, _MOST_PILOT_BATCHES = 2, 16


class Stratum(NamedTuple):
    low: float
    high: float
    moves: Moves
    batches: int
    share: float  # of the density of theta
    coefficients: Array  # of the plain velocity and the variates, for each coordinate


class Trial(NamedTuple):
    """What a pilot saw in one stratum."""

    stratum: Stratum
    signal: float  # the mean of <m1, m2>
    noise: float  # the mean of |m1 - m2|^2 / 2
    spread: float  # the standard deviation of <m1, m2>
    stuck: bool  # whether averaging along a chain gained little


def first_strata(path: Path, budget: float) -> list[Stratum]:
    """Geometric bins, down to the angles at which one neuron stands out of the noise, with equal work in each."""
    least = 0.25 / math.sqrt(max(path.width, path.rates.max()))
    edges, strata = np.append(0, np.geomspace(least, np.pi / 2, BINS)), []
    for low, high in pairwise(edges):
        moves = path.moves((low + high) / 2, max(2 * path.width, 48))
        if not low:  # a fresh proposal's variate grows like 1 / theta
            moves = moves._replace(fresh=False, local=True)
        times = budget / BINS / path.cost(moves)
        batches = int(np.clip(times / 2, _LEAST_BATCHES, _MOST_PILOT_BATCHES / 2))
        longer = moves._replace(length=int(moves.length * max(times / batches, 1)))
        strata.append(Stratum(low, high, longer, batches, 1 / BINS, np.ones((1 + VARIATES, len(path.features)))))
    return strata


def cost(path: Path, strata: list[Stratum]) -> float:
    return sum(stratum.batches * path.cost(stratum.moves) for stratum in strata)


def _batch(path: Path, stratum: Stratum, generator: np.random.Generator) -> Array:
    theta = stratum.high - (stratum.high - stratum.low) * (1e-12 + generator.random(BATCH))
    return path.velocities(theta.clip(min=1e-12), stratum.moves, generator)


def _products(velocities: Array, coefficients: Array) -> Array:
    return np.einsum("vd,vdcr->dcr", coefficients, velocities).prod(axis=1).sum(axis=0)


def try_out(path: Path, strata: list[Stratum], generator: np.random.Generator) -> list[Trial]:
    """Run a pilot, with at most a few hundred replicates in each stratum."""
    owners = np.repeat(np.arange(len(strata)), [min(stratum.batches, _MOST_PILOT_BATCHES) for stratum in strata])
    batches = seeded_map(lambda owner, rng: _batch(path, strata[owner], rng), owners, generator)
    return [
        _fitted(path, stratum, np.concatenate([batches[i] for i in np.flatnonzero(owners == index)], axis=-1))
        for index, stratum in enumerate(strata)
    ]


def _fitted(path: Path, stratum: Stratum, velocities: Array) -> Trial:
    """Coefficients for each degree, by least squares on m1 - m2. A little of m1 + m2 guards against stuck chains."""
    gaps, coefficients = velocities[:, :, 0] - velocities[:, :, 1], np.ones(velocities.shape[:2])
    both = np.concatenate([gaps, 0.3 * velocities.sum(axis=2)], axis=-1)
    for chosen in path.features.degrees == path.features.kept[:, None]:
        rows = both[:, chosen].reshape(len(both), -1)
        coefficients[1:, chosen] = -np.linalg.lstsq(rows[1:].T, rows[0], rcond=1e-9)[0][:, None]
    products, noise = _products(velocities, coefficients), np.einsum("vd,vdr->dr", coefficients, gaps)
    theta = np.array([stratum.low + stratum.high]) / 2
    stuck = np.sum(velocities[0] ** 2) / (2 * len(products)) > 0.3 * path.raw_noise(theta)[0]
    fitted = stratum._replace(coefficients=coefficients, batches=len(products) // BATCH)
    return Trial(fitted, products.mean(), np.sum(noise**2) / (2 * len(products)), products.std(), stuck)


def allocate(path: Path, trials: list[Trial], budget: float) -> tuple[list[Stratum], float]:
    """Strata that spend `budget` well, and the limit on the squared length of the path that they should give.

    Longer chains have less noise and less memory of their start, and more replicates a smaller error. Each stratum
    weighs the two by a rough model. The density of theta follows q^(1/2). A poor model costs tightness, not validity.
    """
    strata, each = [trial.stratum for trial in trials], np.arange(len(trials))
    spans, tried, counts = np.array([(s.high - s.low, s.moves.length, BATCH * s.batches) for s in strata]).T
    seen, noises, spreads = np.maximum(np.array([t[1:4] for t in trials]).T, 1e-30 * path.features.variances.max())
    seen = np.maximum(seen - 0.7 * spreads / np.sqrt(counts), 0.2 * seen)  # or chance would pass for signal
    memories = np.where([t.stuck for t in trials], seen, np.minimum(seen, 0.15 * noises))
    lengths = np.round(max(2 * path.width, 48) * 1.4 ** np.arange(50))[:, None]
    prices = np.array([[path.cost(s.moves._replace(length=int(length))) for s in strata] for length in lengths[:, 0]])
    fading = (tried / lengths) ** 0.8
    signals = seen - memories + memories * fading
    # A small pilot misses the heavy tail of |v|^2, so the signal's own deviation is put at five times its mean.
    deviations = np.hypot(
        5 * (seen - memories), spreads * fading * (noises + memories) / (noises + 2 * seen - memories)
    )
    # Where chains mix well the products are most skewed, so those strata never get few replicates.
    fluent = path.reach(np.array([s.low + s.high for s in strata]) / 2).clip(1, 6) / 4
    purses, weight = np.full(len(strata), budget / len(strata)), 1.2
    for _ in range(6):
        errors = deviations * np.sqrt(prices / purses / BATCH)
        fewest = np.maximum(_LEAST_BATCHES, np.sqrt(purses / prices[0]) * fluent)
        chosen = np.argmin(np.where(fewest * prices <= purses, signals + weight * errors, np.inf), axis=0), each
        shares = spans * np.sqrt(signals[chosen] + weight * errors[chosen] + 0.5 * deviations[chosen] / np.sqrt(counts))
        shares = 0.98 * shares / shares.sum() + 0.02 / len(strata)
        stakes = spans**2 / shares * (errors + memories * fading)[chosen]
        purses = np.sqrt(purses * budget * (0.95 * stakes / stakes.sum() + 0.05 / len(strata)))
        purses *= budget / purses.sum()
    batches, weights = np.maximum(np.round(purses / prices[chosen]), _LEAST_BATCHES), spans**2 / shares
    planned = [
        s._replace(moves=s.moves._replace(length=int(length)), batches=int(count), share=share)
        for s, length, count, share in zip(strata, lengths[chosen[0], 0], batches, shares, strict=True)
    ]
    error = np.linalg.norm(weights * deviations[chosen] / np.sqrt(BATCH * batches))
    return planned, float(weights @ signals[chosen] + 2.6 * error)


class Estimate(NamedTuple):
    """Of E q / p^2: the mean, and the second and third cumulants of its error."""

    mean: float
    variance: float
    third: float
    freedom: float

    def limit(self, risk: float) -> float:
        # A run that falls short is one that missed the tail, and it understates the skew too: hence the factor 2.
        return skewed_limit(self.mean, self.variance, 2 * self.third, self.freedom, risk, most=1.4)


def estimate(
    path: Path, strata: list[Stratum], generator: np.random.Generator, progress: Progress | None = None
) -> Estimate:
    """Only power sums are kept, so memory does not grow with the effort."""
    unit, items = path.features.variances.max(), []
    for index, stratum in enumerate(strata):
        size = max(int(3e7 / path.cost(stratum.moves)), stratum.batches // 200)
        items += [(index, part.stop - part.start) for part in blocks(stratum.batches, size)]
    items.sort(key=lambda item: -item[1] * path.cost(strata[item[0]].moves))  # the threads then finish together

    def power_sums(item: tuple[int, int], rng: np.random.Generator) -> Array:
        stratum, sums = strata[item[0]], np.zeros((len(strata), 4))
        for _ in range(item[1]):
            values = _products(_batch(path, stratum, rng), stratum.coefficients) / unit
            sums[item[0]] += np.vander(values * (stratum.high - stratum.low) ** 2 / stratum.share, 4, True).sum(axis=0)
        return sums

    counts, *sums = np.sum(seeded_map(power_sums, items, generator, progress), axis=0).T
    first, second, third = sums / counts
    variances = np.maximum(second - first**2, 1e-100) / (counts - 1)
    thirds = (third - 3 * first * second + 2 * first**3) / ((counts - 1) * (counts - 2))
    freedom = variances.sum() ** 2 / np.sum(variances**2 / (counts - 1))
    return Estimate(unit * first.sum(), unit**2 * variances.sum(), unit**3 * thirds.sum(), freedom)
