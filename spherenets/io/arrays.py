"""The numbers of a .npy file, which stay on disk until they are asked for."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from spherenets._support.threads import blocks
from spherenets._support.types import Array

_MOST_COLUMNS, _BLOCK_CELLS = 10**6 + 1, 2**20  # the largest dimension, and a target


class StoredArray:
    has_header = False

    def __init__(self, path: Path) -> None:
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise ValueError(f"{path} cannot be read as a NumPy array of numbers: {error}") from None
        if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
            advice = "; save array.reshape(len(array), -1)" * (array.ndim > 2)
            raise ValueError(
                f"{path} must hold real numbers in rows and columns, not {array.dtype} of shape {array.shape}{advice}"
            )
        self._path, self._array = path, np.asarray(array).reshape(len(array), -1)
        if (width := self._array.shape[1]) > _MOST_COLUMNS:
            raise ValueError(f"{path} has {width:,} columns, past the limit of {_MOST_COLUMNS:,}")
        self.names = [str(i + 1) for i in range(width)]
        self.notes: list[str] = []
        self.first_rows: list[list[str]] = []

    def count(self, most: int | None) -> int:
        return len(self._array)

    def read(self, columns: Sequence[int], kept: Array, optional: Collection[int]) -> Array:
        rows = np.flatnonzero(kept)
        values, needed = np.empty((len(rows), len(columns))), ~np.isin(columns, list(optional))
        for part in blocks(len(rows), _BLOCK_CELLS // len(self.names)):
            values[part] = self._array[rows[part]].take(columns, axis=1)
            if (bad := ~np.isfinite(values[part])).any():
                for row, column in np.argwhere(bad & needed)[:1]:
                    raise ValueError(
                        f"{self._path}, row {rows[part][row] + 1}, column {self.names[columns[column]]!r}: "
                        f"'{values[part][row, column]}' is not a finite number"
                    )
                values[part][bad] = np.nan
        return values
