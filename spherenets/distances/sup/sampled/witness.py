"""The witness psi(h) = sign |max |f h| - centre| on a set of points, and how a pilot tunes it.

A zonal filter f raises a supremum by at most the mean size of its kernel, so psi over that size is 1-Lipschitz.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.quadrature import panel_rule
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.distances.l2.projection import signs_of
from spherenets.networks.two_layer.harmonics.features import Features
from spherenets.sphere.gegenbauer import elevation_density, orthonormal
from spherenets.sphere.harmonics import harmonic_rows

STEPS = 24  # of the ascent, each on a third of the pilot
_STRIDE, _CORNERS = 0.06, 5
_KERNEL_MARGIN = 1.001  # for the quadrature of its mean size
_TILE = 2**17  # values, so that a tile stays in the cache


class Witness(NamedTuple):
    multipliers: Array  # of every degree up to the last
    norm: float  # at least the factor by which they can raise a supremum
    centre: float = 0.0
    sign: float = 1.0

    def of(self, maxima: Array) -> Array:
        return self.sign * np.abs(maxima - self.centre) / self.norm


class Rating(NamedTuple):
    gap: float
    deviation: float  # of one family's gap
    witness: Witness


def point_count(harmonics: int) -> int:
    return 6 * harmonics + 150


def spread_points(dim: int, count: int, half: bool) -> Array:
    """Fibonacci's spiral, in any dimension, on the sphere or on a half of it."""
    steps, ratio = np.arange(count) + 0.5, max(np.roots([1, *[0] * max(dim - 3, 0), -1, -1]).real)
    shares = [steps * ratio**-axis % 1 for axis in range(1, dim - 1)] + [steps / count / (1 + half)]
    points = np.column_stack([np.cos(2 * np.pi * shares[0]), np.sin(2 * np.pi * shares[0])])
    for axis, share in enumerate(shares[1:], 2):
        heights = 2 * special.betaincinv(axis / 2, axis / 2, share) - 1
        points = np.column_stack([points * np.sqrt(1 - heights**2)[:, None], heights])
    return points


class Witnesses:
    """For draws in the scaled coordinates of `kept`. A pilot is indexed by (network or limit, family, sibling, ..)."""

    def __init__(self, kept: Features) -> None:
        self.kept, self.degrees = kept, np.arange(kept.last + 1)
        self.members, self.deviations = kept.degrees[:, None] == self.degrees, np.zeros(kept.last + 1)
        self.deviations[kept.degrees], self.counts = (
            np.sqrt(kept.variances),
            np.exp(kept.spectrum.log_counts[self.degrees]),
        )
        points = spread_points(kept.dim, point_count(len(kept)), half=len(set(kept.kept % 2)) < 2)
        self.harmonics = harmonic_rows(points, kept.last)[kept.rows].astype(np.float32)
        angles, weights = panel_rule(np.linspace(-np.pi / 2, np.pi / 2, 64 * (kept.last + kept.dim)), 4)
        self.zonals = orthonormal(kept.dim, kept.last, np.sin(angles)) * np.sqrt(self.counts)[:, None]
        self.masses = weights * elevation_density(kept.dim, angles)

    def scaled(self, multipliers: Array) -> Array:
        """So that the filtered limit has the variance 1, which single precision can hold."""
        return multipliers / self.size(multipliers)

    def size(self, multipliers: Array) -> float:
        """The root mean square of the filtered limit."""
        return math.sqrt((multipliers * self.deviations) ** 2 @ self.counts)

    def kernel_norm(self, multipliers: Array) -> float:
        return _KERNEL_MARGIN * float(np.abs(multipliers @ self.zonals) @ self.masses)

    def peaks(self, multipliers: Array, drawn: Array) -> tuple[Array, Array]:
        """The filtered value of largest size in each draw, and its point."""
        rows = drawn.reshape(-1, len(self.kept)) * (self.members @ (multipliers * self.deviations)).astype(np.float32)
        found, places = np.empty(len(rows)), np.empty(len(rows), int)
        for part in blocks(len(rows), max(_TILE // self.harmonics.shape[1], 64)):
            values = rows[part] @ self.harmonics
            places[part] = np.abs(values).argmax(axis=1)
            found[part] = values[np.arange(len(values)), places[part]]
        return found.reshape(drawn.shape[:-1]), places.reshape(drawn.shape[:-1])

    def values(self, witness: Witness, drawn: Array) -> Array:
        return witness.of(np.abs(self.peaks(witness.multipliers, drawn)[0]))

    def filters(self) -> Iterator[Witness]:
        """Matched filters, which flatten the spectrum up to a corner and make a neuron a spike, and plain ones."""
        degrees, live, spectrum = self.degrees, self.kept.kept, self.kept.spectrum
        place, parts = degrees / len(degrees), np.array([degrees * 0 + 1, degrees % 2, 1 - degrees % 2])
        parts = parts if len(set(live % 2)) > 1 else parts[:1]  # the function, and its odd and its even part
        shapes = [*(np.cos(np.pi / 2 * place) ** 2 * parts), *(np.sin(np.pi * place) ** 2 * parts)]
        for corner in np.unique(live[np.round(np.geomspace(1, len(live), _CORNERS + 1)[:-1]).astype(int) - 1]):
            taper = np.cos(np.pi / 2 * np.maximum(degrees - corner, 0) / (len(degrees) + 2 - corner))
            flat = self.deviations[corner] / np.maximum(self.deviations, self.deviations[corner])
            shapes.append(signs_of(spectrum)[degrees] * np.isin(degrees, live) * flat * taper)
        for shape in filter(self.size, shapes):
            yield Witness(self.scaled(shape), self.kernel_norm(self.scaled(shape)))
        if spectrum.complete and live[-1] == spectrum.live[-1]:
            yield from (Witness(self.scaled(part), 1 / self.size(part)) for part in parts)

    def rated(self, witness: Witness, pilot: Array) -> Iterator[Rating]:
        """At two centres, each with its better sign."""
        maxima = np.abs(self.peaks(witness.multipliers, pilot)[0])
        for centre in (0.0, float(np.median(maxima[1]))):
            gaps = np.subtract(*witness._replace(centre=centre, sign=1.0).of(maxima)).mean(axis=1)
            yield Rating(
                abs(gaps.mean()), gaps.std(), witness._replace(centre=centre, sign=math.copysign(1, gaps.mean()))
            )

    def climbed(self, witness: Witness, pilot: Array) -> Witness:
        """Gradient ascent on the gap, with a step for each degree by Adam's rule."""
        multipliers, largest = witness.multipliers, np.abs(witness.multipliers).max()
        whitening = 1 / np.maximum(self.deviations * len(self.kept) ** 0.5, 1 / largest)
        strides = _STRIDE * np.maximum(np.abs(multipliers), whitening / 2 * (self.deviations > 0))
        first, second = np.zeros((2, len(multipliers)))
        for step in range(STEPS):
            drawn = pilot[:, step % 3 :: 3].reshape(2, -1, len(self.kept))
            peaks, places = self.peaks(multipliers, drawn)
            turns = np.sign(peaks) * np.sign(np.abs(peaks) - witness.centre)
            slopes = np.einsum("sn,snd->sd", turns, drawn * self.harmonics.T[places]) @ self.members / peaks.shape[1]
            gap = np.subtract(*np.abs(np.abs(peaks) - witness.centre).mean(axis=1)) / self.kernel_norm(multipliers)
            growth = self.zonals @ (self.masses * np.sign(multipliers @ self.zonals))
            slope = witness.sign * ((slopes[0] - slopes[1]) * self.deviations - gap * growth)
            first, second = 0.7 * first + 0.3 * slope, 0.9 * second + 0.1 * slope**2
            multipliers = multipliers + strides * (1 - step / STEPS) * first / (np.sqrt(second) + 1e-300)
        return witness._replace(multipliers=multipliers, norm=self.kernel_norm(multipliers))
