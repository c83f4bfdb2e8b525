"""Mehler's series E f(a X) f(b Y) = sum_m f_m(a) f_m(b) rho^m, for an activation or its slope.

The Hermite coefficients f_m(a) of f(a Z) are smooth in log a, even if f has kinks. So they are found at a few
deviations in each octave and interpolated, and a million distinct variances cost little more than ten.
"""

import math
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import fft

from spherenets._support.quadrature import merged_edges, normal_density, panel_rule
from spherenets._support.threads import serial_blas
from spherenets._support.types import Array, Function
from spherenets.activations.activation import Activation
from spherenets.activations.expansions.quadrature import Panels, overflows, panels_for, reach_of
from spherenets.activations.facts.evidence import RANGE
from spherenets.activations.facts.smooth_panels import interpolant, resolve
from spherenets.kernels._loops import CHUNK, projections, series
from spherenets.kernels.activation import pair_moment

_TOLERANCE, _SLOPE_TOLERANCE = 1e-13, 1e-11  # of the geometric mean of the two mean squares
_TABLE_ERROR = 1e-14
_TABLE_SIZES = (25, 75, 200, 400)
_FURTHER = 1.42  # than for a mean square: a Hermite function falls only as the root of the normal density

Line = tuple[float, float]  # (u, v) stands for f(t) = (u t + v) sigma'(t), and None for sigma itself
SLOPE: Line = 0.0, 1.0


class _Octave:
    """f(a Z) for top / 2 <= a <= top."""

    def __init__(self, activation: Activation, top: float, line: Line | None) -> None:
        self.activation, self.top, self.line = activation, top, line
        ends = np.array([top / 2, top])
        self.extent = max(
            deviation * min(_FURTHER * reach_of(activation.facts, deviation), RANGE) for deviation in ends
        )
        self.panels = panels_for(activation.facts, ends)
        self._tables: dict[int, Array | None] = {}

    @cached_property
    def function(self) -> Function:
        facts = self.activation.facts
        if (line := self.line) is None:
            return facts.function
        if line != SLOPE:
            slope = _octave(self.activation, self.top, SLOPE).function
            return lambda t: (line[0] * t + line[1]) * slope(t)
        if self.top < 1 and not overflows(facts, 1.0):  # differences over short panels would be lost in rounding
            return _octave(self.activation, 1.0, SLOPE).function
        edges = np.union1d(self.panels.edges, [-self.extent, self.extent])
        fine = resolve(facts.function, edges, math.sqrt(facts.second_moment), 1e-14)
        return interpolant(facts.function, fine).derivative()

    def expansions(self, deviations: Array, terms: int) -> tuple[Array, Array]:
        """The root mean square of each f(a Z), and its first coefficients over that."""
        if terms not in self._tables:
            self._tables[terms] = self._table(terms)
        if (table := self._tables[terms]) is None:
            return self._by_quadrature(deviations, terms)
        found = chebyshev.chebvander(1 + 2 * np.log2(deviations / self.top), len(table) - 2) @ table[1:]
        return table[0, 0] * np.exp(found[:, 0]), found[:, 1:]

    def _table(self, terms: int) -> Array | None:
        """A typical size, above the Chebyshev series of log(size / typical) and of each coefficient."""
        for count in _TABLE_SIZES:
            places = np.cos(np.pi * (np.arange(count) + 0.5) / count)
            sizes, coefficients = self._by_quadrature(self.top * 2 ** ((places - 1) / 2), terms)
            if not (sizes.min() > 1e-30 * sizes.max() > 0):
                break
            table = fft.dct(np.column_stack([np.log(sizes / sizes[count // 2]), coefficients]), axis=0) / count
            table[0] /= 2
            if np.abs(table[-3:]).max() < _TABLE_ERROR:
                return np.vstack([np.full(terms + 1, sizes[count // 2]), table])
        return None

    def _by_quadrature(self, deviations: Array, terms: int) -> tuple[Array, Array]:
        step = min(1.0, 10 / math.sqrt(terms)) * self.top / 2
        nodes, weights = panel_rule(merged_edges(-self.extent, self.extent, step, self.panels.edges), 20)
        values, sizes, coefficients = self.function(nodes), np.empty(len(deviations)), []
        for index, deviation in enumerate(deviations):
            masses = weights / deviation * normal_density(nodes / deviation)
            sizes[index] = np.linalg.norm(np.sqrt(masses) * values)
            coefficients.append(projections(nodes / deviation, masses * values / (sizes[index] or 1), terms - 1))
        return sizes, np.array(coefficients)


_octave = lru_cache(maxsize=256)(_Octave)


@lru_cache(maxsize=1024)
def _fits(activation: Activation, top: float) -> bool:
    return not overflows(activation.facts, top)


def slope_at_zero(left: float, right: float) -> float:
    """At a kink it is the slope between the two that is nearest to 0, as in PyTorch's ReLU."""
    return float(np.clip(0.0, min(left, right), max(left, right)))


class Series:
    """Of sigma, or of a line times sigma', at distinct deviations in increasing order."""

    def __init__(self, activation: Activation, deviations: Array, line: Line | None = None) -> None:
        self.activation, self.deviations, self.line = activation, deviations, line
        with np.errstate(divide="ignore"):
            self._tops = 2 ** np.ceil(np.log2(deviations))
        if (top := self._tops[-1]) and not _fits(activation, top):
            self._tops[self._tops == top] = deviations[-1]

    def expansions(self, terms: int, chosen: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The root mean square of each f(a Z), and its first coefficients over that."""
        deviations, tops = self.deviations[chosen], self._tops[chosen]
        sizes, coefficients = np.empty(len(tops)), np.zeros((len(tops), terms))
        for top in np.unique(tops):
            own = slice(np.searchsorted(tops, top), np.searchsorted(tops, top, "right"))
            if top:
                with serial_blas():
                    sizes[own], coefficients[own] = self._at(top).expansions(deviations[own], terms)
            else:
                value = self._at_zero()
                sizes[own], coefficients[own, 0] = abs(value), np.sign(value)
        return sizes, coefficients

    def sums(self, terms: int, left: Array, right: Array, rho: Array) -> Array:
        """For the deviations at those indices. It is NaN where that many terms are too few."""
        chosen = np.zeros(len(self.deviations), bool)
        chosen[left] = chosen[right] = True
        if not chosen.all():
            left, right = (np.cumsum(chosen)[side] - 1 for side in (left, right))
        sizes, coefficients = self.expansions(terms, chosen)
        chunks = coefficients.reshape(len(sizes), -1, CHUNK)
        squares = np.einsum("ick,ick->ic", chunks, chunks)
        # Summed from the far end: one minus the part that is kept would round a small rest to zero.
        beyond = np.maximum((sizes > 0) * (1 + _TABLE_ERROR) - squares.sum(axis=1), 0)
        rests = np.sqrt(np.cumsum(np.column_stack([beyond, squares[:, :0:-1]]), axis=1))[:, ::-1].copy()
        tolerance = _SLOPE_TOLERANCE if self.line else _TOLERANCE
        return series(coefficients, rests, left, right, rho, tolerance) * (sizes[left] * sizes[right])

    def tables(self, left: Array, right: Array) -> int:
        """The cost of the tables for these pairs, in small ones. A kink away from 0 needs large ones."""
        return len(np.union1d(self._tops[left], self._tops[right])) * (12 if self.activation.facts.kinks.any() else 1)

    def by_quadrature(self, left: int, right: int, rho: float) -> float:
        low, high = sorted((left, right))
        narrow, wide = self._at(self._tops[low]), self._at(self._tops[high])
        panels = Panels(*map(np.union1d, narrow.panels, wide.panels))
        return pair_moment(self.activation, panels, self.deviations[low], self.deviations[high], rho, wide.function)

    def _at(self, top: float) -> _Octave:
        return _octave(self.activation, float(top), self.line)

    def _at_zero(self) -> float:
        if self.line is None:
            return float(self.activation(0.0))
        return self.line[1] * slope_at_zero(*self.activation.facts.slope(np.array([-1e-300, 1e-300])))
