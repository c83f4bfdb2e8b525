"""Draws of the output's covariance, with what is needed to tell which layer moved it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.method import Problem
from spherenets.distances.points import limit
from spherenets.networks.interface import Nested
from spherenets.networks.layers import Layer, with_bias

HIDDEN = "the hidden layers"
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
    cost: float  # of one draw, in about nanoseconds
    held: int  # values that one draw holds
    parts: tuple[str, ...]  # of the hidden layers, in order
    narrowing: tuple[float, ...]  # for each part, its width in the draws over its true one
    falling_shift: bool  # whether E C - K has a term in 1 / width
    staying: Staying | None = None
    jump: float = 0.0  # at the true widths, the step by which one neuron moves a variance, where that is known


def feature_source(problem: Problem[Any], generator: np.random.Generator) -> Source:
    """For a network that is known through the draws of its last hidden layer."""
    gaussian, count = limit.gaussian(problem), problem.domain.count
    draws, output = problem.network.draws(limit.rows(problem), gaussian, generator), limit.output_layer(problem)
    nested = draws.nested or Nested((HIDDEN,), lambda rng: [draws.factor(rng)])

    def draw(size: int, rng: np.random.Generator) -> Batch:
        with draws.batch():
            found = with_bias(np.array([nested.factors(rng) for _ in range(size)]), output.gain, output.bias_var)

        def along(weights: Array) -> Array:
            """Given the parts up to one, C has the mean of a network that shares just those."""
            up_to = np.einsum("npri,npri->p", found @ weights[:, None], found)
            return np.diff(up_to - np.vdot(weights.sum(axis=0), gaussian.covariance), prepend=0)

        return Batch(found[:, -1], along if draws.nested else None)

    values, parts = draws.width * count, len(nested.parts)

    return Source(
        draw,
        output._replace(fan_in=draws.width),
        (draws.cost or _CALL + _PER_FEATURE * values) * (1 + parts) / 2 + (parts - 1) * values * count / 12,
        values * parts,
        nested.parts,
        (1.0,) * parts,
        falling_shift=not gaussian.is_pilot,
    )
