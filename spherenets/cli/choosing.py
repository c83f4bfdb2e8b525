"""`regress` with several models: one table of their errors on the same folds."""

import argparse
from collections.abc import Mapping
from functools import partial
from typing import Any

from spherenets.cli import common, tables
from spherenets.cli.saving import Result
from spherenets.io.output import PARTIAL, text_table


def run(arguments: argparse.Namespace, models: Mapping[str, Any], data: tables.Data, settings: dict[str, Any]) -> None:
    from spherenets.studies.regression.choosing import compare
    from spherenets.studies.regression.scores import deal

    settings = {"models": list(models)} | settings | {"folds": arguments.folds}
    scored = int(deal(data.x, data.y, arguments.folds, arguments.seed)[1].sum())
    result = partial(_result, settings, scored)
    with common.in_steps(arguments, "regress", result) as so_far, common.progress_bar("fitting") as update:
        for step in compare(models, data.x, data.y, arguments.folds, arguments.coverage, arguments.seed, update):
            so_far(step)


def _result(settings: dict[str, Any], scored: int, step: tuple[list[Any], list[str]], complete: bool) -> Result:
    (rows, notes), folds, coverage, first = step, settings["folds"], settings["coverage"], settings["models"][0]
    cells = {"model": [row["model"] for row in rows]}
    for name, label in (("rmse", "RMSE"), ("mae", "MAE"), ("log_score", "log score")):
        cells[label] = [f"{row[name]:.4g}" for row in rows]
        cells[f"{label} - {first}'s"] = [""] + [
            f"{row[f'{name}_difference']:+.3g} ± {row[f'{name}_difference_se']:.2g}" for row in rows[1:]
        ]
    cells[f"in {100 * coverage:g}% interval"] = [f"{row['coverage']:.1%}" for row in rows]
    cells["CPU s"] = [f"{row['cpu_seconds']:.1f}" for row in rows]
    title = f"{settings['target']}: errors at {scored:,} held-out rows, in the same {folds} folds"
    title += PARTIAL * (not complete)
    advice = "± is the standard error of a difference. One within twice that may be chance."
    advice += "\nThe log score is the mean log density of the held-out targets: higher is better."
    lines = [title, "", text_table(cells, left=("model",)), "", advice, *(f"note: {note}" for note in notes)]

    def figure() -> Any:
        from spherenets.studies.figures.regression import differences_figure

        return differences_figure(title, rows)

    body = settings | {"complete": complete, "notes": notes, "rows": rows}
    return Result(body, "\n".join(lines), figure if len(rows) > 1 else None)
