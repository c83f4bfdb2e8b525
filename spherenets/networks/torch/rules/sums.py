"""Fixed sums of entries of one channel: of branches, and over positions."""

from itertools import combinations

import numpy as np

from spherenets._support.types import Array
from spherenets.kernels.fields.linear import Mix, Term
from spherenets.kernels.fields.nonlinear import Derivative
from spherenets.kernels.fields.sources import Table
from spherenets.networks.torch.graph import Unreadable
from spherenets.networks.torch.rules.parts import Part, Summand
from spherenets.networks.torch.rules.values import NONE, View, common, distinct, pooled, row_of


def added(*views: View) -> View:
    shape = np.broadcast_shapes(*(view.shape for view in views))
    same = pooled([view.broadcast(shape) for view in views])
    stacked = View(same[0].parts, np.stack([view.labels for view in same], axis=-1))
    return along(stacked, -1, np.ones((1, len(views)))).moved(lambda labels: labels[..., 0])


def along(view: View, axis: int, matrix: Array, joined: bool = False) -> View:
    """The matrix times each line along that axis. Lines of other parts give other parts, unless they are `joined`."""
    parts, moved = view.random_parts, view.moved(lambda labels: np.moveaxis(labels, axis, -1))
    part, site, channel, row = moved.labels.reshape(4, -1, moved.shape[-1])
    rows = row_of(row)
    channels = common(channel, -1, "adds up different channels, and only a layer with random weights may do that")
    firsts, kinds = distinct(np.hstack([part, site]))
    part, site = part[firsts], site[firsts]
    members = (part[..., None] == np.arange(len(parts))).any(axis=1)
    members[members.any(axis=1)] |= joined
    columns, weights = _compact(np.broadcast_to(np.arange(matrix.shape[1]), matrix.shape), matrix)
    sums: list[Part] = []
    new_part, new_site = np.full(len(firsts), NONE), np.full((len(firsts), len(matrix)), NONE)
    for group in np.unique(members[members.any(axis=1)], axis=0):
        lines = np.flatnonzero((members == group).all(axis=1))
        sites, owners = (labels[lines][:, columns].reshape(-1, columns.shape[1]) for labels in (site, part))
        repeated = np.tile(weights, (len(lines), 1))
        new_part[lines], new_site[lines] = len(sums), np.arange(len(sites)).reshape(len(lines), -1)
        sums.append(
            _total([Summand(parts[k], *_compact(sites, repeated * (owners == k))) for k in np.flatnonzero(group)])
        )
    found = View.of(sums, new_part[kinds, None], new_site[kinds], channels[:, None], rows[:, None])
    return found.moved(lambda labels: np.moveaxis(labels.reshape(*moved.shape[:-1], -1), -1, axis))


def _compact(sites: Array, weights: Array) -> tuple[Array, Array]:
    """With as few columns as the weights that are not 0 need."""
    order = np.argsort(weights == 0, axis=1, kind="stable")[:, : max(1, np.count_nonzero(weights, axis=1).max())]
    return np.take_along_axis(sites, order, 1) * (kept := np.take_along_axis(weights, order, 1)).astype(bool), kept


def _total(summands: list[Summand]) -> Part:
    shifts = sum(part.shift * weights.sum(axis=1) for part, _, weights in summands)
    plain = _independent([Summand(part, sites, part.outer * weights) for part, sites, weights in summands])
    parts, terms = [own.part for own in plain], [Term(part.core(), sites, weights) for part, sites, weights in plain]
    cause = next((f"it is a sum of which a term is not, since {why}" for x in parts if (why := x.why_not_gaussian)), "")
    facts = min(x.channels for x in parts), all(x.wide for x in parts), frozenset().union(*(x.sources for x in parts))
    if np.ptp(shifts) > 1e-14 * np.abs(shifts).max():
        return Part(Mix(terms, shifts), *facts, cause or "its mean differs between positions")
    return Part(Mix(terms), *facts, cause, tuple(plain), gains=_gains(plain), shift=float(np.mean(shifts)))


def _gains(summands: list[Summand]) -> tuple[Derivative, ...] | None:
    """Those of a sum are functions of it if one term alone is not 0, and if that is only moved and scaled."""
    if all(own.part.gains == () for own in summands):
        return ()
    main, *others = [own for own in summands if not _is_zero(own.part)] or summands
    if others or not (scale := main.weights[0, 0]):
        return None
    found = []
    for part, sites, weights in summands:
        alike = sites.shape[1] == 1 and np.array_equal(sites, main.sites) and not np.ptp(weights)
        if part.gains is None or (part.gains and not (alike and (part.gained or part.base) is main.part.base)):
            return None
        weight = float(weights[0, 0])
        found += [Derivative(kinds[sites[:, 0]], u * weight / scale, v * weight) for kinds, u, v in part.gains]
    return None if np.ptp(main.weights) else tuple(found)


def _is_zero(part: Part) -> bool:
    """A gain, and a bias that starts at a constant, add a derivative and no value."""
    return bool(part.gained) or (isinstance(part.base, Table) and not part.base.variance)


def _independent(summands: list[Summand]) -> list[Summand]:
    """The same sum of the parts' cores, with earlier sums taken apart until no two terms share a draw."""
    while True:
        merged: dict[object, Summand] = {}
        for own in summands:
            if earlier := merged.get(key := own.part.core()):
                own = Summand(
                    own.part, np.hstack([earlier.sites, own.sites]), np.hstack([earlier.weights, own.weights])
                )
            merged[key] = own
        pairs = [pair for pair in combinations(merged.values(), 2) if pair[0].part.sources & pair[1].part.sources]
        if not pairs:
            return list(merged.values())
        if not (sums := [own for pair in pairs for own in pair if own.part.is_affine and own.part.summands]):
            raise Unreadable("adds branches that depend on each other, since neither ends in weights of its own")
        last = max(sums, key=lambda own: own.part.base.serial)
        summands = [own for own in merged.values() if own is not last]
        for part, sites, weights in last.part.summands:
            through = sites[last.sites], last.weights[..., None] * weights[last.sites]
            summands.append(Summand(part, *_compact(*(x.reshape(len(x), -1) for x in through))))
