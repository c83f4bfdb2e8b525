"""Each method for WF_inf against a true distance within a factor 2, or its theorem evaluated apart from the library."""

import math

import numpy as np
import pytest
from known_distances import known_distances
from numpy.polynomial import HermiteE, Polynomial
from scipy import integrate, optimize, spatial, special, stats

import spherenets as sn
from spherenets.distances.metrics import WF_INF
from spherenets.distances.public import on_sphere

CONSTANT, ONE_SQUARE = "wfinf ('2', 3, 9)", "wfinf of one square in R^12"

both_arithmetics = pytest.mark.parametrize("proved", [False, True], ids=["computed", "proved"])


def two_layers(*network):
    return on_sphere(sn.Network(*network))


@pytest.mark.parametrize(
    ("side", "name", "case"),
    [
        ("lower", "one-point projection", CONSTANT),
        ("lower", "filters + band projections + capacity + lattice", CONSTANT),
        ("lower", "lattice", CONSTANT),
        ("upper", "second-order Stein", "wfinf ('tanh', 100, 1)"),
        ("lower", "spectra", ONE_SQUARE),
        ("upper", "spectra", ONE_SQUARE),
        ("lower", "mean suprema", "wfinf ('t', 3, 2, 'gaussian')"),
    ],
)
def test_near_a_known_distance(side, name, case, assert_within_twice):
    assert_within_twice(side, name, known_distances()[case])


@both_arithmetics
def test_the_spike_of_one_square(proved, bound_by):
    """E sup |X| = n, and E sup |G| is about 2 n^(1/2). The distance is at most their sum."""
    assert 0.95 < bound_by(WF_INF, "lower", "spikes", two_layers("t^2", 10**4, 1), proved=proved) / (10**4 + 200) < 1


def test_flat_directions_against_the_eigenvalues_of_dense_matrices(bound_by):
    """The limit of t^2 - 1 is x^T A x for a GOE, and the network is constant off its k weights."""
    dim, width = 100, 10
    squares = np.random.default_rng(0).standard_normal((100, dim, dim))
    inner = np.linalg.eigvalsh((squares + squares.mT) / 2**0.5)[:, -width - 1]
    found = bound_by(WF_INF, "lower", "flat directions", two_layers("t^2", dim, width), 0.1)
    assert 0.9 * inner.mean() < found < inner.mean() + 4 * stats.sem(inner)


def test_independent_draws_of_relu_by_contraction(bound_by):
    """sigma(0) = 0, Lip = 1, E sigma^2 = 1 / 2 and kappa = 1, for which M = n^(1/2) + (2 log 2)^(1/2)."""
    expected = 2 * math.sqrt(5) + (math.sqrt(5) + math.sqrt(2 * math.log(2))) / math.sqrt(2)
    assert bound_by(WF_INF, "upper", "independent draws", two_layers("relu", 5, 16)) == pytest.approx(
        expected, rel=1e-4
    )


def test_independent_draws_of_a_step_by_its_variation(bound_by):
    """The variation is a unit mass at 1, and the bound is raised by a hundredth."""
    dim, width, radii = 3, 16, 16.0 ** -np.arange(30)
    nets = np.minimum(2 * dim * (1 + 2 / radii) ** (dim - 1), (1 + 2 / radii) ** dim)
    limit = np.sqrt(np.minimum(1, 16 * radii) * np.log(2 * nets) * math.exp(-1 / 2)).sum()
    own = math.sqrt(2 * math.log(2 * (width + 1) ** dim) * stats.chi.sf(1, dim))
    found = bound_by(WF_INF, "upper", "independent draws", two_layers("step(t - 1)", dim, width))
    assert found == pytest.approx(1.01 * (own + limit), rel=1e-3)


def test_the_proved_bounds_of_a_linear_network(bound_by):
    """There are n harmonics, and A = B = n + 1."""
    problem = two_layers("t", 3, 100, "gaussian")
    assert bound_by(WF_INF, "upper", "Stein kernel, weighted", problem, proved=True) == pytest.approx(0.12**0.5)
    found = bound_by(WF_INF, "upper", "second-order Stein", problem, proved=True)
    assert found == pytest.approx(12**0.5 * math.asinh(10) / 100)


def test_local_velocities_of_one_linear_neuron(bound_by):
    """The supremum of a linear function is its length, so the distance is W_1 between |a| chi_3 and chi_3."""
    rng = np.random.default_rng(0)
    radii = np.sqrt(rng.chisquare(3, (2, 10**5)))
    truth = np.mean(np.abs(np.sort(radii[0] * np.abs(rng.normal(size=10**5))) - np.sort(radii[1])))
    problem = two_layers("t", 3, 1, "gaussian")
    assert 1.01 < bound_by(WF_INF, "upper", "local velocities", problem) / truth < 1.5
    found = bound_by(WF_INF, "lower", "cosine", two_layers("t", 3, 10**6, "gaussian"), proved=True)
    assert found == pytest.approx(6 / 24 * 3**1.5 * math.exp(-1.5) / 10**6, rel=1e-3)


def test_the_second_order_bound_of_a_linear_network(bound_by):
    """There are n harmonics, and A = B = n + 1. The method chooses other fields, which are about as good."""
    dim, width = 5, 1000
    integral = integrate.quad(lambda x: math.cos(x) / math.hypot(1, math.sqrt(width) * math.tan(x)), 0, math.pi / 2)[0]
    found = bound_by(WF_INF, "upper", "second-order Stein", two_layers("t", dim, width, "gaussian"))
    assert found == pytest.approx(math.sqrt(dim * (dim + 1) / width) * integral, rel=0.05)


@pytest.mark.parametrize("readout", ["signs", "gaussian"])
def test_the_linear_part_of_relu(readout, bound_by):
    """s_0^2 = 1 / (2 pi) and s_1 = 1 / 2. The rest |t| / 2 has the slope 1 / 2, so Lambda^2 = kappa = 1 / 4."""
    dim, width, signs = 10, 40, readout == "signs"
    variance, e = 1 / 4 - 1 / (2 * math.pi), (1 + signs) * ((math.sqrt(dim) + math.sqrt(width)) ** 2 + 1) / width
    expected = math.sqrt(dim / 2) + math.sqrt(variance + (1 + e) / 4) + math.sqrt(1 / (2 * math.pi))
    expected += 0 if signs else math.sqrt(dim / width) / 2
    found = bound_by(WF_INF, "upper", "linear part + contraction", two_layers("relu", dim, width, readout))
    assert found == pytest.approx(expected, rel=1e-3)


def concentration_of_a_cube(dim, width, q):
    """For t^3 = He_3 + 3 He_1, which has s_0 = 0, R(0) = 15 and Psi' = t^2 + 2."""

    def size(polynomial):
        def norm(j):
            return (width * math.prod(range(1, 2 * j, 2))) ** (1 / (2 * j)) + math.sqrt(q * j + 1)

        return sum(abs(p) * (norm(j) ** j if j else math.sqrt(width)) for j, p in enumerate(polynomial.coef))

    def centred_size(polynomial):
        return math.pi / 2 * math.sqrt(q) * size(polynomial.deriv())

    def term(a, b):
        product = Polynomial([2, 0, 1]) * HermiteE.basis(a).convert(kind=Polynomial) / math.sqrt(math.factorial(a))
        return math.sqrt((b * (dim + q - 2)) ** b / math.factorial(b)) * size(product) if b else centred_size(product)

    independent = centred_size(Polynomial([0, 0, 0, 1])) / math.sqrt(width) + math.sqrt(15 * q)
    velocity = math.sqrt(q * sum((a + 1) * term(a, m - 1 - a) ** 2 for m in (1, 3) for a in range(m))) / width
    return math.comb(3 * q + dim, dim) ** (1 / (2 * q)) * min(independent, velocity)


@both_arithmetics
@pytest.mark.parametrize("width", [10, 10**6], ids=["by independent draws", "by the velocity"])
def test_concentration_of_a_cube(width, proved, bound_by):
    expected = min(concentration_of_a_cube(16, width, q) for q in (16, 8, 4, 2))
    found = bound_by(WF_INF, "upper", "concentration", two_layers("t^3", 16, width), proved=proved)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("width", "count"), [(50, 20_000), (1000, 2000)])
def test_the_gaussian_velocity_of_a_linear_network_on_the_circle(width, count, bound_by):
    """The velocity is a linear function. Its vector blends (W^T W / k - I) z with the second order, at sin(theta)."""
    rng = np.random.default_rng(0)
    w, z, a = (rng.standard_normal((count, *shape)) for shape in ((width, 2), (1, 2), (width, 1)))
    t, sines = w @ z.mT, (np.arange(count)[:, None] + 0.5) / count
    cubic = w * (t * t - np.sum(w * w, axis=2, keepdims=True)) - (2 * z * t + w * (z @ z.mT - 4)) / 3
    second = np.mean(np.sign(a) * stats.norm.sf(abs(a)) / stats.norm.pdf(a) * cubic, axis=1) / math.sqrt(width)
    tangents, point = np.tan(np.arcsin(sines)), 1.4 * 4 / width  # E r^6 / E r^4 = 6, over 3 / 2
    share = point / (point + tangents**2)
    expected = np.linalg.norm(share * np.mean(w * t - z, axis=1) + (1 - share) * second / tangents, axis=1).mean()
    found = bound_by(WF_INF, "upper", "Gaussian velocity", two_layers("t", 2, width, "gaussian"), 0.1)
    assert 1 < found / expected < 1.3


def test_the_flow_against_optimal_transport_in_the_plane(bound_by):
    """One neuron of t^2 + c on the circle has the mean +-(c + e) and the amplitude e, for an exponential e.

    The supremum of a quadratic is the size of its mean plus its amplitude, and the phases can be made to agree.
    """
    c, halves = 20, stats.laplace.ppf((np.arange(512) + 0.5) / 512)
    own = np.column_stack([halves + c * np.sign(halves), np.abs(halves)])
    u, v = stats.qmc.Sobol(2, rng=0).random(512).T
    limit = np.column_stack([math.hypot(1, c + 1) * special.ndtri(u), stats.rayleigh.ppf(v)])
    costs = spatial.distance.cdist(own, limit, "cityblock")
    truth = costs[optimize.linear_sum_assignment(costs)].mean()
    assert 1 < bound_by(WF_INF, "upper", "posterior flow", two_layers(f"t^2 + {c}", 2, 1), 0.05) / truth < 1.8
