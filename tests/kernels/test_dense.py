"""The two kernels of fully connected networks, between any two sets of rows."""

import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import spherenets as sn
from spherenets._support.threads import one_thread
from spherenets.kernels import blockwise

CASES = json.loads(Path(__file__).with_name("architectures.json").read_text())["cases"]
X = np.random.default_rng(0).standard_normal((23, 50))
UNIT = X[:6, :4] / np.linalg.norm(X[:6, :4], axis=1, keepdims=True)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(blockwise, "_TILE", 16)
    monkeypatch.setattr(blockwise, "_PANEL", 150)


@pytest.mark.parametrize("case", CASES[:3], ids=lambda case: case["name"])
def test_the_values_of_neural_tangents(case):
    layers = case["architecture"][::2]
    network = sn.DeepNetwork(
        case["architecture"][1]["type"], [layer["out_features"] for layer in layers[:-1]],
        [layer["W_std"] ** 2 for layer in layers], [(layer["b_std"] or 0) ** 2 for layer in layers],
        parametrisation=case["parameterization"],
    )  # fmt: skip
    np.testing.assert_allclose(network.kernel(case["inputs"]), case["nngp"], rtol=1e-12)
    np.testing.assert_allclose(network.tangent_kernel(case["inputs"]), case["ntk"], rtol=1e-8)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_tiles_and_panels_make_up_the_whole(activation, small_tiles):
    network, seen = sn.DeepNetwork(activation, [8, 8, 8]), []
    np.testing.assert_allclose(network.kernel(X), network.limit(X).covariance, rtol=1e-12)
    for kernel in (network.kernel, network.tangent_kernel):
        whole = kernel(X, progress=lambda done, total: seen.append((done, total)))
        assert seen[-1] == (21, 21)
        np.testing.assert_allclose(kernel(X[:14], X[5:]), whole[:14, 5:], rtol=1e-12)
        assert np.array_equal(whole, whole.T) and np.array_equal(kernel(X, X.copy()), whole)
        with one_thread():
            assert np.array_equal(kernel(X), whole)


def test_parallel_rows_keep_every_digit_of_the_tangent_kernel():
    network = sn.DeepNetwork("relu", [8] * 30, 2, 0, parametrisation="ntk")
    expected = 31 * 2 * np.mean(X**2, axis=1)  # each layer adds the variance, which stays as it is
    np.testing.assert_allclose(np.diag(network.tangent_kernel(X, 0.3 * X)), 0.3 * expected, rtol=1e-13)


def test_memory_stays_below_twice_the_result():
    network, points = sn.DeepNetwork("relu", [8] * 5), np.random.default_rng(1).standard_normal((2000, 3))
    network.tangent_kernel(X)
    tracemalloc.start()
    with one_thread():
        size = network.tangent_kernel(points).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * size


@pytest.mark.parametrize(
    ("activation", "options"),
    [("tanh", {"bias_var": 0.5}), ("relu", {"weights": "sphere"}), ("tanh", {"weights": "sphere"})],
)
def test_a_two_layer_tangent_kernel_is_the_product_of_gradients(activation, options):
    network = sn.Network(activation, 4, width := 50_000, **options)
    weights, _, *bias = network.sample_weights(rng=0)
    z = UNIT @ weights[0].T + sum(bias)
    values, slopes = (np.tanh(z), np.cosh(z) ** -2) if activation == "tanh" else (np.maximum(z, 0), z > 0)
    terms = values[:, None] * values + (UNIT @ UNIT.T + network.bias_var)[..., None] * slopes[:, None] * slopes
    assert np.all(np.abs(network.tangent_kernel(UNIT) - terms.mean(axis=2)) < 4.5 * terms.std(axis=2) / width**0.5)
    np.testing.assert_allclose(network.kernel(UNIT[:2], UNIT), network.kernel(UNIT)[:2], rtol=1e-12)


@pytest.mark.parametrize("parametrisation", ["standard", "ntk"])
def test_both_classes_agree_on_one_network(parametrisation):
    shallow = sn.Network("erf", 4, 7, bias_var=0.3, parametrisation=parametrisation)
    deep = sn.DeepNetwork("erf", [7], 1, [0.3, 0], first_layer="unscaled", parametrisation=parametrisation)
    np.testing.assert_allclose(shallow.tangent_kernel(UNIT), deep.tangent_kernel(UNIT), rtol=1e-12)


def test_a_feature_network_has_a_cross_block():
    network = sn.FeatureNetwork(lambda points, rng: None, lambda points: np.asarray(points) @ np.asarray(points).T)
    for points in (UNIT[:2], UNIT[:2].tolist()):
        np.testing.assert_allclose(network.kernel(points, UNIT), UNIT[:2] @ UNIT.T, rtol=1e-12)
    with pytest.raises(ValueError, match=r"shape \(4,\) in points, and \(50,\) in others"):
        network.kernel(UNIT, X)


def test_the_parametrisation_is_recorded_only_if_it_is_not_the_usual_one():
    for network in (sn.DeepNetwork("relu", [4]), sn.Network("relu", 3, 4)):
        assert "parametrisation" not in network.settings
        old = pickle.loads(pickle.dumps(network))
        del vars(old)["parametrisation"]  # as an earlier release stored it
        assert old == network
    assert sn.DeepNetwork("relu", [4], parametrisation="ntk").at_width(8).settings["parametrisation"] == "ntk"


def test_a_bar_shows_only_if_it_is_asked_for_or_watched(capsys):
    network = sn.DeepNetwork("relu", [4])
    network.kernel(X)
    assert capsys.readouterr().err == ""
    network.kernel(X, progress=True)
    assert "kernel: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sn.DeepNetwork("sign", [4]).tangent_kernel(X), "a jump at t = 0, so the network has no tangent"),
        (lambda: sn.Network("step", 4, 4).tangent_kernel(UNIT), "a jump at t = 0"),
        (lambda: sn.DeepNetwork("relu", [4]).kernel(X, UNIT), "points has 50 columns, and others has 4"),
        (lambda: sn.DeepNetwork("relu", [4]).kernel(X, progress="yes"), "progress must be"),
        (lambda: sn.DeepNetwork("relu", [4]).kernel(1e200 * X), "overflows"),
        (lambda: sn.DeepNetwork("relu", [4], parametrisation="mup"), "unknown parametrisation"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
