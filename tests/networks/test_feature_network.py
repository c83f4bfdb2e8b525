import math

import numpy as np
import pytest
from scipy import stats

import spherenets as sn

POINTS = np.array([[1.0, 0.0], [0.5, 1.0]])
DEEP = sn.DeepNetwork("relu", [16], 1, 0, first_layer="unscaled")


MOMENTS = {p: 1.25 ** (p / 2) * stats.norm.moment(p) / 2 for p in range(4, 34, 2)}


def draw(points, rng):
    return np.maximum(points @ rng.standard_normal((2, 16)), 0)


def test_it_agrees_with_the_same_deep_network(at_each_thread_count):
    network = sn.FeatureNetwork(draw, kernel=DEEP.kernel, moments=MOMENTS)
    first, second = at_each_thread_count(lambda: sn.w2(network, POINTS, effort=0.4, rng=0))
    known = sn.w2(DEEP, POINTS, effort=0.02, rng=0)
    assert first == second and "what you declared" in first.notes[-1]
    assert 0 < max(first.lower, known.lower) < min(first.upper, known.upper) and first.upper < 3 * known.upper
    values = network.sample(POINTS, 3000, rng=0)
    assert np.abs(values.T @ values / 3000 - DEEP.kernel(POINTS)).max() < 4 * (values**2).std() / 3000**0.5


@pytest.mark.parametrize(
    ("features", "kernel", "cause"),
    [
        (lambda x, rng: draw(x, rng).T, DEEP.kernel, "a row for each of 2 points"),
        (lambda x, rng: draw(x, rng)[0], DEEP.kernel, "features from draw"),
        (lambda x, rng: draw(x, rng) * np.nan, DEEP.kernel, "features from draw.*(finite|NaN)"),
        (lambda x, rng: draw(x, rng)[:, : rng.integers(3, 9)], DEEP.kernel, "same number of features"),
        (lambda x, rng: draw(x, np.random.default_rng(0)), DEEP.kernel, "same features twice"),
        (lambda x, rng: draw(x, np.random.default_rng(rng.integers(20))), DEEP.kernel, "same features twice"),
        (lambda x, rng: np.ones((2, 16)), DEEP.kernel, "same features twice"),
        (draw, lambda x: np.eye(3), r"shape \(2, 2\)"),
        (draw, lambda x: [[1, 2], [2, 1]], "not positive"),
        (draw, lambda x: [[1, 0.5], [0, 1]], "not symmetric"),
        (draw, np.eye(2), "kernel must be a function"),
    ],
)
def test_bad_functions_name_their_cause(features, kernel, cause):
    with pytest.raises(ValueError, match=cause):
        sn.w2(sn.FeatureNetwork(features, kernel=kernel), POINTS, effort=0.02, rng=0)


def test_without_declared_tails_w2_has_a_lower_side_only():
    """One network in 100,000 is a thousand times as large, so the distance is above 3. No draw shows that."""
    network = sn.FeatureNetwork(lambda x, rng: draw(x, rng) * (1000 if rng.random() < 1e-5 else 1), DEEP.kernel)
    bracket = sn.w2(network, POINTS, effort=0.2, rng=0)
    assert bracket.upper == math.inf and "moments=" in dict(bracket.skipped)["Bures"]
    assert bracket.lower > 0 and bracket.lower_bound.finite_sample


def test_declared_tails_are_paid_for():
    network = sn.FeatureNetwork(
        lambda x, rng: draw(x, rng) * (1000 if rng.random() < 1e-5 else 1), DEEP.kernel, moments={4: 3e7}
    )
    assert 3 < sn.w2(network, POINTS, effort=0.05, rng=0).upper < math.inf


@pytest.mark.parametrize(
    ("moments", "cause"),
    [
        ({math.inf: 1}, "none exceeds 1"),
        ({4: 1e-3}, "in each of 32 draws"),
        ({2: 1}, "an order in moments"),
        ({4: -1}, "a bound in moments"),
        (3, "maps orders to bounds"),
    ],
)
def test_a_false_or_malformed_declaration_is_refused(moments, cause):
    with pytest.raises(ValueError, match=cause):
        sn.w2(sn.FeatureNetwork(draw, DEEP.kernel, moments=moments), POINTS, effort=0.02, rng=0)


def test_features_with_few_values_may_repeat():
    network = sn.FeatureNetwork(lambda x, rng: np.sign(x @ rng.standard_normal((2, 1))), lambda x: np.eye(1))
    assert stats.kstest(network.sample(POINTS[:1], 500, rng=0)[:, 0], "norm").pvalue > 1e-4


@pytest.mark.parametrize("cast", [lambda kernel: kernel, lambda kernel: kernel.astype(float)])
def test_a_kernel_of_low_rank_in_single_precision(cast):
    for seed in range(20):
        points = np.random.default_rng(seed).standard_normal((12, 2)).astype(np.float32)
        network = sn.FeatureNetwork(lambda x, rng: x @ rng.standard_normal((2, 16)), lambda x: cast(x @ x.T))
        np.testing.assert_allclose(network.kernel(points), points @ points.T, atol=1e-5)
        assert network.sample_limit(points, rng=0).shape == (1, 12)
    bracket = sn.tv(network, points, effort=0.2, rng=0)
    assert 0.02 < bracket.lower < 0.0365 < bracket.upper  # the law is that of two orthogonal rows


def test_a_repeated_row_changes_nothing():
    network = sn.FeatureNetwork(draw, DEEP.kernel)
    once, again = (sn.tv(network, points, effort=0.2, rng=0) for points in (POINTS, POINTS[[0, 1, 0]]))
    assert again.upper == pytest.approx(once.upper, rel=1e-6) and once.upper < 0.15
    noisy = sn.FeatureNetwork(lambda x, rng: draw(x, rng) * rng.random((3, 1)), DEEP.kernel)
    with pytest.raises(ValueError, match="points 0 and 2 are equal"):
        sn.tv(noisy, POINTS[[0, 1, 0]], rng=0)
