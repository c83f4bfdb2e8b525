"""WF_inf >= E psi(X) - E psi(G), for a witness psi of the largest filtered value.

A filter can make each neuron a spike, and the longest weights then stand above all that the limit has.
"""

import math

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array, Function
from spherenets.distances import needs
from spherenets.distances.confidence import Limits, lipschitz_gap
from spherenets.distances.method import Draws, Method, Problem, StepAside
from spherenets.distances.mixture.budget import TOO_LARGE
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.distances.sup.sampled.families import HELD, families, neurons_cost
from spherenets.distances.sup.sampled.tails import ON_A_GRID
from spherenets.distances.sup.sampled.witness import STEPS, Rating, Witness, Witnesses, point_count
from spherenets.networks.two_layer.harmonics.features import feature_counts, features, variance_above
from spherenets.networks.two_layer.network import Network

_BUDGET, _PILOT = 6e8, 0.6  # operations of the final draws at effort 1, and of the pilot beside them
_MOST_HARMONICS, _MOST_SIBLINGS = 500, 64
_FEWEST, _AMPLE, _PLENTY = 40, 400, 4000  # families
_HELD_IN_PILOT = 10**7  # coordinates
_HOPELESS = 0.6  # a first promise over the deterministic bound, which no tuning will make good
_ROUNDING = 1e-4  # of single precision, beside the filtered limit's root mean square


def _costs(network: Network, harmonics: int) -> tuple[int, float, float]:
    """The siblings of a family, and about the nanoseconds to draw it and to find its maxima."""
    neurons = neurons_cost(network, harmonics)
    maxima = 2 * point_count(harmonics) * (0.03 * harmonics + 0.6) + 10 * harmonics + 100
    siblings = 2 ** int(math.log2(np.clip(1.5 * neurons / maxima, 1, min(network.width, _MOST_SIBLINGS))))
    return siblings, neurons, siblings * maxima


def _last_degree(network: Network, lower: float, budget: float) -> int:
    """Among those whose draws are dear, the first that leaves out little beside `lower`. Else the last that fits."""
    counts = feature_counts(network.neuron, network.dim, _MOST_HARMONICS)
    numbers = {last: budget / sum(_costs(network, count)[1:]) for last, count in counts.items()}
    if (most := max(numbers.values(), default=0)) < _FEWEST:
        raise StepAside(TOO_LARGE)
    fitting = [last for last, number in numbers.items() if number >= np.clip(most / 10, _FEWEST, _AMPLE)]
    dear = (last for last in fitting if numbers[last] < _PLENTY)
    enough = (last for last in dear if variance_above(network.neuron, network.dim, last) < (lower / 3) ** 2)
    return next(enough, fitting[-1])


def _error(witnesses: Witnesses, witness: Witness) -> float:
    """Of the table, of the degrees that count as empty, and of rounding."""
    kept, multipliers = witnesses.kept, witness.multipliers / witness.norm
    error = math.sqrt(multipliers[kept.kept] ** 2 @ witnesses.counts[kept.kept]) * kept.error
    empty = np.setdiff1d(
        np.arange(1 + (kept.spectrum.degree if kept.spectrum.complete else kept.last)), kept.spectrum.live
    )
    error += 2 * np.sqrt(kept.spectrum.variance_range[1][empty]) @ np.exp(kept.spectrum.log_counts[empty] / 2)
    return error + _ROUNDING * witnesses.size(multipliers)


def _lower(problem: Problem[Network], draws: Draws) -> Limits:
    network, budget = problem.network, _BUDGET * draws.effort
    kept = features(network.neuron.hidden, network.dim, _last_degree(network, draws.sure.lower, budget))
    witnesses, (siblings, neurons, maxima) = Witnesses(kept), _costs(network, len(kept))

    def sampled(count: int, summary: Function) -> Array:
        def batch(part: slice, rng: np.random.Generator) -> Array:
            return summary(families(network, kept, siblings, part.stop - part.start, rng))

        size = HELD // (len(kept) * network.width)
        return np.concatenate(seeded_map(batch, blocks(count, size), draws.rng), axis=1)

    filters, count = list(witnesses.filters()), int(budget / (neurons + maxima))
    tried = int(_PILOT * budget / (neurons + (len(filters) + STEPS / 3) * maxima))
    pilot = sampled(max(min(tried, _HELD_IN_PILOT // (siblings * len(kept))), _FEWEST // 2), lambda drawn: drawn)
    ratings, doubt = [rating for one in filters for rating in witnesses.rated(one, pilot)], pilot.shape[1] ** -0.5
    if max(rating.gap - doubt * rating.deviation for rating in ratings) <= _HOPELESS * draws.sure.lower:
        return Limits(0.0, 0.0)

    def promise(rating: Rating) -> float:
        return rating.gap - rating.deviation * (2 * doubt + 3 / math.sqrt(count))

    ratings += witnesses.rated(witnesses.climbed(max(ratings, key=promise).witness, pilot), pilot)
    witness = max(ratings, key=promise).witness
    pairs = sampled(count, lambda drawn: witnesses.values(witness, drawn)).swapaxes(0, 1)
    unseen = unseen_supremum(kept.spectrum, kept.kept, network.width, count * network.width)
    gaps = lipschitz_gap(pairs, witnesses.values(witness, pilot), draws.risk, unseen)
    return gaps.map(lambda gap: max(gap - _error(witnesses, witness), 0.0))


SUPREMA = Method("mean suprema", "lower", (ON_A_GRID, needs.LIGHT_TAILS), _lower, "statistical")
