"""The law of each layer of a deep network, and the usual initialisations."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spherenets._support.types import Array
from spherenets.networks.laws import GAUSSIAN, TRUNCATED, UNIFORM, Law
from tensors.checks import unmasked

Entry = TypeVar("Entry")
NO_BIAS = "none"  # in place of a law's name
STANDARD, NTK = PARAMETRISATIONS = "standard", "ntk"
_CHARACTERISTIC_COST = 5  # in draws of the law


class Layer(NamedTuple):
    """`width` neurons. A weight has variance gain / fan_in. A law of variance 0 counts as Gaussian."""

    width: int
    fan_in: int
    gain: float
    bias_var: float
    weights: Law
    biases: Law

    @property
    def is_gaussian(self) -> bool:
        return self.weights.is_gaussian and self.biases.is_gaussian

    def rates(self, parametrisation: str) -> tuple[float, float]:
        """The squared factors between a parameter and its weight, and between a parameter and its bias.

        In the standard parametrisation they are the parameters. In the other, the parameters have variance 1. A bias of
        variance 0 is no parameter.
        """
        if parametrisation == NTK:
            return self.gain / self.fan_in, self.bias_var
        return 1.0, float(self.bias_var > 0)

    def factor(self, values: Array) -> Array:
        """F, from the inputs' values, such that a neuron is (its standardised weights, then its bias) @ F."""
        return with_bias(values, self.gain / self.fan_in, self.bias_var)

    def characteristic(self, angles: Array) -> Array:
        """E cos(p . angles) for a neuron's standardised parameters p. The second axis runs over the rows of F."""
        return np.prod(self.weights.characteristic(angles[:, :-1]), axis=1) * self.biases.characteristic(angles[:, -1])

    @property
    def characteristic_cost(self) -> float:
        """Of one value, in about nanoseconds."""
        return self.fan_in * _CHARACTERISTIC_COST * self.weights.cost


def with_bias(values: Array, weight_variance: float, bias_var: float) -> Array:
    bias = np.full((*values.shape[:-2], 1, values.shape[-1]), math.sqrt(bias_var))
    return np.concatenate([values * math.sqrt(weight_variance), bias], axis=-2)


class Init(NamedTuple):
    """`gain` and `bias_var` take the fan-in and the fan-out."""

    weights: Law
    gain: Callable[[int, int], float]
    biases: Law = GAUSSIAN
    bias_var: Callable[[int, int], float] = lambda fan_in, fan_out: 0.0


INITS = {
    "pytorch": Init(UNIFORM, lambda fan_in, fan_out: 1 / 3, UNIFORM, lambda fan_in, fan_out: 1 / (3 * fan_in)),
    "he": Init(GAUSSIAN, lambda fan_in, fan_out: 2.0),
    "glorot": Init(UNIFORM, lambda fan_in, fan_out: 2 * fan_in / (fan_in + fan_out)),
    "lecun": Init(TRUNCATED, lambda fan_in, fan_out: 1.0),
}


def by_layer(name: str, value: Any, count: int, read: Callable[[Any], Entry]) -> Entry | tuple[Entry, ...] | None:
    """One entry for all layers, one for each, or None."""
    if not isinstance(value, list | tuple | np.ndarray):
        return None if value is None else read(value)
    if len(entries := np.ravel(np.array(unmasked(name, value), object))) != count:
        raise ValueError(
            f"{name} has {len(entries)} entries, and needs one for each of the {count} layers, the output layer "
            "included, or a single one for all"
        )
    return tuple(map(read, entries))
