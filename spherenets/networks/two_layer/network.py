"""A random two-layer network on the sphere, and its Gaussian limit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spherenets._support.checks import choice, real_number
from spherenets._support.progress import Shown
from spherenets._support.threads import blocks
from spherenets._support.types import Array, Seed
from spherenets.activations.activation import Activation, ActivationLike, as_activation
from spherenets.kernels.blockwise import Kernels
from spherenets.networks.deep.stack import Stack
from spherenets.networks.deep.variances import mean_square_norms
from spherenets.networks.interface import MAX_WIDTH, Limit, LinearLastLayer, repeats_in
from spherenets.networks.laws import GAUSSIAN, READOUTS, WEIGHTS, Law, readout_law, weight_law
from spherenets.networks.layers import NTK, PARAMETRISATIONS, Layer
from spherenets.networks.two_layer.evaluation import evaluate
from spherenets.networks.two_layer.harmonics.spectrum import MAX_DEGREE, spectrum_of
from spherenets.networks.two_layer.kernel import Zonal, kernel_error
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.points import on_sphere
from tensors.checks import as_generator, reserve, whole_number

MAX_DIM, MAX_BIAS_VAR = 10**6, 100
_DRAW_BLOCK = 2_000_000  # weights held at once while sampling


@dataclass(frozen=True, init=False)
class Network(LinearLastLayer):
    """X(x) = k^(-1/2) sum_i a_i sigma(w_i . x + b_i), with x on the unit sphere of R^n.

    `dim` is n, so the ordinary sphere has dim=3, and `width` is k. The readouts a_i have variance 1, and are "signs",
    "gaussian" or "uniform". The `weights` are "gaussian", N(0, I_n), or uniform on the "sphere" of radius sqrt(n). The
    biases are normal, of variance `bias_var`.

    `parametrisation` matters only to gradients. In "ntk" the parameters are a_i, w_i and b_i / bias_var^(1/2). In the
    "standard" one they are a_i / k^(1/2), w_i and b_i.
    """

    activation: Activation
    dim: int
    width: int
    readout: str
    weights: str = GAUSSIAN.name
    bias_var: float = 0.0
    parametrisation: str = NTK

    def __init__(
        self, activation: ActivationLike, dim: int, width: int, readout: str = "signs", *, weights: str = "gaussian",
        bias_var: float = 0.0, parametrisation: str = NTK,
    ) -> None:  # fmt: skip
        object.__setattr__(self, "dim", whole_number("dim", dim, 2, MAX_DIM))
        object.__setattr__(self, "width", whole_number("width", width, 1, MAX_WIDTH))
        object.__setattr__(self, "readout", readout_law(readout).name)
        object.__setattr__(self, "weights", weight_law(weights).name)
        object.__setattr__(self, "bias_var", abs(real_number("bias_var", bias_var, 0, MAX_BIAS_VAR)))
        object.__setattr__(self, "parametrisation", choice("parametrisation", parametrisation, PARAMETRISATIONS))
        object.__setattr__(self, "activation", as_activation(activation))

    def kernel(self, points: Any, others: Any = None, *, progress: Shown = None) -> Array:
        """K(x, y) = E sigma(w . x + b) sigma(w . y + b), the covariance of the network and its limit.

        It has a row for each of the `points`, and a column for each of the `others`, which are `points` by default. A
        long job shows a bar on a terminal or in a notebook; `progress` may be True, False, or a function of (done,
        total).
        """
        kernels, rows, columns = self.kernels_at(points, others)
        return kernels.kernel(rows, columns, progress)

    def tangent_kernel(self, points: Any, others: Any = None, *, progress: Shown = None) -> Array:
        """T(x, y) = K(x, y) + (x . y + bias_var) E sigma'(w . x + b) sigma'(w . y + b), the neural tangent kernel.

        In the standard parametrisation K counts k times, and a bias adds 1 in place of bias_var.
        """
        kernels, rows, columns = self.kernels_at(points, others)
        return kernels.tangent_kernel(rows, columns, progress)

    def kernels_at(self, points: Any, others: Any = None) -> tuple[Kernels, Array, Array | None]:
        """The rules of its kernels, and both sets of points as those take them."""
        hidden, output = (layer.rates(self.parametrisation) for layer in self._layers)
        field = Zonal(self.neuron, self.dim, self.width * output[0], hidden[1])
        return Kernels(field), self.checked(points), None if others is None else self.checked(others)

    def spectrum(self, degree: int) -> Array:
        """lam_0..lam_degree: the variance of each harmonic of degree l, under the uniform probability measure."""
        degree = whole_number("degree", degree, 0, MAX_DEGREE)
        last = degree if self.activation.degree is None else min(degree, self.activation.degree)
        return np.pad(spectrum_of(self.neuron, self.dim, last).eigenvalues, (0, degree - last))

    def sample_weights(self, size: int = 1, *, rng: Seed = None) -> tuple[Array, ...]:
        """Weights of shape (size, k, n) and readouts of shape (size, k), as `evaluate` takes them.

        A network with a bias returns the biases third, in the shape of the readouts.
        """
        size, columns = whole_number("size", size, 1), self.dim + 1 + bool(self.bias_var)
        reserve(f"the weights of {size:,} x {self.width:,} neurons", size * self.width * (columns + 1))
        neuron, draws = self.neuron, as_generator(rng).standard_normal((size, self.width, columns))
        drawn = neuron.weights.from_normals(draws[..., : self.dim]), neuron.readout.from_normals(draws[..., self.dim])
        return (*drawn, draws[..., -1] * self.bias_var**0.5) if self.bias_var else drawn

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Values of `size` independent networks, of shape (size, m). A seed gives the same networks at any points."""
        rows, size = on_sphere(points, self.dim), whole_number("size", size, 1)
        reserve(f"{size:,} samples at {len(rows):,} points", size * len(rows))
        generator, values = as_generator(rng), np.empty((size, len(rows)))
        for block in blocks(size, _DRAW_BLOCK // (self.width * self.dim)):
            weights, readout, *bias = self.sample_weights(block.stop - block.start, rng=generator)
            values[block] = evaluate(self.activation, weights, readout, rows, *bias)
        return values

    def limit(self, points: Any) -> Limit:
        repeats = repeats_in(rows := self.checked(points))
        error = kernel_error(self.neuron, self.dim) * (len(rows) - len(repeats) > 1)
        return Limit(self.kernel(points, progress=False), error, repeats)

    def at_width(self, width: int) -> Self:
        return replace(self, width=width)

    def checked(self, points: Any) -> Array:
        return on_sphere(points, self.dim)

    def features(self, points: Any, rng: np.random.Generator) -> Array:
        weights, _, *bias = self.sample_weights(rng=rng)
        return self.activation(points @ weights[0].T + sum(bias))

    @property
    def tails(self) -> Array:
        return mean_square_norms(self.neuron.unit.facts, self.width)

    def stack(self, dim: int) -> Stack | None:
        """A layer's weights are independent, and those on a sphere are not."""
        return Stack(self.activation, self._layers) if self.neuron.weights.is_gaussian else None

    @property
    def _layers(self) -> tuple[Layer, Layer]:
        hidden = Layer(self.width, 1, 1.0, self.bias_var, GAUSSIAN, GAUSSIAN)
        return hidden, Layer(1, self.width, 1.0, 0.0, self.readout_law, GAUSSIAN)

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return (self.width,)

    @property
    def neuron(self) -> Neuron:
        return Neuron(self.activation, READOUTS[self.readout], WEIGHTS[self.weights], self.bias_var)

    @property
    def readout_law(self) -> Law:
        return READOUTS[self.readout]

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.activation.facts.assumptions

    @property
    def options(self) -> dict[str, Any]:
        """The weights, the bias and the parametrisation, where they are not the usual ones."""
        usual = {"weights": GAUSSIAN.name, "bias_var": 0.0, "parametrisation": NTK}
        return {name: getattr(self, name) for name, value in usual.items() if getattr(self, name) != value}

    @property
    def settings(self) -> dict[str, Any]:
        return {"readout": self.readout} | self.options

    @property
    def name(self) -> str:
        return self.activation.name
