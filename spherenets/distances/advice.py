"""What would narrow a bracket that samples whole networks."""

from typing import Any

from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import MAX_EFFORT
from spherenets.distances.method import Metric, Problem
from spherenets.distances.runner import unmet_need

_WIDE = 3.0  # upper / lower
_FEW_ROWS = 3
_LOW_EFFORT = 0.1  # below it, margins of error make much of the gap
_WIDTH_PER_ROW = 25  # with more neurons than this to a row, the entropy bound clips few draws


def to_narrow(
    problem: Problem[Any], metric: Metric, bracket: Bracket, effort: float, asked: float | None
) -> str | None:
    """More effort helps only a method that it starts or sharpens. The others are limited by the rows."""
    sampling = [m for m in metric.methods if m.trust == "statistical" and unmet_need(m, problem) is None]
    if bracket.upper <= _WIDE * bracket.lower or not sampling:
        return None
    sharpens = any(method.sharpens and method.name == bracket.upper_bound.method for method in sampling)
    one_sided = not bracket.lower or bracket.upper_bound.trust != "statistical"
    more = 1 if not effort else asked if asked and one_sided else 4 * effort if sharpens else None
    if more:
        return f"The bracket is wide. An effort of {more:g} would narrow it." if more <= MAX_EFFORT else None
    rows = problem.domain.count
    fewer = max(min(rows // 4, min(problem.network.hidden_widths, default=0) // _WIDTH_PER_ROW), _FEW_ROWS)
    if rows < 2 * fewer or not problem.network.hidden_widths or not bracket.lower:
        sampled_lower = bracket.lower > 0 and bracket.lower_bound.trust == "statistical"
        has_margins = rows and effort < _LOW_EFFORT and (sampled_lower or bracket.upper_bound.trust == "statistical")
        return "The bracket is wide. An effort of 1 would narrow it." if has_margins else None
    return f"The bracket is wide because the rows are many beside the width. On {fewer} rows it would be narrower."
