"""Where a network is compared with its limit."""

from dataclasses import dataclass
from typing import Any

from tensors.checks import finite_array


@dataclass(frozen=True)
class Sphere:
    """The unit sphere of R^dim, with the uniform probability measure."""

    dim: int
    count = 0  # of points

    @property
    def setting(self) -> dict[str, int]:
        return {"dim": self.dim}

    def __str__(self) -> str:
        return f"the unit sphere of R^{self.dim}"


@dataclass(frozen=True, eq=False)
class Points:
    """Finitely many inputs, one to a row. Squares are summed over them."""

    rows: Any

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def dim(self) -> int:
        """For a network that takes vectors."""
        return finite_array("points", self.rows, "points, inputs").shape[1]

    @property
    def setting(self) -> dict[str, int]:
        return {"points": self.count}

    def __str__(self) -> str:
        return f"{self.count} input{'s' * (self.count > 1)}"


Domain = Sphere | Points
