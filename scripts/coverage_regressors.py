"""How often the regressors' 90% intervals cover on smooth problems, and how often their fits warn."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from papers.stable_data import JUMPS, Split, jump_splits

from spherenets._support.types import Array
from spherenets.io.output import text_table
from spherenets.studies.regression.scores import MODELS, make_model

FUNCTIONS: list[Callable[[Array], Array]] = [
    lambda x: np.sin(3 * x[:, 0]) + x[:, -1] ** 2,
    lambda x: np.sin(2 * x.sum(axis=1) / x.shape[1] ** 0.5),
    lambda x: 2 * np.exp(-2 * np.mean(x[:, :3] ** 2, axis=1)) + x[:, 0] * x[:, -1],
    lambda x: x @ (1 / np.arange(1, x.shape[1] + 1)),
]
NOISES = (0.1, 0.3, 0.03)  # in turn, as the functions are: twelve fits have every pair
SIZES = ["10x3", "20x8", "50x10", "200x5"]


def smooth_splits(size: str, count: int) -> Iterator[Split]:
    """ROWSxINPUTS, uniform on [-1, 1], with 300 new rows."""
    rows, inputs = map(int, size.split("x"))
    for seed in range(count):
        rng = np.random.default_rng([rows, inputs, seed])
        x = rng.uniform(-1, 1, (rows + 300, inputs))
        y = FUNCTIONS[seed % len(FUNCTIONS)](x) + NOISES[seed % len(NOISES)] * rng.standard_normal(len(x))
        yield x[:rows], y[:rows], x[rows:], y[rows:]


def measure(name: str, problem: str, count: int, most: int) -> dict[str, str]:
    found = []
    for seed, (x, y, *tests) in enumerate((jump_splits if problem in JUMPS else smooth_splits)(problem, count)):
        new, truth = (part[:most] for part in tests)
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = make_model(name, seed)
            median, low, high = model.fit(x, y).predict_quantiles(new, [0.5, 0.05, 0.95]).T
        covered, rmse = np.mean((low <= truth) & (truth <= high)), np.sqrt(np.mean((median - truth) ** 2))
        found.append([covered, np.mean(high - low), rmse, bool(caught)])
        print(name, problem, seed, *np.round(found[-1], 3), *(note.message for note in caught or []), file=sys.stderr)
    covered, length, rmse, warned = np.transpose(found)
    return {
        "model": name,
        "problem": problem,
        "covered": f"{covered.mean():.1%}",
        "standard error": f"{covered.std(ddof=1) / count**0.5:.1%}",
        "length": f"{length.mean():.3f}",
        "RMSE": f"{rmse.mean():.3f}",
        "warned": f"{warned.sum():.0f} of {count}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[m for m in MODELS if m != "shallow"])
    parser.add_argument("--problems", nargs="+", default=SIZES, help=f"ROWSxINPUTS, or one of {', '.join(JUMPS)}")
    parser.add_argument("--fits", type=int, default=12)
    parser.add_argument("--new", type=int, default=300, help="the most new rows to predict after each fit")
    asked = parser.parse_args()
    table = [measure(name, problem, asked.fits, asked.new) for name in asked.models for problem in asked.problems]
    print(text_table({key: [row[key] for row in table] for key in table[0]}, left=("model", "problem")))
