"""Deterministic upper bounds on W_2 for a deep network."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.activations.covariance import gaussian_moments, mean_squares
from spherenets.distances.bracket import Bound, NotApplicable
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.gaussian import eigen

METHOD = "Basteri-Trevisan"
_PAIRED_POINTS = 24  # above it, Cauchy-Schwarz stands in for a quadrature for each pair


def basteri_trevisan_upper(network: DeepNetwork, kernels: list[Array]) -> list[Bound]:
    """The sum over hidden layers l of n_L^(1/2) (Lip c^(1/2))^(H - l) (c E |s s^T - M_l|_F^2 / (m_l n_l))^(1/2).

    Here s = sigma(Z_l), M_l = E s s^T has least positive eigenvalue m_l, and c = weight_var.
    """
    sigma, c, total = network.activation, network.weight_var, 0.0
    if sigma._shape.lipschitz is None and (len(network.widths) > 1 or not sigma._shape.has_fourth_moment):
        raise NotApplicable(f"The {METHOD} bound does not apply: {sigma.name} is not Lipschitz.")
    for (below, above), width in zip(pairwise(kernels), network.widths, strict=True):
        swamped = network.bias_var >= 0.99 * above.max()  # then subtracting the bias would cancel
        moments = gaussian_moments(sigma, below) if swamped else (above - network.bias_var) / c
        if len(below) <= _PAIRED_POINTS:
            fourth = gaussian_moments(_squared(sigma), below).sum()
        else:
            fourth = np.sqrt(mean_squares(_squared(sigma), np.sqrt(np.diag(below)))).sum() ** 2
        values = eigen(moments)[0]
        # Any eigenvalues may be treated as zero, at twice their sum. Those at the level of rounding must be.
        rounding = 1e-13 * len(values) * values[0]
        dropped = 2 * (np.append(np.cumsum(values[::-1])[::-1], 0)[1:] + rounding * np.arange(len(values))[::-1])
        spread = max(fourth * (1 + 1e-11) - np.sum(moments**2), 0) / width
        usable = np.flatnonzero(values > 10 * rounding)[-1:]
        square = float(np.sum(spread / (values[usable] - rounding) + dropped[usable]))
        total = total * (sigma._shape.lipschitz or 0.0) * math.sqrt(c) + math.sqrt(c * square)
    return [Bound("upper", total * math.sqrt(network.outputs), METHOD)] if math.isfinite(total) else []


@lru_cache(maxsize=16)
def _squared(sigma: Activation) -> Activation:
    return Activation(lambda t: sigma(t) ** 2)


def independent_upper(network: DeepNetwork, kernels: list[Array]) -> list[Bound]:
    """W_2^2 <= E |X|^2 + E |G|^2, with E |X|^2 known or bounded layer by layer."""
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
    return [Bound("upper", math.sqrt(square), "independent draws")]
