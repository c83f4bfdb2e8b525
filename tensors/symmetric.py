"""Symmetric tensors in packed form."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensors import layout
from tensors._loops import fill_powers
from tensors.checks import Array, finite_array, reserve, unmasked, whole_number

_BLOCK = 1_000_000  # coordinates of the points' powers that are held at once


@dataclass(frozen=True, eq=False)
class SymmetricTensor:
    """A symmetric tensor of `order` d on R^n, or a batch of them along the leading axes of `packed`.

    The last axis of `packed` has C(n + d - 1, d) coordinates, one for each sorted tuple of indices in lexicographic
    order: the entry times the square root of its number of orderings. So Frobenius products are dot products.
    """

    dim: int
    order: int
    packed: Array

    __array_ufunc__ = None  # so that array * tensor comes to __rmul__

    def __post_init__(self) -> None:
        count = layout.size(whole_number("dim", self.dim, 1), whole_number("order", self.order, 0, layout.MAX_ORDER))
        object.__setattr__(self, "packed", np.asarray(unmasked("packed", self.packed), dtype=np.float64))
        if self.packed.shape[-1:] != (count,):
            raise ValueError(
                f"a tensor of order {self.order} in dimension {self.dim} has {count:,} coordinates, "
                f"not shape {self.packed.shape}"
            )

    @classmethod
    def from_dense(cls, array: Any) -> "SymmetricTensor":
        """Pack an array of shape (n, .., n), which must be symmetric."""
        dense = finite_array("the tensor", array, "..., dim")
        if len(set(dense.shape)) > 1:
            raise ValueError(f"a symmetric tensor has axes of one length, not shape {dense.shape}")
        for axis in range(1, dense.ndim):
            if np.abs(dense - dense.swapaxes(0, axis)).max() > 1e-12 * np.abs(dense).max():
                raise ValueError(f"the tensor is not symmetric: it changes when axes 0 and {axis} are swapped")
        dim, order = layout.checked_shape(len(dense), dense.ndim)
        return cls(dim, order, dense[tuple(layout.index_tuples(dim, order).T)] * layout.scales(dim, order))

    def dense(self) -> Array:
        """All n^d entries."""
        entries = self.dim**self.order
        reserve(f"a dense tensor of {entries:,} entries", entries * (2 + math.prod(self.packed.shape[:-1])))
        where = np.zeros((), dtype=np.int64)
        for order in range(1, self.order + 1):
            where = layout.extensions(self.dim, order, 1)[0][where]
        return (self.packed / layout.scales(self.dim, self.order))[..., where]

    def inner(self, other: "SymmetricTensor") -> Array:
        """The Frobenius inner product. Batches broadcast."""
        return np.vecdot(self.packed, self._like(other))

    def norm(self) -> Array:
        return np.linalg.norm(self.packed, axis=-1)

    def __call__(self, points: Any) -> Array:
        """<T, x^(x)d> at each row x of `points`, along a new last axis."""
        rows = self._vectors(points, "points, dim")
        reserve(f"values at {len(rows):,} points", len(rows) * math.prod(self.packed.shape[:-1]))
        parts = np.array_split(rows, 1 + min(len(rows), len(rows) * self.packed.shape[-1] // _BLOCK))
        return np.concatenate([self.packed @ power(part, self.order).packed.T for part in parts], axis=-1)

    def contract(self, point: Any) -> "SymmetricTensor":
        """sum_i T[i, ...] x_i, of one order less."""
        self._needs_order(1, "a contraction")
        where, factors = layout.extensions(self.dim, self.order, 1)
        weights = factors * self._vectors(point, "dim")
        packed = sum(self.packed[..., where[:, i]] * weights[:, i] for i in range(self.dim))
        return SymmetricTensor(self.dim, self.order - 1, np.asarray(packed))

    def trace(self) -> "SymmetricTensor":
        """sum_i T[i, i, ...], of two orders less."""
        self._needs_order(2, "a trace")
        return SymmetricTensor(self.dim, self.order - 2, _apply(layout.trace_matrix(self.dim, self.order), self.packed))

    def harmonic_parts(self) -> dict[int, "SymmetricTensor"]:
        """Orthogonal tensors that sum to this one. On the sphere, the part at key l is a harmonic of degree l."""
        n, d = self.dim, self.order
        if d < 2 or n == 1:
            return {d % 2 if n == 1 else d: self}
        # |x|^2 times the trace has these eigenvalues on |x|^(2j) H_(d - 2j), so a polynomial in it picks one out.
        values = [2 * j * (2 * d - 2 * j + n - 2) / (d * (d - 1)) for j in range(d // 2 + 1)]
        trace, parts = layout.trace_matrix(n, d), {}
        for j, value in enumerate(values):
            packed = self.packed
            for other in values[:j] + values[j + 1 :]:
                packed = (_apply(trace.T, _apply(trace, packed)) - other * packed) / (value - other)
            parts[d - 2 * j] = SymmetricTensor(n, d, packed)
        return parts

    def __add__(self, other: "SymmetricTensor") -> "SymmetricTensor":
        return SymmetricTensor(self.dim, self.order, self.packed + self._like(other))

    def __sub__(self, other: "SymmetricTensor") -> "SymmetricTensor":
        return self + -1 * other

    def __mul__(self, factor: Any) -> "SymmetricTensor":
        """Scale by a number, or by one number for each tensor of the batch."""
        factors = np.asarray(unmasked("the factor", factor), dtype=np.float64)
        return SymmetricTensor(self.dim, self.order, self.packed * factors[..., None])

    __rmul__ = __mul__

    def _like(self, other: "SymmetricTensor") -> Array:
        if (other.dim, other.order) != (self.dim, self.order):
            raise ValueError(
                f"the tensors differ in (dim, order): {(self.dim, self.order)} and {(other.dim, other.order)}"
            )
        return other.packed

    def _vectors(self, points: Any, axes: str) -> Array:
        rows = finite_array("points", points, axes)
        if rows.shape[-1] != self.dim:
            raise ValueError(f"a point must have {self.dim} coordinates, not {rows.shape[-1]}")
        return rows

    def _needs_order(self, least: int, what: str) -> None:
        if self.order < least:
            raise ValueError(f"{what} needs order {least} or more, not {self.order}")


def _apply(matrix: Any, packed: Array) -> Array:
    return (matrix @ packed.reshape(-1, packed.shape[-1]).T).T.reshape(*packed.shape[:-1], -1)


def power(vectors: Any, order: int) -> SymmetricTensor:
    """w^(x)d for each vector w along the last axis, so that <w^(x)d, x^(x)d> = (w . x)^d."""
    array = finite_array("vectors", vectors, "..., dim")
    dim, order = layout.checked_shape(array.shape[-1], order, math.prod(array.shape[:-1]))
    out = np.empty((*array.shape[:-1], layout.size(dim, order)))
    tables = layout.suffix_sizes(dim, order), layout.scales(dim, order)
    fill_powers(array.reshape(-1, dim), *tables, out.reshape(-1, out.shape[-1]))
    return SymmetricTensor(dim, order, out)
