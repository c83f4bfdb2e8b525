"""The derivative J of the map from one layer's kernel to the next, by finite differences.

An entry of the next kernel depends on two deviations and a correlation, so
(J E)_ij = by_entry_ij E_ij + by_variance_ij E_ii + by_variance_ji E_jj.
"""

from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.kernels.expectations import correlations, expectations

_STEP = 1e-6  # far above the error of a kernel, and small beside the gaps between its correlations and 1


class Slope(NamedTuple):
    by_entry: Array
    by_variance: Array

    def forward(self, change: Array) -> Array:
        """J E."""
        moved = self.by_variance * np.diag(change)[:, None]
        return self.by_entry * change + moved + moved.T

    def backward(self, weights: Array) -> Array:
        """The G' with <G', E> = <G, J E>, for a symmetric G or a stack of them."""
        found, diagonal = self.by_entry * weights, np.arange(len(self.by_entry))
        found[..., diagonal, diagonal] += 2 * np.einsum("ij,...ij->...i", self.by_variance, weights)
        return found


def slope_at(activation: Activation, gain: float, kernel: Array) -> Slope:
    """Of K -> gain E sigma(Z) sigma(Z)^T. Between parallel inputs the correlation cannot move to first order."""
    deviations, (i, j) = np.sqrt(np.diag(kernel).clip(min=0)), np.indices(kernel.shape).reshape(2, -1)
    safe, rho = np.where(deviations > 0, deviations, np.inf), correlations(kernel, np.outer(deviations, deviations))

    def moments(first: Array, at: Array) -> Array:
        covariances = (at * np.outer(first, deviations)).ravel()
        found, _ = expectations(activation, first, deviations, lambda u, v: (u[i], v[j]), covariances)
        return found.reshape(kernel.shape)

    here, steps, free = moments(deviations, rho), np.where(rho < 0, _STEP, -_STEP), np.abs(rho) < 1
    by_rho = (moments(deviations, rho + free * steps) - here) / steps
    by_deviation = (moments((1 + _STEP) * deviations, rho) - here) / _STEP
    return Slope(gain * by_rho / np.outer(safe, safe), gain * (by_deviation - rho * by_rho) / (2 * safe[:, None] ** 2))
