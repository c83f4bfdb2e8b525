"""Networks that are Gaussian given their hidden layers: the output is N(0, F^T F) for a random F."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.distances.mixture.unseen import DeepWatch, Watch, unseen_on_sphere
from spherenets.networks.deep.hidden import draw_cost
from spherenets.networks.deep.stack import Stack
from spherenets.networks.gaussian import square_roots
from spherenets.networks.interface import FeatureDraws
from spherenets.networks.layers import Layer, with_bias
from spherenets.networks.two_layer.harmonics.features import Features
from spherenets.networks.two_layer.network import Network

_BLOCK = 120_000  # values held at once, so that they stay in the cache
_CALL, _PER_FEATURE = 5e5, 100  # guesses at the cost of a user's function, since effort never counts time


@dataclass(frozen=True)
class Mixture:
    """A mixture in coordinates where the limit is N(0, diag(variances)), with the largest variances first."""

    variances: Array
    factors: Callable[[int, np.random.Generator], Array]  # (count, rank, coordinates)
    batch: int  # how many to draw at once
    cost: float  # of one draw, in units of about a nanosecond
    width: int  # the narrowest layer
    unseen: Callable[[int], float]  # after that many draws; see the module of that name
    traces: Array  # the norms of tr C, for the `ORDERS`; infinite where none is known
    outputs: int = 1
    unbiased: bool = False  # whether E F^T F is the limit's covariance
    patient: bool = False  # whether its least number of draws may take minutes

    def map(self, summary: Callable[[Array], Array], count: int, generator: np.random.Generator) -> Array:
        """`summary` of `count` draws of F, a batch at a time."""
        return np.concatenate([summary(self.factors(b.stop - b.start, generator)) for b in blocks(count, self.batch)])

    def resolved(self, share: float) -> int:
        """How many directions have more than that share of the largest variance."""
        return int(np.count_nonzero(self.variances > share * self.variances[0]))

    def covariances(self, size: int, count: int, generator: np.random.Generator) -> Iterator[Array]:
        """Draws of the covariance of the first `size` coordinates, as many at a time as fit the cache."""
        for part in blocks(count, min(self.batch, _BLOCK // size**2)):
            yield self.leading(size, part.stop - part.start, generator)[0]

    def leading(self, size: int, count: int, generator: np.random.Generator) -> tuple[Array, float]:
        """Draws of the covariance of the first `size` coordinates, and the mean variance of the others in both laws."""
        rest = [0.0]

        def head(factors: Array) -> Array:
            rest.append(float(np.sum(factors[..., size:] ** 2)))
            return factors[..., :size].mT @ factors[..., :size]

        return self.map(head, count, generator), sum(rest) / count + float(self.variances[size:].sum())


def deep_mixture(
    stack: Stack, first: Array, principal: tuple[Array, Array], watch: DeepWatch, stretch: float = 1
) -> Mixture:
    """`principal` holds the limit's variances and the map to its coordinates, of squared norm at most `stretch`.

    `watch` remembers the draws of one method.
    """
    variances, vectors = principal
    return Mixture(
        variances,
        lambda size, generator: stack.factors(first, size, generator, see=watch.see) @ vectors,
        stack.batch(len(vectors)),
        draw_cost(stack.layers, first),
        min(stack.hidden_widths),
        lambda drawn: stretch * watch.unseen(drawn),
        stretch * watch.traces,
        stack.outputs,
        unbiased=stack.depth == 1 and stack.layers[0].is_gaussian,
    )


def feature_mixture(
    draws: FeatureDraws, layer: Layer, principal: tuple[Array, Array], watch: Watch, stretch: float, by_neuron: bool
) -> Mixture:
    (variances, vectors), width, count = principal, draws.width, len(principal[1])

    def factors(size: int, rng: np.random.Generator) -> Array:
        with draws.batch():
            found = with_bias(np.array([draws.factor(rng) for _ in range(size)]), layer.gain, layer.bias_var)
        return (square_roots(found.mT @ found) if width > count and not by_neuron else found) @ vectors

    def unseen(drawn: int) -> float:
        return stretch * watch.unseen(drawn)

    cost = (draws.cost or _CALL + width * count * _PER_FEATURE) + width * count**2 / 12
    batch = math.ceil(_BLOCK / (width * count))
    return Mixture(variances, factors, batch, cost, width, unseen, stretch * watch.traces, layer.width)


def harmonic_mixture(features: Features, network: Network) -> Mixture:
    """A two-layer network with Gaussian readouts, on the degrees that `features` keeps."""
    width = network.width
    size, order = len(features), np.argsort(-features.variances, kind="stable")
    scales = np.sqrt(features.variances / width)

    def factors(count: int, generator: np.random.Generator) -> Array:
        parts = (
            features(normals(generator, features.inputs, count * (part.stop - part.start)))
            .reshape(size, count, -1)
            .swapaxes(0, 1)
            for part in blocks(width, max(_BLOCK // (count * size), size))
        )
        factor = square_roots(sum((part @ part.mT for part in parts), np.zeros(()))) if width > size else next(parts).mT
        return (factor * scales)[..., order]

    cost = 400 + width * (8 * features.dim + 10 + size * (3 + size / 14)) + min(width, size) * size**2 / 6

    def unseen(count: int) -> float:
        return unseen_on_sphere(features.spectrum, features.kept, width, count * width)

    batch = math.ceil(_BLOCK / (width * size))
    # tr C is at most the variance's mean over the sphere, and that has the norms of one point's.
    return Mixture(features.variances[order], factors, batch, cost, width, unseen, network.tails, unbiased=True)
