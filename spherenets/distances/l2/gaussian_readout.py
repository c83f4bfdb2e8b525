"""Monte Carlo bounds on WF_2 for Gaussian readouts, where the network is a Gaussian mixture in its harmonics."""

import math
from collections.abc import Callable

import numpy as np

from spherenets._support.types import Progress
from spherenets.distances.bracket import Bound, NotApplicable
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.mixtures import harmonic_mixture
from spherenets.networks.features import Features, feature_counts, features
from spherenets.networks.network import Network

_BURES_COORDINATES = 400
_MOST_KURTOSIS = 5000


def require_light_tails(network: Network) -> None:
    """A confidence limit from samples means nothing if rare neurons carry the variance."""
    shape = network.activation._shape
    kurtosis = shape.weights @ (shape.values**2 / shape.second_moment) ** 2 if shape.has_fourth_moment else math.inf
    if kurtosis > _MOST_KURTOSIS:
        raise NotApplicable(f"Monte Carlo steps aside: the tails of {network.activation.name} are too heavy to sample.")


def mixture_methods(
    network: Network, effort: float, level: float, generator: np.random.Generator, progress: Progress | None
) -> list[Callable[[], list[Bound]]]:
    """The Bures bound, the flow and the witness, with the risk split evenly among them."""
    sigma, dim, width, risk = network.activation, network.dim, network.width, (1 - level) / 3
    if not (counts := feature_counts(sigma, dim, _BURES_COORDINATES)):
        raise NotApplicable("Monte Carlo steps aside: there are too many harmonics.")
    for_bures, for_flow, for_witness = generator.spawn(3)

    def within(most: float) -> Features | None:
        fitting = [last for last, count in counts.items() if count <= most]
        return features(sigma, dim, max(fitting)) if fitting else None

    def upper(square: float, kept: Features, method: str) -> list[Bound]:
        return [Bound("upper", math.sqrt(max(square, 0)) + kept.error, method, "statistical", level)]

    def bures() -> list[Bound]:
        for most in (_BURES_COORDINATES, 160, 64, 24, 8):
            kept = within(min(most, 2 * width))  # at most `width` of them can be matched
            if kept and monte_carlo.bures_draws(mixture := harmonic_mixture(kept, width), effort) > 200 * min(
                effort, 1
            ):
                return upper(
                    monte_carlo.bures_upper(mixture, effort, risk, for_bures) + 2 * kept.left_out, kept, "Bures"
                )
        raise monte_carlo.too_wide("Bures bound")

    def flow() -> list[Bound]:
        choices = list(dict.fromkeys(filter(None, map(within, (monte_carlo.MOST_COORDINATES, 32, 20, 10, 5)))))
        # Whole degrees are moved, and only while the maps between covariances are accurate.
        choices = [kept for kept in choices if kept.variances.min() > 1e-6 * kept.variances.max()]
        options = [(harmonic_mixture(kept, width), len(kept), 2 * kept.left_out) for kept in choices]
        square, best = monte_carlo.flow_upper(options, effort, risk, for_flow, progress)
        return upper(square, choices[best], "mixture flow")

    def witness() -> list[Bound]:
        if not (kept := within(24)):
            raise monte_carlo.too_wide("witness")
        square = monte_carlo.witness_lower(harmonic_mixture(kept, width), effort, risk, for_witness)
        return [Bound("lower", max(math.sqrt(square) - kept.error, 0.0), "witness", "statistical", level)]

    return [bures, flow, witness]
