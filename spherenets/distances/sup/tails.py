"""Bounds on E sup |h| for what a coupling leaves out: the network's tail, and the limit's."""

import math
from typing import Any

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.distances.l2.capacity import expected_supremum
from spherenets.networks.laws import Law
from spherenets.networks.profiles import radial_range
from spherenets.networks.spectrum import Rule
from spherenets.sphere.gegenbauer import log_harmonic_counts, orthonormal

_ANGLES = 4096  # the gaps between them then cost under 0.1% of the slope
_NET_RADII = np.geomspace(1e-20, 1, 160)


def log_net_size(dim: int, radius: Array) -> Array:
    """The sphere has a net of chord `radius` with at most 2 n (1 + 2 / radius)^(n - 1) points."""
    return np.minimum(math.log(2 * dim) + (dim - 1) * np.log1p(2 / radius), dim * np.log1p(2 / radius))


class NetworkTail:
    """h = k^(-1/2) sum_i a_i g(w_i, .), where g is a Lipschitz sigma less the zonal polynomial with profiles `head`.

    On a net of N points, E max |h| <= (log 2N + k log E exp(z a g / sqrt k)) / z for every z > 0, and Bennett's
    inequality bounds that mean by the variance and the supremum of g at each radius. The net's gaps cost its radius
    times the mean Lipschitz constant of h, which is large but enters only through log N.
    """

    def __init__(self, rule: Rule, head: Array, mean_squares: Array, lipschitz: float) -> None:
        last, sigma = head.shape[1] - 1, rule.shape.function
        cosines, step = np.cos(np.linspace(0, np.pi, _ANGLES + 1)), np.pi / _ANGLES
        polynomial = head @ orthonormal(rule.dim, last, cosines)
        head_size = np.abs(polynomial).max(axis=1) / math.cos(last * step / 2)
        # Between the angles, Bernstein's inequality holds the polynomial to its chord.
        gaps = step / 2 * lipschitz * rule.radii + (last * step) ** 2 / 8 * head_size
        self.sizes = np.abs(sigma(np.outer(rule.radii, cosines)) - polynomial).max(axis=1) + gaps
        captured = np.sum(head * (2 * rule.values[:, : last + 1] - head), axis=1)
        self.shares = rule.weights * (np.maximum(mean_squares - captured, 0) + 1e-12 * mean_squares)
        self.slope = float(rule.weights @ (lipschitz * rule.radii + last * head_size))
        self.dim, self.far = rule.dim, _far_neurons(rule, last, lipschitz)

    def expected_supremum(self, width: int, readout: Law) -> float:
        root = math.sqrt(width)
        z = np.geomspace(1e-8, 1e4, 400) / math.sqrt(self.shares.sum())
        x = np.minimum(np.outer(z / root, self.sizes), 1e100)
        with np.errstate(over="ignore"):
            bend = readout.exponential_excess(x)
            cumulant = width * np.log1p(np.sum(bend / self.sizes**2 * (self.shares + 1e-300), axis=1))
        on_net = np.min((math.log(2) + log_net_size(self.dim, _NET_RADII)[:, None] + cumulant) / z, axis=1)
        return float(np.min(on_net + np.pi / 2 * _NET_RADII * root * self.slope)) + root * self.far


def _far_neurons(rule: Rule, last: int, lipschitz: float) -> float:
    """E[sup |g|; r outside the rule's range], from |g| <= (|sigma(0)| + Lip (r + sqrt n)) (2 + N_0 + .. + N_L)."""
    low, high = radial_range(rule.shape, rule.dim)
    chance = special.chdtr(rule.dim, low**2) + special.chdtrc(rule.dim + 1, high**2)
    size = abs(float(rule.shape.function(np.zeros(1))[0])) + 2 * lipschitz * math.sqrt(rule.dim)
    return float(chance * size * (2 + np.exp(log_harmonic_counts(rule.dim, last)).sum()))


def slope_square(sigma: Activation) -> float:
    """At least E sigma'^2 = sum_l N_l lam_l kappa_l."""
    shape = sigma._shape
    return float(shape.weights @ shape.slope(shape.nodes) ** 2) * (1 + 1e-9)


def gaussian_supremum(variance: float, slope: Any, dim: int) -> float:
    """V^(1/2) M(kappa), which grows with both V and V kappa."""
    return math.sqrt(variance) * float(expected_supremum(max(slope, 0) / variance, dim)) if variance else 0.0
