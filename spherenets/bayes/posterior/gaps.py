"""How far a network's predictions are from its limit's."""

import math
from dataclasses import dataclass

import numpy as np

from spherenets._support.types import Array
from spherenets.bayes.posterior.predictive import Predictive
from spherenets.bayes.posterior.sample import Sample


@dataclass(frozen=True)
class PosteriorGap:
    """|network - process| / the process's standard deviation: its `largest` and its `mean` over the query points.

    Both are estimates, and leave out any part of the posterior that the sampler has missed. Each error is the root mean
    square of what Monte Carlo noise alone would give. So it allows for the upward bias of an absolute value and of a
    maximum, and a gap near its error may be zero. At one point it is the standard error.
    """

    largest: float = math.nan
    largest_error: float = math.nan
    mean: float = math.nan
    mean_error: float = math.nan


def gaps(sample: Sample, process: Predictive) -> tuple[PosteriorGap, PosteriorGap]:
    """The gaps in predictive mean and in standard deviation, over the points where the process has some."""
    network, unit = sample.predictive, process.std
    if not (kept := unit > 0).any():
        return PosteriorGap(), PosteriorGap()

    def summary(gap: Array, noise: Array) -> PosteriorGap:
        gap, noise = np.abs(gap[kept]) / unit[kept], np.abs(noise[:, kept]) / unit[kept]
        errors = [math.sqrt(np.mean(values**2)) for values in (noise.max(axis=1), noise.mean(axis=1))]
        return PosteriorGap(float(gap.max()), errors[0], float(gap.mean()), errors[1])

    mean, std = network.mean, network.std
    in_std = sample.noise(network.variances + (network.means - mean) ** 2) / np.maximum(2 * std, 1e-300)
    return summary(mean - process.mean, sample.noise(network.means)), summary(std - unit, in_std)
