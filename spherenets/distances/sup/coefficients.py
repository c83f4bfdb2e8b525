"""Draws of the harmonic coefficients of a network and of its limit, with no table and so no error to pay for."""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.networks.two_layer.harmonics.profiles import profiles_at
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere.harmonics import count_up_to, degrees_of, harmonic_rows

_HELD = 400_000  # coordinates of single neurons


class Neurons(NamedTuple):
    """Lengths and biases are in units of `Neuron.deviation`."""

    directions: Array
    radii: Array
    biases: Array | None
    readouts: Array


def draw_neurons(network: Network, count: int, generator: np.random.Generator) -> Neurons:
    neuron = network.neuron
    weights = neuron.weights.from_normals(normals(generator, count, network.dim))
    radii, spread = np.linalg.norm(weights, axis=1), math.sqrt(neuron.bias_var) / neuron.deviation
    biases = spread * normals(generator, count) if spread else None
    return Neurons(weights / radii[:, None], radii / neuron.deviation, biases, neuron.readout.draw(generator, count))


def neuron_blocks(network: Network, last: int, networks: int = 1) -> list[slice]:
    return blocks(network.width, max(_HELD // (count_up_to(network.dim, last) * networks), 32 // networks))


def profile_cost(network: Network, last: int) -> float:
    """Of one neuron's profiles by quadrature, in about nanoseconds."""
    nodes = 16 * (last / 7 + 3 + len(network.neuron.unit.facts.edges) / 3)
    return nodes * (40 + 0.5 * last)


def network_cost(network: Network, last: int) -> float:
    neuron = network.neuron
    closed = neuron.activation.degree is not None or (neuron.unit.facts.homogeneity and not neuron.bias_var)
    each = 150 + 3 * count_up_to(network.dim, last) + (20 * last if closed else profile_cost(network, last))
    return network.width * each


def of_networks(network: Network, last: int, count: int, generator: np.random.Generator) -> Array:
    """One row for each of `count` networks."""
    dim, found = network.dim, np.zeros((count, count_up_to(network.dim, last)))
    ends = [count_up_to(dim, ell) for ell in range(-1, last + 1)]
    for part in neuron_blocks(network, last, count):
        drawn = draw_neurons(network, count * (part.stop - part.start), generator)
        sizes = profiles_at(network.neuron.unit, dim, last, drawn.radii, drawn.biases).T * drawn.readouts
        rows = harmonic_rows(drawn.directions, last).reshape(ends[-1], count, -1)
        for ell, size in enumerate(sizes.reshape(last + 1, count, -1)):
            found[:, ends[ell] : ends[ell + 1]] += np.einsum("dck,ck->cd", rows[ends[ell] : ends[ell + 1]], size)
    return found / math.sqrt(network.width)


def of_limits(network: Network, last: int, count: int, generator: np.random.Generator) -> Array:
    deviations = np.sqrt(spectrum_of(network.neuron, network.dim).eigenvalues[degrees_of(network.dim, last)])
    return normals(generator, count, len(deviations)) * deviations


def spectrum_error(network: Network, degrees: Array) -> float:
    """At least the mean supremum of what the errors of quadrature change, on those degrees."""
    spectrum = spectrum_of(network.neuron, network.dim)
    low, high = (np.sqrt(limit[degrees]) for limit in spectrum.variance_range)
    return float((high - low + 1e-13 * math.sqrt(spectrum.total)) @ np.exp(spectrum.log_counts[degrees] / 2))
