"""A closed form must not hide an argument that is out of range or undefined."""

import pytest
import sympy as sp

from spherenets.proofs import Inequality, eigenvalue, every, hermite, largest_eigenvalue

d, m, n = sp.symbols("d m n")


def decided(relation, start):
    return Inequality(relation, {n: every(start)} | ({d: [0]} if relation.has(d) else {})).prove()


@pytest.mark.parametrize(
    ("term", "start", "cause"),
    [
        (eigenvalue("t^2", n, 0), 0, "dim must be at least 2, not 1"),
        (eigenvalue("t", n, 1), -5, "dim must be at least 2, not -4"),
        (largest_eigenvalue(n, 2), 0, "dim must be at least 2, not 1"),
        (eigenvalue("relu", n, 2), 0, "dim must be at least 2, not 1"),
        (eigenvalue("relu", sp.Rational(5, 2), n + 2), 0, "dim must be a whole number"),
        (eigenvalue("t^2", n, 2 + d * sp.log(d - 1)), 2, "is undefined"),
        (sp.binomial(n, 2 + d * sp.log(d - 1)), 2, "is undefined"),
    ],
)
def test_the_term_of_a_sum_that_starts_empty_is_checked(term, start, cause):
    for least in (0, -sp.log(n + 9)):
        verdict = decided(sp.Sum(term, (m, start + 1, n)) >= least, start)
        assert verdict.outcome == "undecided"
        assert f"n = {start + 1}:" in verdict.reason and cause in verdict.reason


def test_an_empty_sum_needs_no_dimension():
    total = sp.Sum(eigenvalue("t^2", n, 0), (m, 2, n))
    assert decided(total >= 0, 1)
    assert decided(total <= 0, 1).counterexample == {"n": 2}


@pytest.mark.parametrize(
    "quantity",
    [
        eigenvalue("t^2", n + d / (n - 5), 2),
        eigenvalue("t^2", n, 2 + d / (n - 50)),
        hermite("relu", 1 + d * sp.sqrt(50 - n)),
    ],
)
def test_an_undefined_part_of_an_argument_does_not_cancel(quantity):
    assert decided(quantity >= 0, 2).outcome == "undecided"


def test_a_defined_part_of_an_argument_may_cancel():
    assert decided(eigenvalue("t^2", n + d / (n - 5), 2) >= 0, 6)
