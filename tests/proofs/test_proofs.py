import copy
import json
import re
import runpy
from fractions import Fraction
from pathlib import Path

import pytest
import sympy as sp

import spherenets as sn
from spherenets import exact, proofs
from spherenets.proofs import Inequality, PolynomialRate, ReluDecay, every

d, n = sp.symbols("d n")
TINY = sp.Rational(1, 10**25)
STORED = sorted(Path(__file__).with_name("format-1").glob("*.json"))


def test_the_builtin_claims_have_their_verdicts(command, tmp_path):
    claims = {claim["name"]: claim for claim in command.json("prove", "--out", tmp_path)["claims"]}
    refuted = {name: claim["counterexample"] for name, claim in claims.items() if claim["verdict"] != "proved"}
    assert refuted == {"lemma-16": {"n": 2}, "lemma-17-coefficients": {"m": 60}, "lemma-17-tails": {"d": 557}}
    assert claims["lemma-18"]["scope"] == "for m = 1, 2, .., 250"
    assert any("Tusnady" in theorem for theorem in claims["monomial-4"]["trusted"])
    for name in claims:
        assert command.json("prove", "--check", tmp_path / f"{name}.json")["verdict"] == claims[name]["verdict"]


def test_a_finite_claim_false_by_a_hair_is_refuted():
    enclosure = exact.enclose_tail("tanh", 10, digits=30)
    assert Inequality(proofs.tail("tanh", 10) <= sp.Rational(enclosure.upper) + TINY).prove()
    verdict = Inequality(proofs.tail("tanh", d) <= sp.Rational(enclosure.lower) - TINY, {d: [12, 10]}).prove()
    assert (verdict.outcome, verdict.counterexample) == ("refuted", {"d": 10})


def test_equality_is_decided_exactly_or_left_undecided():
    value = sp.Rational(1, 4) - 3 / (4 * sp.pi)
    assert Inequality(proofs.tail("relu", 2) <= value).prove().outcome == "proved"
    assert Inequality(proofs.tail("relu", 2) < value).prove().outcome == "refuted"
    assert Inequality(proofs.hermite("gelu", 1) <= 0.5).prove().outcome == "undecided"


def test_a_claim_for_every_dimension_false_by_a_hair_is_not_proved():
    constant = proofs.stein_constant("t^2", n)  # it is n + 1 + 10 / (n + 4)
    assert Inequality(constant > n + 1, {n: every(2)}).prove()
    assert Inequality(constant >= n + 1.001, {n: every(2)}).prove().counterexample == {"n": 9997}
    assert Inequality(constant >= n + 1 + TINY, {n: every(2)}).prove().counterexample == {"n": 10**26 - 3}
    assert Inequality(proofs.largest_eigenvalue(n, 2) <= 2 - TINY, {n: every(2)}).prove().outcome == "refuted"
    assert Inequality(proofs.least_eigenvalue(n, 5) >= 120 + TINY, {n: every(2)}).prove().outcome == "refuted"
    assert Inequality(proofs.least_eigenvalue(n, 5) >= 120, {n: every(2)}).prove()
    assert not Inequality(constant + 1 / (n - 5) ** 2 >= 1, {n: every(2)}).prove()
    assert not Inequality(proofs.tail("relu", d) <= 1, {d: every(1)}).prove()


def test_a_rate_too_small_by_a_hair_is_not_proved():
    known = (n**2 + 5 * n + 14) / (n + 4) + sp.Rational(83, 16)
    assert PolynomialRate("t^2", known).prove()
    assert PolynomialRate("t^2", known - TINY).prove().outcome == "undecided"
    count = n + (n - 1) * n * (n + 4) / 6
    assert PolynomialRate("t^3", count * exact.stein_constant("t^3"), metric="wfinf").prove()
    assert not PolynomialRate("t^3", count * exact.stein_constant("t^3") - TINY, metric="wfinf").prove()
    assert not PolynomialRate("t^2", 10**3 * n**2, metric="wfinf").prove()


def test_a_distance_is_never_refuted_by_an_upper_bound():
    assert Inequality(proofs.wf2("t^2", 3, 256) <= 0.0629).prove()
    assert Inequality(proofs.wf2("t^2", 3, 256) <= 0.0628).prove().outcome == "undecided"
    assert Inequality(proofs.wf2("t^2", 3, 256) >= 0.06).prove().outcome == "undecided"


@pytest.mark.parametrize(
    ("lower", "upper", "of"),
    [(0.0319, 0.091, "tails"), (0.031, 0.0908, "tails"), (0.1271, 0.451, "coefficients"), (0.12, 0.45, "coefficients")],
)
def test_relu_constants_false_by_a_hair_are_not_proved(lower, upper, of):
    assert not ReluDecay(lower, upper, of).prove()


def changed(node):
    """Copies of a JSON value, each with one number changed."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            for value in changed(node[key]):
                other = copy.copy(node)
                other[key] = value
                yield other
    elif type(node) is int:
        yield node + 1
    elif isinstance(node, str) and re.fullmatch(r"-?\d+(/\d+)?", node):
        yield str(Fraction(node) - Fraction(1, 10**30))


@pytest.mark.parametrize(
    "claim",
    [
        lambda: Inequality(proofs.tail("tanh", d) <= 1 / (3 * d), {d: range(1, 4)}),
        lambda: Inequality(proofs.least_eigenvalue(n, 4) >= 24, {n: every(2)}),
        lambda: PolynomialRate("t^2", 5 * n**3, metric="wfinf"),
    ],
)
def test_a_certificate_with_any_number_changed_is_refused(claim, tmp_path):
    path = tmp_path / "certificate.json"
    claim().prove().save(path)
    assert proofs.check(path)
    variants = list(changed(json.loads(path.read_text())))
    assert len(variants) > 8
    for variant in variants:
        path.write_text(json.dumps(variant))
        with pytest.raises(ValueError, match=r"rejected|damaged|newer"):
            proofs.check(path)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_certificates_of_format_1_stay_valid(path):
    assert proofs.check(path).outcome == json.loads(path.read_text())["verdict"]


def test_exit_codes_of_a_check(command, tmp_path):
    path, marker = tmp_path / "c.json", tmp_path / "ran"
    good = PolynomialRate("t^2").prove().certificate()
    code = f"__import__('pathlib').Path({str(marker)!r}).touch()"
    for text, cause in [
        (json.dumps(good)[:100], "damaged"),
        (json.dumps(good | {"format_version": 5}), "newer format 5"),
        ("[1]", "not a spherenets certificate"),
        (json.dumps(good | {"claim": good["claim"] | {"activation": code}}), "damaged"),
        (json.dumps(good | {"claim": good["claim"] | {"bound": ["number", code]}}), "damaged"),
        (
            json.dumps(good | {"claim": good["claim"] | {"bound": ["^", ["number", "9"], ["number", "9" * 12]]}}),
            "damaged",
        ),
    ]:
        path.write_text(text)
        assert cause in command.refuses("prove", "--check", path)
    assert not marker.exists()
    path.write_text(json.dumps(good | {"scope": "for every n >= 1"}))
    assert "scope" in command("prove", "--check", path, status=1).err


def test_the_command(command):
    assert "t^4 - t" in command("prove", "--activation", "t^4 - t").out
    assert "lemma-13" in command("prove", "--list").out
    assert "did you mean" in command.refuses("prove", "lema-13")
    assert "polynomials only" in command.refuses("prove", "--activation", "relu")
    assert command.json("spectrum", "t^2", "--exact", "--dim", 3)["stein_constant_latex"] == r"\frac{38}{7}"
    assert command.json("spectrum", "tanh", "--exact", "--degree", 1)["rows"][1]["hermite"].startswith("[0.6057")
    assert {row["upper_trust"] for row in command.json("rates", "relu", "--proved", "--widths", "16,256")["rows"]} == {
        "proved"
    }
    (row,) = command.json("rates", "relu", "--proved", "--metric", "wfinf", "--widths", 16)["rows"]
    assert (row["upper_trust"], "not proved" in row["notes"][0]) == ("computed", True)


def test_the_example_script():
    claims = runpy.run_path(str(Path(__file__).parents[2] / "scripts/own_claims.py"))["claims"]
    assert [claim.prove().outcome for claim in claims] == ["proved"] * 3 + ["refuted"] + ["proved"] * 6


def test_a_side_that_is_undefined_is_never_proved():
    x, y = sp.symbols("x y")
    claims = [
        sn.proofs.Inequality(sp.log(x) < sp.log(x) + y, {x: -4, y: 1}),
        sn.proofs.Inequality(1 / (1 + 1 / x) <= 1, {x: 0}),
        sn.proofs.Inequality(sp.log(9 - x) <= sp.log(9 - x) + 1 / x, {x: sn.proofs.every(1)}),
        sn.proofs.PolynomialRate("t^2", 100 * x * (x**2 - 25) / (x - 5)),
    ]
    assert [claim.prove().outcome for claim in claims] == ["undecided"] * 4


def test_a_double_keeps_all_its_digits():
    x = sp.Symbol("x")
    assert sn.proofs.Inequality(x >= 1.0000000000000002, {x: 1}).prove().outcome == "refuted"
