"""W_2 between a + N(0, blur) and the normal of its variance, for a law a of variance 1.

With F its distribution function and s its deviation, W_2^2 = 2 s^2 - 2 s int phi(Phi^-1(F(x))) dx.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from spherenets._support.quadrature import normal_density
from spherenets.networks.laws import GAUSSIAN, Law

_LEAST_BLUR = 0.004  # under less, the nodes of a law's rule show as atoms
_ROUNDING = 1e-11  # of the variance


@lru_cache(maxsize=64)
def plain_gap(law: Law) -> float:
    """At least W_2 with no blur, from W_2^2 = 2 - 2 E Z a(Z)."""
    (sizes, masses), (normals, _) = law.sizes(16), GAUSSIAN.sizes(16)
    return math.sqrt(max(2 - 2 * masses @ (sizes * normals), 0) + _ROUNDING)


def blurred_gap(law: Law, blur: float) -> tuple[float, float]:
    """A lower and an upper limit. More blur can only lower the distance."""
    used = max(blur, _LEAST_BLUR)
    fine, coarse = (_square(law, used, order, steps) for order, steps in ((16, 3000), (11, 2100)))
    error = 2 * abs(fine - coarse) + _ROUNDING * (1 + used)
    high = math.sqrt(max(fine, 0) + error) if blur == used else math.inf
    return math.sqrt(max(fine - error, 0)), min(high, plain_gap(law))


@lru_cache(maxsize=256)
def _square(law: Law, blur: float, order: int, steps: int) -> float:
    (sizes, masses), deviation, root = law.sizes(order), math.sqrt(1 + blur), math.sqrt(blur)
    sizes, places = np.unique(sizes, return_inverse=True)  # signs have one size, at every node
    masses = np.bincount(places, masses)
    step = math.asinh((sizes[-1] + 12 * root) / deviation) / steps
    u = (np.arange(steps) + 0.5) * step
    x = deviation * np.sinh(u)[:, None]
    survival = (special.ndtr((sizes - x) / root) + special.ndtr((-sizes - x) / root)) @ masses / 2
    return float(deviation**2 * (2 - 4 * step * np.cosh(u) @ normal_density(special.ndtri(survival))))
