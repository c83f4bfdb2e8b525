"""Figures of posteriors and of sample paths."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from spherenets._support.types import Array
from spherenets.studies.figures.rates import BLUE, GREY, ORANGE, new_figure, tidy

if TYPE_CHECKING:
    from spherenets.bayes.posterior import Posterior
    from spherenets.studies.experiments.functional import FunctionalLimit


def posterior_figure(title: str, names: list[str], x: Array, y: Array, queries: Array, found: "Posterior") -> Figure:
    """`names` are those of the inputs and then of the target."""
    figure = new_figure(title, 7.0, 5.6)
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[3, 1])
    one_input = queries.shape[1] == 1
    order = np.argsort(queries[:, 0] if one_input else found.process.mean, kind="stable")
    across = queries[order, 0] if one_input else np.arange(len(order))
    for label, side, colour, shift in (
        ("network", found.network, BLUE, -0.15),
        ("Gaussian process", found.process, ORANGE, 0.15),
    ):
        mean, low, high = (values[order] for values in (side.mean, *side.interval(0.9)))
        if one_input and len(order) > 20:
            top.plot(across, mean, color=colour, label=f"{label}: mean and 90% interval")
            top.fill_between(across, low, high, color=colour, alpha=0.2, linewidth=0)
        else:
            places = across + shift * (not one_input)
            top.vlines(places, low, high, color=colour, linewidth=1)
            top.plot(places, mean, "o", color=colour, markersize=3, label=f"{label}: mean and 90% interval")
    if one_input or np.array_equal(x, queries):
        top.plot(*((x[:, 0], y) if one_input else (across, y[order])), "k.", markersize=4, label="data")
    gap = (found.network.mean - found.process.mean) / np.maximum(found.process.std, 1e-300)
    bottom.plot(across, gap[order], "-" if one_input else ".", color=GREY)
    tidy(top, "", names[-1])
    tidy(
        bottom,
        names[0] if one_input else "points, in the order of the process's mean",
        "gap in means /\nprocess's s.d.",
    )
    top.legend(frameon=False, fontsize=8)
    return figure


def functional_figure(study: "FunctionalLimit") -> Figure:
    figure = new_figure("The functional limit along a curve (bars: two standard errors)", 11, 6)
    narrow, wide, moments, *trends = figure.subplots(2, 3).ravel()
    *finite, limit = study.summaries
    for axes, summary in ((narrow, finite[0]), (wide, limit)):
        axes.plot(np.linspace(0, 1, summary.paths.shape[1]), summary.paths.T, linewidth=1)
        tidy(
            axes, "position on the curve", f"paths at width {summary.width}" if summary.width else "paths of the limit"
        )
    for summary, colour in zip(
        study.summaries, colormaps["viridis"](np.linspace(0.85, 0, len(study.summaries))), strict=True
    ):
        moments.loglog(
            study.distances,
            summary.moments,
            ".-",
            color=colour,
            label=f"width {summary.width}" if summary.width else "limit",
        )
    if study.bound is not None:
        moments.loglog(study.distances, study.bound, "--", color=ORANGE, label="bound at every width")
    moments.set_xscale("log", base=2)
    tidy(moments, "distance |x - y|", f"mean of |f(x) - f(y)|^{2 * study.power:g}")
    moments.legend(frameon=False, fontsize=7)
    labels = {
        "supremum": "mean of sup |f|",
        "holder": "Hölder exponent",
        "dependence": "correlation of two neurons' squares",
    }
    for axes, (name, label) in zip(trends, labels.items(), strict=True):
        values, errors = np.array([getattr(summary, name) for summary in study.summaries]).T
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
