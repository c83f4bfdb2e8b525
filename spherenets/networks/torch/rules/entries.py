"""Operations entry by entry: activations, scaling, sums of branches, biases and gains."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
import torch

from spherenets._support.types import Array
from spherenets.activations.callables.operations import as_number, number
from spherenets.activations.formulas.catalogue import T
from spherenets.kernels.fields.linear import Gain, Mix, Term
from spherenets.kernels.fields.nonlinear import Derivative
from spherenets.kernels.fields.sources import Table
from spherenets.networks.torch.elementwise import formula_at
from spherenets.networks.torch.graph import Unreadable, name_of, shape_of
from spherenets.networks.torch.rules.parts import Part, composed, straight
from spherenets.networks.torch.rules.sums import added
from spherenets.networks.torch.rules.values import NONE, Parameter, Step, View, number_in
from spherenets.networks.torch.rules.weights import Products


def elementwise(step: Step) -> Any:
    values = {node: step.ledger.values[node] for node in step.node.all_input_nodes}
    views = {node: x.broadcast(shape_of(step.node)) for node, x in values.items() if isinstance(x, View)}
    plain = all(number_in(x) is not None for node, x in values.items() if node not in views)
    if views and plain and _are_aligned(list(views.values())):
        return _function_of(step, views, values)
    if not views:
        return _of_parameter(step, values)
    if step.name in ("add", "sub"):
        alpha = step.given["alpha"] * (1 if step.name == "add" else -1)
        return plus(step, step.given["self"], scaled(step.given["other"], alpha))
    if step.name == "mul" and len(views) == 1:
        (view,), (other,) = views.values(), (x for node, x in values.items() if node not in views)
        if isinstance(other, Parameter) and other.deviation and [*map(name_of, step.node.users)] in (["sum"], ["mean"]):
            return Products(view, other)
        return times(step, view, other)
    if not _are_aligned(list(views.values())):
        raise Unreadable("combines different tensors that depend on the input, and only their sum has a rule")
    return _function_of(step, views, {node: step.constant(x) for node, x in values.items()})


def _are_aligned(views: list[View]) -> bool:
    """Whether each entry is the same entry of the same field in all."""
    bases = [[part.base for part in view.random_parts] for view in views]
    return all(
        own == bases[0] and np.array_equal(x.labels, views[0].labels) for own, x in zip(bases, views, strict=True)
    )


def _formula(step: Step, operands: dict[Any, Any], values: dict[Any, Any]) -> sp.Basic:
    numbers = {node: number_in(value) for node, value in values.items() if node not in operands}
    if None in numbers.values():
        raise Unreadable("takes a constant whose entries differ, so the channels or positions are not alike")
    try:
        formula = formula_at(step.node, {node: number(x) for node, x in numbers.items()} | operands)  # type: ignore[arg-type]
    except (ValueError, TypeError, KeyError):
        formula = None
    if formula is None:
        raise Unreadable("has no rule with these arguments")
    return formula


def _function_of(step: Step, views: dict[Any, View], values: dict[Any, Any]) -> View:
    def function(*formulas: sp.Basic) -> sp.Basic:
        return _formula(step, dict(zip(views, formulas, strict=True)), values)

    labels = next(iter(views.values())).labels
    if (labels[0] == NONE).any() and as_number(function(*[T] * len(views))).subs(T, 0) != 0:
        raise Unreadable("turns padding with zeros into another constant")
    groups = zip(*(view.parts for view in views.values()), strict=True)
    return View(tuple(composed(parts, function, step.place) for parts in groups), labels)


def _of_parameter(step: Step, values: dict[Any, Any]) -> Any:
    """Only a product or a sum with one number leaves its law known. None, if it is to be read as a constant."""
    (node, parameter), *more = ((node, x) for node, x in values.items() if isinstance(x, Parameter))
    plain = not more and all(number_in(x) is not None for own, x in values.items() if own is not node)
    if plain and (line := straight(_formula(step, {node: T}, values))):
        return parameter.scaled(*line).moved(lambda entries: entries.expand(shape_of(step.node)))
    return None


def scaled(value: Any, factor: float, shift: float = 0.0) -> Any:
    if (factor, shift) == (1, 0):
        return value
    if isinstance(value, View):
        if shift and (value.labels[0] == NONE).any():
            raise Unreadable("turns padding with zeros into another constant")
        return value.mapped(lambda part: part.scaled(factor, shift))
    return value.scaled(factor, shift) if isinstance(value, Parameter) else value * factor + shift


def plus(step: Step, view: Any, other: Any) -> View:
    """A view and another view, a bias, a constant or None."""
    view, other = (view, other) if isinstance(view, View) else (other, view)
    if other is None or isinstance(other, View):
        return view if other is None else added(view, other)
    view = view.broadcast(np.broadcast_shapes(view.shape, _shape(other)))
    if isinstance(other, Parameter) and (kinds := _kinds(view, other)) is not None:
        step.use(other)
        table = Table(np.arange(kinds.max() + 1), other.deviation**2, other.slope**2)
        part = Part.drawn(table, max(own.channels for own in view.random_parts), True).scaled(1, other.mean)
        return added(view, View.of([part], 0, kinds, view.labels[2], NONE))
    if isinstance(other, Parameter) and other.deviation:
        raise Unreadable(f"shares the random entries of {other.leaf.name} between channels, or adds them to padding")
    if (shift := number_in(step.constant(other))) is None:
        raise Unreadable("adds a constant whose entries differ, so the channels or positions are not alike")
    return scaled(view, 1, shift)


def times(step: Step, view: View, other: Any) -> View:
    """By a gain, a constant that may differ between positions, or None."""
    if other is None:
        return view
    view = view.broadcast(np.broadcast_shapes(view.shape, _shape(other)))
    if isinstance(other, Parameter) and (gain := derivative(step, view, other)):
        return added(scaled(view, other.mean), gain)
    if (factor := number_in(constant := step.constant(other))) is not None:
        return scaled(view, factor)
    if (weights := _by_site(view, np.broadcast_to(constant.double().numpy(), view.shape))) is None:
        raise Unreadable("multiplies by a constant that differs between channels or rows, so those are not alike")
    parts = []
    for part, own in zip(view.random_parts, weights, strict=True):
        cause = part.why_not_gaussian or "its mean differs between positions" * bool(part.shift)
        parts.append(part.derived(Mix([Term(part.field(), np.arange(len(own))[:, None], own[:, None])]), cause))
    return View(tuple(parts), view.labels)


def derivative(step: Step, view: View, gain: Parameter) -> View | None:
    """What a trained factor for each channel of the view adds to its tangent kernel. None if it is no such factor."""
    if gain.deviation or not gain.slope or not all(part.wide for part in view.random_parts):
        return None
    if (kinds := _kinds(view, gain)) is None or (by_site := _by_site(view, kinds)) is None:
        return None
    step.use(gain)
    parts = []
    for part, own in zip(view.parts, by_site, strict=True):
        found = Part.drawn(Gain(part.field(), own, gain.slope**2), part.channels, True)
        line = Derivative(own, gain.slope * part.outer, gain.slope * part.shift)
        parts.append(replace(found, gains=(line,), gained=part.core()))
    return View(tuple(parts), view.labels)


def prelu(step: Step) -> View:
    view, slope = step.view, step.given["weight"]
    if (start := slope.mean if isinstance(slope, Parameter) else number_in(slope)) is None:
        raise Unreadable("has slopes that differ between channels")

    def leaky(positive: int, negative: float) -> View:
        def function(u: sp.Basic) -> sp.Basic:
            return positive * sp.Max(u, 0) + number(negative) * sp.Min(u, 0)

        return view.mapped(lambda part: composed([part], function, step.place))

    if isinstance(slope, Parameter) and (gain := derivative(step, leaky(0, 1), by_channel(slope, view))):
        return added(leaky(1, start), gain)
    step.constant(slope)
    return leaky(1, start)


def by_channel(value: Any, view: View) -> Any:
    """A vector, or None, for the second axis of the view."""
    shape = -1, *[1] * (len(view.shape) - 2)
    return (
        value.moved(lambda x: x.reshape(shape))
        if isinstance(value, Parameter)
        else value
        if value is None
        else value.reshape(shape)
    )


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(value.entries.shape if isinstance(value, Parameter) else torch.as_tensor(value).shape)


def _kinds(view: View, parameter: Parameter) -> Array | None:
    """The rank of each entry among those of its channel. None if one serves several channels, or padding."""
    if any(part.wide for part in view.random_parts) and not any(parameter.leaf.wide):
        return None
    channels, entries = view.labels[2], np.broadcast_to(parameter.entries.numpy(), view.shape)
    owners = np.full(parameter.leaf.value.numel(), NONE)
    owners[entries] = channels
    if (owners[entries] != channels).any() or (channels == NONE).any():
        return None
    order, ranks = np.argsort(owners, kind="stable"), np.empty_like(owners)
    ranks[order] = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return ranks[entries]


def _by_site(view: View, numbers: Array) -> list[Array] | None:
    """For each part, the number at each of its sites. None if it differs between a site's channels or rows."""
    found = []
    for index, part in enumerate(view.random_parts):
        own, table = view.labels[0] == index, np.zeros(part.base.sites, numbers.dtype)
        table[view.labels[1][own]] = numbers[own]
        if (table[view.labels[1][own]] != numbers[own]).any():
            return None
        found.append(table)
    return found
