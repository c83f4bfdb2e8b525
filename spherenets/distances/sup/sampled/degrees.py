"""The degrees that a sampled coupling may keep, and the deterministic cost of the rest."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.l2.angular import angular_terms
from spherenets.distances.l2.stein import SteinTerms, stein_terms
from spherenets.distances.method import Problem
from spherenets.distances.sup.tails.cuts import cut_keeping
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron

_MOST_HARMONICS = 1e17  # more cannot pay at any width that is accepted


class Cut(NamedTuple):
    """`rest` is the cost of the degrees that are not kept."""

    kept: Array
    rest: Callable[[Network], float]


def rests(problem: Problem[Network]) -> list[tuple[Cut, float]]:
    network = problem.network
    return [(cut, cut.rest(network)) for cut in cuts_of(network.neuron, network.dim)]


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
