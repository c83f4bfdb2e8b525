"""A new kind of network needs the interface alone."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from quadratures import LAWS, radial_distances, scale_mixture_distance, sum_distance
from scipy import stats
from scipy.spatial.distance import cdist

import spherenets as sn
from spherenets.distances.metrics import TV
from spherenets.networks.interface import Limit, LinearLastLayer
from spherenets.networks.laws import GAUSSIAN, UNIFORM
from spherenets.networks.tails import square_norms


@dataclass(frozen=True)
class Stumps(LinearLastLayer):
    """Each neuron is 1 above a threshold that is uniform on [0, 1], and 0 below it."""

    width: int
    readout_law: object = GAUSSIAN
    tails = square_norms(np.inf, 1)

    def features(self, points, rng):
        return 1.0 * (points > rng.uniform(size=self.width))

    def limit(self, points):
        return Limit((points + points.T - cdist(points, points)) / 2)

    def at_width(self, width):
        return replace(self, width=width)

    @property
    def hidden_widths(self):
        return (self.width,)


X = np.array([[0.3]])


def variances(width):
    return np.arange(width + 1) / width, stats.binom.pmf(np.arange(width + 1), width, 0.3)


def test_its_brackets_hold_the_truth():
    w2, tv = sn.w2(Stumps(4), X, effort=0.5, rng=0), sn.tv(Stumps(24), X, effort=0.2, rng=0)
    assert w2.lower <= scale_mixture_distance(*variances(4)) <= w2.upper < 2.5 * w2.lower
    mixture, masses = variances(24)
    assert tv.lower <= radial_distances(mixture[1:], masses[1:], 1)[TV] <= tv.upper < 4 * tv.lower


def test_it_gets_a_width():
    found = sn.width_needed(Stumps(8), X, error=0.15, rng=0)
    narrow, enough = (scale_mixture_distance(*variances(k)) / 0.3**0.5 for k in (found.too_narrow, found.enough))
    assert enough <= 0.15 < narrow
    assert found.enough < 10 * found.too_narrow


def test_its_readouts_may_have_any_law():
    found = sn.w2(Stumps(1, UNIFORM), np.ones((1, 1)), effort=0.5, rng=0)
    assert found.lower <= sum_distance(LAWS["uniform"]) <= found.upper < 2.5 * found.lower


def test_it_samples_itself_and_its_limit():
    points = np.array([[0.3], [0.8]])
    for draws in (Stumps(5, UNIFORM).sample(points, 4000, rng=0), Stumps(5).sample_limit(points, 4000, rng=0)):
        products = draws[:, :, None] * draws[:, None]
        assert (np.abs(products.mean(axis=0) - [[0.3, 0.3], [0.3, 0.8]]) < 4 * stats.sem(products)).all()


def test_what_it_cannot_do_is_named():
    with pytest.raises(ValueError, match="WF_2 takes a Network or a DeepNetwork, not Stumps"):
        sn.wf2(Stumps(4), dim=3)
