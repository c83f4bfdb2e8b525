"""The bounds that hold for any two laws."""

import math

import numpy as np

from spherenets.distances import needs
from spherenets.distances.method import Method, Problem
from spherenets.distances.points import limit
from spherenets.networks.deep import DeepNetwork


def _upper(problem: Problem[DeepNetwork]) -> float:
    """W_2^2 <= E |X|^2 + E |G|^2, with E |X|^2 known or bounded layer by layer."""
    network, kernels = problem.network, limit.kernels(problem)
    sigma, variances = network.activation, np.diag(kernels[1])
    shape, far = sigma._shape, np.abs(sigma(np.geomspace(37, 1e12, 2000) * [[-1], [1]])).max()
    largest = 1.001 * np.abs(shape.values).max()
    for kernel in kernels[2:]:
        if shape.homogeneity == 1:
            variances = np.diag(kernel)
            continue
        with np.errstate(over="ignore"):
            growing = (abs(sigma(0.0)) + shape.lipschitz * np.sqrt(variances)) ** 2 if shape.lipschitz else math.inf
            moments = np.minimum(growing, np.full(len(kernel), largest**2 if far <= largest else math.inf))
            variances = network.weight_var * moments + network.bias_var
    square = network.outputs * (variances.sum() + np.trace(kernels[-1])) * (1 + 1e-10)
    return math.sqrt(square)


NO_WITNESS = Method("no witness", "lower", (), lambda problem: 0.0)
INDEPENDENT = Method("independent draws", "upper", (needs.GAUSSIAN_WEIGHTS,), _upper)
