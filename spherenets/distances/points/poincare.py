"""A deterministic bound of order width^(-1/2) that needs no least eigenvalue, so it serves at any number of inputs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.method import Method, Problem
from spherenets.distances.points import hypotheses, limit
from spherenets.networks.gaussian import eigen

_ROUNDING = 1e-12  # of the trace


class Levels(NamedTuple):
    """A kernel's eigenvalues from above, how often each occurs, and the variance outside the first 0, 1, .. of them."""

    values: Array
    counts: Array
    left_out: Array


def layered_distance(problem: Problem[Any], spectra: Sequence[Levels]) -> float:
    """e_(l+1) <= (c S)^(1/2) e_l + (((sum_j lam_j^(1/2))^2 + 4 c Lip^2 |K_l| r) / k + 2 (left out))^(1/2).

    The sum runs over r directions of K_(l+1), and sigma multiplies a symmetric pair's mean square gap by at most S.
    """
    network = limit.stack(problem)
    sigma, total = network.activation, 0.0
    lipschitz = sigma.facts.lipschitz or 0.0
    passed = np.mean(sigma([-1.0, 1.0]) ** 2) if sigma.facts.homogeneity == 1 else lipschitz**2
    for layer, below, (values, counts, left_out) in zip(network.layers[1:], spectra, spectra[1:], strict=False):
        c, width = layer.gain, layer.fan_in
        with np.errstate(over="ignore"):
            spread = np.cumsum(counts * np.sqrt(values)) ** 2 + 4 * c * lipschitz**2 * below.values.max() * np.cumsum(
                counts
            )
        total = total * math.sqrt(c * passed) + math.sqrt(np.min(np.append(0, spread) / width + 2 * left_out))
    return total * math.sqrt(network.outputs) * (1 + 1e-9) if math.isfinite(total) else math.inf


def _levels(kernel: Array) -> Levels:
    values = eigen(kernel)[0] + _ROUNDING * np.trace(kernel) / math.sqrt(len(kernel))
    return Levels(values, np.ones(len(values)), np.append(np.cumsum(values[::-1])[::-1], 0))


def _upper(problem: Problem[Any]) -> float:
    return layered_distance(problem, [_levels(kernel) for kernel in limit.kernels(problem)])


POINCARE = Method("Poincare", "upper", (*hypotheses.ALL_GAUSSIAN, needs.LIPSCHITZ), _upper)
