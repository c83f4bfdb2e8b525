"""Filters, against networks that are filtered degree by degree and then sampled."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import spherenets as sn
from spherenets.distances.l2 import filters, poisson
from spherenets.distances.shares import Share
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of


def relu_profiles(degrees):
    """|c_l| / r at n = 3, for even degrees."""
    return np.abs(special.gamma(1.5) / (4 * np.pi) / special.poch((degrees - 1) / 2, 2.5))


@pytest.mark.parametrize("readout", ["signs", "gaussian"])
def test_the_filtered_law_against_a_simulation(readout):
    network, degrees, draws = sn.Network("relu", 3, 32, readout), np.arange(0, 161, 2), 100_000
    law, squares = filters._law(spectrum_of(network.neuron, 3), 6.0)
    assert squares.max() <= 1
    angles, rng = np.linspace(0, np.pi / 2, 4000), np.random.default_rng(0)
    weights = np.sqrt(squares[degrees]) * relu_profiles(degrees) * (2 * degrees + 1)
    spike = weights @ special.eval_legendre(degrees[:, None], np.cos(angles))
    values = np.interp(np.arccos(rng.random((draws, 32))), angles, spike) * np.sqrt(rng.chisquare(3, (draws, 32)))
    sums = np.sort(np.sum(values * network.readout_law.draw(rng, draws, 32), axis=1)) / np.sqrt(32)
    gaps = sums - np.sqrt(3 * weights**2 @ (1 / (2 * degrees + 1))) * special.ndtri((np.arange(draws) + 0.5) / draws)
    found = law.gaps(32, network.readout_law)
    assert found.w2 == pytest.approx(np.sqrt(np.mean(gaps**2)), rel=0.06)
    assert found.w1 == pytest.approx(np.mean(np.abs(gaps)), rel=0.06)


@pytest.mark.parametrize("corner", [6.0, 3000.0])
def test_no_multiplier_exceeds_one(corner, monkeypatch):
    monkeypatch.setattr(poisson, "_law", lambda rule, weights, rates: (weights, rates))
    [(weights, rates), _], _ = poisson.flattened(spectrum_of(sn.Network("relu", 3, 1).neuron, 3), corner)
    degrees = np.arange(0, 60 * corner, 2)
    multipliers = np.exp(-np.outer(degrees, rates)) @ weights[0] / (3**0.5 * relu_profiles(degrees))
    assert 0.95 < np.abs(multipliers).max() <= 1 and not weights[1].any()


@given(st.lists(st.floats(-1e3, 1e3), min_size=3, max_size=3), st.integers(0, 500), st.integers(0, 60))
def test_a_sum_of_exponentials_is_bounded_on_a_run(weights, first, length):
    weights, rates, degrees = np.array(weights), np.array([0.01, 0.012, 0.3]), np.arange(first, first + length + 1.0)
    [bound] = poisson.largest_on_runs(weights, rates, degrees[:1], degrees[-1:])
    assert np.abs(np.exp(-np.outer(degrees, rates)) @ weights).max() <= bound + 1e-300


def test_a_share_counts_only_for_what_the_filter_leaves():
    network = sn.Network("relu", 3, 256)
    alone = filters.with_filters(network, [], lambda gaps: gaps.w2).value
    low, high = (
        filters.with_filters(network, [Share(ell, ell, alone**2 / 2, "own")], lambda gaps: gaps.w2).value
        for ell in (0, 40)
    )
    assert low / alone == pytest.approx(1.5**0.5, rel=1e-4) and high / alone < 1.06


@pytest.mark.parametrize(
    ("network", "distance"),
    [
        (sn.Network("tanh", 5, 256), sn.wf2),
        (sn.Network("relu", 3, 2**20, "uniform"), sn.wf2),
        (sn.Network("relu", 3, 2**20), sn.wf_inf),
    ],
    ids=["smooth", "uniform readouts", "sup norm"],
)
def test_filters_give_the_lower_side(network, distance):
    assert distance(network).lower_bound.method.startswith("filters")


@pytest.mark.parametrize(("name", "width", "simulated"), [("relu", 10**8, 0.284), ("sign", 10**4, 0.397)])
def test_spikes_far_taller_than_the_width_keep_their_variance(name, width, simulated):
    """W_1 over the deviation, from direct sums of the degrees and sampled networks. Few neurons hold a spike."""
    network = sn.Network(name, 30, width, weights="sphere")
    spectrum = spectrum_of(network.neuron, 30)
    laws = [filters._law(spectrum, corner)[0] for corner in filters._corners(spectrum, width)]
    assert any(
        law.gaps(width, network.readout_law).w1 / law.deviation == pytest.approx(simulated, rel=0.03) for law in laws
    )
