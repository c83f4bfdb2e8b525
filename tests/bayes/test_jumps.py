"""The shallow regressor's chain, against importance sampling from its prior."""

from itertools import islice

import numpy as np
import pytest
from arviz_stats.base import array_stats
from papers.stable_data import jump_splits
from scipy import special, stats

import spherenets as sn
from spherenets.bayes.regressors.shallow import _sweep, jumps
from spherenets.bayes.regressors.stable.law import log_prior

PATTERNS = np.array([[1.0, 1, 1, 1], [1, -1, -1, -1], [1, 1, -1, -1], [1, 1, 1, -1]])
CHANCES, Y = np.array([0.5, 0.05, 0.15, 0.3]), np.array([-1.5, -0.7, 1.2, 1.0])


@pytest.mark.parametrize("alpha", [0.7, 1.5])
def test_the_compiled_prior_is_the_stable_density(alpha):
    spline, points = log_prior(alpha), [-1.0, 0.3, 9.0]
    prior = _sweep.Prior(spline.knots, spline.spline.c, spline.centre, spline.k, alpha / 2)
    found = [_sweep.log_density(prior, t) for t in points]
    np.testing.assert_allclose(found, sn.PositiveStable(alpha).log_density(points), atol=1e-5)


@pytest.mark.parametrize(("alpha", "refreshed"), [(1.0, 50), (1.4, 1)])
def test_the_chain_has_the_posteriors_means(alpha, refreshed, monkeypatch):
    """With few proposals from the prior, the moves of the jumps alone decide where it goes."""
    monkeypatch.setattr(jumps, "_REFRESHED", refreshed)
    rng, size = np.random.default_rng(0), 100_000
    logs = 2 / alpha * np.log(CHANCES) + sn.PositiveStable(alpha).sample_log(4 * size, rng=rng).reshape(-1, 4)
    logs = np.c_[logs, np.log(np.abs(rng.standard_cauchy(size)) + jumps.NOISE_FLOOR)][logs.max(1) < _sweep.LOG_MOST]
    vectors = np.vstack([PATTERNS, np.eye(4)])
    covariances = vectors.T * np.exp(logs[:, None, [0, 1, 2, 3, 4, 4, 4, 4]]) @ vectors
    weights = special.softmax(-(np.linalg.slogdet(covariances)[1] + np.linalg.solve(covariances, Y) @ Y) / 2)
    expected = weights @ logs

    chain = jumps.chain(jumps.splits_of(PATTERNS, CHANCES, alpha), alpha, Y, rng)
    states = np.array([state for state, _ in islice(chain, 100, 3100)])
    draws = np.log(states[:, :5])
    variances = draws.var(0) / array_stats.ess(draws.T[:, None]) + weights**2 @ (logs - expected) ** 2
    assert np.all(np.abs(draws.mean(0) - expected) < 4 * np.sqrt(variances))

    covariance = PATTERNS.T * states[-1, :4] @ PATTERNS + states[-1, 4] * np.eye(4)
    whole, rest = (stats.multivariate_normal.logpdf(Y[i:], cov=covariance[i:, i:]) for i in (0, 1))
    assert states[-1, 5] == pytest.approx(whole - rest)


@pytest.mark.filterwarnings("error")
def test_the_default_chains_agree_on_a_jump():
    x, y, *_ = next(jump_splits("jump-at-1", 1))
    assert min(sn.ShallowStableRegressor(random_state=0).fit(x, y).ess_.values()) > 100


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("alpha", "rows"), [(0.1, 9), (1.99, 9), (1, 1), (1, 2)])
def test_the_edges_of_its_range(alpha, rows):
    x = np.arange(rows, dtype=float)[:, None]
    model = sn.ShallowStableRegressor(alpha, chains=2, draws=10, warmup=30, random_state=0).fit(x, 5.0 * (x[:, 0] > 0))
    low, high = model.predict_interval(x[-1:], 0.99)[0]
    assert low < 5 * (rows > 1) < high
