"""Draws of the output's covariance, with what is needed to tell which layer moved it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.method import Problem
from spherenets.distances.points import limit
from spherenets.networks.layers import Layer

_CALL, _PER_FEATURE = 4e5, 30  # guesses at the cost of a user's function, since effort never counts time


class Batch(NamedTuple):
    """`factors` is (count, rows, m): a row for each neuron of the last hidden layer, and last one for the output bias.

    `along` takes a matrix G for each draw. It returns, for each part of the network, the sum over the draws of
    <G, that part's term in C - K>. It is None where the hidden layers are one part.
    """

    factors: Array
    along: Callable[[Array], Array] | None = None


# From a budget, an estimate of the kernel's shift that no width removes, and of each part's weight in it
Staying = Callable[[float, np.random.Generator], tuple[Array, Array]]


@dataclass(frozen=True)
class Source:
    """The networks that are drawn. They may have other widths than the one that is asked about."""

    draw: Callable[[int, np.random.Generator], Batch]
    output: Layer  # with the fan-in of the draws
    width: int  # the narrowest hidden layer of the network that is asked about
    cost: float  # of one draw, in about nanoseconds
    held: int  # values that one draw holds
    parts: tuple[str, ...]  # of the hidden layers, in order
    narrowing: tuple[float, ...]  # for each part, its width in the draws over its true one
    falling_shift: bool  # whether E C - K has a term in 1 / width
    staying: Staying | None = None
    jump: float = 0.0  # at the true widths, the step by which one neuron moves a variance, where that is known


def feature_source(problem: Problem[Any], generator: np.random.Generator) -> Source:
    """For a network that is known through the draws of its last hidden layer."""
    gaussian, count, network = limit.gaussian(problem), problem.domain.count, problem.network
    draws, output = network.draws(limit.rows(problem), gaussian, generator), limit.output_layer(problem)

    def draw(size: int, rng: np.random.Generator) -> Batch:
        found = np.array([draws.factor(rng) for _ in range(size)])
        return Batch(np.concatenate([found, np.full((size, 1, count), math.sqrt(output.bias_var))], axis=1))

    return Source(
        draw,
        output._replace(fan_in=draws.width),
        min(network.hidden_widths, default=draws.width),
        _CALL + _PER_FEATURE * draws.width * count,
        draws.width * count,
        ("the hidden layers",),
        (1.0,),
        falling_shift=True,
    )
