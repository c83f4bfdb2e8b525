"""Text as numbered rows, which pandas splits into cells."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

Row = tuple[int, str]  # the number of its first line, and its text
SPACES = " "  # as a separator, any run of spaces and tabs
COMMENTS = ("# ", "#\n")  # how they start
_HEAD_ROWS, _HEAD_CHARACTERS, _FEWEST_HEAD_ROWS = 200, 50_000, 8
_QUOTED = r'"(?:[^"]++|"")*+'
_NUMBER = r'"?[-+\u2212]?[.\d](?:[.,\'\u2019\xa0\u202f ]?\d)*+\.?(?:[eE][-+]?\d+)?"?'
_SPACED_COMMAS = re.compile(r"\s*(\S+\s+)?-?\d+(,\d+)?(\s+-?\d+(,\d+)?([eE][-+]?\d+)?)+\s*")


def first_rows(rows: Iterable[Row]) -> list[Row]:
    """Enough of them to judge the layout by."""
    head, filled, size = list[Row](), 0, 0
    for row in islice(rows, 10 * _HEAD_ROWS):
        head.append(row)
        filled, size = filled + (row[1][0] != "#" and bool(re.search(r"\d", row[1]))), size + len(row[1])
        if filled >= (_HEAD_ROWS if size < _HEAD_CHARACTERS else _FEWEST_HEAD_ROWS):
            break
    return head


def find_separator(lines: Sequence[str], decimal: str | None) -> str:
    """The first that stands beside a number in most of the later lines, which are below any title."""
    lines = [re.sub(r'"[^"]*"', lambda cell: re.sub(r"[,;|\s]", ".", cell[0]), line[:2000]) for line in lines]
    lines = [line for line in lines if not line.startswith(COMMENTS)]
    late = [line for line in lines if re.search(r"\d", line)]
    late = late[len(late) // 2 :]
    # In "1,5 2,5" the commas are decimal marks, and so they are in "1,5" if the user says so.
    only_marks = not any(re.search(r"(?<!\d),|,(?!\d)|,\d+,", line) for line in lines)
    only_marks &= decimal == "comma" or all(map(_SPACED_COMMAS.fullmatch, late))
    for separator in "\t;|" if only_marks else "\t;|,":
        beside = re.compile(rf"^ *{_NUMBER} *[{separator}]|[{separator}] *{_NUMBER} *([{separator}]|$)")
        if 2 * sum(bool(beside.search(line)) for line in late) >= len(late) > 0:
            return separator
    return "," if not only_marks and any(re.search(r"\d,-?\d", line) for line in late) else SPACES


def numbered_rows(lines: Iterable[str], separator: str, first: int) -> Iterator[Row]:
    """Those that are not empty. A quoted cell may hold line breaks."""
    gap, blank = " \t" if separator == SPACES else separator, f'{separator} \t\n"`\xa0\x1a'
    cell = rf'{"" if separator == SPACES else " *+"}(?:{_QUOTED}"[^"{gap}]*+|(?!")[^{gap}]*+)'
    closed = re.compile(rf"{cell}(?:[{gap}]{cell})*+").fullmatch
    source = enumerate(lines, first)
    for number, line in source:
        if '"' in line and not closed(line):
            parts = [line.replace('"', "") if line.startswith(COMMENTS) else line]
            while '"' in parts[0] and (len(parts) == 1 or not parts[-1].count('"') % 2 or not closed("".join(parts))):
                parts.append(next(source, (0, ""))[1])
                if not parts[-1] or len(parts) > 1000:
                    raise ValueError(f"row {number}: a quotation mark is not closed")
            line = "".join(parts)
            # A stray mark that a later one happens to close joins lines that are whole rows themselves.
            joined = most_cells(re.sub(f'{_QUOTED}"', "x", line), separator)
            if parts[1:] and 1 < joined <= min(most_cells(part, separator) for part in (parts[0], parts[-1])):
                raise ValueError(f"row {number}: a quotation mark is not closed before row {number + len(parts) - 1}")
        if line.strip(blank):
            yield number, line


def most_cells(text: str, separator: str) -> int:
    """Exact unless a quoted cell holds the separator."""
    return len(text.split()) if separator == SPACES else text.count(separator) + 1


def split(rows: Sequence[Row], separator: str, width: int, decimal: str | None = None) -> Any:
    """The cells as a frame of text, or with a `decimal` mark, of numbers in each column that holds nothing else.

    Short rows are filled with empty cells.
    """
    import pandas

    # The first line sets the width, and makes every number a float, which keeps the sign of -0. A NUL would end a cell.
    text = "".join([separator.join(["0e0"] * width), "\n", *(text for _, text in rows)])
    try:
        return pandas.read_csv(
            io.BytesIO(text.replace("\0", "\N{SYMBOL FOR NULL}").encode(errors="replace")), header=None,
            sep=r"\s+" if separator == SPACES else separator, dtype=None if decimal else object, decimal=decimal or ".",
            na_filter=False, skipinitialspace=True, skip_blank_lines=False, low_memory=False,
        )[1:]  # fmt: skip
    except pandas.errors.ParserError as error:
        if not (found := re.search(r"line (\d+), saw (\d+)", str(error))):
            raise
        raise ValueError(
            f"row {rows[int(found[1]) - 2][0]}: it has {found[2]} cells, more than the rows above"
        ) from None
