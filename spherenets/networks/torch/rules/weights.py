"""Layers with random weights. Each is a product of lines of a view with the lines of a parameter."""

import math
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.kernels.fields.linear import Term, Weighted
from spherenets.kernels.fields.sources import Patches
from spherenets.networks.torch.graph import Unreadable
from spherenets.networks.torch.rules.parts import Part
from spherenets.networks.torch.rules.sums import along
from spherenets.networks.torch.rules.values import NONE, Data, Parameter, Step, View, common, distinct, row_of

_NARROW = "reads a hidden layer that does not grow with the width, so its output is not Gaussian in the limit"


class Products(NamedTuple):
    """Of entries and random weights, on their way into a sum."""

    view: View
    weights: Parameter


def per_axis(values: Any, count: int) -> list[int]:
    return np.broadcast_to(values, count).tolist()


def factors(view: Any, weights: Any) -> tuple[View, Parameter]:
    if isinstance(view, View) and isinstance(weights, Parameter):
        return view, weights
    if isinstance(view, View) and isinstance(weights, View):
        raise Unreadable("multiplies two tensors that both depend on the input, as attention does")
    if isinstance(view, View) or isinstance(weights, View):
        raise Unreadable("needs random weights for its input, and has fixed ones or has them in another place")
    raise Unreadable("multiplies random parameters with others, or with constants")


def claimed(step: Step, weights: Parameter) -> Array:
    """The entries of a layer's weights, once they are shown to be centred, and each used once."""
    entries, leaf = weights.entries.numpy(), weights.leaf
    step.use(weights)
    if abs(weights.mean) > 1e-12 * weights.deviation:
        raise Unreadable(f"has weights of mean {weights.mean:.3g} in {leaf.name}, and needs centred ones")
    seen = np.zeros(leaf.value.numel(), bool)
    seen[entries] = True
    if entries.size != seen.size or not seen.all():
        raise Unreadable(f"repeats or leaves out entries of {leaf.name}, and tied or cut weights have no rule")
    return entries


def grows(weights: Parameter, line: Array) -> bool:
    """Whether these entries run along an axis that grows with the width."""
    shape = weights.leaf.value.shape or (1,)
    axes = zip(weights.leaf.wide, shape, np.unravel_index(line, shape), strict=False)
    return any(wide and (size == 1 or np.ptp(places) > 0) for wide, size, places in axes)


def weighted(step: Step, view: View, weights: Parameter) -> View:
    """z[..., o] = sum_j weights[o, j] view[..., j]. Lines that read the same sites become one site of z."""
    entries = claimed(step, weights)
    part = view.labels[0].reshape(-1, view.shape[-1])
    if ((part != part.max(axis=0)) & (part != NONE)).any():  # tensors were joined along their positions
        view = along(view.moved(lambda x: x[..., None]), -1, np.ones((1, 1)), joined=True).moved(lambda x: x[..., 0])
    part, site, channel, row = view.labels.reshape(4, -1, view.shape[-1])
    rows, owners = row_of(row), part.max(axis=0)
    channels = common(channel, 0, "shares its weights between channels, and mixes positions in their place")
    firsts, kinds = distinct(site)
    taps = [
        _taps(own, site[firsts][:, owners == index], channels[owners == index])
        for index, own in enumerate(view.parts)
        if (owners == index).any()
    ]
    if not (view.is_data or grows(weights, entries[0])):
        raise Unreadable(_NARROW)
    wide = grows(weights, entries[:, 0]) and sum(weights.leaf.wide) > (not view.is_data)
    found = Part.drawn(Weighted(taps, weights.deviation**2, weights.slope**2), len(entries), wide)
    lines = view.shape[:-1]
    return View.of([found], 0, kinds.reshape(*lines, 1), np.arange(len(entries)), rows.reshape(*lines, 1))


def _taps(part: Part | Data, sites: Array, channels: Array) -> Term:
    """From the site that each weight meets at each site of the output, and the channel that it meets."""
    if isinstance(part, Data):
        whole = sites.shape == (1, part.sites) and np.array_equal(sites[0], np.arange(part.sites))
        return Term.whole(Patches(part.reader, None if whole else sites))
    firsts, kinds = distinct(sites.T)
    counts, different = (
        np.bincount(kinds),
        np.bincount(np.unique(kinds * (span := channels.max() + 1) + channels) // span),
    )
    if not part.wide or (different < np.minimum(counts, part.channels)).any():
        raise Unreadable(_NARROW)
    return Term(part.field(), np.maximum(sites[:, firsts], 0), counts * (sites[:, firsts] != NONE))


def matrix_product(step: Step, left: Any, right: Any) -> View:
    """As torch.matmul, with the weights on either side."""
    if on_left := isinstance(right, View) and not isinstance(left, View):
        left, right = right, left
    view, weights = factors(left, right)
    entries = weights.entries
    if entries.ndim > 2:  # they may be broadcast over the batch
        if entries.ndim > len(view.shape) or ((stack := entries.flatten(0, -3)) != stack[0]).any():
            raise Unreadable("has other weights for each matrix of a batch")
        view, entries = (
            view.broadcast((*np.broadcast_shapes(entries.shape[:-2], view.shape[:-2]), *view.shape[-2:])),
            stack[0],
        )
    turned = on_left and len(view.shape) > 1
    lines = entries[None] if entries.ndim == 1 else entries if on_left else entries.T
    found = weighted(step, view.moved(lambda x: x.mT) if turned else view, weights.moved(lambda _: lines))
    return found.moved(lambda x: x[..., 0] if entries.ndim == 1 else x.mT if turned else x)


def einsum(step: Step) -> View:
    """Of a view and weights, where each axis of the weights is either summed over or new."""
    inputs, arrow, result = step.given["equation"].replace(" ", "").partition("->")
    pairs = sorted(zip(step.given["tensors"], inputs.split(","), strict=True), key=lambda x: not isinstance(x[0], View))
    if len(pairs) != 2:
        raise Unreadable("has a rule only for one tensor and its weights")
    (view, weights), own, theirs = factors(pairs[0][0], pairs[1][0]), pairs[0][1], pairs[1][1]
    dots = "".join(chr(0x3B1 + axis) for axis in range(len(view.shape) - len(own) + 3))
    own, result = own.replace("...", dots), result.replace("...", dots)
    summed, kept, new = (
        [x for x in own if x in theirs],
        [x for x in own if x not in theirs],
        [x for x in theirs if x not in own],
    )
    sizes, their_sizes = dict(zip(own, view.shape, strict=True)), dict(zip(theirs, weights.entries.shape, strict=False))
    plain = (
        len(sizes) == len(own) and len(their_sizes) == len(theirs) and all(sizes[x] == their_sizes[x] for x in summed)
    )
    if not (arrow and plain and sorted(result) == sorted(kept + new)):
        raise Unreadable("has a rule only where it is a linear layer, with the axes of its result written out")
    fan_in = math.prod(sizes[x] for x in summed)
    lines = view.moved(lambda x: x.transpose([own.index(axis) for axis in kept + summed]).reshape(-1, fan_in))
    matrix = weights.moved(lambda x: x.permute([theirs.index(axis) for axis in new + summed]).reshape(-1, fan_in))
    shape, order = [(their_sizes | sizes)[x] for x in kept + new], [(kept + new).index(x) for x in result]
    return weighted(step, lines, matrix).moved(lambda x: x.reshape(shape).transpose(order))
