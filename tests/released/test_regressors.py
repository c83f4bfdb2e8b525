"""Regressors that the release 194b03e fitted and pickled. The shallow one counted 256 directions, to stay small."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import spherenets as sn

FOLDER = Path(__file__).with_name("194b03e") / "regressors"
STORED = json.loads((FOLDER / "predictions.json").read_text())


@pytest.mark.parametrize("name", ["deep", "mode", "nngp", "gp-bayes", "shallow", "diwp"])
def test_a_pickled_regressor_predicts_as_it_did(name):
    if name == "diwp":
        pytest.importorskip("torch")
    model = pickle.loads(lzma.decompress((FOLDER / f"{name}.pickle.xz").read_bytes()))
    x, stored = np.array(STORED["inputs"])[:, : model.n_features_in_], STORED[name]
    np.testing.assert_allclose(model.predict_quantiles(x, [0.05, 0.5, 0.95]), stored["quantiles"], atol=1e-5)
    np.testing.assert_allclose(model.log_predictive_density(x, STORED["targets"]), stored["density"], atol=1e-4)
    assert np.all(np.diff(model.predict_interval(x, noise=False)) < np.diff(model.predict_interval(x)))
    assert clone(model).get_params() == model.get_params()
    if name != "diwp":
        assert np.array_equal(model.to_datatree()["posterior"]["noise_var"], model.draws_["noise_var"])


def test_a_pickle_names_its_release_and_a_newer_format_is_refused(monkeypatch):
    model = sn.StableKernelRegressor(alpha=1.5)
    assert sn.__version__.encode() in pickle.dumps(model)
    assert vars(pickle.loads(pickle.dumps(model))) == vars(model) == model.get_params()
    with monkeypatch.context() as later:
        later.setattr("spherenets.bayes.regressors.estimator.__version__", "9.0.0")
        same_format = pickle.dumps(model)
        later.setattr("spherenets.bayes.regressors.estimator._PICKLE_FORMAT", 99)
        newer_format = pickle.dumps(model)
    assert pickle.loads(same_format).alpha == 1.5
    with pytest.raises(ValueError, match=r"spherenets 9\.0\.0 .* newer format 99"):
        pickle.loads(newer_format)
