"""The limit of a deep network on the unit sphere: the variance V_l = N_l^(1/2) E K(t) p_l(t) of each degree."""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.quadrature import panel_rule
from spherenets._support.types import Array
from spherenets.kernels.activation import paired_moments
from spherenets.networks.deep.stack import Stack
from spherenets.sphere import gegenbauer

MOST_DEGREE = 96
_MOST_HARMONICS = 1e14  # of one degree; the root of their number multiplies the kernel's rounding
_PANELS, _GRADED, _ORDERS = 24, 8, (10, 14)  # a kink makes the kernel singular at the poles
_KERNEL_ERROR = 1e-12


class ZonalSpectrum(NamedTuple):
    """low <= V_l <= high, for each degree's `counts` harmonics. All degrees together have variance `total`."""

    low: Array
    high: Array
    counts: Array
    total: float


def zonal_spectra(stack: Stack, dim: int) -> list[ZonalSpectrum]:
    """Those of K_0..K_H. The gap between two rules, doubled, stands for the error of the finer."""
    logs = gegenbauer.log_harmonic_counts(dim, MOST_DEGREE)
    counts = np.exp(logs[logs < math.log(_MOST_HARMONICS)]).round()
    end = gegenbauer.elevation_range(dim, 14.0)
    near_pole = end - end / _PANELS * 2 * 3.0 ** -np.arange(1, _GRADED)
    edges = np.union1d(np.linspace(-end, end, _PANELS + 1), np.append(near_pole, -near_pole))
    rules = [panel_rule(edges, order) for order in _ORDERS]
    elevations, split = np.concatenate([nodes for nodes, _ in rules]), len(rules[0][0])
    weights = np.concatenate([w for _, w in rules]) * gegenbauer.elevation_density(dim, elevations)
    projection = gegenbauer.orthonormal(dim, len(counts) - 1, np.sin(elevations)) * weights * np.sqrt(counts)[:, None]

    layers = stack.layers
    kernel, spectra = layers[0].gain / layers[0].fan_in * np.sin(elevations) + layers[0].bias_var, []
    totals = [float(k[0, 0]) for k in stack.kernels(np.eye(1, dim))]
    for index, (layer, total) in enumerate(zip(layers, totals, strict=True)):
        if index:
            below = totals[index - 1]
            rho = np.clip(kernel / below, -1, 1) if below else np.ones(len(kernel))
            kernel = layer.gain * paired_moments(stack.activation, math.sqrt(below), rho) + layer.bias_var
        coarse, fine = projection[:, :split] @ kernel[:split], projection[:, split:] @ kernel[split:]
        error = 2 * np.abs(fine - coarse) + _KERNEL_ERROR * total * np.sqrt(counts)
        spectra.append(ZonalSpectrum((fine - error).clip(0, total), (fine + error).clip(0, total), counts, total))
    return spectra
