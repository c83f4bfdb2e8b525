"""Users' text in any script. Matplotlib takes each character from the first font of a list that has it."""

from typing import Any

from matplotlib.font_manager import fontManager

from spherenets.io.output import visible

# Of wide coverage, on Linux, Windows and macOS. STIX comes with Matplotlib.
_WIDE = (
    "Noto Sans", "Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Tamil",
    "Noto Sans Thai", "Droid Sans Fallback", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI",
    "Arial Unicode MS", "STIXGeneral",
)  # fmt: skip
_INSTALLED = sorted(set(_WIDE) & set(fontManager.get_font_names()), key=_WIDE.index)  # it complains of each other one


def make_legible(text: Any) -> None:
    """Escape the control characters of a Matplotlib `Text`, and add fonts after its own."""
    text.set(text=visible(text.get_text()), fontfamily=[*text.get_fontfamily(), *_INSTALLED])
