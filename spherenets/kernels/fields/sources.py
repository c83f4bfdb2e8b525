"""The fields with which a network starts: its data, its tokens, and parameters that are added."""

import numpy as np

from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.kernels.fields.field import Field, Moments, Reader, Rows, Tile

_NEAR = 1 - 1e-9  # a cosine beyond it is taken from the difference of the two directions


class Patches(Field):
    """K = sum_j x[columns[p, j]] y[columns[q, j]], the product of what a first layer sees at two sites.

    A column of -1 is padding with zeros. Without `columns` there is one site, which sees the whole row.
    """

    def __init__(self, reader: Reader, columns: Array | None = None) -> None:
        super().__init__(1 if columns is None else len(columns))
        self.reader, self.columns = reader, columns

    def _patches(self, rows: Rows) -> Array:
        """Of shape (sites, rows, fan-in)."""
        data = rows.data[self.reader]  # type: ignore[index]
        if self.columns is None:
            return data[None]
        return np.ascontiguousarray(np.pad(data, ((0, 0), (0, 1)))[:, self.columns].swapaxes(0, 1))

    def prepare(self, rows: Rows) -> Array:
        patches = self._patches(rows)
        return np.sqrt(np.einsum("prj,prj->pr", patches, patches))

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        x, y = self._patches(tile.left), self._patches(tile.right)
        if 8 * len(p) < self.sites**2:
            products = np.einsum("prj,prj->pr", x[p], y[q]) if tile.own else x[p] @ y[q].mT
        elif tile.own:
            products = (x.swapaxes(0, 1) @ y.transpose(1, 2, 0))[:, p, q].T
        else:
            products = x.reshape(-1, x.shape[2]) @ y.reshape(-1, y.shape[2]).T
            products = products.reshape(self.sites, tile.left.count, self.sites, -1)[p, :, q]
        products, a, b = products.reshape(len(p), -1), tile.left.states[self], tile.right.states[self]
        # A long sum rounds by more than the angle between parallel patches could bear.
        full = tile.product(a, b, p, q)
        pairs, entries = np.divmod(np.flatnonzero(np.abs(products) > _NEAR * full), products.shape[1])
        for part in blocks(len(pairs), 200_000 // x.shape[2]):
            near = pairs[part], entries[part]
            i, j = (near[1], near[1]) if tile.own else np.divmod(near[1], tile.right.count)
            left, right, signs = (p[near[0]], i), (q[near[0]], j), np.sign(products[near])
            gaps = x[left] / a[left][:, None] - y[right] / (signs * b[right])[:, None]
            products[near] = signs * full[near] * (1 - np.einsum("kj,kj->k", gaps, gaps) / 2)
        return tile.fixed(products)


class Tokens(Field):
    """K = 1 where two sites hold the same token, and it is not the one for `padding`. Each column is a site."""

    def __init__(self, reader: Reader, sites: int, padding: int) -> None:
        super().__init__(sites)
        self.reader, self.padding = reader, padding

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        first, second = tile.spread(*(rows.data[self.reader].T for rows in tile[:2]), p, q)  # type: ignore[index]
        return tile.fixed(((first == second) & (first != self.padding)).astype(float))


class Table(Field):
    """A bias, or a table of positions. Sites of one of the `kinds` share a parameter, and those of kind -1 have none.

    K = variance and T = rate between such sites, and both are 0 between others.
    """

    centred = True

    def __init__(self, kinds: Array, variance: float, rate: float) -> None:
        super().__init__(len(kinds))
        self.kinds, self.variance, self.rate = kinds, variance, rate

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        shared = ((self.kinds[p] == self.kinds[q]) & (self.kinds[p] >= 0))[:, None]
        return Moments(self.variance * shared, self.rate * shared if tile.tangent else None)
