"""Any PyTorch model, with the law that its own code gives it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from spherenets._support.types import Array, Progress, Seed
from spherenets.networks.interface import MAX_WIDTH, Limit, RandomNetwork, by_output, count_of
from tensors.checks import as_generator, finite_array, reserve, whole_number

if TYPE_CHECKING:
    from spherenets.networks.torch.model import Model


@dataclass(frozen=True, init=False, repr=False)
class TorchNetwork(RandomNetwork):
    """X = build(width)(points), where `build` returns a fresh `torch.nn.Module` of any architecture.

    The law is whatever `build` does, in the mode, training or evaluation, in which it leaves the module. Points are an
    array or a tensor of any shape, with one input along the first axis, and they go through the model as one batch. A
    final softmax is left out. `print` lists each layer with the laws that were found.
    """

    build: Callable[[int], Any]
    width: int
    _model: "Model" = field(init=False, compare=False)

    def __init__(self, build: Callable[[int], Any], width: int) -> None:
        if not find_spec("torch"):
            raise ImportError("TorchNetwork needs PyTorch: pip install 'spherenets[torch]'")
        from spherenets.networks.torch.model import Model

        object.__setattr__(self, "build", build)
        object.__setattr__(self, "width", whole_number("width", width, 1, MAX_WIDTH))
        object.__setattr__(self, "_model", Model(build, self.width))

    def kernel(self, points: Any, others: Any = None, *, progress: Progress | None = None) -> Array:
        """K(x, y) = E f(x) f(y) in the limit, for x in `points` and y in `others`, which are `points` by default.

        It is read from the model's graph, and is refused if an operation there has no rule.
        """
        rows, columns = self._pair(points, others)
        return self._model.recipe(rows).kernel(rows, columns, progress)

    def tangent_kernel(self, points: Any, others: Any = None, *, progress: Progress | None = None) -> Array:
        """T(x, y) = sum over the trainable parameters of df(x) df(y), in the limit and with this width's fan-ins."""
        rows, columns = self._pair(points, others)
        return self._model.recipe(rows).tangent_kernel(rows, columns, progress)

    def _pair(self, points: Any, others: Any) -> tuple[Array, Array | None]:
        rows, columns = self.checked(points), None if others is None else self.checked(others)
        if columns is not None and columns.shape[1:] != rows.shape[1:]:
            raise ValueError(f"an input has shape {rows.shape[1:]} in points, and {columns.shape[1:]} in others")
        return self._model.as_taken(rows), None if columns is None else self._model.as_taken(columns)

    def limit(self, points: Any) -> Limit:
        return Limit(self.kernel(points))

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Outputs of `size` fresh modules, of shape (size, m), or (size, m, outputs) for several."""
        runner, size = self._model.runner(self.checked(points)), whole_number("size", size, 1)
        reserve(f"{size:,} networks at {len(points):,} points", 2 * size * len(points) * runner.outputs)
        return by_output(runner.sample(size, as_generator(rng)).mT)

    def at_width(self, width: int) -> Self:
        return self if width == self.width else type(self)(self.build, width)

    def checked(self, points: Any) -> Array:
        count_of(points)
        rows = finite_array("points", points.detach().cpu().double() if hasattr(points, "detach") else points, "...")
        if not rows.size:
            raise ValueError(f"points needs one number at least in each input, not shape {rows.shape}")
        return rows

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return (self.width,)
