"""Tables as people save them, and the rows and columns that are chosen from them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spherenets._support.checks import choice, suggestion
from spherenets._support.streams import named_streams
from spherenets._support.types import Array, Seed
from spherenets.io.arrays import StoredArray
from spherenets.io.delimited import Delimited
from spherenets.io.text import TextFile, check_size
from tensors.checks import MEMORY_LIMIT, whole_number

MAX_BYTES = 256 * 2**20
_MOST_CELLS = MEMORY_LIMIT // 16  # half of the memory is left for what is computed from them
_MOST_QUERY_CELLS = 10**7  # each is written out again beside its prediction
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|\.\.\.1")  # as pandas and R's readr name an index that they read back
_MAYBE_INDEX = re.compile(r"X(\.\d+)?|index|level_0|(?i:id)")
_MOST_LISTED = 12


@dataclass(frozen=True)
class Choices:
    """What the user says of a table. Each of `columns` and `drop` is a name, FIRST:LAST, or several with commas."""

    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int = 0  # lines
    rows: int | None = None
    rng: Seed = 0  # draws the `rows`


class Table:
    """Named columns, which are read when they are asked for. Only those have to be numbers.

    Rows in messages are lines of the file.
    """

    def __init__(self, path: Path, choices: Choices, expected: Sequence[str] = ()) -> None:
        """It is `expected` to have these columns, of which those with an unknown name are empty."""
        self.path, self._choices = path, choices
        self._source: StoredArray | Delimited
        if choices.rows is not None:
            whole_number("rows", choices.rows, 1)
        decimal = None if choices.decimal is None else choice("decimal mark", choices.decimal, ("point", "comma"))
        if path.suffix.lower() == ".npy":
            check_size(path, path.stat().st_size, MAX_BYTES, "a table")
            self._source = StoredArray(path)
        else:
            file = TextFile(path, MAX_BYTES, "a table", choices.encoding, ", or add --encoding NAME")
            self._source = Delimited(file, choices.header, decimal, whole_number("skip", choices.skip, 0), expected)
        self.names = self._source.names

    @property
    def notes(self) -> list[str]:
        """What reading has left out or assumed so far."""
        return [f"{self.path}: {note}" for note in dict.fromkeys(self._source.notes)]

    def find(self, name: str) -> int:
        """The column of that name: exactly, or else whatever its letter case, spaces and underscores."""
        if len(found := self._matches(name)) == 1:
            return found[0]
        if found:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}")
        known = f"its columns are {', '.join(map(repr, self.names[:_MOST_LISTED]))}"
        if len(self.names) > _MOST_LISTED:
            close = suggestion(name, self.names)
            known += f", .., {self.names[-1]!r}" + f"; {close}" * close.startswith("did you mean")
        if any(_plain(cell) == _plain(name) for row in self._source.first_rows[:1] for cell in row):
            known += "; if its first row names the columns, add --header" * (not self._source.has_header)
        raise ValueError(f"{self.path} has no column {name!r}; {known}")

    def numbers(self, most_rows: int | None = None, needed: int | None = None) -> Array:
        """The chosen rows and columns. Past `most_rows` it is refused, unless only the first `needed` are."""
        return self._read(self._chosen(), most_rows, needed)

    def split(self, target: str, most_rows: int | None = None) -> tuple[list[str], Array, Array]:
        """The names and values of the other chosen columns, and the values of `target`."""
        column = self.find(target)
        if column in self._listed(self._choices.drop):
            raise ValueError(f"{self.names[column]!r} is the target, so --drop cannot leave it out")
        if not (others := [i for i in self._chosen() if i != column]):
            raise ValueError(f"{self.path} has no input column beside {self.names[column]!r}")
        names, counts = [self.names[i] for i in others], Counter(self.names)
        for name in names:
            if counts[name] > 1:  # other files are matched by name
                raise ValueError(f"{self.path} has {counts[name]} columns named {name!r}")
        values = self._read([*others, column], most_rows)
        return names, values[:, :-1], values[:, -1]

    def with_points(self, targets: Sequence[str], points: Path, most_rows: int) -> tuple[Array, Array, "Table", Array]:
        """Its inputs and its `targets`, by default the last chosen column, and another file's rows of those inputs."""
        if not (wanted := [self.names[self.find(name)] for name in targets]):
            wanted = [self.names[self._chosen()[-1]]]
            self._source.notes.append(f"its last column, {wanted[0]!r}, is the target")
        if len(set(wanted)) < len(wanted):
            raise ValueError("a target is named twice")
        names, values, first = self.split(wanted[0], most_rows)
        columns = dict(zip(names, values.T, strict=True))
        if missing := [name for name in wanted[1:] if name not in columns]:
            raise ValueError(f"the target {missing[0]!r} is not among the columns that are read")
        y = np.column_stack([first, *(columns.pop(name) for name in wanted[1:])])
        if not columns:
            raise ValueError(f"{self.path} has no input column beside its targets")
        other = self.alike(points, list(columns), wanted[0])
        if not targets and other.has(wanted[0]) and (absent := [name for name in columns if not other.has(name)]):
            raise ValueError(f"{other.path} has no column {absent[0]!r}; for a target, add --target {absent[0]!r}")
        return np.column_stack(list(columns.values())), y, other, other.select(list(columns))

    def alike(self, path: Path, inputs: list[str], target: str) -> "Table":
        """Another file, with this one's `inputs`. With no header, it has those or this one's columns, in order."""
        choices = Choices(header=self._choices.header, decimal=self._choices.decimal, encoding=self._choices.encoding)
        other = Table(path, choices, inputs if self._source.has_header else [""] * len(inputs))
        if not other._source.has_header or (not self._source.has_header and other.names[0] == "0"):
            layouts = (inputs, self.names, [name for name in self.names if name != target])
            if fitting := [names for names in layouts if len(names) == len(other.names)]:
                other.names[:] = fitting[0]
        return other

    def select(self, names: Sequence[str], optional: str | None = None) -> Array:
        """Every row of the named columns. An `optional` one comes last, with NaN where it has no number."""
        places = {name: i for i, name in enumerate(self.names)} if len(set(self.names)) == len(self.names) else {}
        columns = [places[name] if name in places else self.find(name) for name in names]
        last = [] if optional is None else [self.find(optional)]
        if (count := self._source.count((most := _MOST_QUERY_CELLS // len(columns)) + 1)) > most:
            raise ValueError(f"{self.path} has more than {most:,} rows, the limit for predictions; split the file")
        return self._source.read(columns + last, np.ones(count, bool), last)

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def _matches(self, name: str) -> list[int]:
        exact = [i for i, own in enumerate(self.names) if own == name.strip()]
        return exact or [i for i, own in enumerate(self.names) if _plain(own) == _plain(name)]

    def _listed(self, entries: Sequence[str]) -> list[int]:
        columns = []
        for entry in entries:
            for part in [entry] if self.has(entry) else entry.split(","):
                if self.has(part) or part.count(":") != 1:
                    columns += self._matches(part) or [self.find(part)]
                    continue
                first, last = map(self.find, part.split(":"))
                if first > last:
                    raise ValueError(f"{part!r} runs backwards through the columns of {self.path}")
                columns += range(first, last + 1)
        return list(dict.fromkeys(columns))

    def _chosen(self) -> list[int]:
        dropped = set(self._listed(self._choices.drop))
        chosen = [i for i in self._listed(self._choices.columns) or range(len(self.names)) if i not in dropped]
        if not self._choices.columns:
            indexes = self._saved_indexes(chosen)
            chosen = [i for i in chosen if i not in indexes]
        if not chosen:
            raise ValueError(f"no column of {self.path} is left to read")
        return chosen

    def _saved_indexes(self, columns: list[int]) -> Collection[int]:
        indexes, rows = [], self._source.first_rows
        for column in columns:
            if _SAVED_INDEX.fullmatch(name := self.names[column]):
                indexes.append(column)
                self._source.notes.append(f"column {name!r} is a saved index, and is left out")
            elif len(rows) > 2 and len(columns) > 1 and (_MAYBE_INDEX.fullmatch(name) or name == "1" == self.names[0]):
                own = [row[column : column + 1] for row in rows]
                if any(own == [[str(i + first)] for i in range(len(rows))] for first in (0, 1)):
                    self._source.notes.append(f"column {name!r} counts the rows; if it is no data, --drop {name!r}")
        return indexes

    def _read(self, columns: list[int], most_rows: int | None, needed: int | None = None) -> Array:
        most, asked = _MOST_CELLS // len(columns), self._choices.rows
        most = most if most_rows is None else min(most, most_rows)
        kept = np.ones(count := self._source.count(most + 1 if asked is None else None), bool)
        if asked is not None and asked < count:
            kept[named_streams(self._choices.rng)("rows").permutation(count)[asked:]] = False
            self._source.notes.append(f"{asked:,} of its {count:,} rows are drawn at random")
        if kept.sum() > most:
            if needed is None or needed > most:
                raise ValueError(
                    f"{self.path} has more rows than can be used here, which is {most:,}; "
                    "--rows N draws a subset of at most that many"
                )
            kept = kept[: np.flatnonzero(kept)[needed]]
        return self._source.read(columns, kept, ())


def read_table(path: str | os.PathLike[str], choices: Choices | None = None) -> Table:
    """A text table or a .npy file. Columns with no header are named 1, 2, and so on."""
    return Table(Path(path), choices or Choices())


def _plain(name: str) -> str:
    return re.sub(r"^#+|[\s_-]+", " ", name).strip().casefold()
