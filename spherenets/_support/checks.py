"""Checks of real numbers and of words. Those of whole numbers, arrays and memory are in `tensors.checks`."""

import difflib
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any


def real_number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    number = float(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least:g}, not {number:g}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:g}, not {number:g}")
    return number


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f"did you mean {spellings[close[0]]!r}?" if close else "choose from " + ", ".join(spellings.values())


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    word = str(value).strip().lower()
    if word not in options:
        raise ValueError(f"unknown {name} {value!r}; {suggestion(word, options)}")
    return word
