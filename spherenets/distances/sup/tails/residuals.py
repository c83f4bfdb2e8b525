"""What is left of one neuron when some degrees are taken away: its size, mean square and slope at each state."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.distances.sup.tails.nets import NetworkTail
from spherenets.networks.two_layer.harmonics.power_law import Runs
from spherenets.networks.two_layer.harmonics.profiles import radial_range
from spherenets.networks.two_layer.harmonics.spectrum import Rule
from spherenets.networks.two_layer.harmonics.states import bias_range
from spherenets.sphere.gegenbauer import log_harmonic_counts, orthonormal

_ANGLES = 4096  # the gaps between them then cost under 0.1% of the slope
_MOST_VALUES = 12_000_000


def without(rule: Rule, head: Array, tiny: bool) -> NetworkTail:
    """Sigma less the zonal polynomial with the profiles `head`. A `tiny` rest needs sums in which nothing cancels."""
    last, lipschitz, (cosines, values) = head.shape[1] - 1, rule.facts.lipschitz or 0.0, _on_meridian(rule)
    step, polynomials = np.pi / (len(cosines) - 1), orthonormal(rule.dim, last, cosines)
    head_size, misfit = np.empty((2, len(head)))
    for part in blocks(len(head), 64):
        polynomial = head[part] @ polynomials
        head_size[part], misfit[part] = np.abs(polynomial).max(axis=1), np.abs(values[part] - polynomial).max(axis=1)
    head_size /= math.cos(last * step / 2)
    # Between the angles, Bernstein's inequality holds the polynomial to its chord.
    sizes = misfit + step / 2 * lipschitz * rule.radii + (last * step) ** 2 / 8 * head_size
    roots = np.exp(log_harmonic_counts(rule.dim, rule.degree if tiny else last) / 2)
    if tiny:
        left = np.abs(rule.values - np.pad(head, ((0, 0), (0, rule.degree - last))))
        left += 1e-15 * np.sqrt(rule.mean_squares)[:, None]
        squares, slopes = np.sum(left**2, axis=1) + rule.squares_above, lipschitz * rule.radii
        slopes = slopes + np.abs(rule.values) @ (roots * np.arange(rule.degree + 1))
        sizes = np.minimum(sizes, left @ roots + _by_slope(rule.dim, rule.squares_above, slopes))
    else:
        captured = np.sum(head * (2 * rule.values[:, : last + 1] - head), axis=1)
        squares = np.maximum(rule.mean_squares - captured, 0) + 1e-12 * rule.mean_squares
    slope = float(rule.weights @ (lipschitz * rule.radii + last * head_size))
    far = _far_neurons(rule, 2 + np.sum(roots[: last + 1] ** 2))
    return NetworkTail.of(rule.dim, rule.weights, sizes, squares, slope, far)


def without_runs(rule: Rule, head: Runs, rest: Runs, variance: float) -> NetworkTail:
    """For two slopes that meet at 0, and a head that passes the computed degrees. `variance` is that of the rest.

    A degree's part of the neuron is at most (N_l V_l)^(1/2) times r over its root mean square.
    """
    lipschitz, lengths = rule.facts.lipschitz or 0.0, rule.radii / math.sqrt(rule.weights @ rule.radii**2)
    whole = lipschitz * math.sqrt(rule.dim)
    heights = [runs.lengths * np.sqrt(runs.high) * np.exp(runs.log_most / 2) for runs in (head, rest)]
    size = whole + heights[0].sum()
    if rule.dim <= 3:  # there the heights times l^(5/4) fall, which bounds those after the last run
        size = min(size, heights[1].sum() + heights[1][-1] / rest.lengths[-1] * 2 * rest.last[-1])
    slope, far = whole + heights[0] @ head.last, _far_neurons(rule, 2 + heights[0].sum() / whole)
    return NetworkTail.of(rule.dim, rule.weights, size * lengths, variance * lengths**2, slope, far)


def _by_slope(dim: int, squares: Array, slopes: Array) -> Array:
    """At least sup |g|, from its mean square and its Lipschitz constant: |g| keeps half its height on a cap."""
    return np.maximum(np.sqrt(8 * squares), (8 * squares) ** (1 / (dim + 1)) * (np.pi * slopes) ** (1 - 2 / (dim + 1)))


@lru_cache(maxsize=2)
def _on_meridian(rule: Rule) -> tuple[Array, Array]:
    """Cosines at even angles, and sigma there for each node."""
    cosines = np.cos(np.linspace(0, np.pi, 1 + min(_ANGLES, max(_MOST_VALUES // len(rule.radii), 2 * rule.degree))))
    shift = 0.0 if rule.biases is None else rule.biases[:, None]
    return cosines, rule.facts.function(np.outer(rule.radii, cosines) + shift)


def _far_neurons(rule: Rule, factor: float) -> float:
    """E[sup |g|; r outside the rule's range], if |g| <= (|sigma(0)| + Lip (r + sqrt n)) factor."""
    (low, high), lipschitz = radial_range(rule.facts, rule.dim), rule.facts.lipschitz or 0.0
    chance = special.chdtr(rule.dim, low**2) + special.chdtrc(rule.dim + 1, high**2)
    size = abs(float(rule.facts.function(np.zeros(1))[0])) + 2 * lipschitz * math.sqrt(rule.dim)
    if rule.biases is not None:
        reach = bias_range(rule.facts)
        chance, size = chance + 2 * special.ndtr(-reach), size + lipschitz * (reach + 1)
    return float(chance * size * factor)
