"""A function of one variable, and its Hermite series."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache, partial
from typing import Any, TypeAlias, cast

import numpy as np
import sympy as sp

from spherenets._support.types import Array, Function
from spherenets.activations.callables.declared import Declaration, Declared
from spherenets.activations.callables.operations import as_number
from spherenets.activations.callables.reading import UserFunction
from spherenets.activations.callables.tracer import Tracer, Untraceable
from spherenets.activations.expansions.hermite import hermite_coefficients
from spherenets.activations.facts.evidence import RANGE
from spherenets.activations.facts.from_formula import Established
from spherenets.activations.facts.summary import Facts
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import normal_form, rational
from tensors.checks import unmasked, whole_number

MAX_HERMITE_DEGREE = 10_000
_MAX_BALL_DEGREE = 2000
_HOW_TO_DECLARE = (
    "declare its facts: Activation(f, resolution=..., lipschitz=...), where resolution is the width of its narrowest "
    "feature, and growth=(A, p) may replace lipschitz"
)

ActivationLike: TypeAlias = "Activation | str | sp.Basic | Callable[[Any], Any]"


class Activation:
    """sigma = sum_m s_m h_m, in the basis h_m = He_m / sqrt(m!) that is orthonormal under N(0, 1).

    `source` is a name ("relu"), an expression in t ("t^3 - 3t"), a SymPy expression in one symbol, a callable on NumPy
    arrays or PyTorch tensors, or another Activation. It must be defined on the whole line and square-integrable under
    the Gaussian. `name` is its label, and `formula` its SymPy expression. A callable is traced to a formula, and what
    the bounds need is established from that.

    A callable that cannot be traced has the formula None, and no kernel or bound until you declare what its values
    cannot show. Give `resolution`, the width of its narrowest bump, dip or wave, together with `lipschitz`, a bound on
    its slope, or `growth`, a pair (A, p) with |sigma(t)| <= A (1 + |t|)^p. A narrower feature is allowed between two of
    the `kinks` that you list. Or give `homogeneity` alone: p with sigma(c t) = c^p sigma(t) for all c > 0.
    """

    def __init__(
        self, source: ActivationLike, *, lipschitz: float | None = None, homogeneity: float | None = None,
        kinks: Any = None, resolution: float | None = None, growth: tuple[float, float] | None = None,
    ) -> None:  # fmt: skip
        self.name: str
        self.formula: sp.Expr | None = None
        self._declaration = Declaration.checked(lipschitz, homogeneity, kinks, resolution, growth)
        if isinstance(source, Activation) and not self._declaration.given:
            vars(self).update(vars(source))
            return
        self._source: Any = source._source if isinstance(source, Activation) else source
        if isinstance(self._source, sp.FunctionClass):
            if not (isinstance(self._source.nargs, sp.FiniteSet) and 1 in self._source.nargs):
                raise ValueError(f"{self._source} is not a known function of one variable")
            self._source = self._source(T)
        if isinstance(self._source, str | sp.Basic):
            if self._declaration.given:
                raise ValueError("facts are declared for a callable only; those of a formula are established from it")
            formula = normal_form(self._source)
            self.name = " ".join(str(self._source).split())
            self._take(formula)
        elif callable(self._source):
            self.name = getattr(self._source, "__name__", type(self._source).__name__)
            self._read(UserFunction(self.name, self._source))
        else:
            raise ValueError(
                f"an activation is a name, an expression in t, a SymPy expression or a callable, not {source!r}"
            )

    def _take(self, formula: sp.Expr) -> None:
        self._known: Facts | None = _facts_of(self.name, formula)
        self.function: Function = self._known.function
        self.formula = formula

    def _read(self, function: UserFunction) -> None:
        """A declaration serves where no formula is found, and where it says more than is shown of the formula."""
        declaration = self._declaration
        declaration.require_unrefuted(self.name, function)
        try:
            formula = function.formula()
            facts = _facts_of(self.name, formula)
            function.require_values_of(formula, facts.survey.nodes)
        except Untraceable as cause:
            self._untraced = str(cause)
        except ValueError as refusal:
            if not declaration.is_enough:
                advice = f". If you know better, {_HOW_TO_DECLARE}" * ("not shown" in str(refusal))
                raise ValueError(f"{refusal}{advice}") from None
        else:
            if not (declaration.is_enough and declaration.lipschitz is not None and facts.lipschitz is None):
                return self._take(formula)
        self._declare(function)

    def _declare(self, function: Function) -> None:
        declaration, self.function = self._declaration, function
        self._known = Facts(Declared(self.name, function, declaration)) if declaration.is_enough else None
        if self._known and declaration.lipschitz is not None and self._known.lipschitz is None:
            raise ValueError(f"{self.name} is not Lipschitz: it has {self._known.roughness}")

    @property
    def facts(self) -> Facts:
        if self._known is None:
            raise ValueError(
                f"{self.name} cannot be traced to a formula: {self._untraced}. Its values alone could miss a thin or "
                "far feature, so even its kernel is unknown. Write it with element-wise operations such as np.where, "
                f"or {_HOW_TO_DECLARE}"
            )
        return self._known

    def __call__(self, t: Any) -> Array:
        if isinstance(t, Tracer) and self.formula is not None:  # within a callable that is being traced
            return cast(Array, t.holding(self.formula.xreplace({T: as_number(t.value)})))
        return self.function(np.array(unmasked("t", t), dtype=np.float64))[()]

    def __repr__(self) -> str:
        return f"Activation({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Activation) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.formula is None:
            return partial(Activation, **self._declaration.given), (self._source,)
        # A traced callable is stored as its formula: it may have changed since, or be a lambda.
        return Activation, (self._source if isinstance(self._source, str) else self.formula,), {"name": self.name}

    @property
    def _key(self) -> Hashable:
        # A callable may change its parameters, so what is cached for it belongs to this one reading.
        return self.function if self.formula is None else self.formula

    @cached_property
    def degree(self) -> int | None:
        """The degree if the formula is a polynomial, otherwise None."""
        if self.formula is None or not self.formula.is_polynomial(T):
            return None
        return int(max(0, sp.degree(sp.expand(self.formula), T)))

    @cached_property
    def squared(self) -> "Activation":
        """sigma^2 / E sigma^2. A formula stays one, so that its far and thin features are still found."""
        total = self.second_moment or 1.0
        if self.formula is not None:
            return Activation(sp.Mul(1 / rational(total), self.formula**2, evaluate=False))
        return _derived(f"{self.name} squared", lambda t: self(t) ** 2 / total, self._declaration.squared(self, total))

    def stretched(self, factor: float, label: str) -> "Activation":
        """sigma(factor t)."""
        if self.formula is not None:
            return named_formula(label, normal_form(self.formula.subs(T, rational(factor) * T)))
        function = self.facts.function
        return _derived(label, lambda t: function(factor * t), self._declaration.stretched(factor))

    @property
    def second_moment(self) -> float:
        """E sigma(Z)^2 for a standard normal Z."""
        return self.facts.second_moment

    def hermite(self, degree: int) -> Array:
        """s_m = E sigma(Z) h_m(Z) for m = 0..degree, each within about 1e-15 (E sigma^2)^(1/2)."""
        degree = whole_number("degree", degree, 0, MAX_HERMITE_DEGREE)
        if self.degree is not None:
            exact = [float(c) * math.sqrt(math.factorial(m)) for m, c in enumerate(he_coefficients(self.formula))]
            return np.array(exact + [0.0] * degree)[: degree + 1]
        coefficients = hermite_coefficients(self.facts.function, degree, self.facts.edges, RANGE)
        coefficients[np.abs(coefficients) < 3e-16 * math.sqrt(self.second_moment)] = 0
        return coefficients

    def tail(self, degree: int) -> float:
        """R(d) = sum_{m > d} s_m^2, the squared tail.

        A formula keeps its relative accuracy however small R(d) is, up to d = 2000. A callable with no
        formula loses it below about 1e-22 E sigma^2.
        """
        return float(self.tails_to(degree)[-1])

    def tails_to(self, degree: int) -> Array:
        """R(0)..R(degree)."""
        degree = whole_number("degree", degree, 0, MAX_HERMITE_DEGREE)
        squares = self.hermite(min(max(2 * degree, 400), MAX_HERMITE_DEGREE)) ** 2
        rest = self.second_moment - math.fsum(squares)
        if self.degree is not None or rest < 1e-14 * self.second_moment:
            rest = 0.0
        tails = (np.append(np.cumsum(squares[:0:-1])[::-1], 0) + rest)[: degree + 1]
        if tails[-1] < 1e-7 * self.second_moment and self.formula is not None and self.degree is None:
            enclosed = _enclosed_tails(self.formula, min(degree, _MAX_BALL_DEGREE), self.second_moment)
            tails[: len(enclosed)] = enclosed
        return tails


def as_activation(source: ActivationLike) -> Activation:
    if isinstance(source, Activation):
        return source
    return _named(source) if isinstance(source, str) else Activation(source)


_named = lru_cache(maxsize=256)(Activation)


def named_formula(name: str, formula: sp.Expr) -> Activation:
    """The formula must be in normal form."""
    found = Activation.__new__(Activation)
    found.name, found._source, found._declaration = name, formula, Declaration()
    found._take(formula)
    return found


def _derived(name: str, function: Function, declaration: Declaration) -> Activation:
    found = Activation.__new__(Activation)
    found.name, found.formula, found._source, found._declaration = name, None, function, declaration
    found._declare(function)
    return found


def he_coefficients(polynomial: sp.Expr) -> list[sp.Expr]:
    """c_m with polynomial = sum_m c_m He_m, exactly: t^j = sum_i j! / (2^i i! (j - 2i)!) He_(j - 2i)."""
    powers = sp.Poly(polynomial, T).all_coeffs()[::-1]
    return [
        sp.Add(*(powers[j] * math.comb(j, m) * sp.factorial2(j - m - 1) for j in range(m, len(powers), 2)))
        for m in range(len(powers))
    ]


def _enclosed_tails(formula: sp.Expr, degree: int, second_moment: float) -> list[float]:
    """Tails from ball arithmetic, at a precision raised until the last has ten digits or underflows."""
    from spherenets.activations.expansions.proved_hermite import NoEnclosure, enclose_series

    try:
        for bits in (128, 256, 512, 1150):
            tails = enclose_series(formula, degree, bits - min(0, int(math.log2(second_moment)))).tails
            if tails[-1].rel_accuracy_bits() > 36:
                break
    except NoEnclosure:
        return []
    return [max(0.0, float(tail)) for tail in tails]


@lru_cache(maxsize=256)
def _facts_of(label: str, formula: sp.Expr) -> Facts:
    return Facts(Established(label, formula))
