"""Operations that only move, repeat or drop entries. They are run on the entries' indices."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from spherenets.activations.callables.operations import as_number
from spherenets.networks.torch.graph import Unreadable, shape_of
from spherenets.networks.torch.rules.values import NONE, Parameter, Step, View, pooled


def _run(step: Step, first: Any) -> Any:
    others = list(step.given.items())[1:]
    if any(isinstance(part, View | Parameter) for _, value in others for part in _listed(value)):
        raise Unreadable("chooses entries by the values of a tensor")
    return step.node.target(first, **dict(others))  # type: ignore[operator]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def move(step: Step) -> Any:
    """Of one tensor or, as in a concatenation, of a list."""
    if isinstance(parameter := step.first, Parameter) and "pad" not in step.name:
        return tree_map_only(torch.Tensor, lambda x: replace(parameter, entries=x), _run(step, parameter.entries))
    if not all(isinstance(value, View) for value in _listed(step.first)):
        raise Unreadable("joins or pads parameters or constants, and has a rule only for layers' outputs")
    if step.given.get("value"):
        raise Unreadable("pads random numbers with a constant other than 0")
    views = pooled(_listed(step.first))
    pool = np.hstack([np.full((4, 1), NONE, np.int32), *(view.labels.reshape(4, -1) for view in views)])
    pieces = torch.arange(1, pool.shape[1], dtype=torch.float64).split([view.labels[0].size for view in views])
    indices = [piece.reshape(view.shape) for piece, view in zip(pieces, views, strict=True)]
    found = _run(step, indices[0] if isinstance(step.first, View) else indices)
    return tree_map_only(torch.Tensor, lambda x: View(views[0].parts, pool[:, x.long().numpy()]).pruned(), found)


def reshape(step: Step) -> Any:
    """The shape is read from the graph, since a view of the indices may not be possible where one of the tensor is."""
    if step.given.get("dtype"):
        raise Unreadable("reads the bits of a tensor as another type")
    return step.first.moved(lambda entries: entries.reshape(shape_of(step.node)))


def expand(step: Step) -> Any:
    if isinstance(step.first, Parameter):
        return step.first.moved(lambda entries: entries.expand(shape_of(step.node)))
    return step.first.broadcast(shape_of(step.node))


def keep(step: Step) -> Any:
    return step.first


def cast(step: Step) -> Any:
    if (kind := step.node.meta["val"].dtype) not in (torch.float32, torch.float64):
        raise Unreadable(f"rounds random numbers to {kind}")
    if isinstance(view := step.first, View):
        parts = (replace(x, formula=as_number(x.formula)) if _is_condition(x) else x for x in view.parts)
        return View(tuple(parts), view.labels)
    return step.first


def _is_condition(part: Any) -> bool:
    return hasattr(part, "formula") and as_number(part.formula) is not part.formula


def detach(step: Step) -> Any:
    if isinstance(step.first, Parameter):
        return replace(step.first, slope=0.0)
    if not step.first.is_data:
        step.lose_tangent("cuts off a gradient")
    return step.first
