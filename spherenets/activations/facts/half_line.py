"""Interval arithmetic on a half-line: for every t >= start, f(t) lies in exp(g t^2 + r t) t^p times an interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.facts.interval_arithmetic import Interval

_LOG_POWER = 1 / 8  # log t <= t^p / (e p)


class Order(NamedTuple):
    """exp(gaussian t^2 + rate t) t^power. Of two, the later in sorted order grows faster."""

    gaussian: float = 0.0
    rate: float = 0.0
    power: float = 0.0

    def times(self, other: "Order", exponent: float = 1) -> "Order":
        return Order(*(mine + exponent * theirs for mine, theirs in zip(self, other, strict=True)))

    def log(self, t: float) -> float:
        return self.gaussian * t * t + self.rate * t + self.power * math.log(t)

    def beyond(self, start: float) -> Interval:
        """Its values for t >= start."""
        slopes = [slope for slope in (2 * self.gaussian * start, self.rate, self.power / start) if slope]
        if not slopes:
            return Interval(1.0, 1.0)
        if abs(slopes[0]) < sum(abs(slope) for slope in slopes if slope * slopes[0] < 0):
            return Interval(0.0, np.inf)  # it turns somewhere
        first = Interval.rounded(self.log(start), self.log(start)).exp()
        return Interval(first.low, np.inf) if slopes[0] > 0 else Interval(0.0, first.high)


@dataclass(frozen=True)
class Far:
    """`plain` encloses the values themselves, and often keeps what `order` times `factor` loses."""

    start: float
    order: Order
    factor: Interval
    plain: Interval

    @classmethod
    def variable(cls, start: float, sign: float) -> "Far":
        """sign t, for t >= start >= 1."""
        return cls(start, Order(power=1), Interval(sign, sign), Interval(*sorted([sign * start, sign * np.inf])))

    def _new(self, order: Order, factor: Interval, plain: Interval) -> "Far":
        plain = plain.meet(order.beyond(self.start) * factor)
        if factor.size == 0 or order == Order() or (np.isfinite(plain.size) and not np.isfinite(factor.size)):
            return self._flat(plain)
        return Far(self.start, order, factor, plain)

    def _flat(self, plain: Interval) -> "Far":
        return Far(self.start, Order(), plain, plain)

    def _combined(self, other: "Far", operation: Callable[[Interval, Interval], Interval]) -> "Far":
        order = max((part.order for part in (self, other) if part.factor.size), default=Order())
        factors = (part.factor * part.order.times(order, -1).beyond(self.start) for part in (self, other))
        return self._new(order, operation(*factors), operation(self.plain, other.plain))

    def constant(self, low: float, high: float, exact: bool = True) -> "Far":
        return self._flat(self.plain.constant(low, high, exact))

    def __add__(self, other: "Far") -> "Far":
        return self._combined(other, Interval.__add__)

    def __neg__(self) -> "Far":
        return Far(self.start, self.order, -self.factor, -self.plain)

    def __mul__(self, other: "Far") -> "Far":
        return self._new(self.order.times(other.order), self.factor * other.factor, self.plain * other.plain)

    def __abs__(self) -> "Far":
        return self._new(self.order, abs(self.factor), abs(self.plain))

    def hull(self, other: "Far") -> "Far":
        return self._combined(other, Interval.hull)

    def select(self, above: "Far", below: "Far", neither: "Far") -> "Far":
        if self.plain.low > 0 or self.factor.low > 0:
            return above
        return below if self.plain.high < 0 or self.factor.high < 0 else neither

    def rising(self, function: Callable[[Array], Array]) -> "Far":
        return self._flat(self.plain.rising(function))

    def wave(self, function: Callable[[Array], Array]) -> "Far":
        return self._flat(self.plain.wave(function))

    def power(self, exponent: float) -> "Far":
        return self._new(Order().times(self.order, exponent), self.factor.power(exponent), self.plain.power(exponent))

    def exp(self) -> "Far":
        """u <= c t^p is at most a multiple of t or of t^2, if c and p allow."""
        top, power, plain = float(self.factor.high), self.order.power, self.plain.exp()
        if self.order[:2] == (0, 0) and math.isfinite(top):
            if (top < 0 and power >= 1) or (top > 0 and 0 < power <= 1 and self.plain.high == np.inf):
                return self._new(Order(rate=top * self.start ** (power - 1)), Interval(0.0, 1.0), plain)
            if top > 0 and 1 < power <= 2 and self.plain.high == np.inf:
                return self._new(Order(gaussian=top * self.start ** (power - 2)), Interval(0.0, 1.0), plain)
        return self._flat(plain)

    def exp_with(self, rate: float, rest: "Far") -> "Far":
        """exp(rate t + rest). With a bounded rest the order is exact, so that the result can divide."""
        whole = (self * self.constant(rate, rate, rate == 0) + rest).exp()
        others = rest.plain.exp()
        if rate and others.low > 0 and others.high < np.inf:
            return self._new(Order(rate=rate * float(self.factor.low)), others, whole.plain)
        return whole

    def log(self) -> "Far":
        gaussian, rate, power = self.order
        most = power / (math.e * _LOG_POWER)
        terms = {2.0: (gaussian, gaussian), 1.0: (rate, rate), _LOG_POWER: sorted([0, most])}
        ceiling = self.factor if self.factor.low > 0 else Interval(self.factor.high, self.factor.high)
        total, line = self._flat(ceiling.log()), Interval(-np.inf, np.inf)
        for exponent, (low, high) in terms.items():
            total += self._new(Order(power=exponent), Interval.rounded(low, high, low == high), line)
        if not self.factor.low > 0:
            floor: Any = self.plain.log().low
            total = total.hull(self.constant(floor, floor))
        return self._new(total.order, total.factor, total.plain.meet(self.plain.log()))

    def softplus(self) -> "Far":
        """It is within log 2 of max(u, 0)."""
        ramp = self._new(self.order, self.factor.at_least(0), self.plain.at_least(0))
        total = ramp + self.constant(0, math.log(2), exact=False)
        return self._new(total.order, total.factor, self.plain.softplus())
