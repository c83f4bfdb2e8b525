"""Argument checks. Each raises a ValueError that names the argument and the cause."""

import bisect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MEMORY_LIMIT = 2 * 2**30  # bytes that one request may hold
_MOST_AXES = 64  # as in NumPy


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 != 0:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    number = int(math.floor(value))  # noqa: RUF046  (a NumPy integer floors to itself)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:,}, not {number:,}")
    return number


def as_generator(rng: Any, name: str = "rng") -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must be a whole number that is not negative, a NumPy Generator or SeedSequence, or None, "
            f"not {rng!r}"
        ) from None


def unmasked(name: str, value: Any) -> Any:
    """`value`, unless it has masked entries: a conversion would drop the mask, and keep what lies under it."""
    parts = [value]
    for _ in range(_MOST_AXES):
        if any(np.ma.is_masked(part) for part in parts if isinstance(part, np.ma.MaskedArray)):
            raise ValueError(f"{name} has masked entries; fill them, or leave them out")
        lists = [part for part in parts if isinstance(part, list | tuple) and not _all_numbers(part)]
        if not (parts := [entry for part in {id(part): part for part in lists}.values() for entry in part]):
            break
    return value


def _all_numbers(entries: list[Any] | tuple[Any, ...]) -> bool:
    return set(map(type, entries)) <= {int, float}


def finite_array(name: str, value: Any, axes: str) -> Array:
    """A contiguous float64 array with one dimension for each comma-separated name in `axes`, or any for "..."."""
    unmasked(name, value)
    try:
        if np.iscomplexobj(value):
            raise ValueError("it is complex")
        array = np.asarray(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if array.ndim != axes.count(",") + 1 and not (axes.startswith("...") and array.ndim >= axes.count(",")):
        raise ValueError(f"{name} must have shape ({axes}), not {array.shape}")
    if not np.isfinite(array).all():
        index = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise ValueError(f"{name} holds {'NaN' if np.isnan(array[index]) else 'an infinity'} at index {index}")
    return array


def reserve(what: str, doubles: float, advice: Callable[[], str] | None = None) -> None:
    """Refuse a request for more than MEMORY_LIMIT, before anything is allocated."""
    if 8 * doubles > MEMORY_LIMIT:
        size = f"{8 * doubles / 2**30:,.1f} GiB" if doubles < 1e18 else "billions of GiB"
        message = f"{what} would take {size}, past the memory limit of {MEMORY_LIMIT / 2**30:g} GiB"
        raise ValueError(f"{message}; {advice()}" if advice else message)


def largest_fitting(name: str, asked: int, doubles: Callable[[int], float]) -> str:
    """Advice for `reserve`: the largest value of an argument, below the one asked for, whose `doubles` fit."""
    fitting = bisect.bisect_right(range(asked), MEMORY_LIMIT / 8, key=doubles) - 1
    return f"{name} {fitting:,} would fit" if fitting >= 0 else f"no {name} would fit"
