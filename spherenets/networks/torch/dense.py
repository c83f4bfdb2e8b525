"""Fully connected layers in a graph: the last one, which makes the output a mixture, and a plain stack of them."""

import math
from typing import NamedTuple

import torch
from torch import fx

from spherenets._support.types import Array
from spherenets.networks.deep.stack import Stack
from spherenets.networks.laws import GAUSSIAN
from spherenets.networks.layers import Layer
from spherenets.networks.torch.elementwise import activation_at
from spherenets.networks.torch.graph import Unreadable, ancestors, arguments, name_of, shape_of, where
from spherenets.networks.torch.operands import PERMUTATIONS, RESHAPES, Operands

# The arguments that hold the input, the weights and the bias.
_LINEAR = {
    "linear": ("input", "weight", "bias"),
    "addmm": ("mat1", "mat2", "self"),
    "matmul": ("self", "other", ""),
    "mm": ("self", "mat2", ""),
    "mv": ("self", "vec", ""),
}
_KEEPING_ROWS = RESHAPES | PERMUTATIONS - {"flip", "roll"}  # the features must be in the order of the kernel's rows


class Dense(NamedTuple):
    """Up to a fixed shift, its output is that of `layer` on the last axis of `input`, after the `poolings`."""

    input: fx.Node
    layer: Layer
    poolings: tuple[fx.Node, ...]  # means and selections over other axes, which commute with the layer
    is_centred: bool
    parameters: tuple[str, ...]
    rates: tuple[float, float]  # the squared factors between its trainable parameters and its weights and biases


def last_layer(operands: Operands) -> Dense:
    if operands.graph.output.meta["val"].element_size() < 4:
        raise Unreadable("half precision rounds the last layer's law")
    return _dense(operands, *operands.source(operands.graph.output, _KEEPING_ROWS))


def _dense(operands: Operands, node: fx.Node, factor: float) -> Dense:
    poolings, bias, bias_factor = list[fx.Node](), None, factor
    while name_of(node) not in _LINEAR:
        if _pools(node):
            poolings.insert(0, node)
            below = node.all_input_nodes[0]
        elif bias is None and (parts := _with_bias(operands, node)):
            (below, bias), bias_factor = parts, factor
        else:
            raise Unreadable(f"the model ends in {where(node)}, and not in a linear layer")
        node, scale = operands.source(below, {"clone", "contiguous"})
        factor *= scale
    given, names = arguments(node), _LINEAR[name_of(node)]
    source, matrix, own = given[names[0]], given[names[1]], given.get(names[2])
    if own is not None:
        if bias is not None or (given.get("alpha", 1), given.get("beta", 1)) != (1, 1):
            raise Unreadable(f"{where(node)} has more than one bias")
        bias, bias_factor = own, factor
    weights, fan_in = operands.drawn(matrix), shape_of(source)[-1]
    if not weights or weights.mean or not weights.independent or len(shape_of(matrix)) > 2:
        raise Unreadable(f"the weights of {where(node)} are not shown to be independent and centred")
    width, biases = matrix.meta["val"].numel() // fan_in, None
    if bias is not None and bias not in operands.values:
        biases = operands.drawn(bias)
        if not (biases and biases.independent and _is_by_neuron(bias, matrix, width)):
            raise Unreadable(f"the biases of {where(node)} are not shown to be independent")
    if any(len(shape_of(matrix)) == 1 for _ in poolings):
        raise Unreadable(f"the model pools after {where(node)}, which has no axis of outputs")
    draws = [operands.draws[part] for part in (source, matrix, bias) if part is not None]
    if sum(map(len, draws)) > len(frozenset[int]().union(*draws)):
        raise Unreadable(f"the parameters of {where(node)} are tied to others")
    gain, bias_var = (
        (weights.deviation * factor) ** 2 * fan_in,
        (biases.deviation * bias_factor) ** 2 if biases else 0.0,
    )
    layer = Layer(width, fan_in, gain, bias_var, weights.law, biases.law if biases else GAUSSIAN)
    shifted = biases.mean if biases else bias is not None and operands.number(bias) != 0
    rates = _rate(operands, matrix, factor), 0.0 if bias is None else _rate(operands, bias, bias_factor)
    leaves = (operands.graph.leaves.get(operands.source(part)[0]) for part in (matrix, bias) if part is not None)
    return Dense(source, layer, tuple(poolings), not shifted, tuple(leaf.name for leaf in leaves if leaf), rates)


def _rate(operands: Operands, node: fx.Node, factor: float) -> float:
    """It is NaN if the node depends on a trainable parameter in another way than by a factor."""
    leaves = operands.graph.leaves
    while step := operands.passed_on(node):
        node, factor = step[0], factor * step[1]
    if node in leaves:
        return factor**2 * leaves[node].trainable
    return math.nan if any(leaves[part].trainable for part in ancestors(node) if part in leaves) else 0.0


def _pools(node: fx.Node) -> bool:
    if name_of(node) not in ("mean", "select", "slice") or (axes := arguments(node).get("dim")) in (None, []):
        return False
    count = len(shape_of(node.all_input_nodes[0]))
    return all(axis % count != count - 1 for axis in (axes if isinstance(axes, list | tuple) else [axes]))


def _with_bias(operands: Operands, node: fx.Node) -> tuple[fx.Node, fx.Node] | None:
    """The two terms of a sum, if the second is a parameter or is fixed, and the first is not broadcast."""
    if name_of(node) == "add" and arguments(node)["alpha"] == 1 and len(terms := node.all_input_nodes) == 2:
        for main, bias in (terms, terms[::-1]):
            if shape_of(main) == shape_of(node) and (bias in operands.values or operands.drawn(bias)):
                return main, bias
    return None


def _is_by_neuron(bias: fx.Node, matrix: fx.Node, width: int) -> bool:
    return bias.meta["val"].numel() == width and (width == 1 or shape_of(bias)[-1] == width)


class Plain(NamedTuple):
    stack: Stack
    rows: Array  # that its first layer takes
    rates: list[tuple[float, float]]  # as in `Dense`, for each layer


def plain_stack(operands: Operands) -> Plain | None:
    """The same law as fully connected layers with one activation, and their inputs, if the graph is no more."""
    layers, activations, count = list[Layer](), set(), len(operands.values[operands.graph.input])
    (node, factor), rates = operands.source(operands.graph.output), list[tuple[float, float]]()
    while True:
        try:
            dense = _dense(operands, node, factor)
        except Unreadable:
            return None
        if dense.poolings or not dense.is_centred or shape_of(dense.input) != (count, dense.layer.fan_in):
            return None
        if (rows := operands.values.get(dense.input)) is not None:
            break
        node, scale = operands.source(dense.input, RESHAPES)
        if shape_of(node) != shape_of(dense.input) or not (sigma := activation_at(node, operands.graph.leaves)):
            return None
        layers.insert(0, dense.layer._replace(gain=dense.layer.gain * scale**2))
        rates.insert(0, (dense.rates[0] * scale**2, dense.rates[1]))
        activations.add(sigma)
        node, factor = operands.source(next(x for x in node.all_input_nodes if x not in operands.values), RESHAPES)
        if shape_of(node) != shape_of(dense.input):
            return None
    if len(activations) != 1:
        return None
    return Plain(
        Stack(activations.pop(), (dense.layer, *layers)), rows.to(torch.float64).numpy(), [dense.rates, *rates]
    )
