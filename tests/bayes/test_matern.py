import numpy as np
import pandas as pd
import pytest
from coverage_regressors import smooth_splits
from scipy import special, stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.utils.estimator_checks import check_estimator

import spherenets as sn
from spherenets.bayes.regressors.matern.bayesian import Matern

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (30, 2))
Y = np.sin(3 * X[:, 0]) + 0.2 * RNG.standard_normal(30)


def test_estimator_checks():
    model = sn.BayesianGPRegressor(chains=1, draws=8, warmup=4, starts=1, random_state=0)
    results = check_estimator(model, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_the_likelihood_and_its_gradient_are_scikit_learns():
    state, x = np.array([0.7, -0.4, 0.3, -2.0]), np.vstack([X[:-1], X[:1]])
    signal = kernels.Matern(2**0.5 * np.exp(-state[:2]), nu=2.5) * kernels.ConstantKernel(np.exp(state[2]))
    theirs = GaussianProcessRegressor(signal + kernels.WhiteKernel(np.exp(state[3])), alpha=1e-8, optimizer=None)
    value, gradient = theirs.fit(x, Y).log_marginal_likelihood(theirs.kernel_.theta, eval_gradient=True)
    model = Matern(x, Y)
    (height, slope), (priors, slopes) = model.log_posterior(state), model.log_priors(state)
    assert height - priors.sum() == pytest.approx(value)
    np.testing.assert_allclose(slope - slopes, gradient * [-1, -1, 1, 1], rtol=1e-7)
    np.testing.assert_allclose(model.cross(state, X[:3], x)[0], signal(X[:3], x))
    steps = (model.log_priors(state + 1e-5)[0] - model.log_priors(state - 1e-5)[0]) / 2e-5
    np.testing.assert_allclose(slopes, steps, rtol=1e-6)


def test_the_posterior_matches_quadrature():
    x, y = X[:15, :1], Y[:15]
    axes = np.linspace(-4, 4, 41), np.linspace(-6, 8, 36), np.linspace(-7, 2, 46)
    logs = np.empty([len(axis) for axis in axes])
    for index, log_length in enumerate(axes[0]):
        spectrum, vectors = np.linalg.eigh(kernels.Matern(np.exp(log_length), nu=2.5)(x))
        totals = np.exp(axes[1])[:, None, None] * spectrum + np.exp(axes[2])[:, None]
        logs[index] = -np.sum(np.log(totals) + (y @ vectors) ** 2 / totals, axis=2) / 2
    grids = np.meshgrid(*axes, indexing="ij")
    logs += stats.norm.logpdf(grids[0], 0, 2) + stats.norm.logpdf(grids[1], 0, 3)
    weights = special.softmax(logs + stats.halfcauchy.logpdf(np.exp(grids[2])) + grids[2])
    model = sn.BayesianGPRegressor(draws=200, standardize=False, random_state=0).fit(x, y)
    for (name, draws), grid in zip(model.draws_.items(), grids, strict=True):
        mean = np.sum(weights * grid)
        error = np.sqrt(np.sum(weights * (grid - mean) ** 2) / model.ess_[name].min())
        assert abs(np.log(draws).mean() - mean) < 4 * error
        assert model.rhat_[name].max() < 1.05


def test_names_units_and_threads(at_each_thread_count):
    frame = pd.DataFrame({"a": X[:, 0], "same": 1.0, "idle": X[:, 1]})
    first, second = at_each_thread_count(lambda: sn.BayesianGPRegressor(draws=20, random_state=0).fit(frame, 9 * Y))
    assert np.array_equal(first.predict(frame), second.predict(frame))
    assert 3 * first.length_scales_[0] < first.length_scales_[2] < first.length_scales_[1] == np.inf
    assert 0.5 < first.noise_var_ / 1.8**2 < 2
    assert list(first.to_datatree()["posterior"]["length_scale"]["input"]) == ["a", "idle"]
    (low, high), draws = first.predict_interval(frame[:1], 0.8)[0], first.sample(frame[:1], 4000, rng=0)
    assert abs(np.mean((low < draws) & (draws < high)) - 0.8) < 4 * np.sqrt(0.16 / 4000)


@pytest.mark.parametrize(("shape", "cause"), [((4001, 1), "rows must be at most 4,000"), ((2, 1001), "at most 1,000")])
def test_limits(shape, cause):
    with pytest.raises(ValueError, match=cause):
        sn.BayesianGPRegressor().fit(np.zeros(shape), np.zeros(shape[0]))


def test_one_row_warns_that_its_intervals_have_no_scale():
    with pytest.warns(UserWarning, match="single value"):
        assert sn.BayesianGPRegressor(random_state=0).fit([[0.0]], [3.0]).predict([[5.0]]) == pytest.approx(3)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_the_chains_agree_where_few_rows_leave_the_lengths_loose():
    """Leaps alone leave an R-hat of 1.29 here."""
    *_, (x, y, _, _) = smooth_splits("20x8", 22)
    sn.BayesianGPRegressor(random_state=21).fit(x, y)
