"""E sup |X - G| on the degrees that a coupling leaves independent: sampled up to a high degree, and bounded beyond."""

import math

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import upper_limit
from spherenets.distances.method import Draws, Need, Problem
from spherenets.distances.mixture.budget import BUDGET
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.distances.sup import coefficients
from spherenets.distances.sup.stein import cut_after, rests, terms_of
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere import rings

_SHARE, _DRAWS = 0.2, 32  # of the budget; a supremum varies little, so few draws will do
_GRID = 60  # suprema, for which a grid could be built
_SMALL = 0.03  # of the whole tail: a rest below it is not worth more degrees

ON_A_GRID = Need(
    f"n <= {rings.MOST_DIM}, and no constant activation",
    lambda p: p.network.dim <= rings.MOST_DIM and p.network.activation.degree != 0,
)


def expected_size(network: Network, last: int) -> float:
    """About the tails' cost. It guides choices, and bounds nothing."""
    terms = terms_of(network.neuron, network.dim)
    left_out = terms.left_out[np.searchsorted(terms.degrees, last, side="right")]
    return math.sqrt(2 * left_out) * typical_supremum(network.dim, 2 * last + 2)


def typical_supremum(dim: int, degree: float) -> float:
    """Of a Gaussian field of variance 1, roughly."""
    return math.sqrt(1.6 * (dim - 1) * math.log(2 + degree))


def tails_upper(problem: Problem[Network], last: int, risk: float, draws: Draws) -> float:
    """For the degrees above `last`, and any below it that have no variance."""
    network, options = problem.network, problem.shared(rests)
    coupled = int(np.sum(terms_of(network.neuron, network.dim).degrees <= last))
    bounded = cut_after(network.neuron, network.dim, coupled).rest(network)
    budget, small, chosen = _SHARE * BUDGET * draws.effort, _SMALL * expected_size(network, last), None
    for cut, rest in options:
        if (top := int(cut.kept.max(initial=-1))) > last:
            cost = rings.cost(network.dim, top) + coefficients.network_cost(network, top)
            if _DRAWS * cost + _GRID * rings.cost(network.dim, top) > budget:
                break
            chosen = cut.kept[cut.kept > last], rest, cost
            if rest < small:
                break
    if chosen is None:
        return bounded
    degrees, rest, cost = chosen
    top, count = int(degrees[-1]), round(np.clip(budget / 2 / cost, _DRAWS, _DRAWS * 10 * max(draws.effort, 1)))
    grid = rings.rings(network.dim, top)

    def supremum(_: int, rng: np.random.Generator) -> Array:
        gaps = coefficients.of_networks(network, top, 1, rng) - coefficients.of_limits(network, top, 1, rng)
        return grid.suprema(gaps * np.isin(grid.degrees, degrees))[0]

    limit = upper_limit(np.array(seeded_map(supremum, range(count), draws.rng)), risk)
    unseen = unseen_supremum(spectrum_of(network.neuron, network.dim), degrees, network.width, count * network.width)
    return min(bounded, limit + unseen + coefficients.spectrum_error(network, degrees) + rest)
