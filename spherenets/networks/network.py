"""A random two-layer network on the sphere, and its Gaussian limit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spherenets._support.checks import reserve, whole_number
from spherenets._support.threads import blocks, serial_blas
from spherenets._support.types import Array, Seed
from spherenets.activations.activation import Activation, ActivationLike, as_activation
from spherenets.activations.covariance import sphere_kernel
from spherenets.networks.evaluation import evaluate
from spherenets.networks.gaussian import sample_gaussian
from spherenets.networks.interface import MAX_WIDTH, RandomNetwork
from spherenets.networks.laws import READOUTS, readout_law
from spherenets.networks.neuron import Neuron
from spherenets.networks.spectrum import MAX_DEGREE, spectrum_of
from spherenets.sphere.points import on_sphere

MAX_DIM = 10**6
_DRAW_BLOCK = 2_000_000  # weights held at once while sampling


@dataclass(frozen=True, init=False)
class Network(RandomNetwork):
    """X(x) = k^(-1/2) sum_i a_i sigma(w_i . x), with w_i ~ N(0, I_n) and x on the unit sphere of R^n.

    `dim` is n, so the ordinary sphere has dim=3, and `width` is k. The readouts a_i are independent fair
    signs ("signs") or standard normals ("gaussian").
    """

    activation: Activation
    dim: int
    width: int
    readout: str

    def __init__(self, activation: ActivationLike, dim: int, width: int, readout: str = "signs") -> None:
        object.__setattr__(self, "dim", whole_number("dim", dim, 2, MAX_DIM))
        object.__setattr__(self, "width", whole_number("width", width, 1, MAX_WIDTH))
        object.__setattr__(self, "readout", readout_law(readout).name)
        object.__setattr__(self, "activation", as_activation(activation))

    def kernel(self, points: Any) -> Array:
        """K(x, y) = sum_m s_m^2 (x . y)^m, the covariance of the network and of its limit, as an (m, m) matrix."""
        rows = on_sphere(points, self.dim)
        reserve(f"the kernel at {len(rows):,} points", len(rows) ** 2)
        function, kernel = sphere_kernel(self.activation), np.empty((len(rows), len(rows)))
        with serial_blas():
            for block in blocks(len(rows), 256):
                cosines = rows[block] @ rows[: block.stop].T
                cosines[:, block] = (cosines[:, block] + cosines[:, block].T) / 2
                values = function(np.where(np.abs(cosines) > 1 - 1e-15, np.sign(cosines), cosines))
                kernel[block, : block.stop], kernel[: block.stop, block] = values, values.T
        return kernel

    def spectrum(self, degree: int) -> Array:
        """lam_0..lam_degree: the variance of each harmonic of degree l, under the uniform probability measure."""
        degree = whole_number("degree", degree, 0, MAX_DEGREE)
        last = degree if self.activation.degree is None else min(degree, self.activation.degree)
        return np.pad(spectrum_of(self._neuron, self.dim, last).eigenvalues, (0, degree - last))

    def sample_weights(self, size: int = 1, *, rng: Seed = None) -> tuple[Array, Array]:
        """Weights of shape (size, k, n) and readouts of shape (size, k), as `evaluate` takes them."""
        size = whole_number("size", size, 1)
        reserve(f"the weights of {size:,} x {self.width:,} neurons", size * self.width * (self.dim + 2))
        draws = np.random.default_rng(rng).standard_normal((size, self.width, self.dim + 1))
        readout = draws[..., -1]
        return draws[..., :-1], self._neuron.readout.from_normals(readout)

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Values of `size` independent networks, of shape (size, m). A seed gives the same networks at any points."""
        rows, size = on_sphere(points, self.dim), whole_number("size", size, 1)
        reserve(f"{size:,} samples at {len(rows):,} points", size * len(rows))
        generator, values = np.random.default_rng(rng), np.empty((size, len(rows)))
        for block in blocks(size, _DRAW_BLOCK // (self.width * self.dim)):
            weights, readout = self.sample_weights(block.stop - block.start, rng=generator)
            values[block] = evaluate(self.activation, weights, readout, rows)
        return values

    def sample_limit(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Values of `size` draws of the Gaussian limit, of shape (size, m). A singular kernel gets no jitter."""
        rows, size = on_sphere(points, self.dim), whole_number("size", size, 1)
        reserve(f"{size:,} samples of the limit at {len(rows):,} points", (2 * size + 5 * len(rows)) * len(rows))
        return sample_gaussian(self.kernel(rows), size, np.random.default_rng(rng))

    @property
    def _neuron(self) -> Neuron:
        return Neuron(self.activation, READOUTS[self.readout])

    def _with_width(self, width: int) -> Self:
        return replace(self, width=width)
