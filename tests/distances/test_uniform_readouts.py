"""The chains on uniform readouts, against distances that a convolution gives."""

import numpy as np
import pytest
from quadratures import LAWS, sum_distance
from scipy import stats

from spherenets.distances.points._readouts import mean_velocity
from spherenets.distances.points.output_layer import conditional_squares
from spherenets.distances.points.uniform_readouts import squared_lengths, start_for
from spherenets.networks.laws import UNIFORM


@pytest.mark.parametrize("scales", [[1.0], [2.0, 1.0]])
def test_the_length_is_just_above_the_distance(scales):
    """Each coordinate has four neurons of its own, so the squared distances add."""
    features, rng = np.kron(np.diag(scales), np.ones((4, 1))), np.random.default_rng(0)
    speeds, rest = np.transpose([squared_lengths(features, rng) for _ in range(1000)])
    truth = sum_distance(*[LAWS["uniform"]] * 4) * np.linalg.norm(scales)
    before = start_for(len(scales), len(features)) * speeds[0] ** 0.5
    assert speeds[0] == pytest.approx(0.2 * np.sum(np.square(scales)))
    assert truth < before + (rest.mean() + 3 * stats.sem(rest)) ** 0.5
    assert 0.8 * truth < rest.mean() ** 0.5 < 1.25 * truth
    assert before + rest.mean() ** 0.5 < 0.7 * conditional_squares(features[None], UNIFORM)[0] ** 0.5


def test_a_long_chain_gives_the_posterior_mean():
    rng, rows = np.random.default_rng(0), np.array([[0.6], [0.8]])
    start, noise, ratio = np.array([1.5, 1.0]), np.array([0.7]), 1.3
    a = np.stack(np.meshgrid(*[np.linspace(-1, 1, 801)[1::2] * 3**0.5] * 2), axis=-1)
    g = noise + ratio * (start - a) @ rows[:, 0]
    expected = np.average((1 - a**2) / 2 @ rows[:, 0] ** 2 * g, weights=np.exp(-(g**2) / 2))
    found = [mean_velocity(rows, np.ones((1, 1)), start, noise, ratio, 9000, rng)[0] for _ in range(40)]
    assert abs(np.mean(found) - expected) < 4 * stats.sem(found) < abs(expected) / 5
