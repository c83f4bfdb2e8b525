"""Lower bounds from zonal filters: WF_2^2 >= sum_j W_2^2 of the filtered network at one point."""

from functools import lru_cache

import numpy as np

from spherenets._support.quadrature import normal_rule, panel_rule
from spherenets._support.threads import thread_map
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.l2.line import Gaps, Term
from spherenets.distances.method import Method
from spherenets.networks.network import Network
from spherenets.networks.neuron import Neuron
from spherenets.networks.profiles import elevation_edges
from spherenets.networks.spectrum import Rule, spectrum_of
from spherenets.sphere.gegenbauer import elevation_density, orthonormal

BANDS = "band projections"
PROJECTION_NEEDS = (*needs.STANDARD_NEURON, needs.SIGN_OR_GAUSSIAN_READOUTS)
_SINGLE_DEGREES = 8  # higher degrees are only filtered in bands
_POINT_FREQUENCIES, _BAND_FREQUENCIES = 8192, 768  # there are dozens of bands, so each gets fewer
_BAND_DIM, _BAND_DEGREE = 12, 64  # in higher dimension the capacity bound takes over after a few degrees


def one_point(network: Network) -> Gaps:
    """The filter f = 1: the network's value at a point, whose law does not depend on the dimension."""
    return _one_point_law(network._neuron.hidden).gaps(network.width, network._neuron.readout)


def band_gaps(network: Network) -> dict[tuple[int, int], Gaps]:
    """The gaps for each band of degrees, under the filter sign(c_l) on the band and 0 outside it."""
    laws = _band_laws(network._neuron.hidden, network.dim)
    return dict(
        zip(laws, thread_map(lambda law: law.gaps(network.width, network._neuron.readout), laws.values()), strict=True)
    )


@lru_cache(maxsize=64)
def _one_point_law(neuron: Neuron) -> Term:
    activation, shape = neuron.activation, neuron.activation._shape
    fine, coarse = (normal_rule(shape.reach, step, shape.edges, order) for step, order in ((1 / 32, 16), (1 / 23, 11)))
    return Term((activation(fine[0]), fine[1]), (activation(coarse[0]), coarse[1]), _POINT_FREQUENCIES)


@lru_cache(maxsize=64)
def _band_laws(neuron: Neuron, dim: int) -> dict[tuple[int, int], Term]:
    activation, spectrum = neuron.activation, spectrum_of(neuron, dim)
    top = activation.degree or (_BAND_DEGREE if dim <= _BAND_DIM else _SINGLE_DEGREES)
    live = np.flatnonzero(spectrum.fine.variances[: top + 1] > (1e-20 if spectrum.complete else 1e-12) * spectrum.total)
    ranges = [(ell, ell) for ell in range(top + 1 if activation.degree else _SINGLE_DEGREES + 1)]
    for first in (0, 1, 2, 3, 5, 9, 17, 33):
        ranges += [(first, max(2, 2 * first - 2)), (first, max(4, 4 * first - 4))]
    bands = {tuple(live[(live >= first) & (live <= last)]) for first, last in ranges} - {()}
    signs = np.sign(spectrum.fine.weights @ (spectrum.fine.values * np.abs(spectrum.fine.values)))

    def law(band: tuple[int, ...]) -> Term:
        fine, coarse = (_filtered(rule, np.array(band), signs) for rule in spectrum.rules)
        return Term(fine, coarse, _BAND_FREQUENCIES)

    ordered = sorted(bands)
    return {(int(band[0]), int(band[-1])): found for band, found in zip(ordered, thread_map(law, ordered), strict=True)}


def _filtered(rule: Rule, degrees: Array, signs: Array) -> tuple[Array, Array]:
    """Values and probabilities of g = sum_l sign_l C_l(r) p_l(t)."""
    edges = elevation_edges(rule.dim, 3 * degrees[-1] + 12, max(rule.shape.reach, 14))
    if len(set(degrees % 2)) > 1:  # otherwise |g| is even in t
        edges = np.concatenate([-edges[:0:-1], edges])
    elevations, weights = panel_rule(edges, rule.order)
    weights = weights * elevation_density(rule.dim, elevations)
    polynomials = orthonormal(rule.dim, degrees[-1], np.sin(elevations))[degrees]
    return (rule.values[:, degrees] * signs[degrees]) @ polynomials, np.outer(rule.weights, weights / weights.sum())


ONE_POINT = Method("one-point projection", "lower", PROJECTION_NEEDS, lambda problem: one_point(problem.network).w2)
