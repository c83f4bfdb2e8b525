"""Bounds too loose for a known distance to test them at low effort. Each test fails if its bound errs by a third."""

import math
from dataclasses import replace

import numpy as np
import pytest
from known_distances import known_distances
from scipy import special, stats

from spherenets.distances.runner import run

KNOWN = known_distances()
WIDTH, ROWS = 400, 20
LINEAR = f"linear, width {WIDTH}, {ROWS} x 1 values"
OUTPUTS = f"linear, width {WIDTH}, 1 x {ROWS} values"  # the same law, but for a tiny bias


def alone(case, name, effort):
    known = KNOWN[case]
    metric = replace(known.metric, methods=tuple(method for method in known.metric.methods if method.name == name))
    [bound] = run(metric, known.problem, effort=effort, level=0.9995, rng=0).bounds
    return bound.value


def test_chi_square_against_quadrature():
    """The law is N(0, s I) with k s ~ chi^2_k, so 1 + chi^2 = E (1 - (s - 1)(s' - 1))^(-rows / 2)."""
    excess = stats.chi2.ppf((np.arange(2000) + 0.5) / 2000, WIDTH) / WIDTH - 1
    square = np.mean((1 - np.outer(excess, excess)) ** (-ROWS / 2)) - 1
    assert 1 < alone(f"tv {LINEAR}", "chi-square", 0.1) / (math.sqrt(square) / 2) < 1.5
    assert 1 < alone(f"kl {OUTPUTS}", "chi-square", 0.1) / math.log1p(square) < 1.5


def test_convexity_against_the_mean_log_of_a_chi_square():
    mean_entropy = ROWS * (math.log(WIDTH / 2) - special.digamma(WIDTH / 2)) / 2
    assert 1 < alone(f"kl {OUTPUTS}", "convexity", 0.05) / mean_entropy < 1.5


def test_poincare_against_the_fourth_moment_that_it_bounds():
    """psi is standard normal, so E |psi|^4 = rows (rows + 2)."""
    assert 1 < alone(f"w2 {LINEAR}", "Poincare", 0) / math.sqrt(ROWS * (ROWS + 2) / WIDTH) < 1.5


@pytest.mark.parametrize("case", ["w2 uniform bias", "w2 laplace bias"])
def test_the_product_witness_comes_within_a_quarter_of_the_truth(case):
    assert 0.75 < alone(case, "product witness", 4) / KNOWN[case].high <= 1


def test_the_entropy_bound_against_its_leading_order():
    """chi^2_t is about rows (rows + 2) e^(-8t) / (2 k^2), so the integral of its rate's root is (chi^2_0 / 2)^(1/2)."""
    assert 1 < alone(f"w2 {LINEAR}", "entropy", 0.3) / (math.sqrt(ROWS * (ROWS + 2)) / (2 * WIDTH)) < 1.5
