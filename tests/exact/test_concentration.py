"""Each step of the bound by concentration, between a sampled value and a stated multiple of it.

The velocity is drawn from its definition: U(x) = G(x) - mean_i Psi'(w_i . x) x . grad F(w_i), with F = sum_J g_J H_J.
"""

import math
from functools import cache
from itertools import permutations

import numpy as np
import pytest
from flint import arb, arb_poly
from numpy.polynomial import Polynomial
from scipy import special, stats

from spherenets.activations.activation import he_coefficients
from spherenets.activations.formulas.catalogue import T
from spherenets.exact.concentration import Norms, monomial_constant, spike, without_mean
from spherenets.sphere.points import spread_points

WIDE = 10**6


def assert_holds(bound, draws, factor, order=1):
    """The bound is between the norm of that order and `factor` times it, with four standard errors on each side."""
    powers = np.abs(draws) ** order
    norm, error = powers.mean() ** (1 / order), 4 * stats.sem(powers) / powers.mean() / order
    assert error < 0.25
    assert 1 - error < float(bound) / norm < factor * (1 + error)


def norms(q, width, dim=2):
    return Norms(q, arb(width), arb(dim + q - 2).sqrt())


def signs(rng, *shape):
    return rng.choice([-1.0, 1.0], shape)


def spectral_norms(matrices):
    return np.abs(np.linalg.eigvalsh(matrices)).max(axis=1)


def square_limits(rng, draws, dim):
    """The matrices of G for t^2 - 1. Those of F are half as large."""
    normals = rng.standard_normal((draws, dim, dim))
    return (normals + normals.mT) / 2**0.5


@cache
def square_gaps(dim, width):
    """The suprema of X - G for t^2 - 1."""
    rng, draws = np.random.default_rng(0), 3000 // dim
    w, a = rng.standard_normal((draws, width, dim)), signs(rng, draws, width, 1)
    own = ((a * w).mT @ w - a.sum(axis=1, keepdims=True) * np.eye(dim)) / width**0.5
    return spectral_norms(own - square_limits(rng, draws, dim))


@cache
def square_velocities(dim, width):
    """The suprema of U for t^2 - 1, where Psi'(t) = t."""
    rng, draws = np.random.default_rng(0), 3000 // dim
    limit, moments = square_limits(rng, draws, dim), stats.wishart(width, np.eye(dim)).rvs(draws, rng) / width
    return spectral_norms(limit - (limit @ moments + moments @ limit) / 2)


@cache
def cube_suprema(
    dim,
    width,
):
    """Of X - G, U and G, on a grid, for t^3. Here Psi'(t) = t^2 + 2 and F = g . w + <C, H_3(w)>."""
    rng, draws = np.random.default_rng(0), max(8000 // width, 150)
    x, w = spread_points(dim, 30 * dim**2, rng), rng.standard_normal((draws, width, dim))
    g, c = rng.standard_normal((draws, 1, dim)), rng.standard_normal((draws, dim, dim, dim))
    c = sum(c.transpose(0, *order) for order in permutations((1, 2, 3))) / 6
    pairs = np.einsum("ski,skj->skij", w, w).reshape(draws, width, -1)
    slopes = g + 1.5**0.5 * (pairs - np.eye(dim).ravel()) @ c.reshape(draws, -1, dim)
    cubes = np.einsum("mi,mj,ml->ijlm", x, x, x).reshape(dim**3, -1)
    limit = 3 * g[:, 0] @ x.T + 6**0.5 * c.reshape(draws, -1) @ cubes
    own = (pairs.mT @ (signs(rng, draws, width, 1) * w)).reshape(draws, -1) @ cubes / width**0.5
    velocity = limit - (pairs.mT @ slopes).reshape(draws, -1) @ cubes / width - 2 * slopes.mean(axis=1) @ x.T
    return np.abs([own - limit, velocity, limit]).max(axis=2)


@pytest.mark.parametrize(
    ("coefficients", "q", "width", "factors"),
    [
        ([0, 1], 1, 1, (2.8, 1.8)),
        ([0, 1], 4, 400, (1.3, 2)),
        ([0, 0, 1], 2, 3, (4, 4.4)),
        ([0, 0, 1], 3, 400, (2.4, 3)),
        ([0, 0, 0, 1], 1, 400, (3.6, 4)),
        ([5, -1, 1], 2, 400, (1.8, 3.5)),
    ],
)
def test_sums_of_squares_and_signed_sums(coefficients, q, width, factors):
    rng, polynomial = np.random.default_rng(0), Polynomial(coefficients)
    values = polynomial(rng.standard_normal((max(2000, 200_000 // width), width)))
    assert_holds(norms(q, width).of_squares(arb_poly(coefficients)), np.linalg.norm(values, axis=1), factors[0], 2 * q)
    sums = (values - coefficients @ np.array([1, 0, 1, 0])[: len(coefficients)]) @ signs(rng, width)
    assert_holds(norms(q, width).of_sum(arb_poly(coefficients)), sums, factors[1], 2 * q)


@pytest.mark.parametrize(
    ("degree", "q", "width", "factor"), [(1, 1, 400, 2.1), (2, 3, 400, 3.1), (2, 2, 2, 4.6), (3, 2, 400, 4.3)]
)
def test_independent_draws_at_a_point(degree, q, width, factor):
    rng, normal = np.random.default_rng(0), stats.norm()
    t = rng.standard_normal((max(2000, 200_000 // width), width))
    own = (math.prod([t] * degree) - normal.moment(degree)) @ signs(rng, width) / width**0.5
    limit = (normal.moment(2 * degree) - normal.moment(degree) ** 2) ** 0.5 * rng.standard_normal(len(t))
    assert_holds(norms(q, width).independent(he_coefficients(T**degree)), own - limit, factor, 2 * q)


@pytest.mark.parametrize(
    ("dim", "q", "width", "factor"),
    [(2, 1, WIDE, 2.3), (6, 3, 40, 3.5), (10**4, 1, WIDE, 1.1), (10**4, 4, WIDE, 1.3), (10**4, 2, 1, 2.6)],
)
def test_the_velocity_of_a_square_at_a_point(dim, q, width, factor):
    """U(e_1) is the first row of G's matrix times that of I - W^T W / k."""
    rng = np.random.default_rng(0)
    squares, (along, across) = rng.chisquare(width, 10**5), rng.standard_normal((2, 10**5))
    draws = 2**0.5 * along * (width - squares) + across * np.sqrt(squares * rng.chisquare(dim - 1, 10**5))
    assert_holds(norms(q, width, dim).velocity(he_coefficients(T**2)), draws / width, factor, 2 * q)


@pytest.mark.parametrize(
    ("dim", "q", "width", "draws", "factor"), [(2, 1, 400, 1000, 7.5), (8, 2, 400, 400, 8), (100, 1, 400, 20, 3.4)]
)
def test_the_velocity_of_a_cube_at_a_point(dim, q, width, draws, factor):
    """Given w, U(e_1) = u g_1 + (3/2)^(1/2) C(e_1, M) is normal, and E C(e_1, M)^2 = (|M|^2 + 2 |M e_1|^2) / 3."""
    w = np.random.default_rng(0).standard_normal((draws, width, dim))
    slopes = (w[..., :1] ** 2 + 2) / width
    m = slopes.sum(axis=1, keepdims=True) * np.eye(dim) - (slopes * w).mT @ w
    m[:, 0, 0] += 2
    variances = (3 - slopes.sum(axis=(1, 2))) ** 2 + (m**2).sum(axis=(1, 2)) / 2 + (m[:, 0] ** 2).sum(axis=1)
    sizes = np.sqrt(variances) * stats.norm.moment(2 * q) ** (1 / (2 * q))
    assert_holds(norms(q, width, dim).velocity(he_coefficients(T**3)), sizes, factor, 2 * q)


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize(("dim", "q"), [(2, 1), (2, 2), (8, 1), (8, 8), (64, 8), (64, 64)])
def test_barvinoks_factor_against_the_most_peaked_of_many_polynomials(degree, dim, q, monkeypatch):
    """With norms of 1 at this q and huge ones at the others, the bound is the factor. The quadrature is exact."""
    for name in ("independent", "velocity"):
        monkeypatch.setattr(Norms, name, lambda self, series: arb(1 if self.q == q else 1e30))
    t, weights = special.roots_jacobi(q * degree + 1, (dim - 3) / 2, (dim - 3) / 2)
    zeros = np.random.default_rng(0).normal(0, 2 / dim**0.5, (degree, 300, 1))
    zonal = np.prod((t - zeros) / (1 - zeros), axis=0)  # each is 1 at the pole
    peak = 1 / np.exp(special.logsumexp(q * np.log(zonal**2), 1, weights / weights.sum()).min() / (2 * q))
    assert peak < float(without_mean(T**degree, dim, 1)) < 1.7 * peak


def only(name, monkeypatch):
    """Leave `without_mean` one of its two couplings."""
    monkeypatch.setattr(Norms, {"independent": "velocity", "velocity": "independent"}[name], lambda *_: arb(1e30))


@pytest.mark.parametrize("dim", [2, 12, 150])
@pytest.mark.parametrize("width", [1, 150])
def test_independent_squares_against_eigenvalues(dim, width, monkeypatch):
    only("independent", monkeypatch)
    assert_holds(without_mean(T**2, dim, width), square_gaps(dim, width), 9)


@pytest.mark.parametrize("dim", [2, 12, 150])
@pytest.mark.parametrize("width", [150, WIDE])
def test_the_velocity_of_a_square_against_eigenvalues(dim, width, monkeypatch):
    only("velocity", monkeypatch)
    assert_holds(without_mean(T**2, dim, width), square_velocities(dim, width), 6)


@pytest.mark.parametrize(
    ("dim", "width", "factors"), [(2, 4, (16, 55)), (2, 1000, (8, 14)), (3, 1000, (8, 14)), (4, 200, (10, 17))]
)
@pytest.mark.parametrize(("index", "name"), [(0, "independent"), (1, "velocity")])
def test_both_couplings_of_a_cube_on_a_grid(dim, width, factors, index, name, monkeypatch):
    only(name, monkeypatch)
    assert_holds(without_mean(T**3, dim, width), cube_suprema(dim, width)[index], factors[index])


@pytest.mark.parametrize("dim", [100, 10**4, 10**6])
def test_one_cube_has_the_power_of_its_spike(dim):
    """sup |X| = |w|^3, beside which sup |G| is of the order n^(1/2)."""
    heights = np.random.default_rng(0).chisquare(dim, 1000) ** 1.5
    assert_holds(without_mean(T**3, dim, 1), heights, 18)
    assert 0.9 * heights.mean() < float(spike(T**3, dim, 1)) < heights.mean() + 4 * stats.sem(heights)


@pytest.mark.parametrize(
    ("degree", "dim", "boundary", "factor"),
    [(2, 2, 2, 11), (2, 12, 2, 8), (2, 150, 2, 8), (2, 2, 500, 7), (3, 2, 32, 15), (3, 4, 32, 15)],
)
def test_the_constant_covers_both_couplings_at_their_worst_width(degree, dim, boundary, factor, monkeypatch):
    width = boundary * dim ** (degree - 1)
    both = cube_suprema(dim, width)[:2] if degree == 3 else (square_gaps(dim, width), square_velocities(dim, width))
    bound = monomial_constant(degree, boundary) * (dim**degree / width) ** 0.5
    assert_holds(bound, max(both, key=np.mean), factor)
    for name in ("independent", "velocity"):
        with monkeypatch.context() as patch:
            only(name, patch)
            assert without_mean(T**degree, dim, width) < bound


@pytest.mark.parametrize(("dim", "width"), [(60, 1), (200, 1), (200, 4)])
def test_the_spike_is_below_the_gap_between_mean_suprema(dim, width):
    """The mean of t^2 adds one standard normal to the whole diagonal of the limit."""
    rng = np.random.default_rng(0)
    w = rng.standard_normal((2000 // width, width, dim))
    own = np.abs(np.linalg.eigvals(signs(rng, len(w), width, 1) * w @ w.mT)).max(axis=1) / width**0.5
    limit = spectral_norms(square_limits(rng, 20, dim) + rng.standard_normal((20, 1, 1)) * np.eye(dim))
    gap, error = own.mean() - limit.mean(), 4 * math.hypot(stats.sem(own), stats.sem(limit))
    assert 0.75 * (gap - error) < float(spike(T**2, dim, width)) < gap + error


@pytest.mark.parametrize(("degree", "dim"), [(2, 2), (2, 150), (3, 2), (3, 4)])
def test_the_spike_pays_for_the_supremum_of_the_limit(degree, dim):
    """At a huge width nothing else is left of it."""
    rng, draws = np.random.default_rng(0), 3000 // dim
    squares = square_limits(rng, draws, dim) + rng.standard_normal((draws, 1, 1)) * np.eye(dim)
    suprema = spectral_norms(squares) if degree == 2 else cube_suprema(dim, 4)[2]
    assert_holds(-spike(T**degree, dim, 10**20), suprema, 2.4)


@pytest.mark.parametrize("degree", [2, 3])
def test_one_constant_covers_every_dimension_and_width(degree):
    constant = min(float(monomial_constant(degree, 2**power)) for power in range(30))
    found = [
        float(without_mean(T**degree, dim, width)) * (width / dim**degree) ** 0.5
        for dim in (2, 3, 50, 10**4)
        for width in 8 ** np.arange(17, dtype=object)
    ]
    assert 0.3 * constant < max(found) < constant
