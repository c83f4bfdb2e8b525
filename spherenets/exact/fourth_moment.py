"""Both distances are at least c / k, as the network's fourth moment at a point is off by a cumulant over k."""

from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from flint import arb

from spherenets.activations.formulas.balls import Ball, constant, precision
from spherenets.activations.formulas.catalogue import T
from spherenets.exact.enclosures import BITS, series_balls
from spherenets.exact.polynomials import checked_algebra
from spherenets.exact.reading import NOT_PROVED
from spherenets.networks.laws import Readout

_FREQUENCIES = 120  # certificates hold numbers that depend on it


class Moments(NamedTuple):
    """Of one neuron's term at a point, or of one degree of it. The cumulants are in units of its deviation."""

    variance: Ball
    fourth_cumulant: Ball
    sixth_cumulant: Ball

    def scaled_bound(self, width: int | Ball) -> Ball:
        """At most k W_2, at this width and at every greater one.

        Under any coupling |E X^4 - E G^4| <= W_2 (8 E X^6 + 8 E G^6)^(1/2), and the left side is a cumulant over k.
        """
        sixth = 15 + 15 * self.fourth_cumulant.max(0) / width + self.sixth_cumulant.max(0) / width**2
        return ((self.variance / (8 * (15 + sixth))).sqrt() * self.fourth_cumulant.abs_lower()).lower()

    def scaled_cosine_bound(self, width: int) -> Ball:
        """At most k W_1, at this width and at every greater one, by the witness cos(z x) / z.

        With x = z^2 / k, its mean is exp(-z^2 / 2 + z^2 x e) / z, and Taylor's formula encloses e near kappa_4 / 24.
        """
        fourth, best = self.fourth_cumulant + 3, arb(0)
        sixth = self.sixth_cumulant + 15 * fourth - 30
        for square in (arb(3) * arb(0.75) ** i for i in range(_FREQUENCIES) if 3 * 0.75**i <= width):
            x = arb(0).union(square / width)
            fall = (arb(0.5) - fourth * x / 24).max(0).union(arb(0.5))  # 1 - E cos, over x
            cubic = (square / width / 24 / (1 - square / width / 2)).union(arb(0))
            excess = (fourth / 24 - sixth * x / 720 - fall * fall / 2 - cubic).abs_lower() * square * square
            gap = (-square / 2).exp() * width * -(-excess / width).expm1() / square.sqrt()
            best = max(best, (self.variance.sqrt() * gap).lower())
        return best


def scaled_moment_bound(formula: sp.Expr, dim: int, readout: Readout, width: int) -> Ball:
    """At most k WF_2, at this width and at every greater one."""
    return max((moments.scaled_bound(width) for moments in _moments(formula, dim, readout)), default=arb(0))


def scaled_cosine_bound(formula: sp.Expr, dim: int, readout: Readout, width: int) -> Ball:
    """At most k WF_inf, at this width and at every greater one."""
    return max((moments.scaled_cosine_bound(width) for moments in _moments(formula, dim, readout)), default=arb(0))


@lru_cache(maxsize=64)
@precision(BITS)
def _moments(formula: sp.Expr, dim: int, readout: Readout) -> list[Moments]:
    if formula.is_polynomial(T):
        found, powers = checked_algebra(formula, sp.Integer(dim), "a proved bound"), (2, 4, 6)
        zonal, whole = found.zonal(found.degree), sp.Poly(found.formula, T)
        exact = [[sum(c * sp.factorial2(j - 1) for (j,), c in (whole**p).terms() if j % 2 == 0) for p in powers]]
        for ell, profile in found.profiles.items():
            means = (found.mean(*[profile] * p) * found.cosine_mean(*[zonal[ell]] * p) for p in powers)
            exact.append([found.field.to_sympy(x * found.count(ell) ** p) for x, p in zip(means, powers, strict=True)])
        options = [[constant(x) for x in row] for row in exact]
    else:
        try:
            options = [[series_balls(formula**p, 0, BITS).second_moment for p in (1, 2, 3)]]
        except NOT_PROVED:
            return []
    kept = []
    for second, fourth, sixth in options:
        if second > 0 and sixth.is_finite() and fourth.is_finite():
            fourth, sixth = fourth / second**2, sixth / second**3
            fourth, sixth = (fourth, sixth) if readout.is_sign else (3 * fourth, 15 * sixth)
            kept.append(Moments(second, fourth - 3, sixth - 15 * fourth + 30))
    return kept
