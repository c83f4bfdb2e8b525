"""For sign readouts, the velocity behind Stein's bound, from profiles by quadrature."""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.distances.l2.stein import stein_potential, stein_slope
from spherenets.distances.sup.sampled.tails import typical_supremum
from spherenets.networks.two_layer.harmonics.profiles import radial_profiles
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere.harmonics import count_up_to, harmonic_gradients, harmonic_rows

_HELD = 400_000  # coordinates of single neurons


class _Profiles(NamedTuple):
    """tau_xy = (along_state . gradients) Y_x Y_y + along_sphere values grad Y_x . grad Y_y, with degrees last."""

    along_state: Array
    gradients: Array
    along_sphere: Array
    values: Array


def _profiles(network: Network, last: int, radii: Array, generator: np.random.Generator) -> _Profiles:
    """It draws the biases."""
    neuron, dim, unit = network.neuron, network.dim, network.neuron.deviation
    facts, (potential, solution), slope = neuron.unit.facts, stein_potential(neuron.unit), stein_slope(neuron.unit)
    biases = math.sqrt(neuron.bias_var) / unit * normals(generator, len(radii)) if neuron.bias_var else None
    functions = [potential, facts.function] + [solution, slope] * bool(neuron.bias_var)
    found = radial_profiles(functions, [solution, slope], facts, dim, last, radii / unit, 16, biases)
    found *= np.exp(-spectrum_of(neuron, dim).log_counts[: last + 1] / 2)
    found[2:] /= unit
    found[2:-2] *= math.sqrt(neuron.bias_var)
    return _Profiles(found[2::2], found[3::2], found[0] / radii[:, None] ** 2, found[1])


def velocities(network: Network, kept: Array, variances: Array, limits: Array, generator: np.random.Generator) -> Array:
    """U_x = sum_y 2 (S - diag v)_xy o_y G_y / (o_x v_x + o_y v_y), for one network and each row G of `limits`."""
    dim, last = network.dim, int(kept[-1])
    rows = [slice(count_up_to(dim, ell - 1), count_up_to(dim, ell)) for ell in kept]
    sizes = np.array([typical_supremum(dim, ell) ** 2 for ell in kept])  # a smoother velocity has a lower supremum
    shares, total = sizes / np.add.outer(sizes * variances, sizes * variances), np.zeros_like(limits)
    for part in blocks(network.width, max(_HELD // (rows[-1].stop * (dim + 1)), 8)):
        weights = normals(generator, part.stop - part.start, dim)
        directions = weights / (radii := np.linalg.norm(weights, axis=1))[:, None]
        found, plain = _profiles(network, last, radii, generator), harmonic_rows(directions, last)
        terms = [(u, v, plain) for u, v in zip(found.along_state, found.gradients, strict=True)]
        terms += [(found.along_sphere, found.values, y) for y in harmonic_gradients(directions, last)]
        for first, second, harmonics in terms:
            u, v = first.T[kept, None], second.T[kept, None]
            own = np.array([limits[:, row] @ harmonics[row] for row in rows])
            mixed = u * np.tensordot(shares, v * own, 1) + v * np.tensordot(shares, u * own, 1)
            for row, sums in zip(rows, mixed, strict=True):
                total[:, row] += sums @ harmonics[row].T
    return total / network.width - limits


def neuron_cost(network: Network, last: int) -> float:
    """In about nanoseconds."""
    nodes = 16 * (last / 7 + 3 + len(network.neuron.unit.facts.edges) / 3)
    return 300 + 5 * nodes * (40 + 0.5 * last) + count_up_to(network.dim, last) * (6 + 14 * network.dim)


def spectrum_error(network: Network, degrees: Array) -> float:
    """At least the mean supremum of what the errors of quadrature change, on those degrees."""
    spectrum = spectrum_of(network.neuron, network.dim)
    low, high = (np.sqrt(limit[degrees]) for limit in spectrum.variance_range)
    return float((high - low + 1e-13 * math.sqrt(spectrum.total)) @ np.exp(spectrum.log_counts[degrees] / 2))
