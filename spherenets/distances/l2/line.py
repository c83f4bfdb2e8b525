"""Lower bounds on W_2 and W_1 between S = k^(-1/2) sum_i a_i g_i and the Gaussian of its variance.

Both sides get the same small Gaussian blur and are folded onto [0, H]. Neither step can increase a distance, and
after them the distribution function is a sine series in the characteristic function, with no aliasing.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, special

from spherenets._support.quadrature import normal_density
from spherenets._support.types import Array
from spherenets.distances.l2._line import compress, cosine_means, gaussian_means
from spherenets.networks.laws import Law

_FOLD = 16.0  # H, in standard deviations
_BIN_WIDTHS = (0.014, 0.023)  # in log(1 + |g|), for the fine rule and the coarse one
_BLOCK = 6.0


class Gaps(NamedTuple):
    w2: float
    w1: float


class Term:
    """The law of one neuron's term g, as (values, probabilities) by a fine and by a coarse quadrature rule."""

    def __init__(
        self, fine: tuple[Array, Array], coarse: tuple[Array, Array], frequencies: int, spiky: bool = False
    ) -> None:
        """`spiky` says that rare large values may carry the variance."""
        self.frequencies, self._spiky = frequencies, spiky
        deviations = [math.sqrt(np.sum((np.sqrt(weights) * values) ** 2)) for values, weights in (fine, coarse)]
        self.atoms = [
            _standardised(values / deviation, weights, step, spiky)
            for (values, weights), deviation, step in zip((fine, coarse), deviations, _BIN_WIDTHS, strict=True)
        ]
        self._products: dict[Law, list[tuple[Array, Array]]] = {}
        self.deviation = max(0.0, deviations[0] - 2 * abs(deviations[0] - deviations[1]))

    def _for(self, readout: Law) -> list[tuple[Array, Array]]:
        """Any other readout is a sign times a size, which joins g."""
        if readout.is_sign or readout.is_gaussian:
            return self.atoms
        if readout not in self._products:
            self._products[readout] = [
                _standardised(np.outer(values, sizes), np.outer(weights, masses), step, self._spiky)
                for (values, weights), (sizes, masses), step in zip(
                    self.atoms, map(readout.sizes, (8, 5)), _BIN_WIDTHS, strict=True
                )
            ]
        return self._products[readout]

    def gaps(self, width: int, readout: Law) -> Gaps:
        z = np.pi / _FOLD * np.arange(1, self.frequencies + 1)
        (fine, rounding), (coarse, _) = (_difference(*atoms, z, width, readout) for atoms in self._for(readout))
        best = Gaps(0.0, 0.0)
        for blur in 8 / z[-1] * 3.0 ** np.arange(4):
            terms = 2 / _FOLD * np.exp(-((blur * z) ** 2) / 2) / z
            excess, other = -fft.dst(terms * np.array([fine, coarse]), type=3, n=2 * len(z)) / 2
            error = 2 * ndimage.maximum_filter1d(np.abs(excess - other), len(z) // 32) + np.sum(terms * rounding)
            safe = np.sign(excess) * np.maximum(np.abs(excess) - error, 0)
            found = _from_survival(safe, math.hypot(1, blur))
            best = Gaps(max(best.w2, found.w2), max(best.w1, found.w1))
            if np.abs(safe).sum() > 0.98 * np.abs(excess).sum():  # the rules agree, so more blur would only lose
                break
        return Gaps(*(self.deviation * (1 - 1e-6) * gap for gap in best))


def _standardised(values: Array, weights: Array, step: float, spiky: bool) -> tuple[Array, Array]:
    sizes, masses = (_by_blocks if spiky else compress)(values.ravel(), weights.ravel(), step)
    return sizes / math.sqrt(np.sum(masses * sizes**2) / masses.sum()), masses / masses.sum()


def _by_blocks(values: Array, weights: Array, step: float) -> tuple[Array, Array]:
    """`compress` at each scale of |g| in turn, so that every scale has narrow bins and keeps its moments."""
    levels, found = (np.log(np.abs(values).clip(min=1)) / math.log(_BLOCK)).astype(np.int16), []
    for level in np.flatnonzero(totals := np.bincount(levels, weights)):
        within, unit = np.flatnonzero(levels == level), _BLOCK**level
        sizes, masses = compress(values[within] / unit, weights[within] / totals[level], step)
        found.append((sizes * unit, masses * totals[level]))
    sizes, masses = map(np.concatenate, zip(*found, strict=True))
    if not math.isclose(np.sum(masses * sizes**2), 1, rel_tol=1e-9):
        raise ArithmeticError("binning a neuron's values has changed their variance")
    return sizes, masses


def _difference(sizes: Array, masses: Array, z: Array, width: int, readout: Law) -> tuple[Array, Array]:
    """E cos(z S) - exp(-z^2 / 2), and a bound on its rounding error."""
    means = gaussian_means if readout.is_gaussian else cosine_means
    u, rest = means(z[0] * sizes / math.sqrt(width), masses, len(z))
    normal = np.exp(-z * z / 2)
    near = (np.abs(u) < 0.1) & (z < 30)
    v = np.where(near, u, 0)
    # log(1 + u) - u, by its series where the subtraction would cancel
    bend = np.where(np.abs(v) < 1e-3, v * v * (-1 / 2 + v * (1 / 3 + v * (-1 / 4 + v / 5))), np.log1p(v) - v)
    exponent = width * np.where(near, rest + bend, 0)
    with np.errstate(divide="ignore"):
        size = np.exp(width * np.log1p(np.minimum(np.where(u < -1, -2 - u, u), 0)))
    direct = np.where((u < -1) & (width % 2 == 1), -size, size)
    rounding = 1e-11 * np.where(near, width * (np.abs(rest) + np.abs(bend)) * (size + normal), width * size + normal)
    return np.where(near, normal * np.expm1(exponent), direct - normal), rounding


def _from_survival(excess: Array, spread: float) -> Gaps:
    """W_2 and W_1 from P(|S| > x) - P(|G| > x), at the midpoints of equal steps in [0, H], for G of this spread.

    With Q the survival function of |G| and Q(y) = P(|S| > x), W_2^2 = 2 int dx int_x^y (Q(u) - Q(y)) du.
    """
    step = _FOLD / len(excess) / spread
    used = np.flatnonzero(excess)
    x, half = (used + 0.5) * step, excess[used] / 2
    density = normal_density(x)
    shift = half / density
    inner = half * shift / 2 * (1 - x * shift / 3)
    far = np.abs(shift) * (1 + x) > 1e-3
    partner = special.ndtri(np.clip(special.ndtr(-x[far]) + half[far], 0, 0.5))
    inner[far] = density[far] - normal_density(partner) + x[far] * half[far]
    return Gaps(spread * math.sqrt(4 * step * max(inner.sum(), 0)), spread * step * float(np.abs(excess).sum()))
