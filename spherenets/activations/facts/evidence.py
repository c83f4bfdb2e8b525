"""What the bounds must know of a function beyond its values at points. It is established, or declared."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.types import Array, Function
from spherenets.activations.facts.half_line import Order
from spherenets.activations.facts.interval_arithmetic import Interval

RANGE = 37.0  # standard deviations; the normal density underflows soon after
_NOTHING = -500  # a logarithm too small to be worth improving
_CELL = 0.25  # of a standard deviation
_LAST_CELLS = (RANGE, 60.0, 600.0)  # a bound on a half-line is tighter if it starts after the formula's last feature


class Growth(NamedTuple):
    """|f| <= size times order, on a half-line."""

    size: float
    order: Order


class Survey(NamedTuple):
    """A piecewise polynomial that agrees with f at `nodes`, and may break at `kinks`, agrees with it in between."""

    nodes: Array
    kinks: Array


class Evidence(ABC):
    label: str
    function: Function
    homogeneity: float | None  # p with f(c t) = c^p f(t) for all c > 0
    assumptions: tuple[str, ...] = ()  # what the user declared, in words for a result's notes

    @abstractmethod
    def over(self, low: Array, high: Array) -> Interval:
        """The values on each interval."""

    @abstractmethod
    def growth(self, start: float, sign: float) -> Growth:
        """Of f(sign t) for t >= start >= 1."""

    @abstractmethod
    def survey(self, edges: Array, unit: float, scale: float) -> Survey:
        """Between the first and the last edge. `unit` is a typical argument, and `scale` a typical value."""

    @abstractmethod
    def roughness(self, kinks: Array, scale: float) -> str | None:
        """A jump or a cusp that values near the kinks do not show."""

    @abstractmethod
    def lipschitz(self, steepest: float, survey: Survey) -> float | None:
        """sup |f'| on the whole line, given that of the interpolant on [-RANGE, RANGE]."""

    def cell_logs(self, deviation: float, power: float, first: float, last: float) -> tuple[Array, Array]:
        """Outer ends of cells of first <= |Z| <= last, and log E[|f(deviation Z)|^power; cell] from above."""
        z = np.arange(first, last + _CELL / 2, _CELL)
        inner, outer = deviation * z[:-1], deviation * z[1:]
        with np.errstate(divide="ignore"):
            sizes = np.maximum(self.over(inner, outer).size, self.over(-outer, -inner).size)
            return z[1:], power * np.log(sizes) - z[:-1] ** 2 / 2 + math.log(2 * _CELL / math.sqrt(2 * math.pi))

    def log_moment_beyond(self, deviation: float, power: float) -> float:
        """At least log E[|f(deviation Z)|^power; |Z| > RANGE]."""
        best = math.inf if deviation else -math.inf
        for last in _LAST_CELLS if deviation else ():
            logs = [*self.cell_logs(deviation, power, RANGE, last)[1], *self._log_tails(deviation, power, last)]
            best = min(best, math.inf if max(logs) == math.inf else float(special.logsumexp(logs)))
            if best < _NOTHING:
                break
        return best

    def _log_tails(self, deviation: float, power: float, z: float) -> list[float]:
        """A log-concave integrand that falls at a rate of 1 or more has an integral below its first value."""
        start, logs = max(deviation * z, 1.0), []
        with np.errstate(divide="ignore"):
            if deviation * z < 1:
                logs.append(float(power * np.log(self.over(np.array(-1.0), np.array(1.0)).size) - z * z / 2))
            z = min(start / deviation, 1e100)
            for size, order in (self.growth(start, sign) for sign in (1, -1)):
                gaussian, rate, exponent = (max(part, 0) for part in order)
                rise = power * deviation * (2 * gaussian * start + rate + exponent / start)
                log = power * (np.log(size) + Order(gaussian, rate, exponent).log(start)) - z * z / 2
                logs.append(log if rise <= z - 1 else math.inf)
        return logs
