"""Bracket the distance between a deep network and its limit at your inputs or on the sphere, over widths."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spherenets.cli import common, models, sweeps, tables, training

if TYPE_CHECKING:
    from spherenets.networks.deep.network import DeepNetwork
    from spherenets.studies.sweeps.sweep import Sweep


def _names(text: str) -> str | list[str]:
    return text.split(",") if "," in text else text


def variances(text: str) -> float | list[float]:
    return [float(part) for part in text.split(",")] if "," in text else float(text)


def add_network(parser: argparse.ArgumentParser, several: bool = False, optional: bool = False) -> None:
    common.add_activation(parser, several, optional)
    parser.add_argument("--depth", type=common.integer, default=2, help="hidden layers (default: 2)")
    parser.add_argument("--weight-var", type=variances, help="weights' variance times fan-in (default: 2)")
    parser.add_argument("--bias-var", type=variances, help="biases' variance (default: 0.1)")
    parser.add_argument("--first-layer", default="fan-in", help="fan-in (the default), or unscaled")
    parser.add_argument("--effort", type=float, default=1.0, help="Monte Carlo work: 0 is none, 1 is seconds (default)")


def add_laws(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--outputs", type=common.integer, default=1, help="output neurons (default: 1)")
    parser.add_argument("--init", help="pytorch, he, glorot or lecun; it sets the laws and the variances")
    parser.add_argument(
        "--weights",
        type=_names,
        help="gaussian (the default), uniform, truncated, signs, laplace or 'student(5)'. Laws and variances may be "
        "lists, with commas: one for each hidden layer and one for the output layer",
    )
    parser.add_argument("--biases", type=_names, help="the biases' law, or none")


def chosen_network(arguments: argparse.Namespace, width: int) -> "DeepNetwork":
    from spherenets.networks.deep.network import MAX_DEPTH, DeepNetwork
    from tensors.checks import whole_number

    names = ("weight_var", "bias_var", "outputs", "first_layer", "weights", "biases", "init", "parametrisation")
    given = {name: value for name, value in vars(arguments).items() if name in names and value is not None}
    return DeepNetwork(arguments.activation, [width] * whole_number("depth", arguments.depth, 1, MAX_DEPTH), **given)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--points", type=Path, metavar="FILE", help="one input to a row: CSV, TSV or .npy")
    where.add_argument("--dim", type=common.integer, help="compare whole functions, on the unit sphere of R^DIM")
    parser.add_argument("--metric", help="at points: w2 (the default), tv or kl; after training, w2 or gap")
    add_network(parser, several=True, optional=True)
    add_laws(parser)
    models.add_arguments(parser, several=True)
    sweeps.add_arguments(parser, "16,32,..,256")
    parser.add_argument("--power", type=float, default=2.0, help="p of the sampled W_p (default: 2)")
    training.add_arguments(parser)
    tables.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    points = models.chosen_points(arguments)
    sweeps.run(arguments, "deep", lambda own: _sweep(own, points))


def _sweep(arguments: argparse.Namespace, points: Any) -> "Sweep":
    from spherenets.studies.sweeps.deep import DEFAULT_WIDTHS, deep_sweep
    from spherenets.studies.sweeps.sweep import checked_widths

    widths = checked_widths(sweeps.chosen_widths(arguments, DEFAULT_WIDTHS))
    network = (
        models.network(arguments.activation, widths[0]) if arguments.model else chosen_network(arguments, widths[0])
    )
    return deep_sweep(
        training.trained(network, arguments),
        points,
        arguments.dim,
        widths,
        arguments.metric,
        arguments.effort,
        arguments.samples if arguments.sampled else None,
        arguments.power,
    )
