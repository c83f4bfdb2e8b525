"""Bounds on E sup |h| for what a coupling leaves out: the network's tail, and the limit's."""

import math
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.l2.capacity import expected_supremum
from spherenets.networks.laws import Readout

_NET_RADII = np.geomspace(1e-40, 1, 320)
_SIZE_STEP = 0.005  # of log tau, within which states are joined


def log_net_size(dim: int, radius: Array) -> Array:
    """The sphere has a net of chord `radius` with at most 2 n (1 + 2 / radius)^(n - 1) points."""
    return np.minimum(math.log(2 * dim) + (dim - 1) * np.log1p(2 / radius), dim * np.log1p(2 / radius))


class NetworkTail(NamedTuple):
    """h = k^(-1/2) sum_i a_i g(w_i, .), for a Lipschitz g. Its states are in the order of their sizes.

    On a net of N points, E max |h| <= (log 2N + k log E exp(z a g / sqrt k)) / z for every z > 0, and Bennett's
    inequality bounds that mean by the variance and the supremum of g at each state. The net's gaps cost its radius
    times the mean Lipschitz constant of h, which is large but enters only through log N. States above a threshold of
    size are paid for one neuron at a time.
    """

    dim: int
    sizes: Array  # at least sup |g|
    shares: Array  # at least the state's probability times the mean square of g
    beyond: Array  # at least E[sup |g|] over the later states and those outside the quadrature's range
    slope: float  # at least E Lip(g)

    @classmethod
    def of(cls, dim: int, chances: Array, sizes: Array, squares: Array, slope: float, far: float) -> "NetworkTail":
        order, sizes = np.argsort(sizes), sizes + 1e-100
        levels = np.floor(np.log(sizes[order]) / _SIZE_STEP)
        ends = np.flatnonzero(np.diff(levels, append=np.inf))  # Bennett's bound grows with the size
        shares, means = (np.add.reduceat((chances * x)[order], np.append(0, ends[:-1] + 1)) for x in (squares, sizes))
        return cls(dim, sizes[order][ends], shares, far + np.append(np.cumsum(means[:0:-1])[::-1], 0), slope)

    def expected_supremum(self, width: int, readout: Readout) -> float:
        root, deviation = math.sqrt(width), math.sqrt(self.shares.sum() + 1e-200)
        logs, gaps = math.log(2) + log_net_size(self.dim, _NET_RADII), np.pi / 2 * _NET_RADII * root * self.slope
        z = np.geomspace(1e-8, 1e4, 400)[:, None] / deviation
        with np.errstate(over="ignore"):
            bend = readout.exponential_excess(np.minimum(z / root * self.sizes, 1e100))
            sums = np.cumsum(bend / self.sizes**2 * (self.shares + 1e-300), axis=1)
            totals = width * np.log1p(sums) / z + root * self.beyond
        return float(np.min(totals.min(axis=1) + np.min(logs / z + gaps, axis=1)))


def gaussian_supremum(variance: float, slope: Any, dim: int) -> float:
    """V^(1/2) M(kappa), which grows with both V and V kappa."""
    return math.sqrt(variance) * float(expected_supremum(max(slope, 0) / variance, dim)) if variance else 0.0
