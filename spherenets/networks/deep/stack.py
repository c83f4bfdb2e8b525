"""Fully connected layers, each with its own law: their kernels, and draws of them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spherenets._support.threads import blocks, seeded_map, serial_blas
from spherenets._support.types import Array, Seed
from spherenets.activations.activation import Activation
from spherenets.kernels.activation import made_parallel
from spherenets.kernels.blockwise import Kernels
from spherenets.kernels.expectations import gaussian_moments
from spherenets.kernels.fields.field import Field
from spherenets.kernels.fields.linear import Mix, Term, Weighted
from spherenets.kernels.fields.nonlinear import Activated, require_finite
from spherenets.kernels.fields.sources import Patches, Table
from spherenets.networks.deep.angles import SAME_ANGLE, small_angles
from spherenets.networks.deep.hidden import BLOCK, LARGEST, See, last_factors, neurons, overflow
from spherenets.networks.interface import Limit, RandomNetwork, by_output
from spherenets.networks.laws import GAUSSIAN, Law
from spherenets.networks.layers import Layer
from tensors.checks import MEMORY_LIMIT, finite_array, reserve, whole_number

_SPARE_KERNELS = 12  # matrices that are held beside one for each layer


def most_points(depth: int) -> int:
    """How many inputs have kernels that fit into memory."""
    return math.isqrt(MEMORY_LIMIT // 8 // (depth + _SPARE_KERNELS))


@dataclass(frozen=True)
class Stack(RandomNetwork):
    """A network in which nothing is left to a default: `layers` holds the hidden layers, and then the output layer."""

    activation: Activation
    layers: tuple[Layer, ...]

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return tuple(layer.width for layer in self.layers[:-1])

    @property
    def depth(self) -> int:
        return len(self.layers) - 1

    @property
    def outputs(self) -> int:  # type: ignore[override]
        return self.layers[-1].width

    @property
    def readout_law(self) -> Law:
        return self.layers[-1].weights

    @property
    def is_gaussian(self) -> bool:
        return all(layer.is_gaussian for layer in self.layers)

    @property
    def is_plain(self) -> bool:
        """Whether all layers are Gaussian, with the same variances."""
        return self.is_gaussian and len({(layer.gain, layer.bias_var) for layer in self.layers}) == 1

    def stack(self, dim: int) -> Self:
        return self

    def with_gaussian_output(self) -> Self:
        """Its output weights are Gaussian, and it keeps its output bias only if that was."""
        *hidden, last = self.layers
        bias_var = last.bias_var * last.biases.is_gaussian
        return replace(self, layers=(*hidden, last._replace(weights=GAUSSIAN, biases=GAUSSIAN, bias_var=bias_var)))

    def inputs(self, points: Any) -> Array:
        """F_0, with a column for each point, such that the first layer has covariance F_0^T F_0."""
        rows, first = finite_array("points", points, "points, inputs"), self.layers[0]
        if np.abs(rows).max() * math.sqrt(first.gain) > math.sqrt(LARGEST):
            raise ValueError("the kernel overflows in the first layer: scale the points or weight_var down")
        return first.factor(rows.T)

    def limit(self, points: Any) -> Limit:
        return Limit(self.kernels(points)[-1])

    def kernels(self, points: Any) -> list[Array]:
        """K_0..K_H, where K_l = gain E sigma(Z) sigma(Z)^T + bias_var for Z ~ N(0, K_(l-1))."""
        first = self.inputs(points)
        count = len(first.T)
        reserve(f"{self.depth} kernels at {count:,} points", (self.depth + _SPARE_KERNELS) * count**2)
        with serial_blas():
            gram = first.T @ first
        return self.kernels_from(made_parallel(gram, small_angles(first, gram) <= SAME_ANGLE), 0)

    def kernels_from(self, kernel: Array, start: int) -> list[Array]:
        """K_start..K_H."""
        kernels = [kernel]
        for index, layer in enumerate(self.layers[start + 1 :], start + 1):
            require_finite(self.activation, math.sqrt(kernels[-1].max()), f"hidden layer {index}")
            with np.errstate(over="ignore", invalid="ignore"):
                kernels.append(layer.gain * gaussian_moments(self.activation, kernels[-1]) + layer.bias_var)
            if not np.abs(kernels[-1]).max() < LARGEST:
                raise overflow(index)
        return kernels

    def blockwise(self, parametrisation: str) -> Kernels:
        """The output's two kernels, for more points than those of all the layers would have room for."""
        field: Field = Patches(np.asarray)
        for index, layer in enumerate(self.layers):
            weight_rate, bias_rate = layer.rates(parametrisation)
            if index:
                field = Activated(field, self.activation, f"hidden layer {index}")
            count = layer.fan_in if index else 1  # the first layer's product is already a sum
            field = Weighted([Term.whole(field)], layer.gain / (layer.fan_in / count), weight_rate * count)
            if layer.bias_var:
                field = Mix([Term.whole(field), Term.whole(Table(np.zeros(1), layer.bias_var, bias_rate))])
        return Kernels(field, f"hidden layer {self.depth}")

    def factors(
        self, first: Array, count: int, generator: np.random.Generator, reduce: bool = True,
        see: See = lambda layer, values: values,
    ) -> Array:  # fmt: skip
        """For `count` networks, F such that an output has covariance F^T F given the hidden layers."""
        return last_factors(self.activation, self.layers, first, count, generator, reduce, see)

    def batch(self, points: int) -> int:
        """How many networks to draw at once."""
        return max(1, BLOCK // (max(self.hidden_widths) * points))

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None, reduce: bool = True) -> Array:
        """With `reduce`, a Gaussian layer is drawn from the Gram matrix of the one below, and not from weights."""
        first, size = self.inputs(points), whole_number("size", size, 1)
        count, widest, last = first.shape[1], max(self.hidden_widths), self.layers[-1]
        rank = min(widest, count) if self.is_gaussian else widest
        held = rank * 8 * count if reduce else 4 * widest * (max(widest, len(first)) + count)
        reserve(f"{size:,} networks of width {widest:,} at {count:,} points", 2 * size * count * self.outputs + held)

        def draw(batch: slice, generator: np.random.Generator) -> Array:
            factor = self.factors(first, batch.stop - batch.start, generator, reduce)
            if last.is_gaussian:
                return generator.standard_normal((len(factor), self.outputs, factor.shape[1])) @ factor
            return neurons(last, factor, len(factor), self.outputs, generator)

        return by_output(np.concatenate(seeded_map(draw, blocks(size, self.batch(count) if reduce else 1), rng)))
