"""A stand-in for an array or a tensor, which holds a formula in t and no values.

What would need the values, such as `if t > 0` or `t.max()`, fails. The failure is recorded first, so that a function
which catches it still has no formula.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

import numpy as np
import sympy as sp
from scipy import special

from spherenets.activations.callables.operations import as_condition, as_number, is_known, number, result_of
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import is_condition

_MOST_NODES = 2000  # a loop can double a formula's size at every turn
MOST_BRANCHES = 32
_SAME_VALUES = ("cpu", "detach", "contiguous", "ravel", "flatten", "squeeze")  # of a flat array
_CASTS = {"double": "float64", "float": "float32", "int": "int32", "long": "int64", "bool": "bool"}


class Untraceable(Exception):
    """The message says what the function does that has no formula."""


@dataclass
class Trace:
    """What the tracers of one call share.

    Under np.vectorize they stand for single numbers, and may branch. Then `questions` lists the conditions that were
    met, and `answers` says how the first of them turn out; the later ones hold.
    """

    failures: list[str] = field(default_factory=list)
    in_single_precision: bool = False
    questions: list["Tracer"] | None = None
    answers: tuple[bool, ...] = ()

    def fail(self, cause: str) -> NoReturn:
        self.failures.append(cause)
        raise Untraceable(cause)


class Tracer:
    """`selection` is the condition of t[condition]. `memory` lists the tracers that may be views of one array."""

    ndim, device, is_cuda, requires_grad = 1, "cpu", False, False

    def __init__(self, trace: Trace, value: sp.Basic, is_tensor: bool, selection: sp.Basic = sp.true) -> None:
        self.trace, self._value, self.is_tensor, self.selection = trace, value, is_tensor, selection
        self._memory = [self]

    @property
    def value(self) -> sp.Basic:
        if self._value is None:
            self.trace.fail("it writes to an array through another that may be a view of it")
        return self._value

    @property
    def example(self) -> Any:
        """An empty array or tensor of its type."""
        array = np.empty(0, bool if is_condition(self.value) else float)
        return sys.modules["torch"].from_numpy(array) if self.is_tensor else array

    @property
    def dtype(self) -> Any:
        return self.example.dtype

    @property
    def shape(self) -> "ShapeOf":
        return ShapeOf(self)

    def reshape(self, shape: Any) -> "Tracer":
        if not (shape.tracer.selection == self.selection if isinstance(shape, ShapeOf) else shape in (-1, (-1,))):
            self.trace.fail("it changes the shape of its argument")
        return self.converted()

    def holding(self, value: sp.Basic) -> "Tracer":
        for count, _ in enumerate(sp.preorder_traversal(value)):
            if count > _MOST_NODES:
                self.trace.fail(f"its formula has more than {_MOST_NODES:,} parts")
        if isinstance(value, sp.Expr) and not value.has(T):
            value = number(float(value))  # SymPy can misjudge the sign of an exact constant such as log(1 + 1e-10)
        return Tracer(self.trace, value, self.is_tensor, self.selection)

    def converted(
        self, dtype: Any = None, *, copy: bool | None = None, is_tensor: bool | None = None, **where: Any
    ) -> "Tracer":
        """Single precision counts as rounding. Any coarser type is a step function of its own."""
        kind = None if dtype is None else str(dtype)[6:] if str(dtype).startswith("torch.") else np.dtype(dtype).name
        whole = kind in ("int32", "int64") and is_condition(self.value)
        if not (kind in (None, "float64", "float32", "bool") or whole) or where.keys() - {"device", "order"}:
            self.trace.fail(f"it converts its argument to {kind or ', '.join(where)}")
        self.trace.in_single_precision |= kind == "float32"
        found = self.holding(
            self.value if kind is None else (as_condition if kind == "bool" else as_number)(self.value)
        )
        found.is_tensor = self.is_tensor if is_tensor is None else is_tensor
        if not copy:
            found._memory = self._memory
            self._memory.append(found)
        return found

    def write(self, new: "Tracer") -> "Tracer":
        if new.selection != self.selection or (is_condition(self.value) and not is_condition(new.value)):
            self.trace.fail("it writes to an array of another shape or type")
        value = new.value if is_condition(self.value) else as_number(new.value)
        for view in self._memory:
            view._value = None
        self._value = value
        return self

    def _plain(self, argument: Any) -> Any:
        if isinstance(argument, Tracer):
            if argument.selection != self.selection or argument.trace is not self.trace:
                self.trace.fail("it combines different parts of its argument")
            return argument.value
        if hasattr(argument, "tolist") or isinstance(argument, np.poly1d):
            argument = argument.tolist() if hasattr(argument, "tolist") else argument.coeffs.tolist()
            argument = argument[0] if isinstance(argument, list) and len(argument) == 1 else argument
        if isinstance(argument, list | tuple):
            return [self._plain(entry) for entry in argument]
        if argument is None or isinstance(argument, str):
            return argument
        return sp.sympify(argument) if isinstance(argument, int) else number(float(argument))

    def apply(self, name: str, *arguments: Any, out: Any = None, inplace: bool = False, **options: Any) -> "Tracer":
        """The operation that NumPy, SciPy or PyTorch knows by that name. PyTorch's end in _ if they are in place."""
        if name.endswith("_"):
            name, inplace = name[:-1], True
        if name.endswith("_like") and ("dtype" in options or "device" in options):
            dtype, _ = options.pop("dtype", None), options.pop("device", None)
            return self.apply(name, self.converted(dtype, copy=True), *arguments[1:], **options)
        if self.trace.questions is not None:  # a number is never changed in place, and for it True + True may be 2
            inplace = False
            if name == "add" and all(map(is_condition, self._plain(arguments))):
                self.trace.fail("it adds two conditions")
        if not is_known(name):
            self.trace.fail(f"it calls {name}")
        try:
            named = {key: self._plain(value) for key, value in options.items()}
            found = self.holding(result_of(name, self._plain(arguments), named))
        except (TypeError, ValueError, KeyError, AttributeError, OverflowError, NotImplementedError):
            self.trace.fail(f"it calls {name} with arguments that are not followed")
        if (target := arguments[0] if inplace else out) is None:
            return found
        return target.write(found) if isinstance(target, Tracer) else self.trace.fail("it writes to another array")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> "Tracer":
        name, out, where = ufunc.__name__, options.pop("out", [None])[0], options.pop("where", True)
        if method != "__call__" or ufunc not in (getattr(np, name, None), getattr(special, name, None)):
            self.trace.fail(f"it calls {name}" + f".{method}" * (method != "__call__"))
        if where is True:
            return self.apply(name, *arguments, out=out, **options)
        return self.apply("where", where, self.apply(name, *arguments, **options), out, out=out)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Tracer":
        if function in _ARRAY_FUNCTIONS:
            return _ARRAY_FUNCTIONS[function](*arguments, **options)
        if getattr(np, name := function.__name__, None) is not function:
            self.trace.fail(f"it calls {name}")
        return self.apply(name, *arguments, **options)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> "Tracer":
        options, name = options or {}, function.__name__.removeprefix("special_").removeprefix("_")
        self = next(value for value in (*arguments, *options.values()) if isinstance(value, Tracer))
        home = getattr(function, "__objclass__", function).__module__ or ""
        if home.partition(".")[0] != "torch" or home.startswith("torch._ops"):  # a user's own may have any name
            self.trace.fail(f"it calls {name}")
        if name == "where" and function is not sys.modules["torch"].where:
            return self._method(name, *arguments, **options)
        return self.apply(_pairwise(name, arguments), *arguments, **options)

    def _method(self, name: str, first: Any, *others: Any, **options: Any) -> "Tracer":
        if name == "where":
            return self.apply(name, others[0], first, *others[1:], **options)
        if name in ("masked_fill", "masked_fill_"):
            return self.apply("where", *others, first, out=first if name.endswith("_") else None, **options)
        return self.apply(_pairwise(name, (first, *others)), first, *others, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.example, name):
            raise AttributeError(name)
        if name in _SAME_VALUES or name == "numpy":
            return lambda: self.converted(is_tensor=self.is_tensor and name != "numpy")
        if name in ("copy", "clone", "astype"):
            return partial(self.converted, copy=True)
        if name in _CASTS:
            return lambda: self.converted(_CASTS[name])
        if name in ("to", "type", "type_as"):
            return lambda dtype: self.converted(None if dtype == "cpu" else getattr(dtype, "dtype", dtype))
        if is_known(name.removesuffix("_")) or name in ("max", "min", "masked_fill", "masked_fill_"):
            return partial(self._method, name, self)
        self.trace.fail(f"it uses .{name}")

    def _selected_by(self, index: Any) -> sp.Basic:
        if index is ... or (isinstance(index, slice) and index == slice(None)):
            return self.selection
        if not (isinstance(index, Tracer) and is_condition(index.value) and self.selection == sp.true):
            self.trace.fail("it picks entries by their position")
        return self._plain(index)

    def __getitem__(self, index: Any) -> "Tracer":
        found = self.converted(copy=isinstance(index, Tracer))
        found.selection = self._selected_by(index)
        return found

    def __setitem__(self, index: Any, new: Any) -> None:
        part = self[index]
        test = part.selection if isinstance(index, Tracer) else sp.true
        self.write(self.holding(result_of("where", [test, part._plain(new), self.value], {})))

    def __bool__(self) -> bool:
        if (questions := self.trace.questions) is None:
            self.trace.fail("it branches on its argument in Python")
        if (turn := len(questions)) > MOST_BRANCHES:
            self.trace.fail(f"it has more than {MOST_BRANCHES} branches")
        questions.append(self)
        return turn >= len(self.trace.answers) or self.trace.answers[turn]

    def _needs_values(self, *arguments: Any, **options: Any) -> NoReturn:
        self.trace.fail("it hands its argument to code that is not followed")

    __array__ = __float__ = __int__ = __index__ = __complex__ = __iter__ = __len__ = __contains__ = _needs_values


class ShapeOf:
    """It serves to make another array of that shape, and shows no length."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer

    def _needs_length(self, *arguments: Any) -> NoReturn:
        self.tracer.trace.fail("it uses the length of its argument")

    __getitem__ = __len__ = __eq__ = _needs_length


def _pairwise(name: str, arguments: Any) -> str:
    """PyTorch's max of two tensors is the larger, and that of a tensor and a number reduces along an axis."""
    tensors = len(arguments) == 2 and all(isinstance(x, Tracer) or hasattr(x, "detach") for x in arguments)
    return f"{name}imum" if name in ("max", "min") and tensors else name


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for test, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(test, choice, default)
    return default


def _piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    """A later condition overrides an earlier one, and a spare function serves where none holds."""
    tests = [condlist] if isinstance(condlist, Tracer) else list(condlist)
    values = [entry(x.copy()) if callable(entry) else entry for entry in funclist]
    return _select(tests[::-1], values[: len(tests)][::-1], *values[len(tests) :])


_ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.select: _select,
    np.piecewise: _piecewise,
    np.copy: lambda x: x.converted(copy=True),
    np.atleast_1d: lambda x: x.converted(),
    np.ravel: lambda x: x.converted(),
    np.ndim: lambda x: x.ndim,
}


def _add_operators() -> None:
    def method(name: str, reflected: bool = False, inplace: bool = False) -> Callable[..., Tracer]:
        return lambda *operands: operands[0].apply(name, *operands[:: -1 if reflected else 1], inplace=inplace)

    for name in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
        setattr(Tracer, f"__{name}__", method(name))
    for name in ("add", "sub", "mul", "truediv", "pow", "and", "or", "xor", "mod", "floordiv"):
        setattr(Tracer, f"__{name}__", method(name))
        setattr(Tracer, f"__r{name}__", method(name, reflected=True))
        setattr(Tracer, f"__i{name}__", method(name, inplace=True))


_add_operators()
