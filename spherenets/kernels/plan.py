"""Which pairs of sites each field must give, and the sparse sums that carry them from one field to the next."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spherenets._support.types import Array
from spherenets.kernels.fields.field import Field, Link, Moments, Rows, Tile
from tensors.checks import reserve

_HELD = 8  # doubles for each entry of a link, while it is planned


class _Step(NamedTuple):
    field: Field
    p: Array
    q: Array
    sums: list[tuple[Field, Callable[[Array], Array]]]
    spent: list[Field]  # whose moments no later step reads


class Plan:
    """For `fields` in order, and the pairs of sites that are `wanted` of some, each as p * sites + q."""

    def __init__(self, fields: list[Field], wanted: Mapping[Field, Array]) -> None:
        asked = defaultdict[Field, list[Array]](list, {field: [keys] for field, keys in wanted.items()})
        pending = defaultdict[Field, list[tuple[_Step, int, Array, Array]]](list)
        self.steps: list[_Step] = []
        for field in reversed(fields):
            keys = _distinct(np.concatenate([np.zeros(0, int), *asked.pop(field, [])]))
            for index, (later, place, entries, weights) in enumerate(pending.pop(field, [])):
                later.sums[place] = field, _sum(np.searchsorted(keys, entries), weights, len(keys))
                later.spent.extend([field] * (index == 0))
            self.steps.append(step := _Step(field, *np.divmod(keys, field.sites), [], []))
            for link in _links(field, step.p, step.q):
                entries = (link.left * link.source.sites + link.right)[link.weights != 0]
                asked[link.source].append(entries)
                pending[link.source].append((step, len(step.sums), entries, link.weights))
                step.sums.append((link.source, np.asarray))
        self.steps.reverse()
        self.widest = max(len(step.p) for step in self.steps)

    def run(self, tile: Tile, visit: Callable[[Field, Moments, Array], None] | None = None) -> Moments | None:
        """The moments of the last field. `visit` sees each field's, with its pairs of equal sites."""
        known: dict[Field, Moments] = {}
        for field, p, q, sums, spent in self.steps:
            if tile.own:
                tile.left.states[field] = field.prepare(tile.left)
            if len(p):
                given = [_carried(known.get(source), carry, tile, len(p)) for source, carry in sums]
                known[field] = field.moments(tile, p, q, given)
                if visit:
                    visit(field, known[field], p == q)
            for source in spent:
                known.pop(source, None)
        return known.get(self.steps[-1].field)

    def measure(self, rows: Rows, measured: set[Field], tangent: bool) -> Moments | None:
        """Each row with itself. It leaves in `rows` all that the pairs of different rows need."""

        def keep(field: Field, moments: Moments, equal: Array) -> None:
            if field in measured:
                rows.squares[field] = np.broadcast_to(moments.kernel[equal], (field.sites, rows.count))

        return self.run(Tile(rows, rows, True, tangent), keep)


def _links(field: Field, p: Array, q: Array) -> list[Link]:
    if not len(p):
        return []
    entries = len(p) * sum(link.weights.size for link in field.links(p[:1], q[:1]))
    reserve(f"a layer's kernel between {len(p):,} pairs of positions", _HELD * entries)
    return field.links(p, q)


def _distinct(keys: Array) -> Array:
    if keys.size and keys.max() < 8 * keys.size:  # as where all pairs are asked for, and sorting them would be slow
        return np.flatnonzero(np.bincount(keys))
    return np.unique(keys)


def _sum(columns: Array, weights: Array, count: int) -> Callable[[Array], Array]:
    """A product with the sparse matrix that has the `weights` that are not 0, in those columns."""
    used = weights != 0
    if weights.shape == (count, 1) and np.array_equal(columns, np.arange(count)):
        return np.asarray if (weights == 1).all() else lambda values: weights * values
    starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
    return sparse.csr_array((weights[used].astype(float), columns, starts), shape=(len(weights), count)).dot


def _carried(moments: Moments | None, carry: Callable[[Array], Array], tile: Tile, pairs: int) -> Moments:
    if moments is None:  # every weight of the link is 0
        return tile.fixed(np.zeros((pairs, 1)))
    return Moments(carry(moments.kernel), None if moments.tangent is None else carry(moments.tangent))
