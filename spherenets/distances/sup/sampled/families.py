"""Draws of the harmonic coefficients of networks, several for the price of one, and of as many limits."""

import math

import numpy as np
from scipy import linalg

from spherenets._support.normals import normals
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.networks.two_layer.harmonics.features import Features
from spherenets.networks.two_layer.network import Network

HELD = 200_000  # coordinates of single neurons


def neurons_cost(network: Network, harmonics: int) -> float:
    """Of one family, in about nanoseconds."""
    return network.width * (30 + 12 * network.dim + (2 if network.neuron.is_standard else 4) * harmonics)


def families(network: Network, kept: Features, siblings: int, count: int, generator: np.random.Generator) -> Array:
    """Scaled coordinates, indexed by (network or limit, family, sibling, harmonic).

    The siblings of a family share their neurons, and flip the readouts by the rows of a Hadamard matrix.
    """
    sums = np.zeros((len(kept), count, siblings))
    for part in blocks(-(-network.width // siblings), max(HELD // sums.size, 32 // (count * siblings))):
        places = np.arange(part.start * siblings, part.stop * siblings).reshape(-1, siblings)
        readouts = network.neuron.readout.draw(generator, count, *places.shape) * (places < network.width)
        drawn = kept(normals(generator, kept.inputs, readouts.size)).reshape(-1, *readouts.shape)
        sums += np.einsum("dfrs,frs->dfs", drawn, readouts)
    own = linalg.hadamard(siblings, float) @ sums.transpose(1, 2, 0) / math.sqrt(network.width)
    return np.array([own, normals(generator, *own.shape)], np.float32)
