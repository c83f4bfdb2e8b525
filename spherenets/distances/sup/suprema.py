"""WF_inf >= |E psi(max |f X|) - E psi(max |f G|)| / |f|_1, for a zonal filter f, a grid, and psi(s) = |s - c|.

The filters keep the whole function, its even or its odd part, or a band of high degrees, which a narrow network
cannot fill. Both sides use one grid, so it need guarantee nothing.
"""

import math
from functools import lru_cache

import numpy as np

from spherenets._support.quadrature import panel_rule
from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.confidence import Limits, lipschitz_gap
from spherenets.distances.method import Draws, Method, Problem, StepAside
from spherenets.distances.mixture.budget import BUDGET, TOO_LARGE
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.distances.sup import coefficients
from spherenets.distances.sup.sampled_tails import ON_A_GRID
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere import rings
from spherenets.sphere.gegenbauer import elevation_density, log_harmonic_counts, orthonormal

_PILOT, _SHARE = 0.3, 0.7  # of the budget
_FEWEST, _BATCH_COST = 25, 5e6  # of a pilot's draws; the final ones are many more
_LAST_DEGREES = (2, 4, 8, 16, 32, 64, 128)


@lru_cache(maxsize=32)
def filters(dim: int, last: int, complete: bool) -> Array:
    """Multipliers on the degrees up to `last`, one filter to a row, none of which can raise a supremum."""
    degrees, angles = np.arange(last + 1), panel_rule(np.linspace(-np.pi / 2, np.pi / 2, 64 * (last + dim)), 4)
    place = degrees / (last + 1)
    shapes = np.array([np.cos(np.pi / 2 * place) ** 2, np.sin(np.pi * place) ** 2])
    kernels = shapes * np.exp(log_harmonic_counts(dim, last) / 2) @ orthonormal(dim, last, np.sin(angles[0]))
    found = shapes / (np.abs(kernels) @ (angles[1] * elevation_density(dim, angles[0])) * 1.001)[:, None]
    found = np.vstack([found[1:], np.ones(last + 1)]) if complete else found
    return np.vstack([found, found * (degrees % 2), found * (1 - degrees % 2)])


def _maxima(network: Network, last: int, chosen: Array, count: int, draws: Draws) -> Array:
    """Indexed by (network or limit, filter, draw)."""
    grid = rings.rings(network.dim, last)

    def batch(part: slice, rng: np.random.Generator) -> Array:
        both = (
            draw(network, last, part.stop - part.start, rng)
            for draw in (coefficients.of_networks, coefficients.of_limits)
        )
        return np.array([[grid.maxima(drawn * one[grid.degrees]) for one in chosen] for drawn in both])

    size = min(int(_BATCH_COST / _cost(network, last, len(chosen))), 256)
    return np.concatenate(seeded_map(batch, blocks(count, size), draws.rng), axis=2)


def _cost(network: Network, last: int, count: int) -> float:
    return coefficients.network_cost(network, last) + 2 * count * rings.cost(network.dim, last)


def _lower(problem: Problem[Network], draws: Draws) -> Limits:
    network, budget = problem.network, BUDGET * draws.effort
    spectrum, options = spectrum_of(network.neuron, network.dim), []
    lasts = [spectrum.degree] if spectrum.complete else [last for last in _LAST_DEGREES if last <= spectrum.degree]
    for last in lasts:
        shapes = filters(network.dim, last, spectrum.complete) * np.isin(np.arange(last + 1), spectrum.live)
        shapes = np.unique(shapes[shapes.any(axis=1)], axis=0)
        if (count := int(_PILOT * budget / len(lasts) / _cost(network, last, len(shapes)))) < _FEWEST or not len(
            shapes
        ):
            continue
        final = int(_SHARE * budget / _cost(network, last, 1))
        for shape, *both in zip(shapes, *_maxima(network, last, shapes, count, draws), strict=True):
            for centre in (0.0, float(np.median(both[1]))):
                gaps = np.subtract(*(tried := np.abs(np.array(both) - centre)))
                promise = abs(gaps.mean()) - gaps.std() * (2 / math.sqrt(count) + 3 / math.sqrt(final))
                options.append((promise, last, shape, centre, math.copysign(1, gaps.mean()), final, tried))
    if not options:
        raise StepAside(TOO_LARGE)
    promise, last, shape, centre, sign, count, tried = max(options, key=lambda option: option[0])
    if promise < 0:  # the gap would be lost in its own margin
        return Limits(0.0, 0.0)
    pairs = sign * np.abs(_maxima(network, last, shape[None], count, draws)[:, 0] - centre).T
    degrees = np.flatnonzero(shape)
    unseen = unseen_supremum(spectrum, degrees, network.width, count * network.width)
    others = np.setdiff1d(np.arange(last + 1), spectrum.live)  # the filter was cut to the degrees with variance
    errors = 2 * np.sqrt(spectrum.variance_range[1][others]) @ np.exp(spectrum.log_counts[others] / 2)
    errors += coefficients.spectrum_error(network, degrees)
    return lipschitz_gap(pairs, sign * tried, draws.risk, unseen).map(lambda gap: max(gap - errors, 0.0))


SUPREMA = Method("mean suprema", "lower", (ON_A_GRID, needs.LIGHT_TAILS), _lower, "statistical")
