"""The kernels of a network's output between any number of rows, tile by tile."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import product

import numpy as np

from spherenets._support.progress import Shown, reporting
from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array, Progress
from spherenets.activations.activation import Activation
from spherenets.kernels.fields.field import Field, Rows, Tile, ancestors
from spherenets.kernels.fields.nonlinear import LARGEST, Activated, overflow_at
from spherenets.kernels.plan import Plan
from tensors.checks import reserve

_TILE = 2**16  # entries of a tile's largest array, which then stays in the cache
_PANEL = 2**22  # numbers that are kept for the rows that are in work at one time

Block = tuple[slice, Rows]


class Kernels:
    """Those of `output`, a field with one site. `place` names it in messages."""

    def __init__(self, output: Field, place: str = "the output") -> None:
        self.output, self.place, self.fields = output, place, ancestors(output)
        self.noisy = any(field.noisy for field in self.fields)
        self._measured = {source for field in self.fields for source in field.measured}

    def kernel(self, points: Array, others: Array | None = None, progress: Shown = None) -> Array:
        """K between the rows of `points` and `others`. Without `others`, a row shares its dropout with itself."""
        return self._matrix(points, others, False, progress)

    def tangent_kernel(self, points: Array, others: Array | None = None, progress: Shown = None) -> Array:
        return self._matrix(points, others, True, progress)

    def diagonal(self, points: Array, tangent: bool = False) -> Array:
        """That of either kernel at `points`, at a cost that is linear in their number."""
        if tangent:
            self.require_tangent()
        return np.concatenate([self._panel(points, panel, tangent)[1] for panel in self._panels(points)])

    def activations(self, points: Array) -> list[tuple[Activation, Array]]:
        """Each activation, with the variances of its input, of shape (rows, sites)."""
        found: dict[Activated, list[Array]] = {field: [] for field in self.fields if isinstance(field, Activated)}
        for panel in self._panels(points):
            for (_, rows), (field, parts) in product(self._panel(points, panel, False)[0], found.items()):
                parts.append(rows.squares[field.inputs[0]].T)
        return [(field.activation, np.concatenate(parts)) for field, parts in found.items()]

    def require_tangent(self) -> None:
        for field in self.fields:
            field.require_tangent()

    @cached_property
    def _across(self) -> Plan:
        return Plan(self.fields, {self.output: np.zeros(1, int)})

    @cached_property
    def _own(self) -> Plan:
        diagonals = {field: np.arange(field.sites) * (field.sites + 1) for field in self._measured}
        return Plan(self.fields, diagonals | {self.output: np.zeros(1, int)})

    @cached_property
    def _block_rows(self) -> int:
        return max(1, math.isqrt(_TILE // self._own.widest))

    def _panels(self, points: Array) -> list[slice]:
        per_row = sum(field.sites for field in self.fields)
        return blocks(len(points), max(1, _PANEL // per_row // self._block_rows) * self._block_rows)

    def _panel(self, points: Array, panel: slice, tangent: bool) -> tuple[list[Block], Array]:
        """Its blocks with what is known of each row alone, and the diagonal."""
        data = {reader: reader(points[panel]) for reader in {field.reader for field in self.fields} if reader}
        plan = self._own

        def measure(part: slice) -> tuple[Block, Array]:
            rows = Rows(part.stop - part.start, {reader: values[part] for reader, values in data.items()})
            with np.errstate(over="ignore", invalid="ignore"):
                moments = plan.measure(rows, self._measured, tangent)
            diagonal = np.broadcast_to(moments[tangent][0], rows.count)  # type: ignore[index]
            if not np.abs(diagonal).max() < LARGEST:
                raise overflow_at(self.place)
            return (slice(panel.start + part.start, panel.start + part.stop), rows), diagonal

        found, diagonals = zip(*thread_map(measure, blocks(panel.stop - panel.start, self._block_rows)), strict=True)
        return list(found), np.concatenate(diagonals)

    def _tiles(
        self, points: Array, others: Array | None, tangent: bool, matrix: Array
    ) -> Iterator[list[tuple[Block, Block]]]:
        """Those of each two panels. Without `others`, those on and below the diagonal, which it then fills in."""
        for panel in self._panels(points):
            left, diagonal = self._panel(points, panel, tangent)
            for other in self._panels(points[: panel.stop] if others is None else others):
                if others is None and other == panel:
                    yield [(one, two) for index, one in enumerate(left) for two in left[: index + 1]]
                else:
                    yield list(product(left, self._panel(points if others is None else others, other, tangent)[0]))
            if others is None and self.noisy:
                np.fill_diagonal(matrix[panel, panel], diagonal)

    def _matrix(self, points: Array, others: Array | None, tangent: bool, progress: Shown) -> Array:
        if tangent:
            self.require_tangent()
        if others is not None and not self.noisy and np.array_equal(points, others):
            others = None
        shape = len(points), len(points if others is None else others)
        reserve(f"the kernel between {shape[0]:,} and {shape[1]:,} points", shape[0] * shape[1])
        matrix, plan = np.empty(shape), self._across

        def fill(pair: tuple[Block, Block]) -> None:
            (down, left), (across, right) = pair
            values = plan.run(Tile(left, right, False, tangent))[tangent][0]  # type: ignore[index]
            values = np.broadcast_to(values, left.count * right.count).reshape(left.count, right.count)
            if left is right:
                values = np.tril(values) + np.tril(values, -1).T
            matrix[down, across] = values
            if others is None:
                matrix[across, down] = values.T

        down, across = (math.ceil(count / self._block_rows) for count in shape)
        total, done = down * (down + 1) // 2 if others is None else down * across, 0
        with reporting("tangent kernel" if tangent else "kernel", progress) as report:
            for tiles in self._tiles(points, others, tangent, matrix):
                thread_map(fill, tiles, _after(report, done, total))
                report(done := done + len(tiles), total)
        return matrix


def _after(report: Progress, before: int, total: int) -> Progress:
    return lambda done, _: report(before + done, total)
