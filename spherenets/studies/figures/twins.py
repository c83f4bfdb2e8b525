"""A network, its Gaussian twin and their difference."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from spherenets._support.types import Array
from spherenets.sphere.grids import Grid
from spherenets.studies.figures.style import BLUE, GREY, ORANGE, new_figure, tidy


def curves_figure(title: str, summary: str, curves: Mapping[str, Array]) -> Figure:
    """The values are at equal steps round the circle."""
    figure = new_figure(title, 7, 4)
    axes = figure.subplots()
    for (name, values), colour in zip(curves.items(), (BLUE, ORANGE, GREY), strict=True):
        angles = np.linspace(0, 360, len(values), endpoint=False)
        axes.plot(angles, values, color=colour, label="Gaussian twin" if name == "twin" else name)
    tidy(axes, "angle in degrees", "value")
    axes.legend(frameon=False)
    figure.supxlabel(summary, fontsize=9)
    return figure


def maps_figure(title: str, summary: str, grid: Grid, maps: Mapping[str, Array]) -> Figure:
    """The values are on a Gauss grid."""
    figure = new_figure(title, 11, 3.3)
    panels = figure.subplots(1, 3, subplot_kw={"projection": "mollweide"})
    steps = grid.exact_degree + 1
    latitudes = np.concatenate([[-np.pi / 2], np.arcsin(grid.points[::steps, 2]), [np.pi / 2]])
    top = max(np.abs(values).max() for values in maps.values()) or 1.0
    for axes, (name, values) in zip(panels, maps.items(), strict=True):
        rings = np.roll(values.reshape(-1, steps), steps // 2, axis=1)
        closed = np.pad(np.pad(rings, [(0, 0), (0, 1)], "wrap"), [(1, 1), (0, 0)], "edge")
        style = {"cmap": "RdBu_r", "vmin": -top, "vmax": top, "shading": "gouraud", "rasterized": True}
        mesh = axes.pcolormesh(np.linspace(-np.pi, np.pi, steps + 1), latitudes, closed, **style)
        axes.set(title="Gaussian twin" if name == "twin" else name, xticks=[], yticks=[])
    figure.colorbar(mesh, ax=panels, shrink=0.7, pad=0.02, label="value")
    figure.supxlabel(summary, fontsize=9)
    return figure
