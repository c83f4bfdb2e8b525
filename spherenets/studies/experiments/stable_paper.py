"""The experiments of Loria and Bhadra (ICLR 2025): jumps in one and two dimensions, and three benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spherenets._support.types import Array
from spherenets.io.tables import read_table
from spherenets.studies.experiments.regression import make_model, predict

Split = tuple[Array, Array, Array, Array]  # training inputs and targets, then test inputs and targets
JUMPS = ("jump-at-0", "jump-at-1", "jumps-2d")
# Mean RMSE (its standard deviation) over 20 splits, from the authors' poster
QUOTED = {
    "boston": {"their sampler": "2.59 (0.73)", "DIWP": "2.85 (0.89)", "GP Bayes": "2.58 (0.75)"},
    "energy": {"their sampler": "0.46 (0.07)", "DIWP": "0.48 (0.06)", "GP Bayes": "0.68 (0.06)"},
    "yacht": {"their sampler": "0.31 (0.12)", "DIWP": "0.60 (0.20)", "GP Bayes": "0.48 (0.23)"},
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


def score(model: str, splits: Iterator[Split]) -> dict[str, Array]:
    """RMSE, MAE and the 90% interval's coverage on each split. The model "mode" is the deep one at its mode."""
    found = []
    for seed, (x, y, new, truth) in enumerate(splits):
        fresh = make_model("deep", seed, method="mode") if model == "mode" else make_model(model, seed)
        found.append(predict(fresh.fit(x, y), new).scores(truth))
    return {name: np.array([scores[name] for scores in found]) for name in found[0]}
