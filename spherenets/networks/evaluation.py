"""Values of two-layer networks with given weights."""

import math
from typing import Any

import numpy as np

from spherenets._support.checks import finite_array, reserve
from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array
from spherenets.activations.activation import Activation, ActivationLike, as_activation
from spherenets.networks._fused import POINT_BLOCK, fused_loop, readout_loop

_FUSED_DIM = 8  # above it the dot products go to BLAS, a tile at a time
_NEURON_BLOCK = 1024
_TILE_POINTS = 64
_TASK_POINTS = 4096
_TASK_SIZE = 2_000_000  # neurons x points that make a thread worth waking


def evaluate(activation: ActivationLike, weights: Any, readout: Any, points: Any, bias: Any = None) -> Array:
    """X(x) = k^(-1/2) sum_i a_i sigma(w_i . x + b_i), for s networks at m points.

    `weights` has shape (s, k, n), `readout` and `bias` (s, k), and `points` (m, n); the result has shape (s, m). The
    points may lie anywhere. A formula runs compiled, a callable through NumPy; neither holds a k x m array.
    """
    sigma = as_activation(activation)
    weights = finite_array("weights", weights, "networks, width, dim")
    readout = finite_array("readout", readout, "networks, width")
    points = finite_array("points", points, "points, dim")
    size, width, dim = weights.shape
    if readout.shape != (size, width) or points.shape[1] != dim:
        raise ValueError(
            f"weights of shape {weights.shape} need a readout of shape {(size, width)} and points with {dim} "
            f"columns, not {readout.shape} and {points.shape}"
        )
    if width < 1 or dim < 1:
        raise ValueError(f"width and dim must be at least 1, but the weights have shape {weights.shape}")
    if bias is not None:
        weights = np.concatenate([weights, checked_bias(bias, readout)[..., None]], axis=2)
        points = np.column_stack([points, np.ones(len(points))])
    reserve(f"{size:,} networks at {len(points):,} points", size * len(points))
    padded = np.vstack([points, np.repeat(points[:1], -len(points) % POINT_BLOCK, axis=0)])
    out, root = np.zeros((size, len(padded))), math.sqrt(width)

    def work(task: tuple[slice, slice]) -> None:
        networks, columns = task
        for s in range(networks.start, networks.stop):
            for neurons in blocks(width, _NEURON_BLOCK):
                _add_neurons(sigma, weights[s, neurons], readout[s, neurons] / root, padded[columns], out[s, columns])

    batch = _TASK_SIZE // (width * min(len(padded), _TASK_POINTS) + 1)
    thread_map(work, [(rows, columns) for rows in blocks(size, batch) for columns in blocks(len(padded), _TASK_POINTS)])
    if not np.isfinite(out).all():
        raise ValueError(f"{sigma.name} overflows at these weights and points")
    return np.ascontiguousarray(out[:, : len(points)])


def checked_bias(bias: Any, readout: Array) -> Array:
    if (found := finite_array("bias", bias, "..., width")).shape != readout.shape:
        raise ValueError(f"bias needs the readout's shape {readout.shape}, not {found.shape}")
    return found


def _add_neurons(sigma: Activation, weights: Array, readout: Array, points: Array, out: Array) -> None:
    if sigma.formula is not None and weights.shape[1] <= _FUSED_DIM:
        fused_loop(sigma.formula, weights.shape[1])(weights.T.copy(), readout, points, out)
        return
    for rows in blocks(len(points), _TILE_POINTS):
        tile = points[rows] @ weights.T
        if sigma.formula is None:
            out[rows] += sigma(tile) @ readout
        else:
            readout_loop(sigma.formula)(tile, readout, out[rows])
