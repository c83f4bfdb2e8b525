"""The bounds on mixtures, for Gaussian readouts: given its weights, the network's harmonics are Gaussian."""

import math
from dataclasses import replace

from spherenets.distances import needs
from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import Limits
from spherenets.distances.method import Draws, Need, Problem, StepAside
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.bounds import FLOW, MARGINALS, MixtureBound, adapted
from spherenets.distances.mixture.budget import TOO_LARGE
from spherenets.distances.mixture.mixtures import Mixture, harmonic_mixture
from spherenets.networks.two_layer.harmonics.features import Features, feature_counts, features
from spherenets.networks.two_layer.network import Network

# Numbers of harmonics to try
_FOR_BURES, _FOR_FLOW = (400, 160, 64, 24, 8), (monte_carlo.MOST_COORDINATES, 32, 20, 10, 5)
_GOOD_DRAWS = 200  # with fewer, keeping fewer harmonics gives the better Bures bound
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


def _limits(bound: MixtureBound, problem: Problem[Network], draws: Draws) -> Limits:
    network = problem.network
    if bound is FLOW:
        return Limits(_flow(problem, draws), math.inf)
    if bound.sees is None:
        kept, mixture = _affordable(network, bound.per_neuron * network.width, draws.effort)
    elif few := _within(network, bound.sees):
        kept, mixture = few, harmonic_mixture(few, network)
    else:
        raise StepAside(TOO_LARGE)
    if bound.side == "upper":
        return bound.square(mixture, draws).map(lambda square: math.sqrt(square + 2 * kept.left_out) + kept.error)
    return bound.square(mixture, draws).map(lambda square: max(math.sqrt(square) - kept.error, 0.0))


def _flow(problem: Problem[Network], draws: Draws) -> float:
    """The flow's own pilot chooses among the cuts."""
    found = dict.fromkeys(_within(problem.network, most) for most in _FOR_FLOW)
    choices = [kept for kept in found if kept and kept.variances.min() > _LEAST_VARIANCE * kept.variances.max()]
    options = [(harmonic_mixture(kept, problem.network), len(kept), 2 * kept.left_out) for kept in choices]
    square, best = monte_carlo.best_flow(options, draws)
    return math.sqrt(max(square, 0)) + choices[best].error


def _least_effort(problem: Problem[Network], sure: Bracket) -> float:
    return problem.network.width / _WIDTH_PER_EFFORT if problem.network.dim < _HELPS_BELOW_DIM else math.inf


_FEW_HARMONICS = Need(
    f"a first degree of at most {_FOR_BURES[0]} harmonics",
    lambda p: feature_counts(p.network.neuron, p.network.dim, _FOR_BURES[0]),
    lambda p: "there are too many harmonics",
)
_NEEDS = (needs.GAUSSIAN_READOUTS, needs.LIGHT_TAILS, _FEW_HARMONICS)
METHODS = adapted(_limits, {"upper": _NEEDS, "lower": _NEEDS})
METHODS[FLOW] = replace(METHODS[FLOW], least_effort=_least_effort)
del METHODS[MARGINALS]  # rotations mix the harmonics of a degree, so the norm witnesses see all that these would
