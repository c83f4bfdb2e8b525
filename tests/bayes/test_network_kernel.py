"""A network's kernels inside scikit-learn's estimators."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import spherenets as sn

RNG = np.random.default_rng(0)
X, NEW = RNG.standard_normal((40, 4)), RNG.standard_normal((7, 4))
Y = np.abs(X[:, 0]) + X[:, 1] + 0.1 * RNG.standard_normal(40)
DEEP = sn.DeepNetwork("relu", [16, 16], parametrisation="ntk")
LINEAR = sn.FeatureNetwork(lambda points, rng: None, lambda points: points @ points.T)


@pytest.mark.parametrize(("kind", "kernel"), [("nngp", DEEP.kernel), ("ntk", DEEP.tangent_kernel)])
def test_the_estimators_give_the_textbook_answers(kind, kernel):
    own, solved = sn.NetworkKernel(DEEP, kind), np.linalg.solve(kernel(X) + 0.1 * np.eye(40), kernel(X, NEW))
    mean, deviation = GaussianProcessRegressor(own, alpha=0.1).fit(X, Y).predict(NEW, return_std=True)
    np.testing.assert_allclose(mean, Y @ solved, rtol=1e-9)
    np.testing.assert_allclose(deviation**2, np.diag(kernel(NEW) - kernel(NEW, X) @ solved), rtol=1e-9)
    np.testing.assert_allclose(KernelRidge(0.1, kernel=own).fit(X, Y).predict(NEW), mean, rtol=1e-9)
    expected = SVC(kernel="precomputed").fit(kernel(X), Y > 1).decision_function(kernel(NEW, X))
    np.testing.assert_allclose(SVC(kernel=own).fit(X, Y > 1).decision_function(NEW), expected, rtol=1e-9)


def test_a_scale_and_a_noise_are_fitted_with_one_evaluation(monkeypatch):
    calls, kernel = [], sn.DeepNetwork.kernel
    monkeypatch.setattr(sn.DeepNetwork, "kernel", lambda *given: calls.append(1) or kernel(*given))
    fitted = GaussianProcessRegressor(ConstantKernel() * sn.NetworkKernel(DEEP) + WhiteKernel()).fit(X, Y)
    assert len(calls) == 1
    scale, noise = np.exp(fitted.kernel_.theta)
    weights = np.linalg.solve(scale * DEEP.kernel(X) + noise * np.eye(40), Y)
    assert Y @ weights == pytest.approx(40, rel=1e-3)  # as at a maximum of the likelihood in a common factor
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(NEW), scale * DEEP.kernel(NEW, X) @ weights)


def test_it_is_cloned_and_searched_over():
    own = sn.NetworkKernel(DEEP, "ntk")
    assert clone(own) == own != sn.NetworkKernel(DEEP)
    assert repr(own) == "NetworkKernel(relu, kind='ntk')"
    search = GridSearchCV(KernelRidge(kernel=own), {"kernel__kind": ["nngp", "ntk"]}, cv=2).fit(X, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    np.testing.assert_allclose(sn.NetworkKernel(LINEAR).diag(X), np.sum(X**2, axis=1))


def test_flat_rows_become_images():
    nn = pytest.importorskip("torch").nn
    network = sn.TorchNetwork(lambda k: nn.Sequential(nn.Conv2d(1, k, 2), nn.ReLU(), nn.Flatten(), nn.Linear(k, 1)), 4)
    own, expected = clone(sn.NetworkKernel(network, "ntk", (1, 2, 2))), network.tangent_kernel(X.reshape(-1, 1, 2, 2))
    np.testing.assert_allclose(own(X[:3], X), expected[:3], rtol=1e-12)
    np.testing.assert_allclose(own.diag(X), np.diag(expected), rtol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sn.NetworkKernel("relu"), "takes a network, not str"),
        (lambda: sn.NetworkKernel(DEEP, "tangent"), "unknown kind"),
        (lambda: sn.NetworkKernel(LINEAR, "ntk"), "not FeatureNetwork"),
        (lambda: sn.NetworkKernel(DEEP, shape=(3, 2))(X), "a row has 4 numbers"),
        (lambda: sn.NetworkKernel(DEEP)(X, X, eval_gradient=True), "only when Y is None"),
    ],
)
def test_bad_arguments_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
