"""Brackets against the width, on log-log axes."""

import re
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from spherenets._support.types import Array
from spherenets.distances.bracket import Bracket
from spherenets.distances.empirical.sampled import SampledDistance
from spherenets.studies.figures.style import BLUE, GREEN, GREY, ORANGE, PURPLE, SYMBOLS, new_figure, tidy

_LEGEND_COLUMNS = 44  # characters, so that two entries fit side by side


def rates_figure(
    title: str, widths: Array, brackets: Sequence[Bracket], slopes: Mapping[str, float | None],
    explicit: Sequence[float | None], estimates: Sequence[SampledDistance], published: Sequence[tuple[str, str, float]],
    scale: float | None,
) -> Figure:  # fmt: skip
    """`explicit` is Basteri and Trevisan's bound at each width, and `published` holds (source, order, slope).

    With a `scale`, a second axis shows the relative error.
    """
    metric = brackets[0].metric
    figure = new_figure(title.removeprefix(f"{metric} for "), 6.4, 5.2)
    axes = figure.subplots()
    sides = {side: np.array([getattr(bracket, side) for bracket in brackets]) for side in ("upper", "lower")}
    axes.set_xscale("log", base=2 if all(int(width).bit_count() == 1 for width in widths) else 10)
    if logarithmic := sides["upper"].min() > 0 and any(0 < x < np.inf for x in np.concatenate(list(sides.values()))):
        axes.set_yscale("log")
    if len(widths) > 1 and np.isfinite(sides["upper"]).any():
        axes.fill_between(
            widths, sides["lower"], sides["upper"], color=BLUE, alpha=0.18, linewidth=0, label="the distance lies here"
        )
    for (side, values), marker in zip(sides.items(), "v^", strict=True):
        if (visible := np.isfinite(values) & ((values > 0) | (not logarithmic))).any():
            trusts = {getattr(b, f"{side}_bound").trust for b, seen in zip(brackets, visible, strict=True) if seen}
            fitted = "" if slopes[side] is None else f", slope {slopes[side]:.2f}"
            label = f"{side} bound ({' or '.join(sorted(trusts))}){fitted}"
            axes.plot(widths, np.where(visible, values, np.nan), marker=marker, color=BLUE, markersize=5, label=label)
    if np.isinf(sides["lower"]).all():
        axes.set(xlim=(widths[0] / 1.2, widths[-1] * 1.2), yticks=[])
        axes.text(0.5, 0.5, "infinite at every width", ha="center", transform=axes.transAxes)
    sure = [Bracket(metric, tuple(x for x in b.bounds if x.trust != "statistical")) for b in brackets]
    sampled = "statistical" in {side.trust for b in brackets for side in (b.lower_bound, b.upper_bound)}
    if any(explicit):
        values = np.array([value or np.nan for value in explicit])
        axes.plot(
            widths, values, "s-", color=PURPLE, markersize=3, linewidth=1, label="explicit Basteri-Trevisan bound"
        )
    elif sampled and len(widths) > 1 and all(0 < b.lower <= b.upper < np.inf for b in sure):
        ends = [b.lower for b in sure], [b.upper for b in sure]
        axes.fill_between(
            widths, *ends, color=GREY, alpha=0.12, linewidth=0, zorder=0, label="deterministic bounds alone"
        )
    if any(bracket.asymptote for bracket in brackets):
        axes.plot(widths, [b.asymptote or np.nan for b in brackets], ":", color=GREEN, label="asymptote (not a bound)")
    if any(bracket.floor for bracket in brackets):
        line = [bracket.floor or np.nan for bracket in brackets]
        axes.plot(widths, line, color=ORANGE, linewidth=1, marker="_", label="floor: it tends to this or more")
    if not scale and len({bracket.scale for bracket in brackets}) > 1:
        axes.plot(widths, [b.scale or np.nan for b in brackets], color=GREY, linewidth=2, label="the limit's own size")
    if estimates:
        axes.plot(
            widths,
            [e.value for e in estimates],
            "o",
            color=ORANGE,
            markersize=4,
            label=f"sampled {estimates[0].metric}",
        )
        axes.plot(widths, [e.noise_floor for e in estimates], color=ORANGE, linewidth=0.8, label="its noise floor")
    drawn = published if len(widths) > 1 and 0 < sides["upper"][0] < np.inf else ()
    for (source, order, slope), dashes in zip(drawn, ("--", "-.", ":"), strict=False):
        line = sides["upper"][0] * (widths / widths[0]) ** slope
        typeset = re.sub(r"k\^\((.*?)\)", r"$k^{\1}$", order)
        label = f"{typeset}, slope only\n{textwrap.fill(source, _LEGEND_COLUMNS)}"
        axes.plot(widths, line, dashes, color=GREY, linewidth=1, label=label)
    tidy(axes, "width k", SYMBOLS[metric])
    if scale:
        relative = axes.secondary_yaxis(
            "right", functions=(lambda x: np.asarray(x) / scale, lambda x: np.asarray(x) * scale)
        )
        relative.set_ylabel("relative to the limit's own size")
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    return figure


def mark_widths(figure: Figure, targets: Mapping[int, float], too_narrow: int, enough: int | None) -> Figure:
    """Adds the distance that is wanted at each width, and the two widths that were found."""
    axes = figure.axes[0]
    axes.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=NullFormatter())
    axes.set_xticks(sorted({min(targets), max(targets), too_narrow or min(targets), enough or max(targets)}))
    axes.plot(list(targets), list(targets.values()), "--", marker="_", color=GREEN, label="the error wanted")
    for width, label, colour in ((too_narrow, "too narrow", ORANGE), (enough, "enough", GREEN)):
        if width:
            axes.axvline(width, color=colour, linewidth=1, label=f"{label}: {width:,}")
    figure.legends.clear()
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    return figure


def bands_figure(title: str, panels: Mapping[str, Mapping[str, Mapping[int, Bracket]]]) -> Figure:
    """Each panel holds labelled series, and each series a bracket for each width."""
    figure = new_figure(f"{title}: the distance lies in each band", max(5, 3.6 * len(panels)), 3.9)
    for axes, (heading, bands) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for index, (label, band) in enumerate(bands.items()):
            widths, colour = list(band), colormaps["viridis"](0.8 * index / max(len(bands) - 1, 1))
            lower, upper = ([getattr(b, side) or np.nan for b in band.values()] for side in ("lower", "upper"))
            axes.fill_between(widths, lower, upper, color=colour, alpha=0.25, linewidth=0, label=label)
            axes.loglog(widths, lower, widths, upper, color=colour, linewidth=1)
        for power, dashes, name in ((0.5, "--", "$k^{-1/2}$"), (1, ":", "$k^{-1}$")):
            line = [upper[0] * (widths[0] / k) ** power for k in widths]
            axes.plot(widths, line, dashes, color=GREY, linewidth=1, label=name)
        axes.set_xscale("log", base=2)
        axes.set_title(heading, fontsize=10, parse_math=False)
        tidy(axes, "width k", SYMBOLS[band[widths[0]].metric])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False, fontsize=8)
    return figure
