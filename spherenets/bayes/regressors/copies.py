"""Which rows of a table are copies of others. Counted as measurements, copies would say that there is no noise."""

import numpy as np

from spherenets._support.types import Array

_SIX_DIGITS = 5e-6  # the relative error of text with six digits, which exceeds single precision's
_ROUNDED, _UNSEEN = 2e-3, 1e-4  # as shares of a column's spread; the second is the least noise that a model allows
_LIKELY = 1 / 8  # expected ties, from which on a tie counts as a measurement
_MANY = 20  # so many counts share no factor by chance


def originals(x: Array, y: Array) -> Array:
    """For each row, the index of the earlier row that it copies, or its own.

    Rows that agree up to rounding in the inputs and the target are copies, unless chance explains the tie.
    """
    place = _labels(np.column_stack([_column_labels(column) for column in x.T]))
    y = y / max(np.abs(y).max(), 1e-300)
    # Inputs that differ in their last digits show that a row was rounded. Equal ones may be a precise replicate's.
    rounded = np.bincount(place, np.any(x != x[_firsts(place)][place], axis=1)) > 0
    tolerances = np.where(rounded[place], _tolerance(y, _ROUNDED), _tolerance(y, _UNSEEN))
    order, kind = np.lexsort([y, place]), np.empty(len(y), dtype=int)
    fresh = (np.diff(place[order]) > 0) | (np.diff(y[order]) > tolerances[order][1:])
    kind[order] = np.append(0, np.cumsum(fresh))

    first, counts = _firsts(kind), np.bincount(kind)
    writings = np.gcd.reduce(counts) if len(counts) >= _MANY else 1
    measured = np.where(_expected_ties(place[first], y[first], counts) >= _LIKELY, counts // writings, 1)
    by_kind, starts = np.argsort(kind, kind="stable"), np.cumsum(counts) - counts
    found, sorted_kinds = np.empty_like(kind), kind[by_kind]
    found[by_kind] = by_kind[starts[sorted_kinds] + (np.arange(len(y)) - starts[sorted_kinds]) % measured[sorted_kinds]]
    return found


def _expected_ties(place: Array, y: Array, counts: Array) -> Array:
    """Roughly how many replicates of each distinct row would have its target by chance. Rows come in sorted order.

    Replicates tie if the target moves in coarse steps, or has a common value such as zero. That needs replicates, so
    the chance is weighted by the share of repeated inputs whose targets differ.
    """
    targets, repeated = np.bincount(place), np.bincount(place, counts) > 1
    if targets.max() == 1:
        return np.zeros(len(y))
    values, which, uses = np.unique(y, return_inverse=True, return_counts=True)
    step, gap = np.diff(values).min(), np.diff(y)[np.diff(place) == 0].mean()
    chance = np.maximum(step / (2 * gap - step), (uses[which] - 1) / max(len(targets) - 1, 1))
    return np.mean(targets[repeated] > 1) * chance * targets[place]


def _tolerance(values: Array, share: float) -> float:
    """What rounding may have moved a value by. It stays far below the usual gap between two distinct values."""
    distinct = np.unique(values)
    low, high = np.quantile(distinct, [0.25, 0.75])
    digits = _SIX_DIGITS * max(abs(low), abs(high))
    return float(min(max(share * (high - low), digits), (high - low) / (4 * len(distinct))))


def _column_labels(column: Array) -> Array:
    """Equal for values that agree up to rounding."""
    values, which = np.unique(column / max(np.abs(column).max(), 1e-300), return_inverse=True)
    tolerance = _SIX_DIGITS if len(values) == 2 else _tolerance(values, _ROUNDED)  # a constant, and its rounded copy
    return np.append(0, np.cumsum(np.diff(values) > tolerance))[which]


def _labels(rows: Array) -> Array:
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


def _firsts(labels: Array) -> Array:
    return np.unique(labels, return_index=True)[1]
