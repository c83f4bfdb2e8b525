import json
import math

import numpy as np
import pytest
from known_distances import known_distances

import spherenets as sn
from spherenets import proofs
from spherenets.distances.metrics import WF_2
from spherenets.networks.laws import EXACT_READOUTS


@pytest.mark.parametrize(
    ("name", "dim", "readout"), [("t^2", 3, "signs"), ("t^3", 3, "signs"), ("pi t^2 - t", 20, "gaussian")]
)
def test_the_constants_hold_the_computed_brackets(name, dim, readout, tmp_path):
    claim = proofs.SharpRate(name, dim, readout=readout)
    claim.prove().save(tmp_path / "rate.json")
    assert proofs.check(tmp_path / "rate.json").outcome == "proved"
    lows, highs = [], []
    for width in (2, 3, 17, 300, 10**4, 10**6, 10**9):
        bracket = sn.wf2(sn.Network(name, dim, width, readout), effort=0)
        lows.append(width * bracket.lower / float(claim._lower))
        highs.append(width * bracket.upper / math.log(width) / float(claim._upper))
    assert 1 < min(lows) < 5
    assert 0.5 < max(highs) < 1.01


def test_the_lower_constant_by_hand():
    """For t^2, E sigma^2, E sigma^4 and E sigma^6 are 3, 105 and 10395. At k = 2 the sixth moment is a binomial sum."""
    sixth = 2 * (10395 + 15 * 105 * 3) / 6**3
    lower = math.sqrt(3) * (105 / 9 - 3) / math.sqrt(8 * sixth + 120)
    assert float(sn.exact.proved_lower(sn.Network("t^2", 3, 2)).value) == pytest.approx(lower / 2, rel=1e-9)
    assert proofs.SharpRate("t^2", 3).statement.startswith(f"{math.floor(1000 * lower) / 1000} / k <= WF_2")


def test_the_proved_lower_bound_holds_the_known_distances():
    found = []
    for known in known_distances().values():
        network = known.problem.network
        if (
            known.metric is WF_2
            and isinstance(network, sn.Network)
            and network.neuron.is_standard
            and network.readout in EXACT_READOUTS
            and len(network.activation.name) < 6
        ):
            found.append(float(sn.exact.proved_lower(network).value) / known.high)
    assert len(found) >= 6
    assert 0.5 < max(found) < 1


def test_proved_capacity_is_near_the_computed_one():
    network = sn.Network("relu", 784, 4096)
    assert 0.98 < sn.exact.proved_lower(network).value / sn.wf2(network).lower < 1


def test_better_constants_are_undecided_and_say_why():
    assert proofs.SharpRate("t^2", 3, 0.4, 5).prove()
    assert "proved up to 0.426" in proofs.SharpRate("t^2", 3, 0.43, 5).prove().reason
    assert "at k = 2 the proof needs an upper constant of 4.75" in proofs.SharpRate("t^2", 3, 0.4, 4.7).prove().reason


def test_an_edited_constant_is_rejected(tmp_path):
    stored = proofs.SharpRate("t^2", 3).prove().certificate()
    stored["claim"]["upper"], stored["statement"] = "1", stored["statement"].replace("4.75", "1")
    (tmp_path / "rate.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="its claim is undecided"):
        proofs.check(tmp_path / "rate.json")


@pytest.mark.parametrize(
    ("name", "cause"), [("t^3 + 1", "lattice"), ("2t", "Gaussian"), ("relu", "polynomials only"), ("t^13", "degree 12")]
)
def test_where_there_is_no_such_rate(name, cause):
    with pytest.raises(ValueError, match=cause):
        proofs.SharpRate(name, 3)


def test_claims_on_the_distance_use_both_sides():
    distance = proofs.wf2("t^2", 3, 256)
    verdicts = [
        proofs.Inequality(claim).prove()
        for claim in (distance >= 0.003, distance <= 0.003, distance <= 0.07, distance >= 0.02)
    ]
    assert [verdict.outcome for verdict in verdicts] == ["proved", "refuted", "proved", "undecided"]
    assert "[0.00375" in verdicts[-1].reason


def test_the_power_of_the_dimension_holds_the_computed_brackets(tmp_path):
    claim = proofs.builtin_claims()["sharp-dimension-2"].build()
    assert claim.statement.startswith("WF_inf^2 <= 777 n^2 / k") and claim.statement.endswith("k <= n / 48")
    for dim, width in ((48, 1), (4800, 100), (960_000, 20_000)):
        assert dim**2 / (4 * width) < sn.wf_inf(sn.Network("t^2", dim, width)).lower ** 2 < 777 * dim**2 / width
    stored = claim.prove().certificate()
    stored["claim"]["upper"], stored["statement"] = "700", stored["statement"].replace("777", "700")
    (tmp_path / "power.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="its claim is undecided"):
        proofs.check(tmp_path / "power.json")


def test_claims_on_the_sup_norm_use_both_sides():
    distance = proofs.wf_inf("t^3", 784, 256)
    assert proofs.Inequality(distance >= 1000).prove() and proofs.Inequality(distance <= 30_000).prove()


@pytest.mark.parametrize(("name", "readout"), [("t^2", "signs"), ("t^3", "signs"), ("t", "gaussian")])
def test_the_rate_in_the_sup_norm(name, readout, tmp_path):
    claim = proofs.SharpRate(name, 3, readout=readout, metric="wfinf")
    claim.prove().save(tmp_path / "rate.json")
    assert "<= WF_inf <=" in proofs.check(tmp_path / "rate.json").claim.statement
    for width in (2, 256, 10**6):
        network = sn.Network(name, 3, width, readout)
        bracket, proved = sn.wf_inf(network), sn.exact.proved_lower(network, "wfinf").value
        assert (
            0 < claim._lower / width <= proved < bracket.lower < bracket.upper < claim._upper * math.log(width) / width
        )
    assert not proofs.SharpRate(name, 3, 1.01 * width * bracket.upper, readout=readout, metric="wfinf").prove()
    assert not proofs.SharpRate(name, 3, upper=0.07 * width * bracket.lower, readout=readout, metric="wfinf").prove()


@pytest.mark.parametrize("width", [1, 4, 100, 10**6])
def test_the_cosine_witness_of_a_product_of_normals(width):
    """For t with Gaussian readouts the value at a point has the characteristic function (1 + z^2 / k)^(-k/2)."""
    z = np.linspace(0.01, 4, 4000)
    best = np.max(np.abs(np.exp(-width / 2 * np.log1p(z * z / width)) - np.exp(-z * z / 2)) / z)
    found = sn.exact.proved_lower(sn.Network("t", 3, width, "gaussian"), "wfinf").value / best
    assert (0.9 if width >= 100 else 0.1) < found <= 1
