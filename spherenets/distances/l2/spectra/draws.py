"""Draws of the sorted spectrum of the network's matrix, and of the limit's, which is a traceless GOE."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from spherenets._support.normals import normals
from spherenets._support.types import Array
from spherenets.networks.two_layer.harmonics.profiles import profiles_at
from spherenets.networks.two_layer.harmonics.spectrum import Spectrum, spectrum_of
from spherenets.networks.two_layer.network import Network


@dataclass(frozen=True, eq=False)
class Spectra(ABC):
    network: Network

    @property
    def spectrum(self) -> Spectrum:
        return spectrum_of(self.network.neuron, self.network.dim)

    @property
    def norm_of_matrix(self) -> float:
        """|x^T M x|_2 / |M|_F."""
        return math.sqrt(2 / (self.network.dim * (self.network.dim + 2)))

    @property
    def harmless(self) -> float:
        """The size of a neuron that moves the sum by no more than its own noise."""
        return math.sqrt(self.network.width * self.spectrum.variances[2]) / self.network.dim

    @property
    @abstractmethod
    def cost(self) -> float:
        """Of a draw, in about nanoseconds."""

    @abstractmethod
    def draw(self, count: int, generator: np.random.Generator) -> tuple[Array, Array, Array]:
        """The network's and the limit's spectra, a draw to a row; and the means' gaps if they are coupled, or zeros."""

    def tuned(self, generator: np.random.Generator) -> Self:
        return self


class Independent(Spectra):
    """For any neuron. The limit's spectrum is drawn on its own."""

    @property
    def cost(self) -> float:
        n, k, neuron = self.network.dim, self.network.width, self.network.neuron
        rank, profile = (
            min(n, k),
            100 if neuron.activation.degree or (neuron.is_standard and neuron.has_one_profile) else 20_000,
        )
        return rank**2 * (0.06 * k + 0.08 * rank) + k * (12 * rank + profile) + 25 * n**2 + 6e4

    def draw(self, count: int, generator: np.random.Generator) -> tuple[Array, Array, Array]:
        n, k, neuron = self.network.dim, self.network.width, self.network.neuron
        rank, index = min(n, k), np.arange(min(n, k))
        weights = np.triu(normals(generator, count, rank, k))  # Bartlett's factor has the same inner products
        weights[:, index, index] = np.sqrt(generator.chisquare(n - index, (count, rank)))
        squares = np.einsum("cij,cij->cj", weights, weights)
        sizes = self._profile(np.sqrt(squares).ravel(), generator) * neuron.readout.draw(generator, count * k)
        sizes = sizes.reshape(count, k) * n * (n + 2) / (2 * math.sqrt(k))
        own = np.linalg.eigvalsh(weights * (sizes / squares)[:, None] @ np.swapaxes(weights, 1, 2))
        own = np.sort(np.pad(own, ((0, 0), (0, n - rank))))
        beside = np.sqrt(generator.chisquare(np.arange(n - 1, 0, -1), (count, n - 1)))
        limit = eigenvalues(math.sqrt(2) * normals(generator, count, n), beside)
        limit *= math.sqrt(self.spectrum.variances[2] * n / (2 * (n - 1)))
        return centred(own), centred(limit), np.zeros(count)

    def _profile(self, radii: Array, generator: np.random.Generator) -> Array:
        """c_2 at each neuron."""
        n, neuron = self.network.dim, self.network.neuron
        radii = radii if neuron.weights.is_gaussian else np.full(len(radii), math.sqrt(n))
        biases = normals(generator, len(radii)) * math.sqrt(neuron.bias_var) / neuron.deviation
        return profiles_at(neuron.unit, n, 2, radii / neuron.deviation, biases if neuron.bias_var else None)[:, 2]


def eigenvalues(diagonals: Array, beside: Array) -> Array:
    found = [lapack.dsterf(d, e[: len(d) - 1]) for d, e in zip(diagonals, beside, strict=True)]
    if any(status for _, status in found):
        raise ArithmeticError("the eigenvalues of a tridiagonal matrix did not converge")
    return np.array([values for values, _ in found])


def centred(spectra: Array) -> Array:
    return spectra - spectra.mean(axis=1, keepdims=True)
