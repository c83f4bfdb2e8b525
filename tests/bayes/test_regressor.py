import pickle
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import xarray
from papers.stable_data import jump_splits
from papers.stable_table import cells
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

import spherenets as sn
from spherenets.bayes.mcmc import _lapack, leaps
from spherenets.bayes.mcmc import hamiltonian as samplers
from spherenets.bayes.mcmc.marginal import noise_variance
from spherenets.bayes.regressors.stable.model import Model, prior_proposals

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (40, 2))
Y = np.abs(X[:, 0]) + 0.05 * RNG.standard_normal(40)


def quick(**options):
    return sn.StableKernelRegressor(
        **{"chains": 2, "draws": 10, "warmup": 10, "starts": 1, "random_state": 0} | options
    )


def hamiltonian(model, warmup, rng):
    point, tuning, _ = samplers.warm_up(model, samplers.find_mode(model, 0, rng).state, warmup, rng)
    return leaps.chain(model, leaps.ChainSetup(point.state, tuning), rng)


def test_estimator_checks():
    results = check_estimator(quick(chains=1, draws=8, warmup=4), on_skip=None, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(("alpha", "sampler"), [(1, "hmc"), (1.5, "hmc"), (1, "prior")])
def test_simulation_based_calibration(alpha, sampler):
    rng, process, x, ranks = np.random.default_rng(1), sn.StableProcess(alpha, depth=1), X[:6, :1], []
    for _ in range(50):
        truth = Model(process, x, Y[:6]).draw_prior(rng)
        covariance = process.kernel(x, np.exp(truth[:1]), np.exp(truth[1:2])) + noise_variance(truth[-1]) * np.eye(6)
        model = Model(process, x, np.linalg.cholesky(covariance) @ rng.standard_normal(6))
        chain = hamiltonian(model, 12, rng) if sampler == "hmc" else islice(prior_proposals(model, rng), 12, None)
        draws = np.array([state for state, _ in islice(chain, 0, 36, 4)])
        ranks.append(np.sum(draws < truth, axis=0))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 2, minlength=5)).pvalue > 1e-3


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.1},
        {"alpha": 1.99},
        {"alpha": 2},
        {"delta": 0},
        {"delta": 2},
        {"method": "mode"},
        {"method": "prior", "warmup": 150},
    ],
    ids=str,
)
def test_every_setting_fits(options):
    assert quick(**options).fit(X[:30], Y[:30]).score(X[30:], Y[30:]) > 0.7


def test_quantiles_draws_and_density_describe_one_law():
    model, row = quick().fit(X, 100 + 7 * Y), X[:1] + 0.1
    low, high = model.predict_interval(row, 0.8)[0]
    grid = np.linspace(low, high, 201)
    assert np.trapezoid(np.exp(model.log_predictive_density(np.repeat(row, 201, 0), grid)), grid) == pytest.approx(
        0.8, abs=1e-4
    )
    draws = model.sample(row, 4000, rng=0)
    assert abs(np.mean((low < draws) & (draws < high)) - 0.8) < 4 * np.sqrt(0.16 / 4000)
    assert model.input_scales_[0] > 10 * model.input_scales_[1]
    assert 0.5 < model.noise_var_ / 0.35**2 < 2


def test_units_constant_columns_copies_and_order_change_nothing(at_each_thread_count):
    clean = quick(method="mode").fit(X, Y).predict(X)
    awkward = np.column_stack([X * [1e-170, 1e170], np.full(40, 0.1)])
    model = quick(method="mode").fit(np.vstack([awkward, awkward[:9]]), 1e9 * np.append(Y, Y[:9]))
    np.testing.assert_allclose(model.predict(awkward) / 1e9, clean, atol=1e-4)
    assert model.input_scales_[2] == 0
    assert np.array_equal(model.predict(awkward[::-1])[::-1], model.predict(awkward))
    assert np.array_equal(*at_each_thread_count(lambda: quick().fit(X, Y).predict(X)))
    with pytest.warns(UserWarning, match="single value"):
        np.testing.assert_allclose(quick().fit(X, np.full(40, 3.3)).predict_interval(X), 3.3, atol=1e-4)


def test_frames_pipelines_pickles_and_arviz(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = pickle.loads(pickle.dumps(quick().fit(frame, pd.Series(Y))))
    assert model.score(frame, Y) > 0.9
    assert cross_val_score(make_pipeline(MinMaxScaler(), quick(method="mode")), frame, Y, cv=2).min() > 0.7
    model.to_datatree().to_netcdf(tmp_path / "draws.nc", engine="h5netcdf")
    stored = xarray.load_datatree(tmp_path / "draws.nc")
    assert (stored.attrs["format_version"], stored.attrs["spherenets"]) == (1, sn.__version__)
    assert np.array_equal(stored["posterior"]["input_scale"].sel(input="b"), model.draws_["input_scale"][..., 1])


def test_chains_that_disagree_warn():
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        quick(method="prior", warmup=0).fit(X, Y)


def test_a_failed_factorisation_rejects_one_step(monkeypatch):
    model, rng, factorise = Model(sn.StableProcess(), X, Y), np.random.default_rng(0), _lapack.factorise
    chain = hamiltonian(model, 0, rng)
    before, _ = next(chain)
    monkeypatch.setattr(_lapack, "factorise", lambda _: False)
    state, chance = next(chain)
    assert (state is before, chance) == (True, 0)
    monkeypatch.setattr(_lapack, "factorise", factorise)
    assert any(state is not before for state, _ in islice(chain, 10))


def test_jumps():
    assert np.mean([cell["rmse"] for cell in cells("jump", "mode", jump_splits("jump-at-0", 3), None)]) < 0.62
    x, y, new, truth = next(jump_splits("jump-at-1", 1))
    shallow = sn.ShallowStableRegressor(chains=2, draws=100, warmup=300, random_state=0).fit(x, y)
    assert np.median(np.abs(shallow.predict(new) - truth)) < 0.45
    assert np.ptp(shallow.predict([[0.9], [1.1]])) > 4


def test_at_alpha_two_the_shallow_kernel_is_the_arcsine_kernel():
    model = sn.ShallowStableRegressor(2, chains=1, draws=4, warmup=0, standardize=False, random_state=0).fit(
        X[:9], Y[:9]
    )
    kernel = sn.DeepNetwork("sign", [1], 1.0, 1.0, first_layer="unscaled").kernel(X[:12]) - 1
    expected = [
        kernel[9:, :9] @ np.linalg.solve(kernel[:9, :9] + v * np.eye(9), Y[:9]) for v in model.draws_["noise_var"][0]
    ]
    np.testing.assert_allclose(model._components(X[9:12])[0], expected, atol=2e-3)


@pytest.mark.parametrize(
    ("model", "x", "cause"),
    [
        (quick(alpha=0), X, "alpha"),
        (quick(alpha=2.1), X, "alpha"),
        (quick(), X * np.nan, "NaN"),
        (quick(), np.full((40, 1), "tall"), "tall"),
        (quick(), np.zeros((10**5, 1)), "at most 4,000"),
        (sn.ShallowStableRegressor(), np.zeros((5, 3)), "at most 2"),
    ],
)
def test_bad_input_names_its_cause(model, x, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(x, np.resize(Y, len(x)))
