"""A network at given inputs: its limit, and its layers if it has any. Each is found once for all the methods."""

import math
from itertools import pairwise
from typing import Any, cast

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.method import Problem
from spherenets.kernels.activation import paired_moments
from spherenets.networks.deep.angles import SAME_ANGLE, SMALL_ANGLE, small_angles
from spherenets.networks.deep.stack import Stack
from spherenets.networks.deep.variances import VarianceBounds
from spherenets.networks.domains import Points
from spherenets.networks.gaussian import eigen
from spherenets.networks.interface import Limit, offers
from spherenets.networks.layers import Layer

LEAST_VARIANCE = 1e-100  # its cube must not underflow
_RESOLVED_ANGLE = 1e-6  # below it, a cosine hardly differs from 1 in double precision
_MOST_MAGNIFICATION = 1e4  # of the kernel's rounding


def rows(problem: Problem[Any]) -> Any:
    return problem.shared(_rows)


def _rows(problem: Problem[Any]) -> Any:
    return problem.network.checked(cast(Points, problem.domain).rows)


def gaussian(problem: Problem[Any]) -> Limit:
    return problem.shared(_gaussian)


def _gaussian(problem: Problem[Any]) -> Limit:
    return Limit(kernels(problem)[-1]) if has_layers(problem) else problem.network.limit(rows(problem))


def covariance(problem: Problem[Any]) -> Array:
    return gaussian(problem).covariance


def principal(problem: Problem[Any]) -> tuple[Array, Array]:
    """The eigenvalues of the covariance, largest first, and its eigenvectors."""
    return problem.shared(_principal)


def _principal(problem: Problem[Any]) -> tuple[Array, Array]:
    return eigen(covariance(problem))


def scale(problem: Problem[Any]) -> float:
    """(E |G|^2)^(1/2)."""
    return math.sqrt(problem.network.outputs * np.trace(covariance(problem)))


def shift(problem: Problem[Any]) -> float:
    """At least W_2 between the true limit and the one that was computed.

    Entries within `error` of the deviations' products move the kernel by at most m^(1/2) times that share of its trace,
    in the nuclear norm, which bounds the squared distance between the two Gaussians (Powers and Stormer).
    """
    return math.sqrt(gaussian(problem).error * math.sqrt(problem.domain.count)) * scale(problem)


def output_layer(problem: Problem[Any]) -> Layer:
    return stack(problem).layers[-1] if has_layers(problem) else problem.network.output_layer


def twin(problem: Problem[Any]) -> Problem[Any]:
    """The problem with a Gaussian output layer. Features do not depend on the readouts, so those need none."""
    last = output_layer(problem)
    is_own = last.is_gaussian if has_layers(problem) else last.biases.is_gaussian
    return problem if is_own else problem.shared(_twin)


def _twin(problem: Problem[Any]) -> Problem[Any]:
    network = stack(problem) if has_layers(problem) else problem.network
    return Problem(network.with_gaussian_output(), Points(rows(problem)))


def has_layers(problem: Problem[Any]) -> bool:
    """What follows is for a problem that has."""
    return offers(problem.network, "stack") and stack(problem) is not None


def stack(problem: Problem[Any]) -> Stack:
    return problem.shared(_stack)


def _stack(problem: Problem[Any]) -> Stack:
    return problem.network.stack(problem.domain.dim)


def inputs(problem: Problem[Any]) -> Array:
    """F_0, such that the first layer has covariance F_0^T F_0."""
    return stack(problem).inputs(rows(problem))


def variance_bounds(problem: Problem[Any]) -> VarianceBounds:
    return problem.shared(_variance_bounds)


def _variance_bounds(problem: Problem[Any]) -> VarianceBounds:
    return VarianceBounds(stack(problem).activation.facts, stack(problem).layers, inputs(problem), kernels(problem))


def kernels(problem: Problem[Any]) -> list[Array]:
    """K_0..K_H."""
    return problem.shared(_kernels)


def _kernels(problem: Problem[Any]) -> list[Array]:
    found = stack(problem).kernels(rows(problem))
    _require_resolved(stack(problem), inputs(problem), found)
    return found


def _require_resolved(network: Stack, first: Array, kernels: list[Array]) -> None:
    """Refuse what double precision would round to a distance of zero."""
    for layer, kernel in enumerate(kernels):
        if kernel.max() < LEAST_VARIANCE and (kernel if layer else first).any():
            raise ValueError(f"the kernel underflows at layer {layer + 1}: raise weight_var or the points' scale")
    angles, roughness = small_angles(first, kernels[0]), network.activation.facts.roughness
    close = np.argwhere((angles > SAME_ANGLE) & (angles < (_RESOLVED_ANGLE if roughness else SMALL_ANGLE)))
    if len(close) and (roughness or _magnification(network, kernels, close[0, 0]) > _MOST_MAGNIFICATION):
        cause = f"an activation with {roughness}" if roughness else "a network that magnifies their difference so much"
        raise ValueError(
            f"points {close[0, 0]} and {close[0, 1]} are too nearly parallel for {cause}: make them equal, or move "
            "them apart"
        )


def _magnification(network: Stack, kernels: list[Array], point: int) -> float:
    """Of 1 - correlation, between that input and one very near it."""
    factor, gap = 1.0, 1e-7
    for layer, (below, above) in zip(network.layers[1:], pairwise(kernels), strict=True):
        same, near = paired_moments(network.activation, math.sqrt(below[point, point]), np.array([1, 1 - gap]))
        factor *= layer.gain * (same - near) / gap / (above[point, point] or 1.0)
    return factor
