"""The bounds on trained networks, against distances that are known another way."""

import math
from dataclasses import replace

import numpy as np
import pytest
from known_distances import trained_linear, trained_readout
from scipy import stats

import spherenets as sn
from spherenets._support.threads import one_thread
from spherenets.distances.confidence import lower_limit_of_sum
from spherenets.distances.metrics import GAP, TRAINED_W_2
from spherenets.distances.mixture.flow import flow_square
from spherenets.distances.runner import run
from spherenets.distances.trained.course import FOR_W_2, Course
from spherenets.distances.trained.gap import rare_share, trimmed_upper

RNG = np.random.default_rng(0)
X, Z, Y = RNG.normal(size=(6, 3)), RNG.normal(size=(2, 3)), RNG.normal(size=(6, 2))


def alone(metric, name, side, problem, effort):
    methods = tuple(method for method in metric.methods if (method.name, method.side) == (name, side))
    return getattr(run(replace(metric, methods=methods), replace(problem, _shared={}), effort=effort, rng=0), side)


@pytest.mark.parametrize("case", [trained_linear, trained_readout])
def test_the_gap_and_the_waves(case):
    problem, distance, gap = case()
    assert 0.85 * gap < alone(GAP, "trained copies", "lower", problem, 1) <= gap
    assert gap <= alone(GAP, "trained copies", "upper", problem, 1) < 1.4 * gap
    assert 0.5 * distance < alone(TRAINED_W_2, "waves", "lower", problem, 0.3) <= distance
    found = sn.linearisation_gap(problem.network, problem.domain.rows, rng=1)
    assert found.value == pytest.approx(gap, rel=0.08)  # four standard errors
    assert found.interval[0] <= gap <= found.interval[1]


def test_the_waves_of_a_model_with_a_constant_bias_stay_below_its_upper_side():
    nn = pytest.importorskip("torch").nn

    def shifted(width):
        first, last = nn.Linear(3, width, bias=False), nn.Linear(width, 2)
        nn.init.normal_(first.weight)
        nn.init.normal_(last.weight, std=0.5 * width**-0.5)
        nn.init.constant_(last.bias, 1.5)
        return nn.Sequential(first, nn.ReLU(), last)

    found = sn.w2(sn.Trained(sn.TorchNetwork(shifted, 16), X, Y, 0.01, 2, "last"), Z[:1], effort=0.02, rng=0)
    sides = {(bound.method, bound.side): bound.value for bound in found.bounds}
    assert sides["waves", "lower"] < sides["readout mixture", "upper"] < 0.3 * found.scale


def test_the_linearisation():
    problem, _, gap = trained_linear()
    start = 0.5 * 0.0435164  # L times the untrained distance of 16 linear neurons
    assert gap + start <= alone(TRAINED_W_2, "linearisation", "upper", problem, 0.1) < 1.5 * (gap + start)


def test_the_readout_mixture():
    problem, distance, _ = trained_readout()
    assert distance <= alone(TRAINED_W_2, "readout mixture", "upper", problem, 0.02) < 1.6 * distance


def test_the_spread_where_the_limit_has_converged():
    """With h = 1 the limit is its target after a step, and the network misses that by (1 - C) (f - y)."""
    trained = sn.Trained(sn.DeepNetwork("t", [64], 1, 0, parametrisation="ntk"), [[1.0]], [2.0], 0.5, 1, "last")
    distance = math.sqrt(stats.chi2(64, scale=1 / 64).expect(lambda c: (1 - c) ** 2 * (c + 4)))
    bracket = sn.w2(trained, [[1.0]], effort=0.2, rng=0)
    bounds = {bound.method: bound for bound in bracket.bounds}
    assert "spread" in bounds  # one that crosses is withdrawn
    spread = bounds["spread"]
    assert 0.9 * distance < spread.value <= bracket.lower <= distance <= bracket.upper < 1.3 * distance
    assert spread.finite_sample
    assert not bracket.upper_bound.finite_sample


def test_rounding_is_no_distance_where_all_networks_interpolate():
    x = np.linspace(-1, 1, 4)[:, None]
    trained = sn.Trained(sn.DeepNetwork("t^3 + t^2", [16], 1, 0.5), x, np.sin(5 * x), 1e-4, 1, "last")
    most = int(0.99e8 / trained.reach(1))
    assert sn.w2(trained, x, steps=[most], effort=0.01, rng=0)[0].lower == 0
    assert sn.linearisation_gap(trained.after(most), x, effort=0.1, rng=0).interval[0] == 0
    for steps, message in ((2 * most, "take at most"), (math.inf, "for ever")):
        with pytest.raises(ValueError, match=message):
            sn.w2(trained.after(steps), x)


def test_no_steps_are_the_untrained_network():
    network = sn.DeepNetwork("t", [4], 1, 0)
    trained = sn.Trained(network, [[2.0]], [1.0], 1e-9, 0)
    assert sn.w2(trained, [[1.0]], effort=0.01, rng=0) == sn.w2(network, [[1.0]], effort=0.01, rng=0)
    [few] = sn.w2(trained, [[1.0]], steps=[1], effort=0.03, rng=0)
    assert 0.141071 / 3 < few.lower <= 0.141071 <= few.upper < 1.5 * 0.141071


def test_a_last_layer_of_another_law():
    """Its bias of signs is most of the output, and is this far from a normal."""
    network = sn.DeepNetwork("t", [16], 0.01, [0, 1], weights=["gaussian", "uniform"], biases="signs")
    bracket, distance = sn.w2(sn.Trained(network, [[1.0]], [0.0], 1e-9, 1), [[1.0]], effort=0.02, rng=0), 0.6358
    assert 0.2 * distance < bracket.lower <= distance - 0.02
    assert distance - 0.02 <= bracket.upper < 1.1 * distance


def test_a_linearised_copy_is_the_same_network():
    trained = sn.Trained(sn.DeepNetwork("relu", [24], parametrisation="ntk"), X, Y[:, 0], 0.1, 200)
    (course := Course(trained, Z, [1, 200])).train(FOR_W_2, 0.002, np.random.default_rng(0), None)
    found = course.outcome(1)
    close = found.values - found.linearised[0][: len(found.values)]
    assert np.std(close) < 0.3 * np.std(found.values - found.predicted)


def test_a_list_of_steps_and_the_threads_change_nothing():
    trained = sn.Trained(sn.DeepNetwork("tanh", [8, 8], outputs=2), X, Y, 0.05, 9)
    late, zero, early = sn.linearisation_gap(trained, Z, steps=[9, 0, 3], effort=0.03, rng=0)
    with one_thread():
        assert early == sn.linearisation_gap(trained.after(3), Z, effort=0.03, rng=0)
    assert (zero.value, zero.kernel_drift, zero.interval) == (0, 0, (0, 0))
    assert 0 < early.kernel_drift < late.kernel_drift
    assert late.scale**2 == pytest.approx(np.sum((at := trained.limit(Z)).mean ** 2) + 2 * np.trace(at.covariance))


def test_diverging_copies_are_counted():
    """A copy diverges where |1 - h C| > 1, and after so many steps nearly all of those show it."""
    trained = sn.Trained(sn.DeepNetwork("t", [4], 1, 0, parametrisation="ntk"), [[1.0]], [1.0], 0.6, 5000, "last")
    gap, chance = sn.linearisation_gap(trained, [[1.0]], effort=0.3, rng=0), stats.chi2.sf(4 * 2 / 1.2, 4)
    assert gap.diverged / gap.copies == pytest.approx(chance, abs=4 * math.sqrt(chance / gap.copies))
    assert gap.value == gap.interval[1] == math.inf
    assert gap.to_dict()["value"] is None
    assert f"{gap.diverged:,} of {gap.copies:,} trained copies diverged" in repr(gap)
    for layers, rate in (("last", 0.6), ("all", 0.45)):
        bracket = sn.w2(replace(trained, layers=layers, learning_rate=rate, steps=100), [[1.0]], effort=0.01, rng=0)
        assert bracket.lower > bracket.scale
        assert bracket.upper == math.inf
        assert "trained copies diverged" in bracket.skipped[0].reason


def test_the_trimmed_limit_covers_a_mean_that_is_infinite():
    count, risk, rng = 200, 0.1, np.random.default_rng(0)
    trimmed = 1 + math.log(1 / rare_share(count, risk))  # E min(1 / U, q)
    assert np.mean([trimmed_upper(1 / rng.random(count), risk) < trimmed for _ in range(1000)]) < risk
    assert trimmed_upper(np.array([0.0, 2.0] * 50), 4 / math.e) == pytest.approx(1 + math.sqrt(2 / 99) + 14 / 297)


def test_the_limit_on_a_sum_has_its_level():
    rng = np.random.default_rng(0)
    limits = [lower_limit_of_sum([rng.normal(1, 1, 100), rng.normal(2, 3, 400)], 0.1) for _ in range(2000)]
    assert np.mean(np.greater(limits, 3)) == pytest.approx(0.1, abs=4 * math.sqrt(0.09 / 2000))


def test_the_flow_with_means_against_quadrature():
    means, roots, x = np.array([-0.8, 0.3]), np.array([0.7, 1.5]), np.linspace(-12, 12, 2001)[:, None, None]
    t = (np.arange(100)[:, None] + 0.5) / 100
    densities, growth = stats.norm.pdf(x, t * means, 1 + t * (roots - 1)) / 2, 1 + t * (roots - 1)
    flux = np.sum(densities * (means + (roots - 1) * (x - t * means) / growth), axis=2)
    expected, rng = np.sum(flux**2 / densities.sum(axis=2)) * 0.012 / 100, np.random.default_rng(0)
    found = [flow_square(roots[:, None, None] ** 2, np.ones(1), 1, rng, means[:, None, None]) for _ in range(100)]
    assert np.mean(found) == pytest.approx(expected, abs=4 * stats.sem(found))


def test_other_distances_refuse_a_trained_network():
    trained = sn.Trained(sn.DeepNetwork("relu", [8]), X, Y[:, 0], 0.01, 3)
    for ask in (sn.tv, sn.kl):
        with pytest.raises(ValueError, match="not Trained"):
            ask(trained, Z)
    for ask in (sn.linearisation_gap, lambda *given: sn.w2(*given, steps=[1])):
        with pytest.raises(ValueError, match="takes a Trained network"):
            ask(trained.network, Z)
