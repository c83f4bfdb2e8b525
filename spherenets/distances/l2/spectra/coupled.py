"""For alpha t^2 + beta with signs: the limit's tridiagonal entries come from the normals behind the network's."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from spherenets._support.normals import normals
from spherenets._support.types import Array
from spherenets.distances.l2.spectra import quantiles
from spherenets.distances.l2.spectra._lanczos import tridiagonal
from spherenets.distances.l2.spectra.draws import Spectra, centred, eigenvalues

_TURNED_DIMS = range(12, 401)  # in higher dimension the spectra's noise is small beside their distance
_PILOT_EIGENVALUES, _STEP = 4000, 1e-3
_OFFSETS, _POWERS = (1, 2), 4


class _Rows(NamedTuple):
    spectra: Array  # of sum_i a_i w_i w_i^T / k^(1/2)
    signs: Array  # their normalised sum
    diagonal: Array  # standard normals, independent of each other and of the signs, for the limit's diagonal
    beside: Array  # and for the entries beside it


@dataclass(frozen=True, eq=False)
class Coupled(Spectra):
    turn: Array | None = None  # rotations of the limit's normals

    @property
    def cost(self) -> float:
        n, k = self.network.dim, self.network.width
        return 0.25 * min(n, k) ** 3 + 50 * n**2 + 12_000 * n + 2e4

    def draw(self, count: int, generator: np.random.Generator) -> tuple[Array, Array, Array]:
        network, rows = self.network, self._rows(count, generator)
        beta, at_one = network.activation(np.array([0.0, 1.0]))
        alpha, limit = at_one - beta, _limit(rows, self.turn)
        means = alpha * rows.spectra.mean(axis=1) + beta * rows.signs
        near = at_one * rows.signs + alpha * limit.mean(axis=1)
        twins = quantiles.gaussian_twin(at_one, alpha * math.sqrt(2 / network.dim), network.width, near)
        return alpha * centred(rows.spectra), alpha * centred(limit), means - twins

    def tuned(self, generator: np.random.Generator) -> Self:
        """The two matrices' eigenvectors drift out of phase along the rows. A pilot fits a shift that follows them."""
        n = self.network.dim
        if n not in _TURNED_DIMS or self.network.width < 2 * n:
            return self
        rows, places = self._rows(_PILOT_EIGENVALUES // n, generator), np.linspace(-1, 1, n)
        bands = [np.diag(places[offset:] ** power, offset) for offset in _OFFSETS for power in range(_POWERS)]
        options, plain = np.array([band - band.T for band in bands]), _limit(rows, None)
        slopes = [centred(_limit(rows, _rotations(_STEP * option)) - plain).ravel() / _STEP for option in options]
        gaps = centred(rows.spectra - plain)
        shares = np.linalg.lstsq(np.transpose(slopes), (gaps - gaps.mean(axis=0)).ravel())[0]
        return replace(self, turn=_rotations(np.tensordot(shares, options, 1)))

    def _rows(self, count: int, generator: np.random.Generator) -> _Rows:
        n, k = self.network.dim, self.network.width
        plus, freedom = generator.binomial(k, 0.5, count), np.arange(n - 1.0, -1, -1)
        unused = np.array([plus, k - plus], float)[..., None] - np.arange(n)
        scores = normals(generator, 3, count, n)
        fresh, squares = quantiles.chi_square(unused, scores[:2]), quantiles.chi_square(freedom, scores[2])
        (up, down), variance = np.sqrt(2 * unused.clip(min=1)), 2 * unused.clip(min=1).sum(axis=0)
        rows = [tridiagonal(fresh[:, i].copy(), np.sqrt(squares[i]), variance[i], generator) for i in range(count)]
        diagonal, beside, martingale, total, left = np.swapaxes(rows, 0, 1)

        # Given the rows before, these are independent standard normals.
        entry = (martingale + np.sqrt(left / variance) * (up * scores[0] - down * scores[1])) / np.sqrt(total)
        length = (down * scores[0] + up * scores[1]) / np.sqrt(variance)
        entry, length = quantiles.tilted(entry, length, 9 / 32 * total**2 / variance + 8)
        others = quantiles.stretched(freedom[:-1], squares[:, :-1], length[:, :-1], 2 * k**2 / variance[:, :-1] + 8)
        return _Rows(eigenvalues(diagonal, beside) / math.sqrt(k), (2 * plus - k) / math.sqrt(k), entry, others)


def _rotations(skew: Array) -> Array:
    """For the diagonal's normals, whose sum stays as it is, and for the others."""
    return np.array([linalg.expm(centred(centred(skew).T).T), linalg.block_diag(linalg.expm(skew[:-1, :-1]), 1)])


def _limit(rows: _Rows, turn: Array | None) -> Array:
    """The spectra of a GOE, by its tridiagonal form (Trotter; Dumitriu and Edelman)."""
    diagonal, beside = rows.diagonal, rows.beside
    if turn is not None:
        diagonal, beside = diagonal @ turn[0], beside @ turn[1, :-1, :-1]
    return eigenvalues(2**0.5 * diagonal, np.sqrt(quantiles.chi_square(np.arange(beside.shape[1], 0.0, -1), beside)))
