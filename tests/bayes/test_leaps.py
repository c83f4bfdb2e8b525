import math
from itertools import islice

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special

from spherenets.bayes.mcmc import hamiltonian as samplers
from spherenets.bayes.mcmc import leaps
from spherenets.bayes.mcmc.emulator import emulate, heights_at


class TwoModes:
    """Gaussians of unequal shapes, ten deviations apart, with masses 1/4 and 3/4, and a flat prior."""

    size, prior_width = 3, 1.0
    centres, deviations = np.array([[-2.0, 0, 1], [2, 0.5, -1]]), np.array([[0.4, 0.3, 0.6], [0.4, 0.6, 0.4]])

    def log_priors(self, states):
        return np.zeros_like(states), np.zeros_like(states)

    def log_posterior(self, state):
        white = (state - self.centres) / self.deviations
        logs = np.log([0.25, 0.75] / self.deviations.prod(axis=1)) - np.sum(white**2, axis=1) / 2
        return np.logaddexp(*logs), -special.softmax(logs) @ (white / self.deviations)

    def log_likelihood(self, state):
        return self.log_posterior(state)[0]


@pytest.fixture(scope="module")
def plan():
    return leaps.prepare(TwoModes, list(TwoModes.centres), 25, np.random.default_rng(0))[0]


def draws_of(plan, count):
    return np.array([state for state, _ in islice(leaps.chain(TwoModes(), plan, np.random.default_rng(1)), count)])


def test_hamiltonian_moves_alone_stay_in_their_mode(plan):
    assert (draws_of(leaps.ChainSetup(TwoModes.centres[0], plan.tuning), 300)[:, 0] < 0).all()


@pytest.mark.parametrize("power", [1, 0.6], ids=["as fitted", "a wrong emulator"])
def test_leaps_weigh_the_modes_and_keep_their_shapes(plan, power):
    wrong = plan.survey.emulator._replace(weights=power * plan.survey.emulator.weights)
    draws = draws_of(plan._replace(survey=plan.survey._replace(emulator=wrong)), 2500)
    right = draws[:, 0] > 0
    squares = np.sum(((draws - TwoModes.centres[1 * right]) / TwoModes.deviations[1 * right]) ** 2, axis=1)
    for values, mean, variance in ((1.0 * right, 0.75, 3 / 16), (squares, 3, 6)):
        effective = array_stats.ess(values[None], method="mean")
        assert effective > 500
        assert abs(values.mean() - mean) < 4 * math.sqrt(variance / effective)


def test_a_repair_learns_the_mode_that_the_survey_missed_and_a_chain_found():
    rng = np.random.default_rng(0)
    plans = leaps.prepare(TwoModes, [TwoModes.centres[0]] * 2, 12, rng)
    assert (draws_of(plans[0], 100)[:, 0] < 0).all()
    states = np.array([draws_of(leaps.ChainSetup(centre, plans[0].tuning), 30) for centre in TwoModes.centres])
    right = draws_of(leaps.repair(TwoModes, plans, plans[0].survey, states, 25, rng)[0], 300)[:, 0] > 0
    assert abs(right.mean() - 0.75) < 4 * math.sqrt(3 / 16 / 100)


def test_the_emulator_matches_values_and_slopes_and_holds_between_them():
    model, rng = TwoModes(), np.random.default_rng(0)
    states = model.centres[1] + model.deviations[1] * rng.standard_normal((90, 3))
    points = [samplers.point_at(model, state) for state in states]
    emulator, steps = emulate(model, points[:60], 2400), 1e-3 * np.eye(3)
    errors = heights_at(emulator, states) - [point.height for point in points]
    assert np.ptp(errors[:60]) < 0.01 and np.median(np.abs(errors[60:] - errors[0])) < 0.01
    slope = (heights_at(emulator, states[0] + steps) - heights_at(emulator, states[0] - steps)) / 2e-3
    np.testing.assert_allclose(slope, points[0].gradient, atol=0.01)
    assert heights_at(emulator, [np.full(3, 50.0)]) == -math.inf


class Trade:
    """The data fix only the sum of four scales. By symmetry each is the largest, on its own arm, with chance 1/4."""

    size, prior_width = 4, 1.0

    def log_priors(self, states):
        return -states / 2 - np.exp(-states) / 4, -1 / 2 + np.exp(-states) / 4

    def log_likelihood(self, state):
        return -((np.logaddexp.reduce(state) - 5) ** 2) / 2 / 0.15**2

    def log_posterior(self, state):
        if np.abs(state).max() > 200:
            return -math.inf, np.zeros(4)
        (priors, slopes), pull = self.log_priors(state), (5 - np.logaddexp.reduce(state)) / 0.15**2
        return self.log_likelihood(state) + priors.sum(), slopes + pull * special.softmax(state)


def test_the_survey_follows_ridges_to_the_arms_that_no_chain_started_on():
    rng = np.random.default_rng(0)
    plan = leaps.prepare(Trade, [np.array([5.0, 0, 0, 0])] * 4, 25, rng)[0]
    largest = np.array([state.argmax() for state, _ in islice(leaps.chain(Trade(), plan, rng), 600)])
    for arm in range(4):
        effective = array_stats.ess(1.0 * (largest == arm)[None], method="mean")
        assert effective > 200
        assert abs(np.mean(largest == arm) - 1 / 4) < 4 * math.sqrt(3 / 16 / effective)
