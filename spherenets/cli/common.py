"""Arguments and output that the subcommands share."""

import argparse
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spherenets.cli.saving import emit as emit
from spherenets.cli.saving import in_steps as in_steps
from spherenets.cli.saving import prepare_folder as prepare_folder
from spherenets.cli.terminal import progress_bar as progress_bar

if TYPE_CHECKING:
    from spherenets.networks.two_layer.network import Network


def integer(text: str) -> int:
    """A whole number as people type it: 1000, 1e3, 10^3 or 2**10."""
    base, _, power = text.replace("**", "^").partition("^")
    try:
        number = Decimal(base) ** Decimal(power or 1)
        if abs(number) < 10**25 and number == int(number):
            return int(number)
    except (InvalidOperation, ArithmeticError):
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number below 1e25")


def integers(text: str) -> list[int]:
    try:
        return [integer(part) for part in text.replace(",", " ").replace(";", " ").split()]
    except argparse.ArgumentTypeError as error:
        raise argparse.ArgumentTypeError(f"{error}; list several with commas, as in 2,3,10") from None


def seed(text: str) -> int:
    if (number := integer(text)) < 0:
        raise argparse.ArgumentTypeError(f"a seed must not be negative, and {text} is")
    return number


def add_activation(parser: argparse.ArgumentParser, several: bool = False, optional: bool = False) -> None:
    forms = "a name such as relu, tanh or gelu, or an expression such as 't^3 - 3t'"
    count = ("*" if several else "?") if optional else "+" if several else None
    parser.add_argument("activation", nargs=count, help=forms + "; several share a figure" * several)


def add_dim(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dim", type=integer, default=3, help="the input dimension n, at least 2 (default: 3)")


def add_readout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--readout", default="signs", help="signs (the default), gaussian or uniform")


def add_neuron(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", default="gaussian", help="gaussian (the default), or sphere")
    parser.add_argument("--bias-var", type=float, default=0.0, help="the biases' variance (default: 0)")


def chosen_network(arguments: argparse.Namespace, width: int = 1) -> "Network":
    from spherenets.networks.two_layer.network import Network

    given = {
        name: value for name in ("readout", "weights", "bias_var") if (value := vars(arguments).get(name)) is not None
    }
    return Network(arguments.activation, 3 if arguments.dim is None else arguments.dim, width, **given)


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=seed, default=0, help="the seed of everything random (default: 0)")


def add_out(parser: argparse.ArgumentParser, files: str = "JSON, CSV") -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"write {files} and figures (PNG and PDF) there")


def rows_of(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [
        dict(zip(columns, cells, strict=True)) for cells in zip(*(c.tolist() for c in columns.values()), strict=True)
    ]
