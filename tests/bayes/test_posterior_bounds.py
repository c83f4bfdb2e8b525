import pickle
from dataclasses import replace

import numpy as np
import pytest
from coverage_posterior import bounds, far_bump, one_input
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import spherenets as sn
from spherenets.bayes.posterior import lemma
from spherenets.bayes.posterior.coupling import bound_cost, scores
from spherenets.bayes.posterior.frontier import Frontier
from spherenets.bayes.posterior.limit import limit_posterior

X, Y = np.array([[-1.0], [0.5]]), np.array([2.5, -0.5])


def problem(seed, rows, noise_var, bias_var):
    """Its frontier, and log L and d of the covariances F^T F + bias_var 11^T."""
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((rows, 2)), rng.standard_normal(rows) * rng.choice([0, 0.3, 3])
    limit = limit_posterior(sn.DeepNetwork("relu", [4], bias_var=bias_var), x, y, x, noise_var)

    def compare(features):
        bias = np.full((len(features), 1, rows), bias_var**0.5)
        return limit.compare(np.concatenate([features, bias], axis=1), y)[:2]

    return Frontier.of(limit, y, bias_var), compare, y


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([1e-6, 0.01, 1, 1e4]), st.sampled_from([0, 0.1, 10]))
def test_no_covariance_passes_the_frontier_and_scores_fall(seed, rows, noise_var, bias_var):
    frontier, compare, y = problem(seed, rows, noise_var, bias_var)
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((500, rows, rows)) * 10 ** rng.uniform(-5, 4, (500, rows, 1))
    features *= rng.random((500, rows, 1)) < 0.5
    features[:250, 0] += y * rng.uniform(0, 2, (250, 1))  # the best fits are near y y^T
    logs, costs = compare(features)
    envelope = frontier.log_likelihood(costs)
    assert (logs <= envelope).all()
    assert (costs <= frontier.largest_cost).all()

    above = 1.0
    for square in frontier.largest_cost * np.geomspace(1e-6, 0.999, 40):
        found = scores(logs, costs, envelope, frontier, square)
        assert (found <= above + 1e-9 * np.abs(above) + 1e-300).all()
        if (log_ceiling := frontier.peak(square)[1]) > -600:
            ratios = np.exp(logs - log_ceiling) * (costs - square)
            assert (found >= ratios - 1e-9 * np.abs(ratios) - 1e-300).all()
        above = found


@pytest.mark.parametrize(("seed", "rows", "bias_var"), [(0, 1, 0.0), (1, 3, 0.1), (2, 3, 0.0), (4, 4, 0.1)])
def test_the_ceiling_is_nearly_attained(seed, rows, bias_var):
    frontier, compare, y = problem(seed, rows, 0.1, bias_var)

    def loss(entries):
        logs, costs = compare(entries.reshape(1, -1, rows))
        return -logs[0] - np.log(costs[0])

    largest = -min(optimize.minimize(loss, start + 0.01).fun for start in (y / 3, y))
    assert largest < frontier.peak(0)[1] < largest + np.log(2)


def test_the_bet_keeps_its_level_against_the_worst_rare_event():
    """Draws miss an atom at the peak of the frontier with a chance just above the risk, so the bound must cover it."""
    frontier, count, risk = problem(0, 1, 0.1, 0.0)[0], 1000, 0.01
    found = bound_cost(np.full(count, -3.0), np.zeros(count), frontier, risk) ** 2
    cost = frontier.peak(found)[0]
    chance = 1 - risk ** (1 / count)
    weight = chance * np.exp(frontier.log_likelihood(np.array(cost)))
    truth = cost * weight / (weight + (1 - chance) * np.exp(-3))
    assert truth < found < 1.3 * truth


def test_both_limits_keep_their_level():
    truth, seeds = one_input(4, 7.0), 150
    uppers, lowers = bounds(truth, seeds, effort=0.03, risk=0.2)
    assert np.sum(uppers < truth.coupled) <= stats.binom.isf(1e-4, seeds, 0.2)
    assert np.sum(lowers > truth.log_mu) <= stats.binom.isf(1e-4, seeds, 0.1)
    assert np.median(uppers) < 1.15 * truth.coupled


def test_an_atom_where_the_whole_layer_is_off_is_paid_for():
    truth = one_input(16, 0.0, noise_var=1e-4, bias_var=0.0)
    assert truth.w2 < truth.coupled == pytest.approx(4.53e-4, rel=0.01)
    assert (bounds(truth, 40, effort=0.04)[0] > truth.coupled).all()
    found = sn.posterior(*truth[:3], noise_var=1e-4, rng=0)
    assert truth.coupled < found.w2_bound.value < 3 * truth.coupled


def test_a_far_bump_that_carries_the_posterior_is_paid_for():
    truth = far_bump()
    assert 0.695 < truth.w2 < truth.coupled == pytest.approx(0.696, rel=0.01)
    uppers, lowers = bounds(truth, 40, effort=0.04)
    assert (uppers > truth.coupled).all()
    assert (lowers < truth.log_mu).all()
    assert truth.coupled < sn.posterior(*truth[:3], rng=0).w2_bound.value


def test_a_rare_huge_network_is_no_error():
    limit = limit_posterior(sn.DeepNetwork("relu", [4]), X, Y, X, 0.1)
    found = limit.compare(np.array([[[1e10, 0.0], [1e10, 0.0]]]), Y)
    assert found.logs[0] == pytest.approx(-np.log(2e21) / 2 - Y[1] ** 2 / 0.2)


@pytest.mark.parametrize("size", [1e14, 1e17, 1e30])
def test_rounding_cannot_make_a_huge_network_likely(size):
    """A covariance with an eigenvalue s has L <= (v / s)^(1/2). Parallel features leave the rest to rounding."""
    frontier, compare, _ = problem(1, 4, 0.1, 0.1)
    rng = np.random.default_rng(0)
    features = size * rng.standard_normal((500, 3, 1)) * rng.standard_normal((500, 1, 4))
    logs, costs = compare(features)
    assert (logs <= np.log(0.1 / np.sum(features**2, axis=(1, 2))) / 2 + 1e-9).all()
    assert (costs <= frontier.largest_cost).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from([1e-4, 0.1, 100]), st.sampled_from([1e-4, 0.1]))
def test_an_error_in_the_kernel_moves_the_posterior_no_more_than_is_paid(seed, rows, noise_var, error):
    rng, network = np.random.default_rng(seed), sn.DeepNetwork("t", [4])
    x, y = rng.standard_normal((rows, 1)), rng.standard_normal(rows) * rng.choice([0, 3])
    limit, kernel = limit_posterior(network, x, y, x, noise_var), network.kernel(x)
    values, vectors = np.linalg.eigh(kernel)
    root = (vectors * np.sqrt(values.clip(0))).T
    added = vectors[:, 0] * (error * limit.trace) ** 0.5  # where the kernel is least, an error matters most
    assert limit.compare(np.vstack([root, added])[None], y).coupled[0] <= limit.shift(y, error) ** 2


def test_a_prior_that_overflows_is_refused_by_name():
    network = sn.DeepNetwork("t^2", [2] * 12, weight_var=1 / 3, bias_var=0)
    with pytest.raises(ValueError, match="drawn from the prior overflows"):
        sn.posterior(network, [[3**0.5]], [1.0], effort=0.1, rng=0)


def test_a_pickle_without_the_estimate_opens():
    found = sn.posterior(sn.DeepNetwork("relu", [4]), X, Y, noise_var=1, effort=0.01, rng=0)
    del vars(found)["coupling_estimate"]
    assert "CouplingEstimate(value=nan" in repr(pickle.loads(pickle.dumps(found)))


@pytest.mark.parametrize(("target", "noise_var"), [(0.0, 1e-12), (1e6, 0.1)])
def test_the_bound_steps_aside_where_rounding_could_matter(target, noise_var):
    found = sn.posterior(sn.DeepNetwork("tanh", [32]), [[1.0]], [target], noise_var=noise_var, effort=0.01, rng=0)
    assert found.w2_bound is None
    assert "rounding" in " ".join(found.notes)


def test_the_limit_on_the_mean_likelihood_survives_underflow():
    logs = np.random.default_rng(0).standard_normal(1000)
    assert lemma.log_mean_lower(logs - 5000, 0.01) + 5000 == pytest.approx(lemma.log_mean_lower(logs, 0.01))
    assert 0.2 < lemma.log_mean_lower(logs, 0.01) < 0.5


def test_the_lemma_pays_for_monte_carlo_only_where_it_could_help():
    network = sn.DeepNetwork("relu", [64, 64])
    far = sn.posterior(network, X, Y, noise_var=0.01, effort=0.1, rng=0).bound
    near = sn.posterior(network, X, 0 * Y, noise_var=30, effort=0.1, rng=0).bound
    assert near.prior_distance < far.prior_distance == sn.w2(network, X, effort=0).upper
    assert far.vacuous
    assert far.finite_sample
    assert not near.vacuous


@pytest.mark.parametrize("finite_sample", [False, True])
def test_the_lemma_is_asymptotic_if_the_bound_between_the_priors_is(monkeypatch, finite_sample):
    def w2(network, x, effort, level=0.99, **options):
        sure = sn.w2(network, x, effort=0)
        sampled = sn.Bound("upper", 0.01, "Bures", "statistical", level, finite_sample)
        return replace(sure, bounds=(sampled,)) if effort else sure

    monkeypatch.setattr(lemma, "w2", w2)
    found = sn.posterior(sn.DeepNetwork("relu", [64]), X, 0 * Y, noise_var=30, effort=0.03, rng=0)
    assert found.bound.finite_sample == finite_sample
    assert ("asymptotic" in " ".join(found.notes)) != finite_sample
