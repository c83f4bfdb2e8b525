"""A user's callable as a function of arrays, and as a formula if its operations can be traced."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from spherenets._support.quadrature import normal_density
from spherenets._support.types import Array
from spherenets.activations.callables.operations import as_number, number
from spherenets.activations.callables.stand_ins import followed
from spherenets.activations.callables.tracer import Trace, Tracer, Untraceable
from spherenets.activations.facts.evidence import RANGE
from spherenets.activations.facts.formula_ranges import enclose
from spherenets.activations.facts.interval_arithmetic import Interval
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import array_function, normal_form
from tensors.checks import unmasked

_PROBE = np.array([0.83, -1.37, 2.11, -0.29, 0.47, -2.53, 1.19, -0.71, 0.13])
_GRID = np.append((np.arange(-100 * RANGE, 100 * RANGE) + 0.381966) / 100, 0.0)
_FAR = np.outer(np.geomspace(RANGE, 1e4, 200), [-1, 1]).ravel()
_ROUNDING = {False: (1e-9, 1e-14), True: (1e-5, 1e-6)}  # of a value and of the argument, by single precision


class UserFunction:
    """It is called on NumPy arrays or, if it takes none or is a PyTorch module, on tensors."""

    def __init__(self, label: str, source: Callable[[Any], Any]) -> None:
        self.label, self._source, self._trace = label, source, Trace()
        torch, errors = sys.modules.get("torch"), []
        kinds = [None, torch.float64, torch.float32] if torch else [None]
        is_module = torch is not None and isinstance(getattr(source, "__self__", source), torch.nn.Module)
        for self._tensor_type in kinds[is_module:]:
            try:
                together = self(_PROBE)
                break
            except ValueError as error:
                errors.append(error)
        else:
            raise errors[0]
        self._trace.in_single_precision = torch is not None and self._tensor_type is torch.float32
        apart = np.concatenate([self(part) for part in np.split(_PROBE, [2, 5])])
        size = np.abs(together[np.isfinite(together)]).max(initial=0.0)
        if not np.allclose(together, apart, rtol=0, atol=1e-5 * size, equal_nan=True):  # single precision passes
            raise ValueError(
                f"{label} must act element by element, but its value at one point changes with the other points, or "
                "from call to call"
            )

    def __call__(self, t: Array) -> Array:
        flat: Any = t.flatten()  # a copy, since a callable may write to its argument
        if self._tensor_type is not None:
            flat = sys.modules["torch"].from_numpy(flat).to(self._tensor_type)
        try:
            with np.errstate(all="ignore"):
                found = self._source(flat)
            values = np.asarray(found.detach().numpy() if hasattr(found, "detach") else unmasked("its result", found))
            if np.iscomplexobj(values) or values.shape not in ((), (t.size,)):
                raise ValueError(f"it returned {values.dtype} of shape {values.shape} for shape {(t.size,)}")
            return np.broadcast_to(values, t.size).astype(np.float64).reshape(t.shape)
        except (TypeError, ValueError, AttributeError, IndexError, RuntimeError) as error:
            raise ValueError(
                f"{self.label} must map a NumPy array or a tensor to real numbers, element by element: {error}"
            ) from None

    def formula(self) -> sp.Expr:
        """What its operations spell. Raises Untraceable."""
        formula = traced_formula(followed(self._source), self._tensor_type is not None, self._trace)
        self.require_values_of(formula, _GRID)
        self.require_values_of(formula, _FAR)
        return formula

    def require_values_of(self, formula: sp.Expr, t: Array) -> None:
        """A guard against an operation that was misread. It is the trace that shows the two to be one function."""
        function, (of_value, of_argument) = array_function(formula), _ROUNDING[self._trace.in_single_precision]
        own, traced = self(t), function(t)
        with np.errstate(all="ignore"):
            sizes = np.abs(function(_GRID)) * normal_density(_GRID) ** 0.5
            slack = of_value * (np.abs(traced) + sizes[np.isfinite(sizes)].max(initial=0.0))
            overflows = ~np.isfinite(traced) | (~np.isfinite(own) & (np.abs(t) >= RANGE))
            doubtful = ~(np.abs(own - traced) <= slack) & ~overflows
            t, own, traced, slack = (part[doubtful] for part in (t, own, traced, slack))
            nearby = enclose(formula, Interval(t - of_argument * np.abs(t), t + of_argument * np.abs(t))).value
            wrong = ~((nearby.low - slack <= own) & (own <= nearby.high + slack)) | (t == 0)
        if wrong.any():
            first = np.flatnonzero(wrong)[np.argmin(np.abs(t[wrong]))]
            raise Untraceable(
                f"it gives {own[first]:.10g} at t = {t[first]:g}, where its operations spell {traced[first]:.10g}"
            )


def traced_formula(function: Callable[[Any], Any], on_tensors: bool, trace: Trace) -> sp.Expr:
    try:
        found = function(Tracer(trace, T, on_tensors))
        if isinstance(found, Tracer) and found.selection != sp.true:
            trace.fail("it returns a part of its argument")
        formula = as_number(found.value) if isinstance(found, Tracer) else number(float(found))
    except Exception as error:  # the function is the user's, and may raise anything at a tracer
        trace.failures.append(f"it fails on a symbolic argument ({str(error).partition(chr(10))[0][:100]})")
    if trace.failures:
        raise Untraceable(trace.failures[0])
    try:
        return normal_form(formula)
    except ValueError as refusal:
        raise Untraceable(str(refusal).partition(";")[0]) from None
