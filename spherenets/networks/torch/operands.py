"""What a graph's nodes are at given inputs: a fixed tensor, or a drawn parameter that is only moved and scaled."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_map_only

from spherenets.networks.torch.graph import Graph, arguments, name_of
from spherenets.networks.torch.initial import Drawn, Fixed

# Each entry of the result is one of the argument, and each is used once.
RESHAPES = {
    *("view", "reshape", "_unsafe_view", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as", "reshape_as"),
    *("clone", "contiguous", "detach", "alias", "lift_fresh_copy"),
}
PERMUTATIONS = {"t", "numpy_T", "mT", "transpose", "permute", "movedim", "swapaxes", "flip", "roll"}
_CASTS = ("to", "_to_copy", "type_as")


class Operands:
    """`values` holds each node that is the same in every module, and `draws` the random fills that each depends on."""

    def __init__(self, graph: Graph, inputs: torch.Tensor) -> None:
        self.graph = graph
        self.values: dict[fx.Node, Any] = {graph.input: inputs}
        self.draws: dict[fx.Node, frozenset[int]] = {}
        for node in graph.nodes:
            leaf, earlier = graph.leaves.get(node), node.all_input_nodes
            self.draws[node] = (
                leaf.origin.draws if leaf else frozenset[int]().union(*map(self.draws.__getitem__, earlier))
            )
            if leaf and isinstance(leaf.origin, Fixed):
                self.values[node] = leaf.value
            elif node.op != "placeholder" and not is_random(node) and all(part in self.values for part in earlier):
                self.values[node] = applied(node, self.values)

    def number(self, argument: Any) -> float | None:
        """The one number that fills it, if there is one."""
        if not isinstance(argument, fx.Node):
            return float(argument)
        if (value := self.values.get(argument)) is None or (value != value.reshape(-1)[0]).any():
            return None
        return float(value.reshape(-1)[0])

    def passed_on(self, node: fx.Node, moves: set[str] = RESHAPES | PERMUTATIONS) -> tuple[fx.Node, float] | None:
        """(x, c), if the node's entries are those of x times c, after one of the `moves` at most."""
        if node.op == "placeholder":
            return None
        name, given = name_of(node), list(arguments(node).values())
        if name in moves or ("dropout" in name and not is_random(node)):
            return given[0], 1.0
        if name in _CASTS and node.meta["val"].dtype in (torch.float32, torch.float64):
            return given[0], 1.0
        if name == "neg":
            return given[0], -1.0
        if name in ("mul", "div") and not arguments(node).get("rounding_mode"):
            for tensor, other in (given[:2], given[1::-1])[: 1 + (name == "mul")]:
                if (number := self.number(other)) and tensor.meta["val"].shape == node.meta["val"].shape:
                    return tensor, number if name == "mul" else 1 / number
        return None

    def source(self, node: fx.Node, moves: set[str] = RESHAPES | PERMUTATIONS) -> tuple[fx.Node, float]:
        """The same, through any number of such steps."""
        factor = 1.0
        while node not in self.values and (step := self.passed_on(node, moves)):
            node, factor = step[0], factor * step[1]
        return node, factor

    def drawn(self, node: fx.Node) -> Drawn | None:
        node, factor = self.source(node)
        if not isinstance(origin := getattr(self.graph.leaves.get(node), "origin", None), Drawn):
            return None
        mean = 0.0 if math.isclose(origin.mean, 0, abs_tol=1e-15 * origin.deviation) else origin.mean * factor
        return replace(origin, mean=mean, deviation=origin.deviation * abs(factor))


def is_random(node: fx.Node) -> bool:
    """Uninitialised memory counts."""
    name, given = name_of(node), arguments(node)
    if (
        given.get("train", given.get("training")) is False
        or given.get("p", given.get("dropout_p", given.get("dropout"))) == 0
    ):
        return False
    return "dropout" in name or "empty" in name or torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def applied(node: fx.Node, values: Any) -> Any:
    """The node's operation at copies of those values, since it may write to them."""
    args, kwargs = fx.node.map_arg(
        (node.args, node.kwargs), lambda x: tree_map_only(torch.Tensor, torch.clone, values[x])
    )
    return node.target(*args, **kwargs)  # type: ignore[operator]
