"""Several series of brackets against the width, each as a band of its own colour."""

import textwrap
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from spherenets.distances.bracket import Bracket
from spherenets.studies.figures.loglog import cross_out, guide, width_axis
from spherenets.studies.figures.style import PALETTE, SYMBOLS, legend_below, new_figure, tidy
from spherenets.studies.trust import at_least_level, may_be_wrong, sides

_Bands = Mapping[str, Mapping[int, Bracket]]
_DASHES = ("-", "--", ":", "-.")  # for when the colours run out
_GUIDES = ((-0.5, "--", "slope of $k^{-1/2}$"), (-1, ":", "slope of $k^{-1}$"))
_OPACITY = 0.14
_FEW_WIDTHS = 12  # more markers would hide the lines


def bands_figure(title: str, panels: Mapping[str, _Bands], by_dimension: Collection[str] = ()) -> Figure:
    """Each panel holds labelled series, and each series a bracket for each width. A label has one colour throughout.

    The panels named in `by_dimension` have a bracket for each dimension instead.
    """
    brackets = [b for bands in panels.values() for band in bands.values() for b in band.values()]
    claim = "the stored brackets" if any(map(may_be_wrong, brackets)) else "the distance lies in each band"
    level = at_least_level(sides(brackets), " for each point")
    figure = new_figure(f"{title}: {claim}{level and ', '}{level}", max(6.4, 3.6 * len(panels)), 4)
    labels = dict.fromkeys(label for bands in panels.values() for label in bands)
    styles = {
        label: (PALETTE[index % len(PALETTE)], _DASHES[index // len(PALETTE) % len(_DASHES)])
        for index, label in enumerate(labels)
    }
    guides: dict[str, Any] = {}
    for axes, (heading, bands) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        _draw_bands(axes, bands, styles)
        guides |= cross_out(axes, (point for band in bands.values() for point in band.items()))
        axes.set_title(heading, fontsize=10, parse_math=False)
        if heading in by_dimension:
            axes.set_xlabel("dimension n")
        else:
            guides |= _draw_guides(axes, bands)
    patches = [Patch(facecolor=to_rgba(c, _OPACITY), edgecolor=c, linestyle=dashes) for c, dashes in styles.values()]
    # Users' dollar signs stay text, beside the guides' math.
    names = [textwrap.fill(label + _remark(label, panels), 70).replace("$", r"\$") for label in labels]
    legend_below(figure, [*patches, *guides.values()], [*names, *guides], columns=6)
    return figure


def _draw_bands(axes: Any, bands: _Bands, styles: Mapping[str, tuple[str, str]]) -> None:
    width_axis(axes, {width for band in bands.values() for width in band})
    axes.set_yscale("log")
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
    tidy(axes, "width k", SYMBOLS[next(b.metric for band in bands.values() for b in band.values())])


def _draw_guides(axes: Any, bands: _Bands) -> dict[str, Any]:
    """They start from the highest upper bound at the first width that has one."""
    uppers = [(width, b.upper) for band in bands.values() for width, b in band.items() if 0 < b.upper < np.inf]
    if len(widths := {width for width, _ in uppers}) < 2:
        return {}
    start = max(upper for width, upper in uppers if width == min(widths))
    return {name: guide(axes, widths, start, slope, dashes, name) for slope, dashes, name in _GUIDES}


def _remark(label: str, panels: Mapping[str, _Bands]) -> str:
    """For a band that a logarithmic axis cannot show."""
    ends = {end for bands in panels.values() for b in bands.get(label, {}).values() for end in (b.lower, b.upper)}
    return " (the distance is 0)" if ends == {0} else " (infinite)" if ends == {np.inf} else ""
