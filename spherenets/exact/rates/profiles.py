"""The profiles c_l(r) of tanh, erf and GELU, in closed form, and limits on their moments at every degree.

The even and the odd part of each are 0 at 0, with a slope of at most `lipschitz`. From degree 2 on, and for an odd
sigma from degree 1, -1 <= r c_l' / c_l <= l. The symbols are those of docs/theory/smooth-rates.md.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpq

from spherenets.activations.formulas.balls import Ball
from spherenets.activations.formulas.catalogue import NAMED, T
from spherenets.exact.rates.envelopes import Envelope
from spherenets.exact.reading import NoClosedForm

MOST_DIM = 30  # above it the limits are too crude to be of use
_POLES = 8  # of tanh; the others are summed by an integral
_SACRIFICE = fmpq(1, 50)  # epsilon, the share of the Gaussian's exponent that pays for the integral over r
_LEAST_COST = fmpq(14, 5)  # at most phi(1)


def chi_moment(dim: int, power: int) -> Ball:
    """E r^power."""
    return arb(2).sqrt() ** power * arb(fmpq(dim + power, 2)).gamma() / arb(fmpq(dim, 2)).gamma()


def harmonics(dim: int) -> Envelope:
    """At least N_l."""
    return Envelope(arb(dim), arb(dim - 2), arb(0))


class Far(NamedTuple):
    """Limits on Z_l and on Z_l / v_l from the first far degree on."""

    size: Envelope
    ratio: Envelope


@dataclass(frozen=True)
class Tanh:
    """A sum over the poles i omega, each of which gives a degree the factor exp(-(l + 1) asinh(omega / r))."""

    first_far, lipschitz = 3, fmpq(1)

    def degrees(self, last: int) -> range:
        return range(1, last + 1, 2)

    def at(self, dim: int, radius: Ball) -> Callable[[int], Ball]:
        """At least |c_l(r)|, as a function of l."""
        bend = arb(fmpq(dim - 4, 2))
        falls = [(-(arb.pi() * (j + 0.5) / radius).asinh()).exp() for j in range(_POLES)]
        factors = [(1 + y * y) ** bend for y in falls]

        def profile(ell: int) -> Ball:
            chord = fmpq(dim - 2, 2 * ell + dim) if dim < 4 else 0
            near = sum(y ** (ell + 1) * (factor + chord) for y, factor in zip(falls, factors, strict=True))
            rest = factors[-1].max(1) * radius / (arb.pi() * ell) * falls[-1] ** ell
            return 4 / radius * arb.fac_ui(ell) / arb(fmpq(dim, 2)).rising(ell) * (near + rest)

        return profile

    def far(self, dim: int) -> Far:
        """The argument is phi(l - 1), the least of r^2 / 2 + 2 (l - 1) asinh(pi / 2r)."""
        n, epsilon = arb(dim), arb(_SACRIFICE)
        bend, theta = arb(2) ** (n / 2 - 2), (9 * (1 - epsilon)).root(3)
        size = harmonics(dim) * Envelope((8 * bend.max(1) / arb.pi()) ** 2 / epsilon ** (n / 6), arb(0), -theta / 3)
        floor = (4 * bend.min(1) * (-2 * (arb.pi() / 2).asinh()).exp()) ** 2 / (2 * bend * (n / 2).gamma())
        return Far(size, size / Envelope(floor * fmpq(5, 16), -arb(fmpq(2, 3)), arb(-1)))

    def far_sum(self, envelope: Envelope) -> Ball:
        """At least the sum over the degrees, by phi(l - 1) >= phi(1) (l^(2/3) - 1)."""
        radii = [arb(fmpq(i, 100)) for i in range(251)]
        costs = [r * r / 2 + 2 * (arb.pi() / (2 * r + fmpq(1, 50))).asinh() for r in radii[:-1]] + [radii[-1] ** 2 / 2]
        if not all(cost > _LEAST_COST for cost in costs):
            raise ArithmeticError("phi(1) is smaller than the proof assumes")
        rate = envelope.rate * _LEAST_COST
        return Envelope(envelope.size * (-rate).exp(), envelope.power, rate).total(arb(fmpq(2, 3)))


@dataclass(frozen=True)
class Damped:
    """erf and GELU: the profile of sign or of ReLU, damped where r^2 is not far above the degree."""

    homogeneity: int  # h
    kappa: fmpq
    lipschitz: fmpq

    @property
    def first_far(self) -> int:
        return 3 + self.homogeneity

    def degrees(self, last: int) -> list[int]:
        return [ell for ell in range(last + 1) if ell == 1 or (ell + self.homogeneity) % 2]

    def _shape(self, dim: int, ell: int) -> tuple[Ball, Ball, Ball]:
        """a, nu and gamma Gamma(n / 2) kappa^a / Gamma(nu)."""
        a, nu = arb(fmpq(ell - self.homogeneity, 2)), arb(fmpq(ell + dim + self.homogeneity, 2))
        return a, nu, arb(fmpq(dim, 2)).gamma() * arb(self.kappa) ** a / (4**self.homogeneity * arb.pi() * nu.gamma())

    def at(self, dim: int, radius: Ball) -> Callable[[int], Ball]:
        """|c_l(r)|, as a function of l."""
        x = -arb(self.kappa) * radius * radius

        def profile(ell: int) -> Ball:
            a, nu, scale = self._shape(dim, ell)
            series = x.hypgeom_1f1(a, a + nu) + (2 * a * x.hypgeom_1f1(a + 1, a + nu) if self.homogeneity else 0)
            return scale * radius**ell * a.gamma() * nu.gamma() / (a + nu).gamma() * series

        return profile

    def norm(self, dim: int, p: int) -> tuple[Envelope, Envelope]:
        """Limits on the L^p norm of c_l. The upper one holds for c_l / r too. Their argument is the degree."""
        first, h, n = self.first_far, self.homogeneity, arb(dim)
        a, _, scale = self._shape(dim, first)
        beta = 1 / (1 + (1 + 2 * p * arb(self.kappa)).sqrt())
        rate = (2 * p * arb(self.kappa) * beta * beta).log() / 2
        anchor = scale * beta ** (2 * a) * chi_moment(dim, p * first).root(p) / (rate * first).exp()
        loss = (1 - beta) ** (n / 2 + h - 1) / (1 + 2 * p * arb(self.kappa) * beta) ** ((h + n / p) / 2)
        lower = Envelope(2 * anchor * loss * arb(first - 2) ** ((n + h) / 2), -1 - (n + h) / 2, rate)
        return lower, Envelope(anchor / beta**2, arb(h), rate)

    def far(self, dim: int) -> Far:
        size = harmonics(dim) * self.norm(dim, 6)[1] ** 2
        return Far(size, size / self.norm(dim, 2)[0] ** 2)


Family = Tanh | Damped
FAMILIES: dict[sp.Expr, Family] = {
    NAMED["tanh"](T): Tanh(),
    NAMED["erf"](T): Damped(0, fmpq(1), fmpq(113, 100)),
    NAMED["gelu"](T): Damped(1, fmpq(1, 2), fmpq(63, 100)),
}


@lru_cache(maxsize=256)
def family_or_none(formula: sp.Expr, dim: int) -> Family | None:
    alike = (family for known, family in FAMILIES.items() if sp.expand(known - formula) == 0)
    return next(alike, None) if dim <= MOST_DIM else None


def family_of(formula: sp.Expr, dim: int) -> Family:
    if (found := family_or_none(formula, dim)) is None:
        raise NoClosedForm(f"profiles are enclosed for tanh, erf and GELU only, up to dimension {MOST_DIM}")
    return found
