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


Domain = Sphere | Points
