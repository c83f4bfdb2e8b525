import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spherenets as sn
from spherenets.bayes.regressors.copies import originals
from spherenets.studies.regression.scores import deal

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (30, 2))
Y = np.sin(3 * X[:, 0]) + 0.1 * RNG.standard_normal(30)
WRITINGS = {
    "exact": lambda values: values,
    "single": lambda values: values.astype(np.float32).astype(float),
    "six digits": np.vectorize(lambda value: float(f"{value:.6g}")),
}


@given(st.integers(0, 99), st.sampled_from(list(WRITINGS)), st.sampled_from([1e-30, 1.0, 1e30]), st.integers(1, 30))
def test_a_copy_finds_its_original_in_any_units(seed, writing, unit, count):
    rng = np.random.default_rng(seed)
    table = unit * np.c_[rng.normal(3, 1, 30), rng.choice([0.1, 0.7], 30), np.full(30, 0.3), rng.normal(size=30)]
    table = np.vstack([table, WRITINGS[writing](table[:count])])
    assert originals(table[:, :-1], table[:, -1]).tolist() == [*range(30), *range(count)]


def test_rounded_copies_leave_the_noise_as_it_was():
    x, y = (np.concatenate([values, values.astype(np.float32)]) for values in (X, Y))
    model = sn.BayesianGPRegressor(chains=2, draws=100, warmup=8, starts=1, random_state=0).fit(x, y)
    assert 0.005 < model.noise_var_ < 0.02


def test_one_true_replicate_counts_and_the_copies_beside_it_do_not():
    x, y = np.vstack([X, X, X[:1]]), np.r_[Y, Y, Y[0] + 0.1]
    assert originals(x, y).tolist() == [*range(30), *range(30), 60]
    model = sn.StableKernelRegressor(method="mode", starts=1, random_state=0)
    assert np.array_equal(model.fit(x, y).predict_interval(X), model.fit(x[30:], y[30:]).predict_interval(X))


def test_replicates_that_tie_by_chance_are_measurements_until_the_table_is_written_twice():
    x = np.repeat(np.arange(12.0), 6)[:, None]
    y = np.round(x[:, 0] / 3 + np.random.default_rng(1).standard_normal(72))
    assert originals(x, y).tolist() == [*range(72)]
    assert np.unique(originals(np.vstack([x, x]), np.r_[y, y])).size == 72


def test_a_copy_shares_its_originals_fold():
    folds, counted = deal(np.vstack([X, X.astype(np.float32)]), np.r_[Y, Y], 5, 0)
    assert np.array_equal(folds, np.tile(deal(X, Y, 5, 0)[0], 2))
    assert counted.tolist() == [True] * 30 + [False] * 30


@pytest.mark.parametrize(("rows", "cause"), [(3, "3 rows that are no copies"), (1, "two rows")])
def test_too_few_originals_for_the_folds(rows, cause):
    with pytest.raises(ValueError, match=cause):
        deal(np.tile(X[:rows], (4, 1)), np.tile(Y[:rows], 4), 2 * min(rows, 2), 0)
