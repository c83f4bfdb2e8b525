"""The range of a formula and of its slope, over intervals or over a half-line."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy import special

from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import softplus_argument


class Range(NamedTuple):
    """Both are of the type of the argument: `Interval` or `Far`. Across a jump the slope is unbounded."""

    value: Any
    slope: Any


def enclose(formula: sp.Expr, t: Any) -> Range:
    with np.errstate(all="ignore"):
        return _Walk(t)(formula)


class _Walk:
    def __init__(self, t: Any) -> None:
        self.t, self.zero, self.one = t, t.constant(0, 0), t.constant(1, 1)
        self.anything = t.constant(-np.inf, np.inf)

    def number(self, value: Any) -> Any:
        return self.t.constant(float(value), float(value), exact=value in (0, 1, -1))

    def __call__(self, node: sp.Basic) -> Range:
        if node == T:
            return Range(self.t, self.one)
        if not node.has(T):
            return Range(self.number(node), self.zero)
        if isinstance(node, sp.Piecewise):
            return self.piecewise(node.args)
        if isinstance(node, sp.exp):
            return self.exp(node.args[0])
        if isinstance(node, sp.cosh | sp.sinh):
            mirrored = self.times(self.exp(-node.args[0]), self(sp.Integer(1 if node.func == sp.cosh else -1)))
            return self.times(self.plus(self.exp(node.args[0]), mirrored), self(sp.S.Half))
        if isinstance(node, sp.tan):
            return self.times(self(sp.sin(node.args[0])), self.power(self(sp.cos(node.args[0])), -1))
        # These two are taken whole: their parts overflow, and they are common.
        if (inner := softplus_argument(node)) is not None:
            u = self(inner)
            return Range(u.value.softplus(), u.slope * self.logistic(u.value))
        if node.is_Pow and node.exp.is_negative and (inner := softplus_argument(sp.log(node.base))) is not None:
            u = self(-inner)
            return self.power(Range(self.logistic(u.value), u.slope * self.bell(u.value)), -node.exp)
        if node.is_Pow:
            return self.power(self(node.base), node.exp)
        operations = {sp.Add: self.plus, sp.Mul: self.times, sp.Max: self.larger, sp.Min: self.smaller}
        if operation := operations.get(type(node)):
            return reduce(operation, map(self, node.args))
        return self.unary(node, self(node.args[0]))

    def unary(self, node: sp.Basic, inner: Range) -> Range:
        u, slope = inner
        if isinstance(node, sp.sign | sp.Heaviside):
            below = self(sp.Integer(-1 if node.func == sp.sign else 0))
            jump = self.choose(u, self(sp.S.One), below, continuous=False)
            at_zero = self.number(node.func(0, *node.args[1:]))
            return Range(u.select(jump.value, jump.value, jump.value.hull(at_zero)), jump.slope)
        value, derivative = {
            sp.Abs: lambda: (abs(u), u.select(self.one, -self.one, self.t.constant(-1, 1))),
            sp.log: lambda: (u.log(), u.power(-1)),
            sp.sin: lambda: (u.wave(np.sin), u.wave(np.cos)),
            sp.cos: lambda: (u.wave(np.cos), -u.wave(np.sin)),
            sp.tanh: lambda: (u.rising(np.tanh), self.number(4) * self.bell(u + u)),
            sp.atan: lambda: (u.rising(np.arctan), (self.one + u.power(2)).power(-1)),
            sp.erf: lambda: (u.rising(special.erf), self.number(2 / math.sqrt(math.pi)) * (-u.power(2)).exp()),
        }[type(node)]()
        return Range(value, slope * derivative)

    def logistic(self, u: Any) -> Any:
        """Below 0 it is written so that a half-line shows its decay."""
        plain = u.rising(special.expit)
        return u.select(plain, u.exp() * (-u).rising(special.expit), plain)

    def bell(self, u: Any) -> Any:
        """The logistic function's slope, exp(-|u|) / (1 + exp(-|u|))^2."""
        return (-abs(u)).exp() * abs(u).rising(special.expit).power(2)

    def plus(self, u: Range, v: Range) -> Range:
        return Range(u.value + v.value, u.slope + v.slope)

    def times(self, u: Range, v: Range) -> Range:
        return Range(u.value * v.value, u.slope * v.value + u.value * v.slope)

    def power(self, u: Range, exponent: Any) -> Range:
        if exponent == 1:
            return u
        return Range(
            u.value.power(float(exponent)), self.number(exponent) * u.value.power(float(exponent - 1)) * u.slope
        )

    def exp(self, argument: sp.Expr) -> Range:
        linear = [term for term in sp.Add.make_args(argument) if term.has(T) and (term / T).is_number]
        rate, rest = sp.Add(*linear) / T, self(argument - sp.Add(*linear))
        value = self.t.exp_with(float(rate), rest.value)
        return Range(value, value * (self.number(rate) + rest.slope))

    def larger(self, u: Range, v: Range) -> Range:
        return self.choose(u.value + -v.value, u, v)

    def smaller(self, u: Range, v: Range) -> Range:
        return self.choose(u.value + -v.value, v, u)

    def choose(self, switch: Any, above: Range, below: Range, continuous: bool = True) -> Range:
        slopes = above.slope.hull(below.slope) if continuous else self.anything
        value = switch.select(above.value, below.value, above.value.hull(below.value))
        return Range(value, switch.select(above.slope, below.slope, slopes))

    def piecewise(self, branches: Any) -> Range:
        if not branches:
            return Range(self.anything, self.anything)
        (value, test), *rest = branches
        if test == sp.true:
            return self(value)
        return self.choose(self.margin(test).value, self(value), self.piecewise(rest), continuous=False)

    def margin(self, test: sp.Basic) -> Range:
        """Positive where `test` holds, and negative where it fails."""
        if test.is_Relational:
            return self(test.gts - test.lts)
        return reduce(self.larger if isinstance(test, sp.Or) else self.smaller, map(self.margin, test.args))
