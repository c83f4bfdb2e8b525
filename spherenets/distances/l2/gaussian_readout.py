"""The bounds on mixtures, for Gaussian readouts: given its weights, the network's harmonics are Gaussian."""

import math

from spherenets.distances import needs
from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import Limits
from spherenets.distances.method import Draws, Method, Need, Problem, StepAside
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.budget import TOO_LARGE
from spherenets.distances.mixture.entropy import entropy_upper
from spherenets.distances.mixture.mixtures import Mixture, harmonic_mixture
from spherenets.distances.mixture.norms import norms_lower
from spherenets.networks.two_layer.harmonics.features import Features, feature_counts, features
from spherenets.networks.two_layer.network import Network

# Numbers of harmonics to try
_FOR_BURES, _FOR_FLOW = (400, 160, 64, 24, 8), (monte_carlo.MOST_COORDINATES, 32, 20, 10, 5)
_GOOD_DRAWS = 200  # with fewer, keeping fewer harmonics gives the better Bures bound
_WIDTH_PER_HARMONIC = 4  # with fewer neurons, the entropy bound clips most draws
_LEAST_VARIANCE = 1e-6  # beside the largest; below it the maps between covariances are inaccurate
_WIDTH_PER_EFFORT, _HELPS_BELOW_DIM = 10**4, 10  # measured, and used for advice only


def _within(network: Network, most: float) -> Features | None:
    """As many whole degrees as have `most` harmonics or fewer."""
    counts = feature_counts(network.neuron, network.dim, _FOR_BURES[0])
    fitting = [last for last, count in counts.items() if count <= most]
    return features(network.neuron.hidden, network.dim, max(fitting)) if fitting else None


def _affordable(network: Network, most: float, effort: float) -> tuple[Features, Mixture]:
    """The most harmonics that leave a good number of draws."""
    for size in _FOR_BURES:
        if kept := _within(network, min(size, most)):
            mixture = harmonic_mixture(kept, network)
            if monte_carlo.bures_draws(mixture, effort) > _GOOD_DRAWS * min(effort, 1):
                return kept, mixture
    raise StepAside(TOO_LARGE)


def _above(squares: Limits, kept: Features) -> Limits:
    return squares.map(lambda square: math.sqrt(square + 2 * kept.left_out) + kept.error)


def _below(squares: Limits, kept: Features) -> Limits:
    return squares.map(lambda square: max(math.sqrt(square) - kept.error, 0.0))


def _bures(problem: Problem[Network], draws: Draws) -> Limits:
    kept, mixture = _affordable(problem.network, 2 * problem.network.width, draws.effort)  # only `width` can be matched
    return _above(monte_carlo.bures_upper(mixture, draws), kept)


def _entropy(problem: Problem[Network], draws: Draws) -> Limits:
    kept, mixture = _affordable(problem.network, problem.network.width / _WIDTH_PER_HARMONIC, draws.effort)
    return _above(entropy_upper(mixture, draws), kept)


def _norms(problem: Problem[Network], draws: Draws) -> Limits:
    kept, mixture = _affordable(problem.network, math.inf, draws.effort)
    return _below(norms_lower(mixture, draws), kept)


def _flow(problem: Problem[Network], draws: Draws) -> float:
    found = dict.fromkeys(_within(problem.network, most) for most in _FOR_FLOW)
    choices = [kept for kept in found if kept and kept.variances.min() > _LEAST_VARIANCE * kept.variances.max()]
    options = [(harmonic_mixture(kept, problem.network), len(kept), 2 * kept.left_out) for kept in choices]
    square, best = monte_carlo.flow_upper(options, draws)
    return math.sqrt(max(square, 0)) + choices[best].error


def _witness(problem: Problem[Network], draws: Draws) -> Limits:
    if not (kept := _within(problem.network, monte_carlo.WITNESS_COORDINATES)):
        raise StepAside(TOO_LARGE)
    return _below(monte_carlo.witness_lower(harmonic_mixture(kept, problem.network), draws), kept)


def _least_effort(problem: Problem[Network], sure: Bracket) -> float:
    return problem.network.width / _WIDTH_PER_EFFORT if problem.network.dim < _HELPS_BELOW_DIM else math.inf


_FEW_HARMONICS = Need(
    f"a first degree of at most {_FOR_BURES[0]} harmonics",
    lambda p: feature_counts(p.network.neuron, p.network.dim, _FOR_BURES[0]),
    lambda p: "there are too many harmonics",
)
_NEEDS = (needs.GAUSSIAN_READOUTS, needs.LIGHT_TAILS, _FEW_HARMONICS)
BURES = Method("Bures", "upper", _NEEDS, _bures, "statistical")
MIXTURE_FLOW = Method("mixture flow", "upper", _NEEDS, _flow, "statistical", least_effort=_least_effort)
WITNESS = Method("witness", "lower", _NEEDS, _witness, "statistical")
ENTROPY = Method("entropy", "upper", _NEEDS, _entropy, "statistical")
NORM_WITNESSES = Method("norm witnesses", "lower", _NEEDS, _norms, "statistical")
