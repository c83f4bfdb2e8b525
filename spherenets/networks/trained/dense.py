"""Gradient descent on fully connected layers, for a batch of networks at once.

The first layer's inputs never change, so its weights are never updated: its values move by the inputs' Gram matrix.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.networks.layers import Layer
from spherenets.networks.trained.copies import Stop, Task
from spherenets.networks.trained.slopes import slope_of

Parameters = list[tuple[Array, Array]]  # each layer's weights (copies, inputs, width) and biases (copies, 1, width)
_CACHE = 350_000  # doubles that a batch may hold
_MOST_BATCH = 256
_CALLS = 25_000  # nanoseconds, for one layer's step of a batch


class DenseLearner:
    """`rates` are each layer's squared factors between its parameters and its weights and biases.

    The steps are taken in the type `real`, and what they give is in doubles.
    """

    def __init__(
        self, activation: Activation, layers: Sequence[Layer], rates: Sequence[tuple[float, float]], task: Task,
        real: type[np.floating] = np.float64,
    ) -> None:  # fmt: skip
        self.activation, self.layers, self.rates, self.task = activation, layers, rates, task
        self.real, self.precision, self.targets = real, float(np.finfo(real).eps), task.targets.astype(real)
        self.fitted, dim = len(task.targets), task.rows.shape[1]
        self.shapes = list(pairwise([dim, *(layer.width for layer in layers)]))
        self.held = sum(width * (2 * inputs + 4 * len(task.rows)) for inputs, width in self.shapes)
        busy = sum(width * (2 * inputs + 4 * self.fitted) for inputs, width in self.shapes) - 2 * dim * layers[0].width
        self.batch = min(max(_CACHE // busy, 1), _MOST_BATCH)
        # The first layer's kernel between all rows and the training rows is left @ right, or left alone.
        scaled = np.column_stack([task.rows, np.ones(len(task.rows))]) * np.sqrt(np.repeat(self.rates[0], [dim, 1]))
        own = scaled[: self.fitted].T
        self.right: Array | None
        self.left, self.right = (scaled, own) if 2 * len(own) < self.fitted else (scaled @ own, None)
        self.kernel_cost = (1 + layers[-1].width) * self._step_cost(len(task.rows)) / 2

    def cost(self, stops: Sequence[float]) -> float:
        rows = len(self.task.rows)
        drawing = sum(inputs * width * (6 + rows / 24) for inputs, width in self.shapes)
        return drawing + max(stops) * self._step_cost(self.fitted) + len(stops) * self._step_cost(rows) / 2

    def _step_cost(self, rows: int) -> float:
        each = 5 if self.activation.facts.homogeneity == 1 else 20
        shapes = [(self.left.shape[1] / 3, self.layers[0].width), *self.shapes[1:]]
        return sum(_CALLS / self.batch + width * (inputs * (0.6 + rows / 4) + rows * each) for inputs, width in shapes)

    def train(self, count: int, stops: Sequence[float], generator: np.random.Generator) -> Iterator[Stop]:
        return self.descend(self.drawn(count, generator), stops)

    def drawn(self, count: int, generator: np.random.Generator) -> Parameters:
        return [
            (
                layer.weights.draw(generator, count, width, inputs).mT.copy() * math.sqrt(layer.gain / layer.fan_in),
                layer.biases.draw(generator, count, 1, width) * math.sqrt(layer.bias_var),
            )
            for layer, (inputs, width) in zip(self.layers, self.shapes, strict=True)
        ]

    def descend(self, parameters: Parameters, stops: Sequence[float]) -> Iterator[Stop]:
        """The parameters above the first layer may be updated in place."""
        (weights, biases), real = parameters[0], self.real
        upper = [(own.astype(real, copy=False), bias.astype(real, copy=False)) for own, bias in parameters[1:]]
        start = self.task.rows @ weights + biases
        own_start, own_left = start[:, : self.fitted].astype(real), self.left[: self.fitted].astype(real)
        right = None if self.right is None else self.right.astype(real)
        moved = np.zeros((len(start), self.left.shape[1], start.shape[2]), real)
        changes = [np.empty_like(weights) for weights, _ in upper]
        for done, stop in pairwise([0, *map(int, stops)]):
            for _ in range(stop - done):
                pull = self._step(own_start - own_left @ moved, upper, changes)
                moved += pull if right is None else right @ pull
            first = start - self.left @ moved
            yield Stop(self._forward(first, upper)[0], partial(self._kernels, first, upper))

    def _forward(self, values: Array, upper: Parameters) -> tuple[Array, list[tuple[Array, Array]]]:
        """The outputs from the first layer's values, and each hidden layer before and after the activation."""
        hidden = []
        for weights, biases in upper:
            hidden.append((values, self.activation.facts.function(values)))
            values = hidden[-1][1] @ weights
            values += biases
        return values, hidden

    def _step(self, first: Array, upper: Parameters, changes: list[Array]) -> Array:
        """It returns `pace` times the gradient in the first layer's values."""
        (outputs, hidden), slope = self._forward(first, upper), slope_of(self.activation)
        pull = float(self.task.pace) * (outputs - self.targets)
        for index in reversed(range(len(upper))):
            (weights, biases), (before, after) = upper[index], hidden[index]
            weight_rate, bias_rate = map(float, self.rates[index + 1])
            below = pull * weights.mT if weights.shape[2] == 1 else pull @ weights.mT
            below *= slope(before, after)
            weights -= np.matmul(after.mT, pull if weight_rate == 1 else weight_rate * pull, out=changes[index])
            if bias_rate:
                biases -= np.full((1, self.fitted), bias_rate, self.real) @ pull
            pull = below
        return pull

    def _kernels(self, first: Array, upper: Parameters, count: int) -> Array:
        """Each layer adds the kernel of its inputs, times the Gram matrix of the output's gradients in its values."""
        few = [(weights[:count], biases[:count]) for weights, biases in upper]
        (outputs, hidden), slope = self._forward(first[:count], few), slope_of(self.activation)

        def gram(values: Array) -> Array:
            return values @ values[..., : self.fitted, :].mT

        inputs = [self.task.rows, *(after for _, after in hidden)]
        grams = [weight * gram(own) + bias for own, (weight, bias) in zip(inputs, self.rates, strict=True)]
        total, size = grams[-1].copy(), outputs.shape[2]
        for output in np.eye(size):
            gradient = output[None]
            for index in reversed(range(len(few))):
                gradient = gradient @ few[index][0].mT * slope(*hidden[index])
                total += grams[index] * gram(gradient) / size
        return total
