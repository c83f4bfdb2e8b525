"""A module's forward pass at the user's points."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

from spherenets._support.types import Array
from spherenets.networks.torch.building import Builder, in_one_line
from spherenets.networks.torch.seeding import borrowed, next_seed

SOFTMAX = ("softmax", "log_softmax", "special_softmax", "special_log_softmax")
_CALL, _PER_LAYER = 1.5e5, 4e4


class _Logits(TorchFunctionMode):
    """It remembers what went into each softmax, and passes that on through a logarithm."""

    def __init__(self) -> None:
        super().__init__()
        self.pairs: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **kwargs or {}), getattr(func, "__name__", "")
        if name in SOFTMAX:
            self.pairs.append((result, args[0] if args else kwargs["input"]))
        elif name == "log" and args and (logits := self.behind(args[0])) is not None:
            self.pairs.append((result, logits))
        return result

    def behind(self, output: Any) -> torch.Tensor | None:
        return next((logits for result, logits in self.pairs if result is output), None)


class Runner:
    """The forward pass at given rows. `at_logits` says that a final softmax is left out.

    Whole numbers may be tokens or measurements, and the model decides which.
    """

    def __init__(self, builder: Builder, rows: Array) -> None:
        self.builder = builder
        real = next((x.dtype for x in builder.module.parameters() if x.is_floating_point()), torch.get_default_dtype())
        whole = [torch.int64] * bool(np.all(rows == np.round(rows)) and np.abs(rows).max() < 2**53)
        failures = []
        for kind in [real, *whole]:
            self.inputs = torch.tensor(rows).to(kind)
            try:
                with builder.fresh(0) as module, _Logits() as watch:
                    output = module(self.inputs.clone())
                break
            except Exception as error:  # the forward pass is the user's, and may raise anything
                failures.append(error)
        else:
            about_type = "Long" in str(failures[0]) and len(failures) > 1
            raise ValueError(
                f"the model fails on {len(rows)} inputs of shape {rows.shape[1:]}, with "
                f"{in_one_line(failures[about_type])}"
            ) from failures[about_type]
        self.at_logits = watch.behind(output) is not None
        self.outputs = self.by_row(output).shape[1]

    @cached_property
    def flops(self) -> int:
        """Of a forward pass."""
        with self.builder.fresh(0) as module, FlopCounterMode(display=False) as counter:
            self.values(module)
        return counter.get_total_flops()

    @cached_property
    def cost(self) -> float:
        """Of a draw, in about nanoseconds. It is a count, since effort never depends on time."""
        return _CALL + _PER_LAYER * len(list(self.builder.module.modules())) + 6 * self.builder.size + self.flops / 20

    def ignores_the_batch(self) -> bool:
        """Whether one more row leaves the outputs as they were."""
        rows = self.inputs.double().numpy()
        found = [
            runner.sample(1, np.random.default_rng(0))[0, : len(rows)]
            for runner in (self, Runner(self.builder, np.concatenate([rows, rows[:1]])))
        ]
        return np.allclose(found[0], found[1], 0, 1e-3 * np.abs(found).max())

    def sample(self, size: int, generator: np.random.Generator) -> Array:
        """Of shape (size, rows, outputs)."""
        found = np.empty((size, len(self.inputs), self.outputs))
        with borrowed():
            for index in range(size):
                with self.builder.fresh(next_seed(generator)) as module:
                    found[index] = self.values(module)
        return found

    def values(self, module: nn.Module) -> Array:
        """Of shape (rows, outputs)."""
        try:
            if not self.at_logits:
                output = module(self.inputs.clone())
            else:
                with _Logits() as watch:
                    output = watch.behind(module(self.inputs.clone()))
        except Exception as error:
            raise ValueError(f"the model's forward pass raised {in_one_line(error)}") from error
        return self.by_row(output)

    def by_row(self, output: Any) -> Array:
        if not (torch.is_tensor(output) and output.is_floating_point() and output.numel()):
            raise ValueError(f"the model must return one tensor of real numbers, not {_kind(output)}")
        if (count := len(self.inputs)) > 1 and output.shape[:1] != (count,):
            raise ValueError(
                f"the model returns shape {tuple(output.shape)} for inputs of shape {tuple(self.inputs.shape)}. Both "
                "need one input to a row, along their first axis"
            )
        return finite(output.reshape(count, -1))


def finite(values: torch.Tensor) -> Array:
    if not np.isfinite(found := values.detach().double().numpy()).all():
        row = int(np.argwhere(~np.isfinite(found))[0, 0])
        raise ValueError(f"the model gives {'a NaN' if np.isnan(found).any() else 'an infinity'} in row {row}")
    return found


def _kind(output: Any) -> str:
    return f"{output.dtype} of shape {tuple(output.shape)}" if torch.is_tensor(output) else f"a {type(output).__name__}"
