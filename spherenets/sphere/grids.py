"""Discretisations of the sphere with quadrature weights and a known covering radius."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.sphere.gegenbauer import gauss_rule
from tensors.checks import largest_fitting, reserve, whole_number


@dataclass(frozen=True, eq=False)
class Grid:
    """`points` as rows, with `weights` that sum to 1.

    Every point of the sphere is within the angle `covering_radius` of one of them. The weights integrate
    polynomials exactly up to `exact_degree`, so they tell harmonics apart up to half of it.
    """

    points: Array = field(repr=False)
    weights: Array = field(repr=False)
    covering_radius: float
    exact_degree: int

    @classmethod
    def circle(cls, count: int) -> "Grid":
        """`count` equal steps."""
        count = whole_number("count", count, 1, 10**18)
        reserve(f"{count:,} grid points", 6 * count, lambda: largest_fitting("count", count, lambda c: 6 * c))
        angles = 2 * np.pi * np.arange(count) / count
        radius = math.pi / count + 1e-14
        return cls(np.column_stack([np.cos(angles), np.sin(angles)]), np.full(count, 1 / count), radius, count - 1)

    @classmethod
    def healpix(cls, nside: int) -> "Grid":
        """The 12 nside^2 HEALPix centres on S^2, in RING order. Their equal weights are a rough rule. Needs healpy."""
        nside = checked_nside(nside, 8)
        hp, count = healpy(), 12 * nside**2
        points = np.column_stack(hp.pix2vec(nside, np.arange(count)))
        return cls(points, np.full(count, 1 / count), float(hp.max_pixrad(nside)) * (1 + 1e-9), 1)

    @classmethod
    def gauss(cls, dim: int, degree: int) -> "Grid":
        """A product of Gauss rules in the polar angles with equal steps in azimuth, exact up to `degree`."""
        dim, degree = whole_number("dim", dim, 2, 1000), whole_number("degree", degree, 0, 4000)

        def count(d: int) -> int:
            return (d + 1) * (d // 2 + 1) ** (dim - 2)

        def doubles(d: int) -> int:
            return count(d) * (2 * dim + 2)

        asked = f"{count(degree):,}" if count(degree) < 10**18 else f"about 1e{math.log10(count(degree)):.0f}"
        reserve(f"{asked} grid points", doubles(degree), lambda: largest_fitting("degree", degree, doubles))
        ring = cls.circle(degree + 1)
        points, weights, chord = ring.points, ring.weights, 2 * math.sin(ring.covering_radius / 2)
        for m in range(3, dim + 1):
            heights, shares = gauss_rule(m, degree // 2 + 1)
            points = np.column_stack([np.kron(np.sqrt(1 - heights**2)[:, None], points), heights.repeat(len(points))])
            weights = np.kron(shares, weights)
            # |x - y|^2 is the squared chord between the polar angles, plus at most that within a ring.
            polar = np.arccos(heights[::-1])
            chord = math.hypot(chord, 2 * math.sin(max(polar[0], np.diff(polar).max(initial=0) / 2) / 2))
        return cls(points, weights, 2 * math.asin(min(chord / 2, 1)) + 1e-14, degree)


def checked_nside(nside: int, per_pixel: int) -> int:
    nside = whole_number("nside", nside, 1, 2**29)

    def doubles(side: int) -> int:
        return 12 * side**2 * per_pixel

    reserve(f"{12 * nside**2:,} HEALPix points", doubles(nside), lambda: largest_fitting("nside", nside, doubles))
    return nside


def healpy() -> Any:
    try:
        import healpy
    except ImportError:
        raise ImportError("HEALPix needs healpy: pip install healpy. Grid.gauss(3, degree) works without it") from None
    return healpy
