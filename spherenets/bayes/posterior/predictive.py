"""A weighted mixture of Gaussians at each of several points."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special
from scipy.optimize import elementwise

from spherenets._support.checks import real_number
from spherenets._support.types import Array


@dataclass(frozen=True, eq=False)
class Predictive:
    """At point j, the mixture over i of N(means[i, j], variances[i, j]) with `weights`[i]."""

    means: Array = field(repr=False)
    variances: Array = field(repr=False)
    weights: Array = field(repr=False)

    @property
    def mean(self) -> Array:
        return np.sum(self.weights[:, None] * self.means, axis=0)

    @property
    def std(self) -> Array:
        return np.sqrt(np.sum(self.weights[:, None] * (self.variances + (self.means - self.mean) ** 2), axis=0))

    def quantile(self, probability: float) -> Array:
        """It lies between the least and the greatest of the components' own quantiles."""
        probability = real_number("a quantile's probability", probability, 1e-12, 1 - 1e-12)
        deviations = np.sqrt(np.maximum(self.variances, 1e-300))
        own = self.means + special.ndtri(probability) * deviations
        if len(own) == 1:
            return own[0]

        def excess(x: Array, point: Array) -> Array:
            below = special.ndtr((x - self.means[:, point]) / deviations[:, point])
            return np.sum(self.weights[:, None] * below, axis=0) - probability

        low, high = own.min(axis=0), own.max(axis=0)
        found = elementwise.find_root(excess, (low, high), args=(np.arange(len(low)),), tolerances={"xrtol": 1e-13})
        # Where the root is at an end, rounding can leave the two ends with one sign.
        return np.where(found.success, found.x, np.where(found.f_bracket[0] >= 0, low, high))

    def interval(self, coverage: float = 0.9) -> tuple[Array, Array]:
        """The central interval with that probability."""
        coverage = real_number("coverage", coverage, 1e-9, 1 - 1e-9)
        return self.quantile((1 - coverage) / 2), self.quantile((1 + coverage) / 2)
