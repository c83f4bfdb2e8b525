"""Each method for WF_2 against a true distance within a factor 2, or its theorem evaluated apart from the library."""

import math

import numpy as np
import pytest
from known_distances import known_distances
from scipy import integrate, stats

import spherenets as sn
from spherenets.distances.metrics import WF_2
from spherenets.distances.public import on_sphere

LINEAR, DEEP_LINEAR = "wf2 ('t', 3, 4, 'gaussian')", "deep wf2, linear"
SQUARE_ON_THE_CIRCLE, ONE_SQUARE = "wf2 ('t^2', 2, 8)", "wf2 of one square in R^12"
ODD = np.arange(1, 40, 2)
SIGN_VARIANCES = 8 / (np.pi * ODD) ** 2  # of the odd degrees of sign on the circle, from its Fourier series

both_arithmetics = pytest.mark.parametrize("proved", [False, True], ids=["computed", "proved"])


def two_layers(*network):
    return on_sphere(sn.Network(*network))


def linear(kind, dim, width):
    """The same function z . x |a| / k^(1/2), as either kind of network."""
    if kind is sn.Network:
        return two_layers("t", dim, width, "gaussian")
    return on_sphere(sn.DeepNetwork("t", [width], 1, 0, first_layer="unscaled"), dim)


@pytest.mark.parametrize(
    ("side", "name", "case", "effort"),
    [
        ("lower", "one-point projection", LINEAR, 0),
        ("lower", "filters + band projections + capacity + lattice", LINEAR, 0),
        ("upper", "local velocities", LINEAR, 0),
        ("lower", "lattice", "wf2 ('2', 3, 9)", 0),
        ("upper", "posterior flow", SQUARE_ON_THE_CIRCLE, 0.1),
        ("lower", "witness", SQUARE_ON_THE_CIRCLE, 0.1),
        ("lower", "spectra + band projections + capacity + lattice", ONE_SQUARE, 0.02),
        ("upper", "spectra", ONE_SQUARE, 0.02),
        ("upper", "mixture flow", LINEAR, 0.02),
        ("lower", "witness", LINEAR, 0.02),
        ("lower", "norm witnesses", LINEAR, 0.02),
        ("lower", "second moments", "deep wf2, t^2", 0),
        ("upper", "independent draws", "deep wf2, t^2", 0),
        ("upper", "mixture flow", DEEP_LINEAR, 0.02),
        ("lower", "witness", DEEP_LINEAR, 0.02),
        ("lower", "marginal witnesses", DEEP_LINEAR, 0.02),
        ("lower", "norm witnesses", DEEP_LINEAR, 0.02),
    ],
)
def test_near_a_known_distance(side, name, case, effort, assert_within_twice):
    assert_within_twice(side, name, known_distances()[case], effort=effort)


def test_no_witness_is_zero(bound_by):
    assert bound_by(WF_2, "lower", "no witness", linear(sn.DeepNetwork, 3, 16)) == 0


@both_arithmetics
def test_independent_draws_cost_twice_the_mean_square(proved, bound_by):
    found = bound_by(WF_2, "upper", "independent draws", two_layers("tanh", 3, 16), proved=proved)
    assert found == pytest.approx(math.sqrt(2 * stats.norm.expect(lambda t: math.tanh(t) ** 2)))


@both_arithmetics
def test_the_stein_kernel_of_a_linear_network(proved, bound_by):
    """The kernel is w w^T / n, whose entries' variances add to (n + 1) / n, and each v is 1 / n. So A = n + 1."""
    found = bound_by(WF_2, "upper", "Stein kernel", linear(sn.Network, 5, 100), proved=proved)
    assert found == pytest.approx(math.sqrt(6 / 100))


def test_the_second_order_bound_of_a_linear_network(bound_by):
    """T_IJH = (delta_IH w_J + delta_JH w_I) / (2 n^(3/2)), so B = 2 n^2 E |T|^2 = n + 1, which is A too."""
    dim, width = 5, 1000
    problem, root = linear(sn.Network, dim, width), math.sqrt(dim + 1)
    proved = bound_by(WF_2, "upper", "second-order Stein", problem, proved=True)
    assert proved == pytest.approx(root * math.asinh(math.sqrt(width)) / width)
    integral = integrate.quad(lambda x: math.cos(x) / math.hypot(1, math.sqrt(width) * math.tan(x)), 0, math.pi / 2)[0]
    # The computed bound chooses other fields, which are about as good.
    found = bound_by(WF_2, "upper", "second-order Stein", problem)
    assert found == pytest.approx(root * integral / math.sqrt(width), rel=0.05)


@pytest.mark.parametrize(
    ("name", "proved", "fourth_moments"),
    [
        ("angular Stein kernel", False, np.multiply.outer),
        ("angular Stein kernel", True, np.multiply.outer),
        ("angular Stein kernel, bounded", True, np.minimum.outer),
    ],
    ids=["computed", "proved", "bounded"],
)
def test_the_angular_kernel_of_sign_on_the_circle(name, proved, fourth_moments, bound_by):
    width, v = 64, SIGN_VARIANCES / 2
    factors = (np.add.outer(ODD**2, ODD**2) / (2 * np.outer(ODD, ODD))) ** 2
    blocks = factors * fourth_moments(SIGN_VARIANCES, SIGN_VARIANCES) - np.diag(2 * v**2)
    costs = 2 * blocks / np.add.outer(v, v) / width
    least = min(costs[:kept, :kept].sum() + 2 * (1 - SIGN_VARIANCES[:kept].sum()) for kept in range(len(ODD)))
    found = bound_by(WF_2, "upper", name, two_layers("sign", 2, width), proved=proved)
    # The bounded form only encloses the variances, from a Hermite series that converges slowly.
    assert 1 - 1e-9 < found / math.sqrt(least) < (1.2 if "bounded" in name else 1 + 1e-4)


def test_the_angular_kernel_with_uniform_readouts(bound_by):
    """For t, E C_1^4 = (n + 2) / n and v = 1 / n. With E a^4 = 9 / 5, A = (9 / 5) (n + 2) / (n - 1) - 1."""
    found = bound_by(WF_2, "upper", "angular Stein kernel", two_layers("t", 4, 100, "uniform"))
    assert found == pytest.approx(math.sqrt((9 / 5 * 6 / 3 - 1) / 100))


@both_arithmetics
def test_truncation_keeps_the_linear_part_of_one_sign(proved, bound_by):
    """That part is Gaussian, and leaves the variance 1 - 2 / pi in each of the two functions."""
    found = bound_by(WF_2, "upper", "Hermite truncation", two_layers("sign", 3, 1), proved=proved)
    assert found == pytest.approx(math.sqrt(2 * (1 - 2 / math.pi)), rel=1e-4)


@pytest.mark.parametrize(
    ("side", "name", "network", "ratio"),
    [
        ("lower", "capacity", ("t^2", 10**4, 4), 0.99),
        ("lower", "fourth moment", ("t^2", 3, 4096), 0.63),
        ("lower", "filters", ("relu", 3, 2**20), 0.48),
        ("upper", "second-order Stein, by moments", ("tanh", 3, 2**20), 11.8),
        ("upper", "local velocities", ("relu", 3, 2**20), 254),
    ],
)
def test_a_proved_side_keeps_its_distance_from_the_computed_one(side, name, network, ratio, bound_by):
    """The two share no arithmetic. tests/exact checks the steps of each proof, and this their assembly."""
    computed = getattr(sn.wf2(sn.Network(*network), effort=0), side)
    assert bound_by(WF_2, side, name, two_layers(*network), proved=True) / computed == pytest.approx(ratio, rel=0.1)


def test_poincare_against_the_fourier_series_of_two_relu_layers(bound_by):
    """With weight variance 2 and no bias, each kernel has 2 on its diagonal, and errors pass on with the factor 1."""
    widths, correlations, below, total = [4000, 9000], np.cos(np.arange(4096) * 2 * np.pi / 4096), 1.0, 0.0
    for width in widths:
        angles = np.arccos(correlations.clip(-1, 1))
        correlations = (np.sin(angles) + (np.pi - angles) * np.cos(angles)) / np.pi
        eigenvalues = np.sort(np.fft.fft(2 * correlations).real.clip(min=0) / 4096)[::-1]
        kept = np.arange(1, 4097)
        moments = np.cumsum(np.sqrt(eigenvalues)) ** 2 + 4 * 2 * below * kept
        total += math.sqrt(np.min(moments / width + 2 * (2 - np.cumsum(eigenvalues))))
        below = eigenvalues[0]
    problem = on_sphere(sn.DeepNetwork("relu", widths, 2, 0, first_layer="unscaled"), 2)
    assert 1 < bound_by(WF_2, "upper", "Poincare", problem) / total < 1.01


@pytest.mark.parametrize("kind", [sn.Network, sn.DeepNetwork])
def test_bures_against_the_singular_values_of_the_weights(kind, bound_by):
    """C = W^T W / (n k) and K = I / n. The bound exceeds the mean by its margin, and by what rare networks cost."""
    singular = np.linalg.svdvals(np.random.default_rng(0).standard_normal((20_000, 25, 2))) / 5
    assert 1 < bound_by(WF_2, "upper", "Bures", linear(kind, 2, 25), 0.1) / np.mean((singular - 1) ** 2) ** 0.5 < 1.3


@pytest.mark.parametrize("kind", [sn.Network, sn.DeepNetwork])
def test_the_entropy_bound_against_its_leading_order(kind, bound_by):
    """chi^2_t is about n (n + 2) e^(-8 n t) / (2 k^2), and the length is the integral of the root of its rate."""
    dim, width = 4, 100
    assert (
        1 < bound_by(WF_2, "upper", "entropy", linear(kind, dim, width), 0.3) / ((dim + 2) ** 0.5 / (2 * width)) < 1.8
    )
