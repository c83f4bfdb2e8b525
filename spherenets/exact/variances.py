"""The mean square of a deep polynomial network's output, as a polynomial in the variance of its first layer."""

import math
from functools import lru_cache

import sympy as sp
from flint import arb, arb_poly

from spherenets.activations.formulas.balls import Ball, constant, precision
from spherenets.activations.formulas.catalogue import T

MOST_MOMENTS = 64  # of one layer's variance; the work grows with their fourth power
BITS = 512  # at small widths the recurrence cancels


def layers_within_reach(degree: int, depth: int) -> int:
    """How many of the last layers need no more than MOST_MOMENTS."""
    return depth if degree < 2 else min(depth, 1 + int(math.log(MOST_MOMENTS + 0.5, degree)))


@lru_cache(maxsize=32)
@precision(BITS)
def mean_square(formula: sp.Expr, layers: tuple[tuple[int, float, float], ...]) -> Ball:
    """f with E z_(H+1)^2 = f(v_0). Given v_l, the next variance is a mean of copies of b + c sigma(v_l^(1/2) Z)^2.

    `layers` holds the fan-in, c and b of each layer after the first.
    """
    sigma = arb_poly([constant(c) for c in sp.Poly(formula, T).all_coeffs()[::-1]])
    f = arb_poly([0, 1])
    for width, gain, bias_var in reversed(layers):
        moments = _moments_of_mean(sigma * sigma * arb(gain) + arb(bias_var), width, f.degree())
        f = sum((moment * c for c, moment in zip(f.coeffs(), moments, strict=False)), arb_poly([0]))
    return f


def _moments_of_mean(term: Ball, width: int, most: int) -> list[Ball]:
    """The generating function of a sum is a power, whose coefficients follow J. C. P. Miller's recurrence."""
    single, power = [arb_poly([1])], arb_poly([1])
    for j in range(1, most + 1):
        power = power * term * (1 / arb(j * width))
        single.append(arb_poly([c * math.prod(range(1, 2 * i, 2)) for i, c in enumerate(power.coeffs()[::2])]))
    total = [arb_poly([1])]
    for n in range(1, most + 1):
        terms = (single[j] * total[n - j] * (arb((width + 1) * j - n) / n) for j in range(1, n + 1))
        total.append(sum(terms, arb_poly([0])))
    return [coefficient * arb.fac_ui(n) for n, coefficient in enumerate(total)]
