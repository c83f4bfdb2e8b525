"""A field is a tensor X[row, site, channel] whose many channels are alike, and independent in the limit.

A site is a position, such as a pixel; a dense layer has one. For two rows x, y and two sites p, q, a field has the
kernel K = E X[x, p, c] X[y, q, c], and the tangent kernel T, the sum over all parameters of the products of those two
entries' derivatives. Only the pairs of sites that a later field asks for are ever computed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array

Reader = Callable[[Array], Array]  # from points to numbers that are not random, with a row for each point
_serials = count()


class Moments(NamedTuple):
    """Each has a row for each pair of sites, and a column for each pair of rows or one for all."""

    kernel: Array
    tangent: Array | None  # None where it is not asked for


class Link(NamedTuple):
    """For the kth pair of sites, sum_r weights[k, r] M[left[k, r], right[k, r]], of both moments M of `source`."""

    source: "Field"
    left: Array
    right: Array
    weights: Array


@dataclass
class Rows:
    """A block of points, and what is known of each point alone. Arrays have a row for each site."""

    count: int
    data: dict[Reader, Array]
    squares: dict["Field", Array] = field(default_factory=dict)  # E X^2
    states: dict["Field", Any] = field(default_factory=dict)  # from `prepare`
    _means: dict["Field", Array] = field(default_factory=dict)

    def mean(self, of: "Field") -> Array:
        if of not in self._means:
            self._means[of] = np.zeros((of.sites, self.count)) if of.centred else of.mean(self)
        return self._means[of]


class Tile(NamedTuple):
    """Pairs of rows from two blocks: all of them, or if `own` each row with itself, in the same forward pass."""

    left: Rows
    right: Rows
    own: bool
    tangent: bool

    def spread(self, first: Array, second: Array, p: Array, q: Array) -> tuple[Array, Array]:
        """From numbers at each site and row of the two blocks, those at each pair of sites and pair of rows."""
        if not self.own:
            first, second = np.repeat(first, self.right.count, axis=1), np.tile(second, self.left.count)
        return (first, second) if len(p) == len(first) == 1 else (first[p], second[q])

    def product(self, first: Array, second: Array, p: Array, q: Array) -> Array:
        return np.multiply(*self.spread(first, second, p, q))

    def fixed(self, kernel: Array) -> Moments:
        """Of a field that depends on no parameter."""
        return Moments(kernel, np.zeros((len(kernel), 1)) if self.tangent else None)


class Field(ABC):
    centred = False  # whether its mean is 0 at every row and site
    noisy = False  # whether it draws anew for each row
    reader: Reader | None = None

    def __init__(self, sites: int, inputs: Iterable["Field"] = (), measured: Iterable["Field"] = ()) -> None:
        """`measured` are the fields whose mean squares `prepare` reads."""
        self.sites, self.inputs, self.measured, self.serial = sites, tuple(inputs), tuple(measured), next(_serials)

    def links(self, p: Array, q: Array) -> list[Link]:
        """What `moments` needs at these pairs of sites. By default, its inputs at the same ones."""
        return [Link(source, p[:, None], q[:, None], np.ones((len(p), 1))) for source in self.inputs]

    def prepare(self, rows: Rows) -> Any:
        """What it keeps for each block of rows."""
        return None

    @abstractmethod
    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        """From those of its `links`, which it must not change."""

    def mean(self, rows: Rows) -> Array:
        raise NotImplementedError(f"{type(self).__name__} only feeds weights")

    def require_tangent(self) -> None:
        """A ValueError, if its tangent kernel has no limit."""
        return None


def ancestors(last: Field) -> list[Field]:
    """The fields on which it depends, in order, and itself."""
    found, pending = {last}, [last]
    while pending:
        current = pending.pop()
        pending += (new := {*current.inputs, *current.measured} - found)
        found |= new
    return sorted(found, key=lambda own: own.serial)
