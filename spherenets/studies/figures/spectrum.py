"""The Hermite series beside the harmonic spectrum."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spherenets.studies.figures.style import BLUE, GREEN, ORANGE, new_figure, tidy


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
