"""Tails are known through norms |Y|_p, held as an array with an entry for each of the `ORDERS`."""

import numpy as np

from spherenets._support.types import Array

ORDERS = np.arange(1, 65)  # Markov's inequality needs them this high at 11 standard deviations
UNKNOWN = np.full(len(ORDERS), np.inf)


def mean_on(norms: Array, chance: float) -> float:
    """At least E[|Y|; B], for a Y with those norms and every event B of at most that probability (Holder)."""
    with np.errstate(over="ignore"):
        return float(np.min(norms * max(chance, 1e-300) ** (1 - 1 / ORDERS)))


def square_norms(order: float, moment: float) -> Array:
    """Norms of a mean of squares Y^2, from E |Y|^order <= moment, or from |Y| <= moment for an infinite order."""
    return np.where(order >= 2 * ORDERS, moment ** (2 / order if order < np.inf else 2), np.inf)
