"""Optimal transport between samples, which is an estimate with a noise floor and no bound."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from spherenets._support.checks import real_number
from spherenets._support.types import Array, Seed
from spherenets.distances.empirical.costs import l2_distances, sup_distances
from spherenets.networks.interface import RandomNetwork, count_of, require
from spherenets.networks.two_layer.network import Network
from spherenets.sphere.points import spread_points
from tensors.checks import as_generator, finite_array, reserve, whole_number

_MAX_WORK = 10**12  # samples x width x (points + dim)


@dataclass(frozen=True)
class SampledDistance:
    """The transport distance between `samples` networks and as many limits, seen at `points` points.

    `noise_floor` is the same estimate between two samples of the limit, whose true distance is 0. A `value` near
    it says nothing about the network.
    """

    metric: str
    value: float
    noise_floor: float
    samples: int
    points: int
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return (
            f"sampled {self.metric} = {self.value:.3g}, noise floor {self.noise_floor:.3g} (an estimate, not a bound)"
        ) + "".join(f"\n  note: {note}" for note in self.notes)


def sampled_wf2(network: Network, *, samples: int = 1000, points: int = 768, rng: Seed = None) -> SampledDistance:
    """Estimate WF_2 by exact optimal transport between samples, beside that estimate's noise floor."""
    return _on_sphere("WF_2", l2_distances, 2, network, samples, points, rng)


def sampled_wf_inf(network: Network, *, samples: int = 1000, points: int = 768, rng: Seed = None) -> SampledDistance:
    """Estimate WF_inf by exact optimal transport between samples, beside that estimate's noise floor."""
    return _on_sphere("WF_inf", sup_distances, 1, network, samples, points, rng)


def sampled_wp(
    network: RandomNetwork, points: Any, power: float = 2, *, samples: int = 1000, rng: Seed = None
) -> SampledDistance:
    """Estimate W_p at `points` for any p = `power` >= 1, in the Euclidean norm, beside that estimate's noise floor."""
    require("sampled_wp", network, "a network", "limit")
    power, samples, generator = (
        real_number("power", power, 1, 100),
        checked_samples(samples),
        as_generator(rng),
    )
    if samples * sum(network.hidden_widths) * count_of(network.checked(points)) > _MAX_WORK / 20:
        raise ValueError(
            f"sampling {samples:,} networks of width {max(network.hidden_widths):,} is past the limit; ask for fewer"
        )
    limits = network.sample_limit(points, 2 * samples, rng=generator).reshape(2 * samples, -1)
    networks = network.sample(points, samples, rng=generator).reshape(samples, -1)
    found = compare(f"W_{power:g}", partial(between_rows, power=power), networks, limits)
    return replace(found, points=count_of(points), notes=network.assumptions)


def _on_sphere(
    metric: str, distances: Callable[[Array, Array], Array], power: float, network: Network, samples: int, points: int,
    rng: Seed,
) -> SampledDistance:  # fmt: skip
    require(f"the sampled {metric}", network, "a Network", "neuron")
    samples, points = checked_samples(samples), whole_number("points", points, 1)
    reserve(f"{samples:,} samples at {points:,} points", (6 * samples + 5 * points + network.dim) * points)
    if samples * network.width * (points + 20 * network.dim) > _MAX_WORK:
        raise ValueError(
            f"sampling {samples:,} networks of width {network.width:,} at {points:,} points is past the limit of "
            f"{_MAX_WORK:.0e} operations; ask for fewer samples or a smaller width"
        )
    generator = as_generator(rng)
    rows = spread_points(network.dim, points, generator)
    limits = network.sample_limit(rows, 2 * samples, rng=generator)
    found = compare(
        metric, lambda a, b: transport(distances(a, b), power), network.sample(rows, samples, rng=generator), limits
    )
    return replace(found, notes=network.assumptions)


def checked_samples(samples: int) -> int:
    samples = whole_number("samples", samples, 2)
    reserve(f"transport between {samples:,} samples a side", 6 * samples**2)
    return samples


def compare(metric: str, between: Callable[[Array, Array], float], networks: Array, limits: Array) -> SampledDistance:
    """Transport from `networks` to the first half of `limits`, and from the second half to the first."""
    target, spare = np.split(limits, 2)
    value, floor = (between(source, target) for source in (networks, spare))
    return SampledDistance(metric, value, floor, *networks.shape)


def between_rows(a: Array, b: Array, power: float) -> float:
    """W_p between two sets of rows. On a line the best matching keeps the order."""
    if a.shape[1] > 1:
        return transport(l2_distances(a, b, np.ones(a.shape[1])), power, network_simplex)
    gaps = np.abs(np.sort(a[:, 0]) - np.sort(b[:, 0]))
    return float(gaps.max() and gaps.max() * np.mean((gaps / gaps.max()) ** power) ** (1 / power))


def network_simplex(costs: Array) -> tuple[Array, ...]:
    """The best matching. In few dimensions POT finds it sooner than SciPy does."""
    import ot

    ones = np.ones(len(costs))
    return np.nonzero(ot.emd(ones, ones, costs, numItermax=10**15) > 0.5)  # its default limit stops short, in silence


def transport(distances: Array, power: float, match: Callable[[Array], Any] = optimize.linear_sum_assignment) -> float:
    """W_p between uniform measures on the rows and on the columns of a square matrix of distances."""
    scale = float(finite_array("the cost matrix", distances, "rows, columns").max())
    while scale:
        costs = np.minimum(distances / scale, 1.0) ** power
        pairs = match(costs)
        cost, tighter = costs[pairs].mean(), float(distances[pairs].max()) * (10 * len(costs)) ** (1 / power)
        # Rounding hides tiny costs, which a high power makes. Pairs far beyond those in use are capped.
        if cost > 1e-7 or not 0 < tighter < 0.99 * scale:
            return scale * float(cost) ** (1 / power)
        scale = tighter
    return 0.0
