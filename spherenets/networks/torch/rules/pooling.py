"""Averages and sums over positions, each as a fixed matrix along one axis after another."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from spherenets._support.types import Array
from spherenets.networks.torch.graph import Unreadable, shape_of
from spherenets.networks.torch.rules.sums import along
from spherenets.networks.torch.rules.values import Step, View
from spherenets.networks.torch.rules.weights import Products, per_axis, weighted


def _matrix(pool: Any, length: int, *options: Any) -> Array:
    """PyTorch itself says what its windows are."""
    return pool(torch.eye(length, dtype=torch.float64), *options).numpy().T


def average(step: Step) -> View:
    view, given, count = step.view, step.given, int(step.name[-2])
    windows = (
        per_axis(x, count) for x in (given["kernel_size"], given["stride"] or given["kernel_size"], given["padding"])
    )
    for axis, window in enumerate(zip(*windows, strict=True), -count):
        matrix = _matrix(
            functional.avg_pool1d, view.shape[axis], *window, given["ceil_mode"], given["count_include_pad"]
        )
        if divisor := given.get("divisor_override"):
            matrix = (matrix > 0) / (divisor if axis == -1 else 1)
        view = along(view, axis, matrix)
    return view


def adaptive_average(step: Step) -> View:
    view = step.view
    for axis in range(-int(step.name[-2]), 0):
        view = along(view, axis, _matrix(functional.adaptive_avg_pool1d, view.shape[axis], shape_of(step.node)[axis]))
    return view


def total(step: Step) -> View:
    """A sum or a mean."""
    view = step.first.view if isinstance(step.first, Products) else step.view
    axes = step.given.get("dim") or range(len(view.shape))
    factors = [1 / view.shape[axis] if step.name == "mean" else 1.0 for axis in axes]
    if isinstance(step.first, Products):
        entries = step.first.weights.entries.expand(view.shape).movedim(list(axes), list(range(-len(axes), 0)))
        entries = entries.reshape(-1, int(np.prod([view.shape[axis] for axis in axes])))
        if (entries != entries[0]).any():
            raise Unreadable("sums products with weights that differ along an axis that it keeps")
        lines = view.moved(lambda x: np.moveaxis(x, axes, range(-len(axes), 0)).reshape(entries.shape))
        view = weighted(step, lines, step.first.weights.moved(lambda _: entries[:1]).scaled(float(np.prod(factors))))
    else:
        for axis, factor in zip(axes, factors, strict=True):
            view = along(view, axis, np.full((1, view.shape[axis]), factor))
    return view.moved(lambda labels: labels.reshape(shape_of(step.node)))
