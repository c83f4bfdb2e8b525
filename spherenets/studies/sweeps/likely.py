"""The width at which the estimate meets an error. A search starts there, and nothing that it shows rests on it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from spherenets.distances.estimate.public import estimate_if_any
from spherenets.distances.estimate.result import Estimate, are_near
from spherenets.distances.points import limit
from spherenets.studies.sweeps.sweep import Sweep

_ROUNDS = 3  # of estimates, where one does not serve for every width


class Guess(NamedTuple):
    """`estimate` is at the width that is `likely`, if there is one. `at` gives it at any width that is searched."""

    likely: int | None = None
    estimate: Estimate | None = None
    at: Callable[[int], Estimate | None] = lambda width: None


def guess_width(sweep: Sweep, error: float, widest: int, stream: Callable[[str], np.random.Generator]) -> Guess:
    """No network is drawn beyond the `widest`."""

    @cache
    def drawn_at(width: int) -> Estimate | None:
        return estimate_if_any(sweep.metric, sweep.problem(width), sweep.effort, stream(f"estimate at {width}"))

    if (found := drawn_at(sweep.widths[0])) is None:
        return Guess()
    # Layers are drawn at a width that suits the estimate. Other networks are drawn as they are, higher orders and all.
    serves = limit.has_layers(sweep.problem(found.width)) and not found.limit_moves
    for _ in range(0 if serves else _ROUNDS - 1):
        width = sweep.network.nearest_width(min(found.crossing(error) or widest, widest))
        if are_near(width, found.width):
            break
        found = drawn_at(width) or found
    likely, last = found.crossing(error), found

    def at(width: int) -> Estimate | None:
        if not last.limit_moves or are_near(width, last.width):
            return last.at_width(width)
        return drawn_at(width) if width <= widest else None

    return Guess(likely, found.at_width(likely or found.width), at)
