import numpy as np
import pytest
from scipy import stats

import spherenets as sn
from spherenets.distances.empirical._tree import tree_signs
from spherenets.sphere.points import uniform_points


@pytest.mark.parametrize(("text", "width", "readout"), [("relu", 3, "signs"), ("t^2", 12, "gaussian")])
def test_both_marginals_are_right(text, width, readout):
    network, points = sn.Network(text, 3, width, readout), uniform_points(3, 5, np.random.default_rng(0))
    pairs, kernel = sn.twins(network, points, 4000, rng=1), network.kernel(points)
    assert pairs.networks == pytest.approx(sn.evaluate(text, pairs.weights, pairs.readout, points))
    for values in (pairs.networks, pairs.limits):
        products = values[:, :, None] * values[:, None, :]
        assert (np.abs(products.mean(axis=0) - kernel) < 4.5 * stats.sem(products)).all()
    white = np.linalg.solve(np.linalg.cholesky(kernel), pairs.limits.T)
    assert stats.kstest(np.sum(white**2, axis=0), stats.chi2(5).cdf).pvalue > 1e-3
    assert min(stats.kstest(row, "norm").pvalue for row in white) > 1e-3


def test_coupled_signs_are_fair_and_independent_of_each_other_and_of_the_weights():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(5, 2))
    signs = np.array([tree_signs(weights, normals) for normals in rng.normal(size=(32_000, 5))])
    assert stats.chisquare(np.bincount((signs > 0) @ 2 ** np.arange(5), minlength=32)).pvalue > 1e-3


@pytest.mark.parametrize(("readout", "most"), [("signs", 0.12), ("gaussian", 0.02)])
def test_pairs_come_closer_with_the_width(readout, most):
    grid = sn.Grid.gauss(3, 19)
    narrow, wide = (sn.twins(sn.Network("relu", 3, k, readout), grid, 16, rng=0) for k in (64, 4096))
    assert wide.distance < min(narrow.distance / 2, most)
    assert "standard error" in repr(wide)


def test_one_seed_gives_one_result_at_any_thread_count(at_each_thread_count):
    one, many = at_each_thread_count(lambda: sn.twins(sn.Network("tanh", 3, 50), sn.Grid.gauss(3, 12), 4, rng=3).limits)
    assert np.array_equal(one, many)
