"""Random claims and random edits of certificates, against mpmath. SPHERENETS_CLAIMS sets how many of each."""

import copy
import json
import os
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import mpmath
import pytest
import sympy as sp
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from spherenets import proofs
from spherenets.proofs.language import trees as terms

COUNT = int(os.environ.get("SPHERENETS_CLAIMS", "100"))
BATCH = settings(max_examples=COUNT, suppress_health_check=list(HealthCheck))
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


def total(*x):
    """What cancels to noise is 0, so that its root is defined and its reciprocal is not."""
    found = MP.fsum(x)
    return found if abs(found) > NOISE * MP.fsum(x, absolute=True) / 10**60 else MP.zero


def whole(x):
    if abs(x - MP.nint(x)) > NOISE:
        raise ArithmeticError
    return int(MP.nint(x))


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
    if name == "sum":
        index, first, last, term = parts
        first, last = whole(value(first, case)), whole(value(last, case))
        if last < first - 1:
            raise ArithmeticError
        return total(*(value(term, case | {index: j}) for j in range(first, last + 1)))
    x = [value(part, case) for part in parts]
    if name == "binomial":
        count = whole(x[1])
        return MP.fprod(total(x[0], -j) / (j + 1) for j in range(count)) * (count >= 0)
    if name == "!" and x[0] < 0:
        raise ArithmeticError
    found = {
        "+": total, "*": lambda *x: MP.fprod(x), "^": MP.power, "exp": MP.exp, "abs": abs, "!": MP.fac,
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
    if name == "binomial":
        return sp.binomial(*(unevaluated(part, symbols) for part in parts), evaluate=False)
    if name == "sum":
        index = sp.Symbol(parts[0])
        first, last, term = (unevaluated(part, symbols | {parts[0]: index}) for part in parts[1:])
        return sp.Sum(term, (index, first, last))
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
            stored = proofs.Inequality.from_data(stored["claim"]).prove().certificate()
        path.write_text(json.dumps(stored))
        verdict = proofs.check(path)
    except ValueError:
        event("refused")
        return
    small, strict, large = (stored["claim"][key] for key in ("small", "strict", "large"))
    require_right(verdict, small, strict, large, claim[3])


def random_tree(rng, names, depth, smooth):
    """With sums, binomial coefficients and roots. Only a `smooth` tree has exp, log and pi."""
    if depth == 0 or rng.random() < 0.15:
        numbers = [number(x) for x in (0, 1, 1, -1, 2, -2, 3, -5, 12, "1/2", "-1/3", "7/3")] + [["pi"]] * smooth
        return ["symbol", rng.choice(names)] if rng.random() < 0.6 else rng.choice(numbers)
    kind = rng.choice(["+", "+", "+", "*", "*", "^", "^", "abs", "sum", "binomial"] + ["exp", "log"] * smooth)
    counters = [["symbol", name] for name in names if name != "x"]
    if kind == "sum":
        index = f"j{depth}"
        first = rng.choice([number(0), number(1), number(1), number(-2), *counters[-1:]])
        last = rng.choice([number(3), number(0), *counters, ["+", rng.choice(counters), number(2)]])
        return ["sum", index, first, last, random_tree(rng, [*names, index, index], depth - 1, smooth)]
    first, second = (random_tree(rng, names, min(depth - 1, 1 if kind == "exp" else 9), smooth) for _ in range(2))
    if kind == "^":
        return ["^", first, number(rng.choice([2, 2, 3, -1, -2, 0, "1/2", "1/2", "3/2", "-1/2", "1/3"]))]
    if kind == "binomial":
        return [kind, first, rng.choice([*map(number, (-1, 0, 1, 2, 2, 3)), counters[-1]])]
    return [kind, first, second] if kind in ("+", "*") else [kind, first]


def random_claim(rng, name, points):
    """(small, sign, large). The sides are often equal, or touch at one of `points`, or miss that by a hair."""
    names, smooth = [name, name, name, "m"], rng.random() < (0.5 if name == "x" else 0.15)
    small, other = (random_tree(rng, names, rng.randint(1, 3), smooth) for _ in range(2))
    point = number(rng.choice(points))
    offset = ["+", ["symbol", name], ["*", number(-1), point]]
    bump = ["+", ["^", rng.choice([offset, ["+", ["^", ["symbol", name], number(2)], number(-2)]]), number(2)]]
    bump.append(number(rng.choice([0, 0, HAIR, "-" + HAIR, "-1/100"])))
    large = rng.choice([
        other, other, ["+", small, bump], ["+", small, ["*", bump, ["abs", other]]], ["abs", small],
        ["^", ["^", small, number(2)], number("1/2")], ["^", ["^", small, number("1/2")], number(2)],
        ["+", ["*", small, ["+", other, number(1)]], ["*", number(-1), small, other]],
        terms.substituted(small, name, point) if name == "x" else ["+", small, number(40)],
    ])  # fmt: skip
    return small, rng.choice(["<=", "<=", "<=", "<", "="]), large


def holds(small, sign, large, case):
    """None if the sides are too large for mpmath to compare."""
    low, high = value(small, case), value(large, case)
    if abs(low) > 10**300:
        return None
    if abs(high - low) <= NOISE * (1 + abs(low)):
        return sign != "<"
    return sign != "=" and high > low


def random_verdict(rng, kind):
    """A verdict, its claim as trees, and the cases to try in order: all, or a sample of a range too large for that."""
    name = "x" if kind == "interval" else "n"
    if kind == "interval":
        low = Fraction(rng.choice([-20, -10, -1, 0, 0, 1, 10]), 10)
        width = Fraction(rng.choice([1, 3, 6, 10]), 3)
        scope, points = proofs.between(low, low + width), [low + width * Fraction(j, 24) for j in range(25)]
        points += [Fraction(j, 2) for j in range(-4, 9) if low < Fraction(j, 2) < low + width]
    else:
        start = rng.randint(-2, 3)
        points = range(start, start + (16 if kind == "endless" else 4))
        scope = proofs.every(start) if kind == "endless" else points
    small, sign, large = random_claim(rng, name, points)
    used = terms.names(["+", small, large])
    if kind == "endless" and "'sum'" not in str([small, large]):
        points = [*points, 50, *[1000, 10**9] * ("'exp'" not in str([small, large]))]
    tried = {key: values for key, values in (("m", range(1, 3)), (name, points)) if key in used}
    symbols = {key: sp.Symbol(key) for key in tried}
    try:
        sides = [unevaluated(side, symbols) for side in (small, large)]
        relation = {"<=": sp.Le, "<": sp.Lt, "=": sp.Eq}[sign](*sides, evaluate=False)
    except (TypeError, ValueError):
        return None
    try:
        claim = proofs.Inequality(relation, {key: scope if key == name else tried[key] for key in tried})
    except ValueError:
        return None
    return claim.prove(), (small, sign, large), [dict(zip(tried, x, strict=True)) for x in product(*tried.values())]


def require_agreement(verdict, claim, cases):
    if (failure := verdict.counterexample) is not None:
        assert not holds(*claim, failure)
        cases = [case for case in cases if case.get("m", 0) < failure.get("m", 0)] + [
            case for case in cases if case.get("m") == failure.get("m") and case.get("n", 0) < failure.get("n", 0)
        ]
    assert verdict.outcome == "undecided" or all(holds(*claim, case) is not False for case in cases)


@pytest.mark.parametrize("kind", ["finite", "endless", "interval"])
def test_roots_sums_and_equalities_agree_with_mpmath(kind, tmp_path):
    outcomes = Counter()
    for seed in range(COUNT):
        if found := random_verdict(random.Random(seed), kind):
            require_agreement(*found)
            outcomes[found[0].outcome] += 1
            if seed % 5 == 0:
                found[0].save(tmp_path / "c.json")
                assert proofs.check(tmp_path / "c.json").outcome == found[0].outcome
    assert min(outcomes["proved"], outcomes["refuted"]) > COUNT / 8
