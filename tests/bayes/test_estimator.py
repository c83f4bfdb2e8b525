"""What all the regressors offer, and their chains' diagnostics."""

import tracemalloc

import numpy as np
import pytest
from papers.stable_table import fresh_model
from scipy import stats
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import spherenets as sn
from spherenets.bayes.regressors import chains
from spherenets.studies.regression.scores import make_model, predict

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (20, 2))
Y = 5 + np.sin(3 * X[:, 0]) + 0.1 * RNG.standard_normal(20)


def quick(name="gp-bayes"):
    return make_model(name, 0, chains=2, draws=10, warmup=2)


def interrupt(done, total):
    raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["deep", "shallow", "gp-bayes"])
def test_a_fit_changes_the_estimator_only_once_it_has_succeeded(name):
    model = quick(name)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, interrupt)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = model.fit(X, Y).predict_interval(X[:2])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :1], 100 * Y, interrupt)
    assert np.array_equal(model.predict_interval(X[:2]), before)


def test_weights_are_refused_by_name():
    with pytest.raises(ValueError, match="no sample weights"):
        quick().fit(X, Y, np.ones(20))


def test_the_deviation_and_the_functions_interval_are_those_of_joint_draws():
    model, row, size = quick().fit(X, Y), X[:1] + 0.05, 20_000
    (median, deviation), squares = model.predict(row, return_std=True), model.sample(row, size, rng=0)[:, 0]
    squares = (squares - squares.mean()) ** 2
    assert median == model.predict(row)
    assert abs(squares.mean() - deviation[0] ** 2) < 4 * stats.sem(squares)
    (low, high), draws = model.predict_interval(row, 0.8, noise=False)[0], model.sample(row, size, noise=False, rng=0)
    assert abs(np.mean((low < draws) & (draws < high)) - 0.8) < 4 * np.sqrt(0.16 / size)


def test_the_pointwise_likelihood_and_the_function_are_scikit_learns():
    model = sn.BayesianGPRegressor(chains=1, draws=8, warmup=2, starts=1, standardize=False, random_state=0)
    tree = model.fit(np.vstack([X, X[:2]]), np.r_[Y, Y[:2]]).to_datatree()
    length, signal, noise = (values[0, 3] for values in model.draws_.values())
    theirs = GaussianProcessRegressor(signal * kernels.Matern(length, nu=2.5), alpha=noise, optimizer=None)
    mean, deviation = theirs.fit(np.delete(X, 7, 0), np.delete(Y, 7)).predict(X[7:8], return_std=True)
    expected = stats.norm.logpdf(Y[7], mean[0], np.sqrt(deviation[0] ** 2 + noise))
    assert float(tree["log_likelihood"]["y"].sel(chain=0, draw=3, row=7)) == pytest.approx(expected)
    assert np.array_equal(tree["observed_data"]["y"], Y)
    deviation = theirs.fit(X, Y).predict(X[:3], return_std=True)[1]
    np.testing.assert_allclose(model._components(X[:3])[1][3], deviation**2, rtol=1e-6)


@pytest.mark.parametrize("name", ["deep", "shallow"])
def test_the_pointwise_likelihood_is_a_density_in_the_targets_units(name):
    first, second = (quick(name).fit(X, unit * Y).to_datatree()["log_likelihood"]["y"] for unit in (1, 8))
    np.testing.assert_allclose(first - second, np.log(8))


def test_rows_are_predicted_in_blocks():
    model, rows = make_model("gp", 0, intervals="plug-in").fit(X, Y), RNG.uniform(-1, 1, (100_000, 2))
    tracemalloc.start()
    model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(rows) * len(X)  # one matrix of new rows against training rows


@pytest.mark.parametrize("unit", [2.0**664, 2.0**-664])
def test_diagnostics_do_not_depend_on_the_targets_unit(unit):
    plain, scaled = (quick().fit(X, Y * factor) for factor in (1, unit))
    for name, rhat in plain.rhat_.items():
        assert np.array_equal(scaled.rhat_[name], rhat) and np.isfinite(rhat).all()
        assert np.array_equal(scaled.ess_[name], plain.ess_[name])


@pytest.mark.parametrize("values", [[1.0], [1.0, 1.0], [1.0, 2.0]])
def test_a_chain_that_never_moved_counts_once_and_warns(values):
    model = chains.ChainRegressor()
    model.chains, model.rhat_, model.ess_ = len(values), {}, {}
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        model._diagnose({"v": np.outer(values, np.ones(100))})
    assert model.ess_["v"] <= len(set(values))


def test_on_few_rows_the_likelihoods_maximum_is_overconfident_only_if_asked():
    covered = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, (212, 6))
        y = np.sin(2 * x[:, 0]) + x[:, 1] ** 2 + 0.3 * rng.standard_normal(212)
        full, plain = (predict(m.fit(x[:12], y[:12]), x[12:]) for m in (make_model("gp", 0), fresh_model("gp", 0)))
        np.testing.assert_allclose(full.median, plain.median, atol=1e-9)
        covered.append([found.scores(y[12:])["coverage"] for found in (full, plain)])
    full, plain = np.mean(covered, axis=0)
    assert plain < 0.75 and full > 0.84
