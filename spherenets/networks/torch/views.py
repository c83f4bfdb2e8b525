"""A model at given inputs, as the distances see it. Each view offers what could be established, and no more."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch

from spherenets._support.types import Array, Seed
from spherenets.activations.activation import Activation
from spherenets.networks.deep.stack import Stack
from spherenets.networks.interface import FeatureDraws, Limit, LinearLastLayer, Nested, RandomNetwork, by_output
from spherenets.networks.laws import GAUSSIAN, Law
from spherenets.networks.layers import Layer
from spherenets.networks.torch.parts import Parts, copy_part
from spherenets.networks.torch.running import Runner, finite
from spherenets.networks.torch.seeding import borrowed, next_seed
from tensors.checks import as_generator


@dataclass(frozen=True)
class Layered(Stack):
    """A plain multilayer perceptron."""

    notes: tuple[str, ...] = ()

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.notes


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampled(RandomNetwork):
    """Known through its outputs. `cost` is that of a draw, and `mean_square` is at least E |X - c|^2.

    Here c is the mean of the Gaussian, or any constant if that has the network's own moments.
    """

    runner: Runner
    gaussian: Limit
    cost: float
    mean_square: float
    outputs: int = 1  # that are alike and independent in the limit; all others count as points
    why_no_tails: str = ""
    why_no_last_layer: str = ""
    notes: tuple[str, ...] = ()

    def limit(self, points: Any) -> Limit:
        return self.gaussian

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        return by_output(self.runner.sample(size, as_generator(rng)).reshape(size, -1, self.outputs).mT)

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return (self.runner.builder.width,)

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.notes


@dataclass(frozen=True, eq=False, kw_only=True)
class Headed(LinearLastLayer, Sampled):
    """It ends in `layer`, up to a fixed shift that its Gaussian shares.

    `activations` holds each activation with its inputs' variances, if the graph has a rule for every operation.
    """

    layer: Layer
    last_hidden: Callable[[torch.nn.Module], torch.Tensor]
    feature_norms: Array
    activations: list[tuple[Activation, Array]] | None = None
    parts: Parts = field(default_factory=dict)

    sample = Sampled.sample  # the module itself has the last layer's gain, bias and shift

    def features(self, points: Any, rng: np.random.Generator) -> Array:
        with self.runner.builder.fresh(next_seed(rng)) as module:
            return self._features_of(module)

    def _features_of(self, module: torch.nn.Module) -> Array:
        return finite(self.last_hidden(module).reshape(-1, self.layer.fan_in))

    def draws(self, points: Any, limit: Limit | None, rng: np.random.Generator) -> FeatureDraws:
        width, nested = self.layer.fan_in, Nested(tuple(self.parts), self._nested) if self.parts else None
        root = math.sqrt(width)
        return FeatureDraws(width, lambda rng: self.features(points, rng).T / root, self.cost, borrowed, nested)

    def _nested(self, rng: np.random.Generator) -> list[Array]:
        """A second module takes over the parts of the first, one after another."""
        with self.runner.builder.fresh(next_seed(rng)) as own:
            found = [self._features_of(own)]
        with self.runner.builder.fresh(next_seed(rng)) as other:
            for names in list(self.parts.values())[:-1]:
                copy_part(names, own, other)
                found.insert(-1, self._features_of(other).copy())
        return [features.T / math.sqrt(self.layer.fan_in) for features in found]

    def with_gaussian_output(self) -> Self:
        lost = self.layer.bias_var * (not self.layer.biases.is_gaussian)
        layer = self.layer._replace(weights=GAUSSIAN, biases=GAUSSIAN, bias_var=self.layer.bias_var - lost)
        return replace(self, layer=layer, gaussian=self.gaussian._replace(covariance=self.gaussian.covariance - lost))

    @property
    def output_layer(self) -> Layer:
        return self.layer

    @property
    def tails(self) -> Array:
        return self.feature_norms

    @property
    def readout_law(self) -> Law:
        return self.layer.weights
