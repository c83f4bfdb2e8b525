"""Several series of brackets against the width, each as a band of its own colour."""

import math
import textwrap
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from spherenets.distances.bracket import Bracket
from spherenets.distances.estimate.result import Estimate
from spherenets.studies.certified import Certified
from spherenets.studies.figures.loglog import DOTTED, certified_guide, cross_out, estimate_line, guide, width_axis
from spherenets.studies.figures.style import GREY, PALETTE, SYMBOLS, WIDTH, legend_below, new_figure, tidy, typeset
from spherenets.studies.trust import at_least_level, may_be_wrong, sides

_Bands = Mapping[str, Mapping[int, Bracket]]
_Certified = Mapping[str, Certified]
_Estimates = Mapping[str, Mapping[int, Estimate]]
_DASHES = ("-", "--", ":", "-.")  # for when the colours run out
_GUIDES = ((-0.5, "--", "slope of $k^{-1/2}$"), (-1, "-.", "slope of $k^{-1}$"))
_CERTIFIED = r"slope certified as $k \to \infty$"
_OPACITY, _MOST_ACROSS = 0.14, 4
_FEW_WIDTHS = 12  # more markers would hide the lines


def bands_figure(
    title: str, panels: Mapping[str, _Bands], by_dimension: Collection[str] = (),
    certified: Mapping[str, _Certified] | None = None, formulas: Mapping[str, str] | None = None,
    estimates: Mapping[str, _Estimates] | None = None,
) -> Figure:  # fmt: skip
    """Each panel holds labelled series, and each series a bracket for each width. A label has one colour throughout.

    The panels named in `by_dimension` have a bracket for each dimension instead. `certified` and `estimates` are by
    panel and label, and `formulas` has the TeX of names.
    """
    brackets = [b for bands in panels.values() for band in bands.values() for b in band.values()]
    trust = "proved " * all(side.trust == "proved" for side in sides(brackets))
    claim = "the stored brackets" if any(map(may_be_wrong, brackets)) else f"{trust}brackets, joined by lines"
    level = at_least_level(sides(brackets), " for each point")
    down = math.ceil(len(panels) / _MOST_ACROSS)
    across = math.ceil(len(panels) / down)
    figure = new_figure(f"{title}: {claim}{level and ', '}{level}", max(6.4, 3.6 * across), 0.6 + 3.4 * down, formulas)
    labels = dict.fromkeys(label for bands in panels.values() for label in bands)
    styles = {
        label: (PALETTE[index % len(PALETTE)], _DASHES[index // len(PALETTE) % len(_DASHES)])
        for index, label in enumerate(labels)
    }
    guides: dict[str, Any] = {}
    for index, (heading, bands) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, index)
        width_axis(axes, {width for band in bands.values() for width in band})
        axes.set_yscale("log")
        for label, own in (estimates or {}).get(heading, {}).items():
            guides |= {name: _in_grey(line) for name, line in estimate_line(axes, own, styles[label][0]).items()}
        _draw_bands(axes, bands, styles)
        guides |= cross_out(axes, (point for band in bands.values() for point in band.items()))
        axes.set_title(typeset(heading, formulas), fontsize=10)
        if heading in by_dimension:
            axes.set_xlabel("dimension $n$", parse_math=True)
        elif certified and any(certified.values()):
            guides |= _draw_certified(axes, bands, certified[heading], styles)
        else:
            guides |= _draw_guides(axes, bands)
    patches = [Patch(facecolor=to_rgba(c, _OPACITY), edgecolor=c, linestyle=dashes) for c, dashes in styles.values()]
    names = [typeset(textwrap.fill(label, 70), formulas) + _remark(label, panels) for label in labels]
    legend_below(figure, [*patches, *guides.values()], [*names, *guides], columns=6)
    return figure


def _in_grey(line: Line2D) -> Line2D:
    """For a legend's entry that stands for every colour."""
    (copy := Line2D([], [])).update_from(line)
    copy.set_color(GREY)
    return copy


def _draw_bands(axes: Any, bands: _Bands, styles: Mapping[str, tuple[str, str]]) -> None:
    both = {label: np.array([(b.lower, b.upper) for b in band.values()]).T for label, band in bands.items()}
    seen = {label: np.where((ends > 0) & (ends < np.inf), ends, np.nan) for label, ends in both.items()}
    if all(np.isnan(ends).all() for ends in seen.values()):
        axes.set_ylim(0.1, 1)
        axes.tick_params(axis="y", which="both", left=False, labelleft=False)
    for label, band in bands.items():
        (colour, dashes), widths = styles[label], np.array(list(band), dtype=float)
        for values, marker in zip(seen[label], "^v", strict=True):
            size = 3.5 if len(band) <= _FEW_WIDTHS else 0
            axes.plot(widths, values, linestyle=dashes, color=colour, linewidth=1.2, marker=marker, markersize=size)
    # The limits are fixed now, so that a side of 0 or infinity runs to the edge.
    limits = axes.set_ylim(axes.get_ylim())
    for label, band in bands.items():
        widths, ends = np.array(list(band), dtype=float), np.clip(both[label], *limits)
        if len(band) == 1:
            axes.vlines(widths, *ends, color=styles[label][0], alpha=0.4)
        else:
            axes.fill_between(widths, *ends, color=styles[label][0], alpha=_OPACITY, linewidth=0)
    tidy(axes, WIDTH, SYMBOLS[next(b.metric for band in bands.values() for b in band.values())])


def _draw_guides(axes: Any, bands: _Bands) -> dict[str, Any]:
    """They start from the highest upper bound at the first width that has one."""
    uppers = [(width, b.upper) for band in bands.values() for width, b in band.items() if 0 < b.upper < np.inf]
    if len(widths := {width for width, _ in uppers}) < 2:
        return {}
    start = max(upper for width, upper in uppers if width == min(widths))
    return {name: guide(axes, widths, start, slope, dashes, name) for slope, dashes, name in _GUIDES}


def _draw_certified(
    axes: Any, bands: _Bands, certified: _Certified, styles: Mapping[str, tuple[str, str]]
) -> dict[str, Any]:
    """The powers differ from panel to panel, so each names its own, in the corner that falling bands leave free."""
    lines = [line for x, found in certified.items() for line in certified_guide(axes, bands[x], found, styles[x][0])]
    if not lines:
        return {}
    axes.legend(handles=lines, loc="lower left", frameon=False, fontsize=8, handlelength=1.5, labelspacing=0.2)
    return {_CERTIFIED: Line2D([], [], color=GREY, **DOTTED)}


def _remark(label: str, panels: Mapping[str, _Bands]) -> str:
    """For a band that a logarithmic axis cannot show."""
    ends = {end for bands in panels.values() for b in bands.get(label, {}).values() for end in (b.lower, b.upper)}
    return " (the distance is 0)" if ends == {0} else " (infinite)" if ends == {np.inf} else ""
