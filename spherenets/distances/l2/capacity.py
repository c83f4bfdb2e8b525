"""Lower bounds from capacity: k neurons cannot correlate with a Gaussian field of many more than k n dimensions."""

import math
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.distances.shares import Share
from spherenets.networks.two_layer.harmonics.power_law import follows_power_law, runs_beyond
from spherenets.networks.two_layer.harmonics.spectrum import Spectrum, long_spectrum, spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.gegenbauer import laplace_eigenvalues

_NET_RADII = np.append(np.geomspace(1e-14, 1e-7, 40, endpoint=False), np.geomspace(1e-7, 2, 200))
_RUNS_PER_CUT = 8


def expected_supremum(slope: Array | float, dim: int) -> Array:
    """M(kappa) >= E sup |field|, for an isotropic Gaussian field of variance 1 and covariance slope kappa at 1."""
    linear = np.sqrt(np.asarray(slope) * dim)
    nets = linear[..., None] * _NET_RADII + np.sqrt(2 * math.log(2) + 2 * dim * np.log1p(2 / _NET_RADII))
    return np.minimum(linear + math.sqrt(2 * math.log(2)), nets.min(axis=-1))


class _Bands(NamedTuple):
    """The degrees first..last add 2 (variance - k^(1/2) reach) to WF_2^2, where that is positive."""

    first: Array
    last: Array
    variance: Array
    reach: Array


def capacity_shares(network: Network) -> list[Share]:
    bands = _bands(network.neuron.hidden, network.dim)
    squares = 2 * (bands.variance - math.sqrt(network.width) * bands.reach) * (1 - 1e-10)
    return [
        Share(int(bands.first[i]), int(bands.last[i]), float(squares[i]), "capacity")
        for i in np.flatnonzero(squares > 0)
    ]


def first_moment_shares(network: Network) -> list[Share]:
    """Squares of lower bounds on E |X_l - G_l|, from E <G - X, G> and the concentration of |G|."""
    bands, spectrum = _bands(network.neuron.hidden, network.dim), long_spectrum(network.neuron, network.dim)
    degrees, variance, reach = (x[: len(spectrum.live)] for x in (bands.first, bands.variance, bands.reach))
    logs = spectrum.log_counts[spectrum.live]
    gaps = variance * (1 - 8**0.5 * np.exp(-logs)) - math.sqrt(network.width) * reach
    squares = gaps**2 / spectrum.variance_range[1][spectrum.live] / (1 + np.sqrt(2 * logs * np.exp(-logs))) ** 2
    return [
        Share(int(degrees[i]), int(degrees[i]), squares[i] * (1 - 1e-6), "capacity") for i in np.flatnonzero(gaps > 0)
    ]


@lru_cache(maxsize=64)
def _bands(neuron: Neuron, dim: int) -> _Bands:
    """The single degrees come first."""
    spectrum = long_spectrum(neuron, dim)
    live, (low, high) = spectrum.live, spectrum.variance_range
    degrees = np.arange(spectrum.degree + 1)
    slopes = laplace_eigenvalues(dim, degrees) / (dim - 1)
    per_variance = np.sqrt(expected_supremum(slopes, dim) ** 2 + 1) * np.exp(-spectrum.log_counts / 2)
    rows = [(ell, ell, low[ell], low[ell] * per_variance[ell]) for ell in live]
    if dim >= 5 and spectrum.beyond[0] > 0:  # there (M^2 + 1) / N_l falls with l, so the last degree's value serves
        rows.append((spectrum.degree + 1, 2**62, spectrum.beyond[0], spectrum.beyond[0] * per_variance[-1]))
    if neuron.has_one_profile:  # so a band acts as one field
        log_squares = 2 * np.log(high[live]) - spectrum.log_counts[live]
        cuts = np.unique(np.round(np.geomspace(1, len(live) + 1, 48)).astype(int)) - 1
        for start, stop in combinations(cuts, 2):
            band, logs = live[start:stop], log_squares[start:stop]
            weights = special.softmax(logs)
            root = math.exp((logs.max() - math.log(weights.max())) / 2)
            reach = root * math.hypot(float(expected_supremum(weights @ slopes[band] * (1 + 1e-6), dim)), 1)
            rows.append((band[0], band[-1], low[band].sum(), reach))
    if follows_power_law(short := spectrum_of(neuron, dim)):
        rows += _far_bands(short)
    return _Bands(*map(np.array, zip(*rows, strict=True)))


def _far_bands(spectrum: Spectrum) -> list[tuple[float, float, float, float]]:
    """Bands that run from a high degree to the end. Their field has the variance Q, and the slope sum V lam kappa."""
    runs = runs_beyond(spectrum)[0]
    with np.errstate(divide="ignore"):
        logs = np.log(runs.lengths) + 2 * np.log(runs.high) - runs.log_fewest
    slopes = np.log(laplace_eigenvalues(spectrum.dim, runs.last) / (spectrum.dim - 1))
    squares, steep = (np.logaddexp.accumulate(x[::-1])[::-1][::_RUNS_PER_CUT] for x in (logs, logs + slopes))
    variances, first = np.cumsum((runs.lengths * runs.low)[::-1])[::-1][::_RUNS_PER_CUT], runs.first[::_RUNS_PER_CUT]
    kept = np.isfinite(squares)
    sizes = np.hypot(expected_supremum(np.exp(steep[kept] - squares[kept]), spectrum.dim), 1)
    ends = np.full(kept.sum(), 2**62)
    return list(zip(first[kept], ends, variances[kept], np.exp(squares[kept] / 2) * sizes, strict=True))
