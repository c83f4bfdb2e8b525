import math

import numpy as np
import pytest
from scipy import integrate, stats

import spherenets as sn
from spherenets.distances.l2.lattice import sign_sum_gap
from spherenets.distances.l2.stein import stein_terms
from spherenets.distances.sup.independent import by_variation
from spherenets.distances.sup.tails.cuts import cut_keeping
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.neuron import Neuron
from tensors.moments import harmonic_count


@pytest.mark.parametrize("text", ["t^2", "t^3", "t^4 - t + 1", "t + 1", "t + 1e-6 t^2"])
@pytest.mark.parametrize("dim", [2, 3, 784])
def test_polynomials_beat_the_plain_bound(text, dim):
    terms = stein_terms(Neuron(sn.Activation(text)), dim)
    count = sum(harmonic_count(dim, int(ell)) for ell in terms.degrees)
    for width in (1, 256, 10**9):
        bracket = sn.wf_inf(sn.Network(text, dim, width))
        plain = math.sqrt(count * terms.constants()[-1] / width) + math.sqrt(terms.mean_square * sign_sum_gap(width))
        assert bracket.lower > 0 and bracket.upper <= plain * (1 + 1e-9)


@pytest.mark.parametrize("width", [1, 16])
def test_a_linear_network_whose_distance_is_known(width):
    """X(x) = s z . x with k s^2 ~ chi^2_k, so WF_inf is W_1 between the norms s |z| and |z|."""
    scales = np.sqrt(stats.chi2(width).ppf((np.arange(4000) + 0.5) / 4000) / width)
    r = np.linspace(0, 20, 1001)
    truth = integrate.trapezoid(np.abs(stats.chi(3).cdf(r[:, None] / scales).mean(axis=1) - stats.chi(3).cdf(r)), r)
    bracket = sn.wf_inf(sn.Network("t", 3, width, "gaussian"))
    assert 0.35 * truth <= bracket.lower <= truth <= bracket.upper


def test_relu_falls_with_the_width():
    narrow, wide = (sn.wf_inf(sn.Network("relu", 3, width)) for width in (64, 4096))
    assert wide.upper < narrow.upper / 2


@pytest.mark.parametrize("readout", ["signs", "gaussian"])
def test_the_tails_cover_their_simulated_suprema(readout):
    network, points = sn.Network("relu", 2, 2000, readout), sn.Grid.circle(400).points
    cut = cut_keeping(spectrum_of(network.neuron, 2), (0, 1, 2, 4), readout == "signs")
    weights, signs = network.sample_weights(60, rng=0)
    tail = sn.evaluate("relu", weights, signs, points) - sn.embed_harmonics("relu", weights, signs, 4)(points)
    simulated = np.abs(tail).max(axis=1).mean()  # at this width the limit's tail is much the same
    assert simulated < cut.fixed < 2.4 * simulated
    assert 2 * simulated < cut.tails[0].expected_supremum(2000, network.neuron.readout) < 3.2 * simulated


def test_a_jump_keeps_what_still_holds():
    network, points = sn.Network("sign", 3, 64), sn.Grid.gauss(3, 30).points
    bracket = sn.wf_inf(network)
    assert "jump at t = 0" in bracket.notes[0]
    suprema = [np.abs(draw(points, 50, rng=0)).max(axis=1).mean() for draw in (network.sample, network.sample_limit)]
    assert 0 < bracket.lower < sum(suprema) < bracket.upper == by_variation(network)


def test_a_gaussian_network_is_at_distance_zero():
    assert sn.wf_inf(sn.Network("t", 3, 5)).upper == 0


def test_a_share_is_named_for_the_method_that_gave_it():
    """Sigmoid's mean over the sphere is exactly 1/2, so the network's lies on a lattice."""
    assert "lattice" in sn.wf_inf(sn.Network("sigmoid", 3, 256)).lower_bound.method
    assert "lattice" not in sn.wf_inf(sn.Network("tanh", 3, 256)).lower_bound.method


@pytest.mark.parametrize(("name", "dim", "most"), [("relu", 2, 20), ("tanh", 3, 50), ("gelu", 3, 50)])
def test_the_upper_side_follows_that_of_wf2_to_the_greatest_widths(name, dim, most):
    network = sn.Network(name, dim, 2**40)
    bracket = sn.wf_inf(network)
    assert 1 < bracket.upper / sn.wf2(network).upper < most and not any("stopped" in note for note in bracket.notes)


@pytest.mark.parametrize("distance", [sn.wf2, sn.wf_inf])
def test_a_side_that_has_levelled_off_says_so(distance):
    narrow, wide, wider = (
        distance(sn.Network("elu", 2, k, weights="sphere", readout="gaussian"), effort=0) for k in (64, 2**40, 2**44)
    )
    assert wider.upper > 0.9 * wide.upper
    assert [any("stopped falling" in note for note in b.notes) for b in (narrow, wide)] == [False, True]


def test_a_network_whose_variance_is_all_in_vast_degrees():
    assert 0 < sn.wf_inf(sn.Network("sin(10*t)", 100, 1000, "gaussian", weights="sphere")).upper < math.inf
