"""The answer of the study of training, as tables and figures."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import spherenets as sn
from papers.answers import Answer
from papers.digits import parity_task
from spherenets.io.output import text_table
from spherenets.studies.figures.loglog import guide, width_axis
from spherenets.studies.figures.style import BLUE, ORANGE, PALETTE, WIDTH, legend_below, new_figure, tidy
from spherenets.studies.runs.series import series
from spherenets.studies.sweeps.slopes import slope

Rows = list[dict[str, Any]]
_GAP = "gap, relative to the limit's size"


def answer(study: sn.Study) -> Answer:
    """The plan's first cell gives the learning rate and the effort of the cells that measure exponents."""
    first, rows = study.rows[0], [row for row in study.rows if not row["error"]]
    usual = [row for row in rows if row["learning_rate"] == first["learning_rate"]]
    by_width = _grouped([row for row in usual if row["effort"] == first["effort"]], _network)
    by_steps = _grouped([row for row in usual if row["effort"] != first["effort"]], lambda row: f"width {row['width']}")
    by_rate = _grouped(
        [row for row in rows if row not in usual], lambda row: f"{row['activation']}, width {row['width']}"
    )
    ranges = [rates.exponent_range.limits for rates in series(study)[: len(by_width)]]
    tables = [_exponents(by_width, ranges), *([_rates(by_rate)] if by_rate else [])]
    figures = {"answer": _overview(by_width, by_rate)}
    if by_steps:
        figures |= {"steps": _over_steps(by_steps), "regression": _regression()}
    return "\n\n".join(tables), figures


def _network(row: dict[str, Any]) -> str:
    return "convolutional" if "model" in row else f"{row['activation']}, depth {row['depth']}"


def _grouped(rows: Rows, name: Any) -> dict[str, Rows]:
    groups = defaultdict(list)
    for row in rows:
        groups[name(row)].append(row)
    return groups


def _relative(rows: Rows, key: str) -> np.ndarray:
    return np.array([math.inf if row[key] is None else row[key] / row["scale"] for row in rows])


def _share(row: dict[str, Any]) -> float:
    """Of the largest stable learning rate."""
    network = sn.DeepNetwork(row["activation"], [row["width"]] * row["depth"], parametrisation=row["parametrisation"])
    return row["learning_rate"] / sn.Trained(network, *parity_task()[:2], row["learning_rate"], 0).largest_stable_rate


def _fitted_exponent(rows: Rows) -> float:
    found = slope([row["width"] for row in rows], _relative(rows, "gap"))
    return math.nan if found is None else -found


def _exponents(groups: dict[str, Rows], ranges: list[str]) -> str:
    columns = {
        "network": list(groups),
        "exponent": ranges,
        "fitted": [f"{_fitted_exponent(own):.2f}" for own in groups.values()],
        "relative gap": [", ".join(f"{x:.3f}" for x in _relative(own, "gap")) for own in groups.values()],
        "kernel drift": [", ".join(f"{row['kernel_drift']:.3f}" for row in own) for own in groups.values()],
        "diverged": [str(sum(row["diverged"] for row in own)) for own in groups.values()],
    }
    return "The gap's exponent in the width\n" + text_table(columns, left=("network",))


def _rates(groups: dict[str, Rows]) -> str:
    rows = [row for own in groups.values() for row in own]
    columns = {
        "network": [name for name, own in groups.items() for _ in own],
        "rate": [f"{row['learning_rate']:g}" for row in rows],
        "share": [f"{_share(row):.2f}" for row in rows],
        "median gap": [f"{x:.3g}" for x in _relative(rows, "median")],
        "gap": [f"{x:.3g}" for x in _relative(rows, "gap")],
        "kernel drift": [f"{row['kernel_drift'] or math.inf:.2g}" for row in rows],
        "diverged": [f"{row['diverged']} of {row['copies']}" for row in rows],
    }
    return "The relative gap against the learning rate\n" + text_table(columns, left=("network",))


def _with_interval(axes: Any, across: list[float], rows: Rows, colour: str, label: str) -> None:
    axes.plot(across, _relative(rows, "gap"), "o-", color=colour, markersize=3.5, linewidth=1.2, label=label)
    axes.fill_between(across, _relative(rows, "lower"), _relative(rows, "upper"), color=colour, alpha=0.12, linewidth=0)


def _overview(by_width: dict[str, Rows], by_rate: dict[str, Rows]) -> Figure:
    figure = new_figure("After 100 steps on 20 digits", 9, 3.8)
    left, right = figure.subplots(1, 2)
    widths = {row["width"] for own in by_width.values() for row in own}
    for (name, own), colour in zip(by_width.items(), PALETTE, strict=False):
        _with_interval(left, [row["width"] for row in own], own, colour, name)
    width_axis(left, widths)
    left.set_yscale("log")
    left.set_yticks(ticks := [0.05, 0.1, 0.2, 0.5, 1], map(str, ticks))
    left.minorticks_off()
    guide(left, widths, 0.35, -0.5, "--", "$k^{-1/2}$")
    tidy(left, WIDTH, _GAP)
    for index, (name, own) in enumerate(by_rate.items()):
        shares, style = [_share(row) for row in own], {"color": (BLUE, ORANGE)[index // 2], "markersize": 3.5}
        right.plot(shares, _relative(own, "gap"), ("o:", "o-")[index % 2], **style, label=name)
    tidy(right, "learning rate, over the largest stable one", _GAP)
    right.set(xlim=(0, 1), ylim=(0, None))
    if by_rate:
        right.legend(frameon=False, fontsize=8, title="depth 2", title_fontsize=8)
    handles, labels = left.get_legend_handles_labels()
    legend_below(figure, handles, labels, columns=4)
    return figure


def _over_steps(groups: dict[str, Rows]) -> Figure:
    figure = new_figure("Two ReLU layers on 20 digits", 8, 3.2)
    left, right = figure.subplots(1, 2, sharex=True)
    for (name, own), colour in zip(groups.items(), PALETTE, strict=False):
        _with_interval(left, steps := [row["steps"] for row in own], own, colour, name)
        right.plot(steps, [row["kernel_drift"] for row in own], "o-", color=colour, markersize=3.5, linewidth=1.2)
    for axes, label in ((left, _GAP), (right, "drift of the tangent kernel")):
        axes.set(xscale="log", ylim=(0, None))
        tidy(axes, "steps", label)
    left.legend(frameon=False, fontsize=8)
    return figure


def _regression() -> Figure:
    x, grid = np.array([[-2.0], [-1.2], [-0.4], [0.9], [1.8]]), np.linspace(-3, 3, 121)[:, None]
    figure = new_figure("Trained networks of two tanh layers, over their limit", 9, 3.2)
    panels = figure.subplots(1, 2, sharey=True)
    for axes, width in zip(panels, (8, 256), strict=True):
        network = sn.DeepNetwork("tanh", [width, width], bias_var=1, parametrisation="ntk")
        trained = sn.Trained(network, x, np.sin(2 * x), learning_rate=0.1, steps=500)
        (mean, covariance), draws = trained.limit(grid), trained.sample(grid, 30, rng=0)
        margin = 2 * np.sqrt(np.diag(covariance))
        label = "the limit's mean, and two deviations"
        axes.fill_between(grid[:, 0], mean - margin, mean + margin, color=BLUE, alpha=0.2, linewidth=0, label=label)
        axes.plot(grid, draws.T, color=ORANGE, linewidth=0.5, alpha=0.7)[0].set_label("30 trained networks")
        axes.plot(grid, mean, color=BLUE)
        axes.plot(x, trained.y, "o", color="black", markersize=4, label="training rows")
        axes.set_title(f"width {width}", fontsize=10)
        tidy(axes, "input", "output" * (axes is panels[0]))
    handles, labels = panels[0].get_legend_handles_labels()
    legend_below(figure, handles, labels, columns=3)
    return figure
