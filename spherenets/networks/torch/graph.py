"""The exported graph of a model at one shape of inputs, with what is known of each of its tensors."""

import io
import logging
import operator
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from spherenets.networks.torch.building import in_one_line
from spherenets.networks.torch.initial import Origin, Unread, named_arguments
from spherenets.networks.torch.running import SOFTMAX, Runner
from spherenets.networks.torch.seeding import other_generators, seeded

_CHECKS = 3  # fresh modules on which the graph is compared with the forward pass
_ROUNDING = 100  # times the type's epsilon, of the largest output


class Unreadable(ValueError):
    """Something about the model is not established. The message names the cause."""


@dataclass(frozen=True, eq=False)
class Leaf:
    """A parameter, a buffer or a constant. `wide` says for each axis whether it grows with the width."""

    name: str
    value: torch.Tensor  # in one module
    origin: Origin
    trainable: bool
    wide: tuple[bool, ...]


def name_of(node: fx.Node) -> str:
    """As "add", for every overload and for the operation in place."""
    if node.op != "call_function":
        return node.op
    target: Any = node.target
    return getattr(target, "overloadpacket", target).__name__.rstrip("_")


def arguments(node: fx.Node) -> dict[str, Any]:
    if node.target is operator.getitem:
        return {"self": node.args[0], "index": node.args[1]}
    return named_arguments(node.target, node.args, node.kwargs)


def shape_of(node: fx.Node) -> tuple[int, ...]:
    return tuple(node.meta["val"].shape)


def where(node: fx.Node) -> str:
    """The operation and its layer, for a message."""
    path, kind = list(node.meta.get("nn_module_stack", {"": ("", "")}).values())[-1]
    return name_of(node) + f" in layer {path} ({str(kind).rpartition('.')[2]})" * bool(path)


def ancestors(last: fx.Node) -> list[fx.Node]:
    """The nodes on which it depends, in order, and itself."""
    needed = {last}
    for node in reversed(last.graph.nodes):
        if node in needed:
            needed.update(node.all_input_nodes)
    return [node for node in last.graph.nodes if node in needed]


class Graph:
    """`nodes` are those on which `output` depends, in order. A final softmax is cut off."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.builder = runner, (builder := runner.builder)
        if builder.irregular:
            raise Unreadable(builder.irregular)
        program = _exported(runner)
        self.output: fx.Node = program.graph.output_node().args[0][0]
        while runner.at_logits and name_of(self.output) in ("log", *SOFTMAX):
            self.output, last = self.output.all_input_nodes[0], name_of(self.output) != "log"
            if last:
                break
        _require_functional(program.graph)
        self.nodes = ancestors(self.output)
        self.leaves: dict[fx.Node, Leaf] = {}
        placeholders = program.graph.find_nodes(op="placeholder")
        for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
            if spec.target is None:
                self.input = node
            elif node in self.nodes:
                self.leaves[node] = self._leaf(node, spec.target, program.constants.get(spec.target))
        for node in self.nodes:
            if node.op != "placeholder" and not (hasattr(node.target, "overloadpacket") or name_of(node) == "getitem"):
                raise Unreadable(f"the graph has a part that is no plain operation: {node.name}")
            if _is_symbolic(node.meta.get("val")):
                raise Unreadable(f"{where(node)} gives a Python number or a shape that depends on the values")
        self._require_faithful()

    def _leaf(self, node: fx.Node, name: str, constant: Any) -> Leaf:
        builder = self.builder
        value = builder.tensors.get(name, constant)
        origin = builder.origins.get(name) or builder.recorder.origin(value)
        if name not in builder.tensors and origin.draws:
            raise Unreadable("the model keeps a random tensor that is no parameter, buffer or attribute")
        if isinstance(origin, Unread) and origin.before and all(_pads(user, value) for user in node.users):
            origin = origin.before
        wide = (builder.wide or {}).get(name, (False,) * value.ndim)
        return Leaf(name, value.detach(), origin, isinstance(value, nn.Parameter) and value.requires_grad, wide)

    def function(self, last: fx.Node) -> Callable[[nn.Module, torch.Tensor], torch.Tensor]:
        """The value of that node, from a fresh module and inputs of the graph's shape."""
        part, copies, nodes = fx.Graph(), dict[fx.Node, fx.Node](), ancestors(last)
        for node in nodes:
            copies[node] = part.node_copy(node, copies.__getitem__)
        part.output(copies[last])
        forward = fx.GraphModule(nn.Module(), part).forward

        def read(node: fx.Node, module: nn.Module, inputs: torch.Tensor) -> torch.Tensor:
            if node is self.input:
                return inputs.clone()
            leaf = self.leaves[node]
            return operator.attrgetter(leaf.name)(module) if leaf.name in self.builder.tensors else leaf.value.clone()

        placeholders = [node for node in nodes if node.op == "placeholder"]
        return lambda module, inputs: forward(*(read(node, module, inputs) for node in placeholders))

    def shared(self) -> list[Leaf]:
        """The leaves that depend on the same draw as another, as the layers of a deep copy do."""
        counts = Counter(draw for leaf in self.leaves.values() for draw in leaf.origin.draws)
        return [leaf for leaf in self.leaves.values() if any(counts[draw] > 1 for draw in leaf.origin.draws)]

    def _require_faithful(self) -> None:
        """Export does not see all that Python can do, so the graph must give the forward pass's values."""
        runner, function = self.runner, self.function(self.output)
        precision = torch.finfo(self.output.meta["val"].dtype).eps
        for seed in range(1, _CHECKS + 1):
            with runner.builder.fresh(seed) as module:
                expected = runner.values(module)
            with runner.builder.fresh(seed) as module:
                found = runner.by_row(function(module, runner.inputs))
            if not np.allclose(found, expected, 0, _ROUNDING * precision * np.abs(expected).max()):
                raise Unreadable("the model's forward pass gives other values than its exported graph")


def _exported(runner: Runner) -> Any:
    with seeded(0):
        untouched = other_generators()
    with runner.builder.fresh(0) as module:
        runner.values(module)
        if other_generators() != untouched:
            raise Unreadable("the forward pass draws from NumPy or Python, so its steps may vary")
    with runner.builder.fresh(0) as module, _quiet():
        try:
            return torch.export.export(module, (runner.inputs.clone(),), strict=False)
        except Exception as error:  # PyTorch has no common class for these
            raise Unreadable(f"torch.export cannot trace the model ({in_one_line(error)[:120]})") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """A failed export prints pages."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def _is_symbolic(value: Any) -> bool:
    numbers = value.shape if torch.is_tensor(value) else [value]
    return any(isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool) for number in numbers)


def _pads(user: fx.Node, table: torch.Tensor) -> bool:
    """Whether it is an embedding whose padding row is the table's only zero row."""
    zeros = (table == 0).reshape(len(table), -1).sum(dim=1) > table[0].numel() // 2
    return name_of(user) == "embedding" and zeros.nonzero().ravel().tolist() == [arguments(user)["padding_idx"]]


def _require_functional(graph: fx.Graph) -> None:
    """An operation in place can be read as any other, unless its memory is seen later by another way."""
    memory, stale = dict[fx.Node, fx.Node](), dict[fx.Node, fx.Node]()
    for node in graph.nodes:
        if writer := next((stale[earlier] for earlier in node.all_input_nodes if earlier in stale), None):
            raise Unreadable(f"{where(writer)} writes in place to a tensor that is used again")
        schema = getattr(node.target, "_schema", None)
        aliases = name_of(node) == "getitem" or "dropout" in name_of(node) or (schema and _has_alias(schema))
        memory[node] = memory[node.all_input_nodes[0]] if aliases and node.all_input_nodes else node
        if schema and schema.is_mutable and torch.Tag.inplace_view not in node.target.tags:
            stale |= {other: node for other in memory if memory[other] is memory[node] and other is not node}


def _has_alias(schema: Any) -> bool:
    return any(result.alias_info for result in schema.returns)
