import math
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from scipy import stats

import spherenets as sn
from spherenets.distances.l2.spectra import bounds, coupled, quantiles
from spherenets.distances.l2.spectra.draws import Independent
from spherenets.distances.levels import WIDENING
from spherenets.distances.metrics import WF_2
from spherenets.distances.public import on_sphere
from spherenets.distances.runner import run


def by_spectra(*network, effort=0.05, **options):
    alone = replace(WF_2, methods=(bounds.LOWER, bounds.UPPER))
    return run(alone, on_sphere(sn.Network(*network, **options)), effort=effort, rng=0)


def assert_same_law(first, second):
    """Column by column, and in the first column's product with the others."""
    for one, other in ((first, second), (first * first[:, :1], second * second[:, :1])):
        assert stats.ks_2samp(one.round(9), other.round(9)).pvalue.min() > 1e-4


@pytest.mark.parametrize(("dim", "width"), [(2, 1), (5, 3), (4, 7), (3, 40)])
def test_the_coupling_has_both_laws(dim, width):
    rng, count = np.random.default_rng(0), 12_000
    rows = coupled.Coupled(sn.Network("t^2", dim, width))._rows(count, rng)
    weights, signs = rng.standard_normal((count, dim, width)), rng.choice([-1, 1], (count, 1, width))
    direct = np.linalg.eigvalsh(weights * signs @ weights.swapaxes(1, 2)) / width**0.5
    assert_same_law(np.c_[rows.signs, rows.spectra], np.c_[signs.sum(axis=2) / width**0.5, direct])

    square = rng.standard_normal((count, dim, dim))
    goe = np.linalg.eigvalsh(square + square.swapaxes(1, 2)) / 2**0.5
    for turn in (None, coupled._rotations(square[0] - square[0].T)):
        assert_same_law(np.c_[rows.signs, coupled._limit(rows, turn)], np.c_[signs.sum(axis=2) / width**0.5, goe])
    scores = np.c_[rows.diagonal, rows.beside]
    for columns in (scores, (scores**2 - 1) / 2**0.5):
        assert np.abs(np.corrcoef(columns.T) - np.eye(2 * dim - 1)).max() < 4.5 / count**0.5


@pytest.mark.parametrize("freedom", [3.5, 1e4, 1.99e5, 2.01e5, 5e9])
def test_quantiles_keep_their_digits(freedom):
    z, half = np.array([-5.5, -0.3, 5.0]), mpmath.mpf(freedom) / 2
    squares = quantiles.chi_square(np.array(freedom), z)
    np.testing.assert_allclose(quantiles.score(np.array(freedom), squares), z, atol=1e-8)
    with mpmath.workdps(30):
        for x, score in zip(squares / 2, z, strict=True):
            cuts = [max(x + math.copysign(step * half**0.5, score), 0) for step in (0, 1, 3, 8, 30)]
            tail = mpmath.quad(
                lambda u: mpmath.exp(half * mpmath.log(u) - u - mpmath.loggamma(half)) / u, sorted(set(cuts))
            )
            assert stats.norm.isf(float(tail)) == pytest.approx(abs(score), abs=1e-8)


@pytest.mark.parametrize(("step", "width"), [(1, 3), (0, 50), (-2, 100_000)])
def test_the_twin_of_the_mean_is_its_quantile(step, width):
    values, counts = np.array([-2.0, 0.1, 3.0]), np.arange(width + 1)
    below = stats.norm.cdf(values[:, None], step * (2 * counts - width) / width**0.5, 0.7) @ stats.binom.pmf(
        counts, width, 0.5
    )
    np.testing.assert_allclose(
        quantiles.gaussian_twin(step, -0.7, width, values), stats.norm.ppf(below) * math.hypot(step, 0.7), atol=1e-9
    )


@pytest.mark.parametrize(("name", "options"), [("relu", {}), ("gelu", {"bias_var": 0.5, "readout": "uniform"})])
def test_one_neuron_and_its_limit_have_the_variance_of_degree_2(name, options):
    spectra = Independent(sn.Network(name, 6, 1, **options))
    for gaps in spectra.draw(4000, np.random.default_rng(0))[:2]:
        squares = np.sum((gaps * spectra.norm_of_matrix) ** 2, axis=1)
        assert abs(squares.mean() - 20 * spectra.network.spectrum(2)[2]) < 4 * stats.sem(squares)


@pytest.mark.parametrize(("width", "most"), [(4096, 1.15), (2**30, 1.15)])
def test_the_bracket_closes_on_the_asymptote(width, most):
    found, asymptote = by_spectra("t^2", 100, width, effort=0.1), float(sn.exact.asymptote_constant("t^2", 100)) / width
    assert found.lower < asymptote < found.upper < most * found.lower


def test_the_two_kinds_of_draws_agree():
    """With signs, 2 t^2 is coupled, and a tiny cubic term leaves only the independent draws."""
    exact, other = by_spectra("2t^2", 200, 100), by_spectra("2t^2 + 1e-6 t^3", 200, 100)
    assert max(exact.lower, other.lower) < min(exact.upper, other.upper)
    assert max(exact.upper, other.upper) < 1.1 * exact.lower < 1.1 * WIDENING * other.lower


def test_the_share_of_degree_2_adds_to_the_others():
    found = by_spectra("relu", 784, 256, effort=0.1)
    assert found.lower_bound.method == "spectra + capacity"
    assert 0.22 < found.lower < sn.wf2(sn.Network("relu", 784, 256)).upper


def test_a_note_says_where_effort_would_help():
    notes = [
        sn.wf2(sn.Network(*network)).notes for network in (("relu", 784, 256), ("tanh", 784, 256), ("relu", 784, 10**6))
    ]
    assert notes == [("An effort of 1 would narrow the bracket, through the spectrum of degree 2.",), (), ()]


@pytest.mark.parametrize(
    ("dim", "width", "reason"), [(10**5, 256, "an effort of"), (10**5, 10**6, "too large to hold")]
)
def test_large_matrices_are_declined_at_once(dim, width, reason):
    assert reason in dict(by_spectra("t^2", dim, width).skipped)["spectra"]
