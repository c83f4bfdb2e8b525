"""Interval arithmetic on arrays, rounded outward. An end may be infinite."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from spherenets._support.types import Array

_ROUNDING = 1e-15  # relative; several times the error of NumPy's and SciPy's functions
_TINY, _HUGE = 5e-324, np.finfo(float).max


class Interval:
    """Callers silence NumPy's warnings. Overflow and undefined values widen an interval."""

    def __init__(self, low: Any, high: Any) -> None:
        self.low: Array = np.minimum(np.fmax(low, -np.inf), _HUGE)  # fmax turns NaN into its other argument
        self.high: Array = np.maximum(np.fmin(high, np.inf), -_HUGE)

    @classmethod
    def rounded(cls, low: Any, high: Any, exact: Any = False) -> Self:
        ends = cls(low, high)
        low, high = (np.where(exact, 0, np.abs(end) * _ROUNDING + _TINY) for end in (ends.low, ends.high))
        return cls(ends.low - low, ends.high + high)

    @property
    def plain(self) -> "Interval":
        return self

    @property
    def size(self) -> Array:
        """The largest absolute value."""
        return np.maximum(-self.low, self.high)

    def constant(self, low: float, high: float, exact: bool = True) -> Self:
        return self.rounded(np.full_like(self.low, low), np.full_like(self.low, high), exact)

    def __add__(self, other: Self) -> Self:
        return self.rounded(self.low + other.low, self.high + other.high, (self.size == 0) | (other.size == 0))

    def __neg__(self) -> Self:
        return type(self)(-self.high, -self.low)

    def __mul__(self, other: Self) -> Self:
        corners = np.array([u * v for u in (self.low, self.high) for v in (other.low, other.high)])
        corners = np.where(np.isnan(corners), 0, corners)  # 0 times a number too large to hold
        product = self.rounded(corners.min(axis=0), corners.max(axis=0), (self.size == 0) | (other.size == 0))
        return product.at_least(np.where((self.low >= 0) & (other.low >= 0), 0, -np.inf))

    def __abs__(self) -> Self:
        return type(self)(np.maximum(np.maximum(self.low, -self.high), 0), self.size)

    def at_least(self, floor: Any) -> Self:
        return type(self)(np.maximum(self.low, floor), np.maximum(self.high, floor))

    def meet(self, other: Self) -> Self:
        return type(self)(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def hull(self, other: Self) -> Self:
        return type(self)(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def select(self, above: Self, below: Self, neither: Self) -> Self:
        """By the sign of this interval."""
        tests, parts = [self.low > 0, self.high < 0], (above, below, neither)
        lows, highs = [part.low for part in parts], [part.high for part in parts]
        return type(self)(np.select(tests, lows[:2], lows[2]), np.select(tests, highs[:2], highs[2]))

    def rising(self, function: Callable[[Array], Array]) -> Self:
        return self.rounded(function(self.low), function(self.high))

    def wave(self, function: Callable[[Array], Array]) -> Self:
        """The sine or the cosine."""
        middle = self.low / 2 + self.high / 2
        value, radius = function(middle), np.maximum(self.high - middle, middle - self.low) * (1 + _ROUNDING)
        radius = radius + _ROUNDING * np.abs(value)
        return self.rounded(value - radius, value + radius).meet(self.constant(-1, 1))

    def power(self, exponent: float) -> Self:
        if exponent < 0:
            base = self.power(-exponent)
            low = np.where((base.low >= 0) | (base.high < 0), 1 / base.high, -np.inf)
            one_sign = (base.low > 0) | ((base.low < 0) & (base.high <= 0))
            return self.rounded(low, np.where(one_sign, 1 / base.low, np.inf))
        if exponent % 2 == 1:
            return self if exponent == 1 else self.rising(lambda end: end**exponent)
        sizes = abs(self) if exponent % 2 == 0 else self.at_least(0)
        return self.rounded(sizes.low**exponent, sizes.high**exponent, sizes.size == 0).at_least(0)

    def exp(self) -> Self:
        return self.rising(np.exp).at_least(0)

    def exp_with(self, rate: float, rest: Self) -> Self:
        """exp(rate t + rest), where this interval is t."""
        return (self * self.constant(rate, rate, rate == 0) + rest).exp()

    def log(self) -> Self:
        return self.at_least(0).rising(np.log)

    def softplus(self) -> Self:
        return self.rising(lambda end: np.logaddexp(0, end)).at_least(0)
