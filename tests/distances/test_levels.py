"""Finite-sample limits, and the choice between them and the asymptotic ones."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import spherenets as sn
from spherenets.distances.betting import betting_lower, betting_upper
from spherenets.distances.confidence import Limits, lipschitz_gap, upper_limits
from spherenets.distances.method import Method
from spherenets.distances.metrics import WF_2
from spherenets.distances.public import on_sphere
from spherenets.distances.runner import run
from spherenets.networks.tails import ORDERS


@pytest.mark.parametrize(("count", "risk"), [(16, 0.01), (20, 0.2), (300, 0.01)])
def test_betting_keeps_its_level_exactly_for_every_coin(count, risk):
    """A limit rises with the number of heads, so it errs most often for a chance just above one of its values."""
    heads = np.arange(count + 1)
    limits = np.array([betting_upper(1.0 * (np.arange(count) < number), 1, risk) for number in heads])
    assert max(stats.binom.pmf(heads, count, min(p + 1e-12, 1)) @ (limits < p + 1e-12) for p in limits[:-1]) <= risk
    exact = stats.beta.isf(risk, heads[:-1] + 1, count - heads[:-1])  # of Clopper and Pearson
    assert (limits[:-1] >= exact).all() and limits[0] < 1.6 * exact[0]


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=30), st.floats(-1e3, 0))
def test_a_lower_limit_lies_between_the_floor_and_the_mean(values, floor):
    assert floor <= betting_lower(np.array(values), floor, 0.01) <= np.mean(values) + 1e-9


def test_the_clipped_part_is_paid_for():
    """Y is 1e6 with chance 1e-5, and otherwise 1. A thousand draws see only ones."""
    found = upper_limits(np.ones(1000), 0.01, np.where(ORDERS > 2, np.inf, math.sqrt(1e7)), 0.0)
    assert found.asymptotic == 1 and found.finite == pytest.approx(math.sqrt(1e7 * math.log(200) / 1000), rel=0.05)


def test_with_many_draws_betting_costs_little():
    samples = np.random.default_rng(0).exponential(size=20_000)
    found = upper_limits(samples, 0.01, np.exp(special.gammaln(ORDERS + 1) / ORDERS), 0.0)
    assert 1 < (found.finite - samples.mean()) / (found.asymptotic - samples.mean()) < 2.5


def test_a_clipped_witness_ignores_what_its_draws_miss():
    pairs = np.random.default_rng(0).standard_normal((2, 5000)).T + np.array([1, 0])
    assert 0.85 < lipschitz_gap(pairs, pairs[:50], 0.01, math.inf).finite < 1


def settled(side, *limits):
    methods = [
        Method(str(i), side, (), lambda p, d, own=own: Limits(*own), "statistical") for i, own in enumerate(limits)
    ]
    bracket = run(replace(WF_2, methods=tuple(methods)), on_sphere(sn.Network("t^2", 2, 4)), effort=1)
    return getattr(bracket, f"{side}_bound")


@pytest.mark.parametrize(
    ("side", "limits", "value", "finite"),
    [
        ("upper", [(1, 1.2)], 1.2, True),
        ("upper", [(1, 1.3)], 1, False),
        ("upper", [(1, math.inf), (1.1, 1.2)], 1.2, True),
        ("upper", [(1, math.inf), (1.2, 1.3)], 1, False),
        ("lower", [(1, 0.85)], 0.85, True),
        ("lower", [(1, 0.7), (0.9, 0.85)], 0.85, True),
        ("lower", [(1, 0.7), (0.6, 0.6)], 1, False),
    ],
)
def test_a_side_is_finite_sample_where_that_costs_under_a_quarter(side, limits, value, finite):
    bound = settled(side, *limits)
    assert (bound.value, bound.finite_sample, "asymptotic" in bound.label) == (value, finite, not finite)
