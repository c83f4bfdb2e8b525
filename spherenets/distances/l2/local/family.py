"""The functions of the amplitude b in a velocity, as affine maps of free coefficients. Any coefficients are unbiased.

With t = eta . x, a neuron's polynomial is
sum_j p_j (zeta . x) t^j + sum_j a_j (grad xi . x) . (grad eta . x) t^j + q (r - 1 + sum_j h_j t^j).
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from spherenets._support.quadrature import panel_rule
from spherenets._support.types import Array

Slot = tuple[str, int]  # ("p", j), ("a", j), ("h", j); or a mean: ("whole", 2), ("own", 2), ("whole", 4)
_KNOTS = {True: (0, 0.003, 0.012, 0.045, 0.12, 0.25, 0.5, 0.8, 1.2, 1.7, 2.5), False: (0, 0.2, 0.6, 1.2, 2.2, 4, 7)}
_FINE, _COARSE = 12, 9  # nodes to a panel


class Amplitude(NamedTuple):
    """The law of b: a sign or a normal, times r^power over its root mean square, where r is a chi variable."""

    signs: bool
    dim: int
    power: float

    def log_density(self, b: Array) -> Array:
        """Of b > 0, up to a constant."""
        scale = math.sqrt(2**self.power * special.poch(self.dim / 2, self.power))
        if self.signs:
            r = (b * scale) ** (1 / self.power)
            return self.dim * np.log(r) - r * r / 2 - np.log(b)
        r = np.exp(np.arange(-45, 4, 0.025)) if self.power else np.ones(1)  # the trapezoid rule in log r
        sizes = r**self.power / scale
        return special.logsumexp(
            self.dim * np.log(r) - r * r / 2 - np.log(sizes) - (b[:, None] / sizes) ** 2 / 2, axis=1
        )

    def edges(self) -> Array:
        """Of panels over which the density p changes little. They reach to where b^3 p is e^-100 of its value at 1."""
        logs = np.linspace(0, 16, 800)
        falls = self.log_density(np.ones(1)) - self.log_density(np.exp(logs))
        steps = falls + 8 * logs
        outer = np.exp(np.interp(np.arange(0, steps[np.argmax(falls - 3 * logs > 100)] + 5, 5), steps, logs))
        return np.unique(
            np.concatenate([_KNOTS[self.signs], 0.2 / 5.0 ** np.arange(8 if self.dim >= self.power else 45), outer])
        )


class Family:
    """`slots[x] @ (coefficients, 1)` holds the function x at the nodes, times the roots of their probabilities.

    The last Taylor order is J. The first `radial` coefficients are all that degree 0 may use.
    """

    def __init__(self, amplitude: Amplitude, last: int, nodes: int) -> None:
        self._edges, self._nodes = amplitude.edges(), nodes
        b, lengths = panel_rule(self._edges, nodes)
        p = np.exp(amplitude.log_density(b))
        p /= 2 * lengths @ p
        knots = _KNOTS[amplitude.signs]
        hats, shape, bases = np.array([np.interp(b, knots, row) for row in np.eye(len(knots))]).T, b * p, []
        for j in range(last):  # with signs p vanishes at 0, so the functions must too
            bases.append(shape[:, None] * hats[:, int(amplitude.signs and j > 0) :])
            shape = self._above(shape)[0]
        ends = np.cumsum([0] + [basis.shape[1] for basis in bases * 2])
        placed = np.zeros((2 * last + 1, len(b), ends[-1] + 1))
        for index, basis in enumerate(bases * 2):
            placed[index, :, ends[index] : ends[index + 1]] = basis
        radial, turned = placed[:last], placed[last:]

        top, at_zero = np.outer(b * p, np.eye(ends[-1] + 1)[-1]), []
        for j in range(last):  # T_(j+1) = int_b^inf (T_j - m_j)
            top, whole = self._above(top - radial[j] - turned[j])
            at_zero.append(whole)
        functions = {("p", j): f / p[:, None] for j, f in enumerate([*radial, top])}
        functions |= {("a", j): (b[:, None] * turned[j] + (j + 1) * turned[j + 1]) / p[:, None] for j in range(last)}
        if last > 2 or not amplitude.signs:
            bump, slope = np.array([b - 2 * b**3, 1 - 10 * b**2 + 8 * b**4]) * np.exp(-2 * b * b) / 2 * amplitude.signs
            carriers = (slope - self._above(p)[0]) / p, bump / p
            functions |= {("h", j + 1): np.outer(h, 2 * at_zero[1]) for j, h in enumerate(carriers)}
        masses = 2 * lengths * p
        mean = {slot: masses @ f for slot, f in functions.items()}
        means = {("whole", 2): -(masses * b) @ functions["p", 0], ("own", 2): mean["p", 1] + mean["a", 0]}
        means |= {("whole", 4): mean["p", 3] + mean["a", 2] / 3} if last > 2 else {}
        self.slots = {slot: f * np.sqrt(masses)[:, None] for slot, f in functions.items()}
        self.slots |= {slot: row[None] for slot, row in means.items()}
        self.radial = int(ends[last])
        if last > 2 or amplitude.signs:  # T_J(0) = 0 fixes one coefficient of m_(J-1)
            self.radial -= 1
            fixed, change = self.radial - 3, np.eye(ends[-1] + 1)
            change[fixed] -= at_zero[-1] / at_zero[-1][fixed]
            change = np.delete(change, fixed, axis=1)
            self.slots = {slot: f @ change for slot, f in self.slots.items()}
        self._products: dict[tuple[Slot, Slot], Array] = {}

    def product(self, first: Slot, second: Slot) -> Array:
        """The mean of the two functions' product, as a bilinear form."""
        if (first, second) not in self._products:
            self._products[first, second] = self.slots[first].T @ self.slots[second]
        return self._products[first, second]

    def _above(self, values: Array) -> tuple[Array, Array]:
        """The integral from each node upward, and from 0, of the polynomials through each panel's values."""
        x, weights = legendre.leggauss(self._nodes)
        series = legendre.legint(np.linalg.inv(legendre.legvander(x, self._nodes - 1)), lbnd=1)
        within, halves = -legendre.legval(x, series).T, np.diff(self._edges)[:, None, None] / 2
        panels = values.reshape(len(halves), self._nodes, -1) * halves
        totals = np.cumsum((weights @ panels)[::-1], axis=0)[::-1]
        found = within @ panels + np.concatenate([totals[1:], 0 * totals[:1]])[:, None]
        return found.reshape(values.shape), totals[0]


@lru_cache(maxsize=16)
def families(amplitude: Amplitude, last: int) -> tuple[Family, Family]:
    """By a fine rule and by a coarse one."""
    return Family(amplitude, last, _FINE), Family(amplitude, last, _COARSE)
