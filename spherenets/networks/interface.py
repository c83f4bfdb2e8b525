"""What every network offers, and the capabilities that some have.

A method asks what a network can do, and never what class it is. A capability is an attribute:

- `neuron`, with `activation`, `dim` and `width`: it is a sum of independent neurons on the sphere.
- `stack(dim)`, with `activation`: its fully connected layers, whose tails can be established.
- `kernels_at(points, others)`: its limit is a graph of fields, which gives its tangent kernel too.
- `draws(points, limit, rng)`: it has a linear last layer. `LinearLastLayer` makes this from `features`.
- `at_points(rows, generator, effort)`: what it can do depends on its inputs. This gives the network that the methods
  see there, with its points.
- `tangent_kernel(points)`: it can be trained, through its `stack` or else through `in_training(rows)`.
- `linearisation(points)`: it is a trained network, and has a limit whose mean is not 0.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

import numpy as np

from spherenets._support.progress import Shown
from spherenets._support.types import Array, Seed
from spherenets.networks.gaussian import sample_gaussian
from spherenets.networks.laws import GAUSSIAN, Law
from spherenets.networks.layers import Layer
from spherenets.networks.tails import UNKNOWN
from tensors.checks import as_generator, reserve, unmasked, whole_number

MAX_WIDTH = 10**15  # doubles still count the neurons exactly


class Limit(NamedTuple):
    """The centred Gaussian that each output is compared with, at given points."""

    covariance: Array
    error: float = 0.0  # of an entry, relative to the deviations of its two points, beyond what doubles round
    repeats: tuple[tuple[int, int], ...] = ()  # (a point, the first at which the network always has the same value)
    is_pilot: bool = False  # whether the Gaussian has the network's own moments, of which `covariance` is only a guess


class RandomNetwork(ABC):
    outputs = 1

    @abstractmethod
    def limit(self, points: Any) -> Limit:
        """The Gaussian that it tends to."""

    @abstractmethod
    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Values of independent networks."""

    def kernel(self, points: Any, others: Any = None, *, progress: Shown = None) -> Array:
        """The covariance of the Gaussian limit between m `points` and m' `others`, which are `points` by default."""
        if others is None:
            return self.limit(points).covariance
        return self.limit(_joined(points, others)).covariance[: len(points), len(points) :].copy()

    def sample_limit(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Draws of the Gaussian limit, in the shape of `sample`. A singular kernel gets no jitter."""
        count, size = count_of(self.checked(points)), whole_number("size", size, 1)
        reserve(f"{size:,} samples of the limit at {count:,} points", (3 * size * self.outputs + 5 * count) * count)
        draws = sample_gaussian(self.kernel(points, progress=False), size * self.outputs, as_generator(rng))
        return by_output(draws.reshape(size, self.outputs, count))

    def at_width(self, width: int) -> Self:
        """The same network, with its narrowest hidden layer of that width and the others in proportion."""
        raise ValueError(f"the width of a {type(self).__name__} is fixed")

    def nearest_width(self, width: int) -> int:
        """One that a search may ask for."""
        return width

    def checked(self, points: Any) -> Any:
        """The points as the network takes them, or an error that names what is wrong with them."""
        return points

    @property
    @abstractmethod
    def hidden_widths(self) -> tuple[int, ...]:
        """Those that are known without a draw."""

    @property
    def readout_law(self) -> Law:
        """That of the last layer's weights."""
        return GAUSSIAN

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What every result about it takes for granted."""
        return ()

    @property
    def name(self) -> str:
        """For titles."""
        return type(self).__name__

    @property
    def identity(self) -> dict[str, Any]:
        """What tells it from others in a table of brackets at points."""
        return {"activation": self.name, "depth": len(self.hidden_widths)}

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that a title should show."""
        return {}

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that a result should record, apart from the widths."""
        return self.options


class Nested(NamedTuple):
    """`factors` draws an F for each of the `parts`. Each shares with the last just the parts up to its own."""

    parts: tuple[str, ...]
    factors: Callable[[np.random.Generator], list[Array]]


class FeatureDraws(NamedTuple):
    """`factor` draws F, of shape (width, m), such that the output is a @ F for the readouts a."""

    width: int
    factor: Callable[[np.random.Generator], Array]
    cost: float | None = None  # of one, in about nanoseconds, if that is known
    batch: Callable[[], AbstractContextManager[None]] = nullcontext  # within which many draws are cheaper
    nested: Nested | None = None  # if the hidden layers can be drawn apart


class LinearLastLayer(RandomNetwork):
    """X = features(points) @ a / sqrt(k), with k independent readouts a of the `readout_law`."""

    why_no_tails = "the tails of the features are unknown; declare them with FeatureNetwork(..., moments=...)"

    @abstractmethod
    def features(self, points: Any, rng: np.random.Generator) -> Array:
        """The last hidden layer of one fresh network, of shape (m, k)."""

    @property
    def tails(self) -> Array:
        """At least the norms, for the `ORDERS`, of the mean of the squared features over the neurons and the points."""
        return UNKNOWN

    @property
    def output_layer(self) -> Layer:
        """A kind with a gain, a bias or several outputs says so here. One with a bias has `with_gaussian_output`."""
        return Layer(self.outputs, (0, *self.hidden_widths)[-1], 1.0, 0.0, self.readout_law, GAUSSIAN)

    def draws(self, points: Any, limit: Limit | None, rng: np.random.Generator) -> FeatureDraws:
        """A kind that must check its draws does so here, against `limit` if that is given."""
        width = self.hidden_widths[-1]
        return FeatureDraws(width, lambda generator: self.features(points, generator).T / math.sqrt(width))

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Outputs of `size` networks, of shape (size, m)."""
        count, size, generator = count_of(points), whole_number("size", size, 1), as_generator(rng)
        reserve(f"{size:,} networks at {count:,} points", 2 * size * count)
        width, factor, *_ = self.draws(self.checked(points), None, generator)
        factors = (factor(generator) for _ in range(size))
        return np.array([self.readout_law.from_normals(generator.standard_normal(width)) @ own for own in factors])


def count_of(points: Any) -> int:
    if not hasattr(points, "__len__") or not len(points):
        raise ValueError("points must hold one input or more, along its first axis")
    return len(unmasked("points", points))


def _joined(points: Any, others: Any) -> Any:
    """Both sets of inputs, in the type of the first: a list, an array or a tensor."""
    count_of(points), count_of(others)
    if isinstance(points, list | tuple):
        return [*points, *others]
    if np.shape(points)[1:] != np.shape(others)[1:]:
        raise ValueError(f"an input has shape {np.shape(points)[1:]} in points, and {np.shape(others)[1:]} in others")
    if hasattr(points, "new_tensor"):
        return points.new_tensor(
            [*points.tolist(), *(row.tolist() if hasattr(row, "tolist") else row for row in others)]
        )
    return np.concatenate([points, others])


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The place of each distinct row, in order, and for every row the number of the distinct one that it equals."""
    _, places, kinds = np.unique(rows.reshape(len(rows), -1) + 0.0, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(places)
    return places[order], np.argsort(order)[kinds]


def repeats_in(rows: Array) -> tuple[tuple[int, int], ...]:
    """Those of a `Limit`, for a network that has one value at equal rows."""
    firsts, kinds = distinct_rows(rows)
    return tuple((point, int(first)) for point, first in enumerate(firsts[kinds]) if first != point)


def by_output(values: Array) -> Array:
    """From (size, outputs, m) to (size, m), or to (size, m, outputs) for several."""
    return values[:, 0] if values.shape[1] == 1 else values.mT.copy()


def offers(network: object, capability: str) -> bool:
    return hasattr(network, capability)


def is_trained(network: object) -> bool:
    return offers(network, "linearisation")


def require(caller: str, network: object, kinds: str, *capabilities: str) -> None:
    """One of the capabilities. `kinds` names, for the user, the networks that have one."""
    if not any(offers(network, capability) for capability in capabilities):
        raise ValueError(f"{caller} takes {kinds}, not {type(network).__name__}")
