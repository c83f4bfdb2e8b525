"""Confidence limits on tr M K', for the covariance K' that a network with other laws than the Gaussian tends to.

K' is estimated from N neurons in each layer up to the last such one. The layers above bend that estimate, so it has a
bias b(N), which falls like N^(-1/2) or faster. The same neurons in two halves give b(N / 2), so
|b(N)| <= E |whole - halves| / (2^(1/2) - 1), and that is paid.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import lower_limit
from spherenets.distances.method import Draws, Problem
from spherenets.distances.mixture.budget import BUDGET
from spherenets.distances.mixture.unseen import MISSED, DeepWatch
from spherenets.distances.points import limit
from spherenets.networks.deep.hidden import BLOCK, activated
from spherenets.networks.deep.variances import VarianceBounds
from spherenets.networks.gaussian import eigen
from spherenets.networks.laws import GAUSSIAN
from spherenets.networks.layers import with_bias

_PILOT_GROUPS, _GROUPS = 8, 24
_LEAST_NEURONS, _MOST_NEURONS = 2500, 100_000  # in half a group


class TrueKernels(NamedTuple):
    pilot: Array
    wholes: Array  # one estimate for each group
    halves: Array  # the mean of the estimates from its two halves
    unseen: float  # at least the trace of what rare neurons add

    def lower(self, matrix: Array, risk: float) -> float:
        """An asymptotic lower limit on tr(matrix K')."""
        wholes, halves = (np.einsum("ij,gij->g", matrix, found) for found in (self.wholes, self.halves))
        safe = wholes - np.abs(wholes - halves) / (math.sqrt(2) - 1)
        return lower_limit(safe, risk) - float(np.linalg.norm(matrix, 2)) * self.unseen


def true_kernels(problem: Problem[Any], rows: int, last: int, draws: Draws) -> TrueKernels:
    """At the first `rows` points. The layers up to `last` are sampled."""
    network, first, facts = limit.stack(problem), limit.inputs(problem)[:, :rows], problem.network.activation.facts
    layers = list(network.layers)
    cost = (2 * last + 1) * (len(first) * layers[0].weights.cost + rows * (5 + sum(first.shape) / 12))
    count = int(np.clip(BUDGET * draws.effort / cost / _GROUPS / 2, _LEAST_NEURONS, _MOST_NEURONS))
    for index, layer in enumerate(layers):  # above the first layer, the central limit theorem makes weights Gaussian
        width = 2 * count if index <= last else layer.width
        layers[index] = layer._replace(width=width, weights=GAUSSIAN if index else layer.weights)
    kernels = [kernel[:rows, :rows] for kernel in limit.kernels(problem)]
    watch = DeepWatch(VarianceBounds(facts, layers, first, kernels), steady=False)

    def moments(index: int, factor: Array, seed: int) -> Array:
        rng = np.random.default_rng(seed)
        parts = (
            watch.see(index, activated(facts, layers[index], factor[None], 1, part.stop - part.start, rng)[0])
            for part in blocks(count, BLOCK // max(first.shape))
        )
        return sum((part.T @ part for part in parts), np.zeros(())) / count

    def estimates(_: int, rng: np.random.Generator) -> Array:
        """From all the neurons, and then from each half. They share their normals, so they differ by little."""
        seeds = rng.integers(2**63, size=(last + 1, 2))
        halves = [moments(0, first, seed) for seed in seeds[0]]
        whole = np.mean(halves, axis=0)
        for index, (layer, pair) in enumerate(zip(layers[1:], seeds[1:], strict=False), 1):
            factor, *own = (with_bias(_root(found), layer.gain, layer.bias_var) for found in (whole, *halves))
            whole = np.mean([moments(index, factor, seed) for seed in pair], axis=0)
            halves = [moments(index, *half) for half in zip(own, pair, strict=True)]
        above = layers[last + 1]
        starts = (above.gain * found + above.bias_var for found in (whole, *halves))
        return np.array([network.kernels_from(start, last + 1)[-1] for start in starts])

    pilot, fresh = np.split(np.array(seeded_map(estimates, range(_PILOT_GROUPS + _GROUPS), draws.rng)), [_PILOT_GROUPS])
    unseen = watch.on(min(watch.outside(least=1) + MISSED / (_GROUPS * 2 * count), 1.0))
    return TrueKernels(pilot[:, 0].mean(axis=0), fresh[:, 0], fresh[:, 1:].mean(axis=1), unseen)


def _root(matrix: Array) -> Array:
    """The symmetric one, which is continuous."""
    values, vectors = eigen(matrix)
    return (vectors * np.sqrt(values)) @ vectors.T
