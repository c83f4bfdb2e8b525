"""The linearisation gap (E |f_trained - P f_start|^2)^(1/2), where P is the tangent kernel's prediction.

No bound is known on the tail of the squared gap Y, and a rare copy that diverges can make its mean as large as it
likes. So the upper limit is one on E min(Y, q), for a level q that only a stated share of all copies pass.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.betting import betting_lower
from spherenets.distances.bracket import outward
from spherenets.distances.method import Draws, Finding, Method, Problem
from spherenets.distances.trained.course import (
    FOR_THE_GAP,
    Outcome,
    course_of,
    diverged_in_words,
    outcome,
    prediction,
    remark,
)
from spherenets.networks.trained.network import Trained

NAME = "trained copies"
COVERS = "The upper side leaves out the rarest"


def rare_share(count: int, risk: float) -> float:
    """The draws all miss an event of this chance with a probability of at most risk / 2."""
    return min(math.log(2 / risk) / count, 1.0)


def trimmed_upper(samples: Array, risk: float) -> float:
    """An upper limit on E min(Y, q) for Y >= 0, where P(Y > q) <= `rare_share` <= P(Y >= q).

    It is the empirical Bernstein bound of Maurer and Pontil, with the largest draw in place of q.
    """
    count, odds = len(samples), math.log(4 / risk)
    margin = math.sqrt(2 * np.var(samples, ddof=1) * odds / count) + 7 * samples.max() * odds / (3 * (count - 1))
    return float(samples.mean() + margin)


def what_it_covers(share: float) -> str:
    return (
        f"No copy diverged. {COVERS} {outward(100 * share, 'upper', 2)}% of trained "
        "networks, which the copies may have missed. Those can make the whole mean square larger, or infinite."
    )


@np.errstate(over="ignore")
def gap_and_drift(found: Outcome) -> tuple[float, float]:
    """Their estimates."""
    return math.sqrt(found.squares(found.predicted).mean()), math.sqrt(np.mean(found.drifts**2))


def gap_lower(found: Outcome, risk: float) -> float:
    squares = np.minimum(found.squares(found.predicted), found.far**2)
    return max(math.sqrt(betting_lower(squares, 0.0, risk)) - found.rounding, 0.0)


def gap_upper(found: Outcome, risk: float) -> float:
    found.require_steady()
    return math.sqrt(trimmed_upper(found.squares(found.predicted), risk)) + found.rounding


@dataclass(frozen=True, repr=False)
class LinearisationGap:
    """`value` estimates (E |f_trained - P f_start|^2)^(1/2), summed over the points and the outputs, after `steps`.

    P is the tangent kernel's prediction from a network's own start. `interval` holds with probability `level`. Its
    upper end leaves out the share `rare_share` of networks with the largest gaps, and is infinite if a copy diverged.
    `median` is that of the gap over the `copies`. Of those, `diverged` diverged, and they count like the others.
    `scale` is the size of the trained limit. `kernel_drift` is the root mean square of |T_t - T_0| / |T_0| over the
    first 32 copies, in the Frobenius norm. There T is a network's own tangent kernel at the training rows, averaged
    over its outputs.
    """

    value: float
    interval: tuple[float, float]
    scale: float
    kernel_drift: float
    median: float
    steps: float
    copies: int
    diverged: int
    level: float
    rare_share: float
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Its fields, with None for an infinity, which JSON does not have."""

        def plain(value: Any) -> Any:
            return list(map(plain, value)) if isinstance(value, tuple) else None if value == math.inf else value

        return {name: plain(value) for name, value in asdict(self).items()}

    def __repr__(self) -> str:
        low, high = outward(self.interval[0], "lower"), outward(self.interval[1], "upper")
        lines = [
            f"linearisation gap after {self.steps:,} steps: {self.value:.4g} (an estimate from {self.copies:,} copies)",
            f"interval: {low} .. {high} (statistical at {100 * self.level:.4g}%, asymptotic)",
            f"median over the copies: {self.median:.4g}",
            f"the limit's own size, with its mean: {self.scale:.4g}",
            f"the tangent kernel moved by {self.kernel_drift:.3g} of its norm "
            f"(an estimate from {FOR_THE_GAP.watched} copies)",
        ]
        return "\n  ".join(lines + [f"note: {note}" for note in self.notes])


def summary(problem: Problem[Trained], level: float) -> LinearisationGap:
    """Of a problem whose copies are trained."""
    trained, scale = problem.network, prediction(problem).scale
    found = course_of(problem).outcome(trained.steps)
    squares, risk, count = found.squares(found.predicted), (1 - level) / 2, len(found.values)
    high, share = math.inf if found.diverged else gap_upper(found, risk), rare_share(count, risk)
    note = f"{diverged_in_words(found.diverged, count)}." if found.diverged else what_it_covers(share)
    notes = [note] * bool(trained.steps) + ([floor.note] if (floor := remark(problem)) else [])
    value, drift = gap_and_drift(found)
    return LinearisationGap(
        value, (gap_lower(found, risk), high), scale, drift, math.sqrt(np.median(squares)), trained.steps, count,
        found.diverged, level, share, (*notes, *trained.assumptions),
    )  # fmt: skip


def _lower(problem: Problem[Trained], draws: Draws) -> Finding:
    found = outcome(problem, draws, FOR_THE_GAP)
    value, (gap, drift) = gap_lower(found, draws.risk), gap_and_drift(found)
    note = f"{len(found.values):,} copies estimate the gap at {gap:.3g}, and the kernel drift at {drift:.2g}."
    return Finding(value, NAME, note, finite=value)


def _upper(problem: Problem[Trained], draws: Draws) -> Finding:
    found = outcome(problem, draws, FOR_THE_GAP)
    return Finding(gap_upper(found, draws.risk), NAME, what_it_covers(rare_share(len(found.values), draws.risk)))


METHODS = (Method(NAME, "upper", (), _upper, "statistical"), Method(NAME, "lower", (), _lower, "statistical"))
