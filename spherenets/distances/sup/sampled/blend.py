"""For readouts that have a density, a velocity that passes from the first order to the second as the noise grows.

Without neuron i, the network is independent of that neuron's centred kernel. So only the change that the neuron makes
counts, and an integration by parts in its readout turns that change into one more derivative.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import special

from spherenets._support.normals import normals
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.distances.sup.sampled.degrees import terms_of
from spherenets.distances.sup.sampled.tails import typical_supremum
from spherenets.networks.laws import Readout
from spherenets.networks.two_layer.harmonics.features import Features
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network

_DEARER = 1.4  # the second order beside the first, apart from the sum over the third index
_HELD = 100_000  # coordinates of single neurons


def switching_weights(readout: Readout, a: Array) -> tuple[Array, Array]:
    """m_0 and m_1, with E (F(a) - F(0)) = E m_0 F' and E tau (F(a) - F(0)) = E m_1 F', for Gaussian or uniform a."""
    if readout.is_gaussian:
        mills = np.sign(a) * math.sqrt(math.pi / 2) * special.erfcx(np.abs(a) / math.sqrt(2))
        return mills, mills
    left = math.sqrt(3) - np.abs(a)
    return np.sign(a) * left, np.sign(a) * left**2 * (3 * math.sqrt(3) - left) / 6


def turning_points(network: Network, kept: Array) -> Array:
    """For each pair of degrees, about the tan(theta)^2 from which the second order costs less. Any values are valid."""
    spectrum = spectrum_of(network.neuron, network.dim)
    rule, largest = spectrum.fine, spectrum.eigenvalues[kept].max()
    squares, v = rule.values[:, kept] ** 2 / rule.variances[kept], spectrum.eigenvalues[kept] / largest
    sizes, joint = rule.variances[kept] / largest, np.outer(v, v) / np.add.outer(v, v)
    triples = np.array([(rule.weights * one * squares.T) @ squares for one in squares.T])
    costs = np.sum(triples * sizes / (joint[..., None] + v), axis=2)
    return _DEARER * costs / ((rule.weights * squares.T) @ squares) / network.width


def knee(network: Network, count: int) -> float:
    """About the sin(theta) at which the speed starts to fall, on the first `count` degrees."""
    terms = terms_of(network.neuron, network.dim)
    costs = terms.pairs()[:count, :count] + 1e-300
    return math.sqrt(np.sum(costs * turning_points(network, terms.degrees[:count])) / costs.sum())


class Blend:
    """The work is done in the scaled coordinates of `kept`, in which G is a standard normal vector."""

    def __init__(self, network: Network, kept: Features) -> None:
        self.network, self.kept, self.points = network, kept, turning_points(network, kept.kept)
        _, starts, self.counts = np.unique(kept.degrees, return_index=True, return_counts=True)
        self.rows = [slice(start, start + count) for start, count in zip(starts, self.counts, strict=True)]
        # The share in which each index stays on the test function. A smoother velocity has a lower supremum.
        ease = 1 / (kept.variances[starts] * [typical_supremum(kept.dim, ell) ** 2 for ell in kept.kept])
        self.of_two = ease[:, None] / (ease[:, None] + ease)
        self.of_three = ease[:, None, None] / (ease[:, None, None] + ease[:, None] + ease)

    def neurons(self, generator: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """One network in blocks: the coordinates, with a column for each neuron, and the readouts."""
        for part in blocks(self.network.width, max(_HELD // len(self.kept), 64)):
            count, readout = part.stop - part.start, self.network.neuron.readout
            yield self.kept(normals(generator, self.kept.inputs, count)), readout.draw(generator, count)

    def velocities(self, limits: Array, tangents: Array, neurons: Iterable[tuple[Array, Array]]) -> Array:
        """U / cos(theta) for one network, with a row for each row of `limits` and its tan(theta)."""
        width, readout = self.network.width, self.network.neuron.readout
        firsts = self.points / (self.points + tangents[:, None, None] ** 2)
        seconds = (1 - firsts) / (tangents[:, None, None] * math.sqrt(width))
        triples = self.of_three * (seconds[..., None] + seconds[:, None] + seconds[:, :, None])
        total, plain = np.zeros_like(limits), np.zeros(len(self.kept))
        for xi, a in neurons:
            of_mean, of_kernel = switching_weights(readout, a)
            own = np.stack([limits[:, row] @ xi[row] for row in self.rows], axis=1)
            squares = np.array([np.einsum("di,di->i", xi[row], xi[row]) for row in self.rows])
            paired = np.einsum("rlmi,rmi->rli", triples @ own[:, None], own)
            weights = (paired - np.einsum("rlmm->rlm", triples) @ squares) * of_kernel
            weights += (2 * firsts * self.of_two) @ own * readout.kernel(a)
            for index, row in enumerate(self.rows):
                total[:, row] += weights[:, index] @ xi[row].T
            plain += xi @ of_mean
        total -= width * np.repeat(np.einsum("rll->rl", firsts), self.counts, axis=1) * limits
        return (
            (total - self._of_mean(limits, np.einsum("rll->rl", seconds), plain)) * np.sqrt(self.kept.variances) / width
        )

    def _of_mean(self, limits: Array, shares: Array, plain: Array) -> Array:
        """The second order for the kernel's mean, which pairs two indices and leaves the third to the sum `plain`."""
        along = np.column_stack([limits[:, row] @ plain[row] for row in self.rows])
        excess = np.column_stack([np.sum(limits[:, row] ** 2 - 1, axis=1) for row in self.rows])
        in_pair = 2 * shares * (along @ np.einsum("llp->pl", self.of_three))
        alone = (shares * excess) @ np.einsum("lmm->ml", self.of_three) - 2 / 3 * shares
        return np.repeat(in_pair, self.counts, axis=1) * limits + np.repeat(alone, self.counts, axis=1) * plain
