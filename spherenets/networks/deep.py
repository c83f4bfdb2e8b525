"""A deep random network with Gaussian weights, at inputs anywhere in R^I."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spherenets._support.checks import choice, finite_array, real_number, reserve, whole_number
from spherenets._support.normals import normals
from spherenets._support.threads import blocks, seeded_map, serial_blas
from spherenets._support.types import Array, Seed
from spherenets.activations.activation import Activation, ActivationLike, as_activation
from spherenets.activations.covariance import gaussian_moments, made_parallel
from spherenets.activations.scales import overflows
from spherenets.networks.angles import SAME_ANGLE, small_angles
from spherenets.networks.gaussian import sample_gaussian, square_roots
from spherenets.networks.interface import MAX_WIDTH, RandomNetwork
from spherenets.networks.laws import GAUSSIAN
from spherenets.networks.neuron import Neuron

MAX_DEPTH = 10_000
_LOST_SHARE = 1e-13  # of a kernel, that may lie beyond the reach of quadrature
_BLOCK = 120_000  # pre-activations held at once, so that they stay in the cache
_LARGEST = 1e150  # of a variance; its square must still be finite


@dataclass(frozen=True, init=False)
class DeepNetwork(RandomNetwork):
    """z_1 = W_1 x + b_1 and z_(l+1) = W_(l+1) sigma(z_l) + b_(l+1), with independent centred Gaussian parameters.

    `widths` are those of the hidden layers, and `outputs` that of the last. Weights have variance weight_var / fan-in
    and biases `bias_var`. With first_layer="unscaled", the first layer's weights have variance weight_var itself.
    """

    activation: Activation
    widths: tuple[int, ...]
    weight_var: float
    bias_var: float
    outputs: int
    first_layer: str

    def __init__(
        self,
        activation: ActivationLike,
        widths: Iterable[int],
        weight_var: float = 2.0,
        bias_var: float = 0.1,
        *,
        outputs: int = 1,
        first_layer: str = "fan-in",
    ) -> None:
        hidden = tuple(whole_number("width", width, 1, MAX_WIDTH) for width in np.ravel(np.array(widths, object)))
        whole_number("the number of hidden layers in widths", len(hidden), 1, MAX_DEPTH)
        fields = {
            "widths": hidden,
            "weight_var": real_number("weight_var", weight_var, 0, _LARGEST),
            "bias_var": real_number("bias_var", bias_var, 0, _LARGEST),
            "outputs": whole_number("outputs", outputs, 1, 10**9),
            "first_layer": choice("first_layer", str(first_layer).replace("_", "-"), ("fan-in", "unscaled")),
            "activation": as_activation(activation),
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def kernel(self, points: Any) -> Array:
        """K_H, the (m, m) covariance of each output in the limit: K_l = weight_var E sigma(Z) sigma(Z)^T + bias_var."""
        return self._kernels(points)[-1]

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Outputs of `size` networks in their exact law, of shape (size, m), or (size, m, outputs) for several.

        Each layer is drawn from the Gram matrix of the one below, which takes width x m normals and no weights.
        """
        return self._sample(points, size, rng, reduce=True)

    def sample_with_weights(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """The same law as `sample`, by drawing every weight. A seed gives the same networks at any points."""
        return self._sample(points, size, rng, reduce=False)

    def sample_limit(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Draws of the Gaussian limit, in the shape of `sample`. Its outputs are independent."""
        count, size = len(self._inputs(points).T), whole_number("size", size, 1)
        reserve(f"{size:,} samples of the limit at {count:,} points", 3 * size * self.outputs * count)
        draws = sample_gaussian(self.kernel(points), size * self.outputs, np.random.default_rng(rng))
        return self._shaped(draws.reshape(size, self.outputs, count))

    def increment_bound(self, distance: Any, power: float = 1, *, input_dim: int) -> Array:
        """A bound on E |f(x) - f(y)|^(2p) for one output at |x - y| = distance, at every width.

        It is (C_p weight_var^p)^(H+1) Lip^(2Hp) |x - y|^(2p), with C_p = E |N(0,1)|^(2p) and H hidden layers, divided
        by input_dim^p if the first layer is scaled.
        """
        p, lipschitz = real_number("power", power, 1), self.activation._shape.lipschitz
        if lipschitz is None:
            raise ValueError(f"the increment bound needs a Lipschitz activation, and {self.activation.name} is none")
        fan_in = whole_number("input_dim", input_dim, 1) if self.first_layer == "fan-in" else 1
        with np.errstate(divide="ignore", over="ignore"):
            layer = p * np.log(2 * self.weight_var) + math.lgamma(p + 0.5) - math.log(math.pi) / 2
            inner = len(self.widths) * (layer + 2 * p * np.log(lipschitz))
            return np.exp(layer + inner + p * (2 * np.log(np.abs(distance)) - math.log(fan_in)))

    @property
    def _neuron(self) -> Neuron:
        return Neuron(self.activation, GAUSSIAN, GAUSSIAN, self.bias_var)

    def _with_width(self, width: int) -> Self:
        least = min(self.widths)
        return replace(self, widths=tuple((2 * own * width + least) // (2 * least) for own in self.widths))

    def _inputs(self, points: Any) -> Array:
        """F_0, with a column for each point, such that the first layer has covariance F_0^T F_0."""
        rows = finite_array("points", points, "points, inputs")
        if not rows.size:
            raise ValueError(f"points needs one row and one column at least, not shape {rows.shape}")
        if np.abs(rows).max() * math.sqrt(self.weight_var) > math.sqrt(_LARGEST):
            raise ValueError("the kernel overflows in the first layer: scale the points or weight_var down")
        return self._with_bias(rows.T, rows.shape[1] if self.first_layer == "fan-in" else 1)

    def _first_variance(self, dim: int) -> float:
        """Of a weight of the first layer, for inputs of that dimension."""
        return self.weight_var / (dim if self.first_layer == "fan-in" else 1)

    def _with_bias(self, values: Array, fan_in: int) -> Array:
        bias = np.full((*values.shape[:-2], 1, values.shape[-1]), math.sqrt(self.bias_var))
        return np.concatenate([values * math.sqrt(self.weight_var / fan_in), bias], axis=-2)

    def _kernels(self, points: Any) -> list[Array]:
        """K_0..K_H."""
        first = self._inputs(points)
        reserve(f"{len(self.widths)} kernels at {len(first.T):,} points", (len(self.widths) + 12) * len(first.T) ** 2)
        with serial_blas():
            kernels = [first.T @ first]
        kernels[0] = made_parallel(kernels[0], small_angles(first, kernels[0]) <= SAME_ANGLE)
        for layer in range(1, len(self.widths) + 1):
            if overflows(self.activation._shape, deviation := math.sqrt(kernels[-1].max())):
                raise self._overflow(layer)
            with np.errstate(over="ignore", invalid="ignore"):
                kernels.append(self.weight_var * gaussian_moments(self.activation, kernels[-1]) + self.bias_var)
            if not np.abs(kernels[-1]).max() < _LARGEST:
                raise self._overflow(layer)
            lost = self.activation._shape.evidence.log_moment_beyond(deviation, 2)
            if self.weight_var and not lost <= math.log((_LOST_SHARE * kernels[-1].max() + 1e-150) / self.weight_var):
                raise ValueError(
                    f"the kernel at hidden layer {layer} is not shown to be finite: {self.activation.name} may be too "
                    "large where the normal density underflows"
                )
        return kernels

    def _overflow(self, layer: int) -> ValueError:
        return ValueError(
            f"the kernel overflows at hidden layer {layer}: lower weight_var, the depth or the points' scale"
        )

    def _factors(
        self,
        first: Array,
        count: int,
        generator: np.random.Generator,
        reduce: bool = True,
        see: Callable[[int, Array], Array] = lambda layer, values: values,
    ) -> Array:
        """For `count` networks, F such that an output is N(0, F^T F) given the hidden layers. `see` sees those."""
        factor, points, function = first[None], first.shape[1], self.activation._shape.function
        if reduce and len(first) > points:
            factor = square_roots(factor.mT @ factor)
        for layer, width in enumerate(self.widths, 1):
            parts = (
                see(layer - 1, function(normals(generator, count, part.stop - part.start, factor.shape[1]) @ factor))
                for part in blocks(width, max(_BLOCK // (count * points), points) if reduce else width)
            )
            with np.errstate(over="ignore", invalid="ignore"):
                if reduce and width >= points:
                    gram = (
                        self.weight_var / width * sum((part.mT @ part for part in parts), np.zeros(())) + self.bias_var
                    )
                    size, factor = gram.max(), square_roots(gram)
                else:
                    factor = self._with_bias(np.concatenate(list(parts), axis=1), width)
                    size = np.abs(factor).max() ** 2
            if not size < _LARGEST:
                raise self._overflow(layer)
        return factor

    def _batch(self, points: int) -> int:
        """How many networks to draw at once."""
        return max(1, _BLOCK // (max(self.widths) * points))

    def _sample(self, points: Any, size: int, rng: Seed, reduce: bool) -> Array:
        first, size = self._inputs(points), whole_number("size", size, 1)
        count, widest = first.shape[1], max(self.widths)
        held = min(widest, count) * 8 * count if reduce else 4 * widest * (max(widest, len(first)) + count)
        reserve(f"{size:,} networks of width {widest:,} at {count:,} points", 2 * size * count * self.outputs + held)

        def draw(batch: slice, generator: np.random.Generator) -> Array:
            factor = self._factors(first, batch.stop - batch.start, generator, reduce)
            return generator.standard_normal((len(factor), self.outputs, factor.shape[1])) @ factor

        batches = blocks(size, self._batch(count) if reduce else 1)
        return self._shaped(np.concatenate(seeded_map(draw, batches, rng)))

    def _shaped(self, values: Array) -> Array:
        return values[:, 0] if self.outputs == 1 else values.mT.copy()
