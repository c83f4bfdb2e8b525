import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import spherenets as sn
from spherenets.bayes.regressors.shallow.regressor import stable_shares
from spherenets.bayes.regressors.stable.law import log_prior
from spherenets.bayes.regressors.stable.model import Model

X, Y, R, S = np.array([[1, 0], [0.5, -1], [-1, 2]]), np.array([1.0, 0, -1]), [2, 0.5], [3, 0.7]


@pytest.mark.parametrize("alpha", [0.02, 0.5, 1, 1.5, 1.999, 2])
def test_draws_have_the_laplace_transform(alpha):
    values = np.exp(-2 * np.exp(sn.PositiveStable(alpha).sample_log(100_000, rng=0).clip(max=50)))
    assert abs(values.mean() - np.exp(-(2 ** (alpha / 2)))) <= 4 * stats.sem(values) + 1e-15


@pytest.mark.parametrize("alpha", [0.1, 0.7, 1.5, 1.99])
def test_densities_have_it_too(alpha):
    prior = log_prior(alpha)
    t = prior.centre + np.sinh(np.linspace(-2.2, np.arcsinh(prior.k * (3.5 - prior.centre)), 1501)) / prior.k
    logs = sn.PositiveStable(alpha).log_density(t)
    transform = integrate.simpson(np.exp(logs - 2 * np.exp(t)), x=t)
    assert transform == pytest.approx(np.exp(-(2 ** (alpha / 2))), rel=1e-6)
    np.testing.assert_allclose(prior(t)[0], logs, atol=1e-5)


def test_the_density_at_alpha_one_is_levys_far_into_both_tails():
    t = np.array([-30, -8, -2, 0, 3, 40, 2000.0])
    exact = -t / 2 - np.exp(-t) / 4 - np.log(2 * np.sqrt(np.pi))
    np.testing.assert_allclose(sn.PositiveStable(1).log_density(t), exact, rtol=1e-10)


@pytest.mark.parametrize(
    ("delta", "entries", "likelihood"),
    [
        (1, [3.8, 2.859813, 2.75, 2.372366, 2.024285, 5.9], -4.726171),
        (0, [1, 0.866724, 1, 0.766748, 0.759913, 1], -5.165975),
    ],
)
def test_reference_values(delta, entries, likelihood):
    process = sn.StableProcess(delta=delta)
    np.testing.assert_allclose(process.kernel(X, R, S)[np.tril_indices(3)], entries, atol=1e-6)
    assert Model(process, X, Y).log_likelihood(np.log([*R, *S, 0.1])) == pytest.approx(likelihood, abs=1e-6)


@pytest.mark.parametrize("delta", [0, 1, 2])
def test_a_layer_matches_quadrature(delta):
    sigma = sn.Activation(f"step(t) * t^{delta}")
    points = np.vstack([X, -3 * X[:1]]) * np.sqrt(R)
    expected = 2 / 3 * (sn.DeepNetwork(sigma, [1], 3.0, 1.0).kernel(points) - 1)
    np.testing.assert_allclose(sn.StableProcess(1, delta, 1).kernel(points, [1, 1], [3]), expected, rtol=1e-7)


@given(st.sampled_from([0.4, 1, 1.7, 2]), st.integers(0, 2), st.integers(1, 3), st.integers(0, 99))
def test_gradients_agree_with_finite_differences(alpha, delta, depth, seed):
    rng = np.random.default_rng(seed)
    model = Model(sn.StableProcess(alpha, delta, min(depth, 4 - delta)), np.vstack([X, X[:1]]), np.append(Y, 0.8))
    state = rng.uniform(-0.5, 0.5, model.size)
    steps = 1e-4 * np.eye(model.size)
    differences = [(model.log_posterior(state + h)[0] - model.log_posterior(state - h)[0]) / 2e-4 for h in steps]
    np.testing.assert_allclose(model.log_posterior(state)[1], differences, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("alpha", [0.8, 1.5])
def test_prior_draws_have_the_stable_characteristic_function(alpha):
    """At the origin, two ReLU layers give variance 1 + s_2: a normal plus a symmetric stable variable."""
    values = np.cos(0.9 * sn.StableProcess(alpha).sample([[0.0]], 3000, rng=0)[:, 0])
    assert abs(values.mean() - np.exp(-0.405 - 0.405 ** (alpha / 2))) < 4 * stats.sem(values)


def test_finite_networks_approach_the_process():
    process = sn.StableProcess()
    limit, narrow, wide = (process.sample(X, 1000, width=width, rng=width or 0) @ Y for width in (None, 1, 200))
    assert stats.ks_2samp(narrow, limit).pvalue < 1e-6
    assert stats.ks_2samp(wide, limit).pvalue > 1e-3


@pytest.mark.parametrize("alpha", [1, 1.6])
def test_shares_of_a_stable_sum_have_their_law(alpha):
    rng, weights = np.random.default_rng(0), np.array([[0.3], [0.7]]) ** (2 / alpha)
    parts = weights * np.exp(sn.PositiveStable(alpha).sample_log(8000, rng=rng).reshape(2, -1))
    totals = parts.sum(axis=0)
    gaps = stable_shares(alpha, *np.log(totals / weights), rng.random(4000)) - parts[0] / totals
    for view in (gaps, gaps * (totals > 2)):
        assert abs(view.mean()) < 4 * stats.sem(view)
