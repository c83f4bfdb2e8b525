"""Which draws of the spectra serve a network, and how many of them an effort buys."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import Limits, lipschitz_gap, pooled
from spherenets.distances.l2.spectra.coupled import Coupled
from spherenets.distances.l2.spectra.draws import Independent, Spectra
from spherenets.distances.method import Draws, StepAside
from spherenets.distances.mixture.budget import affordable
from spherenets.networks.two_layer.network import Network

FEWEST = 24  # draws behind a confidence limit
_MOST_COUPLED_WIDTH = 10**10  # rounding grows like k^(1/2)
_MOST_DOUBLES = 2.5e7  # of one draw
_ALWAYS_SPENT = 1e8  # small matrices have skewed gaps, and need many draws at any effort
_BATCH_COST, _BATCHES = 2e7, 200
_WINDOW_DRAWS, _MOST_DRAWS = 50, 10**7


def can_couple(network: Network) -> bool:
    neuron, sigma = network.neuron, network.activation
    even_square = sigma.degree == 2 and sigma.hermite(1)[1] == 0
    return even_square and neuron.is_standard and neuron.readout.is_sign and network.width <= _MOST_COUPLED_WIDTH


def spectra_of(network: Network) -> Spectra:
    return Coupled(network) if can_couple(network) else Independent(network)


def fits_in_memory(network: Network) -> bool:
    rank = min(network.dim, network.width)
    return rank * (rank if can_couple(network) else network.width) <= _MOST_DOUBLES


def prepared(network: Network, share: float, draws: Draws) -> tuple[Spectra, int]:
    """Tuned on draws that are thrown away, and the number of draws in `share` of the budget."""
    if not fits_in_memory(network):
        raise StepAside("its matrices are too large to hold")
    spectra = spectra_of(network)
    count = max(affordable(spectra.cost, share, FEWEST, draws.effort), int(_ALWAYS_SPENT / spectra.cost))
    return seeded_map(lambda _, rng: spectra.tuned(rng), [0], draws.rng)[0], min(count, _MOST_DRAWS)


def sampled(spectra: Spectra, count: int, statistic: Callable[[Array, Array, Array], Array], draws: Draws) -> Array:
    """The rows of `statistic(*spectra.draw(..))`, over equal batches of about `count` draws in all."""
    size = max(min(int(_BATCH_COST / spectra.cost), count // _BATCHES), 1)
    batches = range(math.ceil(count / size))
    return np.concatenate(
        seeded_map(lambda _, rng: statistic(*spectra.draw(size, rng)), batches, draws.rng, draws.progress)
    )


def mean_gaps(spectra: Spectra, count: int, draws: Draws) -> Array:
    """A pilot's estimate, from a quarter as many draws."""
    found = sampled(spectra, count // 4, lambda own, limit, _: pooled(own - limit, 1), _quiet(draws)).mean(axis=0)
    return (found - found[::-1]) / 2  # both laws are symmetric


def gap_along(spectra: Spectra, count: int, direction: Array, unseen: float, draws: Draws) -> Limits:
    """Lower limits on the mean gap of a witness that is as Lipschitz as direction . spectrum."""

    def both(own: Array, limit: Array, means: Array) -> Array:
        return np.column_stack([own @ direction, limit @ direction])

    pilot = sampled(spectra, min(count // 4, _WINDOW_DRAWS), both, _quiet(draws))
    return lipschitz_gap(sampled(spectra, count, both, draws), pilot, draws.risk, unseen)


def _quiet(draws: Draws) -> Draws:
    return replace(draws, progress=lambda done, total: None)
