"""Figures of brackets and spectra. They use no global state of Matplotlib's, and draw users' text as it is."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from spherenets.distances.bracket import Bracket

if TYPE_CHECKING:
    from spherenets.studies.sweeps.rates import Rates

BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#555555"
SYMBOLS = {"WF_2": r"$\mathcal{WF}_2$", "WF_inf": r"$\mathcal{WF}_\infty$", "W_2": r"$W_2$"}


def new_figure(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(textwrap.fill(title, int(11 * width), max_lines=2), fontsize=11, parse_math=False)
    return figure


def tidy(axes: Any, across: str, up: str) -> None:
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=up in SYMBOLS.values())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)


def rates_figure(rates: "Rates") -> Figure:
    metric = rates.rows[0].bracket.metric
    figure = new_figure(rates.title.removeprefix(f"{metric} for "), 6.4, 5.2)
    axes = figure.subplots()
    draw_rates(axes, rates)
    tidy(axes, "width k", SYMBOLS[metric])
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    return figure


def draw_rates(axes: Any, rates: "Rates") -> None:
    widths = np.array([row.width for row in rates.rows], dtype=float)
    brackets, metric = [row.bracket for row in rates.rows], rates.rows[0].bracket.metric
    sides = {side: np.array([getattr(bracket, side) for bracket in brackets]) for side in ("upper", "lower")}
    axes.set_xscale("log", base=2 if all(row.width & (row.width - 1) == 0 for row in rates.rows) else 10)
    if logarithmic := sides["upper"].min() > 0:
        axes.set_yscale("log")
    axes.fill_between(
        widths, sides["lower"], sides["upper"], color=BLUE, alpha=0.18, linewidth=0, label="the distance lies here"
    )
    for (side, values), marker in zip(sides.items(), "v^", strict=True):
        trust = " or ".join(sorted({getattr(bracket, f"{side}_bound").trust for bracket in brackets}))
        fitted = "" if rates.slopes[side] is None else f", slope {rates.slopes[side]:.2f}"
        shown = np.where(values > 0, values, np.nan) if logarithmic else values
        axes.plot(widths, shown, marker=marker, color=BLUE, markersize=5, label=f"{side} bound ({trust}){fitted}")
    if any(row.basteri_trevisan for row in rates.rows):
        values = np.array([row.basteri_trevisan or np.nan for row in rates.rows])
        axes.plot(
            widths, values, "s-", color=PURPLE, markersize=3, linewidth=1, label="explicit Basteri-Trevisan bound"
        )
    elif "statistical" in {side.trust for b in brackets for side in (b.lower_bound, b.upper_bound)}:
        sure = [Bracket(metric, tuple(x for x in b.bounds if x.trust != "statistical")) for b in brackets]
        ends = [b.lower for b in sure], [b.upper for b in sure]
        axes.fill_between(
            widths, *ends, color=GREY, alpha=0.12, linewidth=0, zorder=0, label="deterministic bounds alone"
        )
    if any(bracket.asymptote for bracket in brackets):
        axes.plot(widths, [b.asymptote or np.nan for b in brackets], ":", color=GREEN, label="asymptote (not a bound)")
    if estimates := [row.sampled for row in rates.rows if row.sampled]:
        axes.plot(
            widths,
            [e.value for e in estimates],
            "o",
            color=ORANGE,
            markersize=4,
            label=f"sampled {estimates[0].metric}",
        )
        axes.plot(widths, [e.noise_floor for e in estimates], color=ORANGE, linewidth=0.8, label="its noise floor")
    drawn = [rate for rate in rates.published if rate.slope is not None and 0 < sides["upper"][0] < np.inf]
    for rate, dashes in zip(drawn, ("--", "-.", ":"), strict=False):
        line = sides["upper"][0] * (widths / widths[0]) ** rate.slope
        order = re.sub(r"k\^\((.*?)\)", r"$k^{\1}$", rate.order)
        label = f"{order}, slope only\n{rate.source}"
        axes.plot(widths, line, dashes, color=GREY, linewidth=1, label=label)


def spectrum_figure(title: str, rows: Sequence[Mapping[str, Any]]) -> Figure:
    figure = new_figure(title, 8.0, 3.6)
    hermite, harmonic = figure.subplots(1, 2)
    degrees = [row["degree"] for row in rows]
    series = [
        (hermite, [row["hermite"] ** 2 for row in rows], "o", BLUE, "$s_m^2$"),
        (hermite, [row["tail"] for row in rows], ".-", ORANGE, "tail $R(m)$"),
        (harmonic, [row["eigenvalue"] for row in rows], "o", BLUE, r"one harmonic, $\lambda_l$"),
        (harmonic, [row["variance"] for row in rows], "s", GREEN, r"the whole degree, $N_l \lambda_l$"),
    ]
    for axes, values, style, colour, label in series:
        axes.plot(degrees, [value or np.nan for value in values], style, color=colour, markersize=4, label=label)
        if any(values):
            axes.set_yscale("log")
    for axes, across in ((hermite, "Hermite degree m"), (harmonic, "harmonic degree l")):
        tidy(axes, across, "variance (zeros are not drawn)")
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.legend(frameon=False, fontsize=9)
    return figure
