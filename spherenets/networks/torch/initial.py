"""The laws of a module's tensors, read from the operations that filled them while it was built."""

import inspect
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from spherenets.networks.laws import GAUSSIAN, SIGNS, UNIFORM, Law, Truncated

_FEW = 16  # numbers that a user may well have typed
_NO_CUT = 9  # deviations; a cut beyond them changes the variance by less than doubles can hold


@dataclass(frozen=True)
class Origin:
    draws: frozenset[int] = frozenset()  # the random fills on which it depends


@dataclass(frozen=True)
class Fixed(Origin):
    """The same in every module. It is `loaded` if its numbers came from outside the operations that were seen."""

    loaded: bool = False


@dataclass(frozen=True)
class Drawn(Origin):
    """Entries of mean + deviation times `law`. Those of an orthogonal matrix are not `independent`."""

    law: Law = GAUSSIAN
    mean: float = 0.0
    deviation: float = 1.0
    independent: bool = True


@dataclass(frozen=True)
class Unread(Origin):
    """`before` is the law that it had until a part of it was set to zero."""

    reason: str = ""
    before: Drawn | None = None


def named_arguments(operation: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """All those of an `aten` operation, by the names of its schema."""
    schema = operation._schema.arguments  # noqa: SLF001  (PyTorch has no public name for it)
    defaults = {entry.name: entry.default_value for entry in schema}
    return defaults | dict(zip(defaults, args, strict=False)) | dict(kwargs)


def _uniform(low: float, high: float) -> Drawn:
    return Drawn(law=UNIFORM, mean=(low + high) / 2, deviation=(high - low) / math.sqrt(12))


def _truncated(mean: float, std: float, a: float, b: float, **others: Any) -> Drawn | None:
    cut = min(b - mean, mean - a) / std
    if cut >= _NO_CUT:
        return Drawn(mean=mean, deviation=std)
    if not math.isclose(b - mean, mean - a):
        return None
    return Drawn(law=(law := Truncated(round(cut, 12))), mean=mean, deviation=std * math.sqrt(law.kept_variance))


def _orthogonal(tensor: torch.Tensor, gain: float, **others: Any) -> Drawn:
    return Drawn(deviation=abs(gain) / math.sqrt(max(len(tensor), tensor[0].numel())), independent=False)


def _coin(is_fair: bool, low: float = 0) -> Drawn | None:
    return Drawn(law=SIGNS, mean=low + 0.5, deviation=0.5) if is_fair else None


_FILLS: dict[str, Callable[[dict[str, Any]], Drawn | None]] = {
    "uniform": lambda given: _uniform(given["from"], given["to"]),
    "normal": lambda given: Drawn(mean=given["mean"], deviation=given["std"]),
    "rand": lambda given: _uniform(0, 1),
    "randn": lambda given: Drawn(),
    "bernoulli": lambda given: _coin(given.get("p") == 0.5),
    "randint": lambda given: _coin(given["high"] - given.get("low", 0) == 2, given.get("low", 0)),
}
# These two take many operations, so they are known by their place on the call stack.
_INITIALISERS: dict[Any, Callable[..., Drawn | None]] = {
    torch.nn.init.trunc_normal_.__code__: _truncated,
    torch.nn.init.orthogonal_.__code__: _orthogonal,
}
# (factor, shift), from the number that the tensor meets
_AFFINE: dict[str, Callable[[float], tuple[float, float]]] = {
    "mul": lambda number: (number, 0),
    "div": lambda number: (1 / number if number else math.inf, 0),
    "add": lambda number: (1, number),
    "sub": lambda number: (1, -number),
}
_OVERWRITING = {*_FILLS, "copy", "fill", "zero", "zeros", "ones", "full", "eye", "new_zeros", "new_ones", "new_full"}


class Recorder(TorchDispatchMode):
    """`branches` tells whether Python has looked at a random number, so that one module may not stand for all.

    `states` holds a hash of the generator's state before each random fill. Fills from one state are not independent.
    """

    def __init__(self) -> None:
        super().__init__()
        self.branches, self.states, self._fills = False, list[int](), 0
        self._known: dict[int, tuple[Origin, int, torch.Tensor]] = {}  # the tensor keeps its address from reuse

    def origin(self, tensor: torch.Tensor) -> Origin:
        if _address(tensor) not in self._known:
            return Fixed(loaded=tensor.numel() > _FEW)
        origin, fingerprint, _ = self._known[_address(tensor)]
        if fingerprint != _fingerprint(tensor):
            any_draw = frozenset(range(self._fills))
            return Unread(any_draw, "is changed outside PyTorch") if origin.draws else Fixed(loaded=True)
        if isinstance(origin, Drawn) and (_repeats(tensor) or not (origin.independent or _is_whole(tensor))):
            return Unread(origin.draws, "repeats or cuts a draw")
        return origin

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, given = func.overloadpacket.__name__.rstrip("_"), named_arguments(func, args, kwargs or {})
        name = name.removesuffix("_like")
        read = {key: value for key, value in given.items() if key != "out"}
        if (name in _OVERWRITING and (name != "bernoulli" or given.get("p") is not None)) or "empty" in name:
            read.pop("self", None)
        origins = [self.origin(value) for value in tree_leaves(read) if torch.is_tensor(value)]
        target = given.get("out", given.get("self"))
        before = self.origin(target) if torch.is_tensor(target) else Fixed()
        result = self._run(func, args, kwargs or {}, given.get("generator") or torch.default_generator)
        if initialiser := _initialiser():
            law, local = _INITIALISERS[initialiser.f_code](**initialiser.f_locals), initialiser.f_locals["tensor"]
            self._write(local, self._filled(law, "trunc_normal_ with unequal ends"), self.origin(local))
        elif not (outputs := [value for value in tree_leaves(result) if torch.is_tensor(value)]):
            self.branches |= any(origin.draws for origin in origins)
        elif not func.is_view and torch.Tag.inplace_view not in func.tags:
            found = self._after(name, torch.Tag.nondeterministic_seeded in func.tags, given, origins, outputs[0])
            for output in outputs:
                self._write(output, found, before if output is target else None, name)
        return result

    def _run(self, func: Any, args: Any, kwargs: Any, generator: torch.Generator) -> Any:
        if torch.Tag.nondeterministic_seeded not in func.tags:
            return func(*args, **kwargs)
        before, result = _state(generator), func(*args, **kwargs)
        if _state(generator) != before:
            self.states.append(before)
        return result

    def _after(self, name: str, random: bool, given: dict[str, Any], origins: list[Origin], result: Any) -> Origin:
        draws = frozenset[int]().union(*(origin.draws for origin in origins))
        if random:
            return self._filled(_FILLS[name](given) if name in _FILLS and not origins else None, name, draws)
        if "empty" in name:
            return Unread(reason="is never filled")
        if fixed := [origin for origin in origins if isinstance(origin, Fixed)]:
            if len(fixed) == len(origins):
                return Fixed(loaded=any(origin.loaded for origin in fixed))
        elif not origins:
            return Fixed()
        source, other = given.get("src", given.get("self")), given.get("other")
        keeps_shape = torch.is_tensor(source) and source.shape == result.shape
        if isinstance(drawn := origins[0], Drawn) and keeps_shape and result.is_floating_point():
            if name in ("clone", "_to_copy", "copy"):
                return drawn
            number = not torch.is_tensor(other) or (other.numel() == 1 and isinstance(origins[1], Fixed))
            if name in _AFFINE and number and given.get("alpha", 1) == 1 and not given.get("rounding_mode"):
                factor, shift = _AFFINE[name](float(cast(float, other)))
                return replace(drawn, mean=drawn.mean * factor + shift, deviation=drawn.deviation * abs(factor))
        return Unread(draws, f"is made by {name}")

    def _filled(self, law: Drawn | None, name: str, draws: frozenset[int] = frozenset()) -> Origin:
        self._fills += 1
        return replace(law or Unread(reason=f"is drawn by {name}"), draws=draws | {self._fills - 1})

    def _write(self, tensor: torch.Tensor, origin: Origin, before: Origin | None, name: str = "") -> None:
        """`before` is the origin of the memory that is written to, if that is not new."""
        if isinstance(origin, Drawn) and not origin.deviation:
            origin = Fixed()
        if before and not _is_whole(tensor):
            if draws := origin.draws | before.draws:
                zeroed = name in ("fill", "zero") and isinstance(before, Drawn) and not tensor.any()
                origin = Unread(draws, "is filled in parts", before if zeroed else None)  # type: ignore[arg-type]
            else:
                origin = Fixed(loaded=any(getattr(part, "loaded", False) for part in (origin, before)))
        self._known[_address(tensor)] = origin, _fingerprint(tensor), tensor


def _initialiser() -> Any:
    frame = inspect.currentframe()
    while frame and frame.f_code not in _INITIALISERS:
        frame = frame.f_back
    return frame


def _state(generator: torch.Generator) -> int:
    return hash(generator.get_state().numpy().tobytes())


def _address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _fingerprint(tensor: torch.Tensor) -> int:
    """Of all its memory, since NumPy can write to that unseen."""
    return zlib.crc32(torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy().data)


def _repeats(tensor: torch.Tensor) -> bool:
    """Whether two entries may share memory."""
    reach = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False


def _is_whole(tensor: torch.Tensor) -> bool:
    return tensor.nbytes == tensor.untyped_storage().nbytes() and not _repeats(tensor)
