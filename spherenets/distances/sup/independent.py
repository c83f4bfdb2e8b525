"""WF_inf <= E sup |X| + E sup |G|, by drawing the network and its limit independently."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from spherenets.activations.facts.evidence import RANGE
from spherenets.distances.method import Method, Problem
from spherenets.distances.sup.tails.nets import gaussian_supremum, log_net_size
from spherenets.networks.two_layer.harmonics.spectrum import mean_square, slope_square
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron

_BEYOND_RADIUS = 40  # a weight's length exceeds its mean by this with probability exp(-800)
_STEPS, _SLIVER = 200_000, 1e-13


def _upper(problem: Problem[Network]) -> float:
    """By contraction, a Lipschitz sigma has E sup |X| <= |sigma(0)| + 2 Lip (sqrt n + sqrt bias_var)."""
    network = problem.network
    neuron, dim, value = network.neuron, network.dim, by_variation(network)
    if lipschitz := neuron.unit.facts.lipschitz:
        limit = gaussian_supremum(mean_square(neuron, dim), slope_square(neuron, dim), dim)
        reach = (math.sqrt(dim) + math.sqrt(neuron.bias_var)) / neuron.deviation
        value = min(value, abs(float(neuron.activation(0.0))) + 2 * lipschitz * reach + limit)
    return value


def by_variation(network: Network) -> float:
    """E sup |X| + E sup |G|, with sigma written as sigma(0) plus a mixture of steps 1{t > b} and 1{t < -b}, b >= 0.

    A step network takes at most (k + 1)^n patterns, and only neurons of norm above b take part. Its limit has
    increments of variance at most exp(-b^2 / 2) angle / pi, and is chained along nets.
    """
    dim = network.dim
    neuron = network.neuron
    dim += bool(neuron.bias_var)  # a bias is the weight of one more input
    at_zero, for_network, for_limit = _variations(neuron, dim)
    radii = 16.0 ** -np.arange(40)
    deviations = np.sqrt(np.append(1, radii[:-1]) / 2)  # a chord c spans an angle of at most pi c / 2
    chained = deviations @ np.sqrt(2 * (math.log(2) + log_net_size(dim, radii)))
    patterns = math.sqrt(2 * (math.log(2) + dim * math.log1p(network.width)))
    return 1.01 * float(2 * at_zero + for_network * patterns + for_limit * chained)


@lru_cache(maxsize=64)
def _variations(neuron: Neuron, dim: int) -> tuple[float, float, float]:
    """|sigma(0)|, and sigma's total variation weighted by P(r > |b|)^(1/2) and by exp(-b^2 / 4)."""
    sigma = neuron.unit
    facts, reach = sigma.facts, math.sqrt(dim) + _BEYOND_RADIUS
    try:
        nodes, kinks = facts.evidence.survey(np.linspace(-reach, reach, 17), 1.0, math.sqrt(sigma.second_moment))
    except ValueError:
        return 0.0, math.inf, math.inf
    parts = [np.linspace(-reach, reach, _STEPS + 1), nodes, kinks, facts.nodes, facts.edges]
    t = np.unique(np.concatenate(parts))
    t = np.union1d(t, (t[1:] + t[:-1]) / 2)
    # A kink's sliver may hold a spike that no double falls on.
    spikes = facts.evidence.over(kinks - _SLIVER * (1 + np.abs(kinks)), kinks + _SLIVER * (1 + np.abs(kinks)))
    inner = np.append(np.minimum(np.abs(t[:-1]), np.abs(t[1:])), np.abs(kinks))
    with np.errstate(all="ignore"):
        across = np.abs(sigma(kinks + _SLIVER * (1 + np.abs(kinks))) - sigma(kinks - _SLIVER * (1 + np.abs(kinks))))
        rises = np.append(np.abs(np.diff(sigma(t))), 2 * np.maximum(spikes.high - spikes.low - across, 0))
        if neuron.weights.is_gaussian:
            terms = rises * np.array([np.sqrt(special.chdtrc(dim, inner**2)), np.exp(-(inner**2) / 4)])
        else:  # a level past the weights' length is reached only with the bias's help
            excess = inner * neuron.deviation - math.sqrt(dim - bool(neuron.bias_var)) * (1 + 1e-12)
            chances = np.where(excess > 0, 2 * special.ndtr(-excess / math.sqrt(neuron.bias_var)), 1)
            terms = np.tile(rises * np.sqrt(chances), (2, 1))
        totals = terms.sum(axis=1)
        settled = np.isfinite(totals).all() and (terms[:, inner > reach - 4].sum(axis=1) <= 1e-6 * totals).all()
    # Longer weights are rarer than a normal beyond RANGE at this deviation, and the width is at most 1e15.
    lost = facts.evidence.log_moment_beyond(reach / RANGE, 1)
    settled = settled and lost < math.log(1e-20 * (totals[0] + abs(float(sigma(0.0)))) + 1e-200)
    return (abs(float(sigma(0.0))), totals[0], totals[1]) if settled else (0.0, math.inf, math.inf)


INDEPENDENT = Method("independent draws", "upper", (), _upper)
