"""Many independent copies of a network, trained in batches."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array, Progress, Seed
from tensors.checks import reserve

MOST_WORK = 2e12  # operations of about a nanosecond
BLOW_UP = 10  # a copy has diverged if its loss is this many times the loss that it, or the limit, starts from


class OutOfReach(ValueError):
    """The limit diverges, or the work is past its limit. A narrower network may be within reach."""


class Task(NamedTuple):
    """The first `len(targets)` of the rows are trained on. A step is `pace` times the gradient of |f - y|^2 / 2."""

    rows: Array
    targets: Array  # (training rows, outputs)
    pace: float


class Stop(NamedTuple):
    """A batch after some steps. `kernels` gives T(rows, training rows) for each of its first few copies.

    With several outputs, each is the mean of the outputs' own kernels.
    """

    values: Array  # (copies, rows, outputs)
    kernels: Callable[[int], Array]


class Learner(Protocol):
    batch: int  # copies to train at once
    held: float  # doubles, for one copy
    precision: float  # of its arithmetic
    kernel_cost: float  # of one copy's tangent kernel

    def cost(self, stops: Sequence[float]) -> float:
        """Of one copy, in about nanoseconds."""

    def train(self, count: int, stops: Sequence[float], generator: np.random.Generator) -> Iterator[Stop]:
        """Fresh copies, after each of the rising numbers of steps."""


class Copies(NamedTuple):
    """`start` has shape (copies, rows, outputs). The others have the numbers of steps along their first axis."""

    start: Array
    values: Array  # (steps, copies, points, outputs); a copy that overflowed holds infinities or NaNs
    diverged: Array  # (steps, copies)
    drifts: Array  # (steps, watched copies): |T_t - T_0| / |T_0|, in the Frobenius norm


def require_affordable(learner: Learner, task: Task, count: int, steps: Sequence[float]) -> None:
    if (work := max(count, learner.batch) * learner.cost(steps)) > MOST_WORK:  # a batch shares the cost of its calls
        raise OutOfReach(
            f"training {count:,} networks for {max(steps):,} steps would take {work:.1e} operations, past the limit "
            f"of {MOST_WORK:g}: take fewer steps, fewer rows or a narrower network"
        )
    try:
        reserve(f"training {count:,} networks", learner.batch * learner.held + count * stored(task, steps))
    except ValueError as cause:
        raise OutOfReach(cause) from None


def stored(task: Task, steps: Sequence[float]) -> int:
    """Doubles for each copy, while the batches are joined."""
    return 2 * task.targets.shape[1] * (len(task.rows) + len(steps) * (len(task.rows) - len(task.targets) + 1))


def train_copies(
    learner: Learner, task: Task, count: int, steps: Sequence[float], usual_loss: float, rng: Seed,
    progress: Progress | None = None, watched: int = 0,
) -> Copies:  # fmt: skip
    """`steps` rise. `usual_loss` is the limit's mean of |f_0(X) - y|^2."""
    fitted = len(task.targets)

    def loss(values: Array) -> Array:
        return np.sum((values[:, :fitted] - task.targets) ** 2, axis=(1, 2))

    @np.errstate(all="ignore")  # a diverging copy overflows, and is counted
    def batch(part: slice, generator: np.random.Generator) -> Copies:
        size, followed = part.stop - part.start, max(min(watched, part.stop) - part.start, 0)
        stops, values, diverged, drifts = learner.train(size, [0, *steps], generator), [], [], []
        start, kernels = next(stops)
        first = kernels(followed)[:, :fitted] if followed else None
        for found, kernels in stops:
            values.append(found[:, fitted:])
            steady = loss(found) <= BLOW_UP * np.maximum(loss(start), usual_loss)
            diverged.append(~(steady & np.isfinite(found).all(axis=(1, 2))))
            drifts.append(np.empty(0) if first is None else _drifts(first, kernels(followed)[:, :fitted]))
        return Copies(start, np.array(values), np.array(diverged), np.array(drifts))

    starts, *others = zip(*seeded_map(batch, blocks(count, learner.batch), rng, progress), strict=True)
    return Copies(np.concatenate(starts), *(np.concatenate(parts, axis=1) for parts in others))


def _drifts(first: Array, later: Array) -> Array:
    moved = np.linalg.norm(later - first, axis=(1, 2)) / np.linalg.norm(first, axis=(1, 2)).clip(min=1e-300)
    return np.where(np.isnan(moved), np.inf, moved)
