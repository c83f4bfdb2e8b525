"""The table of models against data sets. Each fit is a cell, which is stored so that a stopped run resumes."""

import hashlib
import json
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning

from papers.stable_data import BENCHMARKS, QUOTED, Split, jump_splits
from spherenets._support.types import Array
from spherenets.io.output import text_table
from spherenets.io.records import Damaged, Records
from spherenets.studies.figures.regression import draw_fit
from spherenets.studies.figures.style import ORANGE, legend_below, new_figure, tidy
from spherenets.studies.regression.scores import Prediction, make_model, predict

REVISIONS = {"shallow": 2}  # 1 for the others; raise a model's when its results change while its settings do not
_FIGURES = ("rmse", "mae", "coverage", "cpu_seconds")


def fresh_model(name: str, seed: int) -> Any:
    """The model "mode" is the deep one at its mode. The baselines take the form in which they were published."""
    if name == "mode":
        return make_model("deep", seed, method="mode")
    return make_model(name, seed, intervals="plug-in") if name in ("gp", "diwp") else make_model(name, seed)


def measure(model: Any, split: Split) -> dict[str, Any]:
    """RMSE, MAE, the 90% interval's coverage, CPU seconds to fit and predict, and the worst R-hat if there is one."""
    x, y, new, truth = split
    start = time.process_time()
    with warnings.catch_warnings(record=True, action="always") as caught:
        scores = predict(model.fit(x, y), new).scores(truth)
    rhats = [min(float(values.max()), 1e300) for values in getattr(model, "rhat_", {}).values()]
    spent = time.process_time() - start
    return scores | {"cpu_seconds": spent, "rhat": max(rhats, default=None), "warned": bool(caught)}


def cells(data: str, name: str, splits: Iterable[Split], out: Path | None, fit: bool = True) -> list[dict[str, Any]]:
    """One for each split, whose number is its seed. Without `fit`, only those that `out` holds."""
    found, store = [], Records(out / "cells", "table-cell", version=3, without_checksum=(1, 2)) if out else None
    for seed, split in enumerate(splits):
        model = fresh_model(name, seed)
        key = f"{data}-{name}-{seed}-{_key(name, model, split)}"
        if (cell := _stored(store, key) if store else None) is None and fit:
            cell = {"data": data, "model": name, "split": seed} | measure(model, split)
            if store:
                store.write(key, cell)
        found += [cell] if cell else []
    return found


def _key(name: str, model: Any, split: Split) -> str:
    """Other data or other settings make another cell. The table's `intervals` never vary, and its gp draws nothing."""
    options = {key: value for key, value in vars(model).items() if key != "intervals" and name != "gp"}
    settings = json.dumps([REVISIONS.get(name, 1), options], sort_keys=True).encode()
    return hashlib.sha256(settings + b"".join(np.ascontiguousarray(part).tobytes() for part in split)).hexdigest()[:16]


def _stored(store: Records, key: str) -> dict[str, Any] | None:
    """None if the cell is missing or damaged. Only its fields show that in a format without a checksum."""
    try:
        cell = store.read(key)
    except (FileNotFoundError, Damaged):
        return None
    whole = {"rhat", "warned"} <= cell.keys() and all(isinstance(cell.get(name), float) for name in _FIGURES)
    return cell if whole else None


def summary(data: str, name: str, found: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Means and standard deviations over the splits, beside the paper's where it has them."""
    row: dict[str, Any] = {"data": data, "model": name, "splits": len(found)}
    for figure in _FIGURES if found else ():
        values = [cell[figure] for cell in found]
        row |= {figure: float(np.mean(values))}
        row |= {f"{figure}_sd": float(np.std(values, ddof=1))} if len(values) > 1 else {}
    if found:
        row["warned"] = sum(cell["warned"] for cell in found)
    if rhats := [cell["rhat"] for cell in found if cell["rhat"]]:
        row["worst_rhat"] = max(rhats)
    if data in BENCHMARKS and name in QUOTED:
        keys = ("paper_rmse", "paper_rmse_sd", "paper_mae", "paper_mae_sd")
        row |= dict(zip(keys, QUOTED[name][BENCHMARKS.index(data)], strict=True))
    return row


def jump_figure(names: Sequence[str]) -> Any:
    """The paper's figure: each model's fit to the first draw of the jump at 0."""
    (x, y, *_), at = next(jump_splits("jump-at-0", 1)), np.linspace(-2, 2, 400)
    fits = {}
    for name in names:
        with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
            found = predict(fresh_model(name, 0).fit(x, y), at[:, None])
        fits[f"{name} (its chains disagree)" if caught else name] = found
    return _fits_figure("Fits to one jump, from 40 noisy values", fits, at, 5.0 * (at > 0), x[:, 0], y)


def _fits_figure(title: str, fits: Mapping[str, Prediction], at: Array, truth: Array, x: Array, y: Array) -> Figure:
    """A panel for each model's median and 90% interval over one input, with the true function."""
    columns = min(len(fits), 3)
    lines = -(-len(fits) // columns)
    figure = new_figure(title, 3.2 * max(columns, 2), 0.4 + 2.6 * lines)
    first = None
    for index, (name, found) in enumerate(fits.items()):
        axes = figure.add_subplot(lines, columns, index + 1, sharey=first)
        first = first or axes
        draw_fit(axes, at, found, x, y, 0.9)
        axes.plot(at, truth, color=ORANGE, linestyle="--", linewidth=1, label="truth")
        axes.set_title(name, fontsize=10)
        tidy(axes, "x", "" if index % columns else "y")
    legend_below(figure, *axes.get_legend_handles_labels(), 4)
    return figure


def table_text(rows: Sequence[dict[str, Any]]) -> str:
    layouts = {
        "data": "{data}",
        "model": "{model}",
        "splits": "{splits}",
        "RMSE": "{rmse:.3f}",
        "RMSE's SD": "{rmse_sd:.3f}",
        "paper's RMSE (SD)": "{paper_rmse:.2f} ({paper_rmse_sd:.2f})",
        "MAE": "{mae:.3f}",
        "MAE's SD": "{mae_sd:.3f}",
        "paper's MAE (SD)": "{paper_mae:.2f} ({paper_mae_sd:.2f})",
        "coverage": "{coverage:.1%}",
        "CPU s": "{cpu_seconds:.1f}",
        "warned": "{warned}",
        "worst R-hat": "{worst_rhat:.3f}",
    }

    def filled(layout: str, row: dict[str, Any]) -> str:
        try:
            return layout.format_map(row)
        except KeyError:
            return "not run" if layout is layouts["RMSE"] else ""

    columns = {title: [filled(layout, row) for row in rows] for title, layout in layouts.items()}
    return text_table(columns, left=("data", "model"))
