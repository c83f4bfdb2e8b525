import json
import math

import pytest
import sympy as sp

import spherenets as sn
from spherenets import proofs
from spherenets.exact.rates.profiles import FAMILIES
from spherenets.exact.rates.relu import RELU

K, HUNDREDTH = sp.Symbol("k"), sp.Rational(1, 100)
CASES = [
    ("relu", 2, "signs"),
    ("relu", 3, "signs"),
    ("relu", 4, "gaussian"),
    ("tanh", 3, "signs"),
    ("erf", 3, "signs"),
    ("gelu", 3, "gaussian"),
]


def constants(claim):
    return (float(sp.Rational(claim.data()[side])) for side in ("lower", "upper"))


def test_the_command_certifies_relu_in_every_dimension(command, tmp_path):
    claims = command.json("prove", "relu-rate", "--out", tmp_path)["claims"]
    assert len(claims) == 18 and {claim["verdict"] for claim in claims} == {"proved"}
    assert (
        claims[3]["statement"]
        == "0.00495 k^(-3/8) <= WF_2 <= 15.2 k^(-3/8) for relu in dimension 5, with sign readouts"
    )
    stored = json.loads((tmp_path / "relu-rate-gaussian-3.json").read_text())
    assert stored["spherenets"] == sn.__version__ and "ReLU's rate" in stored["trusted"][0]
    assert command.json("prove", "--check", tmp_path)["valid"]
    assert len(command.json("prove", "relu-rate", "gelu", "--dim", 12)["claims"]) == 6


@pytest.mark.parametrize(("name", "dim", "readout"), CASES)
def test_false_neighbours_are_never_proved(name, dim, readout):
    claim, width = proofs.WidthRate(name, dim, readout=readout), 2**20
    (a, b), (lower, upper) = claim.exponents, constants(claim)
    bracket, factor = sn.wf2(sn.Network(name, dim, width, readout), effort=0), math.log(width) ** claim.logarithm
    assert claim.prove() and lower / width**a < bracket.lower and bracket.upper < upper * factor / width**b
    neighbours = [
        {"exponents": (a, b + HUNDREDTH), "upper": 10**100},
        {"exponents": (a - HUNDREDTH, b), "lower": sp.Rational(1, 10**100)},
        {"lower": 1.01 * bracket.upper * width ** float(a)},
        {"upper": 0.99 * bracket.lower * width ** float(b) / factor},
    ]
    for neighbour in neighbours:
        assert proofs.WidthRate(name, dim, readout=readout, **neighbour).prove().outcome == "undecided"


@pytest.mark.parametrize("name", ["erf", "gelu"])
def test_no_rate_of_one_is_proved_where_it_is_false(name):
    assert "up to the exponent" in proofs.WidthRate(name, 3, upper=10**200, exponents=1).prove().reason
    assert next(constants(proofs.WidthRate(name, 3, exponents=(1, 0.8)))) > 0.05


def test_an_edited_exponent_is_rejected(tmp_path):
    stored = proofs.WidthRate("relu", 3).prove().certificate()
    stored["claim"]["exponents"][1] = "19/25"
    (tmp_path / "rate.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="its claim is undecided"):
        proofs.check(tmp_path / "rate.json")


@pytest.mark.parametrize(("name", "dim"), [("sigmoid", 3), ("t^2", 3), ("tanh", 31), ("relu", 101)])
def test_what_the_theorems_do_not_cover(name, dim):
    with pytest.raises(ValueError, match="up to dimension"):
        proofs.WidthRate(name, dim)


@pytest.mark.parametrize("dim", [2, 3])
def test_proved_brackets_hold_the_computed_ones(dim):
    for width in (1, 2**40):
        proved, computed = (sn.rates("relu", dim, [width], proved=x).rows[0].bracket for x in (True, False))
        assert (proved.lower_bound.trust, proved.upper_bound.trust) == ("proved", "proved")
        assert (
            computed.lower / 4 < proved.lower < computed.lower < computed.upper < proved.upper < 1200 * computed.upper
        )


def test_claims_of_ones_own_over_every_width():
    distance, quarter = proofs.wf2("relu", 3, K), sp.Rational(1, 4)
    outcomes = {
        distance <= 10 / K**quarter: "proved",
        K ** (3 * quarter) * distance >= 0.02: "proved",
        1 - distance**2 >= 1 - 90_000 / K**1.5: "proved",
        distance <= 1: "proved",
        distance <= 0.01 / K: "refuted",
        distance <= 300 / K ** (3 * quarter + HUNDREDTH): "undecided",
        -distance <= -0.02 / K ** (3 * quarter - HUNDREDTH): "undecided",
        1 / distance <= 50 * K: "undecided",
    }
    assert {claim: proofs.Inequality(claim, {K: proofs.every(1)}).prove().outcome for claim in outcomes} == outcomes


def test_every_activation_with_a_rate_is_within_one_by_independent_draws():
    assert all(sn.Activation(formula).second_moment <= 0.5 + 1e-12 for formula in (RELU, *FAMILIES))
