"""On degree 2, W_2 is the distance between the sorted spectra (Hoffman and Wielandt), since both laws are isotropic."""

import math

import numpy as np

from spherenets.distances import needs
from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import upper_limit
from spherenets.distances.l2.angular import angular_terms
from spherenets.distances.l2.by_degree import SHARES, shares_by_degree
from spherenets.distances.l2.lattice import sign_sum_gap
from spherenets.distances.l2.spectra.draws import Spectra
from spherenets.distances.l2.spectra.sampling import (
    FEWEST,
    can_couple,
    fits_in_memory,
    gap_along,
    mean_gaps,
    prepared,
    sampled,
    spectra_of,
)
from spherenets.distances.method import Draws, Finding, Method, Need, Problem
from spherenets.distances.mixture.budget import least_effort
from spherenets.distances.mixture.unseen import rare_neurons, unseen_on_sphere
from spherenets.distances.shares import Share, best_sum
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network

SPECTRA = "spectra"
SHARE = 0.5  # of the budget
_LEAST_DIM, _WIDTH_PER_ENTRY = 8, 4  # beyond either, the mean spectra differ by too little beside their noise
_LEAST_VARIANCE, _MOST_LEFT_OUT = 1e-4, 0.1  # shares of E sigma^2
_SLOPE, _LEVEL = 0.23, 1.3  # W_2 / V_2^(1/2) is near the first times E a^4 n / k, up to the second; for advice only
_WORTH_A_NOTE = 1.2


def error_of(spectra: Spectra) -> float:
    """Of V_2, of the profiles, and of rounding."""
    low, high = (math.sqrt(limit[2]) for limit in spectra.spectrum.variance_range)
    rounding = 1e-12 + 2e-15 * math.sqrt(spectra.network.width) if can_couple(spectra.network) else 1e-9
    return high - low + rounding * math.sqrt(spectra.spectrum.total)


def unseen_mean(spectra: Spectra, count: int) -> float:
    """At least the mean norm of the part of degree 2 that comes from neurons which so many draws cannot have seen."""
    width = spectra.network.width
    chances, squares = rare_neurons(spectra.spectrum, np.array([2]), count * width)
    return math.sqrt(min(width * chances.sum(), 1) * (chances @ squares))


def _lower(problem: Problem[Network], draws: Draws) -> Finding:
    """W_2 >= d . (E spectrum - E the limit's), for a unit vector d that a pilot chooses."""
    network = problem.network
    spectra, count = prepared(network, SHARE, draws)
    direction = mean_gaps(spectra, count, draws)
    direction *= spectra.norm_of_matrix / (np.linalg.norm(direction) or 1)
    asymptotic, finite = (
        best_sum([Share(2, 2, max(gap - error_of(spectra), 0) ** 2, SPECTRA), *problem.shared(shares_by_degree)])
        for gap in gap_along(spectra, count, direction, unseen_mean(spectra, count), draws)
    )
    return asymptotic._replace(finite=finite.value)


def _upper(problem: Problem[Network], draws: Draws) -> float:
    network = problem.network
    spectra, count = prepared(network, SHARE, draws)
    unit = spectra.norm_of_matrix
    squares = sampled(
        spectra, count, lambda own, limit, means: np.sum(((own - limit) * unit) ** 2, axis=1) + means**2, draws
    )
    degrees, others = ([0, 2], 0.0) if can_couple(network) else ([2], other_degrees(network))
    unseen = unseen_on_sphere(
        spectra.spectrum, np.array(degrees), network.width, count * network.width, spectra.harmless
    )
    return math.sqrt(max(upper_limit(squares, draws.risk), 0) + unseen + others) + error_of(spectra)


def other_degrees(network: Network) -> float:
    """The mean is coupled on its own, which is possible since it ignores rotations. The rest is drawn independently."""
    spectrum, width = spectrum_of(network.neuron, network.dim), network.width
    terms = angular_terms(network.neuron, spectrum)
    kept = 1 + (0 in terms.degrees)
    square = np.min(terms.constants()[:kept] / width + 2 * terms.left_out[:kept]) - 2 * spectrum.variance_range[0][2]
    return max(float(square), 0) + (terms.mean_square * sign_sum_gap(width) if terms.mean_square else 0)


def _shares_of_variance(problem: Problem[Network]) -> tuple[float, float]:
    """Of the degrees 0 and 2."""
    spectrum = spectrum_of(problem.network.neuron, problem.network.dim)
    shares = np.append(spectrum.variances, [0, 0]) / spectrum.total
    return shares[0], shares[2]


def _visible(problem: Problem[Network]) -> bool:
    network = problem.network
    return network.dim >= _LEAST_DIM and network.width <= _WIDTH_PER_ENTRY * network.dim**2


def _effort_needed(problem: Problem[Network]) -> float:
    return least_effort(spectra_of(problem.network).cost, FEWEST) if fits_in_memory(problem.network) else math.inf


def _to_raise(problem: Problem[Network], sure: Bracket) -> float:
    network = problem.network
    near = _SLOPE * network.neuron.readout.fourth_moment * network.dim / network.width
    square = spectrum_of(network.neuron, network.dim).variances[2] * near**2 / (1 + (near / _LEVEL) ** 2)
    expected = best_sum([Share(2, 2, square, SPECTRA), *problem.shared(shares_by_degree)]).value
    return _effort_needed(problem) if min(expected, sure.upper) > _WORTH_A_NOTE * sure.lower else math.inf


def _to_lower(problem: Problem[Network], sure: Bracket) -> float:
    gains = can_couple(problem.network) or other_degrees(problem.network) < sure.upper**2 / 4
    return _effort_needed(problem) if gains and sure.upper > _WORTH_A_NOTE**2 * sure.lower else math.inf


DEGREE_2 = Need("variance in degree 2", lambda p: _shares_of_variance(p)[1] > _LEAST_VARIANCE)
_WHERE = f"n >= {_LEAST_DIM} and k <= {_WIDTH_PER_ENTRY} n^2"
FOR_LOWER = Need(
    f"{_WHERE}, or any k for t^2 with signs",
    lambda p: _visible(p) or (can_couple(p.network) and p.network.dim >= _LEAST_DIM),
)
FOR_UPPER = Need(
    f"t^2 with signs; or {_WHERE}, and {1 - _MOST_LEFT_OUT:.0%} of the variance in the degrees 0 and 2",
    lambda p: can_couple(p.network) or (_visible(p) and sum(_shares_of_variance(p)) >= 1 - _MOST_LEFT_OUT),
)
LOWER = Method(
    f"{SPECTRA} + {SHARES}", "lower", (DEGREE_2, FOR_LOWER, needs.LIGHT_TAILS), _lower, "statistical",
    least_effort=_to_raise,
)  # fmt: skip
UPPER = Method(
    SPECTRA, "upper", (DEGREE_2, FOR_UPPER, needs.LIGHT_TAILS), _upper, "statistical", least_effort=_to_lower
)
