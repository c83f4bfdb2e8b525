"""Whether more Monte Carlo effort would tighten a sweep, and about how long it would take."""

import math
from typing import TYPE_CHECKING

import numba

if TYPE_CHECKING:
    from spherenets.studies.sweeps.rates import Rates, Row, Sweep

_WIDE = 2.0  # upper / lower
_SECONDS = 4.0  # of one width at effort 1, on one core of a typical machine


def effort_advice(sweep: "Sweep", rates: "Rates", seconds: float) -> str | None:
    """`seconds` is what the sweep took. It changes no result."""
    effort = rates.settings["effort"]
    more = 4 * effort or 1
    wide = [row.width for row in rates.rows if _may_gain(sweep, row, more)]
    if not wide:
        return None
    sampled = any(bound.trust == "statistical" for row in rates.rows for bound in row.bracket.bounds)
    each = 4 * seconds / len(rates.rows) if sampled else more * _SECONDS / numba.get_num_threads()
    return (
        f"More effort should tighten width {', '.join(map(str, wide))}: "
        f"--effort {more:g} takes about {math.ceil(each)} s a width."
    )


def _may_gain(sweep: "Sweep", row: "Row", effort: float) -> bool:
    bracket = row.bracket
    if bracket.upper <= _WIDE * bracket.lower or bracket.upper_bound.trust == "proved":
        return False
    if bracket.upper_bound.trust == "statistical":
        return True
    if any("Monte Carlo steps aside" in note for note in bracket.notes):
        return False
    return sweep.effort_needed(row) <= effort
