"""The `spherenets` command. Nothing heavy is imported until a subcommand runs."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from spherenets import __version__
from spherenets.cli import deep, posterior, prove, rates, regress, show, spectrum, study, width
from spherenets.cli.terminal import exit_status

_COMMANDS = (rates, spectrum, show, prove, deep, width, posterior, regress, study)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-(?!-|h$)")  # so that -t^2 is an activation, not a flag

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="spherenets", description="How far is a finite random network from its Gaussian limit?")
    parser.add_argument("--version", action="version", version=f"spherenets {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON document instead of a table")
        command.set_defaults(run=module.run, command=name)

    def run() -> int | None:
        arguments = parser.parse_args(argv)
        return arguments.run(arguments)

    return exit_status(run)
