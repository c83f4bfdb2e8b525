"""Given all but its last layer, a network is linear in its readouts. This draws the rest, by either capability."""

from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.method import Problem
from spherenets.distances.mixture.mixtures import Mixture, deep_mixture, feature_mixture
from spherenets.distances.mixture.unseen import DeepWatch, Watch, is_steady, is_steep
from spherenets.distances.points import limit


def watch_for(problem: Problem[Any]) -> DeepWatch:
    """For a network with layers."""
    return DeepWatch(limit.variance_bounds(problem), problem.shared(_is_steady), problem.shared(has_steep_layer))


def has_steep_layer(problem: Problem[Any]) -> bool:
    return is_steep(limit.stack(problem).activation, limit.variance_bounds(problem).limits[:-1])


def _is_steady(problem: Problem[Any]) -> bool:
    return is_steady(limit.variance_bounds(problem), limit.kernels(problem)[-2])


def mixture_at(
    problem: Problem[Any], principal: tuple[Array, Array], generator: np.random.Generator, stretch: float = 1,
    by_neuron: bool = False,
) -> tuple[Mixture, Watch]:  # fmt: skip
    """That of the `limit.twin`. `stretch` is at least the squared norm of the map in `principal`.

    With `by_neuron`, its factors have a row for each neuron of the last hidden layer, and one for the output bias.
    """
    twin = limit.twin(problem)
    if limit.has_layers(problem):
        watch, stack = watch_for(twin), limit.stack(problem if by_neuron else twin)
        return deep_mixture(stack, limit.inputs(problem), principal, watch, stretch), watch
    gaussian, own = limit.gaussian(twin), limit.output_layer(twin)
    draws = problem.network.draws(limit.rows(problem), gaussian, generator)
    traces = len(gaussian.covariance) * (own.gain * problem.network.tails + own.bias_var)
    known = Watch(traces, float(np.trace(gaussian.covariance)), problem.shared(_is_calm))
    layer = limit.output_layer(problem) if by_neuron else own
    return feature_mixture(draws, layer, principal, known, stretch, by_neuron), known


def _is_calm(problem: Problem[Any]) -> bool:
    """Whether its graph has a rule for every operation, and no steep activation."""
    activations = getattr(problem.network, "activations", None)
    return activations is not None and not any(is_steep(*pair) for pair in activations)
