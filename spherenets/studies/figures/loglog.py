"""The axis of widths, and guide lines that leave the axes to the data."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator

from spherenets.distances.bracket import Bracket
from spherenets.distances.estimate.result import Estimate
from spherenets.studies.certified import Certified
from spherenets.studies.figures.style import GREY, ORANGE
from spherenets.studies.trust import WHY_DOUBT, may_be_wrong

_MOST_TICKS = 9
DOTTED: dict[str, Any] = {"linewidth": 1.5, "dashes": (1, 1.3)}


def width_axis(axes: Any, widths: Collection[float]) -> None:
    binary = all(int(width).bit_count() == 1 for width in widths)
    axes.set_xscale("log", base=2 if binary else 10)
    margin = max((max(widths) / min(widths)) ** 0.04, 1.1)
    axes.set_xlim(min(widths) / margin, max(widths) * margin)
    if binary:
        first, last = int(math.log2(min(widths))), int(math.log2(max(widths)))
        step = next(step for step in (1, 2, 4, 5, 10) if last - first < step * _MOST_TICKS)
        axes.set_xticks([2.0**power for power in range(first, last + 1) if power % step == 0])
        axes.xaxis.set_minor_locator(NullLocator())
    elif max(widths) < 20 * min(widths):  # Matplotlib would crowd so short an axis with labels
        ends = sorted({int(min(widths)), int(max(widths))})
        axes.set_xticks(ends, [f"{end:,}" for end in ends])
        axes.xaxis.set_minor_locator(NullLocator())
    else:  # the labels of minor ticks would run into each other
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(widths) < min(300 * min(widths), 5000) else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
        if max(widths) < 100_000:
            axes.xaxis.set_major_formatter("{x:,.0f}")


def cross_out(axes: Any, brackets: Iterable[tuple[float, Bracket]]) -> dict[str, Line2D]:
    """Puts a cross on each side that may be wrong. Returns the legend's entry, if there is such a side."""
    points = [(width, end) for width, b in brackets if may_be_wrong(b) for end in (b.lower, b.upper)]
    if not points:
        return {}
    widths, ends = zip(*((width, end if 0 < end < math.inf else math.nan) for width, end in points), strict=True)
    label = WHY_DOUBT.replace(" that", "\nthat")
    return {label: axes.plot(widths, ends, "x", color=ORANGE, markersize=10, markeredgewidth=1.5, label=label)[0]}


def estimate_line(axes: Any, estimates: Mapping[int, Estimate], colour: str) -> dict[str, Line2D]:
    """With a dot at each width, which is hollow if the estimate is unreliable. Returns the legend's entries."""
    if not (shown := {width: found for width, found in estimates.items() if found.value}):
        return {}
    style = {"color": colour, "marker": "o", "markersize": 3.5, "linewidth": 0.8}
    lines = axes.plot(list(shown), [found.value for found in shown.values()], **style, label="estimate (not a bound)")
    if doubted := {width: found.value for width, found in shown.items() if not found.reliable}:
        hollow = style | {"linestyle": "", "markerfacecolor": "white", "markersize": 5}
        lines += axes.plot(list(doubted), list(doubted.values()), **hollow, label="unreliable estimate")
    return {line.get_label(): line for line in lines}


def guide(axes: Any, widths: Collection[float], start: float, slope: float, dashes: str, label: str) -> Line2D:
    """A line of that slope from the first width. Unlike `plot`, `add_artist` does not stretch the axes."""
    first, last = min(widths), max(widths)
    heights = [start, start * (last / first) ** slope]
    return axes.add_artist(Line2D([first, last], heights, linestyle=dashes, color=GREY, linewidth=1, label=label))


def certified_guide(axes: Any, brackets: Mapping[Any, Bracket], found: Certified, colour: str) -> list[Line2D]:
    """A line for each end of the range. The rate is a limit, so they run back from the last bracket's middle."""
    first, last = math.sqrt(min(brackets) * max(brackets)), max(brackets)
    if len(brackets) < 2 or not 0 < (end := math.sqrt(brackets[last].lower * brackets[last].upper)) < math.inf:
        return []
    label = " to ".join(f"$k^{{-{power}}}$" for power in found.ends)
    label += r" up to $\log k$" * found.logarithm
    powers = map(float, sorted({found.low, found.high}))
    lines = [guide(axes, (first, last), end * (last / first) ** a, -a, "--", "_") for a in powers]
    for line in lines:
        line.set(color=colour, **DOTTED)
    lines[0].set_label(label)
    return lines[:1]
