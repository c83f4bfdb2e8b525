"""What a sample cannot have seen: at least E[tr C + tr K; B], for an event B whose chance is established.

An asymptotic confidence limit is trusted for the networks outside B only. W_2^2 is convex, so B adds at most this to
its square. B holds the networks with a neuron far outside the range of the draws, or a variance far from its limit.
"""

import math
from itertools import combinations_with_replacement

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.networks.deep.variances import VarianceBounds
from spherenets.networks.tails import ORDERS, mean_on
from spherenets.networks.two_layer.harmonics.spectrum import Spectrum

MISSED = 10  # an event that the draws expect this often is missed with probability 5e-5
_SIGHTINGS = 3  # batches that must reach a value before it counts as seen
_EXPECTED_SIGHTINGS = 12  # of a radius; then fewer than three has probability 1 / 2000
_FAR = 2  # times the size of what is seen; short of that, one neuron is taken to be within the limit's own margin
_STRAYING = 16  # times tr K; it is four times in size
_STEADY = 1e-3  # of what one neuron can change; ordinary activations have 0.02 or more
_USUAL, _STEADY_INPUTS = special.ndtri((np.arange(64) + 0.5) / 64), 8
_STEEP = 100  # Lip^2 v over the variance of sigma; ordinary activations have less than 10
_SHARED_BULK = 1.5  # deviations, over which every continuous law spreads its mass as the normal does, roughly
_SAME = 1e-12  # relative: an enclosure of a constant is this wide


class Watch:
    """For a network of which the norms of tr C are known. B is any event that the draws may miss.

    If the network is `calm`, no single neuron can matter, and B is the event that tr C strays far above its limit.
    """

    def __init__(self, traces: Array, limit_trace: float, calm: bool = False) -> None:
        self.traces, self.limit_trace, self.calm = traces, limit_trace, calm

    def unseen(self, count: int) -> float:
        return self.on(self.chance(count))

    def on(self, chance: float) -> float:
        """At least E[tr C + tr K; B], for every event of at most that chance."""
        return mean_on(self.traces, chance) + chance * self.limit_trace

    def chance(self, count: int) -> float:
        """At least P(B)."""
        if not self.calm:
            return min(MISSED / count, 1.0)
        return min(MISSED / count, float(np.min((self.traces / (_STRAYING * self.limit_trace)).clip(max=1) ** ORDERS)))

    def one_neuron(self) -> float:
        """At least the squared Bures distance by which a neuron outside B moves C."""
        return math.inf


class DeepWatch(Watch):
    """It notes the range of values that the draws reach in each hidden layer."""

    def __init__(self, bounds: VarianceBounds, steady: bool, steep: bool = False) -> None:
        super().__init__(bounds.traces, float(bounds.limits[-1].sum()))
        self.bounds, self.steady, self.steep = bounds, steady, steep
        self.extremes: list[list[tuple[float, float]]] = [[] for _ in bounds.layers[:-1]]

    def see(self, layer: int, values: Array) -> Array:
        self.extremes[layer].append((values.min(), values.max()))
        return values

    def unseen(self, count: int) -> float:
        # A jump may fall between two close inputs. That neuron is within the range, but in a direction of its own.
        missed = super().chance(count) * (self.steep and self.bounds.limits.shape[1] > 1)
        return super().unseen(count) + (missed and min(missed * self.one_neuron(), self.on(missed)))

    def chance(self, count: int) -> float:
        # A straying variance that is any likelier is seen, and only its rarest part can be missed.
        missed = super().chance(count)
        return min((missed if self.steady else min(missed, self.bounds.straying)) + self.outside(), 1.0)

    def outside(self, least: float = _SAME) -> float:
        """At least the chance that a neuron is far outside the range of the draws, in the layers that were drawn.

        Far is at least that share of the values' own size.
        """
        # The margin of a limit grows with the depth, and so covers more.
        room, chance = (_FAR - 1) * math.sqrt(len(self.extremes)), 0.0
        for layer, (low, high) in enumerate(self._ranges()):
            widening = room * (high - low) + least * max(abs(low), abs(high)) + 1e-300
            chance += self.bounds.chance_outside(layer, low - widening, high + widening)
        return min(chance, 1.0)

    def one_neuron(self) -> float:
        slope, square = self.bounds.facts.lipschitz, 0.0
        for (low, high), above in zip(self._ranges(), self.bounds.layers[1:], strict=True):
            passed = square and (math.inf if slope is None else above.gain * slope**2 * square)
            square = max(passed, above.gain / above.fan_in * self.bounds.limits.shape[1] * (high - low) ** 2)
        return square

    def _ranges(self) -> list[tuple[float, float]]:
        ranges = []
        for extremes in filter(None, self.extremes):
            lows, highs = np.sort(extremes, axis=0).T
            rank = min(_SIGHTINGS, (len(lows) + 1) // 2)
            ranges.append((float(lows[rank - 1]), float(highs[-rank])))
        return ranges


def is_steady(bounds: VarianceBounds, below: Array) -> bool:
    """Whether s s^T hardly varies beside the range of a usual neuron s, as for sign at nearly parallel inputs.

    s belongs to the last hidden layer, whose limit before the activation is `below`. A limit then has no margin for a
    rare neuron inside the range, so any event that the draws may miss is paid for.
    """
    *lower, last, _ = bounds.layers
    z, step = _USUAL, math.ceil(len(below) / _STEADY_INPUTS)
    if not lower and not last.is_gaussian:
        if last.weights.is_sign or last.biases.is_sign:
            return True
        z = z[np.abs(z) < _SHARED_BULK]
    below = below[::step, ::step]
    deviations = np.sqrt(np.diag(below))
    values = bounds.facts.function(np.outer(deviations, z))
    unit, spread = np.abs(values).max() or 1.0, 0.0
    for i, j in combinations_with_replacement(range(len(below)), 2):
        cosine = np.clip(below[i, j] / (deviations[i] * deviations[j] or 1.0), -1, 1)
        other = bounds.facts.function(
            deviations[j] * (cosine * z + math.sqrt(1 - cosine**2) * z[:, None]).clip(*z[[0, -1]])
        )
        spread += (1 + (i != j)) * float(np.var(values[i] / unit * (other / unit)))
    squares = np.mean((values / unit) ** 2, axis=1).sum()
    return bool(spread <= (_STEADY * np.sum(np.ptp(values / unit, axis=1) ** 2) + _SAME**2 * squares) * squares)


def is_steep(activation: Activation, limits: Array) -> bool:
    """Whether rare neurons can carry the difference between two close inputs, at the variances `limits` of some layer.

    They cannot under a polynomial, or if the largest slope is near the usual one.
    """
    if activation.degree is not None:
        return False
    if (slope := activation.facts.lipschitz) is None:
        return True
    variances = np.unique(limits[limits > 0])
    spreads = activation.facts.function(np.outer(np.sqrt(variances), _USUAL)).var(axis=1)
    return bool((slope**2 * variances > _STEEP * spreads).any())


def rare_neurons(spectrum: Spectrum, degrees: Array, drawn: float, harmless: float = 0) -> tuple[Array, Array]:
    """The probabilities and squared norms of the neurons that are far larger than so many draws reach, and
    than the size `harmless`.

    A neuron's size depends on its radius and bias alone, so they are nodes of the rules. Both count in full, which
    doubles the probability, since the edge of the rare set falls between nodes.
    """
    chances, squares = [], []
    for rule in spectrum.rules:
        profiles = rule.values[:, degrees]
        usual = np.quantile(rule.values[:, 0], 0.5, weights=rule.weights, method="inverted_cdf") * (degrees == 0)
        sizes = np.linalg.norm(profiles - usual, axis=1)
        order = np.argsort(-sizes)
        seen = np.searchsorted(np.cumsum(rule.weights[order]), min(_EXPECTED_SIGHTINGS / drawn, 0.5))
        rare = sizes > max(_FAR * sizes[order[seen]] + _SAME * math.sqrt(spectrum.total), harmless)
        chances.append(rule.weights[rare])
        squares.append(np.sum(profiles[rare] ** 2, axis=1))
    return np.concatenate(chances), np.concatenate(squares)


def unseen_supremum(spectrum: Spectrum, degrees: Array, width: int, drawn: float, harmless: float = 0) -> float:
    """At least E[sup |X - G|; B] on those degrees, by Cauchy-Schwarz twice."""
    chance = min(width * rare_neurons(spectrum, degrees, drawn, harmless)[0].sum(), 1)
    square = unseen_on_sphere(spectrum, degrees, width, drawn, harmless)
    return math.sqrt(2 * np.exp(spectrum.log_counts[degrees]).sum() * chance * square)


def unseen_on_sphere(spectrum: Spectrum, degrees: Array, width: int, drawn: float, harmless: float = 0) -> float:
    chances, squares = rare_neurons(spectrum, degrees, drawn, harmless)
    return float(chances @ squares + 2 * min(width * chances.sum(), 1) * spectrum.variances[degrees].sum())
