"""Closed forms for a continuous activation that is made of straight pieces, such as ReLU6 or a shifted ReLU."""

from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.quadrature import normal_density
from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.pieces import pieces

_TINY = 1e-100  # in place of a 0 that would be divided by
_MOST_KINKS = 6
_WIDEST = 30  # deviations, in gaps between two kinks; beyond that the ramps cancel, and digits are lost


class Ramps(NamedTuple):
    """sigma(t) = value + slope t + sum_k bend_k max(side_k t - distance_k, 0). Each ramp points away from 0."""

    value: float
    slope: float
    ramps: tuple[tuple[float, float, float], ...]  # (bend, side, distance)
    widest: float

    def moments(self, a: Array, b: Array, rho: Array, slope: bool) -> Array:
        """E sigma(U) sigma(V), or with `slope` E sigma'(U) sigma'(V), for positive deviations."""
        (mean_a, slope_a), (mean_b, slope_b) = self._means(a), self._means(b)
        total = self.slope * (self.slope + slope_a + slope_b)
        if not slope:
            total = total * a * b * rho + self.value * (self.value + mean_a + mean_b)
        blur = np.maximum(np.sqrt((1 - rho) * (1 + rho)), _TINY)
        for (bend, side, distance), (other_bend, other_side, other_distance) in product(self.ramps, repeat=2):
            h, k = np.maximum(distance / a, _TINY), np.maximum(other_distance / b, _TINY)
            r = side * other_side * rho
            beyond_h, beyond_k = (k - r * h) / blur, (h - r * k) / blur
            both = (special.ndtr(-h) + special.ndtr(-k)) / 2  # P(X > h, Y > k), by Owen's formula
            both -= special.owens_t(h, beyond_h / h) + special.owens_t(k, beyond_k / k)
            if slope:
                total += bend * other_bend * side * other_side * both
                continue
            edges = normal_density(h) * (blur * normal_density(beyond_h) - k * special.ndtr(-beyond_h))
            edges -= h * normal_density(k) * special.ndtr(-beyond_k)
            total += bend * other_bend * a * b * ((r + h * k) * both + edges)
        return total

    def _means(self, a: Array) -> tuple[Array, Array]:
        """Those of the ramps' sum, and of its slope."""
        values, slopes = np.zeros_like(a), np.zeros_like(a)
        for bend, side, distance in self.ramps:
            beyond = special.ndtr(-distance / a)
            values += bend * (a * normal_density(distance / a) - distance * beyond)
            slopes += bend * side * beyond
        return values, slopes


@lru_cache(maxsize=64)
def ramps_of(activation: Activation) -> Ramps | None:
    if activation.formula is None or activation.facts.lipschitz is None:
        return None
    found = pieces(activation.formula)
    slopes = [piece.branch.diff(T) for piece in found]
    if len(found) > _MOST_KINKS + 1 or any(slope.has(T) for slope in slopes):
        return None
    kinks = [float(piece.high) for piece in found[:-1]]
    bends = [float(right - left) for left, right in pairwise(slopes)]
    ramps = tuple((bend, -1.0 if kink < 0 else 1.0, abs(kink)) for bend, kink in zip(bends, kinks, strict=True))
    middle = float(slopes[sum(kink < 0 for kink in kinks)])
    return Ramps(float(activation(0.0)), middle, ramps, _WIDEST * np.diff(kinks).min(initial=np.inf))
