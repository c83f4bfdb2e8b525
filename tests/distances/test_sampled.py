from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from scipy.spatial.distance import cdist

import spherenets as sn
from spherenets.distances.empirical import costs, sampled


@given(st.integers(1, 9), st.integers(1, 700), st.integers(1, 13))
def test_cost_matrices_against_scipy(rows, columns, points):
    rng = np.random.default_rng(columns)
    a, b = 100 + rng.normal(size=(rows, points)), 100 + rng.normal(size=(columns, points))
    assert np.array_equal(costs.sup_distances(a, b), cdist(a, b, "chebyshev"))
    assert costs.l2_distances(a, b) == pytest.approx(cdist(a, b) / np.sqrt(points), abs=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: 1e9 + x.cumsum(axis=1),
        lambda x: 1e-320 * x,
        lambda x: np.tanh(x) * 1.7e308,
        lambda x: x + 3000 * (x == x.max()),
        np.sign,
        np.zeros_like,
    ],
    ids=["noise", "far paths", "subnormal", "overflowing", "coarse levels", "ties", "zeros"],
)
def test_screening_in_16_bits_leaves_sup_distances_exact(change, at_each_thread_count):
    a, b = np.split(change(np.random.default_rng(0).standard_normal((131 + 300, 333))), [131])
    for found in at_each_thread_count(lambda: costs.sup_distances(a, b)):
        assert np.array_equal(found, cdist(a, b, "chebyshev"))


@pytest.mark.parametrize(("scale", "power"), [(1, 1), (1e-14, 3), (1, 60)])
@pytest.mark.parametrize("match", [optimize.linear_sum_assignment, sampled.network_simplex])
def test_transport_against_every_matching(scale, power, match):
    distances = np.random.default_rng(0).random((7, 7))
    expected = np.min(np.mean(distances[range(7), list(permutations(range(7)))] ** power, axis=1)) ** (1 / power)
    assert sampled.transport(scale * distances, power, match) == pytest.approx(scale * expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(("columns", "power"), [(1, 1), (1, 2), (1, 100), (2, 2), (10, 1)])
def test_sorting_and_the_simplex_agree_with_the_assignment_solver(columns, power):
    a, b = 1e-9 * np.random.default_rng(0).standard_normal((2, 300, columns))
    assert sampled.between_rows(a, b, power) == pytest.approx(sampled.transport(cdist(a, b), power), rel=1e-7, abs=0)


def test_bad_cost_matrices():
    with pytest.raises(ValueError, match="NaN"):
        sampled.transport(np.array([[np.nan]]), 1)
    with pytest.raises(ValueError, match="same points"):
        costs.sup_distances(np.ones((2, 3)), np.ones((2, 4)))
    with pytest.raises(ValueError, match="memory limit"):
        sn.sampled_wf2(sn.Network("relu", 3, 4), samples=10**6)


def test_the_estimate_sees_a_narrow_network_and_only_noise_in_a_wide_one():
    narrow, wide = (sn.sampled_wf2(sn.Network("t^2", 2, k), samples=800, points=8, rng=0) for k in (1, 500))
    assert 0.7 < narrow.value < 1.1  # the true distance is 0.84
    assert 0.7 < wide.value / wide.noise_floor < 1.4
    assert "noise floor" in str(wide)
