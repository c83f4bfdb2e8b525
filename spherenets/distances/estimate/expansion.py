"""The terms at a given width, summed over the flow's times, with the correction for a cumulant that is not small.

Most of the cumulant changes the variance of one quadratic form of the outputs, by a factor 1 + x. Among many outputs
that form is normal, and the distance between two normals is known for every x. This gives the correction.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.distances.estimate.frame import Frame, for_divergence, for_transport
from spherenets.distances.estimate.terms import GROUPS, Terms
from spherenets.distances.metrics import KL, TV, W_2

_LEAST_X = -0.75  # the correction has a pole at -1, far from where it is trusted
_NO_IDEA = 10.0  # a share's standard error, where the whole is lost in noise
_TV_PER_CHI = 0.33  # E |Y| / 2 is 0.29 for a normed Hermite polynomial of degree 4, 0.34 for degree 2, 0.40 if normal


def _transport_factor(x: Array) -> Array:
    return 2 / (np.sqrt(1 + x) * (1 + np.sqrt(1 + x)))


def _entropy_factor(x: Array) -> Array:
    safe = np.where(np.abs(x) < 1e-5, 1, x)
    return np.where(np.abs(x) < 1e-5, 1, 2 * (safe - np.log1p(safe)) / safe**2)


class Rule(NamedTuple):
    """How a metric is read from chi^2. `relative` takes the integral over the nodes, for one output."""

    frame: Callable[..., Frame]
    factor: Callable[[Array], Array]
    relative: Callable[[float, int], float]


RULES = {
    W_2.key: Rule(for_transport, _transport_factor, lambda total, outputs: math.sqrt(total / outputs)),
    TV.key: Rule(
        for_divergence,
        _entropy_factor,
        lambda total, _: float(special.erf(_TV_PER_CHI * math.sqrt(math.pi * total) / 2)),
    ),
    KL.key: Rule(for_divergence, _entropy_factor, lambda total, _: total / 2),
}


class Sum(NamedTuple):
    """Sizes are relative to the limit's."""

    value: float
    standard_error: float
    leading: float
    by_layer: tuple[float, ...]
    share_error: float
    parameter: float  # the relative change of a variance that the terms amount to, for one direction
    bend: float  # the mean of |x|
    staying: float  # the share that does not fall with the width


@dataclass(frozen=True)
class Expansion:
    """`narrowing` is each hidden part's width in the draws over its true one."""

    terms: Terms
    rule: Rule
    weights: Array  # of the nodes
    dimensions: Array  # at each node, how many values of the outputs are still alive
    outputs: int
    narrowing: Array
    falling_shift: bool
    bias_falls: bool  # whether the output bias has a variance proportional to 1 / width

    def at(self, widening: float) -> Sum:
        """For widths that are `widening` times the true ones."""
        terms, hidden = self.terms, self.terms.parts * self.narrowing
        sizes = np.array([hidden.sum(), self.narrowing[-1], 1 / widening if self.bias_falls else widening]) / widening
        # The mean of the draws is the shift that stays, and the falling one at their width.
        falling = self.falling_shift * max(self.narrowing[:-1], default=self.narrowing[0]) / widening
        moves = np.array([falling, 1 - falling])
        quartic = np.einsum("a,gabt,b->gat", sizes, terms.quartic, sizes)
        shift = np.einsum("a,gabt,b->gt", moves, terms.shifts, moves) @ self.weights
        excess = sizes[:, None] * terms.radial * (self.dimensions + 8) / (self.dimensions + 2)
        weights = self.weights * self.rule.factor(excess.sum(axis=1).clip(min=_LEAST_X))
        by_kind = np.einsum("gat,gt->ga", quartic, weights)
        error = math.sqrt((GROUPS - 1) * np.var((by_kind.sum(axis=1) + shift)[1:]))
        shifted = max(shift[0], 0.0)  # each is a squared norm, which only noise takes below 0
        total = max(by_kind[0].sum(), 0.0) + shifted
        value = self.rule.relative(total, self.outputs)

        stays = terms.shifts[0, 1].T @ moves @ self.weights if shifted else 0.0
        falls = shifted - stays
        # A layer's fluctuation shifts the kernel at each activation above it.
        curved = hidden * np.arange(len(hidden))[::-1] if hidden[:-1].any() else hidden
        shares = by_kind[0, 0] * hidden / hidden.sum() + falls * curved / curved.sum() + stays * terms.staying_parts
        shares = np.append(shares, by_kind[0, 1:].sum())
        of_output = by_kind[:, 1:].sum(axis=1) / (by_kind.sum(axis=1) + shift).clip(min=1e-100)
        share_error = math.hypot(math.sqrt((GROUPS - 1) * of_output[1:].var()), terms.part_error * (1 - of_output[0]))

        where = np.einsum("a,aat->t", sizes**2, terms.quartic[0]).clip(min=0) * weights[0]
        where = where / where.sum() if where.any() else self.weights / self.weights.sum()
        bends = np.abs(excess[0]).sum(axis=0)
        moved = math.sqrt(2 * shifted / (self.weights @ self.dimensions))
        return Sum(
            value,
            self.rule.relative(total + error, self.outputs) - value,
            self.rule.relative(max(quartic[0].sum(axis=0) @ self.weights, 0.0) + shifted, self.outputs),
            tuple(map(float, shares / shares.sum() if shares.sum() > 0 else np.append(hidden / hidden.sum(), 0))),
            min(share_error, _NO_IDEA),
            max(float(where @ (2 * bends / (self.dimensions + 8))), moved),
            float(where @ bends),
            float((stays + by_kind[0, 2] * (not self.bias_falls)) / shares.sum()) if shares.sum() > 0 else 0.0,
        )


def dimensions_of(frame: Frame, outputs: int) -> Array:
    squares = frame.decays**2
    return outputs * squares.sum(axis=1) ** 2 / np.sum(squares**2, axis=1)
