"""The chance that a deep network's variance at some input strays far from its limit, bounded without sampling.

With Gaussian layers that variance is a Markov chain: v' = b + c (mean of k copies of sigma(v^(1/2) Z)^2). Each layer's
variances are cut into cells, and sigma is enclosed on every cell of its argument. Chernoff's inequality then bounds
P(v' > u | v) for every v of a cell, and summation by parts carries the tail from layer to layer. So an avalanche, in
which a few large neurons set off more in each layer, is counted however rarely it starts.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import special

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.activations.facts.summary import Facts
from spherenets.networks.layers import Layer

_FAR, _REACHED, _BEYOND_REACH = 10.0, 3.5, math.log(4)  # in ordinary deviations of log v; the last in log v itself
_ROUTINE = 2.0  # a margin from which on the variance moves so much that a collapse to 0 is no outlier
_BULK = special.ndtri((np.arange(400) + 0.5) / 400)  # the neurons that make the ordinary deviation
_BEYOND_CELLS = 1e-11  # the chance, in all, that a neuron's normal lies beyond the cells
_STEP, _FINEST, _COARSEST = 0.15, 2e-4, 0.02  # in log t: over the root of the width, and its limits
_MOST_CELLS, _MOST_DEPTH, _TILTS = 1200, 64, 40


def far_margins(facts: Facts, layers: Sequence[Layer], limits: Array) -> Array:
    """How far log v is allowed from the log of its limit, by layer and input.

    Any choice would give a true bound. This one marks what would be an outlier among a few thousand draws.
    """
    squares = [np.zeros(limits.shape[1])]
    for (below, above), (variances, following) in zip(pairwise(layers), pairwise(limits), strict=True):
        with np.errstate(all="ignore"):
            shares = above.gain * facts.function(np.outer(_BULK, np.sqrt(variances))) ** 2 / following
            slopes = (_BULK**2 - 1) @ (shares - shares.mean(axis=0)) / (2 * len(_BULK))  # d log v' / d log v
            squares.append(np.nan_to_num(slopes**2 * squares[-1] + shares.var(axis=0) / below.width).clip(max=1))
    deviations = np.sqrt(squares).clip(min=1e-10)
    return np.minimum(_FAR * deviations, _REACHED * deviations + _BEYOND_REACH)


def chance_of_straying(facts: Facts, layers: Sequence[Layer], limits: Array, margins: Array) -> float:
    """At least P(|log(v_H / its limit)| > its margin, at some input), for Gaussian layers.

    `limits` and `margins` have a row for each of v_0..v_H and a column for each input. With a last margin of
    `_ROUTINE` or more, only the upper tail counts, and the lowest cell holds every variance down to 0.
    """
    if len(layers) - 1 > _MOST_DEPTH or not limits.min() > 1e-100:
        return 1.0
    count, lows, highs = limits.shape[1], limits * np.exp(-margins), limits * np.exp(margins)
    widest, falls = max(layer.width for layer in layers[:-1]), bool(margins[-1].min() < _ROUTINE)
    edges = [_edges(low.min(), high.max(), widest) for low, high in zip(lows, highs, strict=True)]
    # For each input and edge: at least the chance that v is beyond it, and that nothing was lost before.
    above, under = 1.0 * (limits[0][:, None] > edges[0]), 1.0 * (limits[0][:, None] < edges[0])
    lost = _BEYOND_CELLS
    for index, (below, layer) in enumerate(pairwise(layers)):
        if not layer.gain:
            return 1.0
        reach = -special.ndtri(_BEYOND_CELLS / (2 * count * below.width * (len(layers) - 1)))
        means = (edges[index + 1] - layer.bias_var) / layer.gain
        rising, falling = _tails(facts, edges[index], means, below.width, reach, from_zero=not falls)
        above, under = _carried(above, rising), _carried(under[:, ::-1], falling[::-1])
        if (lost := lost + above[:, -1].sum() + falls * under[:, 0].sum()) >= 1:
            return 1.0
    inputs = np.arange(count)
    high, low = np.searchsorted(edges[-1], highs[-1], "right") - 1, np.searchsorted(edges[-1], lows[-1])
    return min(lost + float(above[inputs, high].sum() + falls * under[inputs, low].sum()), 1.0)


def _edges(low: float, high: float, width: int) -> Array:
    """Variances in a geometric progression that covers [low, high], with room for one cell's rounding."""
    step = max(2 * np.clip(_STEP / math.sqrt(width), _FINEST, _COARSEST), math.log(high / low) / _MOST_CELLS)
    return low * np.exp(step * np.arange(-1, math.log(high / low) / step + 2))


def _carried(beyond: Array, tails: Array) -> Array:
    """E T(v) = sum_i P(v reaches cell i) (T_i - T_(i-1)), for the least rising T that is at least `tails`."""
    with serial_blas():
        reaches = np.hstack([np.ones((len(beyond), 1)), beyond[:, 1:-1]])
        return np.minimum(reaches @ np.diff(np.maximum.accumulate(tails), axis=0, prepend=0) * (1 + 1e-9), 1)


def _tails(facts: Facts, edges: Array, means: Array, width: int, reach: float, from_zero: bool) -> tuple[Array, Array]:
    """For each cell and each of `means`, at least the chance that the layer's mean of sigma^2 is above it, and under.

    Both leave out the layers with a normal beyond `reach`. The cells of Z have the ratio of those of v^(1/2), so their
    products fall on one progression, and the generating function of every cell is one correlation.
    """
    step = math.log(edges[-1] / edges[0]) / (2 * (len(edges) - 1))
    least = min(step, _COARSEST)
    z = least * np.exp(step * np.arange(math.log(reach / least) / step + 1))
    t = math.sqrt(edges[0]) * least * np.exp(step * np.arange(len(edges) + len(z) - 1))
    inner, outer = t[:-2] * (1 - 1e-12), t[2:] * (1 + 1e-12)
    masses, central = -np.diff(special.ndtr(-z)), 1 - 2 * special.ndtr(-least)
    middle = t[1 : len(edges)] * (1 + 1e-12)
    with np.errstate(all="ignore"):
        parts = [facts.evidence.over(*ends) for ends in ((inner, outer), (-outer, -inner), (-middle, middle))]
        largest = [part.size**2 for part in parts]
        if from_zero:
            largest[:2] = [np.maximum.accumulate(side.clip(min=largest[2][0])) for side in largest[:2]]
        smallest = [np.maximum(np.maximum(part.low, -part.high), 0) ** 2 for part in parts]
        sizes = np.abs(means[[0, -1]]).clip(min=1e-3 * np.abs(means).max())
        tilts = np.geomspace(min(1 / width, 0.01) / sizes.max(), 100 / math.sqrt(width) / sizes.min(), _TILTS)

        def chernoff(squares: list[Array], sign: int) -> Array:
            logs = np.zeros((len(middle), len(means)))
            for tilt in sign * tilts:
                plus, minus, centre = (np.exp(tilt * part) for part in squares)
                generating = np.correlate(plus + minus, masses) + central * centre + 1e-300
                np.fmin(logs, np.subtract.outer(np.log(generating) + 1e-12, tilt * means), out=logs)
            return np.exp(width * logs)

        with serial_blas():
            return chernoff(largest, 1), chernoff(smallest, -1)
