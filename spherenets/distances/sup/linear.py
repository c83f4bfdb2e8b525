"""WF_inf <= ((Lip^2 + kappa) n)^(1/2) + lesser terms, where Lip and kappa are the slopes of sigma - s_1 t.

The Hermite part s_1 t of the network is Gaussian given the readouts. The rest is drawn independently, and the
contraction principle and Sudakov-Fernique compare the difference with one linear field.
"""

import math
from functools import lru_cache

from spherenets.activations.activation import Activation
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import rational
from spherenets.distances import needs
from spherenets.distances.method import Method, Need, Problem
from spherenets.networks.two_layer.harmonics.spectrum import slope_square
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron

_LEAST_DIM = 8  # below it, coupling more degrees does better


def _upper(problem: Problem[Network]) -> float:
    neuron, width = problem.network.neuron, problem.network.width
    sigma, dim = neuron.unit, problem.network.dim + bool(neuron.bias_var)  # a bias is the weight of one more input
    (mean, linear), lipschitz = sigma.hermite(1), _bent_slope(sigma)
    slope = max(slope_square(Neuron(sigma), dim) - linear**2, 0)
    variance = max(sigma.second_moment * (1 + 1e-9) - mean**2 - linear**2, 0)
    # The two one-sided suprema have one mean, so their maximum exceeds it by at most their deviation.
    of_readouts = (1 + neuron.readout.is_sign) * ((math.sqrt(dim) + math.sqrt(width)) ** 2 + 1) / width
    deviation = math.sqrt(variance + lipschitz**2 * (1 + of_readouts))
    scale = abs(linear) * math.sqrt(dim * neuron.readout.is_gaussian / width)  # E (|a| / k^(1/2) - 1)^2 <= 1 / k
    constants = math.hypot(float(sigma(0.0)), mean) + 1e-9 * math.sqrt(dim * sigma.second_moment)
    return math.sqrt((lipschitz**2 + slope) * dim) + deviation + scale + constants


@lru_cache(maxsize=64)
def _bent_slope(sigma: Activation) -> float:
    """At least the Lipschitz constant of sigma - s_1 t."""
    linear = float(sigma.hermite(1)[1])
    plain = (sigma.facts.lipschitz or 0.0) + abs(linear)
    if sigma.formula is None:
        return plain
    try:
        found = Activation(sigma.formula - rational(linear) * T).facts.lipschitz
    except ValueError:  # of a nearly linear sigma, little but rounding error is left
        return plain
    return plain if found is None else min(found, plain)


_HIGH = Need(f"n >= {_LEAST_DIM}", lambda p: p.network.dim >= _LEAST_DIM)
_APPLIES = (needs.NOT_POLYNOMIAL, needs.GAUSSIAN_WEIGHTS, needs.SIGN_OR_GAUSSIAN_READOUTS, needs.LIPSCHITZ)
LINEAR_PART = Method("linear part + contraction", "upper", (_HIGH, *map(needs.silent, _APPLIES)), _upper)
