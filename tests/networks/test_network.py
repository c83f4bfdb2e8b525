import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import spherenets as sn
from spherenets.networks.two_layer import _relu
from spherenets.sphere.gegenbauer import gauss_rule, orthonormal
from spherenets.sphere.points import uniform_points
from tensors.moments import harmonic_count

POINTS = uniform_points(3, 4, np.random.default_rng(0))


def test_relu_spectrum():
    assert sn.Network("relu", 3, 1).spectrum(4) == pytest.approx([3 / 16, 1 / 12, 3 / 256, 0, 1 / 3072], rel=1e-12)


@pytest.mark.parametrize("text", ["tanh", "gelu", "t^4 - t", "exp(t)"])
@pytest.mark.parametrize("dim", [2, 5, 784])
def test_spectrum_is_the_kernel_expanded_in_harmonics(text, dim):
    cosines, weights = gauss_rule(dim, 120)
    kernel = np.polynomial.polynomial.polyval(cosines, sn.Activation(text).hermite(200) ** 2)
    counts = np.array([float(harmonic_count(dim, ell)) for ell in range(5)])
    expected = orthonormal(dim, 4, cosines) @ (weights * kernel) * np.sqrt(counts)
    assert sn.Network(text, dim, 1).spectrum(4) * counts == pytest.approx(expected, abs=1e-9)


def test_spectrum_with_a_kink_away_from_zero_is_the_kernels_fourier_series():
    network, angles = sn.Network("max(t - 1, 0)", 2, 1), np.linspace(0, 2 * np.pi, 1024, endpoint=False)
    kernel = network.kernel(np.column_stack([np.cos(angles), np.sin(angles)]))[0]
    assert network.spectrum(40) == pytest.approx(np.fft.rfft(kernel).real[:41] / 1024, abs=1e-11)


@pytest.mark.parametrize("readout", ["signs", "gaussian"])
@pytest.mark.parametrize("text", ["relu", "silu"])
def test_samples_and_limit_have_the_kernel_as_covariance(text, readout):
    network = sn.Network(text, 3, 8, readout)
    for values in (network.sample(POINTS, 20_000, rng=1), network.sample_limit(POINTS, 20_000, rng=2)):
        products = values[:, :, None] * values[:, None, :]
        assert (np.abs(products.mean(axis=0) - network.kernel(POINTS)) < 4.5 * products.std(axis=0) / 20_000**0.5).all()


def test_a_singular_limit_gets_no_jitter():
    points = uniform_points(3, 40, np.random.default_rng(0))
    values = sn.Network("t", 3, 1).sample_limit(points, 5, rng=0).T
    assert np.abs(points @ np.linalg.lstsq(points, values)[0] - values).max() < 1e-12


@given(
    st.sampled_from([1, 3, 4, 5, 14, 70]),
    st.integers(1, 1100),
    st.sampled_from([1, 9, 600]),
    st.sampled_from(["tanh", special.erf]),
)
def test_evaluate_equals_the_definition(dim, width, count, activation):
    rng = np.random.default_rng(width)
    weights, readout, points = (
        rng.normal(size=(2, width, dim)),
        rng.normal(size=(2, width)),
        rng.normal(size=(count, dim)),
    )
    sigma = np.tanh if activation == "tanh" else activation
    expected = np.einsum("sk,skm->sm", readout, sigma(weights @ points.T)) / np.sqrt(width)
    assert sn.evaluate(activation, weights, readout, points) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("width", "count"), [(256, 4099), (1100, 1025)])
def test_large_relu_networks_equal_the_definition(width, count, at_each_thread_count):
    rng, dim = np.random.default_rng(0), 3
    weights, readout, points = (rng.normal(size=shape) for shape in ((3, width, dim), (3, width), (count, dim)))
    points[:200], readout[0, ::3] = points[:200].round(), 0  # the origin, and edges of the cube
    weights[1], readout[1] = np.abs(weights[1]), np.abs(readout[1])
    expected = np.einsum("sk,skm->sm", readout, np.maximum(weights @ points.T, 0)) / np.sqrt(width)
    found, again = at_each_thread_count(lambda: sn.evaluate("relu", weights, readout, points))
    assert np.array_equal(found, again) and np.array_equal(found == 0, expected == 0)
    np.testing.assert_allclose(found, expected, rtol=1e-14, atol=1e-13)
    for scale in (1e200, 1e-200):  # a readout times a weight is out of range
        scaled = sn.evaluate("relu", scale * weights, scale * readout, points / scale)
        np.testing.assert_allclose(scaled / scale, expected, rtol=1e-14, atol=1e-13)


@pytest.mark.parametrize("dim", [2, 4])
def test_the_relu_loop_in_other_dimensions(dim):
    """As Python, since each dimension is compiled anew."""
    rng = np.random.default_rng(0)
    weights, readout, points = (rng.normal(size=shape) for shape in ((1, 7, dim), (1, 7), (50, dim)))
    with patch.multiple(_relu, _relu=_relu._relu.py_func, prefer_wide_vectors=lambda: None):
        found = _relu.relu_sums.py_func(weights, readout, points, tuple(range(1, dim)))
    assert found == pytest.approx(readout @ np.maximum(weights[0] @ points.T, 0), abs=1e-13)


def test_evaluate_holds_no_width_by_points_array():
    weights, readout = sn.Network("relu", 3, 5000).sample_weights(rng=0)
    points, sigma = uniform_points(3, 5000, np.random.default_rng(0)), sn.Activation(np.floor)
    tracemalloc.start()
    sn.evaluate(sigma, weights, readout, points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 5000 * 5000 / 20


def test_one_seed_gives_one_result_at_any_thread_count(at_each_thread_count):
    network, points = sn.Network("tanh", 12, 700), uniform_points(12, 300, np.random.default_rng(0))
    one, many = at_each_thread_count(
        lambda: [draw(points, 30, rng=5) for draw in (network.sample, network.sample_limit)]
    )
    assert np.array_equal(one, many)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sn.Network("relu", 1, 4), "dim must be at least 2"),
        (lambda: sn.Network("relu", 3, 0), "width must be at least 1"),
        (lambda: sn.Network("relu", 3, 2.5), "whole number"),
        (lambda: sn.Network("relu", 3, 4, "gausian"), "did you mean 'gaussian'"),
        (lambda: sn.Network("relu", 3, 4).kernel([[1, 1, 0]]), "row 0 has norm"),
        (lambda: sn.Network("relu", 3, 4).sample([[np.nan, 1, 0]]), "NaN"),
        (lambda: sn.Network("relu", 3, 4).sample([[1, 0]]), "3 columns"),
        (lambda: sn.Network("relu", 3, 4).sample(POINTS, 10**12), "memory limit"),
        (lambda: sn.Network("relu", 3, 10**9).sample(POINTS), "memory limit"),
        (lambda: sn.evaluate("relu", np.ones((1, 2, 3)), np.ones((1, 3)), POINTS), "readout of shape"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
