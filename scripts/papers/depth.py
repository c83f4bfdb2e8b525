"""The answer of the study of depth: the relative error against depth / width, for each family of networks."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from papers.answers import Answer
from spherenets.distances.bracket import outward
from spherenets.io.output import text_table
from spherenets.studies.figures.style import GREY, PALETTE, legend_below, new_figure, tidy
from spherenets.studies.sweeps.rates import Rates, Row

_SHOWN_ROWS = 10


class Cell(NamedTuple):
    family: str
    inputs: int
    depth: int
    row: Row
    exponent: str  # of its series

    @property
    def ratio(self) -> float:
        return self.depth / self.row.width

    def relative(self, name: str) -> float:
        """A side of the bracket, or a field of the estimate, over the limit's size."""
        own = self.row.bracket if name in ("lower", "upper") else self.row.estimate
        return getattr(own, name) / own.scale if own and own.scale else np.nan


def answer(groups: list[Rates]) -> Answer:
    cells = [
        Cell(*_family(rates), row, rates.exponent_range.limits * (row is rates.rows[-1]))
        for rates in groups
        for row in rates.rows
    ]
    families: dict[tuple[str, int], list[Cell]] = {}
    for cell in cells:
        families.setdefault((cell.family, cell.inputs), []).append(cell)
    each = {
        "network": [cell.family for cell in cells],
        "rows": [str(cell.inputs) for cell in cells],
        "depth": [str(cell.depth) for cell in cells],
        "width": [str(cell.row.width) for cell in cells],
        **{side: [outward(c.relative(side) / c.ratio, side, 2) for c in cells] for side in ("lower", "upper")},
        **{
            name: [f"{c.relative(name) / c.ratio:.2f}" for c in cells]
            for name in ("value", "standard_error", "leading")
        },
        "doubt": [c.row.estimate.doubts[0] if c.row.estimate and c.row.estimate.doubts else "" for c in cells],
        "exponent": [cell.exponent for cell in cells],
    }
    fits = [_fit(own) for own in families.values()]
    fitted = {
        "network": [family for family, _ in families],
        "rows": [str(inputs) for _, inputs in families],
        "c, for a = 1": [
            f"{np.nanmedian([c.relative('leading') / c.ratio for c in own]):.2f}" for own in families.values()
        ],
        "c": [f"{fit[0]:.2f}" if fit else "" for fit in fits],
        "a": [f"{fit[1]:.2f} +- {fit[2]:.2f}" if fit else "" for fit in fits],
    }
    tables = [
        "The relative error times width / depth: its bracket, and its estimate, which is no bound\n"
        + text_table(each, left=("network", "doubt")),
        "The estimate's leading term, fitted as c depth^a / width\n" + text_table(fitted, left=("network",)),
    ]
    shown = {family: own for (family, inputs), own in families.items() if inputs == _SHOWN_ROWS}
    return "\n\n".join(tables), {"answer": _figure(shown)}


def _family(rates: Rates) -> tuple[str, int, int]:
    """Its name, the rows and the depth. A model is named as in residual.py:plain_4."""
    own = rates.settings
    if "model" not in own:
        return own["activation"], own["inputs"], own["depth"]
    kind, depth = own["model"].rpartition(":")[2].split("_")
    return f"residual, {kind}", own["inputs"], int(depth)


def _fit(cells: list[Cell]) -> tuple[float, float, float] | None:
    """c, a and the standard error of a, by least squares on the logarithms."""
    known = [cell for cell in cells if cell.relative("leading") > 0]
    if len({cell.depth for cell in known}) < 3:
        return None
    logs = np.log([(cell.depth, cell.relative("leading") * cell.row.width) for cell in known])
    (power, constant), covariance = np.polyfit(logs[:, 0], logs[:, 1], 1, cov=True)
    return float(np.exp(constant)), float(power), float(np.sqrt(covariance[0, 0]))


def _every_few(ratios: list[float]) -> list[float]:
    return ratios[:: 1 + len(ratios) // 5]


def _figure(families: dict[str, list[Cell]]) -> Figure:
    title = f"W_2 on {_SHOWN_ROWS} digits, over the limit's size"
    figure, colours = new_figure(title, max(2.7 * len(families), 6.4), 3.6), dict[int, str]()
    panels = figure.subplots(1, len(families), sharey=True, squeeze=False)[0]
    entries = {}
    for axes, (family, cells) in zip(panels, families.items(), strict=True):
        axes.set(xscale="log", yscale="log", title=family)
        for cell in cells:
            colour = colours.setdefault(cell.row.width, PALETTE[len(colours) % len(PALETTE)])
            # Two widths meet at one ratio, so each is moved aside a little.
            is_widest = cell.row.width == max(other.row.width for other in cells)
            place, found = cell.ratio * (1.07 if is_widest else 1 / 1.07), cell.row.estimate
            bar = axes.vlines(place, cell.relative("lower"), cell.relative("upper"), colour, linewidth=4, alpha=0.35)
            face = colour if found and found.reliable else "white"
            (dot,) = axes.plot(place, cell.relative("value"), "o", color=colour, markerfacecolor=face, markersize=4)
            entries[f"bracket at width {cell.row.width}"] = bar
            entries.setdefault("estimate (not a bound)" if face == colour else "unreliable estimate", dot)
        ratios = np.array([min(cell.ratio for cell in cells), max(cell.ratio for cell in cells)])
        (entries["depth / width"],) = axes.plot(ratios, ratios, "--", color=GREY, linewidth=1)
        axes.set_xticks([], minor=True)
        axes.set_xticks(ticks := _every_few(sorted({cell.ratio for cell in cells})), [f"1/{1 / x:.0f}" for x in ticks])
        tidy(axes, "depth / width", "relative error" if axes is panels[0] else "")
    legend_below(figure, [entries[name] for name in sorted(entries)], sorted(entries), columns=6)
    return figure
