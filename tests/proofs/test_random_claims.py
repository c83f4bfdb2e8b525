"""Random claims and random edits of certificates, against mpmath. SPHERENETS_CLAIMS sets how many of each."""

import copy
import json
import os
from fractions import Fraction
from itertools import product

import mpmath
import sympy as sp
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from spherenets import proofs
from spherenets.proofs import terms

BATCH = settings(max_examples=int(os.environ.get("SPHERENETS_CLAIMS", "100")), suppress_health_check=list(HealthCheck))
MP = mpmath.mp.clone()
MP.dps = 500
NOISE = MP.mpf(10) ** -420
HAIR = "1/1" + "0" * 60
SYMPY = {"+": sp.Add, "*": sp.Mul, "^": sp.Pow, "exp": sp.exp, "log": sp.log, "abs": sp.Abs, "!": sp.factorial}


def number(text):
    return ["number", str(text)]


def node(name, *parts):
    return st.tuples(st.just(name), *parts).map(list)


NUMBERS = st.sampled_from([0, 1, -1, 2, -2, 3, -5, "1/2", "-1/2", "7/3", HAIR, "-" + HAIR]).map(number)
SYMBOLS = st.sampled_from([["symbol", "n"], ["symbol", "n"], ["symbol", "m"]])
NEAR_ZERO = st.just(["log", ["+", number(1), ["*", number(HAIR), ["symbol", "n"]]]])
LEAVES = SYMBOLS | NUMBERS | st.sampled_from([["pi"], ["e"]]) | NEAR_ZERO | node("R", st.just("relu"), SYMBOLS)
TREES = st.recursive(
    LEAVES,
    lambda x: (
        node("+", x, x) | node("*", x, x) | node("^", x, NUMBERS | SYMBOLS) | node("abs", x) | node("log", x)
        | node("log", x, x) | node("exp", LEAVES) | node("!", LEAVES)
    ),
    max_leaves=5,
)  # fmt: skip
RATIONAL = st.recursive(
    SYMBOLS | NUMBERS,
    lambda x: node("+", x, x) | node("*", x, x) | node("^", x, st.sampled_from([-2, -1, 0, 2]).map(number)),
    max_leaves=5,
)


def value(tree, case):
    """A tree in mpmath. An ArithmeticError says that it is undefined."""
    name, *parts = tree
    if name in ("number", "symbol"):
        (text,) = parts
        exact = Fraction(text if name == "number" else case[text])
        return MP.mpf(exact.numerator) / exact.denominator
    if name == "R":
        activation, degree = parts
        if activation != "relu" or (d := value(degree, case)) < 0 or not MP.isint(d):
            raise ArithmeticError
        even = MP.fsum(MP.fac2(m - 3) ** 2 / MP.fac(m) for m in range(2, int(d) + 1, 2))
        return (1 if d else 2) / MP.mpf(4) - (1 + even) / (2 * MP.pi)
    x = [value(part, case) for part in parts]
    if name == "!" and x[0] < 0:
        raise ArithmeticError
    found = {
        "+": lambda *x: MP.fsum(x), "*": lambda *x: MP.fprod(x), "^": MP.power, "exp": MP.exp, "abs": abs, "!": MP.fac,
        "log": lambda u, base=MP.e: MP.log(u) / MP.log(base) if u > 0 < base else MP.nan,
        "pi": lambda: +MP.pi, "e": lambda: +MP.e,
    }[name](*x)  # fmt: skip
    if not isinstance(found, MP.mpf) or not MP.isfinite(found):
        raise ArithmeticError
    return found


def require_right(verdict, small, strict, large, ranges):
    """Every case before the counterexample is defined and true, and that one is defined and false."""
    event(verdict.outcome)
    if verdict.outcome == "undecided":
        return
    for values in product(*ranges.values()):
        case = dict(zip(ranges, values, strict=True))
        if case == verdict.counterexample:
            break
        low, high = value(small, case), value(large, case)
        noise = NOISE * (1 + abs(low))
        assert high - low > (0 if strict else -noise), case
    if verdict.outcome == "refuted":
        low, high = value(small, verdict.counterexample), value(large, verdict.counterexample)
        assert high - low < (NOISE * (1 + abs(low)) if strict else 0)


def unevaluated(tree, symbols):
    name, *parts = tree
    if name in SYMPY:
        return SYMPY[name](*(unevaluated(part, symbols) for part in parts), evaluate=False)
    if name == "R":
        return proofs.tail(parts[0], unevaluated(parts[1], symbols))
    return symbols[parts[0]] if name == "symbol" else terms.expression(tree)


@st.composite
def claims(draw):
    """(small, strict, large, ranges). The sides are often equal, or a hair apart."""
    endless = draw(st.integers(0, 3)) == 3
    trees = RATIONAL if endless else TREES
    small = draw(trees)
    twins = [["abs", small], ["*", number(-1), small], ["exp", ["log", small]], ["+", small, draw(NUMBERS)]]
    small, large = draw(st.permutations([small, draw(trees | st.sampled_from(twins))]))
    ranges = {}
    for name in sorted({part[1] for part in terms.nodes(["+", small, large]) if part[0] == "symbol"}):
        start = draw(st.integers(-3, 5))
        ranges[name] = range(start, start + (40 if endless and name == "n" else draw(st.integers(1, 3))))
    return small, draw(st.booleans()), large, ranges


def decide(small, strict, large, ranges, assumption=None):
    symbols = {name: sp.Symbol(name, **{assumption: True} if assumption else {}) for name in ranges}
    scope = {symbols[name]: proofs.every(r[0]) if len(r) == 40 else r for name, r in ranges.items()}
    try:
        sides = [unevaluated(side, symbols) for side in (small, large)]
        relation = (sp.Lt if strict else sp.Le)(*sides, evaluate=False)
    except (TypeError, ValueError):
        return None
    try:
        return proofs.Inequality(relation, scope).prove()
    except ValueError:
        event("refused")
        return None


@BATCH
@given(claims(), st.sampled_from([None, None, None, "integer", "positive", "even", "nonzero"]))
def test_a_verdict_agrees_with_mpmath(claim, assumption):
    if (verdict := decide(*claim, assumption)) is not None:
        require_right(verdict, *claim)


def edit(draw, tree):
    """Replace, add or remove one item, at any depth."""
    place = draw(st.sampled_from(list(terms.nodes(tree))))
    index = draw(st.integers(0, len(place)))
    item = draw(TREES | st.sampled_from([*SYMPY, "R", "pi", "2", "n", 2, None, []]))
    place[index : index + draw(st.integers(0, 1))] = draw(st.sampled_from([[copy.deepcopy(item)], []]))


@BATCH
@given(claims(), st.data())
def test_an_edited_certificate_that_checks_is_true(tmp_path_factory, claim, data):
    if (honest := decide(*claim)) is None:
        return
    path = tmp_path_factory.getbasetemp() / "edited.json"
    honest.save(path)
    assert proofs.check(path).outcome == honest.outcome
    stored = json.loads(path.read_text())
    edit(data.draw, stored["claim"][data.draw(st.sampled_from(["small", "large"]))])
    try:
        if data.draw(st.booleans()):  # the other fields are made to fit the edit
            stored = proofs.Inequality._from_data(stored["claim"]).prove().certificate()
        path.write_text(json.dumps(stored))
        verdict = proofs.check(path)
    except ValueError:
        event("refused")
        return
    small, strict, large = (stored["claim"][key] for key in ("small", "strict", "large"))
    require_right(verdict, small, strict, large, claim[3])
