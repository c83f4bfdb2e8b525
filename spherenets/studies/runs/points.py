"""The table that a plan names as its points."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from spherenets.io.tables import Choices, Table, read_table
from spherenets.networks.deep.stack import most_points
from spherenets.networks.trained.network import MAX_ROWS

TABLE_KEYS = ("columns", "drop", "header", "decimal", "encoding", "skip", "rows")
_AS_KEYS = {
    r"--no-header\b": "header = false",
    r"--header\b": "header = true",
    r"--decimal (point|comma)\b": r'decimal = "\1"',
    r"--encoding NAME": 'encoding = "NAME"',
    r"--(drop|rows|skip|target) (?=['\"N\d])": r"\1 = ",
    r"--(decimal)\b": r"the key \1",
}


def points_of(block: dict[str, Any], folder: Path, seed: int, tables: list[Table]) -> Any:
    """Takes the keys that say how to read them out of `block`, and adds the table that is read to `tables`.

    If `train` names a table, those keys are for that one, and its inputs and targets take the place of its name.
    """
    source, given = block["points"], {key: block.pop(key) for key in TABLE_KEYS if key in block}
    is_table, has_training = (isinstance(name, str | os.PathLike) for name in (source, block.get("train")))
    if has_training and not is_table:
        raise ValueError("train names a table, so points must name one too")
    if not is_table:
        if given:
            raise ValueError(f"{next(iter(given))} needs points that name a table")
        return source
    if not isinstance(given.get("header", False), bool):
        raise ValueError(f"header must be true or false, not {given['header']!r}")
    if not isinstance(given.get("encoding", ""), str):
        raise ValueError(f"encoding must be text in quotes, not {given['encoding']!r}")
    for key in given.keys() & {"columns", "drop"}:
        given[key] = list(map(str, given[key] if isinstance(given[key], list | tuple) else [given[key]]))
    try:
        if has_training:
            table, targets = read_table(folder / block["train"], Choices(**given, rng=seed)), block.pop("target", ())
            names = list(map(str, targets if isinstance(targets, list | tuple) else [targets]))
            x, y, other, points = table.with_points(names, folder / source, MAX_ROWS)
            block["train"] = np.hstack([x, y])
            tables += [table, other]
            return points
        tables.append(table := read_table(folder / source, Choices(**given, rng=seed)))
        points = table.numbers(most_points(min(block.get("depths", [2]))), max(block.get("inputs", ()), default=None))
    except ValueError as error:
        raise ValueError(_with_keys(str(error))) from None
    return points


def notes_of(tables: list[Table]) -> list[str]:
    return list(dict.fromkeys(_with_keys(note) for table in tables for note in table.notes))


def _with_keys(message: str) -> str:
    """The reader names a command's flags, where a plan has keys."""
    for flag, key in _AS_KEYS.items():
        message = re.sub(flag, key, message)
    return message
