"""Linear layers, convolutions and embeddings, each as weights and then a bias."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spherenets._support.types import Array
from spherenets.kernels.fields.field import Field, Reader
from spherenets.kernels.fields.linear import Mix, Term, Weighted
from spherenets.kernels.fields.sources import Tokens
from spherenets.networks.torch.graph import Unreadable
from spherenets.networks.torch.rules.data import indices_of
from spherenets.networks.torch.rules.entries import by_channel, plus, scaled
from spherenets.networks.torch.rules.parts import Part
from spherenets.networks.torch.rules.values import NONE, Parameter, Step, View
from spherenets.networks.torch.rules.weights import claimed, factors, grows, matrix_product, per_axis, weighted
from tensors.checks import reserve


def linear(step: Step) -> View:
    view, weights = factors(step.given["input"], step.given["weight"])
    return plus(step, matrix_product(step, view, weights.moved(lambda entries: entries.t())), step.given["bias"])


def matmul(step: Step) -> View:
    return matrix_product(step, *step.given.values())


def addmm(step: Step) -> View:
    bias, left, right, beta, alpha = step.given.values()
    return plus(step, scaled(matrix_product(step, left, right), alpha), scaled(bias, beta))


def convolution(step: Step) -> View:
    given, (view, weights) = step.given, factors(step.given["input"], step.given["weight"])
    window = np.array(weights.entries.shape[2:])
    if given["groups"] != 1 or len(view.shape) != len(window) + 2:
        raise Unreadable("has a rule only for a batch, and for one group of channels")
    strides, dilations = (per_axis(given[name], len(window)) for name in ("stride", "dilation"))
    spans = (window - 1) * dilations
    if isinstance(padding := given["padding"], str):
        margins = [(span // 2, span - span // 2) if padding == "same" else (0, 0) for span in spans]
    else:
        margins = [(margin, margin) for margin in per_axis(padding, len(window))]
    reserve(f"reading {step.place}", 6 * view.labels[0].size * window.prod() / np.prod(strides))

    def patches(labels: Array) -> Array:
        padded = np.pad(labels, [(0, 0), (0, 0), *margins], constant_values=NONE)
        windows = sliding_window_view(padded, tuple(spans + 1), tuple(range(2, labels.ndim)))
        steps = [slice(None, None, x) for x in (1, 1, *strides, *dilations)]
        chosen = np.moveaxis(windows[tuple(steps)], 1, len(window) + 1)
        return chosen.reshape(*chosen.shape[: len(window) + 1], -1)

    found = weighted(step, view.moved(patches), weights.moved(lambda entries: entries.flatten(1)))
    found = found.moved(lambda labels: np.moveaxis(labels, -1, 1))
    return plus(step, found, by_channel(given["bias"], found))


def embedding(step: Step) -> Any:
    table, tokens, padding = step.given["weight"], step.given["indices"], step.given["padding_idx"]
    if not isinstance(table, Parameter):
        raise Unreadable("looks up something other than a parameter")
    if step.given["scale_grad_by_freq"]:
        step.lose_tangent("scales its gradient by the batch")
    if not isinstance(tokens, View):  # a table of positions
        if (tokens == padding).any():
            raise Unreadable("looks up its padding at a fixed position")
        return table.moved(lambda entries: entries[tokens])
    entries, (reader, sites) = claimed(step, table), indices_of(step)
    checked = partial(_tokens, reader, len(entries))

    def layer(left_out: int, variance: float, rate: float) -> Field:
        return Weighted([Term.whole(Tokens(checked, sites, left_out))], variance, rate)

    field = layer(padding, table.deviation**2, table.slope**2)
    if padding >= 0 and table.leaf.value.reshape(-1)[entries[padding]].any():  # it was drawn again, but is not trained
        field = Mix([Term.whole(layer(NONE, table.deviation**2, 0)), Term.whole(layer(padding, 0, table.slope**2))])
    rows, site = np.divmod(np.arange(tokens.labels[0].size).reshape(*tokens.shape, 1), sites)
    part = Part.drawn(field, entries.shape[1], grows(table, entries[0]))
    return View.of([part], 0, site, np.arange(entries.shape[1]), rows)


def _tokens(reader: Reader, count: int, points: Array) -> Array:
    if (outside := (tokens := reader(points))[(tokens < 0) | (tokens >= count)]).size:
        raise ValueError(f"the points hold the token {outside[0]:g}, and the embedding has those from 0 to {count - 1}")
    return tokens
