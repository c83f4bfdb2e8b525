"""Compare a finite network's posterior with its Gaussian process's, on your data."""

import argparse
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spherenets.cli import common, deep, tables
from spherenets.io.output import number_table, text_table

if TYPE_CHECKING:
    from spherenets.bayes.posterior.public import Posterior

_MOST_INPUTS = 3  # columns of the printed table; with more, it numbers the rows instead


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="inputs and target, used as they are")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    parser.add_argument("--predict", type=Path, metavar="FILE", help="where to predict (default: a grid, or the data)")
    deep.add_network(parser)
    parser.add_argument("--width", type=common.integer, default=64, help="of every hidden layer (default: 64)")
    parser.add_argument("--noise-var", type=float, default=0.1, help="the variance of the noise (default: 0.1)")
    common.add_seed(parser)
    common.add_out(parser)
    tables.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from spherenets.bayes.posterior.public import MAX_ROWS, posterior

    network = deep.chosen_network(arguments, arguments.width)
    target, names, x, y, queries, _ = tables.chosen_data(arguments.data, arguments, MAX_ROWS)
    if x.shape[1] == 1 and not arguments.predict:
        queries = np.linspace(x.min() - np.ptp(x) / 5, x.max() + np.ptp(x) / 5, 101)[:, None]
    common.prepare_folder(arguments)
    with common.progress_bar("posterior") as update:
        options = {"noise_var": arguments.noise_var, "effort": arguments.effort}
        found = posterior(network, x, y, queries, **options, rng=arguments.seed, progress=update)

    columns: dict[str, Any] = {}
    for label, side in (("network", found.network), ("process", found.process)):
        columns |= dict(
            zip((f"{label}_mean", f"{label}_low", f"{label}_high"), (side.mean, *side.interval(0.9)), strict=True)
        )
    rows = common.rows_of(tables.labelled(names, queries, [*columns, "activation"]) | columns)
    bound, title = found.bound, f"{network.activation.name}, depth {arguments.depth}, width {arguments.width}"
    terms = asdict(bound) | {"log10_value": bound.log10_value, "vacuous": bound.vacuous}
    body = {
        "activation": network.activation.name,
        "depth": arguments.depth,
        "width": arguments.width,
        "seed": arguments.seed,
    }
    body |= options | {
        "method": found.method,
        "effective_size": found.effective_size,
        "coverage": 0.9,
        "notes": list(found.notes),
    }
    body |= {"mean_gap": _finite(asdict(found.mean_gap)), "std_gap": _finite(asdict(found.std_gap))}
    body |= {"w2_bound": found.w2_bound and asdict(found.w2_bound) | {"vacuous": found.w2_bound.value > bound.trivial}}
    body |= {"coupling_estimate": _finite(asdict(found.coupling_estimate)), "bound": _finite(terms), "rows": rows}
    shown = rows if len(names) <= _MOST_INPUTS else common.rows_of({"row": np.arange(1, len(rows) + 1)} | columns)
    text = [
        f"{title}: the network's posterior beside the Gaussian process's, given {_count(len(x), 'row')}",
        _gaps(found, len(queries)),
        _bounds(found),
        *(["\n".join(f"note: {note}" for note in found.notes)] if found.notes else []),
        f"Posterior means and 90% intervals\n{number_table(shown, most=10)}",
    ]

    def figure() -> Any:
        from spherenets.studies.figures.posterior import posterior_figure

        return posterior_figure(title, [*names, target], x, y, queries, found)

    common.emit(arguments, "posterior", body, "\n\n".join(text), figure)


def _finite(fields: dict[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in fields.items()}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _gaps(found: "Posterior", points: int) -> str:
    if math.isnan(found.mean_gap.mean):
        return "The process has no variance at these points, so there is no unit for the gaps."
    both = found.mean_gap, found.std_gap
    columns = {
        "gap in": ["predictive mean", "predictive deviation"],
        "largest": [f"{gap.largest:.3g} +- {gap.largest_error:.2g}" for gap in both],
        "mean": [f"{gap.mean:.3g} +- {gap.mean_error:.2g}" for gap in both],
    }
    return (
        f"{text_table(columns, left=columns)}\n"
        f"Over {_count(points, 'point')}, in units of the process's deviation. "
        f"These are estimates, by {found.method} with effective sample size {found.effective_size:.0f}."
    )


def _bounds(found: "Posterior") -> str:
    from spherenets.distances.bracket import outward

    lemma, lines = found.bound, ["Between the posteriors at the data, with squares summed over the rows:"]
    if found.w2_bound is None:
        lines.append("  no bound on W_2: see the notes")
    else:
        value = outward(found.w2_bound.value, "upper", 3)
        vacuous = ", which is vacuous" if found.w2_bound.value > lemma.trivial else ""
        lines.append(f"  W_1 <= W_2 <= {value} ({found.w2_bound.label}){vacuous}")
    if lemma.vacuous:
        lines.append("  the posterior lemma's bound on W_1 is vacuous")
    else:
        value, kind = outward(lemma.value, "upper", 3), "" if lemma.finite_sample else ", asymptotic"
        lines.append(f"  W_1 <= {value} (posterior lemma, statistical at {100 * lemma.level:.4g}%{kind})")
    estimate = found.coupling_estimate
    lines.append(
        f"  estimates, not bounds: coupled draws are {estimate.value:.3g} +- {estimate.standard_error:.2g} apart, "
        f"and independent ones {lemma.trivial:.3g}"
    )
    return "\n".join(lines)
