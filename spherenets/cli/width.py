"""Find a width that is too narrow for a relative error, and one that is enough."""

import argparse
from dataclasses import replace
from pathlib import Path

from spherenets.cli import common, deep, models, tables, training
from spherenets.cli.saving import Result
from spherenets.io.output import PARTIAL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--points", type=Path, metavar="FILE", help="one input to a row: CSV, TSV or .npy")
    where.add_argument(
        "--dim",
        type=common.integer,
        help="compare functions on the unit sphere of R^DIM. Without --depth the network is that of `rates`",
    )
    parser.add_argument("--error", type=float, default=0.05, help="the relative error wanted (default: 0.05)")
    parser.add_argument(
        "--metric", help="w2 (the default), tv, kl or gap at points; wf2 (the default) or wfinf with --dim"
    )
    deep.add_network(parser, optional=True)
    deep.add_laws(parser)
    models.add_arguments(parser)
    parser.add_argument("--start", type=common.integer, default=64, help="the width to try first (default: 64)")
    parser.add_argument("--readout", help="for the network of `rates`: signs (the default), gaussian or uniform")
    parser.set_defaults(effort=None)
    common.add_seed(parser)
    common.add_out(parser)
    training.add_arguments(parser)
    tables.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from spherenets.distances.confidence import DEFAULT_LEVEL
    from spherenets.studies.sweeps.width import WidthNeeded, width_steps

    shallow = arguments.points is None and arguments.depth is None
    for name in ("init", "biases", "weight_var", "parametrisation") if shallow else ("readout",):
        if vars(arguments)[name] is not None:
            raise ValueError(f"--{name.replace('_', '-')} needs {'--depth' if shallow else '--dim, and no --depth'}")
    if shallow and (arguments.outputs, arguments.first_layer) != (1, "fan-in"):
        raise ValueError("--outputs and --first-layer need --depth")
    points, start = models.chosen_points(arguments), arguments.start
    chosen = common.chosen_network if shallow else deep.chosen_network
    network = models.network(arguments.model, start) if arguments.model else chosen(arguments, start)
    network = training.trained(network, arguments)
    options = {name: vars(arguments)[name] for name in ("error", "dim", "metric", "effort")}
    common.prepare_folder(arguments)

    def result(found: WidthNeeded, complete: bool) -> Result:
        found = replace(found, rates=replace(found.rates, title=found.rates.title + PARTIAL * (not complete)))
        return Result({"seed": arguments.seed, "complete": complete} | found.to_dict(), repr(found), found.figure)

    with common.in_steps(arguments, "width", result) as so_far, common.progress_bar("widths") as update:
        for step in width_steps(network, points, **options, level=DEFAULT_LEVEL, rng=arguments.seed, progress=update):
            so_far(step)
