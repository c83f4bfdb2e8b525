"""Bracket the distance to the Gaussian limit over widths, with fitted and published slopes."""

import argparse

from spherenets.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_activation(parser)
    common.add_dim(parser)
    common.add_readout(parser)
    common.add_neuron(parser)
    parser.add_argument("--metric", default="wf2", help="wf2 (the default), or wfinf for the sup norm")
    parser.add_argument("--proved", action="store_true", help="give upper bounds in exact or ball arithmetic")
    parser.add_argument(
        "--effort", type=float, help="Monte Carlo work: 0 is none, 1 is seconds a width (default: 0, or 1 if gaussian)"
    )
    common.add_sweep(parser, "16,32,..,4096")


def run(arguments: argparse.Namespace) -> None:
    from spherenets.studies.sweeps.sphere import DEFAULT_WIDTHS, rates_sweep

    sweep = rates_sweep(
        common.chosen_network(arguments),
        common.chosen_widths(arguments, DEFAULT_WIDTHS),
        metric=arguments.metric,
        effort=arguments.effort,
        proved=arguments.proved,
        samples=arguments.samples if arguments.sampled else None,
    )
    common.run_sweep(arguments, "rates", sweep)
