"""Brackets over a range of widths, and the slopes fitted to their sides."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from spherenets.distances.bracket import Bracket, outward
from spherenets.distances.empirical.sampled import SampledDistance
from spherenets.distances.metrics import KL, METRICS, TV, W_2
from spherenets.distances.points.basteri_trevisan import BASTERI_TREVISAN
from spherenets.io.output import text_table
from spherenets.studies.sweeps.published import PublishedRate


@dataclass(frozen=True)
class Row:
    """The bracket at one width, and the sampled estimate if it was asked for."""

    width: int
    bracket: Bracket
    sampled: SampledDistance | None = None

    @property
    def basteri_trevisan(self) -> float | None:
        """A deep network's published bound, for comparison."""
        return next((bound.value for bound in self.bracket.bounds if bound.method == BASTERI_TREVISAN.name), None)

    def to_dict(self) -> dict[str, Any]:
        published = {"basteri_trevisan": self.basteri_trevisan} if self.bracket.metric == W_2.name else {}
        estimate = (
            {
                "sampled_metric": self.sampled.metric,
                "sampled": self.sampled.value,
                "noise_floor": self.sampled.noise_floor,
            }
            if self.sampled
            else {}
        )
        return {"width": self.width} | self.bracket.to_dict() | published | estimate


@dataclass(frozen=True, repr=False)
class Rates:
    """One bracket for each width. A slope belongs to the side that it was fitted to, and not to the distance."""

    title: str
    settings: dict[str, Any]
    published: tuple[PublishedRate, ...] = ()
    rows: tuple[Row, ...] = field(default=())

    @property
    def slopes(self) -> dict[str, float | None]:
        """Least-squares slopes of log(bound) on log(width), for "lower" and "upper"."""
        widths = [row.width for row in self.rows]
        return {side: slope(widths, [getattr(row.bracket, side) for row in self.rows]) for side in ("lower", "upper")}

    @property
    def exponent(self) -> tuple[float, float] | None:
        """Limits on a, where the distance itself falls like k^(-a) on average from the first width to the last."""
        if len(self.rows) < 2:
            return None
        first, last = self.rows[0], self.rows[-1]
        ends = first.bracket.lower, last.bracket.upper, first.bracket.upper, last.bracket.lower
        if not all(0 < end < math.inf for end in ends):
            return None
        span = math.log(last.width / first.width)
        return math.log(ends[0] / ends[1]) / span, math.log(ends[2] / ends[3]) / span

    @property
    def _scale(self) -> float | None:
        """What every bound is divided by, if that is the same at all widths."""
        scales = {self._scale_of(row) for row in self.rows}
        return scales.pop() if len(scales) == 1 else None

    def _scale_of(self, row: Row) -> float | None:
        """For a deep network, where it says something new."""
        wanted = "depth" in self.settings and METRICS[self.settings["metric"]] not in (TV, KL)
        return row.bracket.scale if wanted else None

    def _relative(self, row: Row) -> dict[str, float]:
        scale, sides = self._scale_of(row), ("lower", "upper")
        return {side: getattr(row.bracket, side) / scale for side in sides} if scale else {}

    @property
    def notes(self) -> list[str]:
        """Each note once, with the widths that it concerns if not all."""
        notes = []
        for note in dict.fromkeys(note for row in self.rows for note in row.bracket.notes):
            widths = [str(row.width) for row in self.rows if note in row.bracket.notes]
            notes.append(note if len(widths) == len(self.rows) else f"At width {', '.join(widths)}: {note}")
        return notes

    def to_dict(self) -> dict[str, Any]:
        return self.settings | {
            "rows": [
                row.to_dict()
                | {f"relative_{side}": x if x < math.inf else None for side, x in self._relative(row).items()}
                for row in self.rows
            ],
            "slopes": self.slopes,
            "exponent": list(self.exponent) if self.exponent else None,
            "published": [asdict(rate) for rate in self.published],
        }

    def figure(self) -> Any:
        """A Matplotlib figure on log-log axes: the bracket as a band, and the published rates as slopes."""
        return self._figure([row.basteri_trevisan for row in self.rows])

    def _figure(self, explicit: list[float | None]) -> Any:
        from spherenets.studies.figures.rates import rates_figure

        return rates_figure(
            self.title,
            np.array([row.width for row in self.rows], dtype=float),
            [row.bracket for row in self.rows],
            self.slopes,
            explicit,
            [row.sampled for row in self.rows if row.sampled],
            [(rate._credit, rate.order, rate.slope) for rate in self.published if rate.slope is not None],
            self._scale,
        )

    def __repr__(self) -> str:
        brackets = [row.bracket for row in self.rows]
        columns = {
            "width": [str(row.width) for row in self.rows],
            "lower": [outward(bracket.lower, "lower") for bracket in brackets],
            "upper": [outward(bracket.upper, "upper") for bracket in brackets],
            "relative": [
                " .. ".join(outward(x, side, 3) for side, x in self._relative(row).items()) for row in self.rows
            ],
            "asymptote": [f"{bracket.asymptote:.4g}" if bracket.asymptote is not None else "" for bracket in brackets],
            BASTERI_TREVISAN.name: [
                outward(value, "upper") if (value := row.basteri_trevisan) else "" for row in self.rows
            ],
            f"sampled {self.rows[0].sampled.metric if self.rows and self.rows[0].sampled else ''}": [
                f"{row.sampled.value:.3g}" if row.sampled else "" for row in self.rows
            ],
            "noise floor": [f"{row.sampled.noise_floor:.3g}" if row.sampled else "" for row in self.rows],
            "lower by": [bracket.lower_bound.label for bracket in brackets],
            "upper by": [bracket.upper_bound.label for bracket in brackets],
        }
        lines = [self.title, "", text_table(columns, left=("lower by", "upper by")), ""]
        lines += [f"slope of the {side} bound: {value:.3f}" for side, value in self.slopes.items() if value is not None]
        if self._scale:
            lines.append(f"relative: over the limit's own size, {self._scale:.4g}")
        if "depth" in self.settings and self.exponent:
            lines.append(f"the distance itself falls like k^(-a), with a in {exponent_text(self)}")
        for rate in self.published:
            lines.append(
                f"published: {rate.order}" + (f", slope {rate.slope:.3f}" if rate.slope else "") + f" ({rate._credit})"
            )
        if any(columns["asymptote"]) or any(columns["noise floor"]):
            lines.append("An asymptote or a sampled estimate is not a bound.")
        return "\n".join(lines + [f"note: {note}" for note in self.notes]).rstrip()


def exponent_text(rates: Rates) -> str:
    found = rates.exponent
    return f"{math.floor(100 * found[0]) / 100:.2f} .. {math.ceil(100 * found[1]) / 100:.2f}" if found else ""


def slope(widths: Iterable[float], values: Iterable[float]) -> float | None:
    points = np.array(
        [(width, value) for width, value in zip(widths, values, strict=True) if 0 < value < np.inf], dtype=float
    )
    return float(np.polyfit(np.log(points[:, 0]), np.log(points[:, 1]), 1)[0]) if len(points) > 1 else None
