"""Claims that are false or undefined in a way that SymPy or floating point would hide."""

import json
import pickle
from fractions import Fraction

import pytest
import sympy as sp

import spherenets as sn
from spherenets import exact, proofs
from spherenets.activations.formulas.balls import growth
from spherenets.activations.formulas.catalogue import T
from spherenets.proofs import Inequality, PolynomialRate, ReluDecay, every

m, n = sp.symbols("m n")
N, TWO = ["symbol", "n"], ["number", "2"]


def test_a_logarithm_keeps_its_base(tmp_path):
    claim = sp.log(n, 2, evaluate=False) <= 7
    Inequality(claim, {n: range(1, 1025)}).prove().save(tmp_path / "c.json")
    assert proofs.check(tmp_path / "c.json").counterexample == {"n": 129}
    assert Inequality(claim, {n: range(1, 129)}).prove()
    assert Inequality(sp.log(n, m, evaluate=False) <= 7, {n: 1, m: 1}).prove().outcome == "undecided"


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        (["log", N, TWO], "log takes 1 argument, not 2"),
        (["^", N, TWO, TWO], "takes 2 arguments, not 3"),
        (["+", N], "takes 2 arguments, not 1"),
        (["+", N, ["pi", TWO]], "pi takes 0 arguments"),
        (["symbol", "n", "m"], "symbol takes 1 argument"),
        (["abs", "n"], "a term is a list"),
        (["R", "relu", N, TWO], "R takes 2 arguments"),
        (["R", N, N], "needs text"),
        (["R", "a t", N], "unknown name 'a'"),
        (["A", "t^2", "fair", N], "unknown readout"),
        (["zeta", N], "no operation 'zeta'"),
    ],
)
def test_a_node_with_other_arguments_is_refused(tree, cause, tmp_path):
    for claim, side in ((Inequality(sp.log(n) <= 7, {n: 1000}), "small"), (PolynomialRate("t^2"), "bound")):
        stored = claim.prove().certificate()
        stored["claim"][side] = tree
        (tmp_path / "c.json").write_text(json.dumps(stored))
        with pytest.raises(ValueError, match=cause):
            proofs.check(tmp_path / "c.json")


def test_a_field_given_twice_or_of_another_type_is_refused(tmp_path):
    text = json.dumps(Inequality(n <= 7, {n: 1}).prove().certificate())
    for edited, cause in [
        ('{"statement": "n <= 0", ' + text[1:], "given twice"),
        (text.replace('"strict": false', '"strict": 0'), "claim.strict"),
    ]:
        (tmp_path / "c.json").write_text(edited)
        with pytest.raises(ValueError, match=cause):
            proofs.check(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("fact", "good", "bad", "value"),
    [
        ("positive", every(1), range(-5, 2), -5),
        ("nonnegative", every(0), every(-1), -1),
        ("negative", [-3, -1], every(-1000), 0),
        ("nonzero", [-1, 1], every(-1000), 0),
        ("even", [0, 2, 4], every(2), 3),
        ("prime", [2, 3, 5], [2, 3, 9], 9),
        ("composite", [4, 9], every(114), 127),
    ],
)
def test_a_scope_agrees_with_the_assumptions(fact, good, bad, value):
    x = sp.Symbol("x", **{fact: True})
    claim = sp.Le(x, x + 1, evaluate=False)
    assert Inequality(claim, {x: good}).prove()
    for key in (x, "x", sp.Symbol("x")):
        with pytest.raises(ValueError, match=f"{fact}=True, but the claim covers x = {value};"):
            Inequality(claim, {key: bad})


def test_the_bound_of_a_rate_is_read_as_strictly():
    even, positive = sp.Symbol("n", even=True), sp.Symbol("n", positive=True)
    assert PolynomialRate("t^2", positive + 8).prove()
    with pytest.raises(ValueError, match="even=True"):
        PolynomialRate("t^2", (-1) ** even * (even + 8))
    with pytest.raises(ValueError, match=r"at n = 5: .* divides by 0"):
        PolynomialRate("t^2", sp.Mul(n + 8, n - 5, 1 / (n - 5), evaluate=False))
    assert not PolynomialRate("t^2", 8 * n * sp.log(2, 100, evaluate=False)).prove()


def test_a_name_means_one_thing():
    twin = sp.Symbol("n", integer=True)
    for relation, ranges, cause in [
        (n <= twin, {n: [1, 2]}, "share a name"),
        (n <= sp.Dummy("n"), {"n": [1, 2]}, "share a name"),
        (n <= 1, {n: [5], "n": [1]}, "two ranges"),
        (sp.Function("R", real=True)(sp.Symbol("relu"), n) <= 1, {n: 1}, "your own function R"),
        (sp.Symbol("pi") <= 3, {"pi": 1}, "would read as"),
        (sp.Symbol("2") <= 1, {"2": 1}, "would read as"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Inequality(relation, ranges)
    assert Inequality(pickle.loads(pickle.dumps(proofs.tail("relu", n))) <= 1, {n: 1}).prove()


def test_an_undefined_part_leaves_the_whole_undefined():
    assert Inequality((1 / n) ** m <= 1, {n: 0, m: 0}).prove().outcome == "undecided"
    assert Inequality(proofs.tail("relu", 1 / (1 + 1 / n)) <= 1, {n: 0}).prove().outcome == "undecided"


def test_a_sign_is_never_guessed():
    x = sp.log(1 + 10**-n) - 10 ** (-2 * n)  # positive, but SymPy takes the logarithm for 0
    assert Inequality(abs(x) <= -x, {n: 60}).prove().outcome == "refuted"
    assert Inequality(abs(x) <= x, {n: 60}).prove()
    with pytest.raises(ValueError, match="too near 0"):
        sn.Activation("t + sign(log(1 + 10^-10) - 10^-20)")
    with pytest.raises(ValueError, match="too near 0"):
        exact.hermite(sp.Abs(T - x.subs(n, 10)) + sp.Abs(T), 1)
    with pytest.raises(ValueError, match=r"whether the coefficient .* is 0"):
        exact.stein_constant("t + (sin(1)^2 + cos(1)^2 - 1) t^2", 3)


def test_the_statement_is_decided_as_it_is_printed():
    claim = Inequality(n <= 1, {n: 1})
    claim._stated = [n, sp.S.Zero]  # as if SymPy had rewritten a side wrongly
    assert claim.prove().outcome == "undecided"
    assert Inequality(1.0 * n <= sp.Add(n, n, evaluate=False), {n: 1}).prove()


def test_a_decimal_below_the_doubles_is_not_zero():
    assert Inequality(n >= sp.Float(1e-200) ** 2, {n: 0}).prove().outcome == "refuted"


def test_growth_covers_the_value_of_a_step_at_zero():
    assert growth(sp.Heaviside(sp.Max(T, 0), 5))[0] >= 5


def test_the_constants_of_a_decay_are_numbers():
    assert ReluDecay(0, 1, "coefficients").prove()
    with pytest.raises(ValueError, match="fractions or decimals"):
        ReluDecay(0, sp.pi)


@pytest.mark.parametrize(("activation", "readout"), [("t + 10^(-400)", "signs"), ("1 + 10^(-400) t", "gaussian")])
def test_a_distance_below_the_doubles_is_not_zero(activation, readout, command):
    network = sn.Network(activation, 3, 16, readout)
    assert sn.wf2(network, effort=0).upper > 0 < sn.wf_inf(network).upper
    assert 0 < exact.proved_upper(network).value < Fraction(1, 10**400)
    (row,) = command.json("rates", activation, "--readout", readout, "--proved", "--widths", 16, "--effort", 0)["rows"]
    assert (row["upper"], row["upper_trust"]) == (5e-324, "proved")


def test_an_activation_below_the_doubles_is_not_zero():
    with pytest.raises(ValueError, match="double precision"):
        sn.wf2(sn.Network("10^(-400)", 3, 16))
    assert sn.wf2(sn.Network("(t + 1)^2 - t^2 - 1", 3, 16)).upper_bound.trust == "proved"
