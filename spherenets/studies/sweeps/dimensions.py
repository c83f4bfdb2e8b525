"""The exponents of results in several dimensions, as one table."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from spherenets.io.latex import Table, escape
from spherenets.io.output import text_table
from spherenets.studies.notation import width_text, with_powers
from spherenets.studies.sweeps.paper import heading, table_label
from spherenets.studies.sweeps.rates import Rates

_LEGEND = (
    "A certified exponent is proved, and holds as the width k grows without bound; a dash means no certificate.",
    "A measured range contains the average exponent from the first width to the last, so the two need not agree.",
)
_LOGARITHM = "up to a logarithm"
_PAGE_POINTS, _COLUMN_POINTS, _LETTER_POINTS = 296, 61, 5  # in the article class, beside the column "exponent"


@dataclass(frozen=True)
class ByDimension:
    """`cells` are by row and then by dimension. `formulas` has the TeX of the activations that are formulas."""

    title: str
    cells: Mapping[str, Mapping[int, Rates]]
    formulas: Mapping[str, str]

    @property
    def dims(self) -> list[int]:
        return sorted({dim for row in self.cells.values() for dim in row})

    @property
    def _all(self) -> list[Rates]:
        return [rates for row in self.cells.values() for rates in row.values()]

    @property
    def _marks(self) -> dict[str, str]:
        """A letter for each way in which a range was measured."""
        kinds = dict.fromkeys(_how_measured(rates) for rates in self._all if rates.exponent_range.limits)
        return {kind: chr(ord("a") + i % 26) * (i // 26 + 1) for i, kind in enumerate(kinds)}

    @property
    def _has_logarithm(self) -> bool:
        return any(rates.certified and rates.certified.logarithm for rates in self._all)

    def _rows(self, dims: list[int], pair: Callable[[Rates, str], tuple[str, str]]) -> list[list[str]]:
        """Two for each activation. `pair` writes a result's two cells, given its letter."""
        rows, marks = [], self._marks
        for name, row in self.cells.items():
            pairs = [pair(row[n], marks.get(_how_measured(row[n]), "")) if n in row else ("", "") for n in dims]
            rows += [[name, "certified", *(own[0] for own in pairs)], ["", "measured", *(own[1] for own in pairs)]]
        return rows

    def __str__(self) -> str:
        header = ["activation", "exponent", *(f"n = {dim}" for dim in self.dims)]
        columns = dict(zip(header, zip(*self._rows(self.dims, _in_text), strict=True), strict=True))
        notes = [f"*   {_LOGARITHM}"] * self._has_logarithm + [f"({x}) {kind}" for kind, x in self._marks.items()]
        return "\n".join([f"Exponents of {self.title}", "", text_table(columns, left=header), "", *notes, *_LEGEND])

    def latex_tables(self) -> list[Table]:
        """More than one only if the dimensions do not fit across a page."""
        first = self._all[0]
        caption = f"Exponents of {heading(self.title, first.rows[0].bracket.metric)}, by dimension $n$. "
        caption += " ".join(_LEGEND).replace(" k ", " $k$ ") + " Ranges are rounded outward."
        label = table_label(first.settings | {"activation": "exponents", "rows": list(self.cells), "dim": self.dims})
        notes = [f"$^*$~{_LOGARITHM}"] * self._has_logarithm
        notes += [rf"$^\mathrm{{{x}}}$~{with_powers(escape(kind))}" for kind, x in self._marks.items()]
        room = min(_LETTER_POINTS * max(map(len, ["activation", *self.cells])), _PAGE_POINTS - 3 * _COLUMN_POINTS)
        count = math.ceil(len(self.dims) / ((_PAGE_POINTS - room) // _COLUMN_POINTS))
        tables, across = [], math.ceil(len(self.dims) / count)
        for start in range(0, len(self.dims), across):
            dims = self.dims[start : start + across]
            rows = [[self._name(name), *rest] for name, *rest in self._rows(dims, _in_latex)]
            layout = rf"@{{}}p{{{room}pt}}@{{\ \ }}l" + r"@{\quad}c" * len(dims) + "@{}"
            header = " & ".join(["activation", "exponent", *(f"$n = {dim}$" for dim in dims)])
            own = "The previous table, in more dimensions." if start else caption
            tables.append(Table(own, label, layout, header, rows, ["; ".join(notes) + "."] if notes else []))
        return tables

    def _name(self, row: str) -> str:
        name = next((name for name in self.formulas if re.match(re.escape(name) + "(,| #|$)", row)), "")
        tex = f"${self.formulas[name]}$" + " " * row.removeprefix(name).startswith(" ") if name else ""
        return row and rf"\raggedright\hspace{{0pt}}{tex}{escape(row.removeprefix(name))}"


def _how_measured(rates: Rates) -> str:
    ends = rates.rows[0], rates.rows[-1]
    trusts = {bound.trust for row in ends for bound in (row.bracket.lower_bound, row.bracket.upper_bound)}
    found = rates.exponent_range
    trust = ("proved" if trusts == {"proved"} else "computed") * (found.level is None)
    span = " to ".join(width_text(row.width) for row in ends)
    return ", ".join(filter(None, (trust, found.trust, f"over widths {span}")))


def _in_text(rates: Rates, mark: str) -> tuple[str, str]:
    found, limits = rates.certified, rates.exponent_range.limits
    certified = " .. ".join(found.ends) + "*" * found.logarithm if found else "-"
    return certified, f"{limits} ({mark})" if limits else "unknown"


def _in_latex(rates: Rates, mark: str) -> tuple[str, str]:
    certified, measured = "--", "unknown"
    if found := rates.certified:
        ends = ", ".join(found.ends)
        certified = (f"$[{ends}]$" if found.low < found.high else f"${ends}$") + r"\rlap{$^*$}" * found.logarithm
    if rates.exponent_range.limits:
        low, high = (None if end is None else f"{end:.2f}" for end in rates.exponent_range.rounded(2))
        limits = f"[{low}, {high}]" if low and high else rf"\ge {low}" if low else rf"\le {high}"
        measured = rf"${limits}^\mathrm{{{mark}}}$"
    return certified, measured
