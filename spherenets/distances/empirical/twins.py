"""Explicit couplings: networks, each drawn with a sample of the limit that lies close to it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array, Progress, Seed
from spherenets.distances.empirical._tree import tree_signs
from spherenets.networks.gaussian import eigen
from spherenets.networks.interface import require
from spherenets.networks.two_layer.network import Network
from spherenets.sphere.grids import Grid
from spherenets.sphere.points import on_sphere
from tensors.checks import reserve, whole_number

_COUPLED = 768  # leading directions of the kernel; the twin's others are drawn independently


@dataclass(frozen=True, eq=False, repr=False)
class Twins:
    """Values of `networks` and of their Gaussian twins, `limits`, each of shape (size, points).

    `weights`, `readout` and `bias` are the networks' own. `l2` and `sup` are each pair's distances, at the points.
    """

    networks: Array
    limits: Array
    weights: Array
    readout: Array
    l2: Array
    sup: Array
    bias: Array | None = None

    @property
    def distance(self) -> float:
        """The root mean square of `l2`."""
        return float(np.sqrt(np.mean(self.l2**2)))

    def __repr__(self) -> str:
        size, points = self.networks.shape
        error = np.std(self.l2**2, ddof=1) / (2 * self.distance * math.sqrt(size)) if size > 1 and self.distance else 0
        spread = f", standard error {error:.2g}" if error else ""
        return f"Twins({size} pairs, measured {self.distance:.3g} apart in L2 at {points} points{spread})"


def twins(network: Network, points: Any, size: int = 1, *, rng: Seed = None, progress: Progress | None = None) -> Twins:
    """Draw pairs (X, G) at `points` (rows, or a Grid with its weights), with both marginals exact.

    With Gaussian readouts g the network is F g, and its twin is K^(1/2) (U g + (I - U U^T) g'), where U is the polar
    factor of K^(1/2) F: the Bures map. Signs are first coupled to such normals g down a k-d tree of the weights,
    and uniform readouts by their quantiles.
    """
    require("twins", network, "a Network", "neuron")
    rows = on_sphere(points.points if isinstance(points, Grid) else points, network.dim)
    size, count = whole_number("size", size, 1), whole_number("the number of points", len(rows), 1)
    held = size * (3 * count + 2 * network.width * (network.dim + 1)) + 6 * count**2
    reserve(
        f"{size:,} twins of width {network.width:,} at {count:,} points",
        held + 8 * network.width * min(count, _COUPLED),
    )
    roots = np.sqrt(points.weights if isinstance(points, Grid) else np.full(count, 1 / count))
    variances, vectors = eigen(network.kernel(rows, progress=False) * np.outer(roots, roots))
    factor = vectors[:, variances > 0] * np.sqrt(variances[variances > 0])
    neuron, leading = network.neuron, (factor[:, :_COUPLED] * roots[:, None]).T

    def pair(_: int, generator: np.random.Generator) -> tuple[Array, ...]:
        weights = neuron.weights.from_normals(generator.standard_normal((network.width, network.dim)))
        bias = generator.normal(0, neuron.bias_var**0.5, network.width) if neuron.bias_var else np.zeros(network.width)
        normals, white = generator.standard_normal(network.width), generator.standard_normal(len(factor.T))
        readout = tree_signs(weights, normals) if neuron.readout.is_sign else neuron.readout.from_normals(normals)
        values, overlap = np.zeros(count), np.empty((len(leading), network.width))
        for neurons in blocks(network.width, 256):
            features = network.activation(rows @ weights[neurons].T + bias[neurons]) / math.sqrt(network.width)
            values += features @ readout[neurons]
            overlap[:, neurons] = leading @ features
        left, _, right = linalg.svd(overlap, full_matrices=False)
        white[:_COUPLED] += left @ (right @ normals - left.T @ white[:_COUPLED])
        return values, factor @ white / roots, weights, readout, bias

    drawn = seeded_map(pair, range(size), rng, progress)
    networks, limits, weights, readout, bias = map(np.array, zip(*drawn, strict=True))
    gaps = np.abs(networks - limits)
    distances = np.linalg.norm(gaps * roots, axis=1), gaps.max(axis=1)
    return Twins(networks, limits, weights, readout, *distances, bias if neuron.bias_var else None)
