import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import spherenets as sn
from spherenets.kernels.expectations import gaussian_moments

REFERENCE = json.loads(Path(__file__).with_name("deep-kernels.json").read_text())
DEGENERATE = np.array([[0, 0], [1, 2], [2, 4], [-1, -2], [1, 2], [1, 2 + 1e-9], [3, -1]])


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["activation"])
def test_kernels_match_sixty_digit_values(case):
    named = sn.Activation(case["activation"])
    declared = sn.Activation(lambda t: named(t.tolist()), resolution=1, growth=(1, 3))
    for activation in (named, declared):  # the second takes the quadrature's route
        network = sn.DeepNetwork(activation, [8] * case["depth"], case["weight_var"], case["bias_var"])
        np.testing.assert_allclose(network.kernel(REFERENCE["points"]), case["kernel"], rtol=1e-10, atol=1e-14)


def test_many_close_inputs_take_the_long_series_and_match_the_closed_form():
    angles = np.linspace(0, 0.6, 60)
    covariance = np.cos(angles[:, None] - angles) * np.outer(1 + angles, 1 + angles)
    shifted = gaussian_moments(sn.Activation("abs(t) + 1"), covariance)
    means = np.sqrt(2 / np.pi * np.diag(covariance))
    exact = gaussian_moments(sn.Activation("abs"), covariance) + means + means[:, None] + 1
    np.testing.assert_allclose(shifted, exact, rtol=1e-11)


@pytest.mark.parametrize("activation", ["relu", "sign", "gelu", "max(t - 1, 0)", np.tanh])
@pytest.mark.parametrize(("weight_var", "bias_var"), [(2, 0), (1e4, 0.1)])
def test_degenerate_inputs_give_a_covariance(activation, weight_var, bias_var):
    kernel = sn.DeepNetwork(activation, [4, 4], weight_var, bias_var).kernel(DEGENERATE)
    assert np.array_equal(kernel, kernel.T)
    assert np.linalg.eigvalsh(kernel).min() > -1e-10 * kernel.max()
    np.testing.assert_allclose(kernel[1], kernel[4], rtol=1e-9, atol=1e-12 * kernel.max())


def by_weights(points, widths, size, rng):
    values = np.broadcast_to(points.T, (size, *points.T.shape))
    for layer, width in enumerate([*widths, 1]):
        values = np.maximum(values, 0) if layer else values
        weights = rng.normal(0, np.sqrt(2 / values.shape[1]), (size, width, values.shape[1]))
        values = weights @ values + rng.normal(0, 0.1**0.5, (size, width, 1))
    return values[:, 0]


@pytest.mark.parametrize("method", ["sample", "sample_with_weights"])
@pytest.mark.parametrize("widths", [[2, 3], [12, 5, 9]])
def test_samples_agree_in_law_with_drawn_weights(widths, method):
    points = DEGENERATE[[0, 1, 3, 4, 6]]
    ours = getattr(sn.DeepNetwork("relu", widths), method)(points, 6000, rng=0)
    theirs = by_weights(points, widths, 6000, np.random.default_rng(1))
    np.testing.assert_allclose(ours[:, 1], ours[:, 3], atol=1e-6)
    for view in (lambda f: f[:, 0], lambda f: f[:, 1] - f[:, 4], lambda f: f[:, 1] * f[:, 2], lambda f: f.max(axis=1)):
        assert stats.ks_2samp(view(ours), view(theirs)).pvalue > 1e-3


def test_outputs_share_their_hidden_layers_but_not_in_the_limit():
    network = sn.DeepNetwork("t", [4], 1.0, 0.0, outputs=2)
    for draw, moment in ((network.sample, 1 + 2 / 4), (network.sample_limit, 1)):
        products = np.prod(draw([[1.0]], 50_000, rng=0)[:, 0] ** 2, axis=1)
        assert abs(products.mean() - moment) < 4 * stats.sem(products)


@given(st.integers(1, 6), st.integers(0, 99))
def test_the_unscaled_first_layer_is_the_scaled_one_at_longer_inputs(dim, seed):
    points = np.random.default_rng(seed).standard_normal((3, dim))
    unscaled = sn.DeepNetwork("erf", [3, 3], first_layer="unscaled").kernel(points)
    np.testing.assert_allclose(unscaled, sn.DeepNetwork("erf", [3, 3]).kernel(points * dim**0.5), rtol=1e-12)


def test_one_seed_gives_one_sample(at_each_thread_count):
    assert np.array_equal(
        *at_each_thread_count(lambda: sn.DeepNetwork("tanh", [300, 9]).sample(DEGENERATE, 300, rng=1))
    )


def test_the_increment_bound_is_attained_by_a_linear_network_of_width_one():
    network = sn.DeepNetwork("t", [1], 1.5, 0.3)
    steps = np.abs(np.diff(network.sample([[0, 0], [0.3, 0.4]], 400_000, rng=0))[:, 0]) ** 3
    assert abs(network.increment_bound(0.5, 1.5, input_dim=2) - steps.mean()) < 4 * stats.sem(steps)


def test_the_functional_limit_is_approached():
    angles = np.linspace(0, 1, 33)
    curve = np.column_stack([np.cos(angles), np.sin(angles)])
    study = sn.functional_limit(sn.DeepNetwork("relu", [1, 1]), curve, [3, 128], size=1500, rng=0)
    narrow, wide, limit = study.summaries
    assert all((summary.moments < study.bound).all() and summary.holder.value > 0.8 for summary in study.summaries)
    assert abs(wide.supremum.value - limit.supremum.value) < 4 * np.hypot(wide.supremum.error, limit.supremum.error)
    assert narrow.dependence.value > 0.15
    assert abs(limit.dependence.value) < 4 * limit.dependence.error
    assert len(study.figure().axes) == 6


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: sn.DeepNetwork("relu", [4], weight_var=-1), "weight_var"),
        (lambda: sn.DeepNetwork("relu", [4], bias_var=-1), "bias_var"),
        (lambda: sn.DeepNetwork("relu", []), "hidden layers"),
        (lambda: sn.DeepNetwork("t^2", [4] * 20).kernel([[3.0]]), "hidden layer 7"),
        (lambda: sn.DeepNetwork("relu", [4]).kernel([[np.nan]]), "NaN"),
        (lambda: sn.DeepNetwork("relu", [4]).kernel(np.ones((50_000, 1))), "memory limit"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_chaotic_layers_do_not_magnify_rounding():
    chaotic = sn.DeepNetwork("tanh", [100] * 60, 9, 0)
    kernel = chaotic.kernel([[1, 2], [1, 2], [-1, -2]])
    np.testing.assert_allclose(kernel / kernel[0, 0], np.outer([1, 1, -1], [1, 1, -1]), rtol=1e-14)
    assert sn.kl(sn.DeepNetwork("sign", [100], 2, 0), np.outer([1, 3], np.ones(100)), effort=0).lower == 0
    with pytest.raises(ValueError, match="magnifies"):
        sn.w2(chaotic, [[1, 2], [1, 2 + 1e-8]], effort=0)
