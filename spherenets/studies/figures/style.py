"""What all figures share. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from spherenets.studies.figures.fonts import make_legible

BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#555555"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, "#E69F00", "#56B4E9", "#000000")  # without the yellow, too pale for a line
_TITLE_LINES = 3
WIDTH = "width $k$"
SYMBOLS = {
    "WF_2": r"$\mathcal{WF}_2$",
    "WF_inf": r"$\mathcal{WF}_\infty$",
    "W_2": r"$W_2$",
    "TV": "total variation",
    "KL": "relative entropy",
    "gap": "linearisation gap",
}


def typeset(text: str, formulas: Mapping[str, str] | None) -> str:
    """Users' dollar signs stay text. If the first phrase is a key of `formulas`, its TeX takes its place."""
    for name, tex in (formulas or {}).items():
        # A line with mathematics has one font, and no way to escape a backslash.
        if re.fullmatch(re.escape(name) + r"((,|:| #)[\w\s,.:%#/-]*)?", text, re.ASCII):
            return f"${tex}$" + text.removeprefix(name)
    return text.replace("$", r"\$")


def new_figure(title: str, width: float, height: float, formulas: Mapping[str, str] | None = None) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    make_legible(text := figure.suptitle(" ".join(title.split()), fontsize=11, parse_math=False))
    words = text.get_text()
    wide = sum(unicodedata.east_asian_width(char) == "W" for char in words)
    line = int(11 * width / (1 + wide / max(len(words), 1)))
    lines = textwrap.wrap(words, line)
    # The end of a title tells it from others, and says if the run is partial.
    lines = lines if len(lines) <= _TITLE_LINES else [f"{lines[0]} [...]", *lines[1 - _TITLE_LINES :]]
    text.set_text(whole := "\n".join(lines))
    if (typed := typeset(whole, formulas)).startswith("$"):
        text.set(text=typed, parse_math=True)
    return figure


def legend_below(figure: Figure, handles: Sequence[Any], labels: Sequence[str], columns: int) -> None:
    """In at most `columns` columns, as many as fit. The figure grows to hold it, so the axes keep their size."""
    for count in range(min(columns, len(labels)), 0, -1):
        # Matplotlib leaves out a label that starts with an underscore, so the text is set afterwards.
        blank = ["-"] * len(labels)
        legend = figure.legend(handles, blank, loc="outside lower center", ncols=count, frameon=False, fontsize=8)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
            make_legible(text)
        size = legend.get_window_extent()
        if size.width <= 0.97 * figure.bbox.width or count == 1:
            figure.set_figheight(figure.get_figheight() + size.height / figure.dpi)
            return
        legend.remove()


def tidy(axes: Any, across: str, up: str) -> None:
    make_legible(axes.set_xlabel(across, parse_math=across == WIDTH))
    make_legible(axes.set_ylabel(up, parse_math=up in SYMBOLS.values()))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)
