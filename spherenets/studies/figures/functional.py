"""Sample paths, and what they show as the width grows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from spherenets._support.types import Array
from spherenets.studies.figures.style import BLUE, ORANGE, new_figure, tidy


def functional_figure(summaries: Sequence[Any], power: float, distances: Array, bound: Array | None) -> Figure:
    """There is a path summary for each width, and a last for the limit."""
    figure = new_figure("The functional limit along a curve (bars: two standard errors)", 11, 6)
    narrow, wide, moments, *trends = figure.subplots(2, 3).ravel()
    *finite, limit = summaries
    for axes, summary in ((narrow, finite[0]), (wide, limit)):
        axes.plot(np.linspace(0, 1, summary.paths.shape[1]), summary.paths.T, linewidth=1)
        tidy(
            axes, "position on the curve", f"paths at width {summary.width}" if summary.width else "paths of the limit"
        )
    for summary, colour in zip(summaries, colormaps["viridis"](np.linspace(0.85, 0, len(summaries))), strict=True):
        moments.loglog(
            distances,
            summary.moments,
            ".-",
            color=colour,
            label=f"width {summary.width}" if summary.width else "limit",
        )
    if bound is not None:
        moments.loglog(distances, bound, "--", color=ORANGE, label="bound at every width")
    moments.set_xscale("log", base=2)
    tidy(moments, "distance |x - y|", f"mean of |f(x) - f(y)|^{2 * power:g}")
    moments.legend(frameon=False, fontsize=7)
    labels = {
        "supremum": "mean of sup |f|",
        "holder": "Hölder exponent",
        "dependence": "correlation of two neurons' squares",
    }
    for axes, (name, label) in zip(trends, labels.items(), strict=True):
        values, errors = np.array([getattr(summary, name) for summary in summaries]).T
        axes.errorbar(
            [summary.width for summary in finite], values[:-1], 2 * errors[:-1], fmt="o-", color=BLUE, label="network"
        )
        axes.axhspan(
            values[-1] - 2 * errors[-1],
            values[-1] + 2 * errors[-1],
            color=ORANGE,
            alpha=0.25,
            linewidth=0,
            label="limit",
        )
        axes.set_xscale("log", base=2)
        tidy(axes, "width", label)
    trends[0].legend(frameon=False, fontsize=8)
    return figure
