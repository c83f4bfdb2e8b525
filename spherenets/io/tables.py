"""Tables as people save them: CSV, TSV or .npy, with or without a header, a title or empty rows."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array

MAX_BYTES = 64 * 2**20
_SEPARATORS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's error value
_MISSING = {"nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf"}
_SNIFFED = 200  # lines that decide the separator


class Line(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Named columns of text. Only the columns that are asked for have to be numbers."""

    source: str
    names: list[str]
    lines: list[Line]
    has_header: bool = True

    def find(self, name: str) -> int:
        """The column of that name: exactly, or else whatever its letter case, spaces and underscores."""
        for key in (str.strip, _plain):
            if len(found := [i for i, own in enumerate(self.names) if key(own) == key(name)]) == 1:
                return found[0]
            if found:
                raise ValueError(f"{self.source} has {len(found)} columns named {name!r}")
        raise ValueError(f"{self.source} has no column {name!r}; its columns are {', '.join(map(repr, self.names))}")

    def numbers(self, columns: Sequence[int] | None = None) -> Array:
        chosen = range(len(self.names)) if columns is None else columns
        cells = [(line, i, _tidy(line.cells[i])) for line in self.lines for i in chosen]
        commas = [cell for cell in cells if "," in cell[2]]
        for line, i, text in cells:
            if not _NUMBER.fullmatch(text) or not np.isfinite(float(text.replace(",", "."))):
                raise self._fault(
                    line, i, f"{line.cells[i][:40]!r} is not a finite number" if text else "the cell is empty"
                )
        if commas and any("." in text for *_, text in cells):
            raise self._fault(*commas[0][:2], f"{commas[0][2]!r} has a comma, but other cells have a decimal point")
        if commas and all(_THOUSANDS.fullmatch(text) for *_, text in commas):
            raise self._fault(
                *commas[0][:2], f"{commas[0][2]!r} may be thousands or a decimal; use a point, or no separator"
            )
        return np.array([float(text.replace(",", ".")) for *_, text in cells]).reshape(len(self.lines), len(chosen))

    def split(self, target: str) -> tuple[list[str], Array, Array]:
        """The names and values of the other columns, and the values of `target`."""
        column = self.find(target)
        if not (others := [i for i in range(len(self.names)) if i != column]):
            raise ValueError(f"{self.source} has no input column beside {self.names[column]!r}")
        for other in others:
            self.find(self.names[other])  # names must be distinct, since other files are matched by them
        values = self.numbers([*others, column])
        return [self.names[i] for i in others], values[:, :-1], values[:, -1]

    def select(self, names: Sequence[str]) -> Array:
        """Columns by name. With no header, the file must have just those columns, in that order."""
        if not self.has_header and len(self.names) == len(names):
            return self.numbers()
        return self.numbers([self.find(name) for name in names])

    def queries(self, names: Sequence[str], target: str) -> tuple[Array, Array | None]:
        """The named inputs, and the target too if every row has it."""
        inputs = self.select(names)
        with suppress(ValueError):
            return inputs, self.numbers([self.find(target)])[:, 0]
        return inputs, None

    def _fault(self, line: Line, column: int, cause: str) -> ValueError:
        return ValueError(f"{self.source}, row {line.number}, column {self.names[column]!r}: {cause}")


def read_table(path: str | os.PathLike[str]) -> Table:
    """Columns with no header are named 1, 2, .., and rows in messages are lines of the file."""
    file = Path(path)
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is past the limit of {MAX_BYTES // 2**20} MiB for a table")
    if file.suffix.lower() == ".npy":
        return _from_array(file)
    try:
        text = file.read_text(encoding="utf-8-sig")
        sample = "\n".join([line for line in text.split("\n") if line.strip()][:_SNIFFED])
        separator = max(_SEPARATORS, key=lambda candidate: _fitness(_lines(sample, candidate)))
        return _from_lines(str(file), _lines(text, separator))
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise ValueError(f"{file} cannot be read as a table: {error}") from None


def _from_array(file: Path) -> Table:
    try:
        array = np.lib.format.open_memmap(file, mode="r")
    except ValueError as error:
        raise ValueError(f"{file} cannot be read as a NumPy array of numbers: {error}") from None
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{file} must hold real numbers in rows and columns, not {array.dtype} of shape {array.shape}")
    rows = array.astype(np.float64).reshape(len(array), -1).tolist()
    lines = [Line(number, list(map(repr, row))) for number, row in enumerate(rows, 1)]
    return Table(str(file), [str(i + 1) for i in range(len(rows[0]))], lines, has_header=False)


def _lines(text: str, separator: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    lines = (Line(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [line for line in lines if any(line.cells)]


def _tidy(cell: str) -> str:
    return cell.replace("\N{MINUS SIGN}", "-")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _numeric(line: Line) -> int:
    return sum(_NUMBER.fullmatch(_tidy(cell)) is not None for cell in line.cells)


def _length(line: Line) -> int:
    return max((i + 1 for i, cell in enumerate(line.cells) if cell), default=0)


def _fitness(lines: list[Line]) -> tuple[float, int]:
    """The share of characters that a separator puts into numbers, and then how many numbers it finds."""
    cells = [_tidy(cell) for line in lines for cell in line.cells]
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    # "1, 2" read at spaces leaves "1,", and "1,5" read at commas leaves as many digits; the second count decides.
    return sum(len(re.sub(r"\D", "", cell)) for cell in numbers if not cell.endswith(",")), len(numbers)


def _from_lines(source: str, lines: list[Line]) -> Table:
    lengths = Counter(_length(line) for line in lines if _numeric(line) and not _COMMENT.match(line.cells[0]))
    if not lengths:
        raise ValueError(f"{source} holds no rows of numbers")
    width = max(lengths, key=lambda length: (lengths[length], length))
    if lines[0].cells[0] == "#" and _length(lines[0]) > width:  # as NumPy writes a header
        lines[0].cells.pop(0)
    full = [i for i, line in enumerate(lines) if _length(line) >= width and not _COMMENT.match(line.cells[0])]
    usual = Counter(filter(None, (_numeric(lines[i]) for i in full))).most_common(1)[0][0]
    typical = next(i for i in full if _numeric(lines[i]) >= usual)
    # Data begin below the last row of words, and otherwise at the first row that is largely numbers.
    words = max((i for i in full if i < typical and not _numeric(lines[i])), default=-1)
    start = next(i for i in full if i == typical or (i > words and 2 * _numeric(lines[i]) >= min(width, 3)))
    headers = [
        i
        for i in range(start)
        if _length(lines[i]) >= width and (all(lines[i].cells[1:width]) or _length(lines[i]) > width)
    ]
    rivals = [i for i in headers[-2:] if _length(lines[i]) == _length(lines[headers[-1]]) and not _numeric(lines[i])]
    if headers and (len(rivals) < 2 or width == 1):
        names = lines[headers[-1]].cells[: _length(lines[headers[-1]])]
        names[0], body = names[0].lstrip("# "), lines[headers[-1] + 1 :]
        if all(name.lower() in _MISSING for name in names):
            raise ValueError(f"{source}, row {lines[headers[-1]].number}: {names[0]!r} is not a finite number")
    elif headers:
        raise ValueError(
            f"{source}: rows {lines[headers[-2]].number} and {lines[headers[-1]].number} both look like a header"
        )
    elif (
        start
        and _length(lines[start - 1]) == 1
        and width == 2
        and not any("." in cell for line in lines[start:] for cell in line.cells)
    ):
        raise ValueError(
            f"{source}: row {lines[start].number} may be two whole numbers or one with a decimal comma; "
            "name each column, or use a point"
        )
    else:  # a row above the first full one is a title only if it does not begin with a number
        start = next(i for i, line in enumerate(lines) if i == start or _numeric(line) == sum(map(bool, line.cells)))
        names, body = [str(i + 1) for i in range(width)], lines[start:]
    for line in body:
        if _length(line) > len(names):
            raise ValueError(
                f"{source}, row {line.number}: it has {_length(line)} cells, but there are {len(names)} columns"
            )
        line.cells.extend([""] * (len(names) - len(line.cells)))
    # A data frame's index has no name, and a sheet may start in its second column.
    skipped = int(not names[0] and len(names) > 1) if headers else int(not any(line.cells[0] for line in body))
    names = names[skipped:] if headers else names[: len(names) - skipped]
    return Table(source, names, [Line(line.number, line.cells[skipped:]) for line in body], bool(headers))
