"""Which of a table's first rows are titles, names and data. Where that is open, a ValueError names the flag.

The data begin at the first row with no word in a column of numbers. The header is the nearest row above that has a
name for each column, or for each but the first. The rest are titles.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from spherenets.io import cells
from spherenets.io.rows import COMMENTS, SPACES, Row

_MANY_NAMES = 10  # a first row that counts 0, 1, 2, .. further than this is no data
_EITHER = "add --header or --no-header"
SKIP = "delete what is no part of the table, or add --skip"


class Line:
    """A row with its cells, and a letter for the kind of each."""

    def __init__(self, row: Row, found: Sequence[str]) -> None:
        (self.number, self.text), found = row, [cell.strip() for cell in found]
        self.kinds = "".join(map(cells.kind, found)).rstrip()
        self.cells = found[: len(self.kinds)]
        self.numbers = [cell for cell, kind in zip(self.cells, self.kinds, strict=True) if kind == "n"]
        self.blanks = len(self.kinds) - len(self.kinds.lstrip())
        self.is_comment = self.text.startswith(COMMENTS) or (self.text[0] == "#" and self.kinds[0] == "w")


class Layout:
    """`header` is what the user has said, if anything. A row with all the `expected` names is a header too."""

    def __init__(self, lines: list[Line], separator: str, header: bool | None, expected: Collection[str]) -> None:
        if not (filled := [line for line in lines if line.numbers and not line.is_comment]):
            raise ValueError("it holds no rows of numbers as text")
        self._separator, self._said, self.notes = separator, header, list[str]()
        self._width = width = max(Counter(len(x.cells) for x in filled).items(), key=lambda entry: entry[::-1])[0]
        late = [line for line in filled if len(line.cells) == width]
        late = late[len(late) // 2 :]  # these are below any title
        self._numeric = [i for i in range(width) if 2 * sum(line.kinds[i] in "nm" for line in late) >= len(late)]
        data = (x for x in lines if len(x.cells) > max(self._numeric, default=0) and not self._words(x))
        top = lines.index(next((line for line in data if not line.is_comment), late[0]))
        body = _below(lines, top)
        self.header, self.names = (None, [""] * width) if header is False else self._find(lines[:top], body, expected)
        faulty = (i for i, line in enumerate(lines[:top]) if not self._is_title(line))  # data, refused when read
        top = lines.index(self.header) + 1 if self.header else next(faulty, top)
        self.above, self.body = lines[:top], _below(lines, top)
        if not self.body:
            raise ValueError("it holds no rows of numbers below its header")
        self._refuse_a_table_above()
        # The leading columns that hold row names, or nothing
        self.labels = next((i for i, name in enumerate(self.names) if name), min(x.blanks for x in self.body))
        if not self.header and _has_quoted_labels(body) and all(line.cells[0].isdigit() for line in body):
            self.labels, self.notes = 1, ["the quoted first column is read as R's row names, and is left out"]
        elif self.labels > 1 and any(line.blanks < self.labels - 1 for line in body):
            self.notes.append(f"the first {self.labels} columns have no names, and are left out as an index")
        repeated = len({*self.names} - {""}) < sum(map(bool, self.names))
        if repeated and not header and all(map(str.isdigit, body[0].numbers)):  # as pandas saves two levels of names
            raise ValueError(f"row {body[0].number} may hold more names, since those above repeat; if not, --header")

    def _words(self, line: Line) -> int:
        """In the columns of numbers."""
        return sum(line.kinds[i : i + 1] == "w" for i in self._numeric)

    def _is_title(self, line: Line) -> bool:
        return line.is_comment or (len(line.cells) != self._width and bool(self._words(line) or not line.numbers))

    def _names(self, line: Line) -> list[str]:
        """Those that a row above the data would give. NumPy writes "# " before them, but "# of" begins a name."""
        few = len(line.numbers) < min(2, self._words(line)) if line.numbers else "w" in line.kinds
        if not (few or _counts(line.numbers) or (self._said and not line.is_comment)):
            return []
        if not line.is_comment:
            return line.cells
        bare = re.sub(r"^#+ *+(?!of )", "", line.text.strip() if self._separator == SPACES else line.cells[0])
        if ":" in line.text or self._separator != SPACES:
            return [] if ":" in line.text else [bare, *line.cells[1:]]
        return re.split(r"\s*,\s*" if "," in bare else r"(?<!#)(?<!# of)\s+", bare)

    def _find(self, above: list[Line], body: list[Line], expected: Collection[str]) -> tuple[Line | None, list[str]]:
        named, width, spaced = [(x, self._names(x)) for x in above], self._width, self._separator == SPACES
        if spaced and named and len(named[-1][1]) >= width and _is_indented(above[-1], body):
            raise ValueError(f"row {above[-1].number} has more names than columns; quote a name that has a space")
        wide = [(x, own) for x, own in named if len(own) == width or (len(own) > width and not spaced)]
        plain = [entry for entry in wide if not entry[0].is_comment]
        for (upper, _), (lower, _) in zip(plain[-2:-1], plain[-1:], strict=False):
            if (row := upper.number) + 1 == lower.number and (", " in lower.text or ", " not in upper.text):
                raise ValueError(f"rows {row} and {row + 1} may each be the header; {SKIP} {row}")
        if wide:
            return (plain or wide)[-1]
        for line, own in named[::-1]:
            if own and len(own) == width - 1 and not line.is_comment and self._has_row_names(line, body):
                return line, ["", *own]
        if self._said or (body[1:] and self._is_header(body[0], body[1:], expected)):
            return body[0], body[0].cells
        return None, [""] * width

    def _has_row_names(self, row: Line, body: list[Line]) -> bool:
        """R's write.table and pandas' to_string leave the header one name short. A title may be that long too."""
        labels = [line.cells[0] for line in body]
        if self._said or _has_quoted_labels(body) or 0 not in self._numeric or _is_indented(row, body):
            return True
        if row.number + 1 < body[0].number or not all(map(str.isdigit, labels)) or len({*labels}) < len(labels):
            return False
        if not ((_counts(labels) or _counts(labels, 1)) and (self._separator.isspace() or self._width > 2)):
            raise ValueError(f"row {row.number} may be a title, or name all columns but the first; {_EITHER}")
        self.notes.append(f"row {row.number} is read as a header above row names; if not, --no-header")
        return True

    def _is_header(self, first: Line, rest: list[Line], expected: Collection[str]) -> bool:
        """Whether a first row of numbers names the columns. R quotes names and no numbers, and pandas counts from 0."""
        quoted = [line.text.count('"') >= 2 * len(line.cells) for line in (first, *rest)]
        if quoted[0] and not any(quoted[1:]) and (self._separator != "," or "," not in "".join(first.cells)):
            return True
        counts = _counts(first.numbers)
        if (expected and {*expected} <= {*first.cells}) or (counts and all(x.blanks < first.blanks for x in rest)):
            return True
        below = {(i, line.cells[i]) for line in rest for i in self._numeric if line.kinds[i : i + 1] == "n"}
        decimals = {(i, cell) for i, cell in below if not cell.lstrip("-").isdigit()}
        counts &= not dict(decimals).keys() & dict(below - decimals).keys()  # pandas writes a column in one way
        if counts and (self._width > _MANY_NAMES or any(re.search(r"[.,](\d{6}|0$)", cell) for _, cell in decimals)):
            self.notes.append(f"row {first.number} is read as pandas' default names; if not, --no-header")
            return True
        whole = r"[1-9]\d*" if rest[2:] and below == decimals else r"(19|20)\d\d"  # above decimals alone, or years
        if counts or 1 < len(first.numbers) == len({cell for cell in first.numbers if re.fullmatch(whole, cell)}):
            raise ValueError(f"row {first.number} may be names or data; {_EITHER}")
        return False

    def _refuse_a_table_above(self) -> None:
        titles = [x for x in self.above if x.numbers and x is not self.header and not re.search(r"^#|\D[:=]", x.text)]
        places = Counter(i for line in titles for i, kind in enumerate(line.kinds) if kind == "n")
        if titles and (max(places.values()) > 1 or any(len(x.numbers) > x.kinds.count("w") for x in titles)):
            start = (self.header or self.body[0]).number
            raise ValueError(f"row {titles[0].number} has numbers above the table in row {start}; {SKIP} {start - 1}")


def _below(lines: list[Line], top: int) -> list[Line]:
    return [line for line in lines[top:] if not line.text.startswith(COMMENTS)]


def _has_quoted_labels(body: list[Line]) -> bool:
    """R quotes row names and no numbers. A spreadsheet quotes a number for its decimal comma."""
    bare = any(re.search(r"\d", re.sub(r'"[^"]*"', "", line.text)) for line in body)
    return bare and all(re.match(r'"(?!-?[\d.]+,[\d.]+")', line.text) for line in body)


def _is_indented(row: Line, body: list[Line]) -> bool:
    """Whether it leaves blank the place above a first column of whole numbers, which starts at the margin."""
    return all(re.match(r"\d+ ", x.text) and row.text.startswith(" " * (len(x.cells[0]) + 1)) for x in body)


def _counts(column: list[str], first: int = 0) -> bool:
    return bool(column) and column == [str(first + i) for i in range(len(column))]
