"""Stand-ins for the library functions that would not pass a tracer on, such as np.asarray and torch.from_numpy.

No library is patched. A user's function is copied, and the copy finds the stand-ins among its globals.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from scipy import special

from spherenets.activations.callables.tracer import MOST_BRANCHES, ShapeOf, Tracer

_LIBRARIES = {"numpy", "scipy", "torch", "sympy", "spherenets", *sys.stdlib_module_names}
_CONVERSIONS = {  # whether each makes a copy, and whether a tensor
    "numpy": {"asarray": (False, False), "asanyarray": (False, False), "array": (True, False)},
    "torch": {"from_numpy": (False, True), "as_tensor": (False, True), "tensor": (True, True)},
}


def followed(function: Any) -> Any:
    """`function`, as it should be called on a tracer."""
    if (found := _stand_in(function)) is not function:
        return found
    call = type(function).__call__
    return MethodType(_stand_in(call), function) if isinstance(call, FunctionType) else function


def _stand_in(value: Any) -> Any:
    if isinstance(value, ModuleType) or _is_normal(value):
        return _Attributes(value)
    if (replacement := _replacement(value)) is not None:
        return lambda *given, **named: (replacement if given and _is_traced(given[0]) else value)(*given, **named)
    if isinstance(value, MethodType):
        return MethodType(_stand_in(value.__func__), value.__self__)
    if isinstance(value, partial):
        return partial(followed(value.func), *value.args, **value.keywords)
    if isinstance(value, FunctionType) and str(value.__module__).partition(".")[0] not in _LIBRARIES:
        return lambda *given, **named: _copy_of(value)(*given, **named)
    return value


def _is_traced(value: Any) -> bool:
    return isinstance(value, Tracer | ShapeOf)


class _Attributes:
    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._owner, name))

    def __call__(self, *given: Any, **named: Any) -> Any:
        return _stand_in(self._owner(*given, **named))


def _copy_of(function: FunctionType) -> FunctionType:
    def cell_for(cell: CellType) -> CellType:
        found = _stand_in(cell.cell_contents)
        return cell if found is cell.cell_contents else CellType(found)

    # A function that asks for its argument's type must take the branch that a real array would.
    names = {"isinstance": _stand_in(isinstance)} | {key: _stand_in(x) for key, x in function.__globals__.items()}
    names["__builtins__"] = function.__builtins__
    cells = tuple(map(cell_for, function.__closure__ or ()))
    found = FunctionType(function.__code__, names, function.__name__, function.__defaults__, cells)
    found.__kwdefaults__ = function.__kwdefaults__
    return found


def _replacement(function: Any) -> Callable[..., Any] | None:
    """What it does if its first argument is a tracer, or the shape of one."""
    for library, conversions in _CONVERSIONS.items():
        for name, (copy, is_tensor) in conversions.items():
            if function is getattr(sys.modules.get(library), name, _replacement):
                return partial(Tracer.converted, copy=copy, is_tensor=is_tensor)
        for name in ("zeros", "ones", "empty", "full"):
            if function is getattr(sys.modules.get(library), name, _replacement):
                return partial(_filled, f"{name}_like", library == "torch")
    if function is isinstance or function is getattr(sys.modules.get("torch"), "is_tensor", isinstance):
        return lambda t, *kinds: function(t.example if t.trace.questions is None else 0.0, *kinds)
    if function is special.softplus:
        return lambda t: np.logaddexp(0, t)
    if isinstance(function, BuiltinFunctionType) and function.__self__ is math:
        return lambda t, *others: t.apply(function.__name__, t, *others)
    if isinstance(function, MethodType) and _is_normal(function.__self__):
        return partial(_normal, function.__name__, function.__self__)
    if isinstance(function, np.vectorize):
        return partial(_by_cases, followed(function.pyfunc))
    if type(function).__module__.startswith("numpy.polynomial.") and hasattr(function, "convert"):
        return lambda t: np.polyval(function.convert(kind=np.polynomial.Polynomial).coef[::-1], t)
    return None


def _filled(name: str, is_tensor: bool, shape: ShapeOf, *fill: Any, dtype: Any = float) -> Tracer:
    if any(isinstance(value, int) for value in fill):  # the array would hold whole numbers only
        shape.tracer.trace.fail("it fills an array with a whole number")
    like = shape.tracer.converted(dtype, copy=True, is_tensor=is_tensor)
    return like.apply(name, like, *fill)


def _by_cases(function: Callable[..., Any], t: Tracer, *given: Any, **named: Any) -> Any:
    """A function of single numbers, run once along each of its branches."""
    trace, runs = t.trace, count(1)

    def after(answers: tuple[bool, ...]) -> Any:
        if next(runs) > MOST_BRANCHES:
            trace.fail(f"it has more than {MOST_BRANCHES} branches")
        questions = trace.questions = []
        trace.answers = answers
        found, trace.questions = function(t, *given, **named), None
        for turn in reversed(range(len(answers), len(questions))):
            otherwise = after((*answers, *[True] * (turn - len(answers)), False))
            found = np.where(questions[turn], found, otherwise)
        return found

    if trace.questions is not None:
        trace.fail("it nests np.vectorize")
    return np.copy(after(()))


def _is_normal(value: Any) -> bool:
    """scipy.stats.norm, or a frozen one."""
    stats = sys.modules.get("scipy.stats")
    from_scipy = stats is not None and type(value).__module__.startswith("scipy.stats.")
    return from_scipy and stats is not None and type(getattr(value, "dist", value)) is type(stats.norm)


def _normal(method: str, law: Any, t: Any, *given: Any, **named: Any) -> Any:
    frozen = law if hasattr(law, "dist") else law(*given, **named)
    z = (t - frozen.mean()) / frozen.std()
    if method == "pdf":
        return np.exp(-(z**2) / 2) / (math.sqrt(2 * math.pi) * frozen.std())
    if method not in ("cdf", "sf"):
        t.trace.fail(f"it calls norm.{method}")
    return special.ndtr(z if method == "cdf" else -z)
