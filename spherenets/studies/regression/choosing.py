"""Several regressors on the same folds, each against the first."""

import math
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import stats

from spherenets._support.progress import part_of
from spherenets._support.types import Array, Progress
from spherenets.studies.regression.scores import copies_notes, cross_validate, deal


def differences(errors: Array, reference: Array) -> dict[str, float]:
    """RMSE and MAE less the reference's, with standard errors sd(d) / sqrt(n) over the rows, which are paired.

    For the MAE d = |e| - |r|. For the RMSE, by the delta method, d = e^2 / (2 RMSE(e)) - r^2 / (2 RMSE(r)).
    """
    sizes = np.abs([errors, reference])
    unit = float(sizes.max()) or 1.0  # the squares themselves might overflow
    sizes = sizes / unit
    rmses = np.sqrt(np.mean(sizes**2, axis=1, keepdims=True))
    found = {}
    for name, scores, shares in (
        ("rmse", rmses[:, 0], sizes**2 / np.maximum(2 * rmses, 1e-300)),
        ("mae", sizes.mean(axis=1), sizes),
    ):
        found[f"{name}_difference"] = unit * float(scores[0] - scores[1])
        found[f"{name}_difference_se"] = unit * float(np.std(shares[0] - shares[1], ddof=1)) / math.sqrt(len(errors))
    return found


def compare(
    models: Mapping[str, Any], x: Array, y: Array, folds: int, coverage: float, seed: int, progress: Progress | None
) -> Iterator[tuple[list[dict[str, Any]], list[str]]]:
    """After each model: a row of scores for each so far, and the warnings of their fits."""
    fold_of, counted = deal(x, y, folds, seed)
    training = int(counted.sum() - np.bincount(fold_of[counted]).min())
    for name, model in models.items():  # before any has taken time
        try:
            model.check_size(training, x.shape[1])
        except ValueError as error:
            raise ValueError(f"for the model {name}, {error}") from None
    rows, notes, errors, logs = [], copies_notes(x, y), [], []
    for index, (name, model) in enumerate(models.items()):
        start = time.process_time()
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = cross_validate(model, x, y, folds, coverage, seed, part_of(progress, index, len(models)))
        errors.append((found.prediction.median - y)[counted])
        logs.append(found.log_density[counted])
        gains = logs[-1] - logs[0]
        against: dict[str, Any] = differences(errors[-1], errors[0])
        against |= {"log_score_difference": float(gains.mean()), "log_score_difference_se": float(stats.sem(gains))}
        against = against if index else dict.fromkeys(against)
        rows.append({"model": name} | found.scores(y) | against | {"cpu_seconds": time.process_time() - start})
        notes += [f"{name}: {note.message}" for note in caught or []]
        yield list(rows), list(notes)
