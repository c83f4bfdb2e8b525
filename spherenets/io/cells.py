"""What a cell of a text table may hold."""

import math
import re
from collections.abc import Iterable

import numpy as np

from spherenets._support.types import Array

MARKS = {"point": ".", "comma": ","}
_TRUTH = {"true": 1.0, "false": 0.0}
_THOUSANDS = {
    name: re.compile(rf"[-+\u2212]?[1-9]\d{{0,2}}([{other}' \u2019\xa0\u202f]\d{{3}})+([{mark}]\d*)?")
    for name, mark, other in (("point", ".", ","), ("comma", ",", "."))
}
# A number with a sign such as < or %, and what R, pandas, SAS, Julia, databases and spreadsheets write for none
_NO_NAME = re.compile(
    r"[^\w\s]{0,2} ?\d+([.,]\d+)? ?[^\w\s]{0,2}|#[^\sa-z]+[!?]|#N/?[A-Z]|#{3,}|[-?.\u2013\u2014]|--|"
    r"(?i:[-+]?(nan|inf|infinity)|na|nat|n/a|n\.a\.|<na>|null|none|nil|missing|undefined|\\n|err:\d+|true|false)"
)
SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?|sum|summe|gesamt|all|mean|average|avg|median|mittelwert|moyenne|minimum|maximum|count"
    r"|variance|std|std?\.? ?(dev|err)\w*|standard (deviation|error))( \(.*\))?[.:]?"
)
MAYBE_SUMMARY = re.compile(SUMMARY.pattern + r"|(s\.?[de]|sem|min|max|n|var|cv|range)[.:]?")  # SD is a state too


def _value(cell: str, mark: str, grouped: bool) -> float:
    if grouped and _THOUSANDS[mark].fullmatch(cell.strip()):
        cell = re.sub(rf"[^-\u2212\d{MARKS[mark]}]", "", cell)
    if mark == "comma":
        cell = cell.replace(".", "_").replace(",", ".")
    try:
        return math.nan if "_" in cell else float(cell.replace("\N{MINUS SIGN}", "-"))  # Python would read 1_2 as 12
    except ValueError:
        return _TRUTH.get(cell.strip().lower(), math.nan)


def values(cells: Iterable[object], mark: str, grouped: bool) -> Array:
    """With that decimal `mark`, and NaN for what is no number. `grouped` numbers may mark thousands."""
    return np.array([_value(str(cell), mark, grouped) for cell in cells])


def marks_of(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number."""
    return [mark for mark in MARKS if math.isfinite(_value(cell, mark, True))]


def kind(cell: str) -> str:
    """One letter: n for a number, w for a word, m for what else may stand among numbers, and a space for nothing."""
    if cell.isdecimal() or (cell.lower() not in _TRUTH and marks_of(cell)):
        return "n"
    return " " if not cell else "m" if _NO_NAME.fullmatch(cell) else "w"
