"""Upper bounds on the size of a random tensor. Every law here is symmetric, with no even moment above the normal's."""

import math
from typing import NamedTuple

import numpy as np
import torch

from spherenets._support.types import Array
from spherenets.networks.deep.variances import chi_square_norms, normal_norms, times
from spherenets.networks.tails import ORDERS, UNKNOWN
from spherenets.networks.torch.initial import Drawn


class Fresh(NamedTuple):
    """The entries are linear in independent parameters, the `draws`, that nothing else in them depends on.

    Given the rest, each position has `width` independent channels, with one bound on their variance. `variances` holds
    the norms of the sum of those bounds over all entries.
    """

    variances: Array
    width: int
    draws: frozenset[int]


class Size(NamedTuple):
    """`squares` holds the norms of the sum of the squared entries, for the `ORDERS`, and no entry exceeds `largest`."""

    entries: int
    squares: Array = UNKNOWN
    largest: float = math.inf
    fresh: Fresh | None = None

    def tightened(self) -> "Size":
        """A norm is no larger than those of higher orders."""
        squares = np.fmin(self.squares, self.entries * self.largest**2)
        return self._replace(squares=np.minimum.accumulate(squares[::-1])[::-1])

    def scaled(self, factor: float) -> "Size":
        """Of the entries times numbers of at most that size, which do not depend on the fresh parameters."""
        fresh = self.fresh and self.fresh._replace(variances=times(factor**2, self.fresh.variances))
        return Size(self.entries, times(factor**2, self.squares), factor and abs(factor) * self.largest, fresh)

    def spread_to(self, count: int) -> "Size":
        """After broadcasting."""
        return self.scaled(math.sqrt(count / self.entries))._replace(entries=count, largest=self.largest)


def of_fixed(value: torch.Tensor | float) -> Size:
    entries = torch.as_tensor(value)
    sizes = entries.to(torch.promote_types(entries.dtype, torch.float64)).abs()
    largest = float(sizes.max()) if sizes.numel() else 0.0
    return Size(sizes.numel(), np.full(len(ORDERS), float(sizes.square().sum())), largest)


def of_fresh(count: int, fresh: Fresh) -> Size:
    return Size(count, times(fresh.variances, chi_square_norms(fresh.width)), fresh=fresh)


def of_drawn(origin: Drawn, count: int) -> Size:
    variances = np.full(len(ORDERS), count * origin.deviation**2)
    centred = of_fresh(count, Fresh(variances, count, origin.draws)) if origin.independent else Size(count, variances)
    return plus(centred._replace(largest=origin.deviation * origin.law.largest), of_fixed(origin.mean).spread_to(count))


def plus(one: Size, other: Size, independent: bool = False) -> Size:
    """By Minkowski. If `other` is `independent` of the fresh parameters of `one`, their inner product is small."""
    if not other.largest:
        return one
    squares = (np.sqrt(one.squares) + np.sqrt(other.squares)) ** 2
    if independent and one.fresh:
        cross = 2 * normal_norms() * np.sqrt(times(one.fresh.variances, other.squares) / one.fresh.width)
        squares = np.minimum(squares, one.squares + other.squares + cross)
    return Size(one.entries, squares, one.largest + other.largest)


def product(one: Size, other: Size) -> Size:
    """Entry by entry."""
    bounded = np.minimum(times(one.largest**2, other.squares), times(other.largest**2, one.squares))
    largest = one.largest * other.largest if one.largest and other.largest else 0.0
    return Size(one.entries, np.minimum(bounded, holder(one.squares, other.squares)), largest)


def holder(one: Array, other: Array) -> Array:
    """|X Y|_p <= |X|_r |Y|_q, for the best r > p and q >= p r / (r - p) among the `ORDERS`."""
    p, r = ORDERS[:, None], ORDERS[None]
    q = np.where(r > p, np.ceil(p * r / np.maximum(r - p, 1)), np.inf)
    padded = np.append(other, np.inf)[np.minimum(q, len(ORDERS) + 1).astype(int) - 1]
    return np.where(q <= len(ORDERS), times(one, padded), np.inf).min(axis=1)


def operator_squares(origin: Drawn, rows: int, columns: int) -> Array:
    """Norms of the squared operator norm of a matrix of independent entries.

    E tr (W W^T)^p has only even moments in it, so a Gaussian matrix has a larger one. Its norm has mean at most
    rows^(1/2) + columns^(1/2), and a Gaussian tail above that.
    """
    centred = min(rows, columns) ** (0.5 / ORDERS) * (math.sqrt(rows) + math.sqrt(columns) + np.sqrt(2 * ORDERS))
    return (origin.deviation * centred + abs(origin.mean) * math.sqrt(rows * columns)) ** 2
