"""Slopes fitted to one side of the brackets, as a whole and under each method."""

import math
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spherenets.distances.bracket import Bound, Bracket
from spherenets.distances.metrics import TABLES
from spherenets.studies.notation import width_text

SIDES = ("lower", "upper")
_PLUS = " + "


class Run(NamedTuple):
    """Consecutive widths at which one method gave a side. A single width has no slope."""

    method: str
    first_width: int
    last_width: int
    slope: float | None

    def words(self, digits: int) -> str:
        first, last = width_text(self.first_width), width_text(self.last_width)
        if self.slope is None:
            return f"{self.method} at width {first}"
        return f"{self.slope:.{digits}f} for {self.method} at widths {first} to {last}"


class Fit(NamedTuple):
    """The slope of one side over all widths, and the runs that it spans."""

    slope: float | None
    runs: tuple[Run, ...]

    @property
    def is_mixed(self) -> bool:
        return len(self.runs) > 1

    def lines(self, digits: int) -> list[str]:
        """The slope in words. If it mixes methods, a line for each run follows."""
        if self.slope is None:
            return []
        whole = f"{self.slope:.{digits}f}"
        return [f"{whole}, which mixes methods:", *(r.words(digits) for r in self.runs)] if self.is_mixed else [whole]

    def words(self, digits: int) -> str:
        lines = self.lines(digits)
        return " ".join([*lines[:1], "; ".join(lines[1:])]).strip()


def slope(widths: Iterable[float], values: Iterable[float]) -> float | None:
    points = np.array(
        [(width, value) for width, value in zip(widths, values, strict=True) if 0 < value < np.inf], dtype=float
    )
    return float(np.polyfit(np.log(points[:, 0]), np.log(points[:, 1]), 1)[0]) if len(points) > 1 else None


def fit(brackets: Mapping[int, Bracket], side: str) -> Fit:
    """A bound of 0 or infinity enters no slope, so it belongs to no run."""
    best = {k: getattr(b, f"{side}_bound") for k, b in brackets.items() if 0 < getattr(b, side) < math.inf}
    runs = []
    for _, group in groupby(best, lambda width: _source(brackets[width].metric, best[width])):
        widths = list(group)
        name = _PLUS.join(dict.fromkeys(part for width in widths for part in best[width].method.split(_PLUS)))
        runs.append(Run(name, widths[0], widths[-1], slope(widths, [best[width].value for width in widths])))
    return Fit(slope(best, [bound.value for bound in best.values()]), tuple(runs))


def _source(metric: str, bound: Bound) -> str:
    """The method behind a bound, which keeps the names of only those of the method's parts that gave it."""
    parts = set(bound.method.split(_PLUS))
    names = (m.name for known in TABLES if known.name == metric for m in known.methods if m.side == bound.side)
    return next((name for name in names if parts <= set(name.split(_PLUS))), bound.method)
