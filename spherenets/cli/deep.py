"""Bracket the distance between a deep network and its limit at your inputs or on the sphere, over widths."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from spherenets.cli import common

if TYPE_CHECKING:
    from spherenets.networks.deep import DeepNetwork


def add_network(parser: argparse.ArgumentParser) -> None:
    common.add_activation(parser)
    parser.add_argument("--depth", type=common.integer, default=2, help="hidden layers (default: 2)")
    parser.add_argument("--weight-var", type=float, default=2.0, help="weights' variance times fan-in (default: 2)")
    parser.add_argument("--bias-var", type=float, default=0.1, help="biases' variance (default: 0.1)")
    parser.add_argument("--first-layer", default="fan-in", help="fan-in (the default), or unscaled")
    parser.add_argument("--effort", type=float, default=1.0, help="Monte Carlo work: 0 is none, 1 is seconds (default)")


def chosen_network(arguments: argparse.Namespace, width: int, outputs: int = 1) -> "DeepNetwork":
    from spherenets._support.checks import whole_number
    from spherenets.networks.deep import MAX_DEPTH, DeepNetwork

    widths, variances = (
        [width] * whole_number("depth", arguments.depth, 1, MAX_DEPTH),
        (arguments.weight_var, arguments.bias_var),
    )
    return DeepNetwork(arguments.activation, widths, *variances, outputs=outputs, first_layer=arguments.first_layer)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--points", type=Path, metavar="FILE", help="one input to a row: CSV, TSV or .npy")
    where.add_argument("--dim", type=common.integer, help="compare whole functions, on the unit sphere of R^DIM")
    parser.add_argument("--metric", help="at points: w2 (the default), tv or kl")
    add_network(parser)
    parser.add_argument("--outputs", type=common.integer, default=1, help="output neurons (default: 1)")
    common.add_sweep(parser, "16,32,..,256")
    parser.add_argument("--power", type=float, default=2.0, help="p of the sampled W_p (default: 2)")


def run(arguments: argparse.Namespace) -> None:
    from spherenets.io.tables import read_table
    from spherenets.studies.sweeps.deep import DEFAULT_WIDTHS, deep_sweep

    sweep = deep_sweep(
        chosen_network(arguments, 1, arguments.outputs),
        read_table(arguments.points).numbers() if arguments.points else None,
        arguments.dim,
        common.chosen_widths(arguments, DEFAULT_WIDTHS),
        arguments.metric,
        arguments.effort,
        arguments.samples if arguments.sampled else None,
        arguments.power,
    )
    common.run_sweep(arguments, "deep", sweep)
