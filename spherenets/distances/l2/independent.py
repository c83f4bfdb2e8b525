"""WF_2^2 <= 2 E sigma^2, by drawing the network and its limit independently."""

import math

from spherenets.distances import needs
from spherenets.distances.method import Method, Problem
from spherenets.networks.network import Network


def _upper(problem: Problem[Network]) -> float:
    return math.sqrt(2 * problem.network.activation.second_moment * (1 + 1e-12))


INDEPENDENT = Method("independent draws", "upper", needs.STANDARD_NEURON, _upper)
