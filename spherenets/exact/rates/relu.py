"""c k^(-a) <= WF_2 <= C k^(-a) for ReLU, with a = 3 / (2n - 2). On the circle a = 1, and C has the factor log k.

The symbols are those of docs/theory/relu-rate.md. Certificates hold numbers that depend on every constant here.
"""

import math
from functools import lru_cache, reduce
from itertools import product
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpq

from spherenets.activations.formulas.balls import Ball, constant, precision
from spherenets.activations.formulas.catalogue import NAMED, T
from spherenets.exact.enclosures import BITS
from spherenets.exact.fourth_moment import Moments, scaled_moment_bound
from spherenets.exact.rates.power import Power
from spherenets.exact.reading import NoClosedForm
from spherenets.networks.laws import Readout

RELU, LOCAL, FILTERS = NAMED["relu"](T), "local velocities", "filters"
MOST_DIM = 100  # the sums over the orders of a velocity grow with it, and so do the constants
_CELLS = 32  # of the range of delta


def exponent(dim: int) -> sp.Rational:
    return sp.Min(1, sp.Rational(3, 2 * dim - 2))


class Speeds(NamedTuple):
    """The speed is at most S^(1/2) (drift + spread Q^(1/2)), and at most S^(1/2) sum_j orders[j] Q^(j/2)."""

    drift: Ball
    spread: Ball
    orders: dict[int, Ball]


def amplitude_moment(dim: int, readout: Readout, power: int) -> Ball:
    """E b^power for an even power, where b = a r / n^(1/2)."""
    odd = 1 if readout.is_sign else math.prod(range(1, power, 2))
    return arb(fmpq(odd * math.prod(range(dim, dim + power, 2)), dim ** (power // 2)))


def speeds(dim: int, readout: Readout, spare: int) -> Speeds:
    """For Taylor's formula of the least order J that is allowed, plus `spare`."""
    freedom = dim if readout.is_sign else 1
    last = max(2, freedom // 2 + 1) + spare
    hardy = fmpq(2 * last, 2 * last - freedom)
    moments = [amplitude_moment(dim, readout, 2 * j) for j in range(last + 3)]
    # Each is the sum of the norms of the coefficients that have j Gaussian factors.
    norms = dict.fromkeys(range(2, last + 2), arb(0))
    for j in norms:
        p = last + hardy if j == last else j * hardy if j > last else fmpq(j - 1)
        h = hardy if j > last else fmpq(1)
        norms[j] += (p * moments[j + 1].sqrt() + j * h * moments[j - 1].sqrt()) / math.factorial(j)
        if j % 2:
            means = ((j - (j <= last)) * moments[(j + 1) // 2] + j * moments[(j - 1) // 2]) / math.factorial(j)
            norms[j] += means * moments[2].sqrt()
            norms[j - 1] += means * arb(5 + 2 * freedom).sqrt()
    orders = {j: arb.fac_ui(j).sqrt() * norm for j, norm in norms.items()}
    return Speeds(arb(4 + 2 * freedom).sqrt(), moments[2].sqrt(), orders)


def decay_constant(dim: int) -> Ball:
    """Lambda >= lam_l D_l^((n + 2) / (n - 1)) at every degree, where D_l counts the harmonics up to it that occur."""
    n, power, checked = arb(dim), arb(fmpq(dim + 2, dim - 1)), 2 * dim * dim + 100
    scale = n * ((n / 2).gamma() / (4 * arb.pi())) ** 2
    found = (n + 1) ** power / (4 * n)
    for ell in range(0, checked, 2):
        ratio = arb(fmpq(ell - 1, 2)).gamma() / arb(fmpq(ell + dim + 1, 2)).gamma()
        found = found.max(scale * ratio * ratio * arb(math.comb(ell + dim - 1, ell) + dim * (ell > 0)) ** power)
    beyond = arb(fmpq(2 * (checked + dim + 1), checked - 1)) ** (dim + 2) / arb.fac_ui(dim - 1) ** power
    return found.max(scale * beyond)


@lru_cache(maxsize=64)
@precision(BITS)
def upper_rate(dim: int, readout: Readout) -> Power:
    _check(dim)
    options = [speeds(dim, readout, spare) for spare in range(3)]
    if dim == 2:
        found = [_on_the_circle(option, arb(2) ** i) for option, i in product(options, range(1, 9))]
    else:
        beta = fmpq(3, dim - 1)
        powers = [beta / 2 + (min(fmpq(1), (1 + beta) / 2) - beta / 2) * fmpq(i, 4) for i in (1, 2, 3)]
        cuts, times = ([arb(2) ** i for i in exponents] for exponents in (range(-8, 5), range(-2, 9)))
        found = [_scaled(option, arb(beta), arb(g), cuts, times) for option, g in product(options, powers)]
    return Power(decay_constant(dim).sqrt() * min(x.upper() for x in found), exponent(dim), dim == 2)


def _scaled(speed: Speeds, beta: Ball, g: Ball, cuts: list[Ball], times: list[Ball]) -> Ball:
    """The least bound on k^a WF_2 / Lambda^(1/2), with the rates (D_l / k)^g, over the cuts X and the switches T."""
    s_1, q_1 = (2 - beta / g).gamma() * 2 ** (beta / g - 2) / g, (1 + 1 / g).gamma() * (1 / g).zeta() / 2 ** (1 / g)
    falls = {j: (j - beta) / (2 * g) for j in speed.orders}
    late = [sum(f * q_1.sqrt() ** j / (falls[j] * t ** falls[j]) for j, f in speed.orders.items()) for t in times]
    squares = []
    for cut in cuts:
        s_0, q_0 = cut ** (2 * g - beta) / (2 * g - beta), cut ** (1 - g) / (2 - 2 * g)
        early = (t * speed.drift + 2 * speed.spread * (q_0 * t).sqrt() for t in times)
        length = min((s_0.sqrt() * x + s_1.sqrt() * y).upper() for x, y in zip(early, late, strict=True))
        squares.append((length * length + 2 * (1 + 1 / beta) / cut**beta).upper())
    return min(squares).sqrt()


def _on_the_circle(speed: Speeds, switch: Ball) -> Ball:
    """At least k WF_2 / (Lambda^(1/2) log k), with the rates D_l^(5/4) and the switch at the time `switch` / k."""
    q = arb(1.25).zeta() / 2
    rest = switch * speed.drift + 2 * speed.spread * (q * switch).sqrt()
    rest += sum(f * switch * (q / switch).sqrt() ** j * 2 / (j - 2) for j, f in speed.orders.items() if j > 2)
    return arb(1.5).zeta().sqrt() * (speed.orders[2] * q + rest / arb(2).log())


def spike_moments(dim: int, readout: Readout, delta: Ball) -> Moments:
    """Of a neuron whose even degrees are filtered to a multiple of (1 - delta)^(l/2), which is a Poisson kernel.

    The variance is over delta^3, and the cumulants are times the powers of delta^(n-1) that keep them bounded. So the
    width k is replaced by u = k delta^(n-1), and `delta` may be an interval that starts at 0.
    """
    n, square, mass = arb(dim), 1 - delta, math.prod([delta] * (dim - 1), start=arb(1))
    height = (n / 2).gamma() / (4 * arb.pi()) * (2 * arb(1).exp() / (n + 2)) ** ((n + 2) / 2)
    height *= (-delta * (n + 1) / 2).exp()
    second, plain = (1 + square + mass * delta / (1 + square) ** (dim - 1)) / 2, {}
    for p in (4, 6):  # delta^((n-1)(p-1)) E Pi^p, a polynomial with positive coefficients
        term = plain[p] = arb(1)
        for i in range(p * dim // 2 - dim + 1):
            term *= square * fmpq(((p - 1) * dim - 2 * i) * (p * dim // 2 - dim + 1 - i), (dim + 2 * i) * (i + 1))
            plain[p] += term
    fourth, sixth = (
        (((2 * plain[p]).root(p) + mass.upper() ** arb(fmpq(p - 1, p))) / 2) ** p
        * amplitude_moment(dim, readout, p) / second ** (p // 2)
        for p in (4, 6)
    )  # fmt: skip
    fourth = fourth.union(plain[4] / 8 * amplitude_moment(dim, readout, 4) / second**2)
    return Moments(n * height**2 * second, fourth - 3 * mass, sixth - 15 * fourth * mass + 30 * mass * mass)


def filtered(dim: int, readout: Readout, width: int) -> Ball:
    """The best lower bound at one width."""
    deltas = [arb(2) ** (-arb(i) / 2) for i in range(1, 2 * math.ceil(math.log2(width) / (dim - 1)) + 8)]
    options = (_spike(dim, readout, x, width * x ** (dim - 1)) * x * x.sqrt() for x in deltas if dim <= MOST_DIM)
    return max((x.lower() for x in options), default=arb(0))


def _spike(dim: int, readout: Readout, delta: Ball, count: Ball) -> Ball:
    return spike_moments(dim, readout, delta).scaled_bound(count) / count


@lru_cache(maxsize=64)
@precision(BITS)
def lower_rate(dim: int, readout: Readout) -> Power:
    _check(dim)
    a, at_a_point = constant(exponent(dim)), scaled_moment_bound(RELU, dim, readout, 1)
    if dim == 2:
        return Power(at_a_point, exponent(dim))
    typical, found = spike_moments(dim, readout, arb(0)).fourth_cumulant.lower(), []
    for most in (arb(fmpq(i, 2 * dim + 2)) for i in (1, 2, 4)):
        cells = [spike_moments(dim, readout, most * arb(i).union(i + 1) / _CELLS) for i in range(_CELLS)]
        for count in (typical * arb(2) ** i for i in range(-4, 4)):
            least = (reduce(arb.min, (cell.scaled_bound(count) for cell in cells)) / count).lower()
            # From the width u / most^(n-1) on, delta follows the width. Below it, it stays at `most`.
            narrow = at_a_point**a * (least * most * most.sqrt()) ** (1 - a)
            found.append((least * count**a).min(narrow).lower() if least > 0 else arb(0))
    return Power(max(found), exponent(dim))


def _check(dim: int) -> None:
    if dim > MOST_DIM:
        raise NoClosedForm(f"the constants of ReLU's rate are computed up to dimension {MOST_DIM}")
