"""Upper bounds on WF_inf: Stein's coupling of the low degrees in a weighted norm, and both tails paid for."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.l2.angular import angular_terms
from spherenets.distances.l2.lattice import blurred_sign_sum_gap, sign_sum_gap
from spherenets.distances.l2.stein import SteinTerms, stein_terms
from spherenets.distances.method import Problem
from spherenets.distances.sup.cuts import cut_keeping
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron

_MOST_HARMONICS = 1e17  # more cannot pay at any width that is accepted


class Cut(NamedTuple):
    """WF_inf <= (constant / k)^(1/2) + |s_0| b_k^(1/2) + `rest`, by coupling the degrees that are kept."""

    kept: Array
    rest: Callable[[Network], float]


def rests(problem: Problem[Network]) -> list[tuple[Cut, float]]:
    network = problem.network
    return [(cut, cut.rest(network)) for cut in cuts_of(network.neuron, network.dim)]


def cost_of_mean(network: Network) -> float:
    """With signs, once degree 0 has reached s_0 S + N(0, v_0)."""
    terms, width = terms_of(network.neuron, network.dim), network.width
    if not terms.mean_square:
        return 0.0
    lattice = math.sqrt(terms.mean_square * sign_sum_gap(width))
    if 0 not in terms.degrees:
        return lattice
    return min(lattice, blurred_sign_sum_gap(terms.mean_square, math.exp(terms.log_variances[0]), width))


def terms_of(neuron: Neuron, dim: int) -> SteinTerms:
    turns_only = neuron.readout.is_sign and not neuron.weights.is_gaussian
    return angular_terms(neuron, spectrum_of(neuron, dim)) if turns_only else stein_terms(neuron, dim)


def cuts_of(neuron: Neuron, dim: int) -> list[Cut]:
    """One way to cut for each of several last degrees."""
    spectrum, terms = spectrum_of(neuron, dim), terms_of(neuron, dim)
    counts = np.arange(len(terms.degrees) + 1)
    if not spectrum.complete:
        most = int(np.count_nonzero(spectrum.log_counts[terms.degrees] < math.log(_MOST_HARMONICS)))
        counts = np.unique(np.append(0, np.round(np.geomspace(1, max(most, 1), 24)).astype(int)).clip(0, most))
    return [cut_after(neuron, dim, int(count)) for count in counts]


@lru_cache(maxsize=1024)
def cut_after(neuron: Neuron, dim: int, count: int) -> Cut:
    """It keeps the first `count` degrees that have variance."""
    spectrum, terms = spectrum_of(neuron, dim), terms_of(neuron, dim)
    kept = terms.degrees[:count]
    return Cut(kept, cut_keeping(spectrum, tuple(kept.tolist()), neuron.readout.is_sign, 0).rest)


CAN_CUT = (needs.SMOOTH, *map(needs.silent, (needs.SLOPE_WITH_SIGNS, needs.FOURTH_MOMENT)))
