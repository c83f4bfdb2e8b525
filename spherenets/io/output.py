"""Results as text tables and as the contents of files."""

import csv
import io
import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from spherenets import __version__

FORMAT_VERSION = 2
PARTIAL = ", partial: the run did not finish"  # ends a title
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # the last reorder the line


def visible(text: str) -> str:
    """With the characters that a terminal would obey written as escapes, such as \\x1b. Line breaks stay."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def text_table(columns: Mapping[str, Sequence[str]], left: Collection[str] = ()) -> str:
    """Aligned columns, without those that are empty."""
    padded = []
    for name, cells in columns.items():
        if any(cells):
            size = max(map(len, shown := list(map(visible, [name, *cells]))))
            padded.append([cell.ljust(size) if name in left else cell.rjust(size) for cell in shown])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def number_table(rows: Sequence[Mapping[str, float]], most: int) -> str:
    """At most `most` evenly spaced rows."""
    shown = rows[:: -(-len(rows) // most)]
    table = text_table({" ".join(name.split()): [_rounded(row[name]) for row in shown] for name in rows[0]})
    return table + (
        f"\n({len(shown)} of {len(rows)} rows; --json or --out gives all)" if len(shown) < len(rows) else ""
    )


def _rounded(value: float | None) -> str:
    return "" if value is None else f"{value:.5g}"


def header(kind: str, version: int) -> dict[str, Any]:
    """How every stored document starts: its kind, its format, and the release that wrote it."""
    return {"format": f"spherenets.{kind}", "format_version": version, "spherenets": __version__}


def check_format(path: Path, version: int, known: int) -> None:
    if version > known:
        raise ValueError(f"{path} has the newer format {version}, and this release reads {known}; upgrade spherenets")


def json_text(kind: str, body: Mapping[str, Any]) -> str:
    return json.dumps(header(kind, FORMAT_VERSION) | dict(body), indent=2, allow_nan=False) + "\n"


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """The scalar fields of `rows`, and the format version. Text that a spreadsheet would run gets an apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")) else cell

    names = list(dict.fromkeys(name for row in rows for name, cell in row.items() if not isinstance(cell, list | dict)))
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow([*map(inert, names), "format_version"])
    writer.writerows([*(inert(row.get(name)) for name in names), FORMAT_VERSION] for row in rows)
    return buffer.getvalue()


def figure_bytes(figure: Any, kind: str, dpi: int = 200) -> bytes:
    import matplotlib

    buffer = io.BytesIO()
    metadata = {"Keywords": f"spherenets {__version__}", **({"CreationDate": None} if kind == "pdf" else {})}
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        figure.savefig(buffer, format=kind, dpi=dpi, metadata=metadata)
    return buffer.getvalue()


def flat_rows(body: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A document's rows, each with the settings that say what it is of, and whether the run finished."""
    shared = {name: body[name] for name in ("activation", "dim", "readout", "metric") if name in body}
    last = {"complete": body["complete"]} if "complete" in body else {}
    return [shared | row | last for row in body["rows"]]
