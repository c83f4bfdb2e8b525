"""Every method, alone, on every problem with a known distance that meets its needs."""

from dataclasses import replace

import numpy as np
import pytest
import random_formulas
from hypothesis import given, settings
from hypothesis import strategies as st
from known_distances import known_distances
from quadratures import scale_mixture_distance

import spherenets as sn
from spherenets.distances.metrics import TABLES, WF_2
from spherenets.distances.runner import run, unmet_need

KNOWN = known_distances()


def admitted(known):
    return [method for method in known.metric.methods if unmet_need(method, known.problem) is None]


@pytest.mark.parametrize("known", KNOWN.values(), ids=KNOWN)
def test_every_method_holds(known):
    found = []
    for method in admitted(known):
        alone = replace(known.metric, methods=(replace(method, instead_of=()),))
        effort = 0.1 if method.name in ("posterior flow", "witness") and known.metric is WF_2 else 0.02
        effort = 0.05 if method.name == "posterior flow" and known.metric is not WF_2 else effort
        effort = 0.3 if "witness" in method.name and isinstance(known.problem.network, sn.FeatureNetwork) else effort
        found += run(alone, known.problem, effort=effort, level=0.9995, rng=0, proved=method.trust == "proved").bounds
    assert {bound.side for bound in found} == {method.side for method in admitted(known)}
    assert [b for b in found if (b.value > known.high if b.side == "lower" else b.value < known.low)] == []


def test_every_method_meets_a_known_distance():
    met = {(known.metric, method) for known in KNOWN.values() for method in admitted(known)}
    assert [(metric.key, m.name) for metric in TABLES for m in metric.methods if (metric, m) not in met] == []


def test_the_quadrature_itself():
    assert scale_mixture_distance(np.array([4.0]), np.ones(1), 1.0) == pytest.approx(1, rel=1e-3)
    assert scale_mixture_distance(np.array([0.0, 1e12]), np.array([1, 1e-12])) == pytest.approx(2**0.5, rel=1e-3)


@pytest.mark.parametrize(("faults", "count"), [("deep_faults", 8), ("slope_faults", 15)])
def test_random_formulas_with_far_or_thin_features(faults, count):
    @settings(max_examples=count)
    @given(st.integers(0, 10**6))
    def check(seed):
        assert random_formulas.check(seed, getattr(random_formulas, faults)) in ("right", "refused")

    check()
