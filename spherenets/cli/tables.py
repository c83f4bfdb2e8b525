"""The flags of every command that reads a table, and the columns that it writes back."""

import argparse
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spherenets.cli import common

if TYPE_CHECKING:
    from spherenets.io.tables import Table

_FLAGS = ("columns", "drop", "header", "decimal", "encoding", "skip", "rows")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table")
    for flag, verb in (("--columns", "read only"), ("--drop", "leave out")):
        text = f"{verb} these columns: a,b,c or FIRST:LAST. With no header they are named 1, 2, .."
        group.add_argument(flag, action="append", metavar="NAMES", help=text)
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns (default: judge)"
    )
    group.add_argument("--decimal", metavar="MARK", help="point or comma; the other may then mark thousands")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1251 (default: UTF-8, UTF-16 or Windows-1252)")
    group.add_argument("--skip", type=common.integer, metavar="N", help="leave out the first N lines of the file")
    group.add_argument("--rows", type=common.integer, metavar="N", help="use N rows, drawn at random by --seed")


def _given(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _FLAGS if (value := vars(arguments)[name]) is not None}


def _open(path: Path, arguments: argparse.Namespace) -> "Table":
    from spherenets.io.tables import Choices, read_table

    return read_table(path, Choices(**_given(arguments), rng=arguments.seed))


def _say(notes: list[str]) -> None:
    for note in notes:
        print("spherenets: note:", note, file=sys.stderr)


def chosen_points(arguments: argparse.Namespace) -> Any:
    """Those of --points, or None."""
    from spherenets.networks.deep.network import MAX_DEPTH
    from spherenets.networks.deep.stack import most_points
    from tensors.checks import whole_number

    if arguments.points is None:
        if given := _given(arguments):
            raise ValueError(f"--{next(iter(given))} needs --points")
        return None
    table = _open(arguments.points, arguments)
    points = table.numbers(most_points(whole_number("depth", arguments.depth, 1, MAX_DEPTH)))
    _say(table.notes)
    return points


def chosen_training(arguments: argparse.Namespace) -> tuple[Any, Any, Any]:
    """The inputs and the targets of --train, and the rows of --points."""
    from spherenets.networks.trained.network import MAX_ROWS

    table = _open(arguments.train, arguments)
    x, y, other, points = table.with_points(arguments.target or (), arguments.points, MAX_ROWS)
    _say(table.notes + other.notes)
    return x, y, points


class Data(NamedTuple):
    target: str
    names: list[str]
    x: Any
    y: Any
    queries: Any  # the rows of --predict, or else x
    observed: Any  # their targets, with NaN for a missing one, or None if all are


def chosen_data(path: Path, arguments: argparse.Namespace, most_rows: int, scored: bool = False) -> Data:
    """The table split at --target, and the rows of --predict, whose targets are read if they are to be `scored`."""
    import numpy as np

    table = _open(path, arguments)
    target = table.names[table.find(arguments.target)]
    names, x, y = table.split(target, most_rows)
    if not arguments.predict:
        _say(table.notes)
        return Data(target, names, x, y, x, y)
    try:
        other = table.alike(arguments.predict, names, target)
        values = other.select(names, target if scored and other.has(target) else None)
    except ValueError as error:  # --skip is for the training table alone
        raise ValueError(re.sub(r", (or add|and if it is a title,) --skip \w+$", "", str(error))) from None
    queries, observed = values[:, : len(names)], values[:, len(names) :].ravel()
    _say(table.notes + other.notes)
    if not (known := int(np.isfinite(observed).sum())) and scored:
        _say([f"{other.path} has no values of {target!r}, so there are no scores"])
    elif 0 < known < len(queries):
        _say([f"{other.path} has {target!r} in {known:,} of {len(queries):,} rows; only those are scored"])
    return Data(target, names, x, y, queries, observed if known else None)


def labelled(names: list[str], inputs: Any, taken: Collection[str]) -> dict[str, Any]:
    """The columns of `inputs` by name. A name that a result has `taken` gets a prefix, until it is free."""
    ours, columns = {*taken, "format_version"}, {}
    for index, name in enumerate(names):
        label = name
        while label in ours or label in columns or (label != name and label in names):
            label = f"input_{label}"
        columns[label] = inputs[:, index]
    return columns
