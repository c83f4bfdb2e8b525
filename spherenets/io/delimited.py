"""The numbers of a text table. Only the chosen rows are split, a block at a time, and only chosen cells are read."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, islice
from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.io import cells
from spherenets.io.layout import SKIP, Layout, Line
from spherenets.io.rows import COMMENTS, SPACES, Row, find_separator, first_rows, most_cells, numbered_rows, split
from spherenets.io.text import TextFile

_MOST_COLUMNS, _BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 200_000, 2**19, 512  # pandas pays for each column of each block
_TAIL = 8  # rows, in which a summary is looked for
_EITHER = "add --decimal point or --decimal comma"
# What other scripts look like in Windows-1252: three accents in a row, two alone, or Shift JIS's leading bytes
_GARBLED = re.compile(r"[^\0-\x7f]{3}|(?<![a-z\xe0-\xff])[\xc0-\xff][^\0-\x7f](?![a-z])|(?:[\u0152-\u02dc].){2}")


class Delimited:
    """Columns are counted from the first that is no row name."""

    def __init__(self, file: TextFile, header: bool | None, decimal: str | None, skip: int, expected: Sequence[str]):
        self._file, self._header, self._decimal = file, header, decimal
        with self._lines(skip) as lines:
            self._separator = find_separator([text for _, text in first_rows(enumerate(lines))], decimal)
        with self._lines(skip) as lines:
            rows = first_rows(numbered_rows(lines, self._separator, skip + 1))
            self._width = max([1, *(most_cells(text, self._separator) for _, text in rows)])
            if self._width > _MOST_COLUMNS:
                raise ValueError(f"its rows are past the limit of {_MOST_COLUMNS:,} cells; save the array as .npy")
            head = self._split(rows)
            several = [line for line in head if line.cells[1:]]
            pairs = all(re.fullmatch(r"-?\d+,\d+\s*", line.text) for line in several)
            pairs &= any({*line.cells} - {"-1", "0", "1"} for line in several)  # these are basis vectors or flags
            if pairs and not (decimal or expected[1:] or (header and several[0] is head[0])):
                raise ValueError(f"row {several[0].number} may be two numbers or one with a decimal comma; {_EITHER}")
            self._layout = layout = Layout(head, self._separator, header, expected)
            if file.is_in_doubt and layout.header and (odd := list(filter(_GARBLED.search, layout.names))):
                raise ValueError(f"row {layout.header.number}: {odd[0]!r} seems garbled; add --encoding NAME")
        self.names = [name or str(i + 1) for i, name in enumerate(layout.names[layout.labels :])]
        self.first_rows = [line.cells[layout.labels :] for line in layout.body]
        self.notes, self.has_header = layout.notes, layout.header is not None

    def count(self, most: int | None) -> int:
        """Of the rows above any summary. Counting may stop soon after `most`."""
        with self._rows() as rows:
            tail = deque(enumerate(islice(rows, None if most is None else most + _TAIL), 1), _TAIL)
            return tail[-1][0] - (0 if next(rows, None) else self._summaries([row for i, row in tail if i > 1]))

    def read(self, columns: Sequence[int], kept: Array, optional: Collection[int]) -> Array:
        """`kept` is a mask over the first rows. An `optional` column has NaN where it has no number."""
        values, places = np.empty((kept.sum(), len(columns))), np.add(columns, self._layout.labels)
        with self._rows() as rows:
            chosen, size = compress(rows, kept.tobytes()), max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // self._width)
            mark, grouped = self._decimal or self._mark(columns), bool(self._decimal)
            for start in range(0, len(values), size):
                found = self._cells(block := list(islice(chosen, size)), mark).iloc[:, places]
                own, plain = values[start : start + size], (found.dtypes == "float64").to_numpy()
                own[:, plain] = found.iloc[:, plain].to_numpy(float)
                texts = found.iloc[:, ~plain].to_numpy(object)
                own[:, ~plain] = cells.values(texts.ravel(), mark, grouped).reshape(texts.shape)
                for i, j in np.argwhere(~np.isfinite(own)):
                    own[i, j] = np.nan
                    if columns[j] not in optional or cells.marks_of(str(found.iat[i, j])):
                        text = split(block[i : i + 1], self._separator, self._width).iat[0, places[j]].strip()
                        raise self._fault(block[i][0], columns[j], self._cause(text, columns[j]))
        return values

    @contextmanager
    def _lines(self, skip: int) -> Iterator[Iterable[str]]:
        """An error within gets the file's name."""
        with self._file.open() as stream:
            try:
                yield islice(stream, skip, None)
            except ValueError as error:
                raise ValueError(f"{self._file.path}{', ' if str(error)[:3] == 'row' else ': '}{error}") from None

    @contextmanager
    def _rows(self) -> Iterator[Iterator[Row]]:
        first = self._layout.body[0].number
        with self._lines(first - 1) as lines:
            yield self._uncommented(numbered_rows(lines, self._separator, first))

    def _uncommented(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Where a comment heads the table, as NumPy and Octave write them, a new one between its rows heads another."""
        layout, second = self._layout, None
        heading = [line.text for line in layout.above[-1:] if line.is_comment]
        for row in rows:
            if row[1].startswith(COMMENTS):
                if layout.body[0].kinds[0] == "w" and most_cells(row[1], self._separator) >= len(layout.names):
                    yield row  # a label may begin with anything
                elif heading and heading != [row[1]] and re.search(r"[^\W\deE]", row[1]):
                    second = second or row[0]
            elif second:
                raise ValueError(f"row {second}: this comment may head a second table; {SKIP} {second - 1}")
            else:
                yield row

    def _split(self, rows: list[Row]) -> list[Line]:
        return [line for line in map(Line, rows, split(rows, self._separator, self._width).to_numpy()) if line.cells]

    def _cells(self, block: list[Row], mark: str) -> Any:
        """A row with a cell too few or too many has the others in the wrong columns."""
        found, width = split(block, self._separator, self._width, cells.MARKS[mark]), len(self._layout.names)
        ends = (found.iloc[:, width - 1 :] == "").to_numpy()
        for line in self._split(list(compress(block, ends[:, 0] | ~ends[:, 1:].all(axis=1)))):
            number, text, size = line.number, line.text, len(line.cells)
            if size < width and self._separator != SPACES:
                size = min(width, most_cells(re.sub(r'"[^"]*"', "", text), self._separator))
            if size != width:
                raise ValueError(f"row {number}: it has {size} cell{'s' * (size != 1)}, but there are {width} columns")
        return found

    def _summaries(self, tail: list[Row]) -> int:
        """How many of the last rows are totals or the like, which would pass for data once their labels are dropped."""
        last = self._split(tail)
        labels = {x.number: x.cells[x.kinds.find("w")] * ("w" in x.kinds) for x in self._layout.body + last}
        uses, own = Counter(labels.values()), [labels[line.number] for line in last]
        own = [label if uses[label] == 1 or "total" in label.lower() else "" for label in own]  # or it is a category
        for i, label in enumerate(own):
            sure, to_the_end = cells.SUMMARY.fullmatch(label), all(map(cells.MAYBE_SUMMARY.fullmatch, own[i:]))
            if sure and to_the_end:
                self.notes += [f"row {x.number}, {labels[x.number]!r}, is left out as a summary" for x in last[i:]]
                return len(last) - i
            if sure or (to_the_end and own[i + 1 :]):
                raise ValueError(f"row {last[i].number}: {label!r} may be a summary of the others; delete or rename it")
        return 0

    def _mark(self, columns: Sequence[int]) -> str:
        """The decimal mark of the first rows. Spreadsheets separate by semicolons where it is the comma."""
        usual, other = ("comma", "point") if self._separator == ";" else ("point", "comma")
        rows = zip(self._layout.body, self.first_rows, strict=True)
        found = [(x.number, j, row[j], cells.marks_of(row[j])) for x, row in rows for j in columns if j < len(row)]
        if certain := [marks[0] for *_, marks in found if len(marks) == 1]:
            return certain[0]
        # Tabs go with either mark, so there 1.500 is in doubt among whole numbers.
        whole = {j for _, j, text, _ in found if text.isdigit() and self._separator == "\t"}
        for number, column, text, marks in found:
            if marks and (cells.MARKS[other] in text or ("." in text and column in whole)):
                raise self._fault(number, column, f"{text!r} may be thousands or a decimal; {_EITHER}")
        return usual

    def _cause(self, text: str, column: int) -> str:
        shown, own = repr(text[:40]), [row[column] for row in self.first_rows if column < len(row)]
        if marks := cells.marks_of(text):
            if self._decimal:
                return f"{shown} is no number under --decimal {self._decimal}"
            advice = f"add --decimal {marks[0]}" if len(marks) == 1 else _EITHER
            return f"{shown} marks thousands, or has another decimal mark than the first rows; {advice}"
        cause = f"{shown} is not a finite number" if text else "the cell is empty"
        if "n" not in map(cells.kind, own):
            return f"{cause}; write the column as numbers, or, if it is no target, add --drop {self.names[column]!r}"
        if self._header is None and not self.has_header and own[0] == text and cells.kind(text) != " ":
            return f"{cause}; if the row names the columns, add --header, and if it is a title, --skip N"
        return cause

    def _fault(self, number: int, column: int, cause: str) -> ValueError:
        return ValueError(f"row {number}, column {self.names[column]!r}: {cause}")
