"""Basteri and Trevisan's upper bound on W_2, with its constants made explicit."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.activations.expansions.quadrature import overflows
from spherenets.distances.method import Method, Need, Problem, StepAside
from spherenets.distances.points import hypotheses, limit
from spherenets.kernels.activation import mean_squares
from spherenets.kernels.expectations import gaussian_moments
from spherenets.networks.gaussian import eigen

_PAIRED_POINTS = 24  # above it, Cauchy-Schwarz stands in for a quadrature for each pair


def _upper(problem: Problem[Any]) -> float:
    """The sum over hidden layers l of n_L^(1/2) (Lip c^(1/2))^(H - l) (c E |s s^T - M_l|_F^2 / (m_l n_l))^(1/2).

    Here s = sigma(Z_l), M_l = E s s^T has least positive eigenvalue m_l, and c = weight_var.
    """
    network, kernels = limit.stack(problem), limit.kernels(problem)
    sigma, total = network.activation, 0.0
    for (below, above), layer in zip(pairwise(kernels), network.layers[1:], strict=True):
        c, width = layer.gain, layer.fan_in
        swamped = layer.bias_var >= 0.99 * above.max()  # then subtracting the bias would cancel
        moments = gaussian_moments(sigma, below) if swamped else (above - layer.bias_var) / c
        if not (spread := (_fourth_moment(sigma, below) * (1 + 1e-11) - np.sum(moments**2)) / width) >= 0:
            raise StepAside("quadrature gave a negative variance")
        values = eigen(moments)[0]
        # Any eigenvalues may be treated as zero, at twice their sum. Those at the level of rounding must be.
        rounding = 1e-13 * len(values) * values[0]
        dropped = 2 * (np.append(np.cumsum(values[::-1])[::-1], 0)[1:] + rounding * np.arange(len(values))[::-1])
        usable = np.flatnonzero(values > 10 * rounding)[-1:]
        square = float(np.sum(spread / (values[usable] - rounding) + dropped[usable]))
        total = total * (sigma.facts.lipschitz or 0.0) * math.sqrt(c) + math.sqrt(c * square)
    return total * math.sqrt(network.outputs) if math.isfinite(total) else math.inf


def _fourth_moment(sigma: Activation, below: Array) -> float:
    """At least E |s|^4."""
    deviations = np.sqrt(np.diag(below))
    try:
        squared = sigma.squared
        if overflows(squared.facts, deviations.max()):
            raise ValueError("it overflows")
        if len(below) <= _PAIRED_POINTS:
            found = gaussian_moments(squared, below).sum()
        else:
            found = np.sqrt(mean_squares(squared, deviations)).sum() ** 2
    except ValueError:
        raise StepAside(f"quadrature does not reach the fourth moment of {sigma.name}") from None
    lost = math.exp(min(sigma.facts.evidence.log_moment_beyond(deviations.max(), 4), 700))
    return float(found) * (sigma.second_moment or 1.0) ** 2 + len(below) ** 2 * lost


def _errors_pass_on(problem: Problem[Any]) -> bool:
    facts = problem.network.activation.facts
    return facts.lipschitz is not None or (limit.stack(problem).depth == 1 and facts.has_fourth_moment)


_LIPSCHITZ = Need(
    "a bounded slope, or one hidden layer and a fourth moment",
    _errors_pass_on,
    lambda problem: f"{problem.network.activation.name} is not Lipschitz",
)
BASTERI_TREVISAN = Method("Basteri-Trevisan", "upper", (*hypotheses.ALL_GAUSSIAN, _LIPSCHITZ), _upper)
