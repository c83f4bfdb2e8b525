"""WF_inf <= E sup |U| + m + both tails, where U = M K^(-1) G is the velocity behind Stein's bound.

The velocity of cos(theta) X + sin(theta) G is a conditional mean of -cos(theta) U, so E |U| bounds W_1 in any norm.
If the readouts have a density, a share of U goes to the second order.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import long_tailed_limit
from spherenets.distances.method import Draws, Method, Need, Problem, StepAside, given
from spherenets.distances.mixture.budget import BUDGET, affordable
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.distances.sup.sampled import first_order
from spherenets.distances.sup.sampled.blend import Blend, knee
from spherenets.distances.sup.sampled.degrees import terms_of
from spherenets.distances.sup.sampled.flow import FLOW
from spherenets.distances.sup.sampled.tails import ON_A_GRID, expected_size, tails_upper, typical_supremum
from spherenets.distances.sup.tails.cuts import CAN_CUT, cost_of_mean
from spherenets.networks.two_layer.harmonics.features import features
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere import rings
from spherenets.sphere.harmonics import count_up_to

_Sampler = Callable[[int, np.random.Generator], float]
_SHARE, _FEWEST = 0.3, 48  # of the budget, and networks
_LIMITS = 6  # draws of G for each network
_WIDE = 1000
_HOPELESS = 1.3  # the expected bound over the deterministic one


def _cost(network: Network, last: int, degrees: int) -> float:
    count = count_up_to(network.dim, last)
    if network.neuron.readout.is_sign:
        each = first_order.neuron_cost(network, last)
    else:
        each = 150 + 5 * count + _LIMITS * degrees * (10 + degrees * (1 + degrees / 16))
    return network.width * each + _LIMITS * rings.cost(network.dim, last) + 5e5


def _best_degrees(network: Network, effort: float) -> tuple[float, Array]:
    """About the bound, and the degrees to keep for it."""
    terms, options = terms_of(network.neuron, network.dim), list[tuple[float, int]]()
    for count, constant in enumerate(terms.constants()[1:], 1):
        last = int(terms.degrees[count - 1])
        if (cost := _cost(network, last, count)) == math.inf or (options and _FEWEST * cost > BUDGET * effort / 2):
            break
        own = math.sqrt(constant / network.width) * typical_supremum(network.dim, last**0.5)
        if not network.neuron.readout.is_sign:
            own *= (turn := knee(network, count)) * math.asinh(1 / turn)
        options.append((own + expected_size(network, last), count))
        if own > min(options)[0]:
            break
    size, count = min(options, default=(math.inf, 0))
    return size, terms.degrees[:count]


def _for_signs(network: Network, kept: Array, grid: rings.Rings) -> tuple[_Sampler, float]:
    """One network's mean supremum, and what it leaves to be paid."""
    variances = np.exp(terms_of(network.neuron, network.dim).log_variances[: len(kept)])
    deviations = np.zeros(kept[-1] + 1)
    deviations[kept] = np.sqrt(variances)

    def mean_supremum(_: int, rng: np.random.Generator) -> float:
        limits = normals(rng, _LIMITS, len(grid.degrees)) * deviations[grid.degrees]
        return grid.suprema(first_order.velocities(network, kept, variances, limits, rng)).mean()

    return mean_supremum, first_order.spectrum_error(network, kept) + cost_of_mean(
        network, variances[0] if kept[0] == 0 else 0
    )


def _blended(network: Network, kept: Array, grid: rings.Rings) -> tuple[_Sampler, float]:
    """The same for other readouts. Each sin(theta) is drawn in a stratum, with a density that follows the speed."""
    table = features(network.neuron.hidden, network.dim, int(kept[-1]))
    blend, turn = Blend(network, table), knee(network, len(kept))

    def mean_supremum(_: int, rng: np.random.Generator) -> float:
        places, found = (np.arange(_LIMITS) + rng.random(_LIMITS)) / _LIMITS, np.zeros((_LIMITS, len(grid.degrees)))
        sines = (turn * np.sinh(places * math.asinh(1 / turn))).clip(1e-100, 1 - 1e-15)
        limits = normals(rng, _LIMITS, len(table))
        found[:, table.rows] = blend.velocities(limits, np.tan(np.arcsin(sines)), blend.neurons(rng))
        return np.mean(grid.suprema(found) * np.hypot(turn, sines)) * math.asinh(1 / turn)

    return mean_supremum, table.supremum_error()


def _upper(problem: Problem[Network], draws: Draws) -> float:
    network = problem.network
    size, kept = _best_degrees(network, draws.effort)
    if not len(kept) or size > _HOPELESS * draws.sure.upper:
        raise StepAside("at this effort it would exceed the deterministic bound")
    count = affordable(cost := _cost(network, last := int(kept[-1]), len(kept)), _SHARE, _FEWEST, draws.effort)
    grid = rings.finest(network.dim, last, cost / _LIMITS / 4)
    sampler, errors = (_for_signs if network.neuron.readout.is_sign else _blended)(network, kept, grid)
    found = np.array(seeded_map(sampler, range(count), draws.rng, draws.progress))
    limit = long_tailed_limit(found, draws.risk / 2)
    unseen = unseen_supremum(spectrum_of(network.neuron, network.dim), kept, network.width, count * network.width)
    return limit + unseen + errors + tails_upper(problem, last, draws.risk / 2, draws)


def _least_effort(problem: Problem[Network], sure: Bracket) -> float:
    size, kept = _best_degrees(problem.network, 1)
    return _FEWEST * _cost(problem.network, int(kept[-1]), len(kept)) / (10 * BUDGET) if size < sure.upper else math.inf


_NEEDS = (ON_A_GRID, needs.silent(needs.GAUSSIAN_WITH_SIGNS), *CAN_CUT, needs.LIGHT_TAILS)
VELOCITY = Method("Gaussian velocity", "upper", _NEEDS, _upper, "statistical", least_effort=_least_effort)
# The flow always wins on narrow networks, and its chains mix worse on wide ones.
METHODS = (
    *given(Need(f"k < {_WIDE}", lambda p: p.network.width < _WIDE), replace(VELOCITY, instead_of=(FLOW.name,))),
    *given(Need(f"k >= {_WIDE}", lambda p: p.network.width >= _WIDE), VELOCITY),
)
