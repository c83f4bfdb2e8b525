"""One course of training, shared by the methods of a bracket and by the brackets at several numbers of steps."""

import math
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.progress import part_of
from spherenets._support.types import Array, Progress
from spherenets.distances.method import Draws, Finding, Problem, StepAside
from spherenets.distances.points import floor, limit
from spherenets.networks.domains import Points
from spherenets.networks.trained.copies import Copies, require_affordable, stored, train_copies
from spherenets.networks.trained.linearised import Linearised
from spherenets.networks.trained.network import Trained, checked_steps
from spherenets.networks.trained.prediction import Prediction
from tensors.checks import MEMORY_LIMIT, unmasked

LEAST_COPIES = 64
_WORTHWHILE = 5  # how many times cheaper than a trained copy a linearised one must be
_MOST_STOPS = 1000
_ROUNDING = 1000  # times the learner's epsilon, of the size of the values that a prediction adds up
_FAR = 1000  # times that size; where a lower limit needs numbers, a copy further off counts as this far


class Budget(NamedTuple):
    """At effort 1."""

    operations: float
    copies: int
    linearised: float = 0  # operations for copies that are trained under their own kernel
    watched: int = 0  # copies whose tangent kernel is followed


FOR_W_2, FOR_THE_GAP = Budget(2e10, 60_000, 1.2e10), Budget(1e10, 10_000, watched=32)


class Outcome(NamedTuple):
    """Trained copies and their predictions, each of shape (copies, points, outputs)."""

    values: Array
    predicted: Array
    diverged: int
    linearised: tuple[Array, Array] | None  # those and more under their own kernels, and their predictions
    drifts: Array
    rounding: float  # allowed for in the values
    far: float

    def squares(self, centres: Array) -> Array:
        """Each copy's squared distance. It is infinite for one that overflowed."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.sum((self.values - centres) ** 2, axis=(1, 2)), nan=np.inf, posinf=np.inf)

    def require_steady(self) -> None:
        if self.diverged:
            raise StepAside(diverged_in_words(self.diverged, len(self.values)))


def diverged_in_words(diverged: int, count: int) -> str:
    return f"{diverged:,} of {count:,} trained copies diverged"


class Course:
    def __init__(self, trained: Trained, points: Any, steps: Iterable[float]) -> None:
        self.trained, self.steps = trained, sorted(set(steps))
        self.linearisation = trained.linearisation(points)
        self.predictions = {count: self.linearisation.after(count) for count in self.steps}
        self._copies: Copies | None = None
        self._linearised: Copies | None = None

    @cached_property
    def learner(self) -> Any:
        found = self.trained.learner(self.linearisation.task, self.steps)
        require_affordable(found, self.linearisation.task, LEAST_COPIES, self.steps)
        return found

    @cached_property
    def start(self) -> Problem[Any]:
        """The untrained network at the distinct rows. It has a kernel, so its view takes no draws."""
        rows = self.linearisation.task.rows[self.linearisation.places]
        return Problem(self.trained.network, Points(rows)).as_seen(np.random.default_rng)

    def train(self, budget: Budget, effort: float, rng: np.random.Generator, progress: Progress | None) -> None:
        """Only the first call trains. The number of copies never depends on what they do."""
        if self._copies is not None:
            return
        task, learner, loss = self.linearisation.task, self.learner, self.linearisation.usual_loss
        linearised, seed = Linearised(learner, task), int(rng.integers(2**63))

        def affordable(operations: float, cost: float) -> int:
            wanted = min(effort * min(operations / cost, budget.copies), MEMORY_LIMIT / 64 / stored(task, self.steps))
            return learner.batch * math.ceil(max(wanted, LEAST_COPIES) / learner.batch)

        count = affordable(budget.operations, learner.cost(self.steps))
        parts = 1 + bool(budget.linearised and _WORTHWHILE * linearised.cost(self.steps) < learner.cost(self.steps))
        self._copies = train_copies(
            learner, task, count, self.steps, loss, seed, part_of(progress, 0, parts), budget.watched
        )
        if parts > 1:  # with whole batches and one seed, the first of these are the same networks
            count += affordable(budget.linearised, linearised.cost(self.steps))
            self._linearised = train_copies(
                linearised, task, count, self.steps, loss, seed, part_of(progress, 1, parts)
            )

    def outcome(self, steps: float) -> Outcome:
        assert self._copies is not None
        index, own, size = self.steps.index(steps), self.predictions[steps], self.size(steps)
        rounding = _ROUNDING * self.learner.precision + sys.float_info.epsilon * self.trained.reach(steps) ** 1.5

        def with_predictions(copies: Copies) -> tuple[Array, Array]:
            return copies.values[index], own.linear @ copies.start[:, self.linearisation.places] + own.fitted

        return Outcome(
            *with_predictions(self._copies), int(self._copies.diverged[index].sum()),
            with_predictions(self._linearised) if self._linearised else None, self._copies.drifts[index],
            rounding * size * (steps > 0), _FAR * size,
        )  # fmt: skip

    def size(self, steps: float) -> float:
        """That of the values that go into a prediction, before anything cancels."""
        known = self.linearisation
        own = np.diag(known.kernel)[known.kinds].sum() + len(known.kinds) * known.offset**2
        return math.sqrt(self.trained.outputs * own + np.sum(known.task.targets**2)) + self.predictions[steps].scale


def course_of(problem: Problem[Trained]) -> Course:
    return problem.shared(_alone)


def _alone(problem: Problem[Any]) -> Course:
    return Course(problem.network, problem.domain.rows, [problem.network.steps])  # type: ignore[union-attr]


def prediction(problem: Problem[Trained]) -> Prediction:
    return course_of(problem).predictions[problem.network.steps]


def kernel_error(problem: Problem[Trained]) -> float:
    """At least what the error of the NNGP kernel moves the trained limit by, in W_2."""
    return float(np.linalg.norm(prediction(problem).linear, 2)) * limit.shift(course_of(problem).start)


def remark(problem: Problem[Trained]) -> Finding | None:
    """Why the untrained network may not tend to its limit."""
    start = course_of(problem).start
    own = " ".join(note for note in start.network.assumptions if note not in problem.network.assumptions)
    return Finding(0.0, "floor", own) if own else floor.remark(Problem(problem.network.network, problem.domain))


def outcome(problem: Problem[Trained], draws: Draws, budget: Budget = FOR_W_2) -> Outcome:
    course_of(problem).train(budget, draws.effort, draws.rng, draws.progress)
    return course_of(problem).outcome(problem.network.steps)


def sharing_a_course(trained: Trained, points: Any, steps: Any) -> list[Problem[Trained]]:
    """A problem for each number of steps, in the order given."""
    steps = list(islice(steps, _MOST_STOPS + 1)) if isinstance(steps, range | Iterator) else steps
    listed = np.ravel(np.array(unmasked("steps", steps), object))
    if not 1 <= len(listed) <= _MOST_STOPS:
        raise ValueError(f"steps must hold from 1 to {_MOST_STOPS} numbers")
    counts, domain = [checked_steps(count) for count in listed], Points(trained.checked(points))
    course = Course(trained, domain.rows, counts)
    return [Problem(trained.after(count), domain, {_alone: course}) for count in counts]
