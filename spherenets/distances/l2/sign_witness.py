"""The cosine witness for sign networks, where E cos(o . z) = (E cos(o . xi / k^(1/2)))^k."""

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.confidence import lower_limit
from spherenets.distances.method import Draws, Method, Need, Problem, StepAside
from spherenets.distances.mixture import witness
from spherenets.distances.mixture.unseen import rare_neurons
from spherenets.networks.two_layer.harmonics.features import Features, feature_counts, features, variance_above
from spherenets.networks.two_layer.harmonics.spectrum import mean_square
from spherenets.networks.two_layer.network import Network

_MOST_COORDINATES = 10  # random frequencies cannot fill a larger space
_MOST_LEFT_OUT = 0.02  # of the variance; past it the projections are far better
_MOST_WIDTH = 10**6  # the sampling error is multiplied by the width
_NEURONS, _GROUPS = 256, 200  # to a round, and groups enough for a confidence limit


def _last_degree(network: Network) -> int:
    return max(feature_counts(network.neuron, network.dim, _MOST_COORDINATES), default=-1)


def _few_harmonics(problem: Problem[Network]) -> bool:
    network = problem.network
    left_out = variance_above(network.neuron, network.dim, _last_degree(network))
    return left_out <= _MOST_LEFT_OUT * mean_square(network.neuron, network.dim) and network.width <= _MOST_WIDTH


def _lower(problem: Problem[Network], draws: Draws) -> float:
    """Fitted on one set of neurons, and measured on a fresh one."""
    network, generator = problem.network, draws.rng
    if not (rounds := round(2 * draws.effort**0.5)):
        raise StepAside("the effort is too small")
    kept = features(network.neuron.hidden, network.dim, _last_degree(network))
    frequencies = witness.random_frequencies(kept.variances, generator)
    gaps, _ = _gaps(kept, frequencies, network.width, (rounds + 1) // 2, generator)
    fitted = witness.fit_witness(frequencies, kept.variances, gaps.mean(axis=0), np.cov(gaps.T) / len(gaps))
    gaps, allowance = _gaps(kept, frequencies, network.width, rounds, generator)
    gap = lower_limit(gaps @ fitted.coefficients, draws.risk) - float(allowance @ np.abs(fitted.coefficients))
    return max(fitted.distance(gap) - kept.error, 0.0)


def _gaps(
    kept: Features, frequencies: Array, k: int, rounds: int, generator: np.random.Generator
) -> tuple[Array, Array]:
    """Each group's estimate of E cos(o . z) - E cos(o . G), by the delta method, and an allowance for its errors."""
    scaled = frequencies * np.sqrt(kept.variances / k)
    halves = np.sum(scaled**2, axis=1) / 2

    def remainder(_: int, rng: np.random.Generator) -> Array:
        """The mean of cos x - 1 + x^2 / 2. The error is multiplied by k, so the square's own mean is taken exactly."""
        total = np.zeros(len(scaled))
        for _ in range(rounds):
            half_angles = scaled / 2 @ kept(normals(rng, kept.inputs, _NEURONS))
            total += 2 * np.mean(half_angles**2 - np.sin(half_angles) ** 2, axis=1)
        return total / rounds

    groups = np.array(seeded_map(remainder, range(_GROUPS), generator))
    rest, error = groups.mean(axis=0), 4 * groups.std(axis=0) / _GROUPS**0.5
    chances, squares = rare_neurons(kept.spectrum, kept.kept, rounds * _NEURONS * _GROUPS)
    reach = np.outer(np.sum(frequencies**2, axis=1), squares) / k  # at least x^2
    unseen = k * np.minimum(reach / 2, reach**2 / 24) @ chances
    base = 1 - halves + rest
    gaps = base**k - np.exp(-k * halves) + k * base ** (k - 1) * (groups - rest)
    return gaps, k * (k - 1) / 2 * (np.abs(base) + error) ** max(k - 2, 0) * error**2 + unseen + 1e-15 * k + 1e-11


_FEW_HARMONICS = Need(
    f"{_MOST_COORDINATES} harmonics carry {1 - _MOST_LEFT_OUT:.0%} of the variance, and width at most {_MOST_WIDTH:,}",
    _few_harmonics,
)
SIGN_WITNESS = Method(
    "witness",
    "lower",
    (needs.SIGN_READOUTS, needs.LIGHT_TAILS, _FEW_HARMONICS),
    _lower,
    "statistical",
)
