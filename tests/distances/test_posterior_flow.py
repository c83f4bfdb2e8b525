import numpy as np
import pytest
from scipy import special, stats

import spherenets as sn
from spherenets.distances.l2.posterior_flow import _chains, _streams, bound, plan
from spherenets.distances.l2.posterior_flow.path import BATCH, Moves, Path
from spherenets.networks.two_layer.harmonics.features import features
from spherenets.networks.two_layer.neuron import Neuron

SQUARE = features(Neuron(sn.Activation("t^2")), 2, 2)
TRUTH = {1: 0.84, 2: 0.51, 4: 0.30, 8: 0.17}  # t^2 at n = 2, each +- 0.01, by transport on a fine grid


def test_streams_are_sfc64_and_box_muller():
    theirs = np.random.SFC64(3)
    streams = theirs.state["state"]["state"].reshape(4, 1).copy()
    twin, uniforms, normals = streams.copy(), np.empty((2000, 1)), np.empty((2000, 1))
    _streams.fill_uniforms(streams, uniforms)
    np.testing.assert_allclose(uniforms[:, 0], theirs.random_raw(2000) / 2**64, atol=1e-15)
    _streams.fill_normals(twin, normals)
    expected = np.sqrt(-2 * np.log(uniforms[::2])) * np.exp(2j * np.pi * (uniforms[1::2] - 1 / 8))
    np.testing.assert_allclose(normals[::2] + 1j * normals[1::2], expected, atol=1e-13)


def at_one_y(path, theta, moves, batches):
    """The y of one draw, and the averages of many chains that start from that draw."""
    rng, thetas = np.random.default_rng(4), np.full(2 * BATCH, theta)
    (c, s), state = path.angles(thetas), path.new_state()
    start, _ = _chains.draw_start(
        SQUARE.tables, c / s / path.width**0.5, _streams.new_streams(rng, 2 * BATCH), state, 0.0, BATCH
    )
    y, found = s * start[:, :1], []
    for _ in range(batches):
        copies = tuple(np.repeat(part[..., :1], 2 * BATCH, axis=-1) for part in state)
        found.append(path.averages(thetas, y, copies, _streams.new_streams(rng, 2 * BATCH), moves))
    return y[:, 0], np.concatenate(found, axis=-1)


@pytest.mark.parametrize("moves", [Moves(True, False, 1200), Moves(True, True, 1200)])
def test_each_variate_has_mean_zero_given_y_and_a_wrong_one_does_not(moves):
    _, (plain, *variates) = at_one_y(Path(SQUARE, 8, 0.5), 0.6, moves, 10)

    def errors(values):
        return np.abs(values.mean(axis=1) / stats.sem(values, axis=1)).max()

    assert all(errors(variate) < 4 for variate in variates)
    assert errors(variates[0] + 0.3 * plain) > 4


@pytest.mark.parametrize("moves", [Moves(True, False, 1500), Moves(False, True, 1500)])
def test_posterior_means_agree_with_importance_sampling(moves):
    path, rng = Path(SQUARE, 2, 0.5), np.random.default_rng(0)
    y, averages = at_one_y(path, 0.7, moves, 6)
    c, s = path.angles(np.array([0.7]))
    z = sum(SQUARE(rng.standard_normal((2, 10**6))) * rng.choice([-1, 1], 10**6) for _ in range(2)) / 2**0.5
    g = (y[:, None] - c * z) / s
    speeds = (np.arccos(path.angles(np.array([0.7 + 1e-7]))[0]) - np.arccos(c)) / 1e-7
    velocities, weights = (
        np.sqrt(SQUARE.variances)[:, None] * speeds * (c * g - s * z),
        special.softmax(-np.sum(g**2, 0) / 2),
    )
    mean = velocities @ weights
    error = np.hypot(np.sqrt((velocities - mean[:, None]) ** 2 @ weights**2), stats.sem(averages[0], axis=1))
    assert (np.abs(averages[0].mean(axis=1) - mean) < 4 * error).all()
    assert np.abs(mean).max() > 30 * error.max()


def test_a_chain_that_never_moves_gives_the_cost_of_independent_draws():
    """Its velocity is c g - s z, of mean square E sigma^2 = 3, so the path has length (pi / 2) 3^(1/2)."""
    path, coefficients = Path(SQUARE, 4, 0.0), np.outer([1, 0, 0, 0], np.ones(3))
    strata = [
        plan.Stratum(*ends, Moves(False, False, 1), 300, share, coefficients)
        for ends, share in (((0, 0.5), 1 / np.pi), ((0.5, np.pi / 2), 1 - 1 / np.pi))
    ]
    found = plan.estimate(path, strata, np.random.default_rng(0))
    assert abs(found.mean - 3 * np.pi**2 / 4) < 4 * found.variance**0.5 < 0.5
    assert found.limit(0.01) ** 0.5 > TRUTH[4]


@pytest.mark.parametrize("width", TRUTH)
def test_true_distances_lie_in_their_brackets(width):
    bracket = sn.wf2(sn.Network("t^2", 2, width), effort=0.1, rng=0)
    [flow] = [b for b in bracket.bounds if b.label == "posterior flow, statistical at 99%, asymptotic"]
    assert bracket.lower <= TRUTH[width] + 0.01 and TRUTH[width] - 0.01 <= bracket.upper
    assert flow.value < 1.9 * TRUTH[width]
    assert tuple(b for b in bracket.bounds if b.trust == "computed") == sn.wf2(sn.Network("t^2", 2, width)).bounds


def test_the_witness_comes_close_to_the_asymptote_from_below():
    [found] = [b for b in sn.wf2(sn.Network("t^2", 2, 4096), effort=1, rng=0).bounds if b.method == "witness"]
    assert 0.85 < found.value * 4096 / (51**0.5 / 4) < 1


def test_a_jump_gets_a_falling_bound():
    narrow, wide = (sn.wf2(sn.Network("sign", 2, width), effort=0.2, rng=0) for width in (8, 64))
    assert wide.upper_bound.method == "posterior flow"
    assert wide.upper < 0.7 * narrow.upper


def test_the_stated_error_is_the_spread_between_runs():
    """An error understated by 1.8, which turns 99% into 90%, would put the ratio eight standard errors from 1."""
    path, strata, _ = bound.tune(bound.candidates(sn.Network("t^2", 2, 4), 0, np.inf), 0.02, np.random.default_rng(0))
    runs = [plan.estimate(path, strata, np.random.default_rng([1, seed])) for seed in range(100)]
    means, variances, limits = np.array([(run.mean, run.variance, run.limit(0.01)) for run in runs]).T
    assert abs(np.log(means.std(ddof=1) / variances.mean() ** 0.5)) < 4 / (2 * len(runs)) ** 0.5
    assert (limits >= means + special.ndtri(0.99) * variances**0.5).all()


def test_one_seed_gives_one_bracket(at_each_thread_count):
    one, two = at_each_thread_count(lambda: sn.wf2(sn.Network("tanh", 3, 16), effort=0.1, rng=5))
    assert one == two
    assert one.upper_bound.method == "posterior flow"


@pytest.mark.parametrize(
    ("dim", "width", "why"), [(784, 64, "harmonics"), (3, 10**9, "too large"), (3, 10**4, "needs an effort")]
)
def test_it_steps_aside_and_says_why(dim, width, why):
    bracket = sn.wf2(sn.Network("t^3", dim, width), effort=0.05, rng=0)
    assert why in dict(bracket.skipped)["posterior flow"]
    assert bracket.upper_bound.trust == "computed"


def test_the_command_refuses_a_bad_effort_and_advises_more(command):
    assert "at least 0" in command.refuses("rates", "relu", "--effort", -1)
    assert "--effort" in command.refuses("rates", "relu", "--effort", "much")
    assert "width 64: --effort 1 takes about" in command("rates", "t^3", "--widths", "64,1e9").err
    assert "effort" not in command("rates", "t^3", "--widths", "1e9").err
