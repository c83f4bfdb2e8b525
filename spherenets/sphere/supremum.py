"""sup |h| on the sphere, enclosed by branch and bound on the faces of a cube."""

import math
from dataclasses import dataclass, field

import numpy as np

from spherenets._support.checks import real_number
from spherenets._support.types import Array, Function
from spherenets.sphere._loops import halve_cells
from tensors.checks import finite_array, whole_number

MAX_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Supremum:
    """lower <= sup |h| <= upper, computed in floating point. `lower` is |h| at `point`."""

    lower: float
    upper: float
    point: Array = field(repr=False)


def supremum(
    function: Function,
    dim: int,
    *,
    degree: int | None = None,
    lipschitz: float | None = None,
    tolerance: float = 5e-4,
) -> Supremum:
    """Enclose sup |h|, for a `function` from rows of unit vectors to values.

    Give its `degree` d as a polynomial, or its `lipschitz` constant L for the angle. Within angle rho of the
    maximum, |h| is at least sup|h| cos(d rho), or sup|h| - L rho. Cells that may hold the maximum are halved until
    upper <= (1 + tolerance) lower. If MAX_CELLS are not enough, the enclosure holds but is wider.
    """
    dim, tolerance = whole_number("dim", dim, 2), real_number("tolerance", tolerance, 1e-10)
    if degree is None and lipschitz is None:
        raise ValueError("a supremum needs the function's degree or its Lipschitz constant to cover the grid's gaps")
    degree = degree if degree is None else whole_number("degree", degree, 0)
    slope = math.inf if lipschitz is None else real_number("lipschitz", lipschitz, 0)
    _require_cells(dim, degree if lipschitz is None else 0)
    centres, halves = np.vstack([np.eye(dim), -np.eye(dim)]), np.ones(dim - 1)
    lower, point = 0.0, centres[0]
    while True:
        points = centres / np.linalg.norm(centres, axis=1, keepdims=True)
        sizes = np.abs(finite_array("the function's values", np.ravel(function(points)), "points"))
        if len(sizes) != len(points):
            raise ValueError(f"the function must give one value for each of {len(points)} rows, not {len(sizes)}")
        if (top := float(sizes.max())) > lower:
            lower, point = top, points[np.argmax(sizes)]
        radius = _radius(halves)
        shrink = math.cos(degree * radius) if degree is not None and degree * radius < math.pi / 2 else 0.0
        upper = max(lower, min(top / shrink if shrink else math.inf, top + slope * radius)) * (1 + 1e-12)
        least = max(lower * shrink, lower - slope * radius) * (1 - 1e-12)
        if upper <= (1 + tolerance) * lower or 2 * np.count_nonzero(sizes >= least) > MAX_CELLS or radius < 1e-13:
            return Supremum(lower, upper, point)
        turn = int(np.argmax(halves))
        halves[turn] /= 2
        centres = halve_cells(centres, sizes, least, turn, halves[turn])


def _radius(halves: Array) -> float:
    """Projection from the cube onto the sphere shortens every distance."""
    return 2 * math.asin(min(1.0, float(np.linalg.norm(halves)) / 2))


def _require_cells(dim: int, degree: int | None) -> None:
    def cells(n: int) -> int:
        """Before d rho < pi / 2, no cell can be discarded."""
        halves, count = np.ones(n - 1), 2 * n
        while (degree or 0) * _radius(halves) >= math.pi / 2:
            halves[np.argmax(halves)] /= 2
            count *= 2
        return count

    if dim > 32 or cells(dim) > MAX_CELLS:
        fitting = max((n for n in range(2, min(dim, 33)) if cells(n) <= MAX_CELLS), default=None)
        asked = f"{cells(dim):,}" if dim <= 32 else "far more"
        raise ValueError(
            f"a grid for this supremum needs {asked} points, past the limit of {MAX_CELLS:,}; "
            + (f"dimension {fitting} would fit" if fitting else "no dimension would fit at this degree")
        )
