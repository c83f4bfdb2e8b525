"""A two-layer network at points, where its kernel may be a series that is cut."""

import numpy as np
import pytest

import spherenets as sn

POLES = np.array([[1.0, 0, 0], [-1, 0, 0]])


@pytest.mark.parametrize("readout", ["gaussian", "signs"])
@pytest.mark.parametrize("odd", ["sign(t) + t/100", "tanh(1000*t)"])
def test_the_kernels_cut_is_not_taken_for_a_distance(odd, readout):
    """X(-x) = -X(x), so the pair is as far as one point is. The series alone would give X(x) + X(-x) a variance."""
    network = sn.Network(odd, 3, 200, readout, weights="sphere")
    limit = network.limit(POLES)
    assert 0 < 1 + limit.covariance[0, 1] / limit.covariance[0, 0] <= limit.error < 1e-3
    for metric, factor in ((sn.w2, 2**0.5), (sn.tv, 1)):
        one, both = (metric(network, points, effort=0.03, rng=0) for points in (POLES[:1], POLES))
        assert both.lower <= factor * one.upper and factor * one.lower <= both.upper


def test_a_repeated_point_leaves_the_total_variation_as_it_was():
    network = sn.Network("tanh", 3, 16, "gaussian", weights="sphere")
    one, twice = (sn.tv(network, POLES[rows], effort=0.05, rng=0) for rows in ([0], [0, 0]))
    assert max(one.lower, twice.lower) < min(one.upper, twice.upper) and twice.upper < 1.5 * one.upper < 0.2
