"""The fields that act on each channel in a way that is not linear: activations, normalisation and dropout."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.activations.expansions.quadrature import overflows
from spherenets.kernels.expectations import expectations, means, require_slope, weighted_slopes
from spherenets.kernels.fields.field import Field, Link, Moments, Rows, Tile
from spherenets.kernels.fields.linear import Term

LARGEST = 1e150  # of a variance; its square must still be finite
_LOST_SHARE = 1e-13  # of a kernel, that may lie beyond the reach of quadrature


def overflow_at(place: str) -> ValueError:
    return ValueError(f"the kernel overflows at {place}: lower weight_var, the depth or the points' scale")


class Derivative(NamedTuple):
    """That of z in a gain: factor z + offset. Sites share their gain if they are of one of the `kinds`."""

    kinds: Array
    factor: float
    offset: float


class Activated(Field):
    """sigma(z) for a centred Gaussian field z: K = E sigma(U) sigma(V) and T = T_z E sigma'(U) sigma'(V).

    That takes the products of z's derivatives to be independent of z, which those in a gain are not. For each of the
    `gains`, with derivative D, T has E D(U) sigma'(U) D(V) sigma'(V) in place of the product of the two means. They
    are None if there are some that are no functions of z. `place` is for messages.
    """

    def __init__(
        self, source: Field, activation: Activation, place: str, gains: Sequence[Derivative] | None = ()
    ) -> None:
        super().__init__(source.sites, [source], [source])
        self.activation, self.place, self.gains = activation, place, gains

    def prepare(self, rows: Rows) -> Array:
        deviations = np.sqrt(np.maximum(rows.squares[self.inputs[0]], 0))
        require_finite(self.activation, float(deviations.max()), self.place)
        return deviations

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        def spread(first: Array, second: Array) -> tuple[Array, Array]:
            first, second = tile.spread(first, second, p, q)
            return first.ravel(), second.ravel()

        (kernel, tangent), a, b = given[0], tile.left.states[self], tile.right.states[self]
        shape = len(p), tile.left.count * (1 if tile.own else tile.right.count)
        covariance = kernel if kernel.shape == shape else np.broadcast_to(kernel, shape).copy()
        values, slopes = expectations(self.activation, a, b, spread, covariance.ravel(), tile.tangent)
        if tangent is None or slopes is None:
            return Moments(values.reshape(shape), None)
        tangent = tangent * (slopes := slopes.reshape(shape))
        for kinds, factor, offset in self.gains or ():
            joint = weighted_slopes(self.activation, (factor, offset), a, b, spread, covariance.ravel()).reshape(shape)
            tangent += (kinds[p] == kinds[q])[:, None] * (joint - (factor**2 * covariance + offset**2) * slopes)
        return Moments(values.reshape(shape), tangent)

    def mean(self, rows: Rows) -> Array:
        return means(self.activation, rows.states[self])

    def require_tangent(self) -> None:
        require_slope(self.activation)
        if self.gains is None:
            raise ValueError(
                f"the tangent kernel has no rule for {self.place}, since a trained gain reaches it through a sum, a "
                "pooling or another normalisation"
            )


def require_finite(activation: Activation, deviation: float, place: str) -> None:
    """That E sigma(deviation Z)^2 is a double, and is gathered where quadrature can reach."""
    if not deviation**2 < LARGEST:
        raise overflow_at(place)
    if activation.facts.homogeneity in (0, 1) or not deviation:
        return
    if not _fault(activation, 2 ** math.ceil(math.log2(deviation))):  # a wider normal has more mass far out
        return
    if _fault(activation, deviation) == "overflow":
        raise overflow_at(place)
    if _fault(activation, deviation):
        raise ValueError(
            f"the kernel at {place} is not shown to be finite: {activation.name} may be too large where the normal "
            "density underflows"
        )


@lru_cache(maxsize=1024)
def _fault(activation: Activation, deviation: float) -> str | None:
    if overflows(activation.facts, deviation):
        return "overflow"
    z = np.linspace(-37, 37, 297)
    with np.errstate(over="ignore"):
        rough = float(np.mean((activation.function(deviation * z) * np.exp(-z * z / 4)) ** 2))
    if not rough < LARGEST:
        return "overflow"
    lost = activation.facts.evidence.log_moment_beyond(deviation, 2)
    return None if lost <= math.log(_LOST_SHARE * rough + 1e-150) else "unknown"


class Normalised(Field):
    """(x - m) / (v + eps)^(1/2), where m and v are the mean and the variance over a group of entries.

    Site p is site `sites[p]` of x, in group `groups[p]`. The terms of `members` say which sites make up each group, and
    with what share. Over many channels m and v are not random, and their derivatives vanish from T. Without `centring`,
    m is 0.
    """

    def __init__(
        self, source: Field, sites: Array, groups: Array, members: Sequence[Term], eps: float, centring: bool
    ) -> None:
        super().__init__(len(sites), [source], (term.source for term in members))
        self.origins, self.groups, self.members, self.eps = sites, groups, members, eps
        self.centring = centring and not all(term.source.centred for term in members)
        self.centred = source.centred and not self.centring

    def links(self, p: Array, q: Array) -> list[Link]:
        return [Link(self.inputs[0], self.origins[p, None], self.origins[q, None], np.ones((len(p), 1)))]

    def prepare(self, rows: Rows) -> tuple[Array, Array]:
        """The factor at each site and row, and m."""

        def average(values: dict[Field, Array]) -> Array:
            parts = [np.einsum("gr,grn->gn", shares, values[source][sites]) for source, sites, shares in self.members]
            return np.sum(parts, axis=0)[self.groups]

        squares = average(rows.squares)
        centres = average({own: rows.mean(own) for own in self.measured}) if self.centring else np.zeros_like(squares)
        if not (variances := np.maximum(squares - centres**2, 0) + self.eps).all():
            raise ValueError("a normalisation divides by 0, since its eps is 0 and its input is constant at some point")
        return variances**-0.5, centres

    def mean(self, rows: Rows) -> Array:
        factors, centres = rows.states[self]
        return factors * (rows.mean(self.inputs[0])[self.origins] - centres)

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        (kernel, tangent), (a, first), (b, second) = given[0], tile.left.states[self], tile.right.states[self]
        if self.centring:
            left, right = (rows.mean(self.inputs[0])[self.origins] for rows in (tile.left, tile.right))
            kernel = kernel - tile.product(first, right - second, p, q) - tile.product(left, second, p, q)
        factors = tile.product(a, b, p, q)
        return Moments(factors * kernel, None if tangent is None else factors * tangent)


class Dropped(Field):
    """x times a mask, over the probability `keep` that the mask is 1. Sites of one of the `kinds` share their mask.

    Each row has masks of its own, so K and T are those of x, but are divided by `keep` where the mask is shared.
    """

    noisy = True

    def __init__(self, source: Field, keep: float, kinds: Array) -> None:
        super().__init__(source.sites, [source])
        self.keep, self.kinds, self.centred = keep, kinds, source.centred

    def mean(self, rows: Rows) -> Array:
        return rows.mean(self.inputs[0])

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        if not tile.own:
            return given[0]
        (kernel, tangent), factors = given[0], np.where(self.kinds[p] == self.kinds[q], 1 / self.keep, 1.0)[:, None]
        return Moments(factors * kernel, None if tangent is None else factors * tangent)
