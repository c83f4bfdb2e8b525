"""Whether more Monte Carlo effort would tighten a sweep, and about how long it would take."""

import math

from spherenets._support.threads import thread_count
from spherenets.distances.metrics import WF_2, WF_INF
from spherenets.distances.needs import NEURON
from spherenets.distances.runner import unmet_need
from spherenets.studies.sweeps.rates import Rates, Row
from spherenets.studies.sweeps.sweep import Sweep

_WIDE = 2.0  # upper / lower
_SECONDS = {WF_2: 4.0, WF_INF: 20.0}  # of one width at effort 1, on one core of a typical machine


def effort_advice(sweep: Sweep, rates: Rates, seconds: float) -> str | None:
    """`seconds` is what a width took, without compiling. It changes no result."""
    more = 4 * sweep.effort or 1
    wide = [row.width for row in rates.rows if _may_gain(sweep, row, more)]
    if not wide or sweep.metric not in _SECONDS or not NEURON.holds(sweep.problem(1)):  # the others have a note
        return None
    sampled = any(bound.trust == "statistical" for row in rates.rows for bound in row.bracket.bounds)
    each = 4 * seconds if sampled else more * _SECONDS[sweep.metric] / thread_count()
    return (
        f"More effort should tighten width {', '.join(map(str, wide))}: "
        f"--effort {more:g} takes about {math.ceil(each)} s a width."
    )


def _may_gain(sweep: Sweep, row: Row, effort: float) -> bool:
    bracket = row.bracket
    if bracket.upper <= _WIDE * bracket.lower or bracket.upper_bound.trust == "proved":
        return False
    if bracket.upper_bound.trust == "statistical":
        return True
    problem, skipped = sweep.problem(row.width), dict(bracket.skipped)
    for method in sweep.metric.methods:
        if method.least_effort and unmet_need(method, problem) is None:
            least = method.least_effort(problem, bracket)
            # One that stepped aside though it had the effort was stopped by something else.
            if least <= effort and not (method.name in skipped and least <= sweep.effort):
                return True
    return False
