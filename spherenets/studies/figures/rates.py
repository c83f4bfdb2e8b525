"""Brackets against the width, on log-log axes."""

import re
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from spherenets._support.types import Array
from spherenets.distances.bracket import Bracket
from spherenets.distances.empirical.sampled import SampledDistance
from spherenets.distances.estimate.result import Estimate
from spherenets.studies.certified import Certified
from spherenets.studies.figures.loglog import certified_guide, cross_out, estimate_line, guide, width_axis
from spherenets.studies.figures.shares import draw_shares
from spherenets.studies.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SYMBOLS,
    WIDTH,
    legend_below,
    new_figure,
    tidy,
)
from spherenets.studies.notation import with_powers
from spherenets.studies.trust import at_least_level, may_be_wrong

_HEIGHT, _SHARES = 4.4, 2.2  # inches: without the legend, and across the panel of shares
_LEGEND_COLUMNS = 44  # characters, so that two entries fit side by side


def rates_figure(
    title: str, widths: Array, brackets: Sequence[Bracket], slopes: Mapping[str, Sequence[str]],
    explicit: Sequence[float | None], samples: Sequence[SampledDistance], published: Sequence[tuple[str, str, float]],
    scale: float | None, certified: Certified | None, formulas: Mapping[str, str], estimates: Mapping[int, Estimate],
) -> Figure:  # fmt: skip
    """`explicit` is Basteri and Trevisan's bound at each width, and `published` holds (source, order, slope).

    `slopes` has each side's slope as lines of text. With a `scale`, a second axis shows the relative error. With
    `estimates`, a second panel shows the layers' shares at the last width.
    """
    metric, last = brackets[0].metric, next((x for x in reversed([*estimates.values()]) if x.value), None)
    figure = new_figure(title.removeprefix(f"{metric} for "), 6.4 + _SHARES * bool(last), _HEIGHT, formulas)
    axes, *beside = figure.subplots(1, 2, width_ratios=(4, 1)) if last else [figure.subplots()]
    if last:
        draw_shares(beside[0], last)
    sides = {side: np.array([getattr(bracket, side) for bracket in brackets]) for side in ("upper", "lower")}
    width_axis(axes, widths)
    if logarithmic := sides["upper"].min() > 0 and any(0 < x < np.inf for x in np.concatenate(list(sides.values()))):
        axes.set_yscale("log")
    if len(widths) > 1 and np.isfinite(sides["upper"]).any():
        label = "the stored brackets" if any(map(may_be_wrong, brackets)) else "the distance, at the marked widths"
        axes.fill_between(widths, sides["lower"], sides["upper"], color=BLUE, alpha=0.18, linewidth=0, label=label)
    for (side, values), marker in zip(sides.items(), "v^", strict=True):
        if (visible := np.isfinite(values) & ((values > 0) | (not logarithmic))).any():
            bounds = [getattr(b, f"{side}_bound") for b, seen in zip(brackets, visible, strict=True) if seen]
            trust = f"{' or '.join(sorted({bound.trust for bound in bounds}))} {at_least_level(bounds)}".strip()
            label = with_powers(_side_label(f"{side} bound ({trust})", slopes[side]))
            axes.plot(widths, np.where(visible, values, np.nan), marker=marker, color=BLUE, markersize=5, label=label)
    cross_out(axes, zip(widths, brackets, strict=True))
    if np.isinf(sides["lower"]).all():
        axes.set_yticks([])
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
    estimate_line(axes, estimates, "black")
    if samples:
        values, label = np.array([e.value for e in samples]), f"sampled {samples[0].metric}"
        axes.plot(widths, values, "o", color=ORANGE, markersize=4, label=label)
        axes.plot(widths, [e.noise_floor for e in samples], color=ORANGE, linewidth=0.8, label="its noise floor")
    if certified:
        for dots in certified_guide(axes, dict(zip(widths, brackets, strict=True)), certified, "black"):
            dots.set_label(f"{dots.get_label()}, slope only\ncertified as $k \\to \\infty$")
    drawn = published if len(widths) > 1 and 0 < sides["upper"][0] < np.inf else ()
    for (source, order, slope), dashes in zip(drawn, ("--", "-.", ":"), strict=False):
        typeset = re.sub(r"k\^\((.*?)\)", r"$k^{\1}$", order).replace("log log k / log k", r"$\log\log k/\log k$")
        label = f"{typeset}, slope only\n{textwrap.fill(source, _LEGEND_COLUMNS)}"
        guide(axes, widths, sides["upper"][0], slope, dashes, label)
    tidy(axes, WIDTH, SYMBOLS[metric])
    if scale:
        relative = axes.secondary_yaxis(
            "right", functions=(lambda x: np.asarray(x) / scale, lambda x: np.asarray(x) * scale)
        )
        relative.set_ylabel("relative to the limit's own size")
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        legend_below(figure, handles, labels, columns=2)
    return figure


def _side_label(name: str, slope: Sequence[str]) -> str:
    if len(slope) < 2 and len(line := ", slope ".join([name, *slope])) <= _LEGEND_COLUMNS + 4:
        return line
    lines = [name, *(f"slope {whole}" for whole in slope[:1]), *(f"  {run}" for run in slope[1:])]
    return "\n".join(textwrap.fill(line, _LEGEND_COLUMNS + 4, subsequent_indent="    ") for line in lines)


def mark_widths(
    figure: Figure, targets: Mapping[int, float], too_narrow: int, enough: int | None, likely: int | None
) -> Figure:
    """Adds the distance that is wanted at each width, and the widths that were found."""
    axes = figure.axes[0]
    axes.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=NullFormatter())
    axes.set_xticks(sorted({too_narrow or min(targets), enough or max(targets)}))
    axes.plot(list(targets), list(targets.values()), "--", marker="_", color=GREEN, label="the error wanted")
    for width, label, colour in ((too_narrow, "too narrow", ORANGE), (enough, "enough", GREEN)):
        if width:
            axes.axvline(width, color=colour, linewidth=1, label=f"{label}: {width:,}")
    if likely:
        axes.axvline(likely, color=GREY, linewidth=1, linestyle=":", label=f"likely: {likely:,} (an estimate)")
    figure.legends.clear()
    figure.set_figheight(_HEIGHT)
    legend_below(figure, *axes.get_legend_handles_labels(), columns=2)
    return figure
