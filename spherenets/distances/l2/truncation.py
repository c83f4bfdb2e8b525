"""WF_2^2 <= (D^(1/2) + R(d)^(1/2))^2 + R(d), where D bounds WF_2^2 for the Hermite series cut at degree d."""

import math
from functools import lru_cache

import numpy as np
import sympy as sp

from spherenets.activations.activation import Activation
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import rational
from spherenets.distances import needs
from spherenets.distances.l2.stein import STEIN, stein_square
from spherenets.distances.method import Method, Need, Problem
from spherenets.networks.two_layer.network import Network

_LAST_DEGREE = 9  # a Hermite polynomial's Stein constant grows like 9^degree


def _upper(problem: Problem[Network]) -> float:
    network = problem.network
    squares = [
        (math.sqrt(stein_square(Network(head, network.dim, network.width, network.readout))) + math.sqrt(tail)) ** 2
        + tail
        for head, tail in _heads(network.activation)
    ]
    return math.sqrt(min(squares, default=math.inf))


@lru_cache(maxsize=64)
def _heads(activation: Activation) -> list[tuple[Activation, float]]:
    coefficients, total = activation.hermite(_LAST_DEGREE), activation.second_moment
    heads, polynomial, captured = [], sp.S.Zero, 0.0
    for m in np.flatnonzero(coefficients**2 > 1e-12 * total):
        polynomial += rational(coefficients[m] / math.sqrt(math.factorial(m))) * sp.hermite_prob_poly(int(m), T)
        captured += coefficients[m] ** 2
        heads.append((Activation(sp.expand(polynomial)), max(total - captured, 0) + 1e-12 * total))
    return heads


_NO_KERNEL = Need("no Stein kernel of its own", lambda p: not all(need.holds(p) for need in STEIN.needs))
HERMITE = Method("Hermite truncation", "upper", (*needs.STANDARD_NEURON, _NO_KERNEL), _upper)
