"""The one place where needs are checked, the risk is divided, streams are handed out and bounds are combined."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, get_args

from spherenets._support.progress import part_of
from spherenets._support.streams import named_streams
from spherenets._support.threads import serial_blas
from spherenets._support.types import Progress, Seed
from spherenets.distances.bracket import Bound, Bracket, Side, Skipped, Trust, combine
from spherenets.distances.confidence import DEFAULT_LEVEL, Limits, checked_effort, checked_level
from spherenets.distances.levels import finite_where_cheap
from spherenets.distances.method import Draws, Finding, Method, Metric, Need, Problem, StepAside
from tensors.checks import as_generator

NO_DISTANCE = "the network is Gaussian"
_TRIVIAL = {"lower": 0.0, "upper": math.inf}


def run(
    metric: Metric, given: Problem[Any], *, effort: float | None = None, level: float = DEFAULT_LEVEL,
    rng: Seed = None, progress: Progress | None = None, proved: bool = False,
) -> Bracket:  # fmt: skip
    """Run the metric's methods. With `proved`, a bound in ball arithmetic stands in for the others of its side."""
    metric, given = metric.instead(given) or (metric, given)
    effort = metric.default_effort(given.network.readout_law) if effort is None else checked_effort(effort)
    level, generator = checked_level(level), as_generator(rng)
    streams = cache(lambda: named_streams(generator))  # a deterministic bracket leaves the generator as it was
    seen = given.as_seen(lambda: streams()("pilot"), effort)
    problem, assumed = metric.simplified(seen), seen.network.assumptions
    scale = metric.scale(problem)
    if trust := metric.vanishes(problem):
        zeros = Bound("lower", 0.0, NO_DISTANCE, trust), Bound("upper", 0.0, NO_DISTANCE, trust)
        return Bracket(metric.name, zeros, 0.0, assumed, scale=scale, assumptions=assumed)

    tally, methods, notes = _Tally(problem), metric.methods, []
    if proved:
        tally.run_each(_of_trust(methods, "proved"))
        sides = {bound.side for bound in tally.bounds}
        methods = tuple(method for method in methods if method.side not in sides)
        unproved = (side for side in get_args(Side) if side not in sides)
        notes += [f"The {side} bound is not proved: no method in ball arithmetic applies." for side in unproved]
    tally.run_each(_of_trust(methods, "computed"))
    sure = combine(metric.name, tally.bounds)
    wanted = _of_trust(methods, "statistical") if effort and (sure.lower < sure.upper or not sure.lower) else []
    if random := [method for method in wanted if tally.admits(method)]:
        stream, risk = streams(), (1 - level) / len(random)
        with serial_blas():
            for index, method in enumerate(random):
                within = part_of(progress, index, len(random))
                if not tally.is_spare(method):
                    tally.run(method, Draws(effort, risk, stream(method.name), within, sure))
                within(1, 1)
        tally.settle(level)

    bracket, asymptote = combine(metric.name, tally.bounds), metric.asymptote(problem)
    floor = metric.floor(given, lambda: Draws(effort, 1 - level, streams()("floor"), lambda done, total: None, sure))
    notes += [floor.note] if floor else []
    notes += filter(None, map(tally.if_best.get, (bracket.lower_bound, bracket.upper_bound)))
    advice = metric.advice(problem, metric, bracket, effort, max(tally.asked, default=None))
    return replace(
        bracket,
        asymptote=asymptote if asymptote is not None and bracket.lower <= asymptote <= bracket.upper else None,
        notes=(*notes, *tally.notes, *_in_words(tally.skipped), *bracket.notes, *filter(None, [advice]), *assumed),
        skipped=tuple(tally.skipped),
        scale=scale,
        assumptions=assumed,
        floor=(floor.value or None) if floor else None,
    )


def unmet_need(method: Method, problem: Problem[Any]) -> Need | None:
    """The first, so a need may take those before it for granted."""
    return next((need for need in method.needs if not need.holds(problem)), None)


def _of_trust(methods: Iterable[Method], trust: Trust) -> list[Method]:
    return [method for method in methods if method.trust == trust]


@dataclass
class _Tally:
    problem: Problem[Any]
    bounds: list[Bound] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    finished: list[Method] = field(default_factory=list)
    asked: list[float] = field(default_factory=list)  # efforts
    notes: list[str] = field(default_factory=list)
    if_best: dict[Bound, str] = field(default_factory=dict)
    sampled: list[tuple[Side, str, Limits]] = field(default_factory=list)

    def is_spare(self, method: Method) -> bool:
        return any(other.name in method.instead_of for other in self.finished)

    def admits(self, method: Method) -> bool:
        if self.is_spare(method):
            return False
        if (need := unmet_need(method, self.problem)) and need.failure:
            self.skipped.append(Skipped(method.name, need.failure(self.problem)))
        return need is None

    def run_each(self, methods: list[Method]) -> None:
        for method in methods:
            if self.admits(method):
                self.run(method)

    def run(self, method: Method, *draws: Draws) -> None:
        try:
            found = method.compute(self.problem, *draws)
        except StepAside as reason:
            self.skipped.append(Skipped(method.name, str(reason)))
            self.asked += [reason.effort] if reason.effort else []
            return
        if isinstance(found, Limits):
            found = Finding(found.asymptotic, method.name, finite=found.finite)
        value, name, note, finite, if_best = found if isinstance(found, Finding) else Finding(found, method.name)
        limits = Limits(value, _TRIVIAL[method.side] if finite is None else finite)
        if not all(number >= 0 for number in limits):
            raise ArithmeticError(f"the bound by {name} came out as {value if finite is None else limits}")
        if draws:
            self.sampled.append((method.side, name, limits.map(float)))
        else:
            self.bounds.append(Bound(method.side, float(limits.asymptotic), name, method.trust))
            self.if_best[self.bounds[-1]] = if_best
        self.finished.append(method)
        self.notes += [note] * bool(note and note not in self.notes)

    def settle(self, level: float) -> None:
        """Make a bound of one of the two limits of each statistical method."""
        choices = {
            side: iter(finite_where_cheap(side, [limits for own, _, limits in self.sampled if own == side]))
            for side in get_args(Side)
        }
        for side, name, limits in self.sampled:
            if (finite := next(choices[side])) and limits.finite == _TRIVIAL[side] != limits.asymptotic:
                self.skipped.append(Skipped(name, "a bound with a finite-sample level is nearly as good"))
            else:
                value = limits.finite if finite else limits.asymptotic
                self.bounds.append(Bound(side, value, name, "statistical", level, finite))


def _in_words(skipped: list[Skipped]) -> list[str]:
    """One sentence for each reason."""
    notes = []
    for reason in dict.fromkeys(entry.reason for entry in skipped):
        *others, last = dict.fromkeys(entry.method for entry in skipped if entry.reason == reason)
        subject = f"methods {', '.join(others)} and {last} step" if others else f"method {last} steps"
        notes.append(f"The {subject} aside: {reason}.")
    return notes
