"""Upper bounds that ask only for E sigma^2 < inf."""

import math
from functools import lru_cache

import numpy as np
import sympy as sp

from spherenets.activations.activation import Activation
from spherenets.activations.catalogue import T
from spherenets.distances.bracket import Bound
from spherenets.distances.l2.stein import stein_square
from spherenets.networks.network import Network

_LAST_DEGREE = 9  # a Hermite polynomial's Stein constant grows like 9^degree


def independent_upper(network: Network) -> list[Bound]:
    """WF_2^2 <= 2 E sigma^2, by drawing the two independently."""
    return [Bound("upper", math.sqrt(2 * network.activation.second_moment * (1 + 1e-12)), "independent draws")]


def hermite_upper(network: Network) -> list[Bound]:
    """WF_2^2 <= (D^(1/2) + R(d)^(1/2))^2 + R(d), where D bounds WF_2^2 for the Hermite series cut at degree d."""
    squares = [
        (math.sqrt(stein_square(Network(head, network.dim, network.width, network.readout))) + math.sqrt(tail)) ** 2
        + tail
        for head, tail in _heads(network.activation)
    ]
    return [Bound("upper", math.sqrt(min(squares)), "Hermite truncation")] if squares else []


@lru_cache(maxsize=64)
def _heads(activation: Activation) -> list[tuple[Activation, float]]:
    coefficients, total = activation.hermite(_LAST_DEGREE), activation.second_moment
    heads, polynomial, captured = [], sp.S.Zero, 0.0
    for m in np.flatnonzero(coefficients**2 > 1e-12 * total):
        polynomial += sp.Rational(coefficients[m] / math.sqrt(math.factorial(m))) * sp.hermite_prob_poly(int(m), T)
        captured += coefficients[m] ** 2
        heads.append((Activation(sp.expand(polynomial)), max(total - captured, 0) + 1e-12 * total))
    return heads
