"""Bounds from second moments alone: the triangle inequality in L2 for each output, and independent draws."""

import math
from typing import Any

import numpy as np
from flint import arb

from spherenets._support.types import Array
from spherenets.activations.formulas.balls import precision
from spherenets.distances import needs
from spherenets.distances.method import Method, Need, Problem, StepAside
from spherenets.distances.points import hypotheses, limit
from spherenets.exact import variances
from spherenets.networks.interface import offers

_KERNEL_ERROR = 1e-11  # relative, and each layer of degree d multiplies it by d
_LARGEST = 1e300


def _polynomial_range(problem: Problem[Any]) -> tuple[Array, Array]:
    """Limits on E X_i^2. For more layers than are within reach, Jensen's inequality may still give a lower one."""
    network, kernels = limit.stack(problem), limit.kernels(problem)
    sigma, above = network.activation, tuple((own.fan_in, own.gain, own.bias_var) for own in network.layers[1:])
    first = network.depth - variances.layers_within_reach(sigma.degree or 0, network.depth)
    f, starts = variances.mean_square(sigma.formula, above[first:]), np.diag(kernels[first])
    with precision(variances.BITS):
        balls = [f(arb(start, start * _KERNEL_ERROR)) for start in starts.tolist()]
        low, high = np.array([(float(ball.lower()), float(ball.upper())) for ball in balls]).T
        one_layer = variances.mean_square(sigma.formula, ((1, 1.0, 0.0),))
        convex = all(c >= 0 for part in (f, one_layer) for c in part.coeffs())
    if first:
        low, high = low * convex, np.full(len(high), np.inf)
    return np.nan_to_num(low).clip(0, _LARGEST), np.nan_to_num(high, nan=np.inf, posinf=np.inf)


def _lower(problem: Problem[Any]) -> float:
    network, (low, high) = limit.stack(problem), np.sqrt(problem.shared(_polynomial_range))
    deviations = np.sqrt(np.diag(limit.kernels(problem)[-1]))
    error = min(_KERNEL_ERROR * float(network.activation.degree or 1) ** min(network.depth, 100), 1.0)
    gaps = np.maximum(low - deviations * (1 + error), deviations * (1 - error) - high).clip(min=0)
    return math.sqrt(network.outputs) * math.hypot(*gaps) * (1 - _KERNEL_ERROR)


def _upper(problem: Problem[Any]) -> float:
    network, limits = limit.stack(problem), np.diag(limit.kernels(problem)[-1])
    gaussian = hypotheses.GAUSSIAN_HIDDEN.holds(problem)
    if (network.depth == 1 and gaussian) or network.activation.facts.homogeneity == 1:
        squares = limits
    else:
        squares = limit.variance_bounds(problem).norms[-1][0]
        if network.activation.degree is not None and gaussian:
            squares = np.minimum(squares, problem.shared(_polynomial_range)[1])
    if not squares.max() < _LARGEST:
        raise StepAside("the network's variance is not shown to be finite in double precision")
    return math.sqrt(network.outputs) * math.sqrt((squares.sum() + limits.sum()) * (1 + 1e-10))


def _from_mean_square(problem: Problem[Any]) -> float:
    """The Gaussian of the network's own moments has its mean square too."""
    if math.isinf(square := problem.network.mean_square):
        raise StepAside(problem.network.why_no_tails)
    if limit.gaussian(problem).is_pilot:
        return math.sqrt(2 * square)
    return math.hypot(math.sqrt(square), limit.scale(problem))


NO_WITNESS = Method("no witness", "lower", (), lambda problem: 0.0)
SECOND_MOMENTS = Method("second moments", "lower", (needs.POLYNOMIAL, hypotheses.GAUSSIAN_HIDDEN), _lower)
INDEPENDENT = Method("independent draws", "upper", (), _upper)
FROM_MEAN_SQUARE = Method(
    INDEPENDENT.name, "upper", (Need("a graph", lambda p: offers(p.network, "mean_square")),), _from_mean_square
)
