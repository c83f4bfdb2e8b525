"""Each network trained under its own tangent kernel at the start. It costs about as much as a few steps."""

from collections.abc import Iterator, Sequence

import numpy as np

from spherenets._support.types import Array
from spherenets.networks.trained.copies import Learner, Stop, Task
from spherenets.networks.trained.prediction import gains


class Linearised:
    """From the same generator it starts from the same networks as `learner`."""

    def __init__(self, learner: Learner, task: Task) -> None:
        self.learner, self.task = learner, task
        self.batch, self.held, self.precision = learner.batch, learner.held, learner.precision
        self.kernel_cost = learner.kernel_cost

    def cost(self, stops: Sequence[float]) -> float:
        return self.learner.cost([0]) + self.kernel_cost + closed_form_cost(self.task, len(stops))

    def train(self, count: int, stops: Sequence[float], generator: np.random.Generator) -> Iterator[Stop]:
        start, kernels = next(self.learner.train(count, [0], generator))
        return under_fixed_kernels(start, np.nan_to_num(kernels(count)), self.task, stops)


def under_fixed_kernels(start: Array, across: Array, task: Task, stops: Sequence[float]) -> Iterator[Stop]:
    """`across` holds each copy's T(rows, X)."""
    fitted = len(task.targets)
    (values, vectors), residuals = np.linalg.eigh(across[:, :fitted]), start[:, :fitted] - task.targets
    for steps in stops:
        moved = gains(across, values, vectors, task.pace, steps) @ residuals if steps else 0
        yield Stop(start - moved, lambda few: across[:few])


def closed_form_cost(task: Task, stops: int) -> float:
    size = len(task.targets)
    return 3000 + size**2 * (130 + size) + stops * size * len(task.rows) * (3 + size / 4)
