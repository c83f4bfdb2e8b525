"""Users' text in any script: installed fonts stand in where Matplotlib's own lacks a character."""

from functools import cache
from typing import Any

from matplotlib import font_manager

from spherenets.io.output import visible

_EXPLANATION = "\n[U+..]: Matplotlib knows no font with this character"


def make_legible(text: Any) -> None:
    """Give a Matplotlib `Text` the fonts that it needs. A character that none has appears as its code point."""
    text.set_text(visible(text.get_text()))
    if text.get_text().isascii():
        return
    own = _characters(font_manager.findfont(text.get_fontproperties()))
    families = {char: _family_with(char) for char in text.get_text() if ord(char) not in own and char != "\n"}
    text.set_fontfamily([*text.get_fontfamily(), *dict.fromkeys(filter(None, families.values()))])
    if lacking := {ord(char): f"[U+{ord(char):04X}]" for char, family in families.items() if family is None}:
        text.set_text(text.get_text().translate(lacking))
        figure = text.get_figure()
        for title in figure.texts[:1]:
            title.set_text(title.get_text().removesuffix(_EXPLANATION) + _EXPLANATION)


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())


@cache
def _family_with(char: str) -> str | None:
    """Sans-serif families come first, as Matplotlib's own is one. Last Resort has a box for every character."""
    upright = {font.name for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400)}
    for name in sorted(upright, key=lambda name: ("Sans" not in name, name)):
        if "lastresort" not in name.replace(" ", "").lower():
            path = font_manager.findfont(font_manager.FontProperties(family=[name]))
            if font_manager.get_font(path).get_char_index(ord(char)):
                return name
    return None
