import pickle
import sys

import numpy as np
import pytest
from scipy import special, stats
from sklearn.utils.estimator_checks import check_estimator

import spherenets as sn
from spherenets.bayes.regressors.wishart import regressor as diwp

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (40, 2))
Y = np.abs(X[:, 0]) + 0.05 * RNG.standard_normal(40)
KERNEL = np.array([[2.0, 0.6, -0.4], [0.6, 1.0, 0.3], [-0.4, 0.3, 1.5]])


@pytest.fixture
def torch():
    import torch

    torch.set_num_threads(1)
    return torch


@pytest.fixture
def wishart(torch):
    from spherenets.bayes.regressors.wishart import process as wishart

    return wishart


def close(values, expected):
    values = np.asarray(values)
    return np.all(np.abs(values.mean(axis=0) - expected) < 4 * values.std(axis=0) / len(values) ** 0.5)


def exact_output(x, y, depth, delta):
    """All rows are inducing, the Gram matrices follow their priors, and the last layer is the exact posterior."""
    start = diwp._variational().initial(x, y, np.arange(len(y)), depth, uncertain=False)
    return start | {"log_delta": np.full(depth, np.log(delta)), "log_gamma": np.full(depth, -30.0)}


@pytest.mark.parametrize("depth", [1, 3])
def test_the_bound_is_the_evidence_of_the_nngp_when_delta_is_large(torch, depth):
    x, y = X[:8], Y[:8]
    kernel = sn.StableProcess(2, depth=depth).kernel(x, [1, 1], [1] * depth)
    evidence = stats.multivariate_normal.logpdf(y, cov=kernel + 0.05 * np.eye(8))
    best = exact_output(x, y, depth, 1e10)
    found, worse = (
        diwp._variational().bounds(p, x, y, 3, np.random.default_rng(0)) for p in (best, best | {"targets": 0.5 * y})
    )
    np.testing.assert_allclose(found, evidence, atol=3e-3)  # the nugget's share, 8e-6 depth K / v, is the gap
    assert worse.max() < evidence - 0.1


def test_with_a_random_scale_the_bound_matches_quadrature_and_lies_below_the_evidence(torch):
    x, y, process = 3 * X[:6, :1], 3 * Y[:6], sn.StableProcess(2, depth=1)
    prior, posterior = stats.invgamma(2, scale=1), stats.invgamma(3.5, scale=1 + 1.5 * 0.25)
    scales = np.geomspace(1e-2, 1e3, 200)
    step = np.log(scales[1] / scales[0]) * scales
    fits = [stats.multivariate_normal.logpdf(y, cov=process.kernel(x, [s], [1]) + 0.05 * np.eye(6)) for s in scales]
    joint = fits + prior.logpdf(scales)
    expected = np.sum(step * posterior.pdf(scales) * (joint - posterior.logpdf(scales)))
    parameters = exact_output(x, y, 1, 2) | {"log_gamma": np.log([3.0]), "input_v": np.array([[0.5]])}
    found = diwp._variational().bounds(parameters, x, y, 600, np.random.default_rng(0))
    assert close(found, expected)
    assert found.mean() < special.logsumexp(joint, b=step)


def test_the_posteriors_draws_and_divergence_are_scipys(torch, wishart):
    v, noise = np.array([[1.0, 0.5, 0], [0, 0.4, 0.2], [0.3, 0, 2]]), wishart.Noise(0)
    arguments = [torch.tensor(np.array(part)) for part in (np.linalg.cholesky(KERNEL), 6.0, 5.0, v)]
    roots, divergences = zip(*(wishart.draw_root(*arguments, noise) for _ in range(1500)), strict=True)
    grams = np.array([(root @ root.T).numpy() for root in roots])
    prior, posterior = stats.invwishart(10, 6 * KERNEL), stats.invwishart(15, 6 * KERNEL + 5 * v @ v.T)
    assert close(grams, posterior.mean())
    assert close(posterior.logpdf(grams.T) - prior.logpdf(grams.T), float(divergences[0]))


def test_a_data_row_completes_an_inverse_wishart_matrix(torch, wishart):
    kernel, noise = torch.tensor(KERNEL), wishart.Noise(0)
    blocks = wishart.Gram(kernel[:2, :2], kernel[:2, 2:], kernel[2:, 2])
    arguments = [torch.tensor(np.array(part)) for part in (1.5, 0.0, np.eye(2))]
    grams = [wishart.hidden_layer(blocks, *arguments, noise)[0] for _ in range(1500)]
    ours = np.array([[*gram.cross[:, 0], *gram.diagonal] for gram in grams])
    theirs = stats.invwishart(5.5, 1.5 * KERNEL).rvs(20_000, random_state=0)[:, 2]
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-3


def test_the_kernels_gradient_matches_finite_differences(torch, wishart):
    def kernel(left, right):
        return wishart.relu_kernel(wishart.Gram(left @ left.T, left @ right.T, right.square().sum(1)), 0.3)

    assert torch.autograd.gradcheck(kernel, [torch.tensor(rows, requires_grad=True) for rows in (X[:3], X[3:5])])


def test_estimator_checks(torch, monkeypatch):
    monkeypatch.setattr(diwp, "KEPT_DRAWS", 2)
    monkeypatch.setattr(diwp, "_BOUND_DRAWS", 2)
    model = sn.InverseWishartRegressor(1, inducing=30, steps=8, random_state=0)
    results = check_estimator(model, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_it_learns_the_same_at_any_thread_count_and_changes_nothing_global(torch):
    state, fits = torch.get_rng_state(), []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        with torch.inference_mode(threads == 2):
            fits.append(sn.InverseWishartRegressor(inducing=15, steps=80, random_state=0).fit(X[:30], Y[:30]))
        assert torch.get_num_threads() == threads
    assert np.array_equal(fits[0].predict(X), pickle.loads(pickle.dumps(fits[1])).predict(X))
    assert torch.equal(state, torch.get_rng_state()) and torch.get_default_dtype() == torch.float32
    assert fits[0].score(X[30:], Y[30:]) > 0.7
    assert fits[0].elbo_ > sn.InverseWishartRegressor(inducing=15, steps=1, random_state=0).fit(X[:30], Y[:30]).elbo_


@pytest.mark.parametrize(
    ("options", "rows", "cause"),
    [({}, 100_001, "at most 100,000"), ({"inducing": 1001}, 9, "inducing"), ({"steps": 0}, 9, "steps")],
)
def test_limits(options, rows, cause):
    with pytest.raises(ValueError, match=cause):
        sn.InverseWishartRegressor(**options).fit(np.zeros((rows, 1)), np.zeros(rows))


def test_without_pytorch_one_line_says_what_to_install(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    np.savetxt(tmp_path / "data.csv", np.c_[X, Y], delimiter=",", header="a,b,y", comments="")
    assert "spherenets[torch]" in command.refuses("regress", tmp_path / "data.csv", "--target", "y", "--model", "diwp")
