"""Training the last layer alone. Given the hidden layers it is linear, so any number of steps has a closed form."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.networks.deep.hidden import BLOCK, draw_cost, neurons
from spherenets.networks.interface import offers
from spherenets.networks.layers import Layer, with_bias
from spherenets.networks.trained.copies import BLOW_UP, Stop, Task
from spherenets.networks.trained.linearised import closed_form_cost, under_fixed_kernels
from spherenets.networks.trained.prediction import gains

_MOST_BATCH = 256


class Readout(NamedTuple):
    """A last layer, and the squared factors between its parameters and its weights and biases."""

    layer: Layer
    weight_rate: float
    bias_rate: float
    offset: float = 0.0  # the mean of its output

    def tangent(self, kernel: Array) -> Array:
        """From the covariance of an output, in the limit or given the hidden layers."""
        if not self.layer.gain:
            raise ValueError('layers="last" needs a last layer whose weights have a variance above 0')
        products = (kernel - self.layer.bias_var) * (self.layer.fan_in / self.layer.gain)
        return self.weight_rate * products + self.bias_rate


class ReadoutLearner:
    """`network` has layers, or else draws of its features, at its own form of the task's `rows`."""

    kernel_cost = 0.0

    def __init__(self, network: Any, rows: Array, readout: Readout, task: Task, precision: float) -> None:
        self.readout, self.task, self.precision, self.fitted = readout, task, precision, len(task.targets)
        self.factors, self._drawing = _factors(network, rows, readout.layer)
        self.held = len(rows) * (2 * max(network.hidden_widths) + 6 * len(rows))
        self.batch = min(math.ceil(4 * BLOCK / self.held), _MOST_BATCH)

    def cost(self, stops: Sequence[float]) -> float:
        return self._drawing + closed_form_cost(self.task, len(stops))

    def train(self, count: int, stops: Sequence[float], generator: np.random.Generator) -> Iterator[Stop]:
        factors, last = self.factors(count, generator), self.readout.layer
        start = neurons(last, factors, count, last.width, generator).mT + self.readout.offset
        return under_fixed_kernels(start, self._across(factors), self.task, stops)

    @np.errstate(all="ignore")
    def given_features(self, count: int, steps: float, generator: np.random.Generator) -> tuple[Array, Array, Array]:
        """With a Gaussian last layer, output c at the points is then N(means[:, c], F^T F).

        It returns the means, the factors F, and whether each copy diverges: its top mode's square has grown tenfold.
        """
        factors = self.factors(count, generator)
        across = self._across(factors)
        values, vectors = np.linalg.eigh(across[:, : self.fitted])
        gain = gains(across[:, self.fitted :], values, vectors, self.task.pace, steps)
        growth = np.abs(1 - self.task.pace * values[:, -1]) ** (2.0 * steps)
        remaining = factors[..., self.fitted :] - factors[..., : self.fitted] @ gain.mT
        means = self.readout.offset + gain @ (self.task.targets - self.readout.offset)
        return means, remaining, ~(growth <= BLOW_UP)

    def _across(self, factors: Array) -> Array:
        """Each copy's own T(rows, X)."""
        return self.readout.tangent(factors.mT @ factors[..., : self.fitted])


def _factors(network: Any, rows: Array, last: Layer) -> tuple[Callable[[int, np.random.Generator], Array], float]:
    """Draws of F, with the covariance F^T F of an output given the hidden layers, and the cost of one."""
    if offers(network, "stack") and (stack := network.stack(rows.shape[1])):
        first = stack.inputs(rows)
        return lambda count, generator: stack.factors(first, count, generator), draw_cost(stack.layers, first)
    draws = network.draws(rows, None, None)

    def factors(count: int, generator: np.random.Generator) -> Array:
        return with_bias(np.array([draws.factor(generator) for _ in range(count)]), last.gain, last.bias_var)

    return factors, draws.cost or 1e5 + 100 * draws.width * len(rows)
