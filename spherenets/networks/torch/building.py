"""Fresh modules from a user's `build`, and the checks that make them independent draws of one law."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import nn

from spherenets.networks.torch.initial import Drawn, Fixed, Origin, Recorder
from spherenets.networks.torch.seeding import other_generators, seeded
from tensors.checks import reserve

_COPIES = 2  # doubles for each parameter, which is four modules in single precision
_MOST_SEARCHED = 2e7  # parameters, if they grow with the square of the width
_PLAIN = 16  # distinct values at most, in a parameter that is set by hand


def tensors_of(module: nn.Module) -> dict[str, torch.Tensor]:
    """Its parameters, its buffers and its attributes that are tensors, under each of their names."""
    found: dict[str, torch.Tensor] = {
        f"{prefix}.{name}".lstrip("."): value
        for prefix, part in module.named_modules(remove_duplicate=False)
        for name, value in vars(part).items()
        if torch.is_tensor(value)
    }
    found.update(module.named_parameters(remove_duplicate=False))
    found.update(module.named_buffers(remove_duplicate=False))
    return found


class Builder:
    """`module` is one draw, and `origins` says how each of its `tensors` was made.

    `irregular` gives the reason, if another draw might be made by other steps.
    """

    def __init__(self, build: Callable[[int], Any], width: int) -> None:
        self.build, self.width = build, width
        if (outline := self.outline(width)) is not None:
            size = sum(tensor.numel() for tensor in outline.parameters() if not nn.parameter.is_lazy(tensor))
            reserve(f"modules of {size:,} parameters", _COPIES * size)
        with seeded(0):
            untouched = other_generators()
        with seeded(0):
            with Recorder() as self.recorder:
                self.module = self._built(width)
            elsewhere = other_generators() != untouched
        self.tensors = tensors_of(self.module)
        self._require_usable()
        self.origins = {name: self.recorder.origin(tensor) for name, tensor in self.tensors.items()}
        with seeded(0):
            self._require_seeded(self._built(width))
        with seeded(1), Recorder() as recorder:
            other = tensors_of(self._built(width))
        self._require_fresh(other)
        self.irregular = (
            "build draws from NumPy or Python, whose laws are not read"
            if elsewhere
            else "build looks at its own draws, so its steps may vary"
            if self.recorder.branches or not self._alike(other, recorder)
            else None
        )
        if self.wide is not None and not any(map(any, self.wide.values())):
            raise ValueError(f"build ignores its width: the module has the same shapes at {width} and at {2 * width}")

    @contextmanager
    def fresh(self, seed: int) -> Iterator[nn.Module]:
        """Within this, dropout and its kin follow the seed too."""
        with seeded(seed):
            module = self._built(self.width)
            with torch.no_grad():
                yield module

    def outline(self, width: int) -> nn.Module | None:
        """A module that takes no memory, or None if `build` cannot make one."""
        try:
            with seeded(0), torch.device("meta"), warnings.catch_warnings(action="ignore"):
                return self._built(width)
        except ValueError:
            return None

    @cached_property
    def wide(self) -> dict[str, tuple[bool, ...]] | None:
        """For each tensor, which of its axes grow with the width. None if a wider module has other tensors."""
        with seeded(0):
            outline = self.outline(2 * self.width)
            wider = tensors_of(self._built(2 * self.width) if outline is None else outline)
        if [(name, x.ndim) for name, x in wider.items()] != [(name, x.ndim) for name, x in self.tensors.items()]:
            return None
        return {
            name: tuple(large > small for large, small in zip(wider[name].shape, tensor.shape, strict=True))
            for name, tensor in self.tensors.items()
        }

    def nearest_width(self, width: int) -> int:
        """One that `build` takes, as attention takes only a multiple of its heads, and that is quick to build."""
        width = min(width, max(int(self.width * math.sqrt(_MOST_SEARCHED / self.size)), self.width))
        if self.outline(self.width) is None:
            return width
        for step in (step for step in range(1, self.width + 1) if self.width % step == 0):
            if self.outline(near := max(round(width / step), 1) * step) is not None:
                return near
        return self.width

    @cached_property
    def size(self) -> int:
        return sum(tensor.numel() for tensor in self.module.parameters())

    def _built(self, width: int) -> nn.Module:
        try:
            module = self.build(width)
        except Exception as error:  # it is the user's, and may raise anything
            raise ValueError(f"build({width}) raised {in_one_line(error)}") from error
        if not isinstance(module, nn.Module):
            raise ValueError(f"build must return a torch.nn.Module, not a {type(module).__name__}")
        return module

    def _require_usable(self) -> None:
        for name, tensor in self.tensors.items():
            if nn.parameter.is_lazy(tensor):
                raise ValueError(f"{name} is lazy, and has no size yet: give its layer the number of its inputs")
            if tensor.device.type != "cpu" or tensor.is_complex():
                raise ValueError(f"{name} must be real and on the CPU, not {tensor.dtype} on {tensor.device}")
        for name, tensor in self.module.named_parameters():
            if getattr(self.recorder.origin(tensor), "reason", "") == "is never filled" and tensor.numel():
                raise ValueError(f"build never initialises {name}")
            if not tensor.isfinite().all():
                raise ValueError(f"build gives {name} a NaN or an infinity")

    def _require_seeded(self, again: nn.Module) -> None:
        if again is self.module or {*map(id, again.parameters())} & {*map(id, self.module.parameters())}:
            raise ValueError("build returns the same module, or the same layer, twice: it must make a fresh one")
        if name := next((name for name, x in tensors_of(again).items() if not _same(x, self.tensors.get(name))), None):
            raise ValueError(
                f"build draws {name} from a generator that we cannot seed. Use PyTorch's own, with no generator="
            )

    def _require_fresh(self, other: dict[str, torch.Tensor]) -> None:
        kept = [name for name, tensor in self.tensors.items() if _same(tensor, other.get(name))]
        for name in kept:
            origin, tensor = self.origins[name], self.tensors[name]
            varied = len(tensor.unique()) > _PLAIN
            if isinstance(origin, Fixed) and origin.loaded and isinstance(tensor, nn.Parameter) and varied:
                raise ValueError(
                    f"build loads {name}, as with trained weights, and it must draw them afresh. Register a table that "
                    "is meant to be fixed as a buffer"
                )
            if isinstance(origin, Drawn) and (not origin.law.is_sign or tensor.numel() > 64) and tensor.numel() > 1:
                raise ValueError(f"build gives {name} the same values under every seed: it must not set a seed itself")
        if len(kept) == len(self.tensors):
            raise ValueError("build gives the same module under every seed: it must draw its parameters afresh")

    def _alike(self, other: dict[str, torch.Tensor], recorder: Recorder) -> bool:
        def law(origin: Origin) -> Any:
            return vars(origin) | {"draws": None, "before": None}

        return other.keys() == self.tensors.keys() and all(
            law(origin) == law(recorder.origin(other[name]))
            and (origin.draws or _same(self.tensors[name], other[name]))
            for name, origin in self.origins.items()
        )


def _same(one: torch.Tensor, other: torch.Tensor | None) -> bool:
    return other is not None and one.shape == other.shape and bool(((one == other) | (one != one)).all())


def in_one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
