"""The cosine witness for sign networks, where E cos(o . z) = (E cos(o . xi / k^(1/2)))^k."""

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances.bracket import Bound
from spherenets.distances.confidence import lower_limit
from spherenets.distances.mixture import witness
from spherenets.networks.features import Features, feature_counts, features, variance_above
from spherenets.networks.network import Network

_MOST_COORDINATES, _NEURONS, _GROUPS = 10, 256, 200


def sign_witness(
    network: Network, effort: float, level: float, risk: float, generator: np.random.Generator
) -> list[Bound]:
    """Fitted on one set of neurons, and measured on a fresh one."""
    counts, rounds = feature_counts(network.activation, network.dim, _MOST_COORDINATES), round(2 * effort**0.5)
    unseen = variance_above(network.activation, network.dim, max(counts, default=-1)) / network.activation.second_moment
    if unseen > 0.02 or not rounds or network.width > 10**6:
        return []  # the projections are then far better
    kept = features(network.activation, network.dim, max(counts))
    frequencies = witness.random_frequencies(kept.variances, generator)
    gaps, _ = _gaps(kept, frequencies, network.width, (rounds + 1) // 2, generator)
    fitted = witness.fit_witness(frequencies, kept.variances, gaps.mean(axis=0), np.cov(gaps.T) / len(gaps))
    gaps, allowance = _gaps(kept, frequencies, network.width, rounds, generator)
    gap = lower_limit(gaps @ fitted.coefficients, risk) - float(allowance @ np.abs(fitted.coefficients))
    return [Bound("lower", max(fitted.distance(gap) - kept.error, 0.0), "witness", "statistical", level)]


def _gaps(
    kept: Features, frequencies: Array, k: int, rounds: int, generator: np.random.Generator
) -> tuple[Array, Array]:
    """Each group's estimate of E cos(o . z) - E cos(o . G), by the delta method, and an allowance for the curvature."""
    scaled = frequencies * np.sqrt(kept.variances / k)
    halves = np.sum(scaled**2, axis=1) / 2

    def remainder(_: int, rng: np.random.Generator) -> Array:
        """The mean of cos x - 1 + x^2 / 2. The error is multiplied by k, so the square's own mean is taken exactly."""
        total = np.zeros(len(scaled))
        for _ in range(rounds):
            half_angles = scaled / 2 @ kept(normals(rng, kept.dim, _NEURONS))
            total += 2 * np.mean(half_angles**2 - np.sin(half_angles) ** 2, axis=1)
        return total / rounds

    groups = np.array(seeded_map(remainder, range(_GROUPS), generator))
    rest, error = groups.mean(axis=0), 4 * groups.std(axis=0) / _GROUPS**0.5
    base = 1 - halves + rest
    gaps = base**k - np.exp(-k * halves) + k * base ** (k - 1) * (groups - rest)
    return gaps, k * (k - 1) / 2 * (np.abs(base) + error) ** max(k - 2, 0) * error**2 + 1e-15 * k + 1e-11
