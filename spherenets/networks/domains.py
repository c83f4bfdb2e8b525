"""Where a network is compared with its limit."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Sphere:
    """The unit sphere of the network's inputs, with the uniform probability measure."""


@dataclass(frozen=True, eq=False)
class Points:
    """Finitely many inputs, one to a row. Squares are summed over them."""

    rows: Any


@dataclass(frozen=True)
class UnitSphere:
    """The unit sphere of R^dim, for a network that takes inputs of any dimension."""

    dim: int


Domain = Sphere | Points | UnitSphere
