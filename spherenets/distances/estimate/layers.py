"""Draws of fully connected layers, at a width that suits the estimate whatever the true one is.

Each hidden layer's term is proportional to 1 / its width. Wider draws would hide the kernel's shift in their noise, and
narrower ones would carry higher orders.
"""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.quadrature import normal_rule
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.activations.expansions.quadrature import panels_for, reach_of
from spherenets.distances.estimate.slopes import Slope, slope_at
from spherenets.distances.estimate.sources import Batch, Source
from spherenets.distances.method import Problem
from spherenets.distances.points import limit
from spherenets.networks.deep.hidden import BLOCK, draw_cost
from spherenets.networks.deep.stack import Stack
from spherenets.networks.gaussian import square_roots
from spherenets.networks.laws import GAUSSIAN
from spherenets.networks.layers import Layer
from tensors.checks import reserve

_SPREAD = 0.05  # the relative variance of C_ii that the draws aim at
_NARROWEST, _WIDEST = 48, 1024  # of the narrowest layer that is drawn
_MOST_RATIO = 8  # between two layers that are drawn
_COUPLING_COST = 6  # of a value that is made from a normal, in draws of its law


def layer_source(problem: Problem[Any]) -> Source:
    stack, first, kernels = limit.stack(problem), limit.inputs(problem), limit.kernels(problem)
    widths, count = np.array(stack.hidden_widths, dtype=float), problem.domain.count
    reserve(f"the slopes of {stack.depth} kernels at {count:,} points", (3 * stack.depth + 48) * count**2)
    inner = zip(stack.layers[2:], kernels[1:], strict=False)
    slopes = [slope_at(stack.activation, layer.gain, kernel) for layer, kernel in inner]
    spread, jump = _at_one_point(stack, kernels, slopes)
    narrowest = min(max(widths.min() * spread / _SPREAD, _NARROWEST), _WIDEST)
    drawn = _with_widths(stack, np.rint(narrowest * np.minimum(widths / widths.min(), _MOST_RATIO)))
    odd = [index for index, layer in enumerate(stack.layers[:-1]) if not _is_normal(index, layer)]
    return Source(
        partial(_draw, drawn, first, kernels, slopes),
        drawn.layers[-1],
        draw_cost(drawn.layers, first) + sum(drawn.hidden_widths) * count * (4 + count / 25),
        sum(drawn.hidden_widths) * count + _weights_held(drawn, len(first)),
        tuple(f"hidden layer {number}" for number in range(1, stack.depth + 1)),
        tuple(drawn.hidden_widths / widths),
        falling_shift=stack.depth > 1,
        staying=partial(_staying, stack, first, kernels, slopes, odd) if odd else None,
        jump=jump,
    )


def _is_normal(index: int, layer: Layer) -> bool:
    """Whether its neurons are Gaussian once the layer below is infinitely wide."""
    return layer.biases.is_gaussian if index else layer.is_gaussian


def _weights_held(stack: Stack, inputs: int) -> int:
    below = (inputs, *stack.hidden_widths)
    return max(own.width * fan_in * (not own.is_gaussian) for own, fan_in in zip(stack.layers, below, strict=True))


def _with_widths(stack: Stack, widths: Array) -> Stack:
    """Every gain and every bias stays as it is, and so do the kernels."""
    sizes = pairwise([stack.layers[0].fan_in, *map(int, widths), stack.outputs])
    layers = (layer._replace(fan_in=a, width=b) for layer, (a, b) in zip(stack.layers, sizes, strict=True))
    return replace(stack, layers=tuple(layers))


def _at_one_point(stack: Stack, kernels: list[Array], slopes: list[Slope]) -> tuple[float, float]:
    """By quadrature, at the point of largest variance: Var(C) / K^2, and the largest typical step of one neuron.

    A neuron that adds Y to its layer's variance K takes steps of E |Y - E Y|^3 / (K Var Y). Draws could miss those.
    """
    point, facts, variance, jump = int(np.argmax(np.diag(kernels[-1]))), stack.activation.facts, 0.0, 0.0
    for index, (layer, above) in enumerate(pairwise(stack.layers)):
        deviation, own = math.sqrt(kernels[index][point, point]), kernels[index + 1][point, point] or 1.0
        edges = panels_for(facts, np.array([deviation])).edges / (deviation or 1)
        nodes, weights = normal_rule(reach_of(facts, deviation), 0.5, edges)
        added = above.gain * facts.function(deviation * nodes) ** 2 / own
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = np.abs(added - weights @ added)
            second, third = np.nan_to_num([weights @ gaps**2, weights @ gaps**3], nan=1e300, posinf=1e300)
        if index:
            growth = 2 * slopes[index - 1].by_variance[point, point] * deviation**2 / own
            variance = min(variance * growth**2, 1e100)
        variance, jump = variance + second / layer.width, max(jump, third / (second or 1) / layer.width)
    return variance, jump


def _draw(
    stack: Stack, first: Array, kernels: list[Array], slopes: list[Slope], count: int, generator: np.random.Generator
) -> Batch:
    seen = defaultdict[int, list[Array]](list)

    def keep(index: int, values: Array) -> Array:
        seen[index].append(values)
        return values

    stack.factors(first, count, generator, see=keep)
    factors = [above.factor(np.concatenate(seen[index], axis=1)) for index, above in enumerate(stack.layers[1:])]

    def along(weights: Array) -> Array:
        """Given the layers up to l, the mean of C - K is C_l - K_l carried up by the slopes."""
        up_to = np.zeros(stack.depth + 1)
        for index in range(stack.depth, 0, -1):
            own = factors[index - 1]
            up_to[index] = np.vdot(own @ weights, own) - np.vdot(weights.sum(axis=0), kernels[index])
            weights = slopes[index - 2].backward(weights) if index > 1 else weights
        return np.diff(up_to)

    return Batch(factors[-1], along if stack.depth > 1 else None)


def _staying(
    stack: Stack, first: Array, kernels: list[Array], slopes: list[Slope], odd: list[int], budget: float,
    generator: np.random.Generator,
) -> tuple[Array, Array]:  # fmt: skip
    """The shifts that the `odd` layers make, carried up to the output, and each one's inner product with their sum."""
    made, shift = dict[int, Array](), np.zeros_like(kernels[0])
    for index, layer in enumerate(stack.layers[:-1]):
        if index:
            shift = slopes[index - 1].forward(shift)
        if index in odd:
            factor, own = first, layer
            if index:
                below = square_roots((kernels[index] - layer.bias_var)[None])[0]
                factor = np.vstack([below, np.full(len(shift), math.sqrt(layer.bias_var))])
                own = layer._replace(weights=GAUSSIAN)
            made[index] = stack.layers[index + 1].gain * _gap(stack, own, factor, budget / len(odd), generator)
            shift = shift + made[index]
    parts, weights = np.zeros(stack.depth), shift / (np.abs(shift).max() or 1)
    for index in range(stack.depth - 1, -1, -1):
        parts[index] = np.vdot(weights, made[index]) if index in made else 0
        weights = slopes[index - 1].backward(weights) if index else weights
    return shift, parts


def _gap(stack: Stack, layer: Layer, factor: Array, budget: float, generator: np.random.Generator) -> Array:
    """E sigma sigma^T for the layer's own laws, less that for normal ones. Both come from the same normals."""
    rows, count = factor.shape
    cost = _COUPLING_COST * (layer.weights.cost * (rows - 1) + layer.biases.cost) + count * (20 + (rows + count) / 10)
    total, size = np.zeros((count, count)), max(int(budget / cost), _NARROWEST)
    for part in blocks(size, max(BLOCK // max(rows, count), _NARROWEST)):
        plain = normals(generator, part.stop - part.start, rows)
        own = np.hstack([layer.weights.from_normals(plain[:, :-1]), layer.biases.from_normals(plain[:, -1:])])
        true, normal = stack.activation.function(own @ factor), stack.activation.function(plain @ factor)
        total += true.T @ true - normal.T @ normal
    return total / size
