"""The squared speed from a pool of networks, where few directions still move and their Gaussians overlap.

One member makes y. Each half of the pool, together with that member, gives a posterior mean of S^-1 y - y by Bayes'
rule. The halves are independent given the member and y, so the mean of their product is at least the squared speed.
"""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.points.posterior_flow.path import Moment


class Pooled(NamedTuple):
    square: float
    memory: float  # the posterior chance of the member that made y; near 1, the pool has averaged nothing


def points_for(size: int) -> int:
    """Draws of y for one pool at one time. In more dimensions the squared speed varies less."""
    return 128 if size <= 3 else 64 if size <= 12 else 32


def pool_cost(size: int) -> float:
    """Of one member at one time."""
    return 400 + size**2 * (25 + size / 4) + points_for(size) * (8 + size**2 / 10)


def drawn_pool(mixture: Mixture, size: int, count: int, generator: np.random.Generator) -> tuple[Array, Array]:
    """Draws of K^(-1/2) C K^(-1/2) on the leading directions, and the mean diagonal of C on all."""
    roots, diagonal = np.sqrt(mixture.variances[:size]), np.zeros(len(mixture.variances))

    def whitened(factors: Array) -> Array:
        diagonal[:] += np.einsum("nij,nij->j", factors, factors) / count
        leading = factors[..., :size] / roots
        return leading.mT @ leading

    return mixture.map(whitened, count, generator), diagonal


def pooled_square(whitened: Array, moment: Moment, outputs: int, generator: np.random.Generator) -> Pooled:
    """`whitened` holds K^(-1/2) C K^(-1/2) for an even number of networks."""
    size, count = moment.size, len(whitened)
    covariances = whitened[:, :size, :size] * np.outer(moment.decays, moment.decays) + np.diag(moment.noise)
    roots = np.linalg.cholesky(covariances)
    log_volumes = outputs * np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    excesses = (np.linalg.inv(covariances) - np.eye(size)).reshape(count, -1)

    # An extreme member shows its cost only if it makes a y. So half are chosen by their own E |S^-1 y - y|^2.
    costs = (np.diagonal(covariances, axis1=1, axis2=2) - 1 + excesses[:, :: size + 1]).clip(min=0) @ moment.weights
    odds = (1 + (costs + 1e-100) / (costs.mean() + 1e-100)) / 2
    makers = generator.choice(count, points_for(size), p=odds / odds.sum())
    normals, widened = _widened_normals(len(makers), size, outputs, generator)
    importance = widened / odds[makers]
    y, each = roots[makers] @ normals, np.arange(len(makers))
    chances = -(y @ y.mT).reshape(len(y), -1) / 2 @ excesses.T - log_volumes
    own = chances[each, makers]
    # The maker's counterpart in the other half is left out too, so that both halves have the same law.
    chances[each, makers] = chances[each, (makers + count // 2) % count] = -np.inf

    means, memory = [], 0.0
    for half in (slice(count // 2), slice(count // 2, count)):
        top = np.maximum(chances[:, half].max(axis=1), own)
        others = np.exp(np.maximum(chances[:, half] - top[:, None], -300))  # denormal numbers are slow
        maker = np.exp(np.maximum(own - top, -300))
        total = others.sum(axis=1) + maker
        mean = (others @ excesses[half] + maker[:, None] * excesses[makers]) / total[:, None]
        means.append(mean.reshape(-1, size, size) @ y)
        memory += float(np.average(maker / total, weights=importance)) / 2
    return Pooled(float(np.mean(importance * (np.sum(means[0] * means[1], axis=2) @ moment.weights))), memory)


def _widened_normals(count: int, size: int, outputs: int, generator: np.random.Generator) -> tuple[Array, Array]:
    """Normals, and their importance weights. Far points carry much of the squared speed, so half are drawn wider."""
    dim = size * outputs
    variance = 1 + 3 / math.sqrt(dim)
    scales = np.where(generator.random(count) < 0.5, math.sqrt(variance), 1.0)
    normals = generator.standard_normal((count, size, outputs)) * scales[:, None, None]
    log_ratios = (np.sum(normals**2, axis=(1, 2)) * (1 - 1 / variance) - dim * math.log(variance)) / 2
    return normals, 2 * np.exp(-np.logaddexp(0, log_ratios))
