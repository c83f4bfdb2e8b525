"""Each method at points against a true distance within a factor 2, or its theorem evaluated apart from the library.

The statistical bounds that need a higher effort for this are in test_sensitivity.py.
"""

import math

import numpy as np
import pytest
from known_distances import known_distances

import spherenets as sn
from spherenets.distances.metrics import KL, TV, W_2
from spherenets.distances.public import at_points

RELU, CONSTANT = "w2 ('relu', [16], 2, 0.1) at 1", "w2 of a constant with signs"


@pytest.mark.parametrize(
    ("side", "name", "case"),
    [
        ("lower", "second moments", "w2 t^2, six layers"),
        ("upper", "independent draws", "w2 t^2, six layers"),
        ("lower", "one-point projection", CONSTANT),
        ("upper", "whole sphere", CONSTANT),
        ("upper", "Bures", "w2 ('1+30*step(t-3)', [4], 1, 0) at 1"),
        ("upper", "mixture flow", "w2 ('t', [4, 4], 1, 0) at 1"),
        ("upper", "posterior flow", RELU),
        ("lower", "witness", RELU),
        ("lower", "marginal witnesses", RELU),
        ("lower", "norm witnesses", "w2 linear, width 8, 3 x 1 values"),
        ("lower", "singular law", "tv of one neuron"),
        ("upper", "definition", "tv of one neuron"),
        ("upper", "sampled mixtures", "tv linear, width 8, 3 x 1 values"),
        ("lower", "norm witness", "tv linear, width 8, 3 x 1 values"),
        ("upper", "sampled mixtures", "kl linear, width 32, 1 x 3 values"),
        ("lower", "norm witness", "kl linear, width 32, 1 x 3 values"),
    ],
)
def test_near_a_known_distance(side, name, case, assert_within_twice):
    assert_within_twice(side, name, known_distances()[case])


@pytest.mark.parametrize("metric", [W_2, TV, KL], ids=lambda metric: metric.key)
def test_no_witness_is_zero(metric, bound_by):
    assert bound_by(metric, "lower", "no witness", known_distances()[RELU].problem) == 0


@pytest.mark.parametrize(
    ("name", "case"), [("singular law", "kl of one neuron"), ("singular part", "kl of a layer that may be off")]
)
def test_a_law_without_a_density_has_infinite_relative_entropy(name, case, bound_by):
    assert bound_by(KL, "lower", name, known_distances()[case].problem) == math.inf


def test_basteri_trevisan_for_two_linear_layers(bound_by):
    """At m orthonormal inputs a neuron s is standard normal, so M = I and E |s|^4 - |M|^2 = m (m + 1)."""
    problem = at_points(sn.DeepNetwork("t", [100, 400], 1, 0, outputs=2, first_layer="unscaled"), np.eye(3))
    expected = math.sqrt(2) * (math.sqrt(3 * 4 / 100) + math.sqrt(3 * 4 / 400))
    assert 1 <= bound_by(W_2, "upper", "Basteri-Trevisan", problem) / expected < 1.001
