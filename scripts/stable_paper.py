"""Reproduce the stable kernel paper's jumps and, given a folder with the data, its three benchmarks."""

import argparse
import warnings
from pathlib import Path

from spherenets.studies.experiments.stable_paper import JUMPS, QUOTED, benchmark_splits, jump_splits, score

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="holds NAME.csv and NAME-test-rows.csv")
    parser.add_argument("--only", nargs="+", choices=[*JUMPS, *QUOTED], default=[*JUMPS, *QUOTED])
    parser.add_argument("--models", nargs="+", default=["deep", "mode", "shallow", "nngp", "gp"])
    parser.add_argument("--splits", type=int, default=20)
    asked = parser.parse_args()
    for name in (name for name in asked.only if asked.folder or name in JUMPS):
        for model in (model for model in asked.models if model != "shallow" or name in JUMPS):
            splits = (
                jump_splits(name, asked.splits) if name in JUMPS else benchmark_splits(asked.folder, name, asked.splits)
            )
            with warnings.catch_warnings(record=True, action="always") as caught:
                scores = score(model, splits)
            figures = "  ".join(f"{key} {values.mean():.3f} ({values.std():.3f})" for key, values in scores.items())
            print(f"{name:10}{model:14}{figures}  warnings {len(caught or [])}", flush=True)
        for model, figure in QUOTED.get(name, {}).items():
            print(f"{name:10}{model:14}rmse {figure}, quoted and not run")
