"""What would narrow a bracket: a note on one bracket, or a line on those of several widths. It changes no result."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from spherenets._support.threads import thread_count
from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import MAX_EFFORT
from spherenets.distances.l2.spectra import bounds as spectra
from spherenets.distances.method import Method, Metric, Problem
from spherenets.distances.needs import NEURON
from spherenets.distances.runner import unmet_need

_WIDE, _WIDE_FOR_A_NEURON = 3.0, 2.0  # upper / lower
_SECONDS = {"wf2": 4.0, "wfinf": 7.0}  # of one width at effort 1, on one core of a typical machine
_FEW_ROWS = 3
_LOW_EFFORT = 0.1  # below it, margins of error make much of the gap
_WIDTH_PER_ROW = 25  # with more neurons than this to a row, the entropy bound clips few draws


def is_advice(note: str) -> bool:
    return bool(re.search("would (narrow|be narrower)", note))


def to_narrow(
    problem: Problem[Any], metric: Metric, bracket: Bracket, effort: float, asked: float | None
) -> str | None:
    """Where whole networks are sampled. Effort helps a method that it starts or sharpens; the rows limit the rest."""
    sampling = [m for m in metric.methods if m.trust == "statistical" and unmet_need(m, problem) is None]
    if bracket.upper <= _WIDE * bracket.lower or not sampling:
        return None
    sharpens = any(method.sharpens and method.name == bracket.upper_bound.method for method in sampling)
    one_sided = not bracket.lower or bracket.upper_bound.trust != "statistical"
    more = 1 if not effort else asked if asked and one_sided else 4 * effort if sharpens else None
    if starts := [least for _, least in _least_efforts(sampling, problem, bracket) if effort < least < math.inf]:
        more = max(min(starts), 1)
    if more:
        return f"The bracket is wide. An effort of {more:g} would narrow it." if more <= MAX_EFFORT else None
    rows = problem.domain.count
    fewer = max(min(rows // 4, min(problem.network.hidden_widths, default=0) // _WIDTH_PER_ROW), _FEW_ROWS)
    if rows < 2 * fewer or not problem.network.hidden_widths or not bracket.lower:
        sampled_lower = bracket.lower > 0 and bracket.lower_bound.trust == "statistical"
        has_margins = rows and effort < _LOW_EFFORT and (sampled_lower or bracket.upper_bound.trust == "statistical")
        return "The bracket is wide. An effort of 1 would narrow it." if has_margins else None
    return f"The bracket is wide because the rows are many beside the width. On {fewer} rows it would be narrower."


def through_spectra(
    problem: Problem[Any], metric: Metric, bracket: Bracket, effort: float, asked: float | None
) -> str | None:
    """For a deterministic bracket of a neuron in many dimensions."""
    if effort or bracket.upper_bound.trust == "proved" or not spectra.FOR_LOWER.holds(problem):
        return None
    efforts = _least_efforts((spectra.LOWER, spectra.UPPER), problem, bracket)
    if (needed := min((least for _, least in efforts), default=math.inf)) > MAX_EFFORT:
        return None
    return f"An effort of {max(needed, 1):g} would narrow the bracket, through the spectrum of degree 2."


def over_widths(
    problem_at: Callable[[int], Problem[Any]], metric: Metric, brackets: Mapping[int, Bracket], effort: float,
    seconds: float,
) -> str | None:  # fmt: skip
    """For a neuron on the sphere, with the time that it would take. A width took `seconds`, without compiling."""
    if metric.key not in _SECONDS or not NEURON.holds(problem_at(1)):
        return None
    more = 4 * effort or 1
    wide = [width for width, bracket in brackets.items() if _may_gain(problem_at(width), metric, bracket, effort, more)]
    if not wide:
        return None
    sampled = any(bound.trust == "statistical" for bracket in brackets.values() for bound in bracket.bounds)
    each = 4 * seconds if sampled else more * _SECONDS[metric.key] / thread_count()
    return (
        f"More effort should tighten width {', '.join(map(str, wide))}: "
        f"--effort {more:g} takes about {math.ceil(each)} s a width."
    )


def _may_gain(problem: Problem[Any], metric: Metric, bracket: Bracket, effort: float, more: float) -> bool:
    if bracket.upper <= _WIDE_FOR_A_NEURON * bracket.lower or bracket.upper_bound.trust == "proved":
        return False
    # One that stepped aside though it had the effort was stopped by something else.
    return bracket.upper_bound.trust == "statistical" or any(
        least <= more and not (least <= effort and name in dict(bracket.skipped))
        for name, least in _least_efforts(metric.methods, problem, bracket)
    )


def _least_efforts(methods: Iterable[Method], problem: Problem[Any], bracket: Bracket) -> Iterator[tuple[str, float]]:
    """Each method that applies and can tell, with about the least effort at which it helps."""
    for method in methods:
        if method.least_effort and unmet_need(method, problem) is None:
            yield method.name, method.least_effort(problem, bracket)
