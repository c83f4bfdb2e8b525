"""The reason of an undecided verdict, and what its certificate asserts."""

import json
from pathlib import Path

import pytest
import sympy as sp
from flint import arb

from spherenets import proofs
from spherenets.proofs import Inequality, between, every
from spherenets.proofs.language.quantities import QUANTITIES

k, m, n, x = sp.symbols("k m n x")
DISTANCE = proofs.wf2("t^2", 3, 256)
RELEASED = Path(__file__).parents[1] / "released/0.1.0/certificates/undecided.json"


@pytest.fixture
def bracket(monkeypatch):
    """Gives WF_2 a bracket, and returns the precisions at which it is then asked for."""

    def install(low, high):
        asked = []

        def ball(bits, *_):
            asked.append(bits)
            return arb(low).union(arb(high))

        monkeypatch.setitem(QUANTITIES, "WF_2", QUANTITIES["WF_2"]._replace(ball=ball))
        return asked

    return install


@pytest.mark.parametrize(
    "relation", [DISTANCE >= 0.3, DISTANCE**2 <= 0.1, sp.Eq(DISTANCE, 0.3), 1 / (DISTANCE - 0.3) < 9]
)
def test_a_wide_bracket_is_quoted_and_precision_is_not_raised(relation, bracket):
    asked = bracket("0.2500005", "0.4999995")
    reason = Inequality(relation).prove().reason
    assert "bracket is too wide" in reason and reason.endswith("WF_2(t^2, signs, 3, 256) lies in [0.25, 0.5]")
    assert set(asked) == {128}


def test_a_bracket_decides_what_it_can(bracket):
    bracket(0.25, 0.5)
    assert [Inequality(c <= DISTANCE).prove().outcome for c in (0.2, 0.6)] == ["proved", "refuted"]
    assert Inequality(DISTANCE + sp.sqrt(n**8 + 1) - n**4 <= 0.6, {n: 10**15}).prove()  # here precision does help
    bracket(0, 0.5)
    assert Inequality(DISTANCE >= 0).prove() and Inequality(sp.sqrt(DISTANCE) <= 0.71).prove()
    assert "lies in [0, 0.5" in Inequality(DISTANCE > 0).prove().reason


@pytest.mark.parametrize(
    ("relation", "scope", "reason"),
    [
        (1 / (n - 2) <= 5, [1, 2], "at n = 2: 1/(n - 2) is undefined: it divides by 0"),
        (sp.log(n / 3 - sp.Rational(1, 3)) <= 5, 1, "it is the logarithm of 0"),
        (sp.sqrt(n) <= 5, -1, "a fractional power of a negative number"),
        (sp.Sum(1 / (m - 2), (m, 1, n)) <= 5, 3, "in the term for m = 2, "),
        (sp.Sum(m, (m, 1, n / 2)) <= 5, 3, "3/2, which is not a whole number"),
        (sp.exp(sp.exp(n)) >= 5, 50, "too large"),
        (1 / (sp.exp(n / 10**300) - 1) >= 5, 1, "cannot be told from 0"),
        (sp.Eq(sp.factorial(n / 2), sp.sqrt(sp.pi) / 2), 1, "may be equal"),
        (sp.sqrt(sp.exp(n) ** 2 + 1) - sp.exp(n) <= 1, 1000, "rounding at 800 bits leaves the sides in"),
        (1 / (n - 5) ** 2 <= 5, every(1), "at n = 5: "),
        (sp.gamma(n) <= 5, -2, "gamma(n) may be undefined"),
        (proofs.eigenvalue("tanh", 3, n) <= 1, every(1), "two polynomial pieces"),
        (proofs.tail("relu", n) <= 1, every(1), "here the degree does"),
        (proofs.stein_constant("t^2", n + 1) >= 1, every(1), "must be the symbol itself"),
        (sp.Sum(1 / m**2, (m, 1, n)) <= 2, every(1), "a polynomial in m"),
        (sp.binomial(2 * n, n) >= 1, every(1), "must not range without end"),
        ((n**2 - 2) ** 2 > 0, between(0, 2), "irrational point near n = 1.4142136 the sides may be equal"),
        (1 / (n**2 - 2) ** 2 >= 0, between(0, 2), "the denominator n^2 - 2 cannot be told from 0"),
        (sp.exp(n) >= 2 * n + 2 - 2 * sp.log(2), between(0, 3), "touch near n = 0.69314718"),
        (1 / (sp.exp(n) - 2) ** 2 >= 0, between(0, 3), "may be undefined near n = 0.69314718"),
        (abs(n) * sp.pi <= n * sp.pi, between(0, 3), "their difference does not simplify to 0"),
    ],
    ids=str,
)
def test_the_reason_is_the_cause(relation, scope, reason):
    verdict = Inequality(relation, {n: scope}).prove()
    assert verdict.outcome == "undecided" and reason in verdict.reason


def test_a_spent_budget_is_named(monkeypatch):
    monkeypatch.setattr("spherenets.proofs.provers.on_interval.MAX_PIECES", 3)
    assert "budget of 3 pieces" in Inequality(sp.exp(x) >= 2 * x + 0.6137, {x: between(0, 3)}).prove().reason


def checked(stored, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(stored))
    return proofs.check(tmp_path / "c.json")


def test_an_undecided_certificate_gets_the_verdict_of_today(tmp_path):
    old = {"format_version": 1, "verdict": "undecided", "counterexample": None, "reason": "overlap", "evidence": []}
    for claim, outcome in [
        (Inequality(sp.sqrt(n) + 1 <= n, {n: every(3)}), "proved"),
        (Inequality(sp.sqrt(n) <= 9, {n: every(3)}), "refuted"),
        (proofs.PolynomialRate("t^2", 5 * n**1.5), "proved"),
    ]:
        assert checked(claim.prove().certificate() | old, tmp_path).outcome == outcome
    refuted = Inequality(n <= 1, {n: [1, 2]}).prove().certificate()
    with pytest.raises(ValueError, match="rejected: evidence"):
        checked(refuted | old | {"evidence": refuted["evidence"]}, tmp_path)


def test_what_an_undecided_certificate_does_assert_is_checked(tmp_path):
    stored = json.loads(RELEASED.read_text())
    (case,) = stored["evidence"]
    for change in [
        {"statement": "1/(n - 2) <= 4"},
        {"scope": "for n = 1"},
        {"counterexample": {"n": 2}},
        {"verdict": "proved"},
        {"evidence": [case | {"small": {"lower": "-2", "upper": "-1"}}]},
        {"evidence": [case, case | {"at": {"n": 2}}]},
        {"evidence": None},
        {"more": 1},
    ]:
        with pytest.raises(ValueError, match="rejected"):
            checked(stored | change, tmp_path)


def test_an_undecided_certificate_outlives_a_narrower_bracket(bracket, tmp_path):
    bracket(0, 0.5)
    stored = Inequality(1 / k >= DISTANCE, {k: [1, 3]}).prove().certificate()
    assert (stored["verdict"], len(stored["evidence"])) == ("undecided", 1)
    bracket(0.25, 0.3)
    assert checked(stored, tmp_path).outcome == "proved"
    stored["evidence"][0]["small"]["upper"] = "1/10"
    with pytest.raises(ValueError, match="rejected: evidence"):
        checked(stored, tmp_path)
