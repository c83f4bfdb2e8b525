"""The spectrum of a homogeneous activation at every degree.

For homogeneity p and l > p, |c_l| is Gamma((l - p) / 2) / Gamma((l + p + n) / 2) times a constant for each parity. So
V_(l+2) / V_l <= l / (l + 1), and both V_l and lam_l fall: a run of degrees is bounded by its two ends.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.networks.two_layer.harmonics.spectrum import Spectrum

_LAST_DEGREE, _RUN_RATIO = 10**13, 1.01
_ROUNDING = 1e-5  # of the logarithms of gamma functions
_MOST_DIM = 100  # in higher dimension no width reaches the last computed degree


class Runs(NamedTuple):
    """Each run holds `lengths` degrees of one parity, first..last, in the order of `first`."""

    first: Array
    last: Array
    lengths: Array
    low: Array  # V_l is between these two, on the whole run
    high: Array
    log_fewest: Array  # and log N_l between these
    log_most: Array

    @property
    def least_sizes(self) -> Array:
        """At most lam_l^(1/2), on each run."""
        return np.sqrt(self.low) * np.exp(-self.log_most / 2)

    @property
    def log_totals(self) -> Array:
        """About the logarithm of the number of harmonics up to the end of each run."""
        return np.logaddexp.accumulate(np.log(self.lengths) + self.log_most)

    def at(self, chosen: Array | slice) -> "Runs":
        return Runs(*(column[chosen] for column in self))


def follows_power_law(spectrum: Spectrum) -> bool:
    power = spectrum.fine.facts.homogeneity
    if power is None or spectrum.neuron.bias_var or spectrum.complete:
        return False
    return spectrum.dim <= _MOST_DIM and power + 2 <= spectrum.degree


@lru_cache(maxsize=32)
def runs_beyond(spectrum: Spectrum) -> tuple[Runs, float]:
    """The degrees above the computed ones, and at least the variance that no run holds."""
    power, dim, start = spectrum.fine.facts.homogeneity or 0.0, spectrum.dim, spectrum.degree + 1
    steps = math.ceil(math.log(_LAST_DEGREE / start, _RUN_RATIO))
    edges = start + 2 * np.unique(np.round((np.geomspace(start, _LAST_DEGREE, steps) - start) / 2))

    def log_counts(ell: Array) -> Array:
        return np.log(2 * ell + dim - 2) - np.log(ell + dim - 2) - np.log(ell) - special.betaln(ell, dim - 1)

    def log_shape(ell: Array) -> Array:
        return log_counts(ell) + 2 * special.betaln((ell - power) / 2, power + dim / 2)

    found, rest = [], 0.0
    for anchor in math.floor(power) + np.array([1, 2]):
        first, last = (ends + (anchor - start) % 2 for ends in (edges[:-1], edges[1:] - 2))
        low, high = (
            limit[anchor] * np.exp(log_shape(ends) - log_shape(anchor) + sign * _ROUNDING)
            for limit, ends, sign in zip(spectrum.variance_range, (last, first), (-1, 1), strict=True)
        )
        runs = Runs(first, last, np.diff(edges) / 2, low, high, log_counts(first), log_counts(last))
        rest += high[-1] * 2 * last[-1]  # from here on V_l l^(5/4) falls too
        if anchor in spectrum.live:
            found.append(runs)
        else:
            rest += runs.lengths @ high
    joined = Runs(*map(np.concatenate, zip(*found, runs.at(slice(0)), strict=True)))
    return joined.at(np.argsort(joined.first)), rest


@lru_cache(maxsize=32)
def all_runs(spectrum: Spectrum) -> tuple[Runs, float]:
    """The degrees that have variance, singly as far as they are computed, and at least the variance of the others."""
    (low, high), live, logs = spectrum.variance_range, spectrum.live, spectrum.log_counts[spectrum.live]
    singles = Runs(1.0 * live, 1.0 * live, np.ones(len(live)), low[live], high[live], logs, logs)
    more, beyond = runs_beyond(spectrum) if follows_power_law(spectrum) else (singles.at(slice(0)), None)
    rest = math.fsum(np.delete(high, live)) + (spectrum.small_beyond if beyond is None else beyond)
    return Runs(*map(np.concatenate, zip(singles, more, strict=True))), rest


def counts_of(runs: Runs, dim: int) -> Array:
    """The harmonics in each run. Those of one parity up to the degree l number C(l + n - 1, n - 1)."""

    def up_to(ell: Array) -> Array:
        return special.poch(ell + 1, dim - 1) / special.factorial(dim - 1)

    counts, long = np.exp(runs.log_fewest), runs.lengths > 1
    counts[long] = up_to(runs.last[long]) - up_to(runs.first[long] - 2)
    return counts
