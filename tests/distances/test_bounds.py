"""Each deterministic bound against something independent of it."""

import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import spherenets as sn
from spherenets.distances.l2 import angular
from spherenets.distances.l2.asymptote import asymptote_constant
from spherenets.distances.l2.capacity import capacity_shares, expected_supremum
from spherenets.distances.l2.lattice import sign_sum_gap
from spherenets.distances.l2.projection import band_gaps, one_point
from spherenets.distances.l2.stein import stein_terms
from spherenets.distances.shares import Share, best_disjoint
from spherenets.networks.laws import GAUSSIAN, READOUTS
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.neuron import Neuron


@pytest.mark.parametrize(
    ("text", "dim", "readout", "expected"),
    [
        *(("t^2", n, "signs", (n * n + 5 * n + 14) / (n + 4)) for n in (2, 3, 784)),
        ("t^3", 3, "signs", 39152 / 371),
        ("t^4", 3, "signs", 15387176 / 4825),
        ("t", 3, "gaussian", 4),
        ("t^2", 3, "gaussian", 1488 / 29),
    ],
)
def test_stein_constants_from_above(text, dim, readout, expected):
    assert (
        expected
        <= stein_terms(Neuron(sn.Activation(text), READOUTS[readout]), dim).constants()[-1]
        <= expected * (1 + 1e-10)
    )


def test_stein_constant_through_the_numerical_stein_equation():
    assert stein_terms(Neuron(sn.Activation(lambda t: t**3)), 3).constants()[-1] == pytest.approx(39152 / 371, rel=1e-8)


def test_lattice_term():
    assert [k * sign_sum_gap(k) for k in (1, 4, 256)] == pytest.approx([0.404231, 0.367868, 0.333606], rel=2e-6)
    for width in (2**14 + 1, 2**14 + 2, 10**9):
        assert 1 / 3 < width * sign_sum_gap(width) < 1 / 3 + 2e-5
    assert sign_sum_gap(10**12) == 83 / 16 / 10**12


@pytest.mark.parametrize(("text", "expected"), [("relu", 8.4213e-4), ("t^2", 5.9117e-3), ("tanh", 3.4434e-4)])
def test_one_point_distances(text, expected):
    assert one_point(sn.Network(text, 3, 256)).w2 == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("text", ["t^2", "tanh", "t^3"])
def test_one_neuron_against_its_quantiles(text):
    sigma = sn.Activation(text)  # |a sigma(Z)| is increasing in |Z|, so the two are coupled by Z itself

    def mean_gap(power):
        gap = lambda z: abs(sigma(z) - math.sqrt(sigma.second_moment) * z) ** power  # noqa: E731
        return integrate.quad(lambda z: 2 * gap(z) * stats.norm.pdf(z), 0, 12, limit=200)[0] ** (1 / power)

    gaps = one_point(sn.Network(text, 3, 1))
    assert 0.94 * mean_gap(2) <= gaps.w2 <= mean_gap(2)
    assert 0.94 * mean_gap(1) <= gaps.w1 <= mean_gap(1)


def test_a_band_against_a_simulation_of_its_filter():
    rng = np.random.default_rng(0)
    w = rng.standard_normal((400_000, 2, 3))
    degree_two = w[..., 0] ** 2 - np.sum(w**2, axis=-1) / 3
    values = np.abs(np.sum(rng.choice([-1, 1], degree_two.shape) * degree_two, axis=1)).reshape(20, -1) / math.sqrt(2)
    normal = math.sqrt(4 / 3) * special.ndtri(0.5 + (np.arange(20_000) + 0.5) / 40_000)
    estimates = np.sqrt(np.mean((np.sort(values) - normal) ** 2, axis=1))
    found = band_gaps(sn.Network("t^2", 3, 2))[2, 2].w2
    assert 0.95 * estimates.mean() <= found <= estimates.mean() + 4 * stats.sem(estimates)


def test_the_expected_supremum_covers_a_linear_field_and_an_eigenvalue():
    assert stats.chi(50).mean() <= expected_supremum(1.0, 50) <= stats.chi(50).mean() + 1.3
    matrices = np.random.default_rng(0).standard_normal((20, 200, 200))
    suprema = np.abs(np.linalg.eigvalsh(matrices + matrices.transpose(0, 2, 1))).max(axis=1) / 2
    assert suprema.mean() <= expected_supremum(2.0, 200) <= 1.1 * suprema.mean()


def test_capacity_against_the_best_low_rank_approximation():
    """The network of t^2 is a matrix of rank k, so the Gaussian matrix's other eigenvalues are lost."""
    dim, width = 400, 2
    share = next(s for s in capacity_shares(sn.Network("t^2", dim, width)) if (s.first, s.last) == (2, 2))
    matrix = np.random.default_rng(0).standard_normal((dim, dim))
    squares = np.sort(np.linalg.eigvalsh(matrix + matrix.T) ** 2)
    variance = 2 * (dim - 1) / dim
    best = 2 * variance * (1 - math.sqrt(squares[-width:].sum() / squares.sum()))
    assert 0.97 * best <= share.square <= best


def test_disjoint_shares_are_chosen_for_their_sum():
    shares = [Share(0, 4, 3.0, "a"), Share(0, 1, 2.0, "b"), Share(1, 2, 2.5, "c"), Share(2, 4, 2.0, "d")]
    assert [share.method for share in best_disjoint(shares)] == ["b", "d"]


def test_asymptotes():
    assert asymptote_constant(Neuron(sn.Activation("t"), GAUSSIAN), 7) == pytest.approx(math.sqrt(9 / 8))
    assert asymptote_constant(Neuron(sn.Activation("t^2")), 2) == pytest.approx(float(mpmath.sqrt(51) / 4))
    assert sn.wf2(sn.Network("t^2", 3, 1000)).asymptote == pytest.approx(2.105964e-3, rel=1e-6)
    assert sn.wf2(sn.Network("relu", 3, 1000)).asymptote is None


def test_the_angular_kernel_against_its_definition():
    """For sign on the circle, degree 1 is c (cos u, sin u) with c^2 = 8 / pi^2, and its kernel is c^2 e e^T."""
    u = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    tangents = np.array([-np.sin(u), np.cos(u)])
    kernels = 8 / np.pi**2 * (tangents[:, None] * tangents - np.eye(2)[..., None] / 2)
    expected = np.sum(np.mean(kernels**2, axis=-1)) / (4 / np.pi**2)
    neuron = Neuron(sn.Activation("sign"))
    assert angular.angular_terms(neuron, spectrum_of(neuron, 2)).constants()[1] == pytest.approx(expected)
