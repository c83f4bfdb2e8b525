"""A bar for each layer's share of an estimate."""

import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from spherenets.distances.estimate.result import Estimate
from spherenets.studies.figures.fonts import make_legible
from spherenets.studies.figures.style import BLUE, ORANGE, new_figure, tidy

_MOST_NAMED = 12  # bars; more are numbered
_NAME_COLUMNS = 18
_LABEL = {"fontsize": 8, "verticalalignment": "center"}  # right of its bar, where a negative one has room too


def shares_figure(estimate: Estimate) -> Figure:
    """A Matplotlib bar chart of each layer's share of an `Estimate`, from the first layer at the top."""
    if not isinstance(estimate, Estimate):
        raise ValueError(f"shares_figure takes a result of estimate, not {type(estimate).__name__}")
    title = f"{estimate.metric} is about {estimate.value:.3g}: an estimate, not a bound"
    figure = new_figure(title, 5.2, 1.6 + 0.3 * min(len(estimate.layers), _MOST_NAMED))
    draw_shares(figure.subplots(), estimate)
    return figure


def draw_shares(axes: Any, estimate: Estimate) -> None:
    places = range(1, len(estimate.layers) + 1)
    axes.barh(places, estimate.by_layer, height=0.6, color=[*[BLUE] * (len(places) - 1), ORANGE])
    if named := len(places) <= _MOST_NAMED:
        names = [textwrap.fill(name, _NAME_COLUMNS, max_lines=3) for name in estimate.layers]
        axes.set_yticks(places, names, fontsize=8, parse_math=False)
        for label in axes.get_yticklabels():
            make_legible(label)
        for place, share in zip(places, estimate.by_layer, strict=True):
            axes.annotate(f"{share:.0%}", (max(share, 0), place), (2, 0), textcoords="offset points", **_LABEL)
    low, high = min(*estimate.by_layer, 0), max(estimate.by_layer)
    axes.set(xlim=(1.05 * low, high + 0.3 * (high - low)), ylim=(len(places) + 0.6, 0.4))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.tick_params(axis="x", labelsize=8)
    doubt = "\n(unreliable)" * (not estimate.reliable)
    tidy(axes, f"estimated share\nat width {estimate.width:,}{doubt}", "" if named else "layer")
    axes.grid(False, axis="y")
