import numpy as np
import pytest
from quadratures import LAWS, sum_distance
from scipy import integrate, special, stats

import spherenets as sn
from spherenets.distances.method import Problem
from spherenets.distances.points.blurred import blurred_gap, plain_gap
from spherenets.distances.points.limit import variance_bounds
from spherenets.networks.domains import Points
from spherenets.networks.laws import layer_law
from spherenets.networks.tails import ORDERS

SMOOTH = [name for name in LAWS if name != "signs"]
POINTS = np.array([[1.0, 0.0], [0.5, 1.0]])


@pytest.mark.parametrize("name", SMOOTH)
def test_draws_quantiles_and_characteristic_function(name):
    ours, theirs, z = layer_law(name), LAWS[name], np.linspace(-5, 5, 11)
    assert stats.kstest(ours.draw(np.random.default_rng(0), 50_000), theirs.cdf).pvalue > 1e-4
    np.testing.assert_allclose(ours.from_normals(z), theirs.ppf(special.ndtr(z)), atol=1e-7)
    for t in (0.0, 1e-3, 0.7, 4.0):
        truth = 2 * integrate.quad(theirs.pdf, 0, min(theirs.support()[1], 200), weight="cos", wvar=t)[0]
        assert ours.characteristic(np.array(t)) == pytest.approx(truth, abs=1e-8)


@pytest.mark.parametrize("name", SMOOTH)
def test_stein_kernels_by_their_definition(name):
    x = np.linspace(min(LAWS[name].support()[1], 400 if "student" in name else 40), 0, 400_001)
    density = LAWS[name].pdf(x * (1 - 1e-12))
    first = -integrate.cumulative_trapezoid(x * density, x, initial=0) / density - 1
    second = -integrate.cumulative_trapezoid(first * density, x, initial=0) / density
    truth = [-2 * integrate.trapezoid(kernel**2 * density, x) for kernel in (first, second)]
    assert list(layer_law(name).stein) == pytest.approx(truth, rel=1e-3)


@pytest.mark.parametrize("name", LAWS)
def test_no_moment_exceeds_that_of_its_scale_mixture(name):
    law, orders = layer_law(name), ORDERS if layer_law(name).is_light else ORDERS[:3]
    sizes, masses = law.sizes(16)
    claimed = np.exp(law.log_scale_moments(orders)) * special.factorial2(2 * orders - 1)
    assert (masses @ sizes[:, None] ** (2 * orders) <= claimed * (1 + 1e-9)).all()


@pytest.mark.parametrize("name", LAWS)
def test_the_distance_of_a_blurred_law(name):
    assert plain_gap(layer_law(name)) == pytest.approx(sum_distance(LAWS[name]), rel=0.02)
    low, high = blurred_gap(layer_law(name), 0.25)
    assert low <= high == pytest.approx(low, rel=1e-4)
    assert low == pytest.approx(sum_distance(LAWS[name], stats.norm(scale=0.5)), rel=0.02)


@pytest.mark.parametrize("name", ["uniform", "laplace", "student(9)"])
def test_moment_bounds_hold_under_other_laws(name):
    network = sn.DeepNetwork("relu", [3, 3], weights=name, biases=name)
    norms = variance_bounds(Problem(network, Points(POINTS))).norms[-1]
    squares = network.sample(POINTS, 200_000, rng=0) ** 2
    assert (np.abs(squares.mean(axis=0) - norms[0]) < 4 * squares.std(axis=0) / 447 + 0.01 * norms[0]).all()
    assert (np.mean(squares**2, axis=0) < 3 * norms[1] ** 2).all()


def test_each_layer_has_its_own_variances():
    linear = sn.DeepNetwork("t", [4, 4], [2, 3, 5], [0.1, 0, 0.7], weights=["signs", "gaussian", "uniform"])
    kernel = 15 * (POINTS @ POINTS.T + 0.1) + 0.7
    np.testing.assert_allclose(linear.kernel(POINTS), kernel)
    for sample in (linear.sample, linear.sample_with_weights):
        values = sample(POINTS, 4000, rng=0)
        products = values[:, :, None] * values[:, None]
        assert (np.abs(products.mean(axis=0) - kernel) < 4 * products.std(axis=0) / 4000**0.5).all()


@pytest.mark.parametrize(
    ("init", "weights", "biases"),
    [("pytorch", (1 / 6, 1 / 24), (1 / 6, 1 / 24)), ("he", (1, 1 / 4), (0, 0)), ("glorot", (1 / 5, 2 / 9), (0, 0)),
     ("lecun", (1 / 2, 1 / 8), (0, 0))],
)  # fmt: skip
def test_named_initialisations(init, weights, biases):
    truth = 8 * weights[1] * (weights[0] * POINTS @ POINTS.T + biases[0]) + biases[1]
    np.testing.assert_allclose(sn.DeepNetwork("t", [8], init=init).kernel(POINTS), truth)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": "unifrom"}, "did you mean 'uniform'"),
        ({"biases": "student(2)"}, "more than 2 degrees"),
        ({"weights": "student"}, "as in 'student"),
        ({"weights": ["uniform"] * 2}, "2 entries.* 3 layers"),
        ({"weight_var": [1, 0, 1]}, "must be positive"),
        ({"bias_var": [1, -1, 1]}, "bias_var must be at least 0"),
        ({"init": "keras"}, "unknown init"),
        ({"input_dim": 3}, "3 inputs.* 2 columns"),
    ],
)
def test_bad_laws_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        sn.DeepNetwork("relu", [4, 4], **options).kernel(POINTS)


def test_what_needs_gaussian_layers_says_so():
    network = sn.DeepNetwork("relu", [8], init="pytorch")
    with pytest.raises(ValueError, match="Gaussian weights and biases"):
        sn.posterior(network, POINTS, [0, 1])
    assert "output layer is not Gaussian" in dict(sn.tv(network, POINTS, effort=0.01, rng=0).skipped)["chi-square"]
    heavy = sn.w2(sn.DeepNetwork("relu", [8], weights="student(3)"), POINTS, effort=0.01, rng=0)
    assert "student(3) has too few moments" in dict(heavy.skipped)["Bures"]
    assert heavy.upper == pytest.approx(2**0.5 * heavy.scale)
