"""Weights on a sphere, a bias, and uniform readouts."""

import numpy as np
import pytest

import spherenets as sn
from spherenets.networks.two_layer.harmonics.features import features
from spherenets.sphere.points import uniform_points

OTHERS = [{"weights": "sphere"}, {"bias_var": 0.5}, {"weights": "sphere", "bias_var": 0.5}]
POINTS = uniform_points(3, 4, np.random.default_rng(0))


@pytest.mark.parametrize("activation", ["relu", "tanh", "t^2 - t"])
@pytest.mark.parametrize("options", OTHERS, ids=str)
def test_the_kernel_is_the_samples_covariance_and_the_spectrums_sum(activation, options):
    network = sn.Network(activation, 3, 50, "uniform", **options)
    values, kernel = network.sample(POINTS, 8000, rng=0), network.kernel(POINTS)
    products = values[:, :, None] * values[:, None]
    assert (np.abs(products.mean(axis=0) - kernel) < 4.5 * products.std(axis=0) / 8000**0.5).all()
    series = np.polynomial.legendre.legval(POINTS @ POINTS.T, network.spectrum(24) * np.arange(1, 50, 2))
    np.testing.assert_allclose(series, kernel, atol=1e-4)


def test_a_closed_form_on_the_sphere():
    """E (w . x)^2 (w . y)^2 = (1 + 2 rho^2) n / (n + 2)."""
    rho, network = POINTS @ POINTS.T, sn.Network("t^2", 3, 1, weights="sphere", bias_var=2)
    np.testing.assert_allclose(network.kernel(POINTS), 0.6 * (1 + 2 * rho**2) + 8 * rho + 4 + 12, rtol=1e-12)


def test_embeddings_take_the_bias():
    weights, readout, bias = sn.Network("t^3 - t", 3, 5, bias_var=0.5).sample_weights(2, rng=0)
    direct = np.einsum("sk,skm->sm", readout, (t := weights @ POINTS.T + bias[..., None]) ** 3 - t) / 5**0.5
    np.testing.assert_allclose(sn.evaluate("t^3 - t", weights, readout, POINTS, bias), direct)
    for embed, degree in ((sn.embed_powers, ()), (sn.embed_hermite, (3,)), (sn.embed_harmonics, ())):
        np.testing.assert_allclose(embed("t^3 - t", weights, readout, *degree, bias=bias)(POINTS), direct, atol=1e-9)
    smooth = sn.embed_harmonics("sin", weights, readout, 24, bias=bias)(POINTS)
    np.testing.assert_allclose(smooth, sn.evaluate("sin", weights, readout, POINTS, bias), atol=1e-9)


@pytest.mark.parametrize("options", OTHERS, ids=str)
def test_the_table_of_features_is_within_its_error(options):
    network = sn.Network("relu", 3, 1, **options)
    kept, normals = features(network.neuron, 3, 2), np.random.default_rng(0).standard_normal((4, 500))
    weights, bias = network.neuron.weights.from_normals(normals[:3].T), normals[3] * network.bias_var**0.5
    exact = sn.embed_harmonics("relu", weights[:, None], np.ones((500, 1)), 2, bias=bias[:, None]).coefficients
    gaps = kept(normals[: kept.inputs]).T * kept.variances**0.5 - exact
    assert np.sqrt(np.mean(np.sum(gaps**2, axis=1))) < kept.error < 5e-4


@pytest.mark.parametrize("readout", ["signs", "gaussian", "uniform"])
@pytest.mark.parametrize("options", OTHERS, ids=str)
def test_a_coupling_that_is_drawn_lies_above_the_lower_side(readout, options):
    network = sn.Network("relu", 3, 4, readout, **options)
    bracket, pairs = sn.wf2(network, effort=0), sn.twins(network, sn.Grid.gauss(3, 8), 100, rng=0)
    assert 0.04 < bracket.lower < pairs.distance
    values = sn.evaluate("relu", pairs.weights, pairs.readout, sn.Grid.gauss(3, 8).points, pairs.bias)
    np.testing.assert_allclose(values, pairs.networks, atol=1e-12)


@pytest.mark.parametrize(("activation", "options"), [("relu", OTHERS[0]), ("t^2", OTHERS[1]), ("t^3", OTHERS[2])])
def test_the_sup_norm_falls_with_the_width(activation, options):
    narrow, wide = (sn.wf_inf(sn.Network(activation, 3, width, **options)) for width in (16, 10**6))
    assert wide.lower > 0 and wide.upper < narrow.upper / 20


def test_only_gaussian_weights_make_a_linear_network_gaussian():
    assert sn.wf2(sn.Network("t", 3, 4, bias_var=2)).upper == 0
    assert sn.wf2(sn.Network("t", 3, 4, weights="sphere")).lower > 0.005


def test_what_is_proved_refuses_other_laws():
    for network in (sn.Network("t^2", 3, 4, "uniform"), sn.Network("t^2", 3, 4, bias_var=1)):
        with pytest.raises(ValueError, match="proved bounds need"):
            sn.exact.proved_upper(network)
    with pytest.raises(ValueError, match="for exact results"):
        sn.exact.stein_constant("t^2", 3, "uniform")


def test_klukowskis_rate_is_for_his_own_weights(command):
    found = command.json("rates", "relu", "--weights", "sphere", "--widths", "16,64")
    assert [rate["caveat"] for rate in found["published"]] == ["", "for Gaussian weights"]
    assert found["weights"] == "sphere"


@pytest.mark.usefixtures("reports_without_pdfs")
def test_plans_take_the_new_laws_and_keep_the_old_keys(tmp_path):
    plan = {"activations": "t^2", "dims": 3, "widths": 4}
    sn.run_study(plan, tmp_path)
    deep = {"points": [[1, 2]], "effort": 0, "depths": 1}
    more = {"weights": ["gaussian", "sphere"], "deep": [deep | {"init": "glorot"}, deep | {"weight_var": [1, 2]}]}
    found = sn.run_study(plan | more, tmp_path)
    assert found.computed == 3 and sn.load_study(tmp_path).rows == found.rows
    assert found.rows[1]["upper"] == sn.wf2(sn.Network("t^2", 3, 4, weights="sphere")).upper
    assert found.rows[2]["scale"] == sn.w2(sn.DeepNetwork("t^2", [4], init="glorot"), [[1, 2]], effort=0).scale


@pytest.mark.parametrize("activation", ["relu(t-3)", "t + 1e30*relu(t-3)"])
@pytest.mark.parametrize("bias_var", [0.0095, 0.005])
def test_a_neuron_that_only_remote_biases_switch_on_is_refused(activation, bias_var):
    """On the circle |w.x| <= 2^(1/2), so the kink needs a bias of 16 deviations or more."""
    with pytest.raises(ValueError, match="quadrature does not resolve"):
        sn.wf2(sn.Network(activation, 2, 10, weights="sphere", bias_var=bias_var), effort=0)
