"""Values of two-layer networks with given weights."""

import math
from itertools import product
from typing import Any

import numpy as np

from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array
from spherenets.activations.activation import Activation, ActivationLike, as_activation
from spherenets.activations.formulas.catalogue import NAMED, T
from spherenets.networks.two_layer._fused import COORDINATES, NEURONS, fused_loop, readout_loop
from spherenets.networks.two_layer._relu import relu_sums
from tensors.checks import finite_array, reserve

_FUSED_POINTS = 512
_FUSED_DIM = 64  # above it the dot products go to BLAS, a tile at a time
_NEURON_BLOCK = 1024
_TILE_POINTS = 64
_TASK_POINTS = 4096
_TASK_SIZE = 2_000_000  # neurons x points that make a thread worth waking
_RELU = NAMED["relu"](T)
_RELU_WIDTH, _RELU_POINTS = 256, 1024  # from which sorting the neurons and the points pays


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
    out, dim = np.zeros((size, len(points))), weights.shape[2]
    add, task_size = _add_fused if sigma.formula is not None and dim <= _FUSED_DIM else _add_by_tiles, _TASK_SIZE
    if sigma.formula == _RELU and _suits_relu(weights, readout, points):
        add, task_size = _add_relu, 8 * _TASK_SIZE  # each task sorts its points

    def work(task: tuple[slice, slice]) -> None:
        networks, columns = task
        add(sigma, weights[networks], readout[networks], points[columns], out[task])

    batch = task_size // (width * min(len(points), _TASK_POINTS) + 1)
    thread_map(work, [(rows, columns) for rows in blocks(size, batch) for columns in blocks(len(points), _TASK_POINTS)])
    out /= math.sqrt(width)
    if not np.isfinite(out).all():
        raise ValueError(f"{sigma.name} overflows at these weights and points")
    return out


def checked_bias(bias: Any, readout: Array) -> Array:
    if (found := finite_array("bias", bias, "..., width")).shape != readout.shape:
        raise ValueError(f"bias needs the readout's shape {readout.shape}, not {found.shape}")
    return found


def _suits_relu(weights: Array, readout: Array, points: Array) -> bool:
    """Large enough, and with no number so huge that another order of the products could overflow."""
    if not 2 <= points.shape[1] <= 4 or readout.shape[1] < _RELU_WIDTH or len(points) < _RELU_POINTS:
        return False
    return all(part.min(initial=0) > -1e50 and part.max(initial=0) < 1e50 for part in (weights, readout, points))


def _add_relu(sigma: Activation, weights: Array, readout: Array, points: Array, out: Array) -> None:
    out[:] = relu_sums(weights, readout, points, tuple(range(1, points.shape[1])))


def _add_fused(sigma: Activation, weights: Array, readout: Array, points: Array, out: Array) -> None:
    dim = points.shape[1]
    loop = fused_loop(sigma.formula, (dim - 1) % COORDINATES + 1, dim > COORDINATES)
    if spare := -readout.shape[1] % NEURONS:  # copies of a neuron, since sigma may overflow elsewhere
        weights, readout = np.pad(weights, [(0, 0), (0, spare), (0, 0)], "edge"), np.pad(readout, [(0, 0), (0, spare)])
    weights, readout = np.ascontiguousarray(weights), np.ascontiguousarray(readout)
    for part in blocks(len(points), _FUSED_POINTS):
        found = np.zeros((len(out), part.stop - part.start))
        loop(weights, readout, points[part].T.copy(), found)
        out[:, part] = found


def _add_by_tiles(sigma: Activation, weights: Array, readout: Array, points: Array, out: Array) -> None:
    for s, neurons, rows in product(
        range(len(out)), blocks(readout.shape[1], _NEURON_BLOCK), blocks(len(points), _TILE_POINTS)
    ):
        tile, own = points[rows] @ weights[s, neurons].T, np.ascontiguousarray(readout[s, neurons])
        if sigma.formula is None:
            out[s, rows] += sigma(tile) @ own
        else:
            readout_loop(sigma.formula)(tile, own, out[s, rows])
