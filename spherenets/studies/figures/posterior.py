"""A network's posterior beside its limit's."""

import numpy as np
from matplotlib.figure import Figure

from spherenets._support.types import Array
from spherenets.bayes.posterior import Posterior
from spherenets.studies.figures.style import BLUE, GREY, ORANGE, new_figure, tidy


def posterior_figure(title: str, names: list[str], x: Array, y: Array, queries: Array, found: Posterior) -> Figure:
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
