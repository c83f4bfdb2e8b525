"""Radial profiles C_l(r) = E_t f(r t + b) p_l(t), so that f(w . x + b) = sum_l C_l(|w|) p_l(w . x / |w|)."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from spherenets._support.quadrature import merged_edges, panel_rule
from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array, Function
from spherenets.activations.activation import Activation
from spherenets.activations.facts.evidence import RANGE
from spherenets.activations.facts.summary import Facts
from spherenets.networks.two_layer.harmonics._zonal import project, residuals
from spherenets.sphere.gegenbauer import (
    elevation_density,
    elevation_range,
    gauss_rule,
    log_harmonic_counts,
    orthonormal,
    recurrence,
)

_NORMAL_REACH = 9  # deviations
_GRADED_KINKS = 6
_RADIAL_BREAKS = 150


def radial_range(facts: Facts, dim: int) -> tuple[float, float]:
    return max(0.0, math.sqrt(dim) - 9), math.hypot(math.sqrt(dim) + 9, facts.reach)


def radial_rule(facts: Facts, dim: int, degree: int, order: int) -> tuple[Array, Array]:
    """Nodes and probabilities for r ~ chi_n."""
    low, high = radial_range(facts, dim)
    # Once r passes a kink, C_l(r) oscillates like cos(l arccos(kink / r)) and starts with a square-root edge.
    kinks = np.unique(np.abs(facts.sharp_places))
    kinks = kinks[(kinks > low) & (kinks < high)]
    angles = np.linspace(0, np.pi / 2, 4 + degree // 6)[:-1]
    graded = (kinks[:_GRADED_KINKS, None] / np.cos(angles)).ravel()
    smooth = np.unique(np.round(np.abs(facts.edges) * 16) / 16)[:_RADIAL_BREAKS]
    edges = merged_edges(low, high, 1.0, np.concatenate([kinks[:_RADIAL_BREAKS], graded, smooth]))
    return chi_rule(dim, edges, kinks, order)


def chi_rule(dim: int, edges: Array, kinks: Array, order: int) -> tuple[Array, Array]:
    """On the given panels. Those that start at a kink allow for a square-root edge there."""
    u, weights = panel_rule(np.array([0.0, 1.0]), order)
    at_kink, lengths = np.isin(edges[:-1], kinks)[:, None], np.diff(edges)[:, None]
    radii = (edges[:-1, None] + lengths * np.where(at_kink, u * u, u)).ravel()
    mode = math.sqrt(dim - 1)
    logs = (dim - 1) * np.log(radii / mode) - (radii - mode) * (radii + mode) / 2
    weights = (lengths * weights * np.where(at_kink, 2 * u, 1)).ravel() * np.exp(logs)
    return radii, weights / weights.sum()


def elevation_edges(dim: int, degree: int, reach: float) -> Array:
    """Panels above the equator, each with two waves of p_degree at most."""
    top = elevation_range(dim, reach)
    frequency = math.sqrt(degree * (degree + dim - 2)) + 6 * math.sqrt(dim)
    return np.linspace(0, top, math.ceil(top * frequency / 12) + 2)


def elevation_rule(dim: int, base: Array, breaks: Array, radii: Array, order: int) -> tuple[Array, Array]:
    """Cosines t > 0, and probabilities that sum to 1/2, for a column of radii. Panels end where r t is a break."""
    top = math.sin(base[-1])
    reached = breaks[:, breaks.min(axis=0) < radii.max() * top]
    moved = np.arcsin(np.minimum(reached / np.maximum(radii, 1e-300), top))
    elevations, weights = panel_rule(np.sort(np.hstack([np.tile(base, (len(radii), 1)), moved])), order)
    weights = weights * elevation_density(dim, elevations)
    return np.sin(elevations), weights / (2 * weights.sum(axis=1, keepdims=True))


def radial_profiles(
    functions: Sequence[Function], slopes: Sequence[Function], facts: Facts, dim: int, degree: int, radii: Array,
    order: int, biases: Array | None = None,
) -> Array:  # fmt: skip
    """C_l(r) for each of `functions`, then C_l'(r) for each function whose derivative is in `slopes`.

    The result has shape (functions + slopes, radii, degree + 1). All are smooth on the panels of `shape`.
    """
    a = recurrence(dim, degree)

    def work(t: Array, weights: Array, up: Array, down: Array) -> Array:
        above = np.array([f(up) for f in functions] + [f(up) * t for f in slopes])
        below = np.array([f(down) for f in functions] + [f(down) * -t for f in slopes])
        return project(t, weights, np.array([above + below, above - below]), a)

    return _by_state(work, facts, dim, elevation_edges(dim, degree, facts.reach), radii, order, biases)


def squares_above(facts: Facts, dim: int, degree: int, radii: Array, order: int, biases: Array | None) -> Array:
    """sum_(l > degree) C_l(r)^2, as the mean square of what the other degrees leave, so that no two sums cancel."""
    a = recurrence(dim, degree)

    def work(t: Array, weights: Array, up: Array, down: Array) -> Array:
        above, below = facts.function(up), facts.function(down)
        return residuals(t, weights, np.array([above + below, above - below]) / 2, a)[None]

    return _by_state(work, facts, dim, elevation_edges(dim, degree, RANGE), radii, order, biases)[0]


def _by_state(
    work: Callable[..., Array], facts: Facts, dim: int, base: Array, radii: Array, order: int, biases: Array | None
) -> Array:
    """`work` takes the cosines t > 0, their weights, b + r t and b - r t. Its second axis is that of the radii."""
    centred = np.unique(np.abs(facts.edges))[None, 1:]

    def on_block(block: slice) -> Array:
        r, b = radii[block, None], 0.0 if biases is None else biases[block, None]
        t, weights = elevation_rule(dim, base, centred if biases is None else np.abs(facts.edges - b), r, order)
        return work(t, weights, np.clip(b + r * t, -RANGE, RANGE), np.clip(b - r * t, -RANGE, RANGE))

    rows = min(16 if biases is None else 64, 1 + 4000 // centred.size)
    return np.concatenate(thread_map(on_block, blocks(len(radii), rows)), axis=1)


def profiles_at(sigma: Activation, dim: int, degree: int, radii: Array, biases: Array | None = None) -> Array:
    """c_l(r, b) for each neuron and each l <= degree."""
    facts, scales = sigma.facts, np.exp(-log_harmonic_counts(dim, degree) / 2)
    if sigma.degree is not None:
        cosines, shares = gauss_rule(dim, (sigma.degree + degree) // 2 + 1)
        shift = 0.0 if biases is None else biases[:, None]
        return sigma(np.outer(radii, cosines) + shift) @ (orthonormal(dim, degree, cosines) * shares).T * scales
    if facts.homogeneity and biases is None:
        once = radial_profiles([facts.function], [], facts, dim, degree, np.ones(1), 16)[0, 0]
        return np.outer(radii**facts.homogeneity, once * scales)
    if radii.max() > max(RANGE / math.sin(elevation_range(dim, facts.reach)), math.sqrt(dim) + 12):
        raise ValueError(f"a weight of norm {radii.max():.3g} reaches past the range where {sigma.name} is resolved")
    if biases is not None and np.abs(biases).max() > RANGE - _NORMAL_REACH:
        raise ValueError(f"a bias of {np.abs(biases).max():.3g} reaches past the range where {sigma.name} is resolved")
    return radial_profiles([facts.function], [], facts, dim, degree, radii, 16, biases)[0] * scales
