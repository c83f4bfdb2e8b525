"""Rates at every width for tanh, erf and GELU. The symbols are those of docs/theory/smooth-rates.md.

For tanh the second-order bound converges over all degrees, so WF_2 <= C log(k) / k. For erf and GELU it does not, and
no such bound holds: rare long weights keep high degrees far from Gaussian. Certificates depend on every constant here.
"""

from functools import lru_cache

import sympy as sp
from flint import arb, fmpq, fmpz

from spherenets.activations.formulas.balls import Ball, constant, precision
from spherenets.exact.enclosures import BITS
from spherenets.exact.fourth_moment import scaled_moment_bound
from spherenets.exact.rates.by_moments import least_variance, scaled_gap
from spherenets.exact.rates.envelopes import Envelope, growing
from spherenets.exact.rates.power import Power
from spherenets.exact.rates.profiles import Damped, Family, Tanh, chi_moment, family_of, harmonics
from spherenets.networks.laws import Readout
from tensors.moments import harmonic_count

# By homogeneity: the exponents of the upper and of the lower bound, and the rates u and theta that their proofs use.
_EXPONENTS = {0: ("0.8", "0.92", "0.955", "1.2"), 1: ("0.82", "0.95", "1.305", "1.59")}


@lru_cache(maxsize=64)
@precision(BITS)
def upper_rate(formula: sp.Expr, dim: int, readout: Readout) -> Power:
    family = family_of(formula, dim)
    near, far = _costs(formula, family, dim, readout)
    if isinstance(family, Tanh):
        exponent, root, rest = sp.S.One, (near + family.far_sum(far)).sqrt(), arb(0)
    else:
        exponent, _, falling, _ = map(sp.Rational, _EXPONENTS[family.homogeneity])
        u, s = constant(falling), constant(falling / exponent - falling)
        root = ((near + (far / growing(s)).total()) * s.exp()).sqrt()
        variances = harmonics(dim) * family.norm(dim, 2)[1] ** 2
        rest = (2 * ((u * family.first_far).exp() + (variances * growing(u)).total())).sqrt()
    size = (root * arb(2).sqrt().asinh() + rest + scaled_gap(formula, dim, readout, 2)) / arb(2).log()
    return Power(size, exponent, logarithm=True)


def _costs(formula: sp.Expr, family: Family, dim: int, readout: Readout) -> tuple[Ball, Envelope]:
    """beta_m = 45 m^4 Z_m Gamma_m^2: its sum over the degrees before the far ones, and an envelope of the rest."""
    crude, ratios, near = family.lipschitz**2 * chi_moment(dim, 6).root(3) / dim, arb(0), arb(0)
    for ell in family.degrees(family.first_far - 1):
        ratios += crude * fmpz(harmonic_count(dim, ell)) / least_variance(formula, dim, readout, ell)
        near += 45 * max(ell, 1) ** 4 * crude * ratios**2
    size, ratio = family.far(dim)
    summed = Envelope(ratios + ratio.size, ratio.power + 1, ratio.rate)
    return near, Envelope(arb(45), arb(4), arb(0)) * size * summed**2


@lru_cache(maxsize=64)
@precision(BITS)
def lower_rates(formula: sp.Expr, dim: int, readout: Readout) -> list[Power]:
    """c / k, and for erf and GELU a bound that falls more slowly."""
    family, plain = family_of(formula, dim), Power(scaled_moment_bound(formula, dim, readout, 1), sp.S.One)
    return [plain, _slower(family, dim, plain.size)] if isinstance(family, Damped) else [plain]


def _slower(family: Damped, dim: int, at_a_point: Ball) -> Power:
    """From the fourth moment of the highest degree whose sixth moment the width still tames."""
    _, exponent, _, rate = map(sp.Rational, _EXPONENTS[family.homogeneity])
    theta, share, (low, high) = constant(rate), constant((1 - exponent) / 2), family.norm(dim, 2)
    sixth = 15 * (harmonics(dim) ** 2 * (family.norm(dim, 6)[1] / low) ** 6 / growing(theta)).largest()
    gain = family.norm(dim, 4)[0] ** 4 / high**3 / growing(theta * share)
    wide = (2 * theta * -share).exp() / ((gain**-1).largest() * (arb(fmpq(368)).sqrt() + 3 / at_a_point))
    narrow = at_a_point * (theta * -share * family.first_far).exp()
    return Power(wide.min(narrow) / sixth**share, exponent)
