import math
from dataclasses import replace

import numpy as np
import pytest

import spherenets as sn
from spherenets.distances.method import Method, Need, StepAside
from spherenets.distances.metrics import METRICS, WF_2
from spherenets.distances.public import on_sphere
from spherenets.distances.runner import run, unmet_need

NETWORK, DEEP = sn.Network("t^2", 2, 4), sn.DeepNetwork("relu", [4])
NEVER = Need("the impossible", lambda problem: False, lambda problem: "it is impossible")


def run_these(*methods, **options):
    return run(replace(WF_2, methods=methods), on_sphere(NETWORK), **{"effort": 1} | options)


def random_method(name, *needs):
    return Method(name, "lower", needs, lambda problem, draws: draws.rng.random(), "statistical")


def test_the_risk_is_divided_among_the_methods_that_run():
    risks = [Method(name, "lower", (), lambda problem, draws: draws.risk, "statistical") for name in "abc"]
    bracket = run_these(*risks, random_method("d", NEVER), level=0.94)
    assert [bound.value for bound in bracket.bounds] == pytest.approx([0.02] * 3)
    assert {bound.level for bound in bracket.bounds} == {0.94}


def test_a_new_method_leaves_the_draws_of_the_others_as_they_were():
    alone, (new, old) = run_these(random_method("a"), rng=1), run_these(*map(random_method, "ba"), rng=1).bounds
    assert alone.bounds == (old,)
    assert new.value != old.value


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: run_these(random_method("a"), rng=rng).lower,
        lambda rng: sn.twins(NETWORK, [[1.0, 0.0]], rng=rng).l2[0],
        lambda rng: sn.posterior(DEEP, [[1.0]], [0.5], effort=0.01, rng=rng).network.mean[0],
        lambda rng: sn.rates("t^2", 2, [4], samples=5, rng=rng).rows[0].sampled.value,
    ],
)
def test_draws_follow_the_state_of_the_generator(draw):
    generator, other = np.random.default_rng(0), np.random.default_rng(1)
    other.bit_generator.state = generator.bit_generator.state
    first = draw(generator)
    assert draw(other) == first != draw(generator)


def test_who_steps_aside_is_data_and_words():
    def gives_up(problem):
        raise StepAside("it is tired")

    first = Method("first", "upper", (NEVER,), None)
    bracket = run_these(
        first,
        Method("second", "upper", (), gives_up),
        stand_in := Method("stand-in", "upper", (), lambda problem: 2.0, instead_of=(first.name,)),
        Method("idle", "upper", (), None, instead_of=(stand_in.name,)),
        Method("for others", "upper", (replace(NEVER, failure=None),), None),
    )
    assert bracket.skipped == (("first", "it is impossible"), ("second", "it is tired"))
    assert bracket.notes[0] == "The method first steps aside: it is impossible."
    assert bracket.to_dict()["skipped"][1] == {"method": "second", "reason": "it is tired"}
    assert bracket.upper_bound.method == "stand-in"


def test_progress_rises_to_its_end():
    seen = []
    sn.w2(DEEP, [[1.0]], effort=0.01, rng=0, progress=lambda done, total: seen.append(done / total))
    assert seen == sorted(seen) and seen[0] < 0.5 and seen[-1] == 1


def test_the_scale_is_the_size_of_the_limit():
    assert sn.wf2(NETWORK).scale == sn.wf_inf(NETWORK).to_dict()["scale"] == pytest.approx(math.sqrt(3))
    deep = sn.DeepNetwork("relu", [4], 2, 0, outputs=3)
    assert sn.w2(deep, [[1.0], [2.0]], effort=0).scale == pytest.approx(math.sqrt(3 * (2 + 8)))


def test_an_asymptote_outside_the_bracket_is_withheld():
    assert run_these().asymptote == pytest.approx(51**0.5 / 16)
    assert run_these(Method("a", "upper", (), lambda problem: 0.1)).asymptote is None


@pytest.mark.parametrize("change", [{"weights": "sphere"}, {"bias_var": 0.5}, {"readout": "uniform"}])
@pytest.mark.parametrize("metric", ["wf2", "wfinf"])
def test_proofs_step_aside_for_other_laws(metric, change):
    problem = on_sphere(sn.Network("t^2", 2, 4, **change))
    proved = [method for method in METRICS[metric].methods if method.trust == "proved"]
    assert proved and all(unmet_need(method, problem) for method in proved)


@pytest.mark.parametrize(
    ("call", "wrong", "wanted"),
    [
        (sn.wf2, "relu", "Network or a DeepNetwork"),
        (sn.wf_inf, DEEP, "Network"),
        (sn.sampled_wf2, DEEP, "Network"),
        (sn.sampled_wf_inf, DEEP, "Network"),
        (sn.exact.proved_upper, DEEP, "Network"),
        (lambda network: sn.twins(network, [[1.0, 0.0]]), DEEP, "Network"),
        (
            lambda network: sn.w2(network, [[1.0, 0.0]]),
            "relu",
            "Network, a DeepNetwork, a FeatureNetwork or a TorchNetwork",
        ),
        (lambda network: sn.sampled_wp(network, [[1.0, 0.0]]), "relu", "network"),
        (lambda network: sn.deep_rates(network, [[1.0, 0.0]]), "relu", ".*etwork"),
        (lambda network: sn.functional_limit(network, np.ones((32, 2))), NETWORK, "DeepNetwork"),
        (lambda network: sn.posterior(network, [[1.0, 0.0]], [1.0]), "relu", "DeepNetwork"),
    ],
)
def test_the_wrong_kind_of_network_is_told_the_right_one(call, wrong, wanted):
    with pytest.raises(ValueError, match=f"takes a {wanted}, not {type(wrong).__name__}"):
        call(wrong)
