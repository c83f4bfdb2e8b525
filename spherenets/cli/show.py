"""Draw a network, its Gaussian twin and their difference."""

import argparse
import os
import sys
from itertools import count
from pathlib import Path

from spherenets._support.files import check_writable, write_atomically
from spherenets.cli import common
from spherenets.io.output import figure_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_activation(parser)
    common.add_dim(parser)
    parser.add_argument("--width", type=common.integer, default=64, help="the number of neurons (default: 64)")
    common.add_readout(parser)
    common.add_neuron(parser)
    common.add_seed(parser)
    common.add_out(parser)


def run(arguments: argparse.Namespace) -> None:
    from spherenets.studies.picture import picture

    network = common.chosen_network(arguments, arguments.width)
    common.prepare_folder(arguments)
    if _bare(arguments):
        check_writable(Path.cwd())
    found = picture(network, arguments.seed)
    if not _bare(arguments):
        return common.emit(arguments, "show", {"seed": arguments.seed} | found.to_dict(), found.summary, found.figure)
    content = figure_bytes(found.figure(), "png")
    names = (Path(f"show-{number}.png" if number > 1 else "show.png") for number in count(1))
    write_atomically(path := next(name for name in names if not os.path.lexists(name)), content)
    print(found.summary)
    print("wrote", path, file=sys.stderr)


def _bare(arguments: argparse.Namespace) -> bool:
    """With neither --out nor --json the picture is what the user came for, so it goes into the current folder."""
    return not (arguments.out or arguments.json)
