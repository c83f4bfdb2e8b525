"""The chi-square divergence of a mixture of N(0, I + B) from N(0, I): 1 + chi^2 = E det(I - B B')^(-1/2).

B' is an independent copy of B. The term tr(B B') / 2 has most of the noise and little of the mean, so it is averaged
over all pairs, and only the rest over neighbours.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.distances.confidence import upper_limit

CLIP = 0.98  # of the eigenvalues of B; the mean is infinite unless they stay below 1
_RESTORED = 0.04  # of a diagonal entry at most, so that by Weyl's inequality they still do
MOST_SPREAD = 0.6  # of tr(B B') / 2; a mean of exponentials that spread more cannot be trusted
MOST_SCALE_SPREAD = 0.25  # of its part along the identity, a product of two normals whose exponential has heavy tails
_DEAD = 1e-9  # a direction that has decayed this far adds nothing to the rest


class Group(NamedTuple):
    """What a group of draws gives: its mean B, in coordinates where dot products are weighted traces, and the rest."""

    mean: Array
    rest: float


def within_clip(b: Array) -> Array:
    """For each matrix of a stack. The Frobenius norm settles most."""
    inside = np.sum(b * b, axis=(1, 2)) <= CLIP**2
    inside[~inside] = np.abs(np.linalg.eigvalsh(b[~inside])).max(axis=1, initial=0.0) <= CLIP
    return inside


def clipped(b: Array) -> Array:
    """The stack with its eigenvalues clipped. The diagonal is then restored, or the mean would be biased."""
    values, vectors = np.linalg.eigh(b)
    inside = (vectors * values.clip(_RESTORED - CLIP, CLIP - _RESTORED)[:, None]) @ vectors.mT
    lost = np.diagonal(b - inside, axis1=1, axis2=2).clip(-_RESTORED, _RESTORED)
    return inside + lost[:, None] * np.eye(b.shape[1])


class Pairs:
    """Estimates sum_i weights_i chi^2_i, where B is replaced by R_i B R_i and the rows of `decays` are diag R_i^2."""

    def __init__(self, decays: Array, weights: Array, outputs: int) -> None:
        self.decays, self.weights, self.outputs = decays, weights, outputs
        self._upper = np.triu_indices(decays.shape[1])
        twice = 2.0 - (self._upper[0] == self._upper[1])
        self._scales = np.sqrt((decays.T * weights @ decays)[self._upper] * twice * outputs / 2)

    def coordinates(self, b: Array) -> Array:
        return b[..., self._upper[0], self._upper[1]] * self._scales

    def rests(self, b: Array, other: Array) -> Array:
        """For each pair of two stacks."""
        total = np.zeros(len(b))
        for decay, weight in zip(self.decays, self.weights, strict=True):
            if weight and (live := int(np.count_nonzero(decay > _DEAD))):
                product = (b[:, :live, :live] * decay[:live]) @ (other[:, :live, :live] * decay[:live])
                exponent = -self.outputs / 2 * np.linalg.slogdet(np.eye(live) - product)[1]
                linear = self.outputs / 2 * np.trace(product, axis1=1, axis2=2)
                total += weight * (np.expm1(np.minimum(exponent, 200)) - linear + 1e-15 * live * self.outputs)
        return total


def limit(groups: list[Group], risk: float) -> float:
    """An upper confidence limit, by the jackknife over groups."""
    count = len(groups)
    products = np.array([[one.mean @ other.mean if one is not other else 0.0 for other in groups] for one in groups])
    linear = products.sum() / (count * (count - 1))
    without = (products.sum() - 2 * products.sum(axis=1)) / ((count - 1) * (count - 2))
    values = count * linear - (count - 1) * without + [group.rest for group in groups]
    # Where E B is near 0 the jackknife's spread is erratic, and the products' own is the right one.
    degenerate = -special.stdtrit(count - 1, risk) * math.sqrt(2 * np.sum(products**2)) / (count * (count - 1))
    return max(upper_limit(values, risk), values.mean() + degenerate, 0.0)


def spreads(pilot: Array, decays: Array, outputs: int) -> tuple[Array, Array]:
    """For each row of `decays`, the root mean square of tr(B B') / 2, and of its part along the identity."""
    gaps = range(1, min(len(pilot), 6))
    traces = [
        np.sum((pilot[i] * pilot[i - gap]) @ decays.T * decays.T, axis=0) for gap in gaps for i in range(len(pilot))
    ]
    along = np.mean((np.diagonal(pilot, axis1=1, axis2=2) @ (decays**2).T) ** 2, axis=0)
    return outputs / 2 * np.sqrt(np.mean(np.square(traces), axis=0)), outputs / 2 * along / (
        np.sum(decays**2, axis=1) + 1e-300
    )


def pair_cost(sizes: Array) -> float:
    """Of one pair, with that many live directions at each time."""
    return float(np.sum(1500 + sizes**2 * (12 + sizes / 10)))
