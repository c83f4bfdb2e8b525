"""The figures of regressions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spherenets._support.types import Array
from spherenets.studies.figures.fonts import make_legible
from spherenets.studies.figures.style import BLUE, GREY, legend_below, new_figure, tidy

Prediction = tuple[Array, Array, Array]  # medians, and the two ends of the intervals


def fit_figure(
    title: str, names: list[str], predict: Callable[[Array], Prediction], x: Array, y: Array, coverage: float
) -> Figure:
    """The fit over one or two inputs. `names` are those of the inputs and then of the target."""
    figure = new_figure(title, 6.4 if x.shape[1] == 1 else 9.6, 4.2)
    margins = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0) / 20, 1)
    ticks = np.linspace(x.min(axis=0) - margins, x.max(axis=0) + margins, 300 if x.shape[1] == 1 else 24)
    if x.shape[1] == 1:
        axes = figure.subplots()
        draw_fit(axes, ticks[:, 0], predict(ticks), x[:, 0], y, coverage)
        tidy(axes, *names)
        legend_below(figure, *axes.get_legend_handles_labels(), 3)
        return figure
    across, up = np.meshgrid(*ticks.T)
    median, low, high = predict(np.column_stack([across.ravel(), up.ravel()]))
    panels = {f"median of {names[-1]}": median, f"length of the {coverage:.0%} interval": high - low}
    for axes, (label, values) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        mesh = axes.pcolormesh(across, up, values.reshape(across.shape), rasterized=True)
        colours = {"c": y, "norm": mesh.norm} if values is median else {"color": GREY}
        axes.scatter(*x.T, s=16, edgecolors="white", linewidths=0.6, **colours)
        make_legible(figure.colorbar(mesh).ax.set_ylabel(label, parse_math=False))
        tidy(axes, *names[:2])
    return figure


def agreement_figure(title: str, target: str, found: Prediction, y: Array, coverage: float) -> Figure:
    figure = new_figure(title, 5.2, 5.0)
    axes, (median, low, high) = figure.subplots(), found
    axes.vlines(y, low, high, color=BLUE, alpha=0.3, linewidth=1, label=f"{coverage:.0%} interval")
    axes.plot(y, median, ".", color=BLUE, markersize=4, label="median")
    axes.axline((np.nanmin(y),) * 2, slope=1, color=GREY, linewidth=0.8)
    tidy(axes, f"observed {target}", f"predicted {target}")
    axes.legend(frameon=False, fontsize=8)
    return figure


def differences_figure(title: str, rows: Sequence[Mapping[str, Any]]) -> Figure:
    """Each model's errors less the first one's, with bars of two standard errors."""
    figure, (first, *others) = new_figure(title, 7.2, 1.5 + 0.4 * len(rows)), rows
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("rmse", "mae"), strict=True):
        gaps, errors = (np.array([row[f"{name}_difference{part}"] for row in others]) for part in ("", "_se"))
        axes.errorbar(gaps, [row["model"] for row in others], xerr=2 * errors, fmt="o", color=BLUE, capsize=3)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_ylim(len(others) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=5)
        tidy(axes, f"{name.upper()} less {first['model']}'s, ± 2 standard errors", "")
    return figure


def draw_fit(axes: Any, at: Array, found: Prediction, x: Array, y: Array, coverage: float) -> None:
    axes.fill_between(at, *found[1:], color=BLUE, alpha=0.2, lw=0, label=f"{coverage:.0%} interval")
    axes.plot(at, found[0], color=BLUE, label="median")
    axes.plot(x, y, "k.", markersize=4, label="data")
