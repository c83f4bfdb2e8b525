"""max on the grid <= sup |h| <= max / cos(L rho), for many h of degree L, on a grid of covering radius rho.

The grid has even steps in each angle. On a ring, h is a Fourier series in the azimuth.
"""

import math
from functools import lru_cache
from itertools import product

import numpy as np
from scipy import fft

from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.sphere._rings import raise_to_largest, ring_series
from spherenets.sphere.harmonics import count_up_to, degrees_of, harmonic_rows

MOST_DIM = 7
_RINGS_PER_DEGREE, _AZIMUTHS_PER_DEGREE = 6, 14  # on the ordinary sphere the enclosure is then 6% wide
_MOST_TABLED = 2.6e7  # numbers, in single precision
_TILE = 2**16  # values, so that a tile stays in the cache
_ROUNDING = 1e-4  # of single precision, beside the supremum


def _steps(degree: int, fineness: int) -> tuple[int, int]:
    waves = fineness * max(degree, 1)
    return _RINGS_PER_DEGREE * waves, fft.next_fast_len(_AZIMUTHS_PER_DEGREE * waves, real=True)


def cost(dim: int, degree: int, fineness: int = 1) -> float:
    """Of one supremum, in about nanoseconds. It is infinite if the table would be too large."""
    polar, azimuths = _steps(degree, fineness)
    if dim > MOST_DIM or (tabled := polar ** (dim - 2) * count_up_to(dim, degree)) > _MOST_TABLED:
        return math.inf
    return 0.12 * tabled + 2 * polar ** (dim - 2) * azimuths + 2000


class Rings:
    """For coefficients in the order of `harmonics`. The supremum is at most `excess` times `maxima`."""

    def __init__(self, dim: int, degree: int, fineness: int = 1) -> None:
        self.degrees, (polar, self.azimuths) = degrees_of(dim, degree), _steps(degree, fineness)
        radius = math.pi * math.hypot(math.sqrt(dim - 2) / (2 * polar), 1 / self.azimuths)
        self.excess = (1 + 3 * _ROUNDING) / math.cos(degree * radius)
        # One ring shows each harmonic's Fourier term, and one meridian its factor on every ring.
        turn = 2 * np.pi * np.arange(2 * degree + 2) / (2 * degree + 2)
        waves = fft.rfft(harmonic_rows(_points(np.full((len(turn), dim - 2), 1.4321), turn), degree))
        terms = np.argmax(np.abs(waves.view(float)), axis=1)  # 2m for a cosine, and 2m + 1 for a sine
        self.order, azimuth = np.argsort(terms, kind="stable"), math.pi / (4 * max(degree, 1))
        self.starts = np.searchsorted(terms[self.order], np.arange(2 * degree + 3))
        factors = np.where(terms % 2, -2 * np.sin(terms // 2 * azimuth), 2 * np.cos(terms // 2 * azimuth))
        factors[terms == 0] = 1
        angles = (np.array(list(product(range(polar), repeat=dim - 2))) + 0.5) * np.pi / polar
        self.table = np.empty((len(angles), len(terms)), np.float32)
        for part in blocks(len(angles), 10**6 // len(terms)):
            values = harmonic_rows(_points(angles[part], np.full(len(angles[part]), azimuth)), degree)
            values[np.abs(values) < 1e-20] = 0  # denormal numbers are slow
            self.table[part] = (values / factors[:, None])[self.order].T

    def maxima(self, coefficients: Array) -> Array:
        """At most sup |h|, for each row."""
        scales = np.abs(coefficients).max(axis=1) + 1e-300
        unit = coefficients[:, self.order] / scales[:, None]
        unit, found = (
            np.where(np.abs(unit) > 1e-15, unit, 0).astype(np.float32, order="C"),
            np.zeros(len(unit), np.int32),
        )
        for rows in blocks(len(unit), max(8, _TILE // (len(self.table) * self.azimuths))):
            count = rows.stop - rows.start
            for part in blocks(len(self.table), _TILE // (count * self.azimuths)):
                series = np.zeros((count, part.stop - part.start, 2 * (self.azimuths // 2 + 1)), np.float32)
                ring_series(self.table[part], self.starts, unit[rows], series)
                values = fft.irfft(series.view(np.complex64), self.azimuths, norm="forward")
                raise_to_largest(values.reshape(count, -1).view(np.int32), found[rows])
        return found.view(np.float32) * scales * (1 - _ROUNDING)

    def suprema(self, coefficients: Array) -> Array:
        """At least sup |h|, for each row."""
        return self.maxima(coefficients) * self.excess


def _points(polar: Array, azimuths: Array) -> Array:
    points = np.column_stack([np.cos(azimuths), np.sin(azimuths)])
    for angle in polar.T:
        points = np.column_stack([points * np.sin(angle)[:, None], np.cos(angle)])
    return points


rings = lru_cache(maxsize=4)(Rings)


def finest(dim: int, degree: int, price: float) -> Rings:
    """Up to three times as fine as the usual grid, if a supremum then costs at most `price`."""
    return rings(dim, degree, max((times for times in (2, 3) if cost(dim, degree, times) <= price), default=1))
