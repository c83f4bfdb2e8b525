"""The limit of a deep network at given inputs, layer by layer."""

import math
from itertools import pairwise
from typing import Any, cast

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.covariance import paired_moments
from spherenets.distances.method import Problem
from spherenets.networks.deep.angles import SAME_ANGLE, SMALL_ANGLE, small_angles
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.deep.variances import VarianceBounds
from spherenets.networks.domains import Points, UnitSphere
from spherenets.networks.features.network import FeatureNetwork, GivenKernel
from spherenets.networks.gaussian import eigen
from spherenets.networks.layers import Layer

LEAST_VARIANCE = 1e-100  # its cube must not underflow
_RESOLVED_ANGLE = 1e-6  # below it, a cosine hardly differs from 1 in double precision
_MOST_MAGNIFICATION = 1e4  # of the kernel's rounding


def inputs(problem: Problem[DeepNetwork]) -> Array:
    """F_0, such that the first layer has covariance F_0^T F_0."""
    return problem.network._inputs(cast(Points, problem.domain).rows)


def layers(problem: Problem[DeepNetwork]) -> tuple[Layer, ...]:
    domain = problem.domain
    return problem.network._layers(domain.dim if isinstance(domain, UnitSphere) else problem.shared(_dim))


def _dim(problem: Problem[DeepNetwork]) -> int:
    return len(inputs(problem)) - 1


def kernels(problem: Problem[Any]) -> list[Array]:
    """K_0..K_H, or a FeatureNetwork's one kernel."""
    return problem.shared(_kernels)


def given_kernel(problem: Problem[FeatureNetwork]) -> GivenKernel:
    return problem.shared(_given_kernel)


def _given_kernel(problem: Problem[FeatureNetwork]) -> GivenKernel:
    return problem.network._kernel(cast(Points, problem.domain).rows)


def kernel_error(problem: Problem[Any]) -> float:
    """Of an entry of the kernel, relative to the deviations of its two inputs, beyond what doubles round."""
    return given_kernel(problem).error if isinstance(problem.network, FeatureNetwork) else 0.0


def variance_bounds(problem: Problem[DeepNetwork]) -> VarianceBounds:
    return problem.shared(_variance_bounds)


def _variance_bounds(problem: Problem[DeepNetwork]) -> VarianceBounds:
    return VarianceBounds(problem.network.activation.facts, layers(problem), inputs(problem), kernels(problem))


def principal(problem: Problem[Any]) -> tuple[Array, Array]:
    """The eigenvalues of K_H, largest first, and its eigenvectors."""
    return problem.shared(_principal)


def _principal(problem: Problem[DeepNetwork]) -> tuple[Array, Array]:
    return eigen(kernels(problem)[-1])


def scale(problem: Problem[Any]) -> float:
    """(E |G|^2)^(1/2)."""
    return math.sqrt(problem.network.outputs * np.trace(kernels(problem)[-1]))


def _kernels(problem: Problem[Any]) -> list[Array]:
    if isinstance(problem.network, FeatureNetwork):
        return [given_kernel(problem).matrix]
    found = problem.network._kernels(cast(Points, problem.domain).rows)
    _require_resolved(problem.network, inputs(problem), found)
    return found


def _require_resolved(network: DeepNetwork, first: Array, kernels: list[Array]) -> None:
    """Refuse what double precision would round to a distance of zero."""
    for layer, kernel in enumerate(kernels):
        if kernel.max() < LEAST_VARIANCE and (kernel if layer else first).any():
            raise ValueError(f"the kernel underflows at layer {layer + 1}: raise weight_var or the points' scale")
    angles, roughness = small_angles(first, kernels[0]), network.activation.facts.roughness
    close = np.argwhere((angles > SAME_ANGLE) & (angles < (_RESOLVED_ANGLE if roughness else SMALL_ANGLE)))
    if len(close) and (
        roughness or _magnification(network, len(first) - 1, kernels, close[0, 0]) > _MOST_MAGNIFICATION
    ):
        cause = f"an activation with {roughness}" if roughness else "a network that magnifies their difference so much"
        raise ValueError(
            f"points {close[0, 0]} and {close[0, 1]} are too nearly parallel for {cause}: make them equal, or move "
            "them apart"
        )


def _magnification(network: DeepNetwork, dim: int, kernels: list[Array], point: int) -> float:
    """Of 1 - correlation, between that input and one very near it."""
    factor, gap = 1.0, 1e-7
    for layer, (below, above) in zip(network._layers(dim)[1:], pairwise(kernels), strict=True):
        same, near = paired_moments(network.activation, math.sqrt(below[point, point]), np.array([1, 1 - gap]))
        factor *= layer.gain * (same - near) / gap / (above[point, point] or 1.0)
    return factor
