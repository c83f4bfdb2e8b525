"""Lower bounds on disjoint sets of degrees add, so each degree goes to the method that makes the most of it."""

import math
from typing import NamedTuple

import numpy as np

from spherenets.distances.method import Finding

_NAMED_SHARE = 1e-3  # a method that gives less of the square is left out of the bound's name


class Share(NamedTuple):
    """What the degrees first..last add to a squared lower bound."""

    first: int
    last: int
    square: float
    method: str


def best_disjoint(shares: list[Share]) -> list[Share]:
    """Shares on disjoint degrees, with the largest sum."""
    ends, totals, chosen = [-1], [0.0], list[list[Share]]([[]])
    for share in sorted(shares, key=lambda share: share.last):
        before = int(np.searchsorted(ends, share.first)) - 1 if share.first <= ends[-1] else len(ends) - 1
        if totals[before] + share.square > totals[-1]:
            ends.append(share.last)
            totals.append(totals[before] + share.square)
            chosen.append([*chosen[before], share])
    return chosen[-1]


def best_sum(shares: list[Share], *besides: Share) -> Finding:
    """The bound from `best_disjoint`, named for the methods that gave it, in the order of `shares`.

    `besides` are added whatever their degrees.
    """
    chosen = [*besides, *best_disjoint(shares)]
    methods = list(dict.fromkeys(share.method for share in (*besides, *shares)))
    totals = {method: sum(share.square for share in chosen if share.method == method) for method in methods}
    square = sum(share.square for share in chosen)
    named = [method for method in methods if totals[method] > _NAMED_SHARE * square]
    return Finding(math.sqrt(square), " + ".join(named or methods[:1]))
