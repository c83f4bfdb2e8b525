"""Bounds on E sup |h| for what a coupling leaves out: the network's tail, and the whole of a rough function."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.networks.network import Network
from spherenets.networks.profiles import radial_range
from spherenets.networks.spectrum import Rule
from spherenets.sphere.gegenbauer import log_harmonic_counts, orthonormal

_ANGLES = 4096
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

    def expected_supremum(self, width: int, readout: str) -> float:
        root = math.sqrt(width)
        z = np.geomspace(1e-8, 1e4, 400) / math.sqrt(self.shares.sum())
        x = np.minimum(np.outer(z / root, self.sizes), 1e100)
        with np.errstate(over="ignore"):
            bend = 2 * np.sinh(x / 2) ** 2 if readout == "signs" else np.expm1(x * x / 2)
            cumulant = width * np.log1p(np.sum(bend / self.sizes**2 * (self.shares + 1e-300), axis=1))
        on_net = np.min((math.log(2) + log_net_size(self.dim, _NET_RADII)[:, None] + cumulant) / z, axis=1)
        return float(np.min(on_net + np.pi / 2 * _NET_RADII * root * self.slope)) + root * self.far


def _far_neurons(rule: Rule, last: int, lipschitz: float) -> float:
    """E[sup |g|; r outside the rule's range], from |g| <= (|sigma(0)| + Lip (r + sqrt n)) (2 + N_0 + .. + N_L)."""
    low, high = radial_range(rule.shape, rule.dim)
    chance = special.chdtr(rule.dim, low**2) + special.chdtrc(rule.dim + 1, high**2)
    size = abs(float(rule.shape.function(np.zeros(1))[0])) + 2 * lipschitz * math.sqrt(rule.dim)
    return float(chance * size * (2 + np.exp(log_harmonic_counts(rule.dim, last)).sum()))


def by_variation(network: Network) -> float:
    """E sup |X| + E sup |G|, with sigma written as sigma(0) plus a mixture of steps 1{t > b} and 1{t < -b}, b >= 0.

    A step network takes at most (k + 1)^n patterns, and only neurons of norm above b take part. Its limit has
    increments of variance at most exp(-b^2 / 2) angle / pi, and is chained along nets.
    """
    dim = network.dim
    at_zero, for_network, for_limit = _variations(network.activation, dim)
    radii = 16.0 ** -np.arange(40)
    deviations = np.sqrt(np.append(1, radii[:-1]) / 2)  # a chord c spans an angle of at most pi c / 2
    chained = deviations @ np.sqrt(2 * (math.log(2) + log_net_size(dim, radii)))
    patterns = math.sqrt(2 * (math.log(2) + dim * math.log1p(network.width)))
    return 1.01 * float(2 * at_zero + for_network * patterns + for_limit * chained)


@lru_cache(maxsize=64)
def _variations(sigma: Activation, dim: int) -> tuple[float, float, float]:
    """|sigma(0)|, and sigma's total variation weighted by P(r > |b|)^(1/2) and by exp(-b^2 / 4)."""
    reach = math.sqrt(dim) + 40
    t = np.union1d(np.linspace(-reach, reach, 400_001), np.concatenate([[0.0], sigma._shape.nodes, sigma._shape.edges]))
    inner = np.minimum(np.abs(t[:-1]), np.abs(t[1:]))
    with np.errstate(all="ignore"):
        rises = np.abs(np.diff(sigma(t)))
        terms = rises * np.array([np.sqrt(special.chdtrc(dim, inner**2)), np.exp(-(inner**2) / 4)])
        totals = terms.sum(axis=1)
        settled = np.isfinite(totals).all() and (terms[:, inner > reach - 4].sum(axis=1) <= 1e-6 * totals).all()
    return (abs(float(sigma(0.0))), totals[0], totals[1]) if settled else (0.0, math.inf, math.inf)
