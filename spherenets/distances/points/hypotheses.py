"""The hypotheses of the methods at points: what a network can do, the laws of its layers, and its tails."""

import math
from typing import Any

from spherenets.distances.method import Need, Problem
from spherenets.distances.mixture.budget import RARE
from spherenets.distances.points import limit
from spherenets.networks.interface import offers
from spherenets.networks.tails import ORDERS

_HEAVIEST = 1e12  # times the limit's variance; past it no sample could pay for its tail


def _has_moments(problem: Problem[Any]) -> bool:
    if not limit.has_layers(problem):
        return True
    norms = limit.variance_bounds(limit.twin(problem)).norms
    return bool(norms[-1][1].max() < _HEAVIEST * limit.covariance(problem).max())


def _why_not(problem: Problem[Any]) -> str:
    used = [law for layer in limit.stack(problem).layers[:-1] for law in (layer.weights, layer.biases)]
    heavy = next((law for law in used if math.isinf(law.log_scale_moments(ORDERS)[-1])), None)
    return f"the law {heavy} has too few moments, so {RARE}" if heavy else RARE


LAYERS = Need("layers", limit.has_layers)
LAST_LAYER = Need(
    "a linear last layer",
    lambda p: limit.has_layers(p) or offers(p.network, "draws"),
    lambda p: p.network.why_no_last_layer,
)
KERNEL = Need("a kernel", lambda p: not limit.gaussian(p).is_pilot)
GAUSSIAN_HIDDEN = Need(
    "Gaussian hidden layers",
    lambda p: all(layer.is_gaussian for layer in limit.stack(p).layers[:-1]),
    lambda p: "a hidden layer is not Gaussian",
)
GAUSSIAN_OUTPUT = Need(
    "a Gaussian output layer", lambda p: limit.output_layer(p).is_gaussian, lambda p: "the output layer is not Gaussian"
)
ALL_GAUSSIAN = (GAUSSIAN_HIDDEN, GAUSSIAN_OUTPUT)
NOT_ZERO = Need("a limit that is not zero", lambda p: limit.covariance(p).any())
SAMPLEABLE = (NOT_ZERO, Need("with layers, a bound on their fourth moment", _has_moments, _why_not))
# Lower sides need none, since their witnesses have floors, and nor does total variation, which is bounded.
TAILS = Need(
    "without layers, a known fourth moment of the features",
    lambda p: limit.has_layers(p) or math.isfinite(p.network.tails[1]),
    lambda p: p.network.why_no_tails,
)
