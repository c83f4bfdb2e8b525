"""Text, numbers and floating tables for LaTeX. Nothing here needs a package, or a font encoding but the default."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from spherenets import __version__
from spherenets.io.output import FORMAT_VERSION

_GREEK = {
    char: "\\" + (str.lower if char.islower() else str.title)(unicodedata.name(char).split()[-1].replace("MDA", "MBDA"))
    for char in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_GREEK |= {"ς": r"\varsigma", "\u03bf": "o"}
_GREEK |= {char: rf"\mathrm{{{twin}}}" for char, twin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)}  # noqa: RUF001
_SIGNS = {"≤": "le", "≥": "ge", "≈": "approx", "\u00d7": "times", "·": "cdot", "±": "pm", "√": "surd", "∞": "infty"}
_NAMED = {
    "\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde", "<": "textless", ">": "textgreater",
    "|": "textbar", "\u2013": "textendash", "—": "textemdash", "\u2018": "textquoteleft", "\u2019": "textquoteright",
    "“": "textquotedblleft", "”": "textquotedblright", "ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o",
    "Ø": "O", "ł": "l", "Ł": "L", "\u0131": "i",
}  # fmt: skip
_CHARACTERS = (
    {char: f"\\{char}" for char in "&%#_{}"}
    | {"$": r"$\$$"}  # in text, it would come from a bitmap font, which journals refuse
    | {char: f"\\{name}{{}}" for char, name in _NAMED.items()}
    | {char: f"$\\{name}$" for char, name in _SIGNS.items()}
    | {char: f"$^{digit}$" for digit, char in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {"\u2212": "$-$", "`": r"\`{}"}
)
_ABOVE = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c", "`'^~=u.\"rHv", strict=True))
_BELOW = {"\u0323": "d", "\u0326": "c", "\u0327": "c", "\u0328": "c"}  # the cedilla is the default fonts' only hook
_STACKED = {"\u0300": "grave", "\u0301": "acute", "\u0303": "tilde"}  # text accents do not stack
_CHOICE = r"\spherenetschar"
# The packages for Chinese, Japanese and Korean change to a font of their own, so the current one cannot be asked.
_DEFINITION = rf"""% XeLaTeX and LuaLaTeX set the first argument if the font has it. pdfLaTeX sets the second.
\providecommand{{{_CHOICE}}}[2]{{\ifnum0\ifdefined\Umathchar\iffontchar\font`#1 1\fi
\ifdefined\setCJKmainfont1\fi\ifdefined\ltjsetparameter1\fi\fi>0 #1\else#2\fi}}
"""
_LONG_WORD = 30  # characters; a longer word may break anywhere
_PAGE_LINES, _LINE_CHARACTERS = 42, 75  # what one float can hold on a page of the article class
_MOST_WAITING = 12  # floats; old versions of LaTeX hold only 18


@dataclass(frozen=True)
class Table:
    """Every field is LaTeX already. `columns` is tabular's argument, and `notes` go under the table."""

    caption: str
    label: str
    columns: str
    header: str
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]


def escape(text: str) -> str:
    """`text` as it reads. A character that neither the engine nor the font can set appears as its code point."""
    words = unicodedata.normalize("NFC", text).split()
    joined = " ".join((r"\hspace{0pt}" * (len(word) > _LONG_WORD)).join(map(_character, word)) for word in words)
    return joined.replace("--", "-{}-").replace("--", "-{}-")  # twice, for a run of three


def _character(char: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", char))
    if char in _CHARACTERS:
        return _CHARACTERS[char]
    if base in _GREEK and marks in ([], ["\u0301"]):
        return _as_it_is(char, f"$\\acute{{{_GREEK[base]}}}$" if marks else f"${_GREEK[base]}$")
    if not (base.isascii() and base.isprintable() and (base.isalpha() or not marks)):
        if (plain := unicodedata.normalize("NFKC", char)) != char:
            return escape(plain)
        code_point = rf"[U+{ord(char):04X}]\hspace{{0pt}}"
        return _as_it_is(char, code_point) if char.isprintable() else code_point
    text = f"\\{base}" if base in "ij" and _ABOVE.keys() & marks else base
    for mark in marks:
        if mark in _STACKED and mark != marks[0] and marks[0] in _ABOVE:
            text = rf"$\{_STACKED[mark]}{{\mbox{{{text}}}}}$"
        elif accent := (_ABOVE | _BELOW).get(mark):
            text = f"\\{accent}{{{text}}}"
    return text if len(marks) < 2 and {*marks} <= {*_ABOVE, "\u0323", "\u0327"} else _as_it_is(char, text)


def _as_it_is(char: str, otherwise: str) -> str:
    """It expands fully, so a list of tables needs no definition."""
    return f"{_CHOICE}{{{char}}}{{{otherwise}}}"


def with_definitions(text: str) -> str:
    """LaTeX that holds escaped text, after the macro that it may need."""
    return _DEFINITION * (_CHOICE in text) + text


def number(text: str) -> str:
    """A number that is already rounded, such as "8.4e-05" or "inf", in math mode."""
    value = Decimal(text)
    if value.is_infinite():
        return r"$\infty$"
    power = value.adjusted()
    if not value or -3 <= power < 4:
        return f"${value:f}$"
    return rf"${value.scaleb(-power).normalize():f}\times10^{{{power}}}$"


def document(tables: Iterable[Table]) -> str:
    """Floats to \\input, each with a label of its own. A table too long for a page continues in another float."""
    blocks = [f"% spherenets {__version__}, format {FORMAT_VERSION}. No package is needed.\n"]
    seen = Counter[str]()
    for count, page in enumerate(page for table in tables for page in _pages(table)):
        seen[page.label] += 1
        label = page.label + f"-{seen[page.label]}" * (seen[page.label] > 1)
        blocks += ["\\clearpage\n"] * (count > 0 and count % _MOST_WAITING == 0)
        blocks.append(_float(replace(page, label=label)))
    blocks[0] += _DEFINITION * any(_CHOICE in block for block in blocks)
    return "\n".join(blocks)


def _pages(table: Table) -> Iterator[Table]:
    caption, rows, notes = table.caption, list(table.rows), list(table.notes)
    while rows or notes:
        room = max(_PAGE_LINES - _lines(caption), 1)
        shown, rows, under = rows[:room], rows[room:], list[str]()
        room -= len(shown)
        while notes and not rows and (_lines(notes[0]) <= room or not (shown or under)):
            room -= _lines(notes[0])
            under.append(notes.pop(0))
        yield replace(table, caption=caption, rows=shown, notes=under)
        caption = "The previous table, continued."


def _lines(text: str) -> int:
    return math.ceil(len(text) / _LINE_CHARACTERS)


def _float(table: Table) -> str:
    lines = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{table.caption}}}", rf"\label{{{table.label}}}"]
    lines.append(r"\smallskip\small")
    if table.rows:
        lines += [rf"\begin{{tabular}}{{{table.columns}}}", r"\hline", rf"{table.header} \\", r"\hline"]
        lines += [r"\noalign{\smallskip}", *(" & ".join(row) + r" \\" for row in table.rows)]
        lines += [r"\hline", r"\end{tabular}"]
    if table.notes:
        lines += [r"\par\smallskip\footnotesize\raggedright", *(rf"{note}\par" for note in table.notes)]
    return "\n".join([*lines, r"\end{table}", ""])
