"""WF_inf <= E sup |X| + E sup |G|, by drawing the network and its limit independently."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from spherenets.activations.activation import Activation
from spherenets.distances import needs
from spherenets.distances.method import Method, Problem
from spherenets.distances.sup.tails import gaussian_supremum, log_net_size, slope_square
from spherenets.networks.network import Network


def _upper(problem: Problem[Network]) -> float:
    """By contraction, a Lipschitz sigma has E sup |X| <= |sigma(0)| + 2 Lip sqrt n."""
    network = problem.network
    sigma, value = network.activation, by_variation(network)
    if lipschitz := sigma._shape.lipschitz:
        limit = gaussian_supremum(sigma.second_moment, slope_square(sigma), network.dim)
        value = min(value, abs(float(sigma(0.0))) + 2 * lipschitz * math.sqrt(network.dim) + limit)
    return value


def by_variation(network: Network) -> float:
    """E sup |X| + E sup |G|, with sigma written as sigma(0) plus a mixture of steps 1{t > b} and 1{t < -b}, b >= 0.

    A step network takes at most (k + 1)^n patterns, and only neurons of norm above b take part. Its limit has
    increments of variance at most exp(-b^2 / 2) angle / pi, and is chained along nets.
    """
    dim = network.dim
    at_zero, for_network, for_limit = _variations(network.activation, dim)
    radii = 16.0 ** -np.arange(40)
    deviations = np.sqrt(np.append(1, radii[:-1]) / 2)  # a chord c spans an angle of at most pi c / 2
    chained = deviations @ np.sqrt(2 * (math.log(2) + log_net_size(dim, radii)))
    patterns = math.sqrt(2 * (math.log(2) + dim * math.log1p(network.width)))
    return 1.01 * float(2 * at_zero + for_network * patterns + for_limit * chained)


@lru_cache(maxsize=64)
def _variations(sigma: Activation, dim: int) -> tuple[float, float, float]:
    """|sigma(0)|, and sigma's total variation weighted by P(r > |b|)^(1/2) and by exp(-b^2 / 4)."""
    reach = math.sqrt(dim) + 40
    t = np.union1d(np.linspace(-reach, reach, 400_001), np.concatenate([[0.0], sigma._shape.nodes, sigma._shape.edges]))
    inner = np.minimum(np.abs(t[:-1]), np.abs(t[1:]))
    with np.errstate(all="ignore"):
        rises = np.abs(np.diff(sigma(t)))
        terms = rises * np.array([np.sqrt(special.chdtrc(dim, inner**2)), np.exp(-(inner**2) / 4)])
        totals = terms.sum(axis=1)
        settled = np.isfinite(totals).all() and (terms[:, inner > reach - 4].sum(axis=1) <= 1e-6 * totals).all()
    return (abs(float(sigma(0.0))), totals[0], totals[1]) if settled else (0.0, math.inf, math.inf)


INDEPENDENT = Method("independent draws", "upper", (*needs.STANDARD_NEURON, needs.SIGN_OR_GAUSSIAN_READOUTS), _upper)
