"""WF_2 >= c / k, since the network's fourth moment at a point exceeds the limit's by a cumulant over k."""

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


def scaled_moment_bound(formula: sp.Expr, dim: int, readout: Readout, width: int) -> Ball:
    """At most k WF_2, at this width and at every greater one."""
    return max((moments.scaled_bound(width) for moments in _moments(formula, dim, readout)), default=arb(0))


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
