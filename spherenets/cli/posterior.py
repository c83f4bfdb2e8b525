"""Compare a finite network's posterior with its Gaussian process's, on your data."""

import argparse
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spherenets.cli import common, deep
from spherenets.io.output import number_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="inputs and target, used as they are")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    parser.add_argument("--predict", type=Path, metavar="FILE", help="where to predict (default: a grid, or the data)")
    deep.add_network(parser)
    parser.add_argument("--width", type=common.integer, default=64, help="of every hidden layer (default: 64)")
    parser.add_argument("--noise-var", type=float, default=0.1, help="the variance of the noise (default: 0.1)")
    common.add_seed(parser)
    common.add_out(parser)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from spherenets.bayes.posterior import posterior
    from spherenets.io.tables import read_table

    network, table = deep.chosen_network(arguments, arguments.width), read_table(arguments.data)
    names, x, y = table.split(arguments.target)
    queries = read_table(arguments.predict).select(names) if arguments.predict else x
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
    rows = common.rows_of(common.labelled(names, queries, columns) | columns)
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
    body |= {"bound": {key: value if math.isfinite(value) else None for key, value in terms.items()}, "rows": rows}
    size = f"{bound.value:.3g}" if math.isfinite(bound.value) else f"10^{bound.log10_value:.0f}"
    lines = [
        f"{title}: posterior means and 90% intervals\n\n{number_table(rows, most=20)}\n",
        f"The network's are estimates by {found.method}, with effective sample size {found.effective_size:.0f}.",
        f"W_1 between the posteriors at the data <= {size} (statistical at 99%), from",
        f"  W_2 <= {bound.prior_distance:.3g}, Lip(g) = {bound.lipschitz:.3g}, m_2 = {bound.second_moment:.3g}, "
        f"log mu(g) >= {bound.log_mu:.4g} and log nu(g) = {bound.log_nu:.4g}.",
        f"  Independent draws are {bound.trivial:.3g} apart.",
    ]

    def figure() -> Any:
        from spherenets.studies.figures.posterior import posterior_figure

        return posterior_figure(title, [*names, table.names[table.find(arguments.target)]], x, y, queries, found)

    common.emit(arguments, "posterior", body, "\n".join(lines + [f"note: {note}" for note in found.notes]), figure)
