"""What a search over widths has to know of a trained network."""

import math
from collections.abc import Mapping
from typing import Any

from spherenets.distances.bracket import Bracket
from spherenets.distances.method import Problem
from spherenets.distances.trained.course import LEAST_COPIES, course_of
from spherenets.distances.trained.gap import COVERS
from spherenets.networks.interface import is_trained
from spherenets.networks.trained.copies import OutOfReach

_MOST_WORK = 6e10  # operations for the least sample of one bracket, in a search of effort 1


def least_work(problem: Problem[Any]) -> float:
    """It refuses what is past the limits, and trains nothing."""
    course = course_of(problem)
    return LEAST_COPIES * course.learner.cost(course.steps)


def require_within_effort(problem: Problem[Any], effort: float) -> None:
    if is_trained(problem.network) and (needed := least_work(problem) / _MOST_WORK) > effort:
        width = min(problem.network.hidden_widths)
        raise OutOfReach(f"training at width {width:,} needs an effort of {1.5 * needed:.1g}")


def search_notes(trained: Any, found: Mapping[int, Bracket], error: float, enough: int | None) -> list[str]:
    if enough:
        notes = [f"At width {enough:,}: {note}" for note in found[enough].notes if COVERS in note]
        if trained.scale_rate:
            notes.append(f"At that width the learning rate is {trained.at_width(enough).learning_rate:.3g}.")
        return notes
    widest = found[width := max(found)]
    if not (widest.scale and math.isfinite(widest.upper)):
        return [f"At width {width:,}, {reason}." for _, reason in widest.skipped[:1]]
    guess = float(f"{width * (widest.upper / widest.scale / error) ** 2:.2g}")
    return [f"If the upper side went on falling like width^(-1/2), width {guess:,.0f} would do. That is no bound."]
