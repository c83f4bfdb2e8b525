"""What all figures share. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#555555"
SYMBOLS = {
    "WF_2": r"$\mathcal{WF}_2$",
    "WF_inf": r"$\mathcal{WF}_\infty$",
    "W_2": r"$W_2$",
    "TV": "total variation",
    "KL": "relative entropy",
}


def new_figure(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(textwrap.fill(title, int(11 * width), max_lines=2), fontsize=11, parse_math=False)
    return figure


def tidy(axes: Any, across: str, up: str) -> None:
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=up in SYMBOLS.values())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)
