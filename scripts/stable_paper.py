"""Reproduce the stable kernel paper's jumps and, given a folder with the data, its three benchmarks."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from papers.stable_data import BENCHMARKS, JUMPS, benchmark_splits, jump_splits
from papers.stable_table import cells, jump_figure, summary, table_text

from spherenets.cli.saving import tell
from spherenets.cli.terminal import exit_status
from spherenets.io.folders import Outputs
from spherenets.io.output import csv_text, figure_bytes, json_text
from tensors.checks import whole_number

MODELS = ["deep", "mode", "shallow", "diwp", "nngp", "gp-bayes", "gp"]


def run(asked: argparse.Namespace) -> None:
    names, count = (
        [name for name in asked.only if asked.folder or name in JUMPS],
        whole_number("splits", asked.splits, 1),
    )
    if not names:
        raise ValueError("the benchmarks need the folder that holds their data")
    outputs = Outputs(asked.out, "table", ["table.json", "table.csv", "jump.png"]) if asked.out else None
    if outputs:
        outputs.check()
    elif asked.stored:
        raise ValueError("--stored needs --out")
    splits = {
        name: list(jump_splits(name, count) if name in JUMPS else benchmark_splits(asked.folder, name, count))
        for name in names
    }
    runnable = [model for model in asked.models if not asked.stored and (model != "diwp" or find_spec("torch"))]
    if not asked.stored and runnable != asked.models:
        print("diwp is not run, since it needs PyTorch: pip install 'spherenets[torch]'", file=sys.stderr)
    rows = []
    for name in names:
        for model in (model for model in asked.models if model != "shallow" or name in JUMPS):
            rows.append(summary(name, model, cells(name, model, splits[name], asked.out, fit=model in runnable)))
            print(f"{name}, {model}: {rows[-1]['splits']} of {count}", file=sys.stderr, flush=True)
    if outputs:
        files: dict[str, str | bytes] = {"table.json": json_text("table", {"rows": rows}), "table.csv": csv_text(rows)}
        drawn = [model for model in asked.models if model != "mode"]
        if drawn and "jump-at-0" in names and runnable == asked.models:
            files["jump.png"] = figure_bytes(jump_figure(drawn), "png")
        elif "jump.png" in outputs.ours():  # it takes fits, so the earlier one stays
            files["jump.png"] = (asked.out / "jump.png").read_bytes()
        tell(outputs.replace(files))
    print(table_text(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="holds NAME.csv and NAME-test-rows.csv")
    parser.add_argument("--only", nargs="+", choices=[*JUMPS, *BENCHMARKS], default=[*JUMPS, *BENCHMARKS])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="store each fit there and resume; write the table and the jump's figure"
    )
    parser.add_argument("--stored", action="store_true", help="fit nothing: show what --out holds")
    sys.exit(exit_status(lambda: run(parser.parse_args())))
