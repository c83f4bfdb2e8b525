"""Random functions without end, against mpmath. SPHERENETS_TAILS sets how many of each kind."""

import os
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import mpmath
import pytest
from flint import arb

from spherenets import proofs
from spherenets.activations.formulas.balls import NoEnclosure, precision
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.functions import FUNCTIONS
from spherenets.proofs.language.trees import built
from spherenets.proofs.provers.enclosing import Enclosing
from spherenets.proofs.provers.infinity import regions
from spherenets.proofs.provers.infinity.expansions import Expansion
from spherenets.proofs.provers.infinity.signs import expansion
from spherenets.proofs.provers.one_case import Relation

COUNT = int(os.environ.get("SPHERENETS_TAILS", "40"))
MP = mpmath.mp.clone()
MP.dps = 120
NOISE = MP.mpf(10) ** -80
IN_MPMATH = {name: getattr(MP, name) for name in FUNCTIONS} | {
    "+": lambda *x: MP.fsum(x), "*": lambda *x: MP.fprod(x), "^": MP.power, "abs": abs, "min": min, "max": max,
    "!": lambda x: MP.fac(x) if x >= 0 else MP.nan, "pi": lambda: +MP.pi,
}  # fmt: skip


class TooLarge(Exception):
    pass


def value(tree, case):
    """It fails the test where the tree is undefined."""
    name, *parts = tree
    if name in ("number", "symbol"):
        exact = Fraction(parts[0] if name == "number" else case[parts[0]])
        return MP.mpf(exact.numerator) / exact.denominator
    x = [value(part, case) for part in parts]
    if name not in ("+", "*", "log", "pi") and not (x[-1] == 0 or 1e-40 < abs(x[-1]) < 1e40):
        raise TooLarge
    found = IN_MPMATH[name](*x)
    assert isinstance(found, MP.mpf) and MP.isfinite(found), (tree, case)
    if name in ("tanh", "erf") and 1 - abs(found) < 1e-40:  # mpmath would lose its digits
        raise TooLarge
    return found


def random_tree(rng, names, depth):
    if depth == 0 or rng.random() < 0.1:
        x, c = ["symbol", rng.choice(names)], rng.choice([1, 2, -1, 3, -7, "1/2", "-1/3", 40])
        return rng.choice([x, x, built("+", x, c), built("*", x, c), built("^", x, -1), ["number", str(c)], ["pi"]])
    kind = rng.choice([*"++++***^^^!", "log", "log", "exp", "abs", "min", "max", "power", *FUNCTIONS])
    first, second = random_tree(rng, names, depth - 1), random_tree(rng, names, depth - 1)
    if kind == "^":
        return built("^", first, rng.choice([2, 3, -1, -2, 9, "1/2", "-1/2", "3/2", "1/10"]))
    if kind == "power":
        return ["^", first, random_tree(rng, names, 0)]
    return [kind, first, second] if kind in ("+", "*", "min", "max") else [kind, first]


def as_ball(x):
    return arb(MP.nstr(x, 110))


def monomial_at(region, monomial, point):
    found = arb(1)
    for base, exponent in monomial:
        if base >= regions._EXPONENTIALS:
            factor = monomial_at(region, region._exponents[base - regions._EXPONENTIALS], point).exp()
        else:
            factor = regions._logarithm(point[base // regions._LEVELS], base % regions._LEVELS)
        found *= factor**exponent.ball
    return found


def test_an_expansion_holds_the_function_and_its_bounds_hold():
    compared = 0
    for seed in range(6 * COUNT):
        rng = random.Random(seed)
        names, low = rng.choice([["n"], ["n"], ["n", "k"]]), rng.choice([2, 3, 8, 50, 1000])
        high = rng.choice([None, None, 2 * low]) if len(names) == 1 else None
        tree, lows = random_tree(rng, names, rng.randint(1, 3)), [rng.choice([low, low + 9]), low][-len(names) :]
        region = regions.Region(lows, high, regions.Budget())
        with precision(128):
            try:
                found = expansion(tree, {}, names, Expansion(region, rng.choice([2, 6]), []), Enclosing(128))
            except NoEnclosure:
                continue
            sizes = [low, low + 1, low + 9, 2 * low] + [30 * low, 10**7] * (high is None)
            for point in product(*([x for x in sizes if end <= x <= (high or x)] for end in lows)):
                if list(point) != sorted(point, reverse=True):
                    continue
                try:
                    truth = as_ball(value(tree, dict(zip(names, point, strict=True)))) + arb(0, 1e-70)
                except TooLarge:
                    continue
                at = {monomial: monomial_at(region, monomial, point) for monomial in found.terms}
                assert sum((c.ball * at[m] for m, c in found.terms.items()), arb(0)).overlaps(truth), (seed, point)
                assert not sum((c * at[m] for m, c in region.balanced(found.terms).items()), arb(0)) > truth
                assert not any(monomial_at(region, m, point) > top for m, top in region._most.items()), (seed, point)
                compared += 1
    assert compared > 10 * COUNT


def random_claim(rng, points):
    """Often the sides cross at one of the points, or miss each other there by a hair."""
    small, large = (random_tree(rng, list(points), rng.randint(1, 2)) for _ in range(2))
    if rng.random() < 0.6:
        frozen = rng.choice([small, built("*", small, built("^", large, -1))])
        other = ["number", "1"] if frozen is small else large
        for name, values in points.items():
            frozen = terms.substituted(frozen, name, ["number", str(rng.choice(values[:-2]))])
        large = built("*", frozen, other, rng.choice(["1000001/1000000", "999999/1000000", 2]))
    small, large = rng.sample([small, large], 2)
    return Relation(small, rng.choice(["<=", "<"]), large)


@pytest.mark.parametrize("kind", ["one", "two", "interval"])
def test_a_verdict_agrees_with_mpmath(kind, monkeypatch):
    monkeypatch.setattr(regions, "MAX_WORK", 5000)
    monkeypatch.setattr("spherenets.proofs.provers.on_interval.MAX_PIECES", 60)
    outcomes = Counter()
    for seed in range(COUNT):
        rng = random.Random(seed)
        start = rng.randint(-1, 4)
        whole = [*range(start, start + (40 if kind == "one" else 5)), 45, 70, 300, 5000, 10**9]
        points = dict.fromkeys(["n", "k"][: 1 + (kind == "two")], whole)
        if kind == "interval":
            points = {"n": [start - 1 + Fraction(j, 12) for j in range(25)]}
        relation = random_claim(rng, points)
        points = {name: values for name, values in points.items() if name in terms.names(relation.gap)}
        scope = proofs.between(start - 1, start + 1) if kind == "interval" else proofs.every(start)
        try:
            claim = proofs.Inequality(relation, dict.fromkeys(points, scope))
        except ValueError:
            continue
        verdict = claim.prove()
        outcomes[verdict.outcome] += 1
        failure = verdict.counterexample and tuple(verdict.counterexample.values())
        cases = [] if verdict.outcome == "undecided" else list(product(*points.values()))
        if verdict.outcome == "refuted":
            failure = tuple(failure)
            before = [(*failure[:-1], failure[-1] - 1)] if failure and failure[-1] > start else []
            cases = [case for case in cases + before if case < failure and kind != "interval"] + [failure]
        for case in cases:
            try:
                low, high = (value(side, dict(zip(points, case, strict=True))) for side in relation[::2])
            except TooLarge:
                continue
            assert (high - low) * (-1 if case == failure else 1) >= -NOISE * (1 + abs(low)), (seed, claim, case)
    assert min(outcomes["proved"], outcomes["refuted"]) > COUNT / 20
