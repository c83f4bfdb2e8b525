"""Any PyTorch model, with the law that its own code gives it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from spherenets._support.progress import Shown
from spherenets._support.types import Array, Seed
from spherenets.kernels.blockwise import Kernels
from spherenets.networks.interface import MAX_WIDTH, Limit, RandomNetwork, by_output, count_of
from tensors.checks import as_generator, finite_array, reserve, whole_number

if TYPE_CHECKING:
    from spherenets.networks.torch.model import Model
    from spherenets.networks.torch.training import InTraining


def require_torch() -> None:
    if not find_spec("torch"):
        raise ImportError("a model needs PyTorch: pip install 'spherenets[torch]'")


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
        require_torch()
        from spherenets.networks.torch.model import Model

        object.__setattr__(self, "build", build)
        object.__setattr__(self, "width", whole_number("width", width, 1, MAX_WIDTH))
        object.__setattr__(self, "_model", Model(build, self.width))

    def kernel(self, points: Any, others: Any = None, *, progress: Shown = None) -> Array:
        """K(x, y) = E f(x) f(y) in the limit, for x in `points` and y in `others`, which are `points` by default.

        It is read from the model's graph, and is refused if an operation there has no rule.
        """
        kernels, rows, columns = self.kernels_at(points, others)
        return kernels.kernel(rows, columns, progress)

    def tangent_kernel(self, points: Any, others: Any = None, *, progress: Shown = None) -> Array:
        """T(x, y) = sum over the trainable parameters of df(x) df(y), in the limit and with this width's fan-ins."""
        kernels, rows, columns = self.kernels_at(points, others)
        return kernels.tangent_kernel(rows, columns, progress)

    def kernels_at(self, points: Any, others: Any = None) -> tuple[Kernels, Array, Array | None]:
        """The rules of its kernels, and both sets of points as those take them."""
        rows, columns = self.checked(points), None if others is None else self.checked(others)
        if columns is not None and columns.shape[1:] != rows.shape[1:]:
            raise ValueError(f"an input has shape {rows.shape[1:]} in points, and {columns.shape[1:]} in others")
        taken = self._model.as_taken
        return self._model.recipe(rows), taken(rows), None if columns is None else taken(columns)

    def limit(self, points: Any) -> Limit:
        return Limit(self.kernel(points, progress=False))

    def sample(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Outputs of `size` fresh modules, of shape (size, m), or (size, m, outputs) for several."""
        runner, size = self._model.runner(self.checked(points)), whole_number("size", size, 1)
        reserve(f"{size:,} networks at {len(points):,} points", 2 * size * len(points) * runner.outputs)
        return by_output(runner.sample(size, as_generator(rng)).mT)

    def sample_limit(self, points: Any, size: int = 1, *, rng: Seed = None) -> Array:
        """Draws of the Gaussian with the `kernel`, in the shape of `sample`."""
        rows, size = self.checked(points), whole_number("size", size, 1)
        outputs = self._model.probe(rows).outputs
        draws = super().sample_limit(rows, size * outputs, rng=rng) + self._model.recipe(rows).mean
        return by_output(draws.reshape(size, outputs, -1))

    def at_points(
        self, rows: Array, generator: Callable[[], np.random.Generator], effort: float = 1
    ) -> tuple[RandomNetwork, Array]:
        from spherenets.networks.torch.at_points import view

        return view(self._model, self.checked(rows), generator, effort)

    def in_training(self, rows: Array) -> "InTraining":
        from spherenets.networks.torch.training import InTraining

        return InTraining(self._model, rows)

    def nearest_width(self, width: int) -> int:
        return self._model.builder.nearest_width(width)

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

    @property
    def name(self) -> str:
        own = getattr(self.build, "__name__", "")
        return own if own and own != "<lambda>" else type(self._model.builder.module).__name__

    @property
    def identity(self) -> dict[str, Any]:
        return {"model": self.name}

    def __repr__(self) -> str:
        from spherenets.networks.torch.summary import summary

        return f"TorchNetwork({self.name}, width={self.width}): {summary(self._model.builder)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.build, self.width)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it never changes, and scikit-learn copies its arguments often
