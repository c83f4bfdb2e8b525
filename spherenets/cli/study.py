"""Run or resume a plan of many brackets, and write its report."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spherenets.cli import common
from spherenets.io.output import json_text, text_table

if TYPE_CHECKING:
    from spherenets.studies.runs.plan import PlanLike
    from spherenets.studies.runs.results import Study

_MOST_LINES = 60


def add_running(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the study's folder; reuse it to resume")
    parser.add_argument("--recompute-old", action="store_true", help="compute cells from earlier methods again")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=common.integer, metavar="N", help="local processes (default: one a core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask scheduler there, once it has workers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN.toml", help="activations, dims, widths and seed")
    add_running(parser)


def run_plan(plan: "PlanLike", arguments: argparse.Namespace) -> "Study":
    from spherenets.studies.runs.series import failures
    from spherenets.studies.runs.study import run_study

    with common.progress_bar("cells") as update:
        study = run_study(
            plan,
            arguments.out,
            workers=arguments.workers,
            scheduler=arguments.scheduler,
            progress=update,
            recompute_old=arguments.recompute_old,
        )
    causes = [f"Failed: {failure}" for failure in failures(study)]
    counts = f"{study.computed} computed, {len(study.rows) - study.computed} reused"
    counts += f", {len(causes) + study.failed_again} failed"
    print(
        *study.notes, *causes[:10], f"{counts}; the report is {study.folder / 'report.html'}", sep="\n", file=sys.stderr
    )
    return study


def _varying(rows: list[dict[str, Any]]) -> list[str]:
    """The options that differ between rows of one metric. Without them those rows would look alike."""
    from spherenets.studies.runs.cell import DEEP_OPTIONS, LAW_OPTIONS, SPHERE_OPTIONS

    options = dict.fromkeys(
        (*LAW_OPTIONS, *DEEP_OPTIONS, *SPHERE_OPTIONS, "steps", "learning_rate", "layers", "effort", "level")
    )
    metrics = {row["metric"] for row in rows}
    return [name for name in options if len({(row["metric"], str(row.get(name))) for row in rows}) > len(metrics)]


def _trust(row: dict[str, Any], side: str) -> str:
    return row[f"{side}_trust"] + " (asymptotic)" * bool(row[f"{side}_level"] and not row[f"{side}_finite_sample"])


def run(arguments: argparse.Namespace) -> int:
    from spherenets.distances.bracket import outward
    from spherenets.studies.runs.series import point_sets
    from spherenets.studies.trust import DOUBT

    study = run_plan(arguments.plan, arguments)
    if arguments.json:
        print(json_text("results", {"title": study.title, "rows": study.rows}), end="")
    else:
        sets = point_sets(study)
        shown: list[Any] = [row | {"point set": sets.get(row.get("points", ""))} for row in study.rows[:_MOST_LINES]]
        names = ["activation", "model", "dim", "readout", "metric", "depth", "inputs", "point set", *_varying(shown)]
        names = [name for name in (*names, "width") if name != "model" or any(name in row for row in shown)]
        columns = {name: ["" if row.get(name) is None else str(row[name]) for row in shown] for name in names}
        for side in ("lower", "upper"):
            columns[side] = [
                "failed" if r["error"] else "inf" if r[side] is None else outward(r[side], side) for r in shown
            ]
        columns["trust"] = ["" if row["error"] else f"{_trust(row, 'lower')}, {_trust(row, 'upper')}" for row in shown]
        columns["age"] = [f"old, {DOUBT}" if row["may_be_wrong"] else "old" * row["old"] for row in shown]
        print(text_table(columns, left=("activation", "model", "trust")))
        if len(study.rows) > len(shown):
            print(f"({len(shown)} of {len(study.rows)} cells; the report, results.csv and --json give all)")
    return int(bool(study.failed_again) or any(row["error"] for row in study.rows))
