"""The flags by which `deep` and `width` take a PyTorch model in place of an activation."""

import argparse
from typing import TYPE_CHECKING, Any

from spherenets.cli import common, tables, training

if TYPE_CHECKING:
    from spherenets.networks.torch.network import TorchNetwork

_DEPTH = 2
# What a model decides for itself, with the value that each flag has if it is not given
_OWN = dict.fromkeys(("depth", "dim", "weight_var", "bias_var", "init", "weights", "biases", "parametrisation"))
_OWN |= {"first_layer": "fan-in", "outputs": 1}


def add_arguments(parser: argparse.ArgumentParser, several: bool = False) -> None:
    text = "in place of an activation, a function that takes a width and returns a PyTorch module. This runs the file"
    action = "append" if several else "store"
    parser.add_argument("--model", action=action, metavar="FILE.py:build", help=text + "; it may be repeated" * several)
    parser.add_argument(
        "--shape", type=common.integers, metavar="N,N,..", help="of one input of the model, as in 1,28,28"
    )
    parser.set_defaults(depth=None)


def chosen_points(arguments: argparse.Namespace) -> Any:
    """Those of --points, or None. It also checks the flags together, and fills in the depth and `training`."""
    from spherenets.networks.torch.files import shaped

    if bool(arguments.activation) == bool(arguments.model):
        raise ValueError("give either an activation, such as relu, or --model FILE.py:build")
    if arguments.model and (given := [name for name, unset in _OWN.items() if vars(arguments)[name] != unset]):
        raise ValueError(f"--{given[0].replace('_', '-')} does not go with --model")
    if arguments.shape and not arguments.model:
        raise ValueError("--shape needs --model")
    arguments.depth = _DEPTH if arguments.depth is None else arguments.depth
    training.check(arguments)
    if not arguments.train:
        points = tables.chosen_points(arguments)
    else:
        x, y, points = tables.chosen_training(arguments)
        arguments.training = shaped(x, arguments.shape) if arguments.shape else x, y
        arguments.outputs = y.shape[1] if arguments.outputs == 1 else arguments.outputs
    return shaped(points, arguments.shape) if arguments.shape else points


def network(text: str, width: int) -> "TorchNetwork":
    from spherenets.networks.torch.files import ModelFile
    from spherenets.networks.torch.network import TorchNetwork, require_torch

    require_torch()
    (build := ModelFile.named(text)).load()
    return TorchNetwork(build, width)
