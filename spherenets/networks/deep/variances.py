"""Upper bounds on the moments of a deep network's variance v_l(x) = E[z_l(x)^2 | the layers below], layer by layer.

If sigma^2 <= alpha + beta_+ t^(2d) for t > 0, and likewise with beta_- for t < 0, Minkowski's inequality gives
|v_(l+1)|_p <= b + c (alpha + |v_l|_(pd)^d |S|_p), where S is the mean over the layer of beta_+- Z^(2d).

Under a light law no even moment of a neuron exceeds the Gaussian's. A heavier one is s^(1/2) Z for a random s, and v
then stands for a neuron's variance given its own s too.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.activations.facts.evidence import RANGE
from spherenets.activations.facts.interval_arithmetic import Interval
from spherenets.activations.facts.summary import Facts
from spherenets.networks.deep.variance_chain import chance_of_straying, far_margins
from spherenets.networks.laws import GAUSSIAN, Law
from spherenets.networks.layers import Layer
from spherenets.networks.tails import ORDERS, UNKNOWN

_CELLS = 6000  # on each side; over the usual ten decades, each is 0.4% long
_INNERMOST, _OUTERMOST = 1e-4, 1e6  # of the cells, times the least and the largest standard deviation
_SLOPES = np.append(0, np.geomspace(1 / 64, 4, 9))  # to try for beta, in units of sigma^2 / t^(2d) at a typical t
_LEVELS = 64  # distinct variances at most; each input takes the next above its own


class Cells(NamedTuple):
    """The activation's values on intervals that run outward from 0. The first row is for t > 0, the second t < 0."""

    inner: Array
    outer: Array
    values: Interval


class VarianceBounds:
    """`norms[l][p - 1, i]` is at least |v_l|_p at input i, for l = 0..H. It is infinite where no bound is known."""

    def __init__(self, facts: Facts, layers: Sequence[Layer], first: Array, kernels: list[Array]) -> None:
        self.facts, self.layers = facts, layers
        self.limits = limits = np.array([np.diag(kernel) for kernel in kernels])
        positive = np.sqrt(limits[:-1][limits[:-1] > 0]) if limits[:-1].any() else np.ones(1)
        self.cells = _cells(facts, positive.min() * _INNERMOST, max(positive.max() * _OUTERMOST, 1.0))
        levels = np.unique(np.quantile(limits[0], np.linspace(0, 1, _LEVELS), method="higher"))
        which, norms = np.searchsorted(levels, limits[0]), _input_norms(self.layers[0], first, levels)
        self.reach = _input_reach(self.layers[0], first)
        self.norms = [_input_norms(self.layers[0], first, limits[0])]
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            for layer, (below, above) in enumerate(pairwise(self.layers)):
                typical = math.sqrt(limits[layer].max()) or 1.0
                squares = _mean_square_norms(facts, self.cells, typical, norms, below.width, above.weights)
                if layer == 0 and below.is_gaussian and above.weights.is_light and np.isinf(squares[:4]).any():
                    # These need not grow with the variance, so no input may take another's.
                    own, first, back = np.unique(limits[0], return_index=True, return_inverse=True)
                    direct = np.transpose([_first_norms(facts, variance**0.5) for variance in own])
                    squares, which = np.minimum(squares[:, which[first]], direct), back
                norms = times(above.bias_var, _scale_norms(above.biases, 1)) + times(above.gain, squares)
                self.norms.append(norms[:, which])

    def chance_outside(self, layer: int, low: float, high: float) -> float:
        """At least the probability that some value of that hidden layer, counted from 0, leaves [low, high]."""
        inner, outer, values = self.cells
        beyond = np.full((2, 1), True)
        outside = np.hstack([(values.low < low) | (values.high > high), beyond])
        starts, ends = np.append(inner, outer[-1]), np.append(outer, np.inf)
        norms = self.norms[layer]
        if not norms[0].any():
            return float(not low <= self.facts.function(np.zeros(1))[0] <= high)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            if layer == 0 and self.layers[0].is_gaussian:
                first, last = (
                    (np.flatnonzero(np.diff(outside, prepend=False, append=False)) % (len(starts) + 1)).reshape(-1, 2).T
                )
                z = np.nan_to_num(
                    np.array([starts[first], ends[last - 1]])[..., None] / np.sqrt(norms[0]), posinf=np.inf
                )
                chances = np.sum(special.ndtr(-z[0]) - special.ndtr(-z[1]), axis=0)
            else:
                nearest = starts[np.argmax(outside, axis=1)][:, None, None]
                logs = ORDERS[:, None] * np.log(norms / nearest**2) + _log_normal_moments(2 * ORDERS)[:, None]
                within = (self.reach < nearest[:, 0]) & (layer == 0)
                chances = np.where(within, 0, np.exp(np.nan_to_num(logs, nan=0.0).min(axis=1))).sum(axis=0) / 2
        return min(self.layers[layer].width * float(chances.sum()), 1.0)

    @cached_property
    def straying(self) -> float:
        """At least the probability that v_H is many of its ordinary deviations above its limit, at some input.

        With Gaussian layers that are not narrow, it covers a fall by as many too.
        """
        limits, repeats = np.unique(self.limits, axis=1, return_counts=True)
        margins, moving = far_margins(self.facts, self.layers, limits), limits.any(axis=0)
        if not moving.any():
            return 0.0
        if all(layer.is_gaussian for layer in self.layers[:-1]):
            chance = chance_of_straying(self.facts, self.layers, limits[:, moving], margins[:, moving])
            return min(chance * int(repeats[moving].max()), 1.0)  # inputs of one variance stray separately
        if self.facts.homogeneity != 1:
            return 1.0
        # Each layer multiplies the size by a factor, so no collapse can feed on itself, and the norms are sharp.
        norms = self.norms[-1][:, self.limits.any(axis=0)]
        with np.errstate(all="ignore"):
            logs = ORDERS[:, None] * (np.log(norms / norms[0]) - margins[-1, moving].max())
        return min(float(np.exp(np.nan_to_num(logs, nan=0.0).min(axis=0)).sum()), 1.0)

    @property
    def traces(self) -> Array:
        """The norms of the sum of v_H over the inputs."""
        with np.errstate(over="ignore"):
            return self.norms[-1].sum(axis=1)


@lru_cache(maxsize=256)
def mean_square_norms(facts: Facts, width: int) -> Array:
    """Norms of the mean of `width` copies of sigma(t)^2, for a symmetric t with no even moment above the normal's."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        cells = _cells(facts, _INNERMOST, _OUTERMOST)
        return _mean_square_norms(facts, cells, 1.0, np.ones((len(ORDERS), 1)), width, GAUSSIAN)[:, 0]


def chi_square_norms(width: int) -> Array:
    """Those of the mean of `width` squared normals."""
    return _mean_norms(1, 1.0, width, GAUSSIAN)


def normal_norms() -> Array:
    """|Z|_p, at the next even p."""
    even = ORDERS + ORDERS % 2
    return np.exp(_log_normal_moments(even) / even)


def activated_norms(facts: Facts, norms: Array, width: int | None, reach: float = math.inf) -> tuple[Array, float]:
    """Norms of the mean of sigma(t)^2 over a tensor, and at least |sigma(t)| for |t| <= reach.

    `norms` are those of the mean of t^2. With a `width`, they are those of the mean variance of so many independent,
    symmetric channels.
    """
    typical = math.sqrt(norms[0]) if 0 < norms[0] < math.inf else 1.0
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        cells = _cells(facts, typical * _INNERMOST, max(typical * _OUTERMOST, 1.0))
        degree, choices = _envelopes(facts, cells, typical)
        bounds = [math.sqrt(alpha) for alpha, plus, minus in choices if plus == minus == 0]
        bounds += [float(facts.evidence.over(np.array(-reach), np.array(reach)).size)] if reach < math.inf else []
        if degree > 1:  # a mean of higher powers is not bounded by a power of the mean
            found = UNKNOWN
        elif width:
            found = _mean_square_norms(facts, cells, typical, norms[:, None], width, GAUSSIAN)[:, 0]
        else:
            found = np.min([UNKNOWN, *(alpha + times(max(slopes), norms) for alpha, *slopes in choices)], axis=0)
    return found, min(bounds, default=math.inf)


def _scale_norms(law: Law, count: int) -> Array:
    """|mean of `count` copies of s|_p, as a column."""
    return np.ones((len(ORDERS), 1)) if law.is_light else _mean_norms(0, 1.0, count, law)[:, None]


def _input_norms(layer: Layer, first: Array, variances: Array) -> Array:
    """A weighted mean of the s, with no share above 1/N, is less spread out than an even mean of N."""
    if layer.weights.is_light and layer.biases.is_light:
        return np.tile(variances, (len(ORDERS), 1))
    squares = first[:-1, first[:-1].any(axis=0)] ** 2
    count = int(np.min(squares.sum(axis=0) / squares.max(axis=0).clip(min=1e-300), initial=len(squares)))
    with np.errstate(invalid="ignore"):
        weighted = times((variances - layer.bias_var).clip(min=0), _scale_norms(layer.weights, max(count, 1)))
        return weighted + times(layer.bias_var * (1 + 1e-12), _scale_norms(layer.biases, 1))


def _input_reach(layer: Layer, first: Array) -> Array:
    """At least |z_0| at each input. Without it, a few bounded weights would pay for Gaussian tails that they lack."""
    sums = np.array([np.abs(first[:-1]).sum(axis=0), np.abs(first[-1])])
    with np.errstate(invalid="ignore"):
        return times(sums, np.array([[layer.weights.largest], [layer.biases.largest]])).sum(axis=0) * (1 + 1e-9)


def times(factor: Array | float, norms: Array) -> Array:
    """0 times an unknown norm is 0."""
    return np.where((factor == 0) | (norms == 0), 0, factor * norms)


def _cells(facts: Facts, innermost: float, outermost: float) -> Cells:
    """They stop before the values overflow, where the growth on the half-line takes over."""
    outer = np.geomspace(innermost, outermost, _CELLS)
    inner = np.append(0.0, outer[:-1])
    values = facts.evidence.over(np.array([inner, -outer]), np.array([outer, -inner]))
    kept = np.logical_and.accumulate((values.size < 1e150).all(axis=0) | (inner <= 1))
    return Cells(inner[kept], outer[kept], Interval(values.low[:, kept], values.high[:, kept]))


def _envelopes(facts: Facts, cells: Cells, typical: float) -> tuple[int, list[tuple[float, float, float]]]:
    """d, and choices of (alpha, beta_+, beta_-) that hold on the whole line. There is none if sigma outgrows powers."""
    if (degree := facts.homogeneity) and degree.is_integer():
        plus, minus = facts.function(np.array([1.0, -1.0])) ** 2
        return int(degree), [(0.0, plus, minus)]
    end = float(cells.outer[-1])
    tails = [facts.evidence.growth(end, sign) for sign in (1, -1)]
    if any(tail.order[:2] > (0, 0) or not math.isfinite(tail.size) for tail in tails):
        return 1, []
    degree = max(1, *(math.ceil(tail.order.power) for tail in tails if tail.order[:2] == (0, 0)), 1)
    squares, powers = cells.values.size**2, cells.inner ** (2 * degree)
    usual = np.median(
        squares[:, (cells.outer > typical / 2) & (cells.inner < 3 * typical)], axis=1
    ).max() / typical ** (2 * degree)
    sides = []
    for own, (size, order) in zip(squares, tails, strict=True):
        bounded = float(size * order.beyond(end).high) ** 2
        least = float(size * order._replace(power=order.power - degree).beyond(end).high) ** 2
        least = max(least, own[-1] / powers[-1])  # the last cell's own, so that the far cells add nothing to alpha
        slopes = least * (1 + 1e-9) + usual * _SLOPES
        sides.append(
            [(max(own.max(), bounded), 0.0), *zip(np.max(own - slopes[:, None] * powers, axis=1), slopes, strict=True)]
        )
    found = [(max(a, b, 0.0), plus, minus) for (a, plus), (b, minus) in product(*sides)]
    return degree, [choice for choice in found if np.isfinite(choice).all()]


def _mean_square_norms(facts: Facts, cells: Cells, typical: float, norms: Array, width: int, law: Law) -> Array:
    """Norms of the layer's mean of s sigma^2, from those of the variance below it."""
    degree, choices = _envelopes(facts, cells, typical)
    below = np.vstack([norms, np.full_like(norms[:1], np.inf)])[np.minimum(ORDERS * degree, len(ORDERS) + 1) - 1]
    whole, half = (
        _mean_norms(degree, share, width, GAUSSIAN if law.is_light else law)[:, None] for share in (1.0, 0.5)
    )
    best = np.full_like(norms, np.inf)
    for alpha, plus, minus in choices:
        slope = times(min(plus, minus), whole) + times(abs(plus - minus), half)
        best = np.minimum(best, times(alpha, _scale_norms(law, width)) + times(slope, below**degree))
    return best


def _first_norms(facts: Facts, deviation: float) -> Array:
    """|sigma(deviation Z)^2|_p at low orders, which needs no power to bound sigma."""
    norms = np.full(len(ORDERS), np.inf)
    for p in (1, 2, 4) if deviation else ():
        logs = facts.evidence.cell_logs(deviation, 2 * p, 0, RANGE)[1]
        norms[p - 1] = np.exp(np.logaddexp.reduce([*logs, facts.evidence.log_moment_beyond(deviation, 2 * p)]) / p)
    return np.nan_to_num(norms, nan=np.inf, posinf=np.inf)


def _log_normal_moments(powers: Array) -> Array:
    """log E |Z|^power."""
    return powers / 2 * math.log(2) + special.gammaln((powers + 1) / 2) - math.log(math.pi) / 2


@lru_cache(maxsize=256)
def _mean_norms(degree: int, share: float, width: int, law: Law) -> Array:
    """|mean of `width` copies of s Z^(2d)|_p, where each copy is kept with probability `share`."""
    n = np.append(0, ORDERS)
    n = n[np.isfinite(scales := law.log_scale_moments(n))]
    single = _log_normal_moments(2 * degree * n) + scales[n] + math.log(share) * (n > 0) - special.gammaln(n + 1)

    def convolve(first: Array, second: Array) -> Array:
        """The logs of the coefficients of a product of moment generating functions."""
        gaps = np.subtract.outer(n, n)
        return special.logsumexp(np.where(gaps >= 0, first[gaps] + second, -np.inf), axis=1)

    single[0] = 0.0  # exactly, since its error would be multiplied by the width
    total = single
    for bit in bin(width)[3:]:
        total = convolve(total, total)
        total = convolve(total, single) if bit == "1" else total
    norms = np.exp((total + special.gammaln(n + 1))[1:] / n[1:]) / width * (1 + 1e-9)
    return np.append(norms, np.full(len(ORDERS) - len(norms), np.inf))
