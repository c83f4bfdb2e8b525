"""Claims without end that are not algebraic, or have several ranges, and the functions that they use."""

import math
from fractions import Fraction
from itertools import count

import mpmath
import pytest
import sympy as sp
from sympy import Max, Min, exp, factorial, gamma, log, pi, sqrt

from spherenets import proofs
from spherenets.exact import closed_forms
from spherenets.exact.reading import formula_of
from spherenets.proofs import Inequality, between, every
from spherenets.proofs.language.functions import FUNCTIONS

k, m, n, x = sp.symbols("k m n x")
HALF, HAIR = sp.S.Half, sp.Rational(1, 10**9)


def decided(relation, start=1):
    return Inequality(relation, {symbol: every(start) for symbol in (n, k, m) if relation.has(symbol)}).prove()


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr("spherenets.proofs.provers.infinity.regions.MAX_WORK", 6000)


@pytest.mark.parametrize(
    "relation",
    [
        log(k) <= sqrt(k),
        log(k) ** 3 <= 30 * sqrt(k),
        log(k) <= 100 * k ** sp.Rational(1, 100),
        k**2 * exp(-k) <= 1,
        sp.tanh(k) < 1,
        sp.erf(k) < 1,
        Min(1, 5 / k) <= 5 / sqrt(k),
        gamma(k + HALF) / gamma(k) <= sqrt(k),
        factorial(k) <= sqrt(2 * pi * k) * (k / sp.E) ** k * exp(1 / (12 * k)),
        (1 + 1 / k) ** k < sp.E,
        (-1) ** k / k <= HALF,
        sp.Eq(gamma(k + 1), k * gamma(k)),
        n * k >= n + k - 1,
        (n + k) ** 2 >= 4 * n * k,
        sqrt(n * k) <= (n + k) / 2,
        n**2 + k**2 + m**2 >= n * k + k * m + m * n,
        log(n * k) <= n + k,
        log(n + k) <= n * k,
        gamma(n + k) >= gamma(n) * gamma(k),
    ],
    ids=str,
)
def test_true_claims_are_proved_and_checked(relation, tmp_path):
    decided(relation).save(tmp_path / "c.json")
    assert proofs.check(tmp_path / "c.json").outcome == "proved"


@pytest.mark.parametrize(
    ("relation", "start", "first"),
    [
        (log(k) <= k ** sp.Rational(1, 100), 1, [3]),
        (log(k) ** 5 <= sqrt(k), 1, [4]),
        (log(k) <= 30, 1, [math.floor(mpmath.exp(30)) + 1]),
        (sp.tanh(k / 100) < 1 - HAIR, 1, [math.ceil(100 * mpmath.atanh(1 - 1e-9))]),
        (gamma(k + HALF) / gamma(k) <= sqrt(k) * (1 - sp.Rational(3, 10**5)), 1, [4167]),  # it is 1 - 1 / (8 k) + ..
        ((-1) ** (k + 1) * log(k) <= 5, 1, [149]),
        (2**k * 10**6 >= factorial(k), 1, [next(j for j in count(1) if 2**j * 10**6 < math.factorial(j))]),
        ((n + k) ** 2 > 4 * n * k, 1, [1, 1]),
        ((n - k - 3) ** 2 > 0, 1, [4, 1]),
        (n * k >= n + k - 1, 0, [0, 2]),
        (log(n) <= 20 * k**2 + n * (k - 1), 1, [math.floor(mpmath.exp(20)) + 1, 1]),
        (n * k <= 10 * (n + k), 1, [11, 111]),
        (gamma(n + k) >= gamma(n) * gamma(k) * k**2, 1, [1, 2]),
    ],
    ids=str,
)
def test_a_counterexample_is_the_first(relation, start, first):
    found = decided(relation, start)
    assert list(found.counterexample.values()) == first


@pytest.mark.parametrize(
    ("relation", "start"),
    [
        (log(k) >= k ** sp.Rational(1, 100), 3),  # it first fails near 10^281
        (log(k) <= 36 * k ** sp.Rational(1, 100), 1),
        (log(log(k)) <= 9, 2),
        (k**50 >= exp(k / 10**12), 2),
        ((1 + 1 / k) ** k < sp.E - HAIR**3, 1),
        (sp.sin(k) <= 1 - HAIR**2, 1),
        (log(10**20 - k) <= k + 50, 1),  # undefined from 10^20 on
        (gamma(10**3 - k) ** 2 >= 0, 1),
        (1 / (log(k) - log(10**9)) ** 2 >= 0, 1),
        (Min(0, log(10**9 - k)) <= 1, 1),
        (n**2 + k**2 >= (2 + HAIR) * n * k - 10**6, 1),
        (1 / (n - k - 500) ** 2 >= 0, 1),
        (log(n) <= 10**3 * k, 1),
        (Min(n, k) <= 10**6, 1),
        (sp.Sum(1, (m, k, n)) <= 1, 1),
    ],
    ids=str,
)
def test_a_claim_that_fails_far_out_is_not_proved(relation, start, small_budget):
    ranges = {symbol: every(start) for symbol in (n, k) if relation.has(symbol)}
    assert not Inequality(relation, ranges).prove()


def test_the_reasons_say_how_far_a_claim_holds(small_budget):
    assert "it holds for k < " in decided(log(log(k)) <= 9, 2).reason
    assert "n and k are large together" in decided(log(n + k**2) <= n + k).reason
    with pytest.raises(ValueError, match="or else one interval"):
        Inequality(n <= x, {n: every(1), x: between(0, 1)})


def test_quantities_in_an_endless_dimension():
    ranges = {n: every(2), k: every(1)}
    assert Inequality(proofs.stein_constant("t^2", n) / k <= 5 * n**2 / sqrt(k), ranges).prove()
    assert Inequality(proofs.stein_constant("t^2", n) <= 9 * k, ranges).prove().counterexample == {"n": 8, "k": 1}
    assert decided(proofs.eigenvalue("relu", n, 2) <= 1 / n**2, 2)


@pytest.mark.parametrize("activation", ["relu", "sign", "relu(t)^3 + 2 relu(t) - relu(-t)^2 + sign(t)", "t^3"])
def test_eigenvalues_with_the_degree_as_a_symbol(activation):
    formula = formula_of(activation)
    for dim, step in [(2, 1), (3, 2), (6, 3), (5, 4)]:
        ell = closed_forms.high_eigenvalue(formula, n, k, 0)[1] + step
        closed, _ = closed_forms.high_eigenvalue(formula, n, k, ell % 2)
        known = closed_forms.eigenvalue(formula, sp.Integer(dim), ell)
        assert float(closed.subs({n: dim, k: ell})) == pytest.approx(float(known), rel=1e-12, abs=0)


def relu_eigenvalue(dim, degree):
    """The square of the coefficient c_l(r) of a homogeneous activation, with E r^2 = n."""
    half = mpmath.mpf(dim) / 2
    coefficient = mpmath.gamma(half) * mpmath.rgamma(1.5 - degree / 2) * mpmath.rgamma(half + (1 + degree) / 2) / 4
    return dim * coefficient**2


@pytest.mark.parametrize("dim", [2, 3, 6, 10])
def test_relus_eigenvalues_decay_like_a_power(dim):
    scaled = [float(relu_eigenvalue(dim, 2 * j) * j ** (dim + 2)) for j in (*range(1, 9), 10**9)]
    low, high = min(scaled), max(scaled)
    term = proofs.eigenvalue("relu", dim, 2 * m) * m ** (dim + 2)
    assert decided(term <= 1.05 * high) and decided(term >= 0.95 * low)


def test_relus_eigenvalues_at_every_degree():
    term = proofs.eigenvalue("relu", 3, k) * k**5
    assert decided(term <= 1) and decided(term >= HAIR).counterexample == {"k": 3}
    first = next(j for j in count(2, 2) if relu_eigenvalue(3, j) * j**6 > 300)
    assert first > closed_forms.MAX_SPECTRUM_DEGREE and decided(term * k <= 300).counterexample == {"k": first}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_at_one_point(name):
    with mpmath.workdps(40):
        truth = sp.Rational(str(getattr(mpmath, name)(mpmath.mpf(7) / 3)))
    error = abs(FUNCTIONS[name].sympy(n / 3) - truth)
    assert Inequality(error <= HAIR**4, {n: 7}).prove()


@pytest.mark.parametrize(
    ("relation", "low", "high", "outcome"),
    [
        (sp.tanh(x) <= x, 0, 3, "proved"),
        (sp.tanh(x) <= x, -HAIR, 3, "refuted"),
        (sp.asinh(x) <= x, 0, 4, "proved"),
        (sp.cos(x) >= 1 - x**2 / 2, -2, 2, "proved"),
        (gamma(x) <= 1, 1, 2, "proved"),
        (gamma(x) >= 0.8856, HALF, 4, "proved"),  # its least value is 0.885603
        (gamma(x) >= 0.88561, HALF, 4, "refuted"),
        (gamma(x) ** 2 >= 0, -1.5, -0.4, "undecided"),
        (Max(x, 1 - x) >= HALF, 0, 1, "proved"),
        (Max(x, 1 - x) > HALF, 0, 1, "refuted"),
        (Max(exp(x), 2 - x) >= 1.557, 0, 1, "proved"),  # at its kink it is 1.55715
        (Max(exp(x), 2 - x) >= 1.5572, 0, 1, "refuted"),
        (Min(1, exp(x)) <= 1, -1, 1, "proved"),
    ],
    ids=str,
)
def test_functions_on_an_interval(relation, low, high, outcome):
    assert Inequality(relation, {x: between(low, high)}).prove().outcome == outcome


def test_min_is_chosen_by_proof():
    tiny = log(1 + n / 10**60)
    assert Inequality(Min(tiny, 1) > 0, {n: 1}).prove() and Inequality(sp.Eq(Max(exp(n), 2), sp.E), {n: 1}).prove()
    assert Inequality(Max(x, HALF) > x, {x: between(0, HALF)}).prove().counterexample == {"x": Fraction(1, 2)}
