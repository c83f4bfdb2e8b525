"""E sup |X - G| on the degrees that a coupling leaves independent: sampled up to a high degree, and bounded beyond."""

import math

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets.distances.confidence import long_tailed_limit
from spherenets.distances.method import Draws, Need, Problem
from spherenets.distances.mixture.budget import BUDGET
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.distances.sup.sampled.degrees import cut_after, rests, terms_of
from spherenets.distances.sup.sampled.families import families, neurons_cost
from spherenets.networks.two_layer.harmonics.features import features
from spherenets.networks.two_layer.network import Network
from spherenets.sphere import rings
from spherenets.sphere.harmonics import count_up_to

_SHARE, _SIBLINGS = 0.2, 2  # of the budget, and of a family
_FEWEST, _AMPLE = 24, 200  # families; a supremum varies little, so few will do
_BUILDING = 60  # suprema, for which a grid could be built
_MOST_WITH_BIAS = 32  # degree; above it the table in two variables errs by more than the degrees are worth
_SMALL = 0.03  # of the whole tail: a rest below it is not worth more degrees

ON_A_GRID = Need(
    f"n <= {rings.MOST_DIM}, and no constant activation",
    lambda p: p.network.dim <= rings.MOST_DIM and p.network.activation.degree != 0,
)


def expected_size(network: Network, last: int) -> float:
    """About the tails' cost. It guides choices, and bounds nothing."""
    terms = terms_of(network.neuron, network.dim)
    left_out = terms.left_out[np.searchsorted(terms.degrees, last, side="right")]
    return 2 * math.sqrt(left_out) * typical_supremum(network.dim, 2 * last + 2)


def typical_supremum(dim: int, degree: float) -> float:
    """Of a Gaussian field of variance 1, roughly."""
    return math.sqrt(1.6 * (dim - 1) * math.log(2 + degree))


def tails_upper(problem: Problem[Network], last: int, risk: float, draws: Draws) -> float:
    """For the degrees above `last`, and any below it that have no variance."""
    network, options = problem.network, problem.shared(rests)
    coupled = int(np.sum(terms_of(network.neuron, network.dim).degrees <= last))
    bounded = cut_after(network.neuron, network.dim, coupled).rest(network)
    budget, size, chosen = _SHARE * BUDGET * draws.effort, expected_size(network, last), []
    highest = _MOST_WITH_BIAS if network.bias_var and network.neuron.weights.is_gaussian else math.inf
    for cut, rest in options:
        if last < (top := int(cut.kept.max(initial=-1))) <= highest:
            grid_cost = rings.cost(network.dim, top)
            cost = _SIBLINGS * grid_cost + neurons_cost(network, count_up_to(network.dim, top))
            if _FEWEST * cost + _BUILDING * grid_cost > budget:
                break
            chosen.append((rest, top, cost))
            if rest < _SMALL * size:
                break
    rest, top, cost = min(chosen, default=(math.inf, 0, 0))
    if rest + size / 2 >= bounded:
        return bounded
    count = round(np.clip(budget / 2 / cost, _FEWEST, _AMPLE * max(draws.effort, 1)))
    kept, grid = features(network.neuron.hidden, network.dim, top), rings.finest(network.dim, top, budget / 10 / count)
    deviations = np.sqrt(kept.variances) * (kept.degrees > last)

    def mean_supremum(_: int, rng: np.random.Generator) -> float:
        gaps = np.zeros((_SIBLINGS, len(grid.degrees)))
        gaps[:, kept.rows] = np.subtract(*families(network, kept, _SIBLINGS, 1, rng)[:, 0]) * deviations
        return grid.suprema(gaps).mean()

    limit = long_tailed_limit(np.array(seeded_map(mean_supremum, range(count), draws.rng)), risk)
    unseen = unseen_supremum(kept.spectrum, kept.kept[kept.kept > last], network.width, count * network.width)
    return min(bounded, limit + unseen + kept.supremum_error(last + 1) + rest)
