import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import spherenets as sn
from spherenets.distances.l2.stein import STEIN
from spherenets.distances.public import on_sphere
from spherenets.distances.runner import unmet_need

REFERENCE = {
    ("t^2", 3): [(0.0806, 0.6004), (0.00591, 0.1500), (0.000374, 0.03751)],
    ("t^3", 3): [(0.618, 2.568), (0.0629, 0.6421), (0.00415, 0.1605)],
    ("tanh", 3): [(0.00549, 0.1093), (0.000344, 0.02848), (0.0000215, 0.00715)],
    ("relu", 3): [(0.0125, 0.1926), (0.000842, 0.05162), (0.0000528, 0.01332)],
    ("relu", 5): [(0.0178, 0.2174), (0.00571, 0.06717), (0.00190, 0.02189)],
    ("relu", 10): [(0.0609, 0.2526), (0.0355, 0.1024), (0.0205, 0.05113)],
    ("relu", 784): [(0.366, 0.4300), (0.147, 0.3817), (0.146, 0.1736)],
    ("tanh", 784): [(0.232, 0.2338), (0.225, 0.2338), (0.198, 0.2338)],
}
LINEAR_GAUSSIAN = {4: 0.141071, 16: 0.0435164, 64: 0.0118814, 256: 0.00305606, 1024: 0.000769985}
SQUARE_ON_THE_CIRCLE = {1: 0.84, 2: 0.51, 4: 0.30, 8: 0.17}


@pytest.mark.parametrize(("activation", "dim"), REFERENCE)
def test_reference_brackets_are_matched(activation, dim, first_order):
    for width, (lower, upper) in zip((16, 256, 4096), REFERENCE[activation, dim], strict=True):
        bracket = sn.wf2(sn.Network(activation, dim, width))
        assert 0.99 * lower <= bracket.lower
        assert first_order(sn.Network(activation, dim, width)) == pytest.approx(upper, rel=1e-3)


def test_true_distances_lie_in_their_brackets():
    for width, truth in LINEAR_GAUSSIAN.items():
        bracket = sn.wf2(sn.Network("t", 3, width, "gaussian"), effort=0.03, rng=0)
        assert 0.76 * truth <= bracket.lower <= truth <= bracket.upper
    for width, truth in SQUARE_ON_THE_CIRCLE.items():
        bracket = sn.wf2(sn.Network("t^2", 2, width))
        assert 0.76 * truth <= bracket.lower <= truth - 0.01
        assert bracket.upper >= truth + 0.01


@pytest.mark.parametrize(
    ("activation", "readout"), [("t", "signs"), ("-2t", "signs"), ("0", "signs"), ("3", "gaussian")]
)
def test_a_gaussian_network_is_at_distance_zero(activation, readout):
    bracket = sn.wf2(sn.Network(activation, 5, 7, readout), effort=0)
    assert (bracket.lower, bracket.upper) == (0, 0)


@pytest.mark.parametrize("width", [1, 3, 1000])
def test_a_gaussian_network_in_disguise_has_lower_bound_zero(width):
    bracket = sn.wf2(sn.Network(sn.Activation(lambda t: 2 * np.array(t.tolist()), homogeneity=1), 4, width))
    assert bracket.lower == 0
    assert bracket.upper < 1e-4


def test_a_constant_with_signs_is_pinned_from_both_sides():
    bracket = sn.wf2(sn.Network("2", 3, 256))
    assert [bracket.lower, bracket.upper] == pytest.approx([2 * math.sqrt(0.333606 / 256)] * 2, rel=1e-3)


def test_a_jump_makes_stein_step_aside():
    narrow, wide = (sn.wf2(sn.Network("sign", 3, width)) for width in (16, 4096))
    assert "jump at t = 0" in unmet_need(STEIN, jump := on_sphere(sn.Network("sign", 3, 16))).failure(jump)
    assert wide.upper < narrow.upper / 2
    # Truncation keeps degree 1, which is Gaussian, and gives up the rest, whose variance is 1 - 2/pi.
    bounds = {bound.method: bound.value for bound in sn.wf2(sn.Network("sign", 3, 1)).bounds}
    assert bounds["Hermite truncation"] == pytest.approx(math.sqrt(2 - 4 / math.pi), rel=1e-4)
    assert not unmet_need(STEIN, on_sphere(sn.Network("sign", 3, 16, "gaussian")))


@given(
    st.sampled_from(["softplus", "sigmoid", "step", "|t - 0.5|", "t^5 - t^2", "sin(3t)", "exp(t)"]),
    st.sampled_from([2, 4, 31, 10_000]),
    st.integers(1, 5),
)
def test_the_bounds_against_a_simulation_at_one_point(activation, dim, width):
    """The distance between the values at one point is what the projection bounds, and no more than WF_2."""
    network, rng = sn.Network(activation, dim, width), np.random.default_rng(0)
    bracket, deviation = sn.wf2(network), network.activation.second_moment**0.5
    terms = network.activation(rng.standard_normal((20, 5000, width))) * rng.choice([-1, 1], (20, 5000, width))
    normal = deviation * special.ndtri(0.5 + (np.arange(5000) + 0.5) / 10_000)
    at_a_point = np.sqrt(np.mean((np.sort(np.abs(terms.sum(axis=2))) / width**0.5 - normal) ** 2, axis=1))
    error = 4 * stats.sem(at_a_point) + 0.03 * deviation  # sorted samples are this far from their own law
    [one_point] = [bound.value for bound in bracket.bounds if bound.method == "one-point projection"]
    assert one_point - error < at_a_point.mean() < bracket.upper + error


def test_a_callable_gets_the_bracket_of_its_formula_and_scales_with_it():
    formula = sn.wf2(sn.Network("max(t - 1, 0)", 3, 64))
    callable_ = sn.wf2(sn.Network(lambda t: 1e-6 * np.maximum(t - 1, 0), 3, 64))
    assert [callable_.lower * 1e6, callable_.upper * 1e6] == pytest.approx([formula.lower, formula.upper], rel=1e-3)


def test_many_kinks_in_a_callable_are_not_taken_for_cusps():
    sigma = sn.Activation(lambda t: np.abs(np.sin(t.tolist())), resolution=1, lipschitz=1)
    assert not unmet_need(STEIN, smooth := on_sphere(sn.Network(sigma, 3, 1000))) and STEIN.compute(smooth) < 0.1
