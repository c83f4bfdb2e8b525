import numpy as np
import pytest

import spherenets as sn

POINTS = np.array([[1.0, 0.0], [0.5, 1.0]])
DEEP = sn.DeepNetwork("relu", [16], 1, 0, first_layer="unscaled")


def draw(points, rng):
    return np.maximum(points @ rng.standard_normal((2, 16)), 0)


def test_it_agrees_with_the_same_deep_network(at_each_thread_count):
    network = sn.FeatureNetwork(draw, kernel=DEEP.kernel)
    first, second = at_each_thread_count(lambda: sn.w2(network, POINTS, effort=0.05, rng=0))
    known = sn.w2(DEEP, POINTS, effort=0.02, rng=0)
    assert first == second and "assume" in first.notes[-1]
    assert 0 < max(first.lower, known.lower) < min(first.upper, known.upper) and first.upper < 2 * known.upper
    values = network.sample(POINTS, 3000, rng=0)
    assert np.abs(values.T @ values / 3000 - DEEP.kernel(POINTS)).max() < 4 * (values**2).std() / 3000**0.5


@pytest.mark.parametrize(
    ("features", "kernel", "cause"),
    [
        (lambda x, rng: draw(x, rng).T, DEEP.kernel, "a row for each of 2 points"),
        (lambda x, rng: draw(x, rng)[0], DEEP.kernel, "features from draw"),
        (lambda x, rng: draw(x, rng) * np.nan, DEEP.kernel, "features from draw.*(finite|NaN)"),
        (lambda x, rng: draw(x, rng)[:, : rng.integers(3, 9)], DEEP.kernel, "same number of features"),
        (draw, lambda x: np.eye(3), r"shape \(2, 2\)"),
        (draw, lambda x: [[1, 2], [2, 1]], "not positive"),
        (draw, lambda x: [[1, 0.5], [0, 1]], "not symmetric"),
        (draw, np.eye(2), "kernel must be a function"),
    ],
)
def test_bad_functions_name_their_cause(features, kernel, cause):
    with pytest.raises(ValueError, match=cause):
        sn.w2(sn.FeatureNetwork(features, kernel=kernel), POINTS, effort=0.02, rng=0)
