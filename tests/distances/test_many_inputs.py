"""The entropy bound, the norm witnesses, the Poincare bound, and the advice on wide brackets."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_distances import known_distances
from papers.digits import standardised_digits
from scipy import integrate, stats

import spherenets as sn
from spherenets.distances.levels import WIDENING
from spherenets.distances.mixture import chi_square, entropy, norms
from spherenets.distances.runner import run
from spherenets.networks.gaussian import square_roots

RELU = sn.DeepNetwork("relu", [64, 64])


def by_method(bracket):
    return {bound.method: bound.value for bound in bracket.bounds}


def test_twenty_inputs_are_bracketed_closely():
    known = known_distances()["w2 linear, width 400, 20 x 1 values"]
    found = by_method(run(known.metric, known.problem, effort=0.05, rng=0))
    assert 0.85 / WIDENING * known.low < found["norm witnesses"] <= known.high
    assert known.low <= found["entropy"] < 2.5 * known.low < found["Bures"] < found["Poincare"]


def test_the_pair_term_is_the_integral_of_two_densities_over_the_limits():
    b, other, pairs = np.array([[[0.6]]]), np.array([[[-0.4]]]), chi_square.Pairs(np.ones((1, 1)), np.ones(1), 1)
    x = np.linspace(-20, 20, 4001)
    truth = integrate.trapezoid(stats.norm.pdf(x, 0, 1.6**0.5) * stats.norm.pdf(x, 0, 0.6**0.5) / stats.norm.pdf(x), x)
    assert pairs.rests(b, other)[0] + pairs.coordinates(b)[0] @ pairs.coordinates(other)[0] == pytest.approx(truth - 1)


@given(st.lists(st.floats(0.1, 1.9), min_size=3, max_size=3))
def test_the_chain_bounds_the_distance_between_two_gaussians(ratios):
    variances, ratios = np.array([1, 0.1, 0.001]), np.array(ratios)
    times = entropy._times(variances)
    excess = (ratios - 1) * entropy._decays(times, variances)
    entropies = np.sum(excess - np.log1p(excess), axis=1) / 2 + 1e-15
    chain, truth = entropy.chain_for(times, entropies), variances @ (np.sqrt(ratios) - 1) ** 2
    assert truth <= chain.length * chain.weights @ entropies < 4 * truth + 1e-12  # three time scales add linearly


@given(st.integers(0, 1000))
def test_clipping_keeps_the_eigenvalues_inside(seed):
    a = np.random.default_rng(seed).standard_normal((2, 6, 6))
    assert np.abs(np.linalg.eigvalsh(chi_square.clipped(a + a.mT))).max() <= chi_square.CLIP + 1e-12


@pytest.mark.parametrize("size", [1, 2, 50])
def test_the_mean_norm_is_that_of_chi(size):
    assert norms.mean_norm(np.full(size, 4.0)) == pytest.approx(2 * stats.chi.mean(size), rel=1e-9)


def test_the_deterministic_bound_falls_like_the_root_of_the_width_at_any_rows():
    points = np.repeat(standardised_digits(150), 2, axis=0)
    narrow, wide = (sn.w2(sn.DeepNetwork("relu", [k, k]), points, effort=0) for k in (10**6, 10**8))
    assert wide.upper_bound.method == "Poincare"
    assert wide.upper == pytest.approx(narrow.upper / 10, rel=0.02) and wide.upper < 0.005 * wide.scale


def test_large_matrices_are_factorised_whatever_their_rank():
    rows = np.random.default_rng(0).standard_normal((40, 320)) * np.r_[0, np.geomspace(1e-6, 1, 319)]
    [factor] = square_roots((rows.T @ rows)[None])
    assert len(factor) == 40
    np.testing.assert_allclose(np.linalg.norm(factor @ rows.T, axis=0), np.linalg.norm(rows @ rows.T, axis=0))


def test_repeated_rows_and_a_singular_kernel_get_both_sides():
    points = standardised_digits(30)
    once, twice = (sn.w2(RELU, rows, effort=0.02, rng=0) for rows in (points, np.vstack([points, points])))
    assert 0 < twice.lower < 2**0.5 * once.upper and 0 < 2**0.5 * once.lower < twice.upper < 0.4 * twice.scale


@pytest.mark.parametrize(
    ("width", "rows", "effort", "word"),
    [(64, 3, 0, "effort"), (512, 3, 0.003, "effort"), (10**5, 1, 0.0001, "effort"), (64, 15, 0.003, "rows")],
)
def test_following_the_advice_narrows_the_bracket(width, rows, effort, word):
    network, points = sn.DeepNetwork("relu", [width]), standardised_digits(rows)
    before = sn.w2(network, points, effort=effort, rng=0)
    number = float(re.search(r"\d[\d.]*", advice := before.notes[-1]).group())
    assert word in advice
    if word == "effort":
        after = sn.w2(network, points, effort=min(number, 0.02), rng=0)
    else:
        after = sn.w2(network, points[: int(number)], effort=effort, rng=0)
    assert (after.upper - after.lower) / after.scale < 0.85 * (before.upper - before.lower) / before.scale


def test_unequal_widths_keep_their_proportions():
    found = sn.deep_rates(sn.DeepNetwork("relu", [96, 32, 48]), [[1.0]], [8, 1000], effort=0)
    for row, widths in zip(found.rows, ([24, 8, 12], [3000, 1000, 1500]), strict=True):
        assert row.bracket.upper == sn.w2(sn.DeepNetwork("relu", widths), [[1.0]], effort=0).upper
    assert "3k : k : 1.5k" in found.title
