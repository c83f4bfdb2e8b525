"""A function of one variable, and its Hermite series."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from spherenets._support.checks import unmasked, whole_number
from spherenets._support.types import Array, Function
from spherenets.activations.catalogue import T
from spherenets.activations.established import Established
from spherenets.activations.evidence import RANGE
from spherenets.activations.formula import normal_form, rational
from spherenets.activations.hermite import hermite_coefficients
from spherenets.activations.probed import Probed, Stated
from spherenets.activations.shape import Shape

MAX_HERMITE_DEGREE = 10_000
_MAX_BALL_DEGREE = 2000
_PROBE = np.array([0.83, -1.37, 2.11, -0.29, 0.47, -2.53, 1.19, -0.71, 0.13])

ActivationLike: TypeAlias = "Activation | str | sp.Basic | Callable[[Array], Any]"


class Activation:
    """sigma = sum_m s_m h_m, in the basis h_m = He_m / sqrt(m!) that is orthonormal under N(0, 1).

    `source` is a name ("relu"), an expression in t ("t^3 - 3t"), a SymPy expression in one symbol, a NumPy
    callable or another Activation. It must be defined on the whole line and square-integrable under the Gaussian.
    `name` is its label, and `formula` its SymPy expression, or None for a callable.

    What the bounds need of a formula is established from it. A callable is only probed, and its results say so. You can
    state its facts instead: `lipschitz`, a bound on its slope; `kinks`, outside which it has no sharp feature; or
    `homogeneity`, p with sigma(c t) = c^p sigma(t) for all c > 0.
    """

    def __init__(
        self,
        source: ActivationLike,
        *,
        lipschitz: float | None = None,
        homogeneity: float | None = None,
        kinks: Any = None,
    ) -> None:
        self.name: str
        self.formula: sp.Expr | None = None
        self._source: Any = source._source if isinstance(source, Activation) else source
        self._stated: Stated = Stated.checked(lipschitz, homogeneity, kinks)
        if isinstance(source, Activation) and self._stated == Stated():
            self._stated = source._stated
        if isinstance(self._source, sp.FunctionClass):
            self._source = self._source(T)
        if isinstance(self._source, str | sp.Basic):
            if self._stated != Stated():
                raise ValueError("facts are stated for a callable only; those of a formula are established from it")
            self.formula = normal_form(self._source)
            self.name = " ".join(str(self._source).split())
            self._shape = _formula_shape(self.name, self.formula)
        elif callable(self._source):
            self.name = getattr(self._source, "__name__", type(self._source).__name__)
            self._shape = Shape(Probed(self.name, _elementwise(self.name, self._source), self._stated))
            if self._stated.lipschitz is not None and self._shape.lipschitz is None:
                raise ValueError(f"{self.name} is not Lipschitz: it has {self._shape.roughness}")
        else:
            raise ValueError(
                f"an activation is a name, an expression in t, a SymPy expression or a callable, not {source!r}"
            )

    def __call__(self, t: Any) -> Array:
        return self._shape.function(np.array(unmasked("t", t), dtype=np.float64))[()]

    def __repr__(self) -> str:
        return f"Activation({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Activation) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Activation, **vars(self._stated)), (self._source,)

    @property
    def _key(self) -> Hashable:
        # A callable may change its parameters, so what is cached for it belongs to this one reading.
        return self._shape if self.formula is None else self.formula

    @cached_property
    def degree(self) -> int | None:
        """The degree if the formula is a polynomial, otherwise None."""
        if self.formula is None or not self.formula.is_polynomial(T):
            return None
        return int(max(0, sp.degree(sp.expand(self.formula), T)))

    @cached_property
    def _squared(self) -> "Activation":
        """sigma^2 / E sigma^2. A formula stays one, so that its far and thin features are still found."""
        total = self.second_moment or 1.0
        if self.formula is not None:
            return Activation(sp.Mul(1 / rational(total), self.formula**2, evaluate=False))
        return Activation(lambda t: self(t) ** 2 / total, kinks=self._stated.kinks)

    def _stretched(self, factor: float, label: str) -> "Activation":
        """sigma(factor t)."""
        found, stated = Activation.__new__(Activation), self._stated
        found.name, found.formula = label, None
        found._stated = Stated.checked(
            stated.lipschitz and stated.lipschitz * factor,
            stated.homogeneity,
            stated.kinks and np.divide(stated.kinks, factor),
        )
        if self.formula is None:
            found._source = lambda t: self(factor * t)
            found._shape = Shape(Probed(label, found._source, found._stated))
        else:
            found.formula = found._source = normal_form(self.formula.subs(T, rational(factor) * T))
            found._shape = _formula_shape(label, found.formula)
        return found

    @property
    def second_moment(self) -> float:
        """E sigma(Z)^2 for a standard normal Z."""
        return self._shape.second_moment

    def hermite(self, degree: int) -> Array:
        """s_m = E sigma(Z) h_m(Z) for m = 0..degree, each within about 1e-15 (E sigma^2)^(1/2)."""
        degree = whole_number("degree", degree, 0, MAX_HERMITE_DEGREE)
        if self.degree is not None:
            exact = [float(c) * math.sqrt(math.factorial(m)) for m, c in enumerate(he_coefficients(self.formula))]
            return np.array(exact + [0.0] * degree)[: degree + 1]
        coefficients = hermite_coefficients(self._shape.function, degree, self._shape.edges, RANGE)
        coefficients[np.abs(coefficients) < 3e-16 * math.sqrt(self.second_moment)] = 0
        return coefficients

    def tail(self, degree: int) -> float:
        """R(d) = sum_{m > d} s_m^2, the squared tail.

        A formula keeps its relative accuracy however small R(d) is, up to d = 2000. A callable, which is known
        only to double precision, loses it below about 1e-22 E sigma^2.
        """
        return float(self._tails(degree)[-1])

    def _tails(self, degree: int) -> Array:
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


def he_coefficients(polynomial: sp.Expr) -> list[sp.Expr]:
    """c_m with polynomial = sum_m c_m He_m, exactly: t^j = sum_i j! / (2^i i! (j - 2i)!) He_(j - 2i)."""
    powers = sp.Poly(polynomial, T).all_coeffs()[::-1]
    return [
        sp.Add(*(powers[j] * math.comb(j, m) * sp.factorial2(j - m - 1) for j in range(m, len(powers), 2)))
        for m in range(len(powers))
    ]


def _enclosed_tails(formula: sp.Expr, degree: int, second_moment: float) -> list[float]:
    """Tails from ball arithmetic, at a precision raised until the last has ten digits or underflows."""
    from spherenets.activations.enclosure import NoEnclosure, enclose_series

    try:
        for bits in (128, 256, 512, 1150):
            tails = enclose_series(formula, degree, bits - min(0, int(math.log2(second_moment)))).tails
            if tails[-1].rel_accuracy_bits() > 36:
                break
    except NoEnclosure:
        return []
    return [max(0.0, float(tail)) for tail in tails]


@lru_cache(maxsize=256)
def _formula_shape(label: str, formula: sp.Expr) -> Shape:
    return Shape(Established(label, formula))


def _elementwise(label: str, source: Callable[[Array], Any]) -> Function:
    def function(t: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                found = source(t.flatten())  # a copy, since a callable may write to its argument
            values = np.asarray(unmasked("its result", found))
            if np.iscomplexobj(values) or values.shape not in ((), (t.size,)):
                raise ValueError(f"it returned {values.dtype} of shape {values.shape} for shape {(t.size,)}")
            return np.broadcast_to(values, t.size).astype(np.float64).reshape(t.shape)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{label} must map a NumPy array to real numbers, element by element: {error}") from None

    together, apart = function(_PROBE), np.concatenate([function(part) for part in np.split(_PROBE, [2, 5])])
    size = np.abs(together[np.isfinite(together)]).max(initial=0.0)
    if not np.allclose(together, apart, rtol=0, atol=1e-5 * size, equal_nan=True):  # single precision passes
        raise ValueError(
            f"{label} must act element by element, but its value at one point changes with the other points, or "
            "from call to call"
        )
    return function
