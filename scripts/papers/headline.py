"""What the scripts of the headline studies share."""

import argparse
import tomllib
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

from papers.answers import FIGURE_NAMES, Answer
from spherenets.cli import study
from spherenets.cli.saving import tell
from spherenets.cli.terminal import exit_status
from spherenets.io.folders import Outputs
from spherenets.io.output import figure_bytes
from spherenets.studies.runs.series import series
from spherenets.studies.trust import WHY_DOUBT

_KINDS = ("png", "pdf")


def main(plan_file: Path, answer: Callable[[Any], Answer], read: Callable[[Any], Any] = series, **tables: Any) -> None:
    """A plan's `points` and `train` may name one of `tables`. `answer` is given what `read` makes of the study."""
    parser = argparse.ArgumentParser(description=f"Run {plan_file.name}, and print and draw its answer.")
    study.add_running(parser)
    parser.add_argument("--quick", action="store_true", help="a few cells at little effort")
    arguments, plan = parser.parse_args(), tomllib.loads(plan_file.read_text(encoding="utf-8"))
    for block in plan.get("deep", ()):
        block |= {key: tables.get(str(block[key]), block[key]) for key in block.keys() & {"points", "train"}}
        if "models" in block:
            block["models"] = [str(plan_file.parent / model) for model in block["models"]]
    plan = _shrunk(plan) if arguments.quick else plan
    if status := exit_status(lambda: _run(plan, arguments, lambda found: answer(read(found)))):
        raise SystemExit(status)


def _run(plan: dict[str, Any], arguments: argparse.Namespace, answer: Callable[[Any], Answer]) -> None:
    outputs = Outputs(arguments.out, "answer", [f"{name}.{kind}" for name, kind in product(FIGURE_NAMES, _KINDS)])
    outputs.check()
    found = study.run_plan(plan, arguments)
    text, figures = answer(found)
    if doubtful := sum(row["may_be_wrong"] for row in found.rows):
        text += f"\n\nThese tables rest on {doubtful} cells that {WHY_DOUBT}."
    try:
        drawn = {f"{name}.{kind}": figure_bytes(figures[name], kind, 120) for name, kind in product(figures, _KINDS)}
        tell(outputs.replace(drawn))
    finally:
        print(text)


def _shrunk(table: dict[str, Any]) -> dict[str, Any]:
    kept = {"activations": 1, "depths": 1, "inputs": 1, "dims": 2, "widths": 2}
    small = table | {key: table[key][:count] for key, count in kept.items() if isinstance(table.get(key), list)}
    small |= {
        key: list(map(_shrunk, table[key][:count])) for key, count in (("sphere", None), ("deep", 1)) if key in table
    }
    return small | ({"effort": min(table["effort"], 0.05)} if "effort" in table else {})
