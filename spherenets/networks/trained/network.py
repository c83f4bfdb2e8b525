"""The law of a network after gradient descent."""

import copy
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from spherenets._support.checks import choice, real_number
from spherenets._support.progress import Shown, reporting
from spherenets._support.threads import serial_blas
from spherenets._support.types import Array, Seed
from spherenets.networks.gaussian import sample_gaussian
from spherenets.networks.interface import RandomNetwork, by_output, count_of, distinct_rows, require
from spherenets.networks.laws import Law
from spherenets.networks.trained.copies import Learner, OutOfReach, Task, require_affordable, train_copies
from spherenets.networks.trained.prediction import Linearisation, TrainedLimit, require_resolved, rounded_down
from spherenets.networks.trained.trainable import Trainable, trainable
from tensors.checks import MEMORY_LIMIT, as_generator, finite_array, reserve, whole_number

ALL, LAST = LAYERS = "all", "last"
MAX_STEPS = 10**15
_KERNELS = 12  # matrices that are held at once
MAX_ROWS = math.isqrt(MEMORY_LIMIT // 8 // _KERNELS)  # training rows and points together
_MOST_REACH = 1e8
_LARGEST_TARGET = 1e50


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Trained(RandomNetwork):
    """A `Network`, a `DeepNetwork` or a `TorchNetwork` after `steps` of full-batch gradient descent.

    The loss is the mean of (f(x) - y)^2 over the rows and the outputs, as with `torch.optim.SGD` and `nn.MSELoss`. `y`
    has shape (rows,) for one output, or (rows, outputs). `layers` is "all", or "last" for the readout alone. The
    limit also takes `steps=math.inf`. `limit(points)` gives the `TrainedLimit` that the NNGP kernel
    and the tangent kernel predict.

    The limit diverges from the learning rate `largest_stable_rate` on, and such a rate is refused. At another width the
    learning rate stays as it is, unless `scale_rate` is true: it then keeps its share of the largest stable one.
    """

    network: Any
    x: Array
    y: Array
    learning_rate: float
    steps: float
    layers: str
    scale_rate: bool
    largest_stable_rate: float = field(init=False)

    def __init__(
        self, network: RandomNetwork, x: Any, y: Any, learning_rate: float, steps: float, layers: str = ALL, *,
        scale_rate: bool = False,
    ) -> None:  # fmt: skip
        require("Trained", network, "a Network, a DeepNetwork or a TorchNetwork", "tangent_kernel")
        if isinstance(steps, list | tuple | range | np.ndarray):
            raise ValueError("steps is one number here; give a list of steps to w2 or to linearisation_gap")
        if (rate := real_number("learning_rate", learning_rate)) <= 0:
            raise ValueError(f"learning_rate must be above 0, not {rate:g}")
        if scale_rate not in (True, False):
            raise ValueError(f"scale_rate must be True or False, not {scale_rate!r}")
        rows, layers, steps = _training_rows(network, x), choice("layers", layers, LAYERS), checked_steps(steps)
        found = trainable(network, rows)
        vars(self).update(
            network=network, x=rows, y=_targets(y, len(rows), found.outputs), learning_rate=rate, steps=steps,
            layers=layers, scale_rate=bool(scale_rate), outputs=found.outputs,
        )  # fmt: skip
        values = self._eigenvalues()
        vars(self)["largest_stable_rate"] = largest = self.y.size / float(values[-1]) if values[-1] > 0 else math.inf
        if rate >= largest:
            raise OutOfReach(
                f"the limit diverges at a learning rate of {rate:g}: at width {min(self.hidden_widths):,} the largest "
                f"stable one is {rounded_down(largest):g}"
            )
        require_resolved(values, self._task(rows[:0]).pace, steps)

    def limit(self, points: Any) -> TrainedLimit:  # type: ignore[override]
        """The `mean` and the `covariance` that the NNGP kernel and the tangent kernel predict."""
        found = self.linearisation(points).after(self.steps)
        return TrainedLimit(found.mean[:, 0] if self.outputs == 1 else found.mean, found.covariance)

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None, progress: Shown = None) -> Array:
        """Outputs of `size` trained networks, of shape (size, m), or (size, m, outputs) for several.

        A network that diverges stays in the sample, with huge values, infinities or NaNs.
        """
        task, size = self._task(self.checked(points)), whole_number("size", size, 1)
        learner = self.learner(task, [self.steps])
        require_affordable(learner, task, size, [self.steps])
        with reporting("training", progress) as update:
            copies = train_copies(learner, task, size, [self.steps], math.inf, as_generator(rng), update)
        return by_output(copies.values[0].mT)

    def sample_limit(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Draws of the `limit`, in the shape of `sample`."""
        count, size = len(self.checked(points)), whole_number("size", size, 1)
        reserve(f"{size:,} samples of the limit at {count:,} points", 3 * size * self.outputs * count)
        found = self.linearisation(points).after(self.steps)
        draws = sample_gaussian(found.covariance, size * self.outputs, as_generator(rng))
        return by_output(draws.reshape(size, self.outputs, count) + found.mean.T)

    def at_width(self, width: int) -> Self:
        wider = self.network.at_width(width)
        if not self.scale_rate:
            try:
                return replace(self, network=wider)
            except OutOfReach as cause:
                raise OutOfReach(f"{cause}. With scale_rate, or --scale-rate, it follows the width") from None
        share = self.learning_rate / self.largest_stable_rate
        largest = replace(self, network=wider, learning_rate=1e-300, steps=0).largest_stable_rate
        return replace(self, network=wider, learning_rate=share * largest if share else self.learning_rate)

    def nearest_width(self, width: int) -> int:
        return self.network.nearest_width(width)

    def after(self, steps: float) -> Self:
        """The same training, stopped after that many steps."""
        vars(found := copy.copy(self))["steps"] = checked_steps(steps)
        return found

    def checked(self, points: Any) -> Array:
        count_of(rows := self.network.checked(points))
        if rows.shape[1:] != self.x.shape[1:]:
            raise ValueError(f"an input has shape {self.x.shape[1:]} in x, and {rows.shape[1:]} in points")
        return rows

    def linearisation(self, points: Any) -> Linearisation:
        task = self._task(self.checked(points))
        places, kinds = distinct_rows(task.rows)
        reserve(f"the kernels at {len(task.rows):,} training rows and points", _KERNELS * len(task.rows) ** 2)
        kernel = self.network.kernel(rows := task.rows[places])
        return Linearisation(task, places, kinds, kernel, self._tangent(rows, kernel), self._trainable.offset)

    def learner(self, task: Task, steps: Sequence[float]) -> Learner:
        if math.isinf(max(steps)):
            raise ValueError("a finite network cannot be trained for ever: steps=inf serves the limit alone")
        if (reach := self.reach(max(steps))) > _MOST_REACH:
            raise ValueError(
                f"{max(steps):,} steps are past the limit for a finite network, whose own kernel's rounding they would "
                f"magnify: take at most {rounded_down(max(steps) * _MOST_REACH / reach, 2):g}"
            )
        return self._trainable.readout_learner(task) if self.layers == LAST else self._trainable.learner(task)

    def reach(self, steps: float) -> float:
        """The ratio of the kernel's largest eigenvalue to the least that so many steps fit."""
        return 2 * steps * self.learning_rate / self.largest_stable_rate

    def _task(self, points: Array) -> Task:
        return Task(
            np.concatenate([self.x, points]), self.y.reshape(len(self.x), -1), 2 * self.learning_rate / self.y.size
        )

    def _tangent(self, rows: Array, kernel: Array | None = None) -> Array:
        if self.layers == LAST:
            return self._trainable.readout.tangent(self.network.kernel(rows) if kernel is None else kernel)
        return self.network.tangent_kernel(rows)

    def _eigenvalues(self) -> Array:
        reserve(f"the tangent kernel at {len(self.x):,} training rows", _KERNELS * len(self.x) ** 2)
        places, kinds = distinct_rows(self.x)
        tangent = self._tangent(self.x[places])
        with serial_blas():
            return np.linalg.eigvalsh(tangent[np.ix_(kinds, kinds)])

    @property
    def _trainable(self) -> Trainable:
        return trainable(self.network, self.x)

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return self.network.hidden_widths

    @property
    def readout_law(self) -> Law:
        return self.network.readout_law

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.network.assumptions

    @property
    def name(self) -> str:
        return self.network.name

    @property
    def identity(self) -> dict[str, Any]:
        return self.network.identity

    @property
    def options(self) -> dict[str, Any]:
        return self.network.options | training_in_words(self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        steps = self.steps if math.isfinite(self.steps) else "inf"  # JSON has no infinity
        own = {"training_rows": len(self.x), "steps": steps, "learning_rate": self.learning_rate, "layers": self.layers}
        own["train"] = hashlib.sha256(self.x.tobytes() + self.y.tobytes()).hexdigest()[:32]
        return self.network.settings | own | ({"rate_at_width": min(self.hidden_widths)} if self.scale_rate else {})

    def __repr__(self) -> str:
        return (
            f"Trained({self.name}, widths {list(self.hidden_widths)}, {len(self.x)} rows, "
            f"learning_rate={self.learning_rate:g}, steps={self.steps}, layers={self.layers!r})"
        )


def training_in_words(own: Mapping[str, Any]) -> dict[str, str]:
    """For a title, from a network's settings or a cell's parameters."""
    scaled = f" (scaled from width {own['rate_at_width']})" if "rate_at_width" in own else ""
    words = f"for {own['steps']} steps of {own['learning_rate']:.6g}{scaled} on {own['training_rows']} rows"
    return {"trained" if own["layers"] == ALL else "readout trained": words}


def checked_steps(steps: Any) -> float:
    return math.inf if isinstance(steps, float) and steps == math.inf else whole_number("steps", steps, 0, MAX_STEPS)


def _numbers(name: str, value: Any) -> Array:
    return finite_array(name, value.detach().cpu().double() if hasattr(value, "detach") else value, "...")


def _training_rows(network: RandomNetwork, x: Any) -> Array:
    try:
        return np.array(network.checked(_numbers("x", x)))
    except ValueError as error:
        raise ValueError(str(error).replace("points", "x")) from None


def _targets(y: Any, rows: int, outputs: int) -> Array:
    targets = np.array(_numbers("y", y))
    if targets.shape not in [(rows, outputs), *[(rows,)] * (outputs == 1)]:
        shape = f"({rows},) or ({rows}, 1)" if outputs == 1 else f"({rows}, {outputs})"
        raise ValueError(
            f"y must have shape {shape}, with a target for each row of x and each output, not {targets.shape}"
        )
    if np.abs(targets).max() > _LARGEST_TARGET:
        raise ValueError(f"y holds a target above {_LARGEST_TARGET:g} in size; scale it down")
    return targets
