"""Steps that prepare the input, with nothing random in them. They are run at the points, once each row is shown to be
treated alone.
"""

import math
import re
from typing import Any

import numpy as np
import torch
from torch import fx
from torch.utils._pytree import tree_leaves, tree_map_only

from spherenets._support.types import Array
from spherenets.networks.torch.elementwise import is_elementwise
from spherenets.networks.torch.graph import Unreadable, ancestors
from spherenets.networks.torch.operands import applied
from spherenets.networks.torch.rules.values import NONE, Data, Ledger, Step, View

_BY_ENTRY = ("to", "_to_copy", "type_as", "masked_fill", "one_hot", "embedding", "floor_divide", "bucketize")
_ALONG_AXES = {
    *("mean", "sum", "var", "std", "var_mean", "std_mean", "norm", "linalg_vector_norm", "linalg_norm", "amax", "amin"),
    *(
        "max",
        "min",
        "median",
        "sort",
        "cumsum",
        "diff",
        "softmax",
        "log_softmax",
        "logsumexp",
        "cat",
        "concat",
        "stack",
    ),
}


def flat(points: Array) -> Array:
    return np.asarray(points, float).reshape(len(points), -1)


def as_view(reader: Any, shape: tuple[int, ...]) -> View:
    sites = math.prod(shape[1:])
    rows, site = np.divmod(np.arange(shape[0] * sites).reshape(shape), sites)
    return View.of([Data(reader, sites)], 0, site, 0, rows)


def prepared(step: Step) -> Any:
    """The value of a step whose tensors are all data or constants."""
    node, ledger = step.node, step.ledger
    for earlier in node.all_input_nodes:
        if not isinstance(value := ledger.values[earlier], View):
            ledger.constants[earlier] = step.constant(value)
    if not _treats_rows_alone(step):
        raise Unreadable("mixes the rows of the batch, or is not shown to treat each row alone")
    if isinstance(results := node.meta["val"], list | tuple):
        return [as_view(_Values(node, ledger, index), tuple(part.shape)) for index, part in enumerate(results)]
    return as_view(_Values(node, ledger, None), tuple(results.shape))


def indices_of(step: Step) -> Data:
    """The tokens of an embedding, with a site for each."""
    node, view = step.node.args[1], step.given["indices"]
    if not (isinstance(node, fx.Node) and view.is_data and _leads_with_rows(view)):
        raise Unreadable("takes tokens that are random, or that are not in one row for each input")
    return Data(_Values(node, step.ledger, None), math.prod(view.shape[1:]))


def _leads_with_rows(view: View) -> bool:
    """Whether slice r of the first axis holds row r alone, and the same sites as the others do."""
    if not view.shape:
        return False
    part, site, _, row = view.labels.reshape(4, view.shape[0], -1)
    own = (row == np.arange(len(row))[:, None]) | (row == NONE)
    return bool(len(row) > 1 and own.all() and (part == part[0]).all() and (site == site[0]).all())


def _treats_rows_alone(step: Step) -> bool:
    name, given, node = step.name, step.given, step.node
    views = [value for value in tree_leaves(given) if isinstance(value, View)]
    shape, axes = tuple(tree_leaves(node.meta["val"])[0].shape), len(views[0].shape)
    if not all(_leads_with_rows(view) and view.shape[:1] == shape[:1] for view in views):
        return False
    constants = [step.ledger.constants[x] for x in node.all_input_nodes if x in step.ledger.constants]
    alike = all((x == x[:1]).all() for x in constants if torch.is_tensor(x) and x.ndim >= axes)
    if name in ("one_hot", "embedding"):
        return len(views) == 1 and not isinstance(given.get("weight"), View)
    if name in _BY_ENTRY or is_elementwise(node) or torch.Tag.pointwise in node.target.tags:  # type: ignore[union-attr]
        return alike and all(len(view.shape) == len(shape) for view in views)
    if name in _ALONG_AXES:
        chosen = np.ravel(given["dim"] if given.get("dim") is not None else [])
        return alike and chosen.size > 0 and bool((chosen % (axes + (name == "stack"))).all())
    if len(views) > 1 or not isinstance(step.first, View):
        return False
    return axes > _last_axes(step, constants, axes)


def _last_axes(step: Step, constants: list[Any], axes: int) -> int:
    """On how many axes, from the last, it acts together. All of them, if that is not known."""
    name, given = step.name, step.given
    if found := re.fullmatch(r"(conv|(?:adaptive_)?(?:avg|max)_pool|upsample_\w+?)(\d)d", name):
        return int(found[2]) + (found[1] == "conv")
    if name == "linear" or (name in ("matmul", "mm") and constants[0].ndim <= 2):
        return 1
    if "normalized_shape" in given:
        return len(given["normalized_shape"])
    if name == "pad":
        return len(given["pad"]) // 2
    return axes - (name in ("group_norm", "instance_norm") or (name == "batch_norm" and not given["training"]))


class _Values:
    """Those of a node at any number of points, in double precision. The graph takes a fixed number at a time."""

    def __init__(self, node: fx.Node, ledger: Ledger, index: int | None) -> None:
        def is_data(own: fx.Node) -> bool:
            return own is node or any(isinstance(x, View) and x.is_data for x in tree_leaves(ledger.values[own]))

        self.input, *self.steps = filter(is_data, ancestors(node))
        self.constants = {
            x: ledger.constants.get(x, ledger.values[x]) for own in self.steps for x in own.all_input_nodes
        }
        self.node, self.index = node, index

    def __call__(self, points: Array) -> Array:
        shape, found = self.input.meta["val"].shape, []
        constants = {node: _doubled(value) for node, value in self.constants.items()}
        # A tensor that is neither data nor a constant gives only its shape or type, as in `type_as`.
        constants |= {x: torch.empty(x.meta["val"].shape) for x, own in constants.items() if hasattr(own, "moved")}
        for start in range(0, len(points), shape[0]):
            values = constants | {
                self.input: _doubled(torch.tensor(np.resize(points[start : start + shape[0]], shape)))
            }
            try:
                for node in self.steps:
                    values[node] = _doubled(applied(node, values))
            except (RuntimeError, IndexError) as error:
                raise ValueError(f"the model fails near row {start}: {error}") from None
            found.append(flat((values[self.node] if self.index is None else values[self.node][self.index]).numpy()))
        if not np.isfinite(result := np.concatenate(found)[: len(points)]).all():
            raise ValueError("the model makes a NaN or an infinity of one of the points, before its first layer")
        return result


def _doubled(value: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, value)
