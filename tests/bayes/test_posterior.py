import numpy as np
import pytest
from coverage_posterior import one_input, one_neuron
from scipy import linalg, special, stats

import spherenets as sn
from spherenets._support.threads import blocks
from spherenets.bayes.posterior import sample as sampling
from spherenets.bayes.posterior.coupling import estimate_cost
from spherenets.bayes.posterior.gaps import gaps
from spherenets.bayes.posterior.limit import limit_posterior
from spherenets.bayes.posterior.particles import Model
from spherenets.bayes.posterior.predictive import Predictive
from spherenets.bayes.posterior.sample import Draws, Sample
from spherenets.bayes.posterior.tempering import RUNS

X, Y, QUERIES = np.array([[-1.0], [0.5]]), np.array([2.5, -0.5]), np.array([[-2.0], [0.0], [1.5]])
NETWORK = sn.DeepNetwork("relu", [2, 3])
STACK = NETWORK.stack(1)
LINE = np.linspace(-1, 1, 10)[:, None]


@pytest.fixture(scope="module")
def brute_force():
    """Values at the queries and normalised likelihoods, from a million draws of every weight."""
    rng, values = np.random.default_rng(0), np.vstack([X, QUERIES]).T[None]
    for layer, (width, fan_in) in enumerate([(2, 1), (3, 2), (1, 3)]):
        values = rng.normal(0, np.sqrt(2 / fan_in), (10**6, width, fan_in)) @ (
            np.maximum(values, 0) if layer else values
        )
        values += rng.normal(0, 0.1**0.5, (10**6, width, 1))
    likelihoods = np.exp(-np.sum((values[:, 0, :2] - Y) ** 2, axis=1) / (2 * 0.3))
    return values[:, 0, 2:], likelihoods / likelihoods.sum(), likelihoods.mean()


def test_importance_sampling_agrees_with_brute_force(brute_force):
    values, weights, evidence = brute_force
    found = sn.posterior(NETWORK, X, Y, QUERIES, noise_var=0.3, effort=0.5, rng=0)
    error = found.network.std * np.sqrt(1 / found.effective_size + weights @ weights)
    assert found.method == "importance sampling"
    assert (np.abs(found.network.mean - weights @ values) < 4 * error).all()
    assert (np.abs(found.process.mean - weights @ values) > 4 * error).any()
    low, high = found.network.interval(0.9)
    np.testing.assert_allclose(weights @ ((low < values) & (values < high)), 0.9, atol=1.2 / found.effective_size**0.5)
    assert np.log(0.7 * evidence) < found.bound.log_mu < np.log(evidence)

    kernel, bound = NETWORK.kernel(X), found.bound
    limit = stats.multivariate_normal(cov=kernel + 0.3 * np.eye(2)).pdf(Y) * 2 * np.pi * 0.3
    factor = 1 + np.exp(-0.5) / 0.3**0.5 * np.trace(kernel) ** 0.5 * (1 + 1 / limit)
    assert bound.value == pytest.approx(factor * bound.prior_distance / np.exp(bound.log_mu))
    assert bound.vacuous
    assert "vacuous" in found.notes[-1]


@pytest.mark.parametrize("reduced", [False, True], ids=["with a gradient", "without"])
def test_tempering_agrees_with_brute_force(brute_force, monkeypatch, reduced):
    values, weights, _ = brute_force
    model = Model(STACK, STACK.inputs(X), Y, STACK.inputs(QUERIES), 0.3, reduced)
    monkeypatch.setattr(sampling, "for_chains", lambda model: model)
    limit = limit_posterior(NETWORK, X, Y, QUERIES, 0.3)
    found = sampling.tempered(model, limit, 1.5, np.random.default_rng(0), lambda done, total: None)
    for drawn, exact in ((found.draws.means, values), (found.draws.means**2 + found.draws.variances, values**2)):
        runs = drawn.reshape(RUNS, -1, 3).mean(axis=1)
        error = np.sqrt(stats.sem(runs) ** 2 + weights**2 @ (exact - weights @ exact) ** 2)
        assert (np.abs(runs.mean(axis=0) - weights @ exact) < 4.5 * error).all()


@pytest.mark.parametrize(("rows", "inputs"), [(9, 2), (3, 7)])
def test_the_slope_is_that_of_the_log_likelihood(rows, inputs):
    rng, network = np.random.default_rng(0), sn.DeepNetwork("tanh", [6, 5, 4]).stack(inputs)
    train = network.inputs(rng.standard_normal((rows, inputs)))
    model = Model(network, train, rng.standard_normal(rows), train, 0.3, reduced=False)
    states, steps = rng.standard_normal((2, model.state_size)), 1e-5 * np.eye(model.state_size)
    for state, slope in zip(states, model.slope(states, np.full(2, 0.005)), strict=True):
        expected = (model.log_likelihood(state + steps) - model.log_likelihood(state - steps)) / 2e-5
        np.testing.assert_allclose(slope, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("rank", [2, 9])
def test_the_costs_are_those_of_the_textbook_posteriors(rank):
    rng = np.random.default_rng(0)
    x, y, features = rng.standard_normal((5, 3)), rng.standard_normal(5), rng.standard_normal((rank, 5))
    gains = [prior @ np.linalg.inv(prior + 0.3 * np.eye(5)) for prior in (features.T @ features, NETWORK.kernel(x))]
    root = linalg.sqrtm(gains[1])
    apart = np.sum(((gains[0] - gains[1]) @ y) ** 2) + 0.3 * np.trace(gains[0] + gains[1])
    shared = 0.3 * np.sqrt(np.abs(np.linalg.eigvalsh(root @ gains[0] @ root))).sum()
    density = stats.multivariate_normal(cov=features.T @ features + 0.3 * np.eye(5)).logpdf(y)
    found = limit_posterior(NETWORK, x, y, x, 0.3).compare(features[None], y)
    expected = [density + 2.5 * np.log(2 * np.pi * 0.3), apart - 2 * shared, apart]
    np.testing.assert_allclose(np.ravel(found), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("case", "arguments", "method", "slack"),
    [
        (one_input, (4, 7.0), "importance sampling", 1.06),
        (one_input, (4, 20.0), "tempering", 1.25),
        (one_neuron, (4, 0.1), "importance sampling", 1.08),
        (one_neuron, (8, 0.004), "tempering", 1.35),
    ],
)
def test_the_bound_and_the_estimates_agree_with_quadrature(case, arguments, method, slack):
    truth = case(*arguments)
    found = sn.posterior(*truth[:3], noise_var=truth.noise_var, level=0.9998, rng=0)
    assert found.method == method
    assert truth.coupled < found.w2_bound.value < slack * truth.coupled
    estimate = found.coupling_estimate
    assert abs(estimate.value - truth.coupled) < 4 * estimate.standard_error < 0.1 * truth.coupled
    assert found.bound.trivial == pytest.approx(truth.apart, abs=4 * estimate.standard_error)
    for gap, exact in ((found.mean_gap, truth.mean_gaps), (found.std_gap, truth.std_gaps)):
        assert abs(gap.largest - exact.max()) < 4 * gap.largest_error
        assert abs(gap.mean - exact.mean()) < 4 * gap.mean_error
    assert found.w2_bound.label == "Bures, statistical at 99.98%"
    assert not any("assume" in note for note in found.notes)


def synthetic(rng, tempered, points=1, trend=0.0):
    """Draws whose posterior is N(0, 1): N(-1, 1) with weights, or runs that share a part of their noise."""
    if tempered:
        values = 0.6 * rng.standard_normal((RUNS, 1, points)) + 0.8 * rng.standard_normal((RUNS, 20, points))
        values = (values + trend * np.linspace(-1, 1, 20)[:, None]).reshape(-1, points)
    else:
        values = rng.standard_normal((2000, points)) - np.eye(points)[0]
    first, count = values[:, 0], len(values)
    weights = np.full(count, 1 / count) if tempered else special.softmax(first)
    return Sample(Draws(values, np.ones_like(values), first, first + 100, first), weights, blocks(count, 20), tempered)


@pytest.mark.parametrize("tempered", [False, True])
def test_the_standard_error_respects_weights_and_runs(tempered):
    rng = np.random.default_rng(0)
    found = [estimate_cost(synthetic(rng, tempered)) for _ in range(500)]
    errors, stated = np.array([((each.value - 10) ** 2, each.standard_error**2) for each in found]).T
    assert abs(np.mean(errors - stated)) < 4 * stats.sem(errors - stated) < stated.mean() / 2


@pytest.mark.parametrize("tempered", [False, True])
def test_errors_are_the_size_of_gaps_that_are_all_noise(tempered):
    rng, process = np.random.default_rng(0), Predictive(np.zeros((1, 20)), np.full((1, 20), 2.0), np.ones(1))
    found = [gaps(synthetic(rng, tempered, points=20), process) for _ in range(100)]
    for kind in zip(*found, strict=True):
        ratios = np.mean([(gap.largest / gap.largest_error, gap.mean / gap.mean_error) for gap in kind], axis=0)
        assert ((ratios > 0.7) & (ratios < 1.3)).all()


def test_a_drift_that_the_runs_share_is_seen():
    rng = np.random.default_rng(0)
    assert synthetic(rng, True, trend=1.0).drifts
    assert not synthetic(rng, True).drifts


def test_collapsed_weights_move_to_tempering_and_a_small_sample_says_so():
    network = sn.DeepNetwork("relu", [6])
    found = sn.posterior(network, LINE, np.sin(4 * LINE[:, 0]), noise_var=0.01, effort=0.02, rng=0)
    assert found.method == "tempering"
    assert "too small" in found.notes[0]


@pytest.mark.parametrize("noise_var", [1.0, 0.01])
def test_one_seed_gives_one_result_and_one_rising_bar(at_each_thread_count, noise_var):
    def run():
        calls, network = [], sn.DeepNetwork("relu", [250])
        options = {"noise_var": noise_var, "effort": 0.2, "rng": 0, "progress": lambda *call: calls.append(call)}
        found = sn.posterior(network, LINE, np.sin(5 * LINE[:, 0]), QUERIES, **options)
        done, totals = zip(*calls, strict=True)
        assert list(done) == sorted(done)
        assert set(totals) == {done[-1]}
        assert len(set(done)) > 2
        return found.method, found.network.means.tolist(), found.w2_bound, found.bound, found.coupling_estimate

    first, second = at_each_thread_count(run)
    assert first == second
    assert (first[0] == "tempering") == (noise_var < 1)


def test_points_with_no_variance_are_left_out_of_the_gaps():
    def mean_gap(queries):
        network = sn.DeepNetwork("relu", [4], bias_var=0)
        return sn.posterior(network, [[1.0]], [2.0], queries, noise_var=1, effort=0.1, rng=0).mean_gap

    both = mean_gap([[0.0], [1.0]])
    assert both.largest == both.mean > 0
    assert np.isnan(mean_gap([[0.0]]).largest)


def test_quantiles_invert_the_mixture():
    means, weights = np.array([[0.0], [5.0]]), np.array([0.3, 0.7])
    point = Predictive(means, np.array([[1.0], [4.0]]), weights).quantile(0.4)
    assert weights @ special.ndtr((point - means[:, 0]) / [1, 2]) == pytest.approx(0.4)


@pytest.mark.parametrize("rank", [2, 9])
def test_both_forms_of_the_linear_algebra_give_the_textbook_posterior(rank):
    rng = np.random.default_rng(0)
    train, queries, y = rng.standard_normal((rank, 5)), rng.standard_normal((rank, 3)), rng.standard_normal(5)
    means, variances, logs = Model(STACK, train, y, queries, 0.3).solve(train[None], queries[None])
    covariance, cross = train.T @ train + 0.3 * np.eye(5), train.T @ queries
    np.testing.assert_allclose(means[0], y @ np.linalg.solve(covariance, cross))
    np.testing.assert_allclose(
        variances[0], np.diag(queries.T @ queries - cross.T @ np.linalg.solve(covariance, cross))
    )
    assert logs[0] == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(y))
