"""Brackets over a range of widths, and the forms in which they are shown."""

import math
import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp

from spherenets.distances.bracket import Bracket, outward
from spherenets.distances.empirical.sampled import SampledDistance
from spherenets.distances.estimate.result import Estimate
from spherenets.distances.metrics import KL, METRICS, TV, W_2
from spherenets.distances.points.basteri_trevisan import BASTERI_TREVISAN
from spherenets.io.latex import Table, document
from spherenets.io.output import text_table
from spherenets.studies.certified import Certified
from spherenets.studies.notation import formula_tex, width_text
from spherenets.studies.sweeps.exponent import Exponent, exponent_of
from spherenets.studies.sweeps.paper import paper_table
from spherenets.studies.sweeps.published import PublishedRate
from spherenets.studies.sweeps.slopes import SIDES, Fit, fit
from spherenets.studies.trust import DOUBT, may_be_wrong


@dataclass(frozen=True)
class Row:
    """The bracket at one width, the sampled distance if it was asked for, and at points the `estimate`."""

    width: int
    bracket: Bracket
    sampled: SampledDistance | None = None
    estimate: Estimate | None = None

    @property
    def basteri_trevisan(self) -> float | None:
        """A deep network's published bound, for comparison."""
        return next((bound.value for bound in self.bracket.bounds if bound.method == BASTERI_TREVISAN.name), None)

    def to_dict(self) -> dict[str, Any]:
        published = {"basteri_trevisan": self.basteri_trevisan} if self.bracket.metric == W_2.name else {}
        sampled = (
            {
                "sampled_metric": self.sampled.metric,
                "sampled": self.sampled.value,
                "noise_floor": self.sampled.noise_floor,
            }
            if self.sampled
            else {}
        )
        estimate = self.estimate.columns() if self.estimate else {}
        return {"width": self.width} | self.bracket.to_dict() | published | sampled | estimate


@dataclass(frozen=True, repr=False)
class Rates:
    """One bracket for each width. A slope belongs to the side that it was fitted to, and not to the distance.

    `certified` is the proved exponent as the width grows without bound, or None if no theorem here gives one.
    """

    title: str
    settings: dict[str, Any]
    published: tuple[PublishedRate, ...] = ()
    rows: tuple[Row, ...] = field(default=())
    certified: Certified | None = None
    _joint_level: float | None = None  # of all the brackets together, if a search chose the widths
    parsed: sp.Expr | None = None  # the activation's formula

    @property
    def slopes(self) -> dict[str, float | None]:
        """Least-squares slopes of log(bound) on log(width), for "lower" and "upper". They may mix methods."""
        return {side: found.slope for side, found in self.fits.items()}

    @property
    def slopes_by_method(self) -> dict[str, list[dict[str, Any]]]:
        """For each side, the `method`, `first_width`, `last_width` and `slope` of each run under one method."""
        return {side: [run._asdict() for run in found.runs] for side, found in self.fits.items()}

    @property
    def exponent(self) -> tuple[float, float] | None:
        """Limits on a, where the distance itself falls like k^(-a) on average from the first width to the last."""
        found = self.exponent_range
        return None if found.low is None or found.high is None else (found.low, found.high)

    @property
    def exponent_level(self) -> float | None:
        """The probability with which the exponent's limits hold, or None if no statistical bound enters them."""
        return self.exponent_range.level

    @property
    def exponent_finite_sample(self) -> bool | None:
        """False if `exponent_level` is asymptotic, and None if there is no level."""
        return self.exponent_range.finite_sample

    @property
    def brackets(self) -> dict[int, Bracket]:
        """By width."""
        return {row.width: row.bracket for row in self.rows}

    @property
    def estimates(self) -> dict[int, Estimate]:
        """By width, where there is one. They are no bounds."""
        return {row.width: row.estimate for row in self.rows if row.estimate}

    @property
    def about_estimates(self) -> list[str]:
        """The layers' shares at the last width, and each reason for doubt."""
        lines = [
            f"by layer, in the estimate at width {width_text(width)}: {found.shares_text}"
            for width, found in list(self.estimates.items())[-1:]
            if found.value
        ]
        doubted = {width: found.doubts[0] for width, found in self.estimates.items() if found.doubts}
        for doubt in dict.fromkeys(doubted.values()):
            widths = ", ".join(width_text(width) for width, own in doubted.items() if own == doubt)
            lines.append(f"the estimate is unreliable at width {widths}: {doubt}")
        return lines

    @property
    def fits(self) -> dict[str, Fit]:
        return {side: fit(self.brackets, side) for side in SIDES}

    @property
    def exponent_range(self) -> Exponent:
        return exponent_of(self.brackets, self._joint_level)

    @property
    def subject(self) -> str:
        """The name of the activation, or of the model."""
        return self.settings.get("model") or self.settings.get("activation", "")

    @property
    def formulas(self) -> dict[str, str]:
        """The activation's TeX by its name, if it is to be typeset."""
        name = self.settings.get("activation", "")
        return {name: tex} if (tex := formula_tex(name, self.parsed)) else {}

    @property
    def _scale(self) -> float | None:
        """What every bound is divided by, if that is the same at all widths."""
        scales = {self._scale_of(row) for row in self.rows}
        return scales.pop() if len(scales) == 1 else None

    def _scale_of(self, row: Row) -> float | None:
        """For a deep network, where it says something new."""
        wanted = self.settings.keys() & {"depth", "model"} and METRICS[self.settings["metric"]] not in (TV, KL)
        return row.bracket.scale if wanted else None

    def _relative(self, row: Row) -> dict[str, float]:
        scale = self._scale_of(row)
        return {side: getattr(row.bracket, side) / scale for side in SIDES} if scale else {}

    @property
    def notes(self) -> list[str]:
        """Each note once, with the widths that it concerns if not all."""
        notes = []
        for note in dict.fromkeys(note for row in self.rows for note in row.bracket.notes):
            widths = [width_text(row.width) for row in self.rows if note in row.bracket.notes]
            notes.append(note if len(widths) == len(self.rows) else f"At width {', '.join(widths)}: {note}")
        return notes

    def to_dict(self) -> dict[str, Any]:
        rows = [
            row.to_dict() | {f"relative_{side}": x if x < math.inf else None for side, x in self._relative(row).items()}
            for row in self.rows
        ]
        published = [asdict(rate) for rate in self.published]
        certified = self.certified.to_dict() if self.certified else None
        return self.settings | {"rows": rows} | self.summary() | {"certified": certified, "published": published}

    def summary(self) -> dict[str, Any]:
        return {
            "slopes": self.slopes,
            "slopes_by_method": self.slopes_by_method,
            "mixed_slopes": [side for side, found in self.fits.items() if found.is_mixed],
            "exponent": list(self.exponent) if self.exponent else None,
            "exponent_limits": [self.exponent_range.low, self.exponent_range.high],
            "exponent_level": self.exponent_level,
            "exponent_finite_sample": self.exponent_finite_sample,
        }

    def figure(self) -> Any:
        """A Matplotlib figure on log-log axes: the bracket as a band, with certified and published rates as slopes."""
        return self.figure_with([row.basteri_trevisan for row in self.rows])

    def figure_with(self, explicit: list[float | None]) -> Any:
        """`explicit` holds a published bound to draw at each width, or is empty."""
        from spherenets.studies.figures.rates import rates_figure

        return rates_figure(
            self.title,
            np.array([row.width for row in self.rows], dtype=float),
            [row.bracket for row in self.rows],
            {side: found.lines(2) for side, found in self.fits.items()},
            explicit,
            [row.sampled for row in self.rows if row.sampled],
            [(rate.credit, rate.order, rate.slope) for rate in self.published if rate.slope is not None],
            self._scale,
            self.certified,
            self.formulas,
            self.estimates,
        )

    def latex(self, label: str | None = None) -> str:
        """A LaTeX table with a caption and a label, which needs no package. The default label follows the settings."""
        if label is not None and not re.fullmatch(r"[A-Za-z0-9:._/+-]+", label):
            raise ValueError(f"a label is made of letters, digits and : . _ / + -, and {label!r} is not")
        table = self.latex_table()
        return document([replace(table, label=label or table.label)])

    def latex_table(self) -> Table:
        sampled = [row.sampled for row in self.rows if row.sampled]
        exponents = self.exponent_range, self.certified
        return paper_table(self.title, self.settings, self.brackets, *exponents, sampled, self.estimates, self.notes)

    def __repr__(self) -> str:
        brackets = [row.bracket for row in self.rows]
        columns = {
            "width": [width_text(row.width) for row in self.rows],
            "lower": [outward(bracket.lower, "lower") for bracket in brackets],
            "upper": [outward(bracket.upper, "upper") for bracket in brackets],
            "estimate": [row.estimate.text if row.estimate else "" for row in self.rows],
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
            "warning": [DOUBT * may_be_wrong(bracket) for bracket in brackets],
        }
        lines = [self.title, "", text_table(columns, left=("estimate", "lower by", "upper by")), ""]
        if self.certified:
            lines += [f"certified: {self.certified}", f"  for the certificate: {self.certified.source}"]
        if exponent := str(self.exponent_range):
            lines.append(f"exponent: {exponent}")
        for side, found in self.fits.items():
            if found.slope is not None:
                lines.append(f"slope of the {side} bound: " + "\n  ".join(found.lines(3)))
        if self._scale:
            lines.append(f"relative: over the limit's own size, {self._scale:.4g}")
        for rate in self.published:
            lines.append(
                f"published: {rate.order}" + (f", slope {rate.slope:.3f}" if rate.slope else "") + f" ({rate.credit})"
            )
        if self.estimates:
            lines += ["estimate: by the expansion in 1 / width, with its standard error; not a bound"]
            lines += self.about_estimates
        if any(columns["asymptote"]) or any(columns["noise floor"]):
            lines.append("An asymptote or a sampled estimate is not a bound.")
        return "\n".join(lines + [f"note: {note}" for note in self.notes]).rstrip()
