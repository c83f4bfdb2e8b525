"""The fields that are linear in others: layers with random weights, fixed sums, and the derivative in a gain."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.kernels.fields.field import Field, Link, Moments, Rows, Tile


class Term(NamedTuple):
    """Site p reads `source` at sites[p, r], with weights[p, r], for each r. A weight of 0 reads nothing."""

    source: Field
    sites: Array
    weights: Array

    @classmethod
    def whole(cls, source: Field, weight: float = 1.0) -> "Term":
        return cls(source, np.arange(source.sites)[:, None], np.full((source.sites, 1), float(weight)))


def _total(given: list[Moments]) -> Moments:
    kernels, tangents = zip(*given, strict=True)
    return Moments(reduce(np.add, kernels), None if tangents[0] is None else reduce(np.add, tangents))


class Weighted(Field):
    """z = W x with independent centred weights: K = variance S_K and T = variance S_T + rate S_K.

    S sums the inputs' moments over the fan-in. Each column of a term is a tap: a set of weights that meet one site of
    the input at each site of z. Its weight in the term is their number. `rate` is the squared factor between a
    parameter and its weight, or 0 if the layer is frozen.
    """

    centred = True

    def __init__(self, taps: Sequence[Term], variance: float, rate: float) -> None:
        super().__init__(len(taps[0].sites), (tap.source for tap in taps))
        self.taps, self.variance, self.rate = taps, variance, rate

    def links(self, p: Array, q: Array) -> list[Link]:
        return [Link(source, sites[p], sites[q], counts[p] * (counts[q] > 0)) for source, sites, counts in self.taps]

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        kernel, tangent = _total(given)
        return Moments(
            self.variance * kernel, None if tangent is None else self.variance * tangent + self.rate * kernel
        )


class Mix(Field):
    """X = shift + sum_k A_k X_k for independent fields X_k, and fixed matrices A_k over the sites.

    T = sum_k A_k T_k A_k^T. K is the like sum, and the products of the means of any two different terms.
    """

    def __init__(self, terms: Sequence[Term], shift: Array | float = 0.0) -> None:
        super().__init__(len(terms[0].sites), (term.source for term in terms))
        self.terms, self.shift = terms, np.broadcast_to(shift, self.sites)[:, None] if np.any(shift) else None
        self._with_means = [term for term in terms if not term.source.centred]
        self.centred = self.shift is None and not self._with_means

    def links(self, p: Array, q: Array) -> list[Link]:
        return [
            Link(source, *(x.reshape(len(p), -1) for x in np.broadcast_arrays(*parts)))
            for source, sites, weights in self.terms
            for parts in [(sites[p, :, None], sites[q, None], weights[p, :, None] * weights[q, None])]
        ]

    def _means(self, rows: Rows) -> list[Array]:
        terms = [
            np.einsum("pr,prn->pn", weights, rows.mean(source)[sites]) for source, sites, weights in self._with_means
        ]
        return terms if self.shift is None else [*terms, np.repeat(self.shift, rows.count, axis=1)]

    def mean(self, rows: Rows) -> Array:
        return sum(self._means(rows))  # type: ignore[return-value]

    def prepare(self, rows: Rows) -> list[Array] | None:
        return self._means(rows) if self.shift is not None or len(self._with_means) > 1 else None

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        kernel, tangent = _total(given)
        if (firsts := tile.left.states[self]) is not None:
            seconds = tile.right.states[self]
            for own, mean in enumerate(firsts):
                others = [
                    second for index, second in enumerate(seconds) if index != own or own == len(self._with_means)
                ]
                kernel = kernel + tile.product(mean, sum(others), p, q)  # type: ignore[arg-type]
        return Moments(kernel, tangent)


class Gain(Field):
    """(g - g_0) x, for a gain g of each channel that starts at g_0. It is 0, and its T is `rate` times the K of x.

    Sites share their gain if they are of one of the `kinds`.
    """

    centred = True

    def __init__(self, source: Field, kinds: Array, rate: float) -> None:
        super().__init__(source.sites, [source])
        self.kinds, self.rate = kinds, rate

    def links(self, p: Array, q: Array) -> list[Link]:
        return [Link(self.inputs[0], p[:, None], q[:, None], self.rate * (self.kinds[p] == self.kinds[q])[:, None])]

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        return Moments(np.zeros((len(p), 1)), given[0].kernel if tile.tangent else None)
