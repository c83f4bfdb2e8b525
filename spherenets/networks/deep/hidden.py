"""Draws of a deep network's hidden layers."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.activations.facts.summary import Facts
from spherenets.kernels.fields.nonlinear import LARGEST, overflow_at
from spherenets.networks.gaussian import square_roots
from spherenets.networks.layers import Layer

BLOCK = 120_000  # values held at once, so that they stay in the cache
_TIE = 1e-14  # of the sum of a neuron's terms in size
See = Callable[[int, Array], Array]  # is shown each hidden layer's values, and hands them back


def overflow(layer: int) -> ValueError:
    return overflow_at(f"hidden layer {layer}")


def neurons(layer: Layer, factor: Array, count: int, number: int, generator: np.random.Generator) -> Array:
    """That many of the layer's neurons before the activation, in each of `count` networks."""
    if layer.is_gaussian:
        return normals(generator, count, number, factor.shape[1]) @ factor
    weighted = layer.weights.draw(generator, count, number, factor.shape[1] - 1) @ factor[:, :-1]
    return weighted + layer.biases.draw(generator, count, number, 1) * factor[:, -1:]


def activated(
    facts: Facts, layer: Layer, factor: Array, count: int, number: int, generator: np.random.Generator
) -> Array:
    """Those neurons after the activation. Signs can land exactly on a jump, and rounding must not pick a side."""
    found = neurons(layer, factor, count, number, generator)
    if (layer.weights.is_sign or layer.biases.is_sign) and facts.roughness:
        rounding = _TIE * np.abs(factor).sum(axis=1, keepdims=True)
        for kink in facts.kinks:
            found[np.abs(found - kink) <= rounding] = kink
    return facts.function(found)


def last_factors(
    sigma: Activation, layers: Sequence[Layer], first: Array, count: int, generator: np.random.Generator,
    reduce: bool = True, see: See = lambda layer, values: values,
) -> Array:  # fmt: skip
    """The last layer's factor, for `count` networks.

    A Gaussian layer depends on the Gram matrix alone. With `reduce` it gets a square root of that, which is smaller.
    """

    def drawn(layer: Layer, number: int) -> Array:
        if layer.weights.is_sign or layer.biases.is_sign:
            return activated(sigma.facts, layer, factor, count, number, generator)
        return sigma.function(neurons(layer, factor, count, number, generator))  # which needs no fact about it

    factor, points = first[None], first.shape[1]
    if reduce and layers[0].is_gaussian and len(first) > points:
        factor = square_roots(factor.mT @ factor)
    for index, (layer, above) in enumerate(pairwise(layers)):
        rows = max(BLOCK // (count * max(points, 0 if layer.is_gaussian else factor.shape[1])), points)
        parts = (
            see(index, drawn(layer, part.stop - part.start))
            for part in blocks(layer.width, rows if reduce else layer.width)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            if reduce and above.is_gaussian and layer.width >= points:
                gram = above.gain / layer.width * sum((part.mT @ part for part in parts), np.zeros(())) + above.bias_var
                size, factor = gram.max(), square_roots(gram)
            else:
                factor = above.factor(np.concatenate(list(parts), axis=1))
                size = np.abs(factor).max() ** 2
        if not size < LARGEST:
            raise overflow(index + 1)
    return factor


def draw_cost(layers: Sequence[Layer], first: Array) -> float:
    """Of one network's hidden layers, in about nanoseconds."""
    total, count, below = 0.0, first.shape[1], len(first)
    for layer in layers[:-1]:
        rank = min(below + 1, count) if layer.is_gaussian else below + 1
        drawing = 8 if layer.is_gaussian else layer.weights.cost
        total, below = total + 400 + layer.width * (drawing * rank + count * (5 + (rank + count) / 12)), layer.width
    return total
