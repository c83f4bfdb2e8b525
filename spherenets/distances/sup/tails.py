"""Bounds on E sup |h| for what a coupling leaves out: the network's tail, and the limit's."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.distances.l2.capacity import expected_supremum
from spherenets.networks.laws import Readout
from spherenets.networks.two_layer.harmonics.profiles import radial_range
from spherenets.networks.two_layer.harmonics.spectrum import Rule
from spherenets.networks.two_layer.harmonics.states import bias_range
from spherenets.sphere.gegenbauer import log_harmonic_counts, orthonormal

_ANGLES = 4096  # the gaps between them then cost under 0.1% of the slope
_MOST_VALUES, _SIZE_STEP = 12_000_000, 0.005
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

    def __init__(self, rule: Rule, head: Array, lipschitz: float) -> None:
        last, mean_squares, (cosines, values) = head.shape[1] - 1, rule.mean_squares, _on_meridian(rule)
        step, polynomials = np.pi / (len(cosines) - 1), orthonormal(rule.dim, last, cosines)
        head_size, misfit = np.empty((2, len(head)))
        for part in blocks(len(head), 64):
            polynomial = head[part] @ polynomials
            head_size[part], misfit[part] = (
                np.abs(polynomial).max(axis=1),
                np.abs(values[part] - polynomial).max(axis=1),
            )
        head_size /= math.cos(last * step / 2)
        # Between the angles, Bernstein's inequality holds the polynomial to its chord.
        gaps = step / 2 * lipschitz * rule.radii + (last * step) ** 2 / 8 * head_size
        self.sizes = misfit + gaps
        captured = np.sum(head * (2 * rule.values[:, : last + 1] - head), axis=1)
        self.shares = rule.weights * (np.maximum(mean_squares - captured, 0) + 1e-12 * mean_squares)
        self.slope = float(rule.weights @ (lipschitz * rule.radii + last * head_size))
        if rule.biases is not None:  # there are too many nodes, and Bennett's bound grows with the size
            levels, which = np.unique(np.ceil(np.log(self.sizes + 1e-100) / _SIZE_STEP), return_inverse=True)
            self.sizes, self.shares = np.exp(levels * _SIZE_STEP), np.bincount(which, self.shares)
        self.dim, self.far = rule.dim, _far_neurons(rule, last, lipschitz)

    def expected_supremum(self, width: int, readout: Readout) -> float:
        root = math.sqrt(width)
        z = np.geomspace(1e-8, 1e4, 400) / math.sqrt(self.shares.sum())
        x = np.minimum(np.outer(z / root, self.sizes), 1e100)
        with np.errstate(over="ignore"):
            bend = readout.exponential_excess(x)
            cumulant = width * np.log1p(np.sum(bend / self.sizes**2 * (self.shares + 1e-300), axis=1))
        on_net = np.min((math.log(2) + log_net_size(self.dim, _NET_RADII)[:, None] + cumulant) / z, axis=1)
        return float(np.min(on_net + np.pi / 2 * _NET_RADII * root * self.slope)) + root * self.far


@lru_cache(maxsize=2)
def _on_meridian(rule: Rule) -> tuple[Array, Array]:
    """Cosines at even angles, and sigma there for each node."""
    cosines = np.cos(np.linspace(0, np.pi, 1 + min(_ANGLES, max(_MOST_VALUES // len(rule.radii), 2 * rule.degree))))
    shift = 0.0 if rule.biases is None else rule.biases[:, None]
    return cosines, rule.facts.function(np.outer(rule.radii, cosines) + shift)


def _far_neurons(rule: Rule, last: int, lipschitz: float) -> float:
    """E[sup |g|; r outside the rule's range], from |g| <= (|sigma(0)| + Lip (r + sqrt n)) (2 + N_0 + .. + N_L)."""
    low, high = radial_range(rule.facts, rule.dim)
    chance = special.chdtr(rule.dim, low**2) + special.chdtrc(rule.dim + 1, high**2)
    size = abs(float(rule.facts.function(np.zeros(1))[0])) + 2 * lipschitz * math.sqrt(rule.dim)
    if rule.biases is not None:
        reach = bias_range(rule.facts)
        chance, size = chance + 2 * special.ndtr(-reach), size + lipschitz * (reach + 1)
    return float(chance * size * (2 + np.exp(log_harmonic_counts(rule.dim, last)).sum()))


def gaussian_supremum(variance: float, slope: Any, dim: int) -> float:
    """V^(1/2) M(kappa), which grows with both V and V kappa."""
    return math.sqrt(variance) * float(expected_supremum(max(slope, 0) / variance, dim)) if variance else 0.0
