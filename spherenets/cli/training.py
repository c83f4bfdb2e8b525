"""The flags by which `deep` and `width` train their network first."""

import argparse
from pathlib import Path
from typing import Any

from spherenets.cli import common

_NEED_A_FILE = ("target", "steps", "learning_rate", "layers", "scale_rate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("after full-batch gradient descent on the mean squared error")
    text = "the training rows. The flags that read a table are then for this one, and --points has its input columns"
    group.add_argument("--train", type=Path, metavar="FILE", help=text)
    text = "the target's column (default: the last); repeat it for several outputs"
    group.add_argument("--target", action="append", metavar="NAME", help=text)
    group.add_argument("--steps", type=common.integer, help="how many steps")
    group.add_argument("--learning-rate", type=float, metavar="RATE", help="as in torch.optim.SGD")
    group.add_argument("--layers", help="all (the default), or last for the readout alone")
    text = "the rate is that of the first width, and at the others keeps its share of the largest stable one"
    group.add_argument("--scale-rate", action="store_true", default=None, help=text)
    group.add_argument("--parametrisation", help="standard (the default) or ntk")


def check(arguments: argparse.Namespace) -> None:
    if not arguments.train:
        if given := [name for name in _NEED_A_FILE if vars(arguments)[name] is not None]:
            raise ValueError(f"--{given[0].replace('_', '-')} needs --train")
    elif arguments.points is None:
        raise ValueError("--train needs --points, the inputs at which the trained network is compared with its limit")
    elif arguments.steps is None or arguments.learning_rate is None:
        raise ValueError("--train needs --steps and --learning-rate")


def trained(network: Any, arguments: argparse.Namespace) -> Any:
    """The network itself without --train. `models.chosen_points` has read the `training` rows."""
    from spherenets.networks.trained.network import ALL, Trained

    if not arguments.train:
        return network
    options = arguments.learning_rate, arguments.steps, arguments.layers or ALL
    x, y = arguments.training
    return Trained(network, x, y, *options, scale_rate=bool(arguments.scale_rate))
