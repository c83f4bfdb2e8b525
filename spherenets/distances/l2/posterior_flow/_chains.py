"""Metropolis chains over the neurons given y, one to a column, so that every loop vectorises.

A chain holds each neuron's weights, its sign, eta = beta xi, and the residual g = y / s - sum_i a_i eta_i.
"""

import math
from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.formulas._scalar import exp
from spherenets.distances.l2.posterior_flow._streams import fill_normals, fill_uniforms
from spherenets.networks.two_layer.harmonics._features import fill_features
from tensors.jit import compiled

SUMS = 5


@compiled
def draw_start(tables: Any, beta: Array, streams: Array, state: Any, tilt: float, count: int) -> tuple[Array, Array]:
    """Draw neurons and g, which are then an exact sample of the posterior given their y.

    Rare long weights carry much of the variance. So with probability `tilt` one neuron comes from a wider normal, and
    beside y / s this returns the mean likelihood ratio that undoes it. There are `count` replicates. With twice as many
    columns the second half copies the first, so each replicate has two chains with one start.
    """
    weights, etas, signs, residual = state
    size, shift = len(beta), beta.shape[1] - count
    own, drawn = streams[:, :count].copy(), np.empty((weights.shape[1] + weights.shape[1] % 2, count))
    xi, noise, coins = np.empty((size, count)), np.empty((size + size % 2, count)), np.empty((1, count))
    fill_normals(own, noise)
    total = noise[:size].copy()
    fill_uniforms(own, coins)
    dim, chosen, ratios = weights.shape[1], coins[0] * (len(etas) / max(tilt, 1e-300)), np.zeros(count)
    wider, squares = math.sqrt(1 + 24 / dim), np.empty(count)
    for i in range(len(etas)):
        fill_normals(own, drawn)
        squares[:] = 0
        for axis in range(dim):
            for j in range(count):
                drawn[axis, j] *= wider if np.floor(chosen[j]) == i else 1.0
                squares[j] += drawn[axis, j] * drawn[axis, j]
        for j in range(count):
            ratios[j] += exp(squares[j] * (1 - 1 / wider**2) / 2 - dim * math.log(wider))
        fill_uniforms(own, coins)
        fill_features(drawn[:dim], tables, xi)
        for j in range(count):
            signs[i, j] = signs[i, j + shift] = 1.0 if coins[0, j] < 0.5 else -1.0
        for axis in range(dim):
            for j in range(count):
                weights[i, axis, j] = weights[i, axis, j + shift] = drawn[axis, j]
        for d in range(size):
            for j in range(count):
                etas[i, d, j] = etas[i, d, j + shift] = beta[d, j] * xi[d, j]
                total[d, j] += signs[i, j] * beta[d, j] * xi[d, j]
    for j in range(count):
        for word in range(4):
            streams[word, j] = own[word, j]
        for d in range(size):
            residual[d, j] = residual[d, j + shift] = noise[d, j]
    return total, ratios / len(etas)


@compiled
def _weigh(eta: Array, residual: Array, out: Array) -> None:
    """Rows h = eta . e, |h| - |eta|^2 / 2, exp(-2 |h|) and tanh h. The likelihood is exp(row 1) (1 + row 2) / 2."""
    out[:2] = 0
    for d in range(len(eta)):
        for j in range(eta.shape[1]):
            out[0, j] += eta[d, j] * residual[d, j]
            out[1, j] += eta[d, j] * eta[d, j]
    for j in range(eta.shape[1]):
        h = out[0, j]
        small = exp(-2 * abs(h))
        out[1, j], out[2, j], out[3, j] = abs(h) - out[1, j] / 2, small, math.copysign((1 - small) / (1 + small), h)


@compiled
def _propose(tables: Any, beta: Array, drawn: Array, residual: Array, now: Array, eta: Array, new: Array) -> None:
    """eta and its weights at the proposal `drawn`. Row 4 of `new` gets the likelihood ratio."""
    fill_features(drawn, tables, eta)
    for d in range(len(eta)):
        for j in range(eta.shape[1]):
            eta[d, j] *= beta[d, j]
    _weigh(eta, residual, new)
    for j in range(eta.shape[1]):
        gain = new[1, j] - now[1, j]
        new[4, j] = exp(gain if gain < 300 else 300.0) * (1 + new[2, j]) / (1 + now[2, j])


@compiled
def _take(target: Array, source: Array, uniforms: Array, ratios: Array) -> None:
    for d in range(len(target)):
        for j in range(target.shape[1]):
            kept, offered = target[d, j], source[d, j]
            target[d, j] = offered if uniforms[j] < ratios[j] else kept


@compiled
def _record(sums: Array, eta: Array, now: Array, offered: Array, new: Array) -> None:
    """Barker's weight r / (1 + r) is in detailed balance too, and is less noisy than min(1, r)."""
    for j in range(eta.shape[1]):
        new[5, j] = 2 * new[4, j] / (1 + new[4, j])
    for d in range(len(eta)):
        for j in range(eta.shape[1]):
            linear = new[0, j] * offered[d, j]
            sums[3, d, j] += linear - new[5, j] * (linear - now[0, j] * eta[d, j])
        for j in range(eta.shape[1]):
            sums[4, d, j] += new[5, j] * ((new[3, j] - new[0, j]) * offered[d, j] - (now[3, j] - now[0, j]) * eta[d, j])


@compiled
def run(
    tables: Any, beta: Array, streams: Array, state: Any, reach: Array, fresh: bool, local: bool, burn: int, length: int
) -> Array:  # fmt: skip
    """Time averages of g, e, tanh(h) eta and two variates of the fresh proposal, after `burn` updates."""
    weights, etas, signs, residual = state
    (size, lanes), dim = beta.shape, weights.shape[1]
    sums, offered = np.zeros((SUMS, size, lanes)), np.empty((size, lanes))
    noise, uniforms = np.empty((dim + dim % 2, lanes)), np.empty((4 if local else 2, lanes))
    now, new = np.zeros((4, lanes)), np.zeros((6, lanes))
    drawn, ratios = noise[:dim], new[4]
    for step in range(burn + length):
        if step == burn:
            sums[:] = 0
        weight, eta, sign = weights[step % len(etas)], etas[step % len(etas)], signs[step % len(etas)]
        for d in range(size):
            for j in range(lanes):
                sums[0, d, j] += residual[d, j]
                residual[d, j] += sign[j] * eta[d, j]
        _weigh(eta, residual, now)
        for d in range(size):
            for j in range(lanes):
                sums[1, d, j] += residual[d, j]
                sums[2, d, j] += now[3, j] * eta[d, j]
        fill_uniforms(streams, uniforms)
        for move in range(0 if fresh else 1, 2 if local else 1):
            fill_normals(streams, noise)
            if move == 1:
                for axis in range(dim):
                    for j in range(lanes):
                        stride = reach[j] * uniforms[3, j]
                        drawn[axis, j] = math.sqrt(1 - stride * stride) * weight[axis, j] + stride * drawn[axis, j]
            _propose(tables, beta, drawn, residual, now, offered, new)
            if move == 0 and step >= burn:
                _record(sums, eta, now, offered, new)
            _take(eta, offered, uniforms[1 + move], ratios)
            _take(now, new, uniforms[1 + move], ratios)
            if local:
                _take(weight, drawn, uniforms[1 + move], ratios)
        for j in range(lanes):
            sign[j] = 1.0 if 2 * uniforms[0, j] < 1 + now[3, j] else -1.0
        for d in range(size):
            for j in range(lanes):
                residual[d, j] -= sign[j] * eta[d, j]
    return sums / length
