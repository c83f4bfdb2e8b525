"""What every kind of network offers."""

from abc import ABC, abstractmethod
from typing import Any, Self

from spherenets._support.types import Array, Seed
from spherenets.networks.laws import Law

MAX_WIDTH = 10**15  # doubles still count the neurons exactly


class RandomNetwork(ABC):
    @abstractmethod
    def kernel(self, points: Any) -> Array:
        """The covariance of the Gaussian limit."""

    @abstractmethod
    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Values of independent networks."""

    @abstractmethod
    def sample_limit(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Values of independent draws of the limit."""

    @property
    @abstractmethod
    def _readout(self) -> Law:
        """That of the last layer's weights."""

    @property
    @abstractmethod
    def assumptions(self) -> tuple[str, ...]:
        """What every result about it takes for granted."""

    @abstractmethod
    def at_width(self, width: int) -> Self:
        """The same network, with its narrowest hidden layer of that width and the others in proportion."""


def require_kind(caller: str, network: object, kind: type[RandomNetwork]) -> None:
    if not isinstance(network, kind):
        raise ValueError(f"{caller} takes a {kind.__name__}, not {type(network).__name__}")
