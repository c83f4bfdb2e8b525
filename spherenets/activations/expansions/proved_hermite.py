"""Enclosures of Hermite coefficients and tails, by Gauss-Legendre quadrature with a proved remainder.

If f is analytic with |f| <= M inside the Bernstein ellipse rho of a panel of half-length h, the N-point rule is
within h (64/15) M rho^(2 - 2N) / (rho^2 - 1) of the integral (Trefethen, Approximation Theory and Approximation
Practice, Theorem 19.3). Mehler's formula bounds every h_m at once: for 0 < u < 1 and z = x + iy,

    |h_m(z)|^2 <= u^(-m) (1 - u^2)^(-1/2) exp(x^2 / 2 + u y^2 / (1 - u)).

Beyond the last panel, Cauchy-Schwarz and a bound A exp(B |t|) on the formula pay for the infinite tails.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import acb, arb, ctx

from spherenets.activations.formulas.balls import (
    Ball,
    NoEnclosure,
    ball_function,
    constant,
    growth,
    log2_size,
    precision,
)
from spherenets.activations.formulas.pieces import pieces

_RHO = 4
_MAX_NODES = 200_000


class Series(NamedTuple):
    coefficients: list[Ball]  # s_0..s_d
    tails: list[Ball]  # R(0)..R(d)
    second_moment: Ball


@lru_cache(maxsize=32)
def enclose_series(formula: sp.Expr, degree: int, bits: int) -> Series:
    """Balls of radius about 2^-bits around s_m and R(m), for m = 0..degree."""
    with precision(bits + 64):
        reach, beyond = _cut_off(formula, bits)
    # The three-term recurrence widens a ball by up to exp(|t| sqrt m), of which the weight absorbs a part.
    with precision(bits + 96 + int(min(3 * degree, 3 * reach * math.sqrt(degree)))):
        rule = _Rule(degree, bits)
        for low, high, branch in pieces(formula, sp.Integer(-reach), sp.Integer(reach)):
            rule.add_piece(branch, constant(low), constant(high))
        nodes, values = np.array(rule.nodes, dtype=object), np.array(rule.values, dtype=object)
        weights = np.array(rule.weights, dtype=object)
        second_moment = arb(0, (rule.square_error + beyond).upper()) + (weights * values * values).sum()
        error = arb(0, (rule.error + beyond.sqrt()).upper())
        previous, current, coefficients = weights * 0, weights * values, []
        for m in range(degree + 1):
            coefficients.append(error + current.sum() / arb.fac_ui(m).sqrt())
            previous, current = current, nodes * current - m * previous
        tails = [second_moment - head for head in accumulate(s * s for s in coefficients)]
    return Series(coefficients, tails, second_moment)


def _cut_off(formula: sp.Expr, bits: int) -> tuple[int, Ball]:
    """T, and a bound on E[f^2; |Z| > T] <= A^2 exp(2 B^2) erfc((T - 2B) / sqrt 2) that is below 4^-bits."""
    size, rate = growth(formula)
    for reach in range(8, 400):
        beyond = size * size * (2 * rate * rate).exp() * ((reach - 2 * rate) / arb(2).sqrt()).erfc()
        if log2_size(beyond) < -2 * bits:
            return reach, arb(beyond.upper())
    raise NoEnclosure(f"{formula} grows too fast to enclose")


@lru_cache(maxsize=256)
def _legendre(order: int, bits: int) -> list[tuple[Ball, Ball]]:
    with precision(bits):
        return [arb.legendre_p_root(order, index, weight=True) for index in range(order)]


class _Rule:
    """Nodes, weights for N(0, 1) and values of f, with the summed remainders for E f h_m and for E f^2."""

    def __init__(self, degree: int, bits: int) -> None:
        self.target = -bits - 12
        self.nodes: list[Ball] = []
        self.weights: list[Ball] = []
        self.values: list[Ball] = []
        self.error, self.square_error = arb(0), arb(0)
        self.root = math.isqrt(degree) + 1
        u = arb(self.root) / (self.root + 1)  # so that u / (1 - u) = root
        self.hermite_bound = (u**-degree / (1 - u * u).sqrt()).sqrt()

    def add_piece(self, branch: sp.Expr, low: Ball, high: Ball) -> None:
        analytic, real = ball_function(branch), ball_function(branch, analytic=False)
        count = max(1, math.ceil(float(high - low)))
        half = (high - low) / (2 * count)
        panels = [(low + (2 * index + 1) * half, half) for index in range(count)]
        while panels:
            centre, half = panels.pop()
            if not (self._drop(real, centre, half) or self._integrate(analytic, centre, half)):
                if log2_size(half) < 4 * self.target or len(self.nodes) > _MAX_NODES:
                    raise NoEnclosure(f"{branch} could not be enclosed near t = {float(centre):g}")
                panels += [(centre - half / 2, half / 2), (centre + half / 2, half / 2)]

    def _sizes(self, f: Callable[[Ball], Ball], centre: Ball, across: Ball, up: Ball) -> tuple[Ball, Ball]:
        """Bounds on |f h_m phi| and |f^2 phi| over a box."""
        x, y = centre + arb(0, across.upper()), up.upper()
        size, nearest = arb(abs(f(acb(x, arb(0, y)))).upper()), x.abs_lower()
        linear = size * self.hermite_bound * (-nearest * nearest / 4 + y * y * (1 + self.root) / 2).exp()
        return linear, size * size * ((y * y - nearest * nearest) / 2).exp()

    def _drop(self, real: Callable[[Ball], Ball], centre: Ball, half: Ball) -> bool:
        """Leave out a panel whose whole integral is below the target: far out, or a sliver around a kink."""
        linear, square = self._sizes(real, centre, half, arb(0))
        if log2_size(2 * half * (linear + square)) > self.target:
            return False
        self.error += 2 * half * linear
        self.square_error += 2 * half * square
        return True

    def _integrate(self, f: Callable[[Ball], Ball], centre: Ball, half: Ball) -> bool:
        rho = arb(_RHO)
        linear, square = self._sizes(f, centre, half * (rho + 1 / rho) / 2, half * (rho - 1 / rho) / 2)
        excess = log2_size(half * (linear + square)) - self.target
        if excess > 2 * abs(self.target) + 200:
            return False
        order = 8 * math.ceil((max(excess, 0) / (2 * math.log2(_RHO)) + 2) / 8)
        factor = half * 64 / 15 * rho ** (2 - 2 * order) / (rho * rho - 1)
        self.error += factor * linear
        self.square_error += factor * square
        scale = half / (2 * arb.pi()).sqrt()
        for root, weight in _legendre(order, ctx.prec):
            node = centre + half * root
            self.nodes.append(node)
            self.weights.append(scale * weight * (-node * node / 2).exp())
            self.values.append(f(acb(node)).real)
        return True
