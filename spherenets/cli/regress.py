"""Regress one column on the others with the deep stable kernel, and predict with intervals."""

import argparse
import math
import warnings
from pathlib import Path
from typing import Any

from spherenets.cli import choosing, common, tables
from spherenets.io.output import number_table, text_table

_MODELS = "deep (the default), shallow, diwp, nngp, gp or gp-bayes; several, as in deep,gp, are compared by --folds"
_OPTIONS: dict[str, tuple[Any, str]] = {
    "alpha": (float, "the stable index, in (0, 2] (default: 1)"),
    "delta": (common.integer, "0 for steps, 1 for ReLU (the default), 2 for its square"),
    "depth": (common.integer, "hidden layers (default: 2)"),
    "method": (str, "hmc (deep's default), mode (nngp's default), or prior for the authors' sampler"),
    "chains": (common.integer, "default: 4"),
    "draws": (common.integer, "kept from each chain (default: 100 for hmc)"),
    "warmup": (common.integer, "discarded from each chain (default: 25 for hmc)"),
    "inducing": (common.integer, "diwp's inducing rows (default: 100)"),
    "steps": (common.integer, "diwp's steps of Adam (default: 500)"),
    "intervals": (str, "of gp and diwp: full (the default), or plug-in as published, which is too narrow on few rows"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="inputs and target: CSV, TSV or .npy")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--predict", type=Path, metavar="FILE", help="rows to predict; columns are matched by name")
    task.add_argument("--folds", type=common.integer, metavar="K", help="cross-validate in K folds")
    parser.add_argument("--model", default="deep", help=_MODELS)
    for name, (kind, text) in _OPTIONS.items():
        parser.add_argument(f"--{name}", type=kind, help=text)
    parser.add_argument("--coverage", type=float, default=0.9, help="of the intervals (default: 0.9)")
    common.add_seed(parser)
    common.add_out(parser)
    tables.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from spherenets._support.checks import real_number
    from spherenets.studies.regression import scores as regression

    options = {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}
    models = regression.make_models(arguments.model, arguments.seed, **options)
    if len(models) > 1 and arguments.folds is None:
        raise ValueError("several models are compared by cross-validation, so they need --folds K")
    coverage = real_number("coverage", arguments.coverage, 0.01, 0.9999)
    data = tables.chosen_data(arguments.file, arguments, regression.most_rows(models, arguments.folds), scored=True)
    settings = {"options": options, "target": data.target, "seed": arguments.seed, "coverage": coverage}
    common.prepare_folder(arguments)
    if len(models) > 1:
        return choosing.run(arguments, models, data, settings)
    [model], (target, names, x, y, queries, observed) = models.values(), data
    with common.progress_bar("fitting") as update, warnings.catch_warnings(record=True, action="always") as caught:
        if fitted := arguments.folds is None:
            found = regression.predict(model.fit(x, y, update), queries, coverage)
            scores = {} if observed is None else found.scores(observed)
        else:
            held = regression.cross_validate(model, x, y, arguments.folds, coverage, arguments.seed, update)
            found, scores = held.prediction, held.scores(y)

    columns = found._asdict() | ({} if observed is None else {"observed": np.where(np.isnan(observed), None, observed)})
    rows = common.rows_of(tables.labelled(names, queries, columns) | columns)
    which = "new rows" if arguments.predict else "training rows" if fitted else "held-out rows"
    notes = regression.copies_notes(x, y) + [str(note.message) for note in caught or []]
    body = {"model": arguments.model} | settings
    body |= {"predicted": which, "scores": scores, "parameters": _parameters(model, names) if fitted else []}
    title = f"{target} by the {arguments.model} model"
    lines = [f"{title}: medians and {coverage:.0%} intervals at the {which}\n", number_table(rows, most=12), ""]
    if body["parameters"]:
        cells = {key: [_cell(row[key]) for row in body["parameters"]] for key in body["parameters"][0]}
        lines += [text_table(cells, left=("parameter",)), ""]
    if fitted and hasattr(model, "elbo_"):
        body |= {"elbo": model.elbo_, "elbo_error": model.elbo_error_}
        lines.append(
            f"Lower bound on the log evidence: {model.elbo_:.5g}, with standard error {model.elbo_error_:.2g}."
        )
    if scores:
        lines.append(
            "On the {}: RMSE {rmse:.4g}, MAE {mae:.4g}, {coverage:.1%} in their intervals.".format(which, **scores)
        )
    if not fitted:
        lines.append(f"Log score (the targets' mean log density; higher is better): {scores['log_score']:.4g}.")

    def figure() -> Any:
        from spherenets.studies.figures.regression import agreement_figure, fit_figure

        if fitted and len(names) <= 2:
            return fit_figure(
                title, [*names, target], lambda at: regression.predict(model, at, coverage), x, y, coverage
            )
        if observed is None:
            return agreement_figure(
                f"{title}, training rows", target, regression.predict(model, x, coverage), y, coverage
            )
        return agreement_figure(f"{title}, {which}", target, found, observed, coverage)

    text = "\n".join(lines + [f"note: {note}" for note in notes]).rstrip()
    sampled = arguments.out and fitted and getattr(model, "rhat_", None)
    draws = {"nc": bytes(model.to_datatree().to_netcdf(engine="h5netcdf"))} if sampled else None
    common.emit(arguments, "regress", body | {"notes": notes, "rows": rows}, text, figure, draws)


def _parameters(model: Any, names: list[str]) -> list[dict[str, Any]]:
    import numpy as np

    rows = []
    for name, draws in getattr(model, "draws_", {}).items():
        used = np.array(names)[model.used_inputs_]
        labels = {"input_scale": used, "length_scale": used, "layer_scale": range(1, draws.shape[-1] + 1)}
        for index, label in enumerate(labels.get(name, [""])):
            numbers = {
                "median": np.median(draws, axis=(0, 1)),
                "rhat": model.rhat_.get(name),
                "ess": model.ess_.get(name),
            }
            values = {key: math.nan if v is None else float(np.ravel(v)[index]) for key, v in numbers.items()}
            rows.append(
                {"parameter": f"{name} {label}".strip()}
                | {k: v if math.isfinite(v) else None for k, v in values.items()}
            )
    return rows


def _cell(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else " ".join((value or "").split())
