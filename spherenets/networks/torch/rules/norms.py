"""Normalisation and dropout."""

import math
from dataclasses import replace

import numpy as np
import torch

from spherenets.kernels.fields.linear import Term
from spherenets.kernels.fields.nonlinear import Dropped, Normalised
from spherenets.networks.torch.graph import Unreadable
from spherenets.networks.torch.operands import is_random
from spherenets.networks.torch.rules.entries import by_channel, plus, scaled, times
from spherenets.networks.torch.rules.values import NONE, Step, View, common, distinct, number_in, row_of


def layer_norm(step: Step) -> View:
    """Or RMSNorm, which does not subtract the mean."""
    given = step.given
    eps = torch.finfo(step.node.meta["val"].dtype).eps if given["eps"] is None else given["eps"]
    found = _normalised(step.view, math.prod(given["normalized_shape"]), eps, step.name == "layer_norm")
    return plus(step, times(step, found, given["weight"]), given.get("bias"))


def group_norm(step: Step) -> View:
    view, given = step.view, step.given
    if given["num_groups"] != 1:
        raise Unreadable("has a rule only for one group")
    found = _normalised(view, math.prod(view.shape[1:]), given["eps"], True)
    return plus(step, times(step, found, by_channel(given["weight"], view)), by_channel(given["bias"], view))


def batch_norm(step: Step) -> View:
    view, given = step.view, step.given
    if given["training"]:
        raise Unreadable("is in training mode, in which it mixes the rows of the batch")
    mean, variance = number_in(given["running_mean"]), number_in(given["running_var"])
    if mean is None or variance is None:
        raise Unreadable("has running statistics that differ between channels")
    found = scaled(view, factor := (variance + given["eps"]) ** -0.5, -mean * factor)
    return plus(step, times(step, found, by_channel(given["weight"], view)), by_channel(given["bias"], view))


def _normalised(view: View, size: int, eps: float, centring: bool) -> View:
    """Over each run of `size` entries, which must hold every channel of each of its sites."""
    parts, (part, site, channel, row) = view.random_parts, view.labels.reshape(4, -1, size)
    row_of(row)
    if centring and len({own.shift for own in parts}) == 1:
        parts = tuple(replace(own, shift=0.0) for own in parts)
    if (part == NONE).any():
        raise Unreadable("normalises over padding")
    firsts, groups = distinct(np.hstack([part, site, channel]))
    members, new_site, origins = [], np.empty_like(site[firsts]), []
    for index, own in enumerate(parts):
        mine = part[firsts] == index
        keys = np.nonzero(mine)[0] * own.base.sites + site[firsts][mine]
        pairs, new_site[mine], counts = np.unique(keys, return_inverse=True, return_counts=True)
        span = channel.max() + 1
        if (
            not own.wide
            or (counts != own.channels).any()
            or len(np.unique(keys * span + channel[firsts][mine])) < len(keys)
        ):
            raise Unreadable("normalises over an axis that does not grow with the width")
        group, origin = np.divmod(pairs, own.base.sites)
        ranks = np.arange(len(group)) - np.searchsorted(group, group)
        sites, shares = np.zeros((len(firsts), ranks.max() + 1), int), np.zeros((len(firsts), ranks.max() + 1))
        sites[group, ranks], shares[group, ranks] = origin, counts / size
        members.append(Term(own.field(), sites, shares))
        origins.append((origin, group))
    found = []
    for own, term, places in zip(parts, members, origins, strict=True):
        field = Normalised(term.source, *places, members, eps, centring)
        found.append(own.derived(field, own.why_not_gaussian or "its mean differs between rows" * (not field.centred)))
    return View.of(found, part, new_site[groups], channel, row).moved(lambda labels: labels.reshape(view.shape))


def dropout(step: Step) -> View:
    if not is_random(step.node):
        return step.first
    view, keep, by_feature = step.view, 1 - step.given["p"], step.name == "feature_dropout"
    if "alpha" in step.name or not keep:
        raise Unreadable("has no rule in training mode")
    if any(not hasattr(part, "base") for part in view.parts):
        raise Unreadable("drops inputs, which are too few to average out, so the limit is not Gaussian")
    masks = view.labels.reshape(4, -1)
    if by_feature:
        slabs = view.labels[[0, 2, 3]].reshape(3, math.prod(view.shape[:2]), -1)
        masks = common(slabs, -1, "drops positions and not channels, so the limit is not Gaussian")
    masks = masks[:, masks[0] != NONE]
    if (masks[-1] == NONE).any() or len(distinct(masks.T)[0]) < masks.shape[1]:
        raise Unreadable("has several masks for one channel or one entry, which was repeated before it")
    return view.mapped(
        lambda part: part.derived(
            Dropped(part.field(), keep, np.arange(part.base.sites) * (not by_feature)),
            f"it comes from {step.place}",
            part,
        )
    )
