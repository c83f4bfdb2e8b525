"""WF_2^2 <= (int speed dt)^2 + the cost of degree 0 + 2 (variance left out), by turning each weight twice.

The angular Stein kernel integrates by parts on the sphere once. Each part of it that is a harmonic of degree j >= 1 in
the weight's direction allows that again, which gains k^(-1/2) and loses a power of the noise.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.l2._second_order import cell_speeds
from spherenets.distances.l2.angular import angular_terms
from spherenets.distances.l2.lattice import sign_sum_gap
from spherenets.distances.method import Method, Need, Problem
from spherenets.networks.network import Network
from spherenets.networks.neuron import Neuron
from spherenets.networks.spectrum import Rule, bracketed, spectrum_of
from spherenets.sphere.gegenbauer import laplace_eigenvalues, product_weights

_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)  # of the degrees on the path; the cost grows with the cube
_CELLS_PER_DECADE = 10  # the trapezoids then err upward by about 1%
_LEAST_VARIANCE = 1e-100  # of one harmonic, beside the total: a product of two must not underflow
_ROUNDING = 1 + 1e-6  # of the weights' log-gamma functions, in the highest dimension


class Path(NamedTuple):
    """What the speed needs, in units of the network's deviation. Each entry is moved to the safe side."""

    rates: Array  # rho_l
    variances: Array  # v_l
    steady: Array  # rho_l^2 Var(C_l^2) / N_l, from the parts with j = 0
    fourth: Array  # E C_l^2 C_m^2
    sixth: Array  # E C_l^2 C_m^2 C_p^2 mu_p / (n - 1)
    parts: Array  # w_lmj (q_lmj (rho_l / mu_l + rho_m / mu_m) / 2)^2, for j = l + m - 2i >= 1
    eigenvalues: Array  # mu_j

    def length(self, width: int) -> float:
        """At least int_0^inf speed dt. The speed is convex on each cell, so trapezoids lie above it."""
        start, end = 1e-4 / (width * self.rates[-1]), 6 / self.rates[0]
        times = np.geomspace(start, end, math.ceil(_CELLS_PER_DECADE * math.log10(end / start)))
        speeds = np.sqrt(cell_speeds(times, float(width), *self))
        # Before the start, the first order alone has r <= 1 and s^2 >= s^2(start) t / start.
        noise = -np.expm1(-2 * self.rates * start) * self.variances
        pairs = 2 * self.fourth * self.parts.sum(axis=2) / np.add.outer(noise, noise)
        early = 2 * start * math.sqrt((pairs.sum() + np.sum(self.steady / noise)) / width)
        return float(early + np.diff(times) @ speeds.mean(axis=1) + speeds[-1, 1] / (2 * self.rates[0]))


def _upper(problem: Problem[Network]) -> float:
    neuron, dim, width = problem.network._neuron, problem.network.dim, problem.network.width
    spectrum = spectrum_of(neuron, dim)
    terms = angular_terms(neuron, spectrum)
    first = int(0 in terms.degrees)
    mean = terms.mean_square * sign_sum_gap(width) if terms.mean_square else 0.0
    mean += min(terms.constants()[first] / width, 2 * (terms.left_out[0] - terms.left_out[first]))
    usable = np.cumprod(terms.log_variances[first:] > math.log(_LEAST_VARIANCE * spectrum.total)).sum()
    squares = [2 * terms.left_out[first]]
    for count in sorted({min(count, usable) for count in _COUNTS} - {0}):
        length = path_of(neuron, dim, count).length(width)
        squares.append(spectrum.total * length**2 * _ROUNDING + 2 * terms.left_out[first + count])
        if spectrum.total * length**2 > min(squares):  # more degrees only lengthen the path
            break
    return math.sqrt(mean + min(squares))


@lru_cache(maxsize=4 * len(_COUNTS))
def path_of(neuron: Neuron, dim: int, count: int) -> Path:
    """For the first `count` degrees above 0 that have variance."""
    spectrum = spectrum_of(neuron, dim)
    terms = angular_terms(neuron, spectrum)
    chosen = np.flatnonzero(terms.degrees)[:count]
    degrees, variances = terms.degrees[chosen], np.exp(terms.log_variances[chosen] - math.log(spectrum.total))

    def moments(rule: Rule) -> tuple[Array, Array]:
        squares = rule.values[:, degrees] ** 2 / spectrum.total
        weighted = squares.T * rule.weights
        return weighted @ squares, np.array([(weighted * column) @ squares for column in squares.T])

    with serial_blas():
        fourth, sixth = (bracketed(*pair)[1] for pair in zip(*map(moments, spectrum.rules), strict=True))
    mu, counts = laplace_eigenvalues(dim, degrees), np.exp(spectrum.log_counts[degrees])
    rates = np.sqrt(1 + mu)
    spread = np.maximum(np.diag(fourth) * (1 + 1e-12) - (variances * counts) ** 2, 0)
    j, weights = product_weights(dim, degrees)
    eigenvalues = laplace_eigenvalues(dim, j)
    sizes = np.add.outer(rates / mu, rates / mu)[..., None] * (np.add.outer(mu, mu)[..., None] - eigenvalues) / 4
    parts = weights * sizes**2 * (j > 0)
    return Path(rates, variances, rates**2 * spread / counts, fourth, sixth * mu / (dim - 1), parts, eigenvalues)


_ON_A_SPHERE = Need("weights on a sphere", lambda p: not needs.GAUSSIAN_WEIGHTS.holds(p))
SECOND_ORDER = Method("second-order Stein", "upper", (needs.SIGN_READOUTS, _ON_A_SPHERE, needs.FOURTH_MOMENT), _upper)
