"""The posterior flow at points. A linear network at orthonormal inputs is a scale mixture, so all is known of it."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_distances import deep_linear
from scipy import special, stats

import spherenets as sn
from spherenets.distances.method import Draws
from spherenets.distances.metrics import W_2
from spherenets.distances.points import limit
from spherenets.distances.points.last_layer import mixture_at
from spherenets.distances.points.posterior_flow import chains, plan
from spherenets.distances.points.posterior_flow.bound import POSTERIOR_FLOW, replicates
from spherenets.distances.points.posterior_flow.likelihood import Likelihood, hidden_layers, planted
from spherenets.distances.points.posterior_flow.path import FIRST_TIME, LAST_TIME, Path
from spherenets.distances.points.posterior_flow.pools import drawn_pool, pooled_square
from spherenets.distances.public import at_points
from spherenets.distances.runner import run

WIDTH, ROWS, OUTPUTS = 4, 5, 2
LINEAR = at_points(sn.DeepNetwork("t", [WIDTH], 1, 0, first_layer="unscaled"), np.eye(ROWS))
MOMENT = Path(np.ones(ROWS), singular=True).at(0.4)
SCALES = stats.chi2.ppf((np.arange(500) + 0.5) / 500, WIDTH) / WIDTH
POINTS = np.random.default_rng(0).standard_normal((40, 6))


@pytest.fixture
def rng():
    return np.random.Generator(np.random.SFC64(0))


def assert_mean(samples, expected, precision):
    assert abs(np.mean(samples) - expected) < 4 * stats.sem(samples) < precision


def true_velocity(squares):
    """E[S^-1 y - y | y] / y for `LINEAR` at `MOMENT`, where |y|^2 = squares. It is minus the score, less y."""
    variances = MOMENT.decays[0] ** 2 * SCALES + MOMENT.noise[0]
    logs = stats.chi2.logpdf(squares[:, None] / variances, ROWS) - np.log(variances)
    return special.softmax(logs, axis=1) @ (1 / variances) - 1, np.exp(logs).mean(axis=1)


def true_square():
    squares = np.linspace(0.01, 80, 1000)
    velocity, density = true_velocity(squares)
    return MOMENT.weights[0] * np.trapezoid(density * velocity**2 * squares, squares)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(1e-4, 1), st.floats(0.3, 1.9)), max_size=3), st.floats(1.1, 1.9), st.booleans())
def test_between_two_gaussians_the_cost_is_near_their_distance(others, first, singular):
    """With one fixed C, the velocity u_j = (1 / S_j - 1) y_j has the mean square (S_j - 1)^2 / S_j."""
    variances, ratios = np.array([(1, first), *sorted(others, reverse=True)]).T
    path = Path(variances, singular)
    cost = path.jump(ratios * variances, variances)
    for low, high in path.strata(FIRST_TIME, LAST_TIME, 300):
        moment = path.at((low + high) / 2, high - low)
        own = moment.decays**2 * ratios[: moment.size] + moment.noise
        cost += moment.weights @ ((own - 1) ** 2 / own)
    assert 0.999 < cost / (variances @ (np.sqrt(ratios) - 1) ** 2) < 1.25


def test_a_direction_left_out_costs_both_variances():
    assert Path(np.ones(1), False).jump(np.array([1, 0.3]), np.array([1, 0.1])) == pytest.approx(0.4)


def test_large_pools_give_the_true_speed_and_small_ones_more(rng):
    mixture = mixture_at(LINEAR, limit.principal(LINEAR), rng)[0]
    large, small = (
        [pooled_square(drawn_pool(mixture, ROWS, members, rng)[0], MOMENT, 1, rng).square for _ in range(count)]
        for members, count in ((400, 100), (6, 100))
    )
    assert_mean(large, true_square(), 0.2 * true_square())
    assert np.mean(small) - 4 * stats.sem(small) > true_square()


def test_a_chain_has_the_true_velocity_in_the_mean(rng):
    hidden, errors = hidden_layers(LINEAR, ROWS), []
    for _ in range(400):
        likelihood, start = planted(hidden, MOMENT, rng)
        truth = true_velocity(np.sum(likelihood.y**2, axis=0))[0] * likelihood.y
        errors.append(MOMENT.weights @ (truth * (chains.chain_mean(likelihood, start, 0.5, 0, rng) - truth))[:, 0])
    assert_mean(errors, 0, true_square() / 3)


def test_moves_keep_the_posterior_whatever_steers_them(rng, monkeypatch):
    """Without the accept step, this push would carry every parameter away."""
    monkeypatch.setattr(Likelihood, "gradient", lambda self, parameters, angle: 0.15 + 0.2 * parameters)
    problem = at_points(sn.DeepNetwork("relu", [3, 2], outputs=OUTPUTS), POINTS[:3, :2])
    hidden, moment, changes = hidden_layers(problem, 3), Path(np.ones(3), True).at(0.5), []
    for _ in range(500):
        likelihood, start = planted(hidden, moment, rng)
        _, (end, gain) = chains.trajectory(likelihood, start, 0.4, [2, 1], rng)
        before, after = (np.array([s.parameters.mean(), np.mean(s.parameters**2), s.potential]) for s in (start, end))
        changes.append([after - before, (after - before) * math.exp(-max(gain, 0))])
    proposed, accepted = np.abs(np.mean(changes, axis=0)) / stats.sem(changes)
    assert proposed.min() > 5 and accepted.max() < 4


def test_the_potential_and_its_gradient(rng):
    network = sn.DeepNetwork("tanh", [7, 5, 6], [1.5, 2, 1, 3], [0.1, 0.2, 0, 0.3], outputs=OUTPUTS)
    problem = at_points(network, POINTS[:4])
    variances, hidden = limit.principal(problem)[0], hidden_layers(problem, 4)
    likelihood, start = planted(hidden, Path(variances / variances[0], False).at(1.0), rng)
    seen = hidden.factor(start.parameters) @ likelihood.view
    density = stats.multivariate_normal(cov=seen.T @ seen + np.diag(likelihood.noise)).logpdf(likelihood.y.T).sum()
    assert start.potential == pytest.approx(-density - likelihood.y.size * math.log(2 * math.pi) / 2)
    nudged = [likelihood.state(start.parameters + nudge).potential for nudge in 1e-6 * np.eye(hidden.count)]
    slopes = (np.array(nudged) - start.potential) / 1e-6
    assert likelihood.gradient(start.parameters, 0.01) == pytest.approx(slopes, abs=2e-3 * np.abs(slopes).max())


def test_chains_still_move_where_single_precision_would_fail(rng):
    problem = at_points(sn.DeepNetwork("relu", [10]), POINTS)
    variances, hidden = limit.principal(problem)[0], hidden_layers(problem, 40)
    moment = Path(variances / variances[0], True).at(1e-4)
    gains = [next(chains.trajectory(*planted(hidden, moment, rng), 1e-6, [12], rng))[1] for _ in range(9)]
    assert np.median(np.abs(gains)) < 0.1


def test_chains_start_at_networks_of_the_right_law(rng):
    network = sn.DeepNetwork("relu", [5, 3], [1.5, 2, 1], [0.1, 0.5, 0.3])
    hidden = hidden_layers(problem := at_points(network, POINTS[:3]), 3)
    factors = np.array([hidden.factor(rng.standard_normal(hidden.count)) for _ in range(4000)])
    others = limit.stack(problem).factors(limit.inputs(problem), 40_000, rng)
    own, expected = factors.mT @ factors, np.mean(others.mT @ others, axis=0)
    assert (np.abs(own.mean(axis=0) - expected) < 4.5 * stats.sem(own)).all()


def test_with_twice_as_many_rows_as_neurons_it_is_within_three_times_the_distance():
    """At this least effort, the limit is about 2 to 3 times the distance, according to the seed."""
    known = deep_linear(rows=50, width=24, depth=2)
    assert plan.effort_for_chains(known.problem) == 0.3
    upper = run(replace(W_2, methods=(POSTERIOR_FLOW,)), known.problem, effort=0.3, rng=0).upper
    assert known.low <= upper < 3 * known.low


def test_a_rare_member_of_a_large_pool_is_paid_for(rng):
    """One member in 20,000 has 900 times the variance. Far out it is alone, so its whole speed counts."""
    whitened, moment = np.ones((20_000, 1, 1)), Path(np.ones(1), False).at(0.4)
    whitened[7] = 900
    own = moment.decays[0] ** 2 * 900 + moment.noise[0]
    found = [pooled_square(whitened, moment, 1, rng).square for _ in range(5)]
    assert found == pytest.approx([moment.weights[0] * (own - 1) ** 2 / own / 20_000] * 5, rel=0.5)


def test_one_seed_gives_one_result_and_reports_progress(at_each_thread_count):
    problem, reports = at_points(sn.DeepNetwork("relu", [8, 8]), POINTS), []

    def drawn():
        draws = Draws(0.3, 0.01, np.random.default_rng(0), lambda *done: reports.append(done), None)
        mixture = mixture_at(problem, limit.principal(problem), draws.rng)[0]
        chosen = plan.with_chains(problem, mixture, draws.effort, draws.rng)
        assert chosen.chains and len(chosen.strata)
        return replicates(mixture, chosen._replace(replicates=2), draws).tolist()

    one, two = at_each_thread_count(drawn)
    assert one == two and reports[:2] == [(1, 2), (2, 2)]


@pytest.mark.parametrize(
    ("network", "rows"),
    [
        (sn.DeepNetwork("relu", [16, 16]), 10),
        (sn.DeepNetwork("relu", [4096, 4096]), 40),
        (sn.DeepNetwork("relu", [16, 16], weights="uniform"), 40),
        (sn.DeepNetwork("sign", [16, 16]), 40),
    ],
    ids=["few rows", "wide", "other laws", "a jump"],
)
def test_no_chains_run_where_they_cannot_help(network, rows):
    assert plan.effort_for_chains(at_points(network, POINTS[:rows])) == math.inf


def test_a_note_names_the_effort_at_which_chains_run():
    network, points = sn.DeepNetwork("relu", [256] * 3), np.random.default_rng(0).standard_normal((300, 6))
    needed = plan.effort_for_chains(at_points(network, points))
    assert 1 < needed < 10
    assert f"The bracket is wide. An effort of {needed:g} would narrow it." in sn.w2(network, points, effort=0).notes
