"""WF_inf >= E sup |X| - E sup |G|, for the whole function or its even or odd part, since each is 1-Lipschitz.

At the direction of its longest weight the network has a spike, and the other neurons add nothing on average.
"""

import math

import numpy as np
from scipy import special

from spherenets._support.quadrature import normal_rule
from spherenets._support.types import Array
from spherenets.distances.method import Method, Need, Problem
from spherenets.distances.sup.tails.nets import gaussian_supremum
from spherenets.networks.two_layer.harmonics.spectrum import slope_square, spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere.gegenbauer import laplace_eigenvalues


def _lower(problem: Problem[Network]) -> float:
    network = problem.network
    neuron, dim, sigma = network.neuron, network.dim, network.activation
    spectrum, (sizes, masses) = spectrum_of(neuron, dim), neuron.readout.sizes(8)
    degrees, low = np.arange(spectrum.degree + 1), spectrum.variance_range[0]
    slopes, gaps = low * laplace_eigenvalues(dim, degrees) / (dim - 1), [0.0]
    for even, odd in ((1, 1), (1, 0), (0, 1)):
        fine, coarse = (
            abs(chances @ (even * (sigma(r) + sigma(-r)) + odd * (sigma(r) - sigma(-r)))) / 2
            for r, chances in (_longest(network, order) for order in (16, 10))
        )
        others = np.where(degrees % 2, 1 - odd, 1 - even)
        variance = spectrum.total * (1 + 1e-12) + spectrum.total_error - low @ others
        limit = gaussian_supremum(variance, slope_square(neuron, dim) - slopes @ others, dim)
        gaps.append((fine - 2 * abs(fine - coarse)) * (1 - 1e-9) * (sizes @ masses) / math.sqrt(network.width) - limit)
    return max(gaps)


def _longest(network: Network, order: int) -> tuple[Array, Array]:
    """Nodes and probabilities for the greatest of k lengths."""
    if not network.neuron.weights.is_gaussian:
        return np.array([math.sqrt(network.dim)]), np.ones(1)
    z, chances = normal_rule(10, 1, np.empty(0), order)
    return np.sqrt(special.chdtri(network.dim, -np.expm1(special.log_ndtr(z) / network.width))), chances


def _is_a_sum_of_powers(problem: Problem[Network]) -> bool:
    sigma = problem.network.activation
    return not problem.network.bias_var and (sigma.degree is not None or (sigma.facts.homogeneity or 0) > 1)


_POWERS = Need("a polynomial, or homogeneous of a degree above 1, with no bias", _is_a_sum_of_powers)
SPIKES = Method("spikes", "lower", (_POWERS,), _lower)
