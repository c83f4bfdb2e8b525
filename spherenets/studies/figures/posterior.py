"""A network's posterior beside its limit's."""

import numpy as np
from matplotlib.figure import Figure

from spherenets._support.types import Array
from spherenets.bayes.posterior.public import Posterior
from spherenets.studies.figures.style import BLUE, GREEN, GREY, ORANGE, new_figure, tidy


def posterior_figure(title: str, names: list[str], x: Array, y: Array, queries: Array, found: Posterior) -> Figure:
    """`names` are those of the inputs and then of the target."""
    figure = new_figure(title, 7.0, 6.0)
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[5, 2])
    one_input = queries.shape[1] == 1
    order = np.argsort(queries[:, 0] if one_input else found.process.mean, kind="stable")
    across = queries[order, 0] if one_input else np.arange(len(order))
    curves, crowded = one_input and len(order) > 20, len(order) > 60
    for label, side, colour, shift in (
        ("network", found.network, BLUE, -0.15),
        ("Gaussian process", found.process, ORANGE, 0.15),
    ):
        mean, low, high = (values[order] for values in (side.mean, *side.interval(0.9)))
        if curves:
            top.plot(across, mean, color=colour, label=label)
            top.fill_between(across, low, high, color=colour, alpha=0.2, linewidth=0)
        else:
            places = across + shift * (not one_input)
            top.vlines(places, low, high, color=colour, linewidth=1, alpha=0.45 if crowded else 1)
            top.plot(places, mean, "o", color=colour, markersize=2 if crowded else 3, label=label)
    if one_input or np.array_equal(x, queries):
        top.plot(*((x[:, 0], y) if one_input else (across, y[order])), "k.", markersize=4, label="data")
    unit = np.where(found.process.std > 0, found.process.std, np.nan)
    for label, gap, colour in (
        ("gap in mean", found.network.mean - found.process.mean, GREY),
        ("gap in deviation", found.network.std - found.process.std, GREEN),
    ):
        bottom.plot(across, (gap / unit)[order], "-" if curves else ".", color=colour, markersize=4, label=label)
    tidy(top, "", names[-1])
    tidy(
        bottom,
        names[0] if one_input else "points, in the order of the process's mean",
        "network - process,\nin process's s.d.",
    )
    top.set_title("means and 90% intervals", loc="left", fontsize=9)
    for axes in (top, bottom):  # above the axes, where no data can be
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, frameon=False, fontsize=8)
    return figure
