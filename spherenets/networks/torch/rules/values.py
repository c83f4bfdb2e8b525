"""What a node of the graph can be: a constant tensor, a `Parameter`, or a `View` of data and of random parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import fx

from spherenets._support.types import Array
from spherenets.kernels.fields.field import Reader
from spherenets.networks.torch.graph import Leaf, Unreadable, name_of, where
from spherenets.networks.torch.rules.parts import Part

NONE = -1  # the part and channel of a padding zero, and the row of an entry that is the same in every row


class Data(NamedTuple):
    """A function of one row of the input, with nothing random in it. Each of its numbers is a site."""

    reader: Reader
    sites: int


@dataclass(frozen=True, eq=False)
class View:
    """Each entry is one of parts[part], at a site, a channel and a row. `labels` stacks those four arrays."""

    parts: tuple[Any, ...]  # each is a Part or Data
    labels: Array

    @classmethod
    def of(cls, parts: Sequence[Part | Data], part: Any, site: Any, channel: Any, row: Any) -> "View":
        return cls(tuple(parts), np.array(np.broadcast_arrays(part, site, channel, row), np.int32))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels.shape[1:]

    @property
    def is_data(self) -> bool:
        return all(isinstance(part, Data) for part in self.parts)

    @property
    def random_parts(self) -> tuple[Part, ...]:
        if any(isinstance(part, Data) for part in self.parts):
            raise Unreadable("takes the input itself together with random numbers, and only weights may do that")
        return self.parts

    def moved(self, move: Callable[[Array], Array]) -> "View":
        return View(self.parts, np.stack([move(labels) for labels in self.labels]))

    def broadcast(self, shape: tuple[int, ...]) -> "View":
        return self if shape == self.shape else self.moved(lambda labels: np.broadcast_to(labels, shape))

    def mapped(self, function: Callable[[Part], Part]) -> "View":
        return View(tuple(map(function, self.random_parts)), self.labels)

    def pruned(self) -> "View":
        """Without the parts that no entry has."""
        used = np.bincount(self.labels[0].ravel() + 1, minlength=len(self.parts) + 1)[1:] > 0
        if not used.any():
            raise Unreadable("keeps nothing of its input")
        kept = [part for part, is_used in zip(self.parts, used, strict=True) if is_used]
        return (
            self
            if used.all()
            else View.of(kept, np.append(np.cumsum(used) - 1, NONE)[self.labels[0]], *self.labels[1:])
        )


def pooled(views: Sequence[View]) -> list[View]:
    """The same views, over one list of parts."""
    parts = tuple(dict.fromkeys(part for view in views for part in view.parts))
    places = [np.array([*map(parts.index, view.parts), NONE]) for view in views]
    return [View.of(parts, own[view.labels[0]], *view.labels[1:]) for own, view in zip(places, views, strict=True)]


@dataclass(frozen=True, eq=False)
class Parameter:
    """The `entries` of a leaf, by their flat indices, times a number and plus a number.

    They then have this mean and deviation. `slope` is their derivative in the leaf, or 0 if that is not trained.
    """

    leaf: Leaf
    entries: torch.Tensor
    mean: float
    deviation: float
    slope: float

    def scaled(self, factor: float, shift: float = 0.0) -> "Parameter":
        deviation = self.deviation * abs(factor)
        return replace(self, mean=self.mean * factor + shift, deviation=deviation, slope=self.slope * factor)

    def moved(self, move: Callable[[torch.Tensor], torch.Tensor]) -> "Parameter":
        return replace(self, entries=move(self.entries))


@dataclass
class Ledger:
    """What the rules share while they read one graph."""

    values: dict[fx.Node, Any] = field(default_factory=dict)
    constants: dict[fx.Node, Any] = field(default_factory=dict)  # that the functions of the data take
    used: set[Leaf] = field(default_factory=set)
    why_no_tangent: str = ""


@dataclass(frozen=True)
class Step:
    """An operation, with the values of its arguments by their names."""

    node: fx.Node
    given: dict[str, Any]
    ledger: Ledger

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def place(self) -> str:
        return where(self.node)

    @property
    def first(self) -> Any:
        return next(iter(self.given.values()))

    @property
    def view(self) -> View:
        """Its first argument, where that must depend on the input."""
        if not isinstance(self.first, View):
            raise Unreadable("has no rule for random parameters")
        return self.first

    def use(self, parameter: Parameter) -> None:
        if parameter.leaf in self.ledger.used:
            if parameter.deviation:
                raise Unreadable(f"uses {parameter.leaf.name} a second time, and tied weights have no rule")
            self.lose_tangent(f"uses {parameter.leaf.name} a second time")
        self.ledger.used.add(parameter.leaf)

    def lose_tangent(self, cause: str) -> None:
        self.ledger.why_no_tangent = self.ledger.why_no_tangent or f"{self.place} {cause}"

    def constant(self, value: Any) -> Any:
        """A parameter that starts at a fixed number becomes that number, and its derivative is lost."""
        if not isinstance(value, Parameter):
            return value
        if value.deviation:
            raise Unreadable(f"has no rule for the random numbers of {value.leaf.name}")
        if value.slope:
            self.lose_tangent(
                f"takes {value.leaf.name}, which is trained, and is not a weight, a bias or a gain of each channel"
            )
        return torch.full(value.entries.shape, value.mean, dtype=torch.float64)


def number_in(value: Any) -> float | None:
    """The one number that fills a constant, if there is one."""
    if not torch.is_tensor(value):
        return float(value) if isinstance(value, int | float) else None
    return float(first) if (value == (first := value.reshape(-1)[0])).all() else None


def distinct(lines: Array) -> tuple[Array, Array]:
    """The indices of the lines that come first of their kind, in order, and the kind of each line."""
    flat = np.ascontiguousarray(lines).reshape(len(lines), -1)
    keys = flat.view(np.dtype((np.void, flat.itemsize * flat.shape[1])))[:, 0]
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[kinds]


def common(labels: Array, axis: int, otherwise: str) -> Array:
    """The one label along an axis, apart from NONE."""
    found = labels.max(axis=axis, keepdims=True)
    if ((labels != found) & (labels != NONE)).any():
        raise Unreadable(otherwise)
    return found.squeeze(axis)


def row_of(rows: Array) -> Array:
    return common(rows, -1, "mixes the rows of the batch")
