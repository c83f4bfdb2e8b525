"""Lower bounds in exact or ball arithmetic."""

from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpz

from spherenets._support.checks import choice
from spherenets.activations.formulas.balls import Ball, constant, precision
from spherenets.activations.formulas.catalogue import T
from spherenets.exact.concentration import spike
from spherenets.exact.enclosures import Enclosure, series_balls
from spherenets.exact.polynomials import checked_algebra
from spherenets.exact.proved import BITS, DIGITS, NOT_PROVED, ROUTES, ProvedBound, degree_variance, require_exact_laws
from spherenets.exact.reading import formula_of
from spherenets.networks.laws import Readout
from spherenets.networks.two_layer.network import Network
from tensors.moments import harmonic_count

# Certificates hold numbers that depend on these, so a change needs a new format.
_SERIES_DEGREE, _CAPACITY_DEGREE, _NET_RADII = 100, 40, 24


class Moments(NamedTuple):
    """Of one neuron's term at a point, or of one degree of it. The cumulants are in units of its deviation."""

    variance: Ball
    fourth_cumulant: Ball
    sixth_cumulant: Ball

    def scaled_bound(self, width: int) -> Ball:
        """At most k W_2, at this width and at every greater one.

        Under any coupling |E X^4 - E G^4| <= W_2 (8 E X^6 + 8 E G^6)^(1/2), and the left side is a cumulant over k.
        """
        sixth = 15 + 15 * self.fourth_cumulant.max(0) / width + self.sixth_cumulant.max(0) / width**2
        return ((self.variance / (8 * (15 + sixth))).sqrt() * self.fourth_cumulant.abs_lower()).lower()


def proved_lower(network: Network, metric: str = "wf2") -> ProvedBound:
    """A lower bound with no rounding error, as (value, method), where the value is a Fraction.

    For "wfinf" it is 0 unless the activation is a polynomial, the readouts are signs, and k is below about n^(d-1).
    """
    require_exact_laws("proved_lower", network)
    formula, dim, width, readout = formula_of(network.activation), network.dim, network.width, network.neuron.readout
    with precision(BITS):
        if choice("metric", str(metric).replace("_", ""), ROUTES) == "wf2":
            found = {
                "fourth moment": scaled_moment_bound(formula, dim, readout, width) / width,
                "capacity": _capacity(formula, dim, width),
            }
        else:
            found = {"spikes": spike(formula, dim, width) if readout.is_sign and formula.is_polynomial(T) else arb(0)}
        return max(ProvedBound(max(Enclosure.of(x, DIGITS).lower, Fraction(0)), name) for name, x in found.items())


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


def _capacity(formula: sp.Expr, dim: int, width: int) -> Ball:
    """The root of sum_l 2 V_l (1 - (k (M^2 + 1) / N_l)^(1/2)), over the degrees where that is positive."""
    total, log_two = arb(0), arb(2).log()
    for ell in range(1, _CAPACITY_DEGREE + 1):
        linear, radii = (arb(ell * (ell + dim - 2) * dim) / (dim - 1)).sqrt(), (arb(2) ** -i for i in range(_NET_RADII))
        nets = [radius * linear + (2 * log_two + 2 * dim * (1 + 2 / radius).log()).sqrt() for radius in radii]
        size = min(option.upper() for option in [linear + (2 * log_two).sqrt(), *nets])
        if (share := 1 - (width * (size**2 + 1) / fmpz(harmonic_count(dim, ell))).sqrt()) > 0:
            with suppress(*NOT_PROVED):
                variance = degree_variance(formula, dim, ell, _SERIES_DEGREE, BITS)
                total += 2 * variance.lower() * share if variance > 0 else 0
    return total.sqrt()
