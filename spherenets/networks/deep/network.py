"""A deep random network as its user describes it. `stack` resolves that into layers, which do the work."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from spherenets._support.checks import choice, real_number
from spherenets._support.progress import Shown
from spherenets._support.types import Array, Seed
from spherenets.activations.activation import Activation, ActivationLike, as_activation
from spherenets.kernels.blockwise import Kernels
from spherenets.networks.deep.hidden import LARGEST
from spherenets.networks.deep.stack import Stack
from spherenets.networks.interface import MAX_WIDTH, Limit, RandomNetwork
from spherenets.networks.laws import GAUSSIAN, Law, layer_law
from spherenets.networks.layers import INITS, NO_BIAS, PARAMETRISATIONS, STANDARD, Layer, by_layer
from spherenets.networks.sequential.fitting import described
from tensors.checks import finite_array, unmasked, whole_number

MAX_DEPTH = 10_000
_WITHOUT_INIT = {"weight_var": 2.0, "bias_var": 0.1, "weights": GAUSSIAN.name, "biases": GAUSSIAN.name}


@dataclass(frozen=True, init=False)
class DeepNetwork(RandomNetwork):
    """z_1 = W_1 x + b_1 and z_(l+1) = W_(l+1) sigma(z_l) + b_(l+1), with independent centred parameters.

    `widths` are those of the hidden layers, and `outputs` that of the last. Weights have variance weight_var / fan-in
    (by default 2 / fan-in) and biases `bias_var` (by default 0.1). With first_layer="unscaled", the first layer's
    weights have variance weight_var itself.

    `weights` and `biases` name their laws: "gaussian" (the default), "uniform", "truncated", "signs", "laplace" or
    "student(5)", and for biases "none". Each of these four arguments may be a list, with an entry for every hidden
    layer and one for the output layer. `init` supplies those that are not given: "pytorch", "he", "glorot" or "lecun".
    With `input_dim`, points of any other dimension are refused. Every result about the network repeats its `notes`.

    `parametrisation` says what the parameters are, and matters only to gradients. In the "standard" one they are the
    weights and biases. In "ntk" they have variance 1, and each is multiplied by its deviation. A bias of variance 0 is
    no parameter.
    """

    activation: Activation
    widths: tuple[int, ...]
    weight_var: float | tuple[float, ...] | None
    bias_var: float | tuple[float, ...] | None
    outputs: int
    first_layer: str
    weights: str | tuple[str, ...] | None = GAUSSIAN.name
    biases: str | tuple[str, ...] | None = GAUSSIAN.name
    init: str | None = None
    input_dim: int | None = None
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)
    parametrisation: str = STANDARD

    def __init__(
        self, activation: ActivationLike, widths: Iterable[int], weight_var: float | Sequence[float] | None = None,
        bias_var: float | Sequence[float] | None = None, *, outputs: int = 1, first_layer: str = "fan-in",
        weights: str | Sequence[str] | None = None, biases: str | Sequence[str] | None = None, init: str | None = None,
        input_dim: int | None = None, notes: str | Sequence[str] = (), parametrisation: str = STANDARD,
    ) -> None:  # fmt: skip
        listed = np.ravel(np.array(unmasked("widths", widths), object))
        hidden = tuple(whole_number("width", width, 1, MAX_WIDTH) for width in listed)
        count = 1 + whole_number("the number of hidden layers in widths", len(hidden), 1, MAX_DEPTH)
        fields: dict[str, Any] = {
            "widths": hidden,
            "weight_var": by_layer("weight_var", weight_var, count, lambda v: real_number("weight_var", v, 0, LARGEST)),
            "bias_var": by_layer("bias_var", bias_var, count, lambda v: real_number("bias_var", v, 0, LARGEST)),
            "outputs": whole_number("outputs", outputs, 1, 10**9),
            "first_layer": choice("first_layer", str(first_layer).replace("_", "-"), ("fan-in", "unscaled")),
            "weights": by_layer("weights", weights, count, lambda name: str(layer_law(name))),
            "biases": by_layer(
                "biases", biases, count, lambda name: NO_BIAS if str(name).lower() == NO_BIAS else str(layer_law(name))
            ),
            "init": None if init is None else choice("init", init, INITS),
            "input_dim": None if input_dim is None else whole_number("input_dim", input_dim, 1),
            "notes": (notes,) if isinstance(notes, str) else tuple(map(str, notes)),
            "parametrisation": choice("parametrisation", parametrisation, PARAMETRISATIONS),
            "activation": as_activation(activation),
        }
        if isinstance(fields["weight_var"], tuple) and not all(fields["weight_var"]):
            raise ValueError("each layer's weight_var must be positive, and one is 0")
        for name, value in fields.items():
            object.__setattr__(self, name, _WITHOUT_INIT.get(name) if value is None and init is None else value)

    @classmethod
    def from_torch(
        cls, module: Any, init: str | None = None, *, weights: str | Sequence[str] | None = None,
        weight_var: float | Sequence[float] | None = None, biases: str | Sequence[str] | None = None,
        bias_var: float | Sequence[float] | None = None,
    ) -> Self:  # fmt: skip
        """The initial law of a `torch.nn.Sequential` of linear layers and one activation.

        The module's forward pass must be that of its layers. Without `init` the law is PyTorch's own, and a module
        whose parameters do not fit it is refused. With `init`, a trained module is accepted. The other arguments
        override that law, as in DeepNetwork.
        """
        given = {"weights": weights, "weight_var": weight_var, "biases": biases, "bias_var": bias_var}
        overrides = {name: value for name, value in given.items() if value is not None}
        return cls(**described(module, init, overrides, lambda found: cls(**found).stack(found["input_dim"]).layers))

    def kernel(self, points: Any, others: Any = None, *, progress: Shown = None) -> Array:
        """K_H, the covariance of each output in the limit: K_l = weight_var E sigma(Z) sigma(Z)^T + bias_var.

        Z is Gaussian here whatever the laws, so this is the usual NNGP kernel. It has a row for each of the `points`,
        and a column for each of the `others`, which are `points` by default. A long job shows a bar on a terminal or in
        a notebook; `progress` may be True, False, or a function of (done, total).
        """
        kernels, rows, columns = self.kernels_at(points, others)
        return kernels.kernel(rows, columns, progress)

    def tangent_kernel(self, points: Any, others: Any = None, *, progress: Shown = None) -> Array:
        """T(x, y) = sum over the parameters of df(x) df(y), in the limit. The arguments are those of `kernel`.

        In the standard parametrisation a layer adds its fan-in times the kernel of its input, so T holds the widths.
        """
        kernels, rows, columns = self.kernels_at(points, others)
        return kernels.tangent_kernel(rows, columns, progress)

    def kernels_at(self, points: Any, others: Any = None) -> tuple[Kernels, Array, Array | None]:
        """The rules of its kernels, and both sets of points as those take them."""
        rows, columns = self.checked(points), None if others is None else self.checked(others)
        if columns is not None and columns.shape[1] != rows.shape[1]:
            raise ValueError(f"points has {rows.shape[1]} columns, and others has {columns.shape[1]}")
        return self.stack(rows.shape[1]).blockwise(self.parametrisation), rows, columns

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Outputs of `size` networks in their exact law, of shape (size, m), or (size, m, outputs) for several.

        A Gaussian layer is drawn from the Gram matrix of the one below, which takes width x m normals and no weights.
        """
        return self._stack_at(points).sample(points, size, rng=rng)

    def sample_with_weights(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """The same law as `sample`, by drawing every weight. A seed gives the same networks at any points."""
        return self._stack_at(points).sample(points, size, rng=rng, reduce=False)

    def increment_bound(self, distance: Any, power: float = 1, *, input_dim: int) -> Array:
        """A bound on E |f(x) - f(y)|^(2p) for one output at |x - y| = distance, at every width.

        It is (C_p weight_var^p)^(H+1) Lip^(2Hp) |x - y|^(2p), with C_p = E |N(0,1)|^(2p) and H hidden layers, divided
        by input_dim^p if the first layer is scaled. It needs Gaussian layers.
        """
        p, lipschitz = real_number("power", power, 1), self.activation.facts.lipschitz
        if lipschitz is None:
            raise ValueError(f"the increment bound needs a Lipschitz activation, and {self.activation.name} is none")
        layers = self.stack(whole_number("input_dim", input_dim, 1)).layers
        if not all(layer.is_gaussian for layer in layers):
            raise ValueError("the increment bound needs Gaussian weights and biases")
        with np.errstate(divide="ignore", over="ignore"):
            logs = p * np.log([2 * layer.gain for layer in layers]) + math.lgamma(p + 0.5) - math.log(math.pi) / 2
            inner = logs.sum() + len(self.widths) * 2 * p * np.log(lipschitz)
            return np.exp(inner + p * (2 * np.log(np.abs(distance)) - math.log(layers[0].fan_in)))

    def limit(self, points: Any) -> Limit:
        return self._stack_at(points).limit(points)

    def at_width(self, width: int) -> Self:
        least = min(self.widths)
        return replace(self, widths=tuple((2 * own * width + least) // (2 * least) for own in self.widths))

    def checked(self, points: Any) -> Array:
        rows = finite_array("points", points, "points, inputs")
        if not rows.size:
            raise ValueError(f"points needs one row and one column at least, not shape {rows.shape}")
        self.stack(rows.shape[1])
        return rows

    def stack(self, dim: int) -> Stack:
        """Its layers, for inputs of that dimension."""
        if self.input_dim not in (None, dim):
            raise ValueError(f"the network has {self.input_dim} inputs, and the points have {dim} columns")
        return _resolved(self, dim)

    def _stack_at(self, points: Any) -> Stack:
        return self.stack(self.checked(points).shape[1])

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return self.widths

    @property
    def readout_law(self) -> Law:
        return self.stack(self.input_dim or 1).readout_law

    @property
    def name(self) -> str:
        return self.activation.name

    @property
    def settings(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("weight_var", "bias_var", "outputs", "first_layer")} | self.options

    @property
    def assumptions(self) -> tuple[str, ...]:
        return (*self.activation.facts.assumptions, *self.notes)

    @property
    def options(self) -> dict[str, Any]:
        """The laws, the initialisation and the parametrisation, where they are not the usual ones."""
        given = {name: getattr(self, name) for name in ("init", "weights", "biases")}
        laws = {name: value for name, value in given.items() if value and (self.init or value != GAUSSIAN.name)}
        return laws | ({} if self.parametrisation == STANDARD else {"parametrisation": self.parametrisation})


@lru_cache(maxsize=64)
def _resolved(network: DeepNetwork, dim: int) -> Stack:
    """The one place that reads the arguments which may be a scalar, a tuple or None."""
    init, layers = INITS[network.init or "he"], []  # without one, every argument has a value
    given = [getattr(network, name) for name in ("weight_var", "bias_var", "weights", "biases")]
    for index, fans in enumerate(pairwise((dim, *network.widths, network.outputs))):
        gain, bias_var, weights, biases = (value[index] if isinstance(value, tuple) else value for value in given)
        gain = init.gain(*fans) if gain is None else gain
        bias_var = 0.0 if biases == NO_BIAS else init.bias_var(*fans) if bias_var is None else bias_var
        laws = (
            GAUSSIAN if not variance else layer_law(name) if name else usual
            for variance, name, usual in ((gain, weights, init.weights), (bias_var, biases, init.biases))
        )
        fan_in = 1 if index == 0 and network.first_layer == "unscaled" else fans[0]
        layers.append(Layer(fans[1], fan_in, gain, bias_var, *laws))
    return Stack(network.activation, tuple(layers))
