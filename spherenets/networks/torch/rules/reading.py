"""The walk through a graph, from the input to the fields that give its kernels."""

from typing import Any

import numpy as np
import torch
from torch import fx

from spherenets.kernels.blockwise import Kernels
from spherenets.kernels.fields.field import Field
from spherenets.kernels.fields.linear import Mix, Term
from spherenets.networks.torch.elementwise import constant_of, is_elementwise
from spherenets.networks.torch.graph import Graph, Leaf, Unreadable, arguments, name_of, shape_of, where
from spherenets.networks.torch.initial import Drawn, Unread
from spherenets.networks.torch.operands import applied, is_random
from spherenets.networks.torch.rules import data, entries, norms
from spherenets.networks.torch.rules.table import MOVES, RULES, why_no_rule
from spherenets.networks.torch.rules.values import NONE, Ledger, Parameter, Step, View
from spherenets.networks.torch.rules.weights import Products

_BY_SHAPE = ("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full")


class Recipe(Kernels):
    """A model's two kernels. Each output is Gaussian in the limit, with this `mean` and the `kernel` as covariance."""

    def __init__(self, output: Field, mean: float, why_no_tangent: str) -> None:
        super().__init__(output)
        self.mean, self._why_no_tangent = mean, why_no_tangent

    def require_tangent(self) -> None:
        if self._why_no_tangent:
            raise Unreadable(f"the model has no tangent kernel that we can read: {self._why_no_tangent}")
        super().require_tangent()


def recipe(graph: Graph) -> Recipe:
    if graph.runner.builder.wide is None:
        raise Unreadable("a wider model has other layers, so it is not known which axes grow with the width")
    ledger = Ledger()
    for node in graph.nodes:
        if node is graph.input:
            ledger.values[node] = data.as_view(data.flat, shape_of(node))
        elif node in graph.leaves:
            ledger.values[node] = _leaf(graph.leaves[node], ledger)
        else:
            try:
                ledger.values[node] = _value(node, ledger)
            except Unreadable as cause:
                raise Unreadable(f"{where(node)} {cause}") from None
    return Recipe(*_output(ledger.values[graph.output], shape_of(graph.input)[0]), ledger.why_no_tangent)


def _leaf(leaf: Leaf, ledger: Ledger) -> Any:
    """One whose law is not known stays a leaf, and is refused where it is used."""
    if isinstance(origin := leaf.origin, Unread):
        return leaf
    if isinstance(origin, Drawn):
        law = origin.mean, origin.deviation
    elif leaf.trainable and (start := constant_of(leaf)) is not None:
        law = start, 0.0
    else:
        if leaf.trainable:
            ledger.why_no_tangent = ledger.why_no_tangent or f"{leaf.name} is trained, and starts at fixed numbers"
        return leaf.value
    indices = torch.arange(leaf.value.numel(), dtype=torch.int32).reshape(leaf.value.shape)
    return Parameter(leaf, indices, *law, float(leaf.trainable))


def _value(node: fx.Node, ledger: Ledger) -> Any:
    name, values = name_of(node), {earlier: ledger.values[earlier] for earlier in node.all_input_nodes}
    step = Step(node, fx.node.map_arg(arguments(node), values.__getitem__), ledger)  # type: ignore[arg-type]
    if name == "getitem":
        return step.first[step.given["index"]]
    if name in _BY_SHAPE or (name.endswith("_as") and len(values) > 1):  # the last gives only its shape and type
        values[node.all_input_nodes[-1]] = _blank(node.all_input_nodes[-1])
    for leaf in values.values():
        if isinstance(leaf, Leaf) and isinstance(leaf.origin, Unread):
            raise Unreadable(f"takes {leaf.name}, whose law is not known: it {leaf.origin.reason}")
    rule = RULES.get(name, entries.elementwise if is_elementwise(node) else None)
    if is_random(node) and rule is not norms.dropout:
        raise Unreadable(f"has no rule{why_no_rule(name) or ': it draws random numbers'}")
    if rule is not norms.dropout and not any(map(_is_drawn, values.values())):
        if any(isinstance(value, View) for value in values.values()):
            return rule(step) if rule and _only_moves(step) else data.prepared(step)
        # What is left are constants, and parameters that start at a constant. Moving or scaling keeps those trained.
        trained = any(isinstance(value, Parameter) for value in values.values())
        follows = rule is entries.elementwise or (name in (*MOVES, "embedding") and "pad" not in name)
        if not (trained and follows) or isinstance(step.first, list):
            return _constant(step, values)
    if rule is None:
        raise Unreadable(f"has no rule{why_no_rule(name)}")
    return _constant(step, values) if (found := rule(step)) is None else found


def _constant(step: Step, values: dict[fx.Node, Any]) -> Any:
    return applied(step.node, {earlier: step.constant(value) for earlier, value in values.items()})


def _is_drawn(value: Any) -> bool:
    if isinstance(value, Parameter):
        return bool(value.deviation)
    return isinstance(value, Products) or (isinstance(value, View) and not value.is_data)


def _blank(node: fx.Node) -> torch.Tensor:
    return torch.zeros(shape_of(node), dtype=node.meta["val"].dtype)


def _only_moves(step: Step) -> bool:
    """Whether the labels of the data can follow the step, so that it need not be run."""
    if step.name in ("to", "_to_copy", "type_as"):
        return step.node.meta["val"].dtype in (torch.float32, torch.float64)
    return step.name in MOVES and isinstance(step.first, View) and not step.given.get("value")


def _output(view: Any, count: int) -> tuple[Field, float]:
    """Its field, with one site, and its mean."""
    if not isinstance(view, View) or view.is_data:
        raise Unreadable("the output is not a random function of the input")
    part, site, channel, row = view.labels.reshape(4, count, -1)
    if (row != np.arange(count)[:, None]).any():
        raise Unreadable("the model mixes the rows of the batch, or has an output that does not depend on its row")
    if len(view.parts) > 1 or (part == NONE).any() or np.ptp(site) or (channel != channel[0]).any():
        raise Unreadable("the outputs are not alike and independent: they come from different layers or positions")
    if len(set(channel[0])) < channel.shape[1]:
        raise Unreadable("the outputs are not alike and independent: one is repeated")
    if cause := (own := view.parts[0]).why_not_gaussian:
        raise Unreadable(f"the output is not Gaussian: {cause}")
    return Mix([Term(own.base, site[:1, :1], np.array([[own.outer]]))]), own.shift
