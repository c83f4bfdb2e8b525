"""A quadratic form's supremum is its largest |eigenvalue|, so by Weyl's inequality WF_inf is a gap between spectra."""

import math
from dataclasses import replace

import numpy as np

from spherenets.distances import needs
from spherenets.distances.confidence import Limits, upper_limit
from spherenets.distances.l2.spectra import bounds
from spherenets.distances.l2.spectra.sampling import can_couple, gap_along, mean_gaps, prepared, sampled
from spherenets.distances.method import Draws, Method, Need, Problem
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.networks.two_layer.network import Network


def _lower(problem: Problem[Network], draws: Draws) -> Limits:
    """Half the gap between two eigenvalues of the even part is 1-Lipschitz, whatever its mean."""
    spectra, count = prepared(problem.network, bounds.SHARE, draws)
    place = int(np.argmax(mean_gaps(spectra, count, draws)))
    half, unit = (np.arange(problem.network.dim) == place) / 2, spectra.norm_of_matrix
    gaps = gap_along(spectra, count, half - half[::-1], bounds.unseen_mean(spectra, count) / unit, draws)
    return gaps.map(lambda gap: max(gap - bounds.error_of(spectra) / unit, 0.0))


def _upper(problem: Problem[Network], draws: Draws) -> float:
    network = problem.network
    spectra, count = prepared(network, bounds.SHARE, draws)
    sizes = sampled(spectra, count, lambda own, limit, means: np.abs(own - limit + means[:, None]).max(axis=1), draws)
    degrees, mean = ([0, 2], 0.0) if can_couple(network) else ([2], math.sqrt(bounds.other_degrees(network)))
    unseen = unseen_supremum(
        spectra.spectrum, np.array(degrees), network.width, count * network.width, spectra.harmless
    )
    return upper_limit(sizes, draws.risk) + unseen + mean + 2 * bounds.error_of(spectra) / spectra.norm_of_matrix


def _is_even_square(problem: Problem[Network]) -> bool:
    sigma = problem.network.activation
    return sigma.degree == 2 and sigma.hermite(1)[1] == 0 and not problem.network.bias_var


_CUBIC = Need("a polynomial of degree 2 or 3", lambda p: p.network.activation.degree in (2, 3))
_SQUARE = Need("a t^2 + b, with no bias", _is_even_square)
LOWER = Method(
    bounds.SPECTRA, "lower", (_CUBIC, bounds.DEGREE_2, bounds.FOR_LOWER, needs.LIGHT_TAILS), _lower, "statistical"
)
UPPER = replace(bounds.UPPER, needs=(_SQUARE, *bounds.UPPER.needs), compute=_upper)
