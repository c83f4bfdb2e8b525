"""WF_2 >= the W_2 at one point of the network after the filter f_l = sign(c_l) min(1, (lam_L / lam_l)^(1/2)).

It flattens the spectrum up to a corner L with about k harmonics below it. Each neuron then becomes a spike, and a point
feels only a few of them. Any |f_l| <= 1 is valid, and leaves the share 1 - f_l^2 of each degree to the other bounds.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.l2 import poisson
from spherenets.distances.l2.line import Gaps, Term
from spherenets.distances.l2.projection import BAND_FREQUENCIES, filtered, signs_of
from spherenets.distances.method import Finding
from spherenets.distances.shares import Share, best_sum
from spherenets.networks.two_layer.harmonics.power_law import all_runs
from spherenets.networks.two_layer.harmonics.spectrum import Spectrum, spectrum_of
from spherenets.networks.two_layer.network import Network

FILTERS = "filters"
_MOST_DIM = 30  # above it a single degree is a spike already
_LOADS = (0.7, 2.5)  # harmonics below the corner for each neuron, at n = 3 with signs
_REACH = 5  # of a filter that is summed degree by degree, in corners


def with_filters(network: Network, shares: list[Share], gap: Callable[[Gaps], float]) -> Finding:
    """The best of `shares` alone, and of each filter with what it leaves of them."""
    spectrum, readout = spectrum_of(network.neuron, network.dim), network.neuron.readout
    found = [best_sum(shares)]
    for corner in _corners(spectrum, network.width / readout.fourth_moment):
        law, squares = _law(spectrum, corner)
        left = [
            share._replace(square=share.square * (1 - squares[share.first : share.last + 1].max()))
            for share in shares
            if share.last < len(squares)
        ]
        found.append(best_sum(left, Share(0, 0, gap(law.gaps(network.width, readout)) ** 2, FILTERS)))
    return max(found)


def _corners(spectrum: Spectrum, neurons: float) -> list[float]:
    if spectrum.complete or not len(spectrum.live) or spectrum.dim > _MOST_DIM:
        return []
    runs, last = all_runs(spectrum)[0], poisson.MOST_CORNER if poisson.parities(spectrum) else spectrum.live[-1] * 0.6
    wanted = np.log(np.array(_LOADS) * neurons * 1.5 ** min(spectrum.dim - 3, 6))
    misses = np.where(runs.first <= last, np.abs(runs.log_totals - wanted[:, None]), np.inf)
    return sorted({degree for degree in runs.first[misses.argmin(axis=1)] if 1 < degree <= last})


@lru_cache(maxsize=64)
def _law(spectrum: Spectrum, corner: float) -> tuple[Term, Array]:
    """Of a filtered neuron, and at least f_l^2 at each computed degree."""
    if poisson.parities(spectrum):
        (fine, coarse), squares = poisson.flattened(spectrum, corner)
    else:
        degrees, multipliers = spectrum.live[spectrum.live <= _REACH * corner], np.zeros(spectrum.degree + 1)
        sizes = np.sqrt(spectrum.eigenvalues[degrees] / spectrum.eigenvalues[int(corner)])
        multipliers[degrees] = signs_of(spectrum)[degrees] / np.maximum(sizes, 1)
        (fine, coarse), squares = (filtered(rule, degrees, multipliers) for rule in spectrum.rules), multipliers**2
    return Term(fine, coarse, BAND_FREQUENCIES, spiky=True), squares
