"""WF_inf <= E sup |U| + m + both tails, where U = M K^(-1) G is the velocity behind Stein's bound.

The velocity of cos(theta) X + sin(theta) G is a conditional mean of -cos(theta) U, so E |U| bounds W_1 in any norm.
If the readouts have a density, a share of U goes to the second order, and that share grows with theta.
"""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import upper_limit
from spherenets.distances.l2.stein import stein_potential, stein_slope
from spherenets.distances.method import Draws, Method, Problem, StepAside
from spherenets.distances.mixture.budget import BUDGET, affordable
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.distances.sup import coefficients
from spherenets.distances.sup.blend import SecondOrder, switching_weights, turning_points
from spherenets.distances.sup.flow import FLOW
from spherenets.distances.sup.sampled_tails import ON_A_GRID, expected_size, tails_upper, typical_supremum
from spherenets.distances.sup.stein import CAN_CUT, cost_of_mean, terms_of
from spherenets.networks.two_layer.harmonics.profiles import profiles_at, radial_profiles
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere import rings
from spherenets.sphere.harmonics import count_up_to, harmonic_gradients, harmonic_rows

_SHARE, _FEWEST = 0.4, 48  # of the budget, and networks
_LIMITS = 6  # draws of G for each network
_HOPELESS = 1.3  # the expected bound over the deterministic one


class _Profiles(NamedTuple):
    """tau_xy = (along_state . gradients) Y_x Y_y + along_sphere values grad Y_x . grad Y_y, with degrees last."""

    along_state: Array
    gradients: Array
    along_sphere: Array | None = None
    values: Array | None = None


def _profiles(network: Network, last: int, drawn: coefficients.Neurons) -> _Profiles:
    neuron, dim = network.neuron, network.dim
    if not neuron.readout.is_sign:
        values = profiles_at(neuron.unit, dim, last, drawn.radii, drawn.biases)[None]
        return _Profiles(values * neuron.readout.kernel(drawn.readouts)[:, None], values)
    facts, (potential, solution), slope = neuron.unit.facts, stein_potential(neuron.unit), stein_slope(neuron.unit)
    functions = [potential, facts.function] + [solution, slope] * bool(neuron.bias_var)
    found = radial_profiles(functions, [solution, slope], facts, dim, last, drawn.radii, 16, drawn.biases)
    found *= np.exp(-spectrum_of(neuron, dim).log_counts[: last + 1] / 2)
    found[2:] /= neuron.deviation
    found[2:-2] *= math.sqrt(neuron.bias_var)
    return _Profiles(found[2::2], found[3::2], found[0] / (drawn.radii[:, None] * neuron.deviation) ** 2, found[1])


def velocities(
    network: Network, kept: Array, variances: Array, limits: Array, generator: np.random.Generator,
    blend: tuple[Array, Array] | None = None,
) -> Array:  # fmt: skip
    """U / cos(theta), for one network and each row G of `limits`.

    At first order U_x = sum_y 2 (S - diag v)_xy o_y G_y / (o_x v_x + o_y v_y). `blend` holds each row's tan(theta),
    and its shares of the pairs of degrees that go to the second order.
    """
    dim, last = network.dim, int(kept[-1])
    rows = [slice(count_up_to(dim, ell - 1), count_up_to(dim, ell)) for ell in kept]
    sizes = np.array([typical_supremum(dim, ell) ** 2 for ell in kept])  # a smoother velocity has a lower supremum
    second = SecondOrder(rows, variances, sizes * variances, limits, blend[1]) if blend else None
    firsts = 1 - blend[1] if blend else np.ones((1, len(kept), len(kept)))
    shares, total = firsts * sizes / np.add.outer(sizes * variances, sizes * variances), np.zeros_like(limits)
    for part in coefficients.neuron_blocks(network, last, dim + 1):
        drawn = coefficients.draw_neurons(network, part.stop - part.start, generator)
        found, plain = _profiles(network, last, drawn), harmonic_rows(drawn.directions, last)
        terms = [(u, v, plain) for u, v in zip(found.along_state, found.gradients, strict=True)]
        if found.along_sphere is not None and found.values is not None:
            terms += [(found.along_sphere, found.values, y) for y in harmonic_gradients(drawn.directions, last)]
        for left, right, harmonics in terms:
            u, v, own = left.T[kept], right.T[kept], np.stack([limits[:, row] @ harmonics[row] for row in rows], axis=1)
            mixed = u * (shares @ (v * own)) + v * (shares @ (u * own))
            for row, weights in zip(rows, mixed.swapaxes(0, 1), strict=True):
                total[:, row] += weights @ harmonics[row].T
        if second:
            second.add(found.gradients[0].T[kept], plain, switching_weights(network.neuron.readout, drawn.readouts))
    for index, row in enumerate(rows):
        total[:, row] -= network.width * firsts[:, index, index, None] * limits[:, row]
    if second and blend:
        total += second.centred() / (math.sqrt(network.width) * blend[0][:, None])
    return total / network.width


def _cost(network: Network, last: int, degrees: int) -> float:
    count, signs = count_up_to(network.dim, last), network.neuron.readout.is_sign
    own = 4 * coefficients.profile_cost(network, last) + 14 * count * network.dim
    own = own if signs else _LIMITS * degrees * (20 + degrees * (1 + degrees / 16))
    return network.width * own + 2 * coefficients.network_cost(network, last) + _LIMITS * rings.cost(network.dim, last) + 5e5


def _turn(network: Network, count: int) -> tuple[Array, float]:
    """The turning points of the first `count` degrees, and the tan(theta) at which the speed starts to fall."""
    terms = terms_of(network.neuron, network.dim)
    points = turning_points(network, terms.degrees[:count], np.exp(terms.log_variances[:count]))
    costs = terms.pairs()[:count, :count] + 1e-300
    return points, math.sqrt(np.sum(costs * points) / costs.sum())


def _best_degrees(network: Network, effort: float) -> tuple[float, Array]:
    """About the bound, and the degrees to keep for it."""
    terms, options = terms_of(network.neuron, network.dim), list[tuple[float, int]]()
    for count, constant in enumerate(terms.constants()[1:], 1):
        last = int(terms.degrees[count - 1])
        cost = _cost(network, last, count)
        if cost == math.inf or (options and _FEWEST * cost > _SHARE * BUDGET * effort):
            break
        own = math.sqrt(constant / network.width) * typical_supremum(network.dim, last**0.5)
        if not network.neuron.readout.is_sign:
            own *= (knee := _turn(network, count)[1]) * math.asinh(1 / knee)
        options.append((own + expected_size(network, last), count))
    size, count = min(options, default=(math.inf, 0))
    return size, terms.degrees[:count]


def _upper(problem: Problem[Network], draws: Draws) -> float:
    network = problem.network
    size, kept = _best_degrees(network, draws.effort)
    if not len(kept) or size > _HOPELESS * draws.sure.upper:
        raise StepAside("at this effort it would exceed the deterministic bound")
    last, variances = int(kept[-1]), np.exp(terms_of(network.neuron, network.dim).log_variances[: len(kept)])
    count = affordable(_cost(network, last, len(kept)), _SHARE, _FEWEST, draws.effort)
    grid, deviations = rings.finest(network.dim, last, _cost(network, last, len(kept)) / _LIMITS / 4), np.zeros(last + 1)
    deviations[kept] = np.sqrt(variances)
    turn = None if network.neuron.readout.is_sign else _turn(network, len(kept))

    def mean_supremum(_: int, rng: np.random.Generator) -> float:
        limits = normals(rng, _LIMITS, len(grid.degrees)) * deviations[grid.degrees]
        if turn is None:
            return grid.suprema(velocities(network, kept, variances, limits, rng)).mean()
        (points, knee), places = turn, (np.arange(_LIMITS) + rng.random(_LIMITS)) / _LIMITS
        sines = (knee * np.sinh(places * math.asinh(1 / knee))).clip(1e-100, 1 - 1e-16)
        squares = (sines**2 / (1 - sines**2))[:, None, None]
        found = velocities(network, kept, variances, limits, rng, (squares.ravel() ** 0.5, squares / (squares + points)))
        return np.mean(grid.suprema(found) * np.hypot(knee, sines)) * math.asinh(1 / knee)

    limit = upper_limit(np.array(seeded_map(mean_supremum, range(count), draws.rng, draws.progress)), draws.risk / 2)
    spectrum = spectrum_of(network.neuron, network.dim)
    errors = unseen_supremum(spectrum, kept, network.width, count * network.width) + coefficients.spectrum_error(network, kept)
    if turn:  # what the errors of quadrature leave of the kernel's mean stays at first order
        misses = np.abs(np.array(spectrum.variance_range)[:, kept] - variances * np.exp(spectrum.log_counts[kept]))
        errors += misses.max(axis=0) @ variances**-0.5
    return limit + errors + cost_of_mean(network) + tails_upper(problem, last, draws.risk / 2, draws)


def _least_effort(problem: Problem[Network], sure: Bracket) -> float:
    size, kept = _best_degrees(problem.network, 1)
    return _FEWEST * _cost(problem.network, int(kept[-1]), len(kept)) / (10 * BUDGET) if size < sure.upper else math.inf


_NEEDS = (ON_A_GRID, needs.silent(needs.GAUSSIAN_WITH_SIGNS), *CAN_CUT, needs.LIGHT_TAILS)
VELOCITY = Method("Gaussian velocity", "upper", _NEEDS, _upper, "statistical", (FLOW.name,), _least_effort)
