"""WF_2^2 <= 2 E sigma^2, by drawing the network and its limit independently."""

import math

from spherenets.distances.method import Method, Problem
from spherenets.networks.two_layer.harmonics.spectrum import mean_square, spectrum_of
from spherenets.networks.two_layer.network import Network


def _upper(problem: Problem[Network]) -> float:
    neuron, dim = problem.network.neuron, problem.network.dim
    error = 0.0 if neuron.weights.is_gaussian else spectrum_of(neuron, dim).total_error
    return math.sqrt(2 * (mean_square(neuron, dim) + error) * (1 + 1e-12))


INDEPENDENT = Method("independent draws", "upper", (), _upper)
