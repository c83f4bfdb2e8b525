"""Lower bounds from zonal filters: WF_2^2 >= sum_j W_2^2 of the filtered network at one point."""

from functools import lru_cache

import numpy as np

from spherenets._support.quadrature import normal_rule, panel_rule
from spherenets._support.threads import thread_map
from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.activations.facts.evidence import RANGE
from spherenets.distances.l2.line import Gaps, Term
from spherenets.distances.method import Method
from spherenets.networks.two_layer.harmonics.profiles import elevation_edges, elevation_rule
from spherenets.networks.two_layer.harmonics.spectrum import Rule, Spectrum, spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.gegenbauer import elevation_density, orthonormal

BANDS = "band projections"
_SINGLE_DEGREES = 8  # higher degrees are only filtered in bands
_POINT_FREQUENCIES, BAND_FREQUENCIES = 8192, 768  # there are dozens of bands, so each gets fewer
_BIASED_BAND_DEGREE = 16  # a bias multiplies the nodes
_BAND_DIM, _BAND_DEGREE = 12, 64  # in higher dimension the capacity bound takes over after a few degrees


def one_point(network: Network) -> Gaps:
    """The filter f = 1: the network's value at a point, whose law with Gaussian weights is that of any dimension."""
    neuron = network.neuron
    law = _one_point_law(neuron.unit) if neuron.weights.is_gaussian else _on_sphere_law(neuron.hidden, network.dim)
    return law.gaps(network.width, neuron.readout)


def band_gaps(network: Network) -> dict[tuple[int, int], Gaps]:
    """The gaps for each band of degrees, under the filter sign(c_l) on the band and 0 outside it."""
    laws = _band_laws(network.neuron.hidden, network.dim)
    return dict(
        zip(laws, thread_map(lambda law: law.gaps(network.width, network.neuron.readout), laws.values()), strict=True)
    )


@lru_cache(maxsize=64)
def _on_sphere_law(neuron: Neuron, dim: int) -> Term:
    def law(rule: Rule) -> tuple[Array, Array]:
        r, b = rule.radii[:, None], np.zeros((1, 1)) if rule.biases is None else rule.biases[:, None]
        base = elevation_edges(dim, rule.order * (4 if neuron.bias_var else 256), rule.facts.reach)
        t, weights = elevation_rule(dim, base, np.abs(rule.facts.edges - b), r, rule.order)
        values = rule.facts.function(np.clip(b + r * np.hstack([t, -t]), -RANGE, RANGE))
        return values, np.tile(rule.weights[:, None] * weights, 2)

    fine, coarse = map(law, spectrum_of(neuron, dim).rules)
    return Term(fine, coarse, _POINT_FREQUENCIES)


@lru_cache(maxsize=64)
def _one_point_law(activation: Activation) -> Term:
    facts = activation.facts
    fine, coarse = (normal_rule(facts.reach, step, facts.edges, order) for step, order in ((1 / 32, 16), (1 / 23, 11)))
    return Term((activation(fine[0]), fine[1]), (activation(coarse[0]), coarse[1]), _POINT_FREQUENCIES)


@lru_cache(maxsize=64)
def _band_laws(neuron: Neuron, dim: int) -> dict[tuple[int, int], Term]:
    activation, spectrum = neuron.activation, spectrum_of(neuron, dim)
    top = activation.degree or (_BAND_DEGREE if dim <= _BAND_DIM else _SINGLE_DEGREES)
    if neuron.bias_var and not spectrum.complete:
        top = min(top, _BIASED_BAND_DEGREE)
    live = np.flatnonzero(spectrum.fine.variances[: top + 1] > (1e-20 if spectrum.complete else 1e-12) * spectrum.total)
    ranges = [(ell, ell) for ell in range(top + 1 if activation.degree else _SINGLE_DEGREES + 1)]
    for first in (0, 1, 2, 3, 5, 9, 17, 33):
        ranges += [(first, max(2, 2 * first - 2)), (first, max(4, 4 * first - 4))]
    bands = {tuple(live[(live >= first) & (live <= last)]) for first, last in ranges} - {()}
    signs = signs_of(spectrum)

    def law(band: tuple[int, ...]) -> Term:
        fine, coarse = (filtered(rule, np.array(band), signs) for rule in spectrum.rules)
        return Term(fine, coarse, BAND_FREQUENCIES)

    ordered = sorted(bands)
    return {(int(band[0]), int(band[-1])): found for band, found in zip(ordered, thread_map(law, ordered), strict=True)}


def signs_of(spectrum: Spectrum) -> Array:
    """Multipliers that make the typical neuron peak at t = 1."""
    return np.sign(spectrum.fine.weights @ (spectrum.fine.values * np.abs(spectrum.fine.values)))


def filtered(rule: Rule, degrees: Array, multipliers: Array) -> tuple[Array, Array]:
    """Values and probabilities of g = sum_l f_l C_l(r) p_l(t)."""
    edges = elevation_edges(rule.dim, 3 * degrees[-1] + 12, max(rule.facts.reach, 14))
    if len(set(degrees % 2)) > 1:  # otherwise |g| is even in t
        edges = np.concatenate([-edges[:0:-1], edges])
    elevations, weights = panel_rule(edges, rule.order)
    weights = weights * elevation_density(rule.dim, elevations)
    polynomials = orthonormal(rule.dim, degrees[-1], np.sin(elevations))[degrees]
    profiles = rule.values[:, degrees] * multipliers[degrees]
    squares = np.sum(profiles**2, axis=1)
    # With a bias, most nodes lie where they add nothing to the fourth moment.
    sizes = np.sqrt(rule.weights) * np.hypot(1, squares / (rule.weights @ squares))
    used = sizes > (0 if rule.biases is None else 1e-9)
    return profiles[used] @ polynomials, np.outer(rule.weights[used], weights / weights.sum())


ONE_POINT = Method("one-point projection", "lower", (), lambda problem: one_point(problem.network).w2)
