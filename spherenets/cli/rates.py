"""Bracket the distance to the Gaussian limit over widths, with its measured and certified exponents."""

import argparse
from typing import TYPE_CHECKING

from spherenets.cli import common, sweeps

if TYPE_CHECKING:
    from spherenets.studies.sweeps.sweep import Sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_activation(parser, several=True)
    parser.add_argument(
        "--dim", type=common.integers, default=[3], metavar="N,N,..",
        help="the input dimension n, at least 2; several give one table of exponents (default: 3)",
    )  # fmt: skip
    common.add_readout(parser)
    common.add_neuron(parser)
    parser.add_argument("--metric", default="wf2", help="wf2 (the default), or wfinf for the sup norm")
    parser.add_argument("--proved", action="store_true", help="give both bounds in exact or ball arithmetic")
    parser.add_argument(
        "--effort",
        type=float,
        help="Monte Carlo work: 0 is none, 1 is seconds a width (default: 0; 1 for wf2 if gaussian)",
    )
    sweeps.add_arguments(parser, "eight from 16 to 2^40; 16,32,..,4096 with --sampled")


def run(arguments: argparse.Namespace) -> None:
    if not arguments.dim:
        raise ValueError("--dim is empty")
    sweeps.run(arguments, "rates", _sweep, sorted(set(arguments.dim)))


def _sweep(arguments: argparse.Namespace) -> "Sweep":
    from spherenets.studies.sweeps.sphere import rates_sweep

    return rates_sweep(
        common.chosen_network(arguments),
        sweeps.chosen_widths(arguments, ()) if arguments.widths else None,
        metric=arguments.metric,
        effort=arguments.effort,
        proved=arguments.proved,
        samples=arguments.samples if arguments.sampled else None,
    )
