"""Polynomials on the sphere, as harmonic coefficients or as tensors."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spherenets._support.threads import serial_blas, thread_map
from spherenets._support.types import Array
from spherenets.sphere.grids import Grid, checked_nside, healpy
from spherenets.sphere.harmonics import checked_degree, count_up_to, harmonic_rows, point_blocks
from spherenets.sphere.points import on_sphere
from spherenets.sphere.supremum import Supremum, supremum
from tensors import SymmetricTensor
from tensors.checks import finite_array, reserve, unmasked, whole_number


@dataclass(frozen=True, eq=False)
class HarmonicSeries:
    """h = sum_lm coefficients[lm] Y_lm, in the order of `harmonics`. Leading axes hold a batch of functions.

    Call it on rows of unit vectors for its values. Its L2 norm is the Euclidean norm of the coefficients.
    """

    dim: int
    degree: int
    coefficients: Array = field(repr=False)

    def __post_init__(self) -> None:
        count = count_up_to(whole_number("dim", self.dim, 2), checked_degree(self.dim, self.degree, 1))
        object.__setattr__(self, "coefficients", finite_array("coefficients", self.coefficients, "..., harmonics"))
        if self.coefficients.shape[-1] != count:
            raise ValueError(
                f"degree {self.degree} in dimension {self.dim} has {count:,} coefficients, "
                f"not shape {self.coefficients.shape}"
            )

    def __call__(self, points: Any) -> Array:
        unit, batch = on_sphere(points, self.dim), self.coefficients.shape[:-1]
        reserve(f"values at {len(unit):,} points", 2 * len(unit) * math.prod(batch))
        parts = thread_map(
            lambda rows: self.coefficients @ harmonic_rows(unit[rows], self.degree),
            point_blocks(self.dim, self.degree, len(unit)),
        )
        return np.concatenate([np.empty((*batch, 0)), *parts], axis=-1)

    def supremum(self, tolerance: float = 5e-4) -> Supremum:
        """An enclosure of sup |h|, for a single function."""
        return supremum(self, self.dim, degree=self.degree, tolerance=tolerance)

    @classmethod
    def from_values(cls, grid: Grid, values: Any, degree: int) -> "HarmonicSeries":
        """The coefficients by the grid's quadrature: exact if the values come from a polynomial of that degree."""
        dim, weighted = grid.points.shape[1], finite_array("values", values, "..., points")
        if weighted.shape[-1] != len(grid.points):
            raise ValueError(f"the grid has {len(grid.points):,} points, but the values have shape {weighted.shape}")
        degree = checked_degree(dim, degree, math.prod(weighted.shape[:-1]))
        if 2 * degree > grid.exact_degree:
            raise ValueError(
                f"degree {degree} is beyond what the grid resolves, which is {grid.exact_degree // 2}; "
                "use a finer grid, or from_map for a HEALPix map"
            )
        weighted = weighted * grid.weights
        with serial_blas():
            blocks = point_blocks(dim, degree, len(grid.points))
            total = sum(weighted[..., b] @ harmonic_rows(grid.points[b], degree).T for b in blocks)
        return cls(dim, degree, np.asarray(total))

    def to_alm(self) -> Array:
        """healpy's complex a_lm, with lmax = degree: m >= 0 only, and orthonormal for a total area of 4 pi."""
        if self.dim != 3:
            raise ValueError(f"healpy describes the sphere of dimension 3, not {self.dim}")
        cosines, factors, has_sine = _alm_layout(self.degree)
        return factors * (self.coefficients[..., cosines] - 1j * has_sine * self.coefficients[..., cosines - 1])

    @classmethod
    def from_alm(cls, alm: Any) -> "HarmonicSeries":
        """From healpy's a_lm, with mmax = lmax."""
        values = np.atleast_1d(np.asarray(unmasked("alm", alm), dtype=np.complex128))
        degree = (math.isqrt(8 * values.shape[-1] + 1) - 3) // 2
        if degree < 0 or (degree + 1) * (degree + 2) != 2 * values.shape[-1]:
            raise ValueError(f"alm must have (lmax + 1)(lmax + 2) / 2 entries, not {values.shape[-1]}")
        cosines, factors, has_sine = _alm_layout(degree)
        coefficients = np.empty((*values.shape[:-1], (degree + 1) ** 2))
        coefficients[..., cosines] = values.real / factors
        coefficients[..., cosines[has_sine] - 1] = (-values.imag / factors)[..., has_sine]
        return cls(3, degree, coefficients)

    def to_map(self, nside: int) -> Array:
        """Values at the HEALPix centres, in RING order. Needs healpy."""
        alm = self.to_alm()
        nside = checked_nside(nside, 2 * math.prod(alm.shape[:-1]))
        return _by_row(lambda row: healpy().alm2map(row.copy(), nside, lmax=self.degree), alm, 12 * nside**2)

    @classmethod
    def from_map(cls, values: Any, degree: int) -> "HarmonicSeries":
        """From a HEALPix map in RING order, up to a degree of at most 2 nside. Needs healpy."""
        maps, hp = finite_array("the map", values, "..., pixels"), healpy()
        if not maps.shape[-1] or not hp.isnpixok(maps.shape[-1]):
            raise ValueError(f"a HEALPix map has 12 nside^2 pixels, not {maps.shape[-1]:,}")
        if hp.mask_bad(maps).any():
            raise ValueError("the map has UNSEEN pixels; fill them first")
        nside, degree = hp.npix2nside(maps.shape[-1]), checked_degree(3, degree, 1)
        if degree > 2 * nside:
            raise ValueError(f"degree {degree} is beyond what nside {nside} resolves, which is {2 * nside}")
        return cls.from_alm(_by_row(lambda row: hp.map2alm(row, lmax=degree, iter=20), maps, hp.Alm.getsize(degree)))


def _by_row(function: Callable[[Array], Array], rows: Array, length: int) -> Array:
    return np.apply_along_axis(function, -1, rows) if rows.size else np.empty((*rows.shape[:-1], length))


def _alm_layout(degree: int) -> tuple[Array, Array, Array]:
    """For each a_lm: the position of its cosine harmonic (the sine comes just before), its factor, and m > 0."""
    m, ell = np.triu_indices(degree + 1)
    return ell**2 + 2 * (ell - m) + (m > 0), (-1.0) ** m * np.sqrt(np.where(m > 0, 2, 4) * np.pi), m > 0


@dataclass(frozen=True, eq=False)
class TensorSeries:
    """h(x) = sum_d <T_d, x^(x)d> on the sphere, where `tensors` maps each order d that occurs to T_d."""

    dim: int
    tensors: dict[int, SymmetricTensor] = field(repr=False)

    @property
    def degree(self) -> int:
        return max(self.tensors)

    def __call__(self, points: Any) -> Array:
        unit = on_sphere(points, self.dim)
        with serial_blas():
            return np.sum([tensor(unit) for tensor in self.tensors.values()], axis=0)

    def supremum(self, tolerance: float = 5e-4) -> Supremum:
        """An enclosure of sup |h|, for a single function."""
        return supremum(self, self.dim, degree=self.degree, tolerance=tolerance)
