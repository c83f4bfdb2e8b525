"""A witness for each coordinate: W_2^2 is at least the sum of the coordinates' own, and each is a scale mixture.

For an increasing map y -> x with shift d = x - y, the functions phi(x) = d^2 + 2 int_0^y d and
psi(y) = -2 int_0^y d have phi(x) + psi(y) <= (x - y)^2 everywhere. So W_2^2 >= E phi(X) + E psi(G), for any such map.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.quadrature import normal_density
from spherenets._support.types import Array

_KNOTS = 0.9 * np.sinh(np.linspace(0, 3.4, 19))


class Potential(NamedTuple):
    """phi(x) = sum_j bends_j (|x| - knots_j)_+^2, the constant E psi(G), and a floor under their sum."""

    knots: Array
    bends: Array
    constant: float
    floor: float

    @property
    def steepest(self) -> float:
        """At least |E phi(X) + E psi(G)| / (ratio + 1)."""
        return max(float(np.abs(np.cumsum(self.bends)).max()), abs(self.constant))

    def means(self, ratios: Array) -> Array:
        """E phi(X) + E psi(G) for X ~ N(0, ratio) and G ~ N(0, 1)."""
        return _ramp_means(self.knots, ratios) @ self.bends + self.constant


def fit_potential(ratios: Array) -> Potential:
    """The potential of the quantile map to the mixture of N(0, ratios), taken as linear between a few knots."""
    x = _KNOTS * np.sqrt(max(ratios.mean(), 1e-6))
    y = -special.ndtri(np.mean(special.ndtr(-x / np.sqrt(np.maximum(ratios, 1e-30))[:, None]), axis=0))
    keep = np.append(True, (np.diff(y.clip(max=7)) > 1e-6) & (y[1:] < 7))
    x, y = x[keep], y[keep]
    if x[-1] < y[-1]:  # a shift that stayed negative would leave phi with no floor
        x, y = np.append(x, y[-1] + 1), np.append(y, y[-1] + 1)
    for_x, for_y = (np.diff(np.diff(x - y) / np.diff(knots), prepend=0, append=0) for knots in (x, y))
    constant = -float(_ramp_means(y, np.ones(1))[0] @ for_y)
    return Potential(x, for_x, constant, constant + 2 * float(np.trapezoid(np.minimum(x - y, 0), y)))


def _ramp_means(knots: Array, ratios: Array) -> Array:
    """E (|X| - knot)_+^2 for X ~ N(0, ratio)."""
    variances = np.maximum(ratios, 1e-30)[:, None]
    a = np.minimum(knots / np.sqrt(variances), 30)
    return 2 * variances * ((1 + a * a) * special.ndtr(-a) - a * normal_density(a))
