"""Regressors and their baselines, scored on the same splits."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.checks import choice
from spherenets._support.progress import part_of
from spherenets._support.types import Array, Progress
from spherenets.bayes.regressors import conditional
from spherenets.bayes.regressors.copies import originals
from spherenets.bayes.regressors.matern.bayesian import BayesianGPRegressor
from spherenets.bayes.regressors.matern.maximum_likelihood import LikelihoodProcess
from spherenets.bayes.regressors.shallow.regressor import ShallowStableRegressor
from spherenets.bayes.regressors.stable.regressor import StableKernelRegressor
from spherenets.bayes.regressors.wishart import regressor as diwp
from tensors.checks import whole_number

MODELS: dict[str, Callable[..., Any]] = {
    "deep": StableKernelRegressor,
    "shallow": ShallowStableRegressor,
    "nngp": partial(StableKernelRegressor, alpha=2, method="mode", starts=2),
    "gp": LikelihoodProcess,
    "gp-bayes": BayesianGPRegressor,
    "diwp": diwp.InverseWishartRegressor,
}
_SAMPLING = ("chains", "draws", "warmup")
_OPTIONS = {
    "deep": ("alpha", "delta", "depth", "method", *_SAMPLING),
    "shallow": ("alpha", *_SAMPLING),
    "nngp": ("delta", "depth", "method", *_SAMPLING),
    "gp": ("intervals",),
    "gp-bayes": _SAMPLING,
    "diwp": ("depth", "inducing", "steps", "intervals"),
}


def make_model(name: str, seed: int, **options: Any) -> Any:
    name = choice("model", name, MODELS)
    if unused := [option for option in options if option not in _OPTIONS[name]]:
        raise ValueError(f"the model {name} has no use for {unused[0]}")
    return MODELS[name](random_state=seed, **options)


def make_models(names: str, seed: int, **options: Any) -> dict[str, Any]:
    """From names between commas. Each model gets the options that it has a use for."""
    chosen = [choice("model", name, MODELS) for name in names.split(",")]
    if len(chosen) == 1:
        return {chosen[0]: make_model(chosen[0], seed, **options)}
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"the model {max(chosen, key=chosen.count)} is named twice")
    if unused := [option for option in options if not any(option in _OPTIONS[name] for name in chosen)]:
        raise ValueError(f"none of these models has a use for {unused[0]}")
    return {
        name: make_model(name, seed, **{key: value for key, value in options.items() if key in _OPTIONS[name]})
        for name in chosen
    }


def most_rows(names: Iterable[str], folds: int | None) -> int:
    """Of a table that all these models might fit, with one fold held out."""
    most = min(diwp.MAX_ROWS if name == "diwp" else conditional.MAX_ROWS for name in names)
    return most + (most // max(folds - 1, 1) if folds else 0)


class Prediction(NamedTuple):
    median: Array
    low: Array
    high: Array

    def scores(self, y: Array) -> dict[str, float]:
        known = ~np.isnan(y)
        errors = np.abs(self.median - y)[known]
        covered = float(np.mean(((self.low <= y) & (y <= self.high))[known]))
        rmse = float(np.hypot.reduce(errors) / len(errors) ** 0.5)
        return {"rmse": rmse, "mae": float(errors.mean()), "coverage": covered}


def predict(model: Any, x: Array, coverage: float = 0.9) -> Prediction:
    return Prediction(*model.predict_quantiles(x, [0.5, (1 - coverage) / 2, (1 + coverage) / 2]).T)


class HeldOut(NamedTuple):
    """Each row's prediction from the folds that do not hold it, and the log density there of its target."""

    prediction: Prediction
    log_density: Array
    counted: Array  # the rows that are no copies

    def scores(self, y: Array) -> dict[str, float]:
        scores = self.prediction.scores(np.where(self.counted, y, np.nan))
        return scores | {"log_score": float(self.log_density[self.counted].mean())}


def deal(x: Array, y: Array, folds: int, seed: int) -> tuple[Array, Array]:
    """Each row's fold, and whether it is no copy. A copy goes with its original, which it would give away."""
    sources = originals(x, y)
    kept, which = np.unique(sources, return_inverse=True)
    name = "folds" if len(kept) == len(y) else f"folds, for {len(kept):,} rows that are no copies,"
    folds = whole_number(name, folds, 2, max(len(kept), 2))
    if len(kept) < 2:
        raise ValueError("cross-validation needs two rows that are not copies of each other")
    return np.random.default_rng(seed).permutation(len(kept))[which] % folds, sources == np.arange(len(y))


def cross_validate(
    model: Any, x: Array, y: Array, folds: int, coverage: float, seed: int, progress: Progress
) -> HeldOut:  # fmt: skip
    (fold_of, counted), found = deal(x, y, folds, seed), np.empty((4, len(y)))
    for fold in range(folds):
        held = fold_of == fold
        model.fit(x[counted & ~held], y[counted & ~held], part_of(progress, fold, folds))
        found[:, held] = *predict(model, x[held], coverage), model.log_predictive_density(x[held], y[held])
    return HeldOut(Prediction(*found[:3]), found[3], counted)


def copies_notes(x: Array, y: Array) -> list[str]:
    count = len(y) - len(np.unique(originals(x, y)))
    return [f"Left out as copies of other rows: {count:,} of {len(y):,}."] if count else []
