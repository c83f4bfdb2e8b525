"""WF_2^2 <= (length + m)^2 + 2 (variance left out), by integrating by parts twice in each neuron.

Along cos(theta) X + sin(theta) G, a part of the Stein kernel with the costs a and b adds
cos^2 a b / (k (b + k a tan^2)) to the squared speed. So it falls like 1/k^2, except near theta = 0.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import thread_map
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.l2.lattice import blurred_sign_sum_gap, sign_sum_gap
from spherenets.distances.l2.levelling import levelled
from spherenets.distances.l2.second_order.blocks import blocks_of, layout_of
from spherenets.distances.l2.second_order.parts import costs
from spherenets.distances.method import Finding, Method, Problem, StepAside
from spherenets.networks.two_layer.harmonics.power_law import follows_power_law
from spherenets.networks.two_layer.harmonics.spectrum import Rule, Spectrum, bracketed, spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron

_TIERS = (0, 12, 44, 72, 1000)  # numbers of blocks; a tier is computed only once a width can use it
_EVERY_CUT = 16  # and every second one from there on, among the single degrees
_BINS_PER_OCTAVE, _OCTAVES = 2, (-20, 120)  # of b / a; a greater ratio counts as infinite
_CELL_RATIO = 1.08  # of tan(theta); the cells then err upward by about 0.3%
_OUT_OF_RANGE = 1e-15  # of a: states beyond the quadrature's range stay at first order
_ROUNDING = 1 + 1e-6  # of the weights' log-gamma functions, in the highest dimension
_MINOR = 0.05  # of the square: a smaller tail is not worth a longer spectrum
_LONG_DEGREE, _MOST_PANELS = 512, 50_000  # of all states together; with more, that degree takes minutes


class Path(NamedTuple):
    """Parts of like b / a are joined, which errs upward since a b / (b + x a) is concave."""

    costs: Array  # a
    inverse_ratios: Array  # a / b

    def length(self, width: int) -> float:
        """At least the integral of the speed, k^(-1/2) int F d(sin), where F^2 is convex and falls in tan^2."""
        start = min(1e-3 / math.sqrt(width * self.inverse_ratios.max() + 1e-300), 0.01)
        tangents = np.append(0, start * _CELL_RATIO ** np.arange(math.log(30 / start, _CELL_RATIO)))
        squares = 1 / (1 + np.outer(width * tangents**2, self.inverse_ratios)) @ self.costs
        sines = tangents / np.hypot(1, tangents)
        middles = (sines[1:] + sines[:-1]) / 2
        along = (middles**2 / (1 - middles**2) - tangents[:-1] ** 2) / np.diff(tangents**2)
        means = np.append(squares[:-1] + along * np.diff(squares), squares[-1])
        return float(np.diff(sines, append=1) @ np.sqrt(means / width))


class Cut(NamedTuple):
    """In units of the network's deviation."""

    paths: tuple[Path, ...]  # by the fine rule and by the coarse one
    left_out: float
    last: float  # the highest degree that it keeps

    def length(self, width: int) -> float:
        return float(bracketed(*(np.array(path.length(width)) for path in self.paths))[1]) * _ROUNDING


def _upper(problem: Problem[Network]) -> Finding:
    neuron, dim, width = problem.network.neuron, problem.network.dim, problem.network.width
    spectrum = spectrum_of(neuron, dim)
    square, beyond = _square(neuron, spectrum, width)
    reaches = math.log(10 * width) > spectrum.log_counts[-1] + math.log(spectrum.degree + 1)
    affordable = len(spectrum.fine.weights) * len(spectrum.fine.facts.edges) < _MOST_PANELS
    if 2 * beyond > _MINOR * square and reaches and affordable:
        spectrum = spectrum_of(neuron, dim, _LONG_DEGREE)
        square, beyond = min((square, beyond), _square(neuron, spectrum, width))
    layout = layout_of(neuron, spectrum, 0.0)
    could_keep_more = len(layout.runs.first) and layout.runs.log_totals[-1] < math.log(width)
    unreached = beyond + layout.left_out[-1] * spectrum.total if could_keep_more else 0.0
    return levelled(math.sqrt(square), SECOND_ORDER.name, bool(unreached > 0.4 * square))


def _square(neuron: Neuron, spectrum: Spectrum, width: int) -> tuple[float, float]:
    """The bound on WF_2^2, and the variance beyond the spectrum if the best cut leaves out little else."""
    layout, total = layout_of(neuron, spectrum, 0.0), spectrum.total
    mean_square = spectrum.fine.mean**2 * (1 + 1e-12) / total if neuron.readout.is_sign else 0.0
    lattice, blurred = mean_square * sign_sum_gap(width) if mean_square else 0.0, math.inf
    if mean_square and len(layout.runs.first) and layout.runs.first[0] == 0:
        blurred = blurred_sign_sum_gap(mean_square, layout.runs.low[0], width)
    best, left_out = lattice + 2 * layout.left_out[0], layout.left_out[0]
    for cut in cuts_of(neuron, spectrum):
        length = cut.length(width)
        square = min(length**2 + lattice, (length + blurred) ** 2) + 2 * cut.left_out
        best, left_out = min((best, left_out), (square, cut.left_out))
        if length**2 > best or cut.left_out < 1e-3 * best:  # more degrees only lengthen the path
            break
    beyond = 0.0 if follows_power_law(spectrum) else spectrum.beyond[1]
    if 2 * beyond > 1e-3 * best * total:
        beyond = spectrum.small_beyond
    return best * total + 2 * beyond, beyond if left_out * total < 10 * beyond else 0.0


def cuts_of(neuron: Neuron, spectrum: Spectrum, tilt: float = 0.0) -> Iterator[Cut]:
    for tier in range(1, len(_TIERS)):
        yield from cuts_of_tier(neuron, spectrum, tier, tilt)


@lru_cache(maxsize=64)
def cuts_of_tier(neuron: Neuron, spectrum: Spectrum, tier: int, tilt: float = 0.0) -> list[Cut]:
    layout = layout_of(neuron, spectrum, tilt)
    count = min(_TIERS[tier], len(layout.starts) - 1)
    counts = np.arange(_TIERS[tier - 1] + 1, count + 1)
    counts = counts[(counts <= _EVERY_CUT) | (counts >= layout.singles) | (counts % 2 == 0)]
    if not len(counts):
        return []

    def paths(rule: Rule) -> list[Path]:
        bins = _BINS_PER_OCTAVE * (_OCTAVES[1] - _OCTAVES[0]) + 1
        sums = np.zeros((2, len(counts) * bins))
        blocks = blocks_of(neuron, spectrum, rule, layout, count)
        for first, second, block in costs(neuron, rule, layout, blocks, counts):
            if not np.isfinite(first).all() or np.isnan(second).any():
                raise StepAside(f"its costs overflow for {neuron.activation.name}")
            part, cut = np.nonzero((first > 0)[:, None] & (np.reshape(block, (-1, 1)) < counts))
            a, b = first[part], second[part, cut]
            places = _BINS_PER_OCTAVE * (np.log2(b.clip(min=1e-300)) - np.log2(a) - _OCTAVES[0])
            places = cut * bins + places.clip(0, bins - 1).astype(int)
            sums += [np.bincount(places, weights, sums.shape[1]) for weights in (a, b)]
        a, b = sums.reshape(2, len(counts), bins)
        a[:, -1] += _OUT_OF_RANGE * a.sum(axis=1) + 1e-300
        b[:, -1] = np.inf
        return [Path(x[x > 0], x[x > 0] / np.maximum(y, x * 1e-30)[x > 0]) for x, y in zip(a, b, strict=True)]

    found = zip(*thread_map(paths, spectrum.rules), strict=True)
    return [
        Cut(pair, layout.left_out[kept], layout.runs.last[: layout.starts[kept]].max())
        for pair, kept in zip(found, counts, strict=True)
    ]


SECOND_ORDER = Method("second-order Stein", "upper", (needs.FOURTH_MOMENT,), _upper)
