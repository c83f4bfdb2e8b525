"""The experiments of Loria and Bhadra (ICLR 2025): jumps in one and two dimensions, and three benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spherenets._support.types import Array
from spherenets.io.tables import read_table

Split = tuple[Array, Array, Array, Array]  # training inputs and targets, then test inputs and targets
JUMPS = ("jump-at-0", "jump-at-1", "jumps-2d")
BENCHMARKS = ("boston", "energy", "yacht")
# From the authors' poster, for each benchmark: mean RMSE, its deviation over 20 splits, mean MAE, its deviation
QUOTED = {
    "deep": ((2.59, 0.73, 1.78, 0.35), (0.46, 0.07, 0.32, 0.05), (0.31, 0.12, 0.16, 0.05)),
    "diwp": ((2.85, 0.89, 2.01, 0.41), (0.48, 0.06, 0.34, 0.04), (0.60, 0.20, 0.30, 0.10)),
    "nngp": ((3.00, 0.87, 2.04, 0.43), (2.18, 0.23, 1.57, 0.18), (3.88, 0.87, 2.58, 0.49)),
    "gp-bayes": ((2.58, 0.75, 1.76, 0.35), (0.68, 0.06, 0.51, 0.04), (0.48, 0.23, 0.22, 0.07)),
    "gp": ((3.93, 1.02, 2.58, 0.51), (0.49, 0.06, 0.34, 0.04), (0.52, 0.34, 0.25, 0.11)),
}


def jump_splits(name: str, count: int) -> Iterator[Split]:
    """Steps of height 5 under noise of deviation 0.5, which the test values have too."""
    if name == "jumps-2d":
        sides = [np.linspace(-1, 1, size) for size in (7, 9)]
        grids = [np.array(np.meshgrid(side, side)).reshape(2, -1).T for side in sides]
    else:
        grids = [np.linspace(-2, 2, size)[:, None] for size in (40, 100)]
    for seed in range(count):
        rng = np.random.default_rng(seed)
        train, test = (5 * np.sum(x > (name == "jump-at-1"), axis=1) + rng.normal(0, 0.5, len(x)) for x in grids)
        yield grids[0], train, grids[1], test


def benchmark_splits(folder: Path, name: str, count: int) -> Iterator[Split]:
    """NAME.csv has the target last. Each line of NAME-test-rows.csv lists one split's test rows, from zero."""
    data = read_table(folder / f"{name}.csv").numbers()
    for rows in read_table(folder / f"{name}-test-rows.csv").numbers()[:count]:
        held = np.isin(np.arange(len(data)), rows)
        yield data[~held, :-1], data[~held, -1], data[held, :-1], data[held, -1]
