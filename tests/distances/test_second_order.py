import math
from itertools import product

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import spherenets as sn
from spherenets.activations.formulas.catalogue import T
from spherenets.distances.l2.by_degree import shares_by_degree
from spherenets.distances.l2.lattice import blurred_sign_sum_gap
from spherenets.distances.l2.second_order import blocks, bound
from spherenets.distances.l2.second_order.bound import SECOND_ORDER, Path
from spherenets.distances.l2.second_order.fields import fields_of
from spherenets.distances.l2.second_order.parts import costs
from spherenets.distances.public import on_sphere
from spherenets.distances.shares import best_sum
from spherenets.exact.second_order import second_order_terms
from spherenets.networks.laws import READOUTS
from spherenets.networks.two_layer.harmonics.power_law import runs_beyond
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.sphere.gegenbauer import gauss_rule, log_harmonic_counts, orthonormal, product_weights


def upper(*network, **options):
    return SECOND_ORDER.compute(on_sphere(sn.Network(*network, **options))).value


def total_costs(network, last=math.inf):
    """A and B over the degrees up to `last`."""
    neuron = network.neuron
    spectrum = spectrum_of(neuron, network.dim)
    layout = blocks.layout_of(neuron, spectrum)
    count = int(np.sum(layout.runs.first[layout.starts[:-1]] <= last))
    kept = blocks.blocks_of(neuron, spectrum, spectrum.fine, layout, count)
    found = list(costs(neuron, spectrum.fine, layout, kept, np.array([count])))
    return spectrum.total * np.sum([(part.first.sum(), part.second.sum()) for part in found], axis=0), kept.last[-1]


@pytest.mark.parametrize("dim", [2, 3, 4, 30])
def test_the_weights_expand_a_product_of_zonal_harmonics(dim):
    degrees, cosines = np.array([1, 2, 5]), gauss_rule(dim, 7)[0]
    zonal = orthonormal(dim, 10, cosines) * np.exp(-log_harmonic_counts(dim, 10) / 2)[:, None]
    j, weights = product_weights(dim, degrees)
    products = zonal[degrees, None] * zonal[degrees]
    np.testing.assert_allclose(np.einsum("lmi,lmit->lmt", weights, zonal[j]), products, atol=1e-12)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(-3, 12)), min_size=1, max_size=4), st.integers(0, 15))
def test_the_length_lies_just_above_its_integral(logs, digits):
    (a, ratios), width = 10 ** np.array(logs).T, 10**digits

    def speed(log_tangent):
        x = math.exp(2 * log_tangent)
        return math.sqrt(x * np.sum(a / (1 + width * x / ratios)) / (1 + x) ** 3 / width)

    exact = integrate.quad(speed, -50, 20, limit=500, epsabs=0, points=range(-25, 5, 5))[0]
    assert exact < Path(a, 1 / ratios).length(width) < 1.01 * exact


@pytest.mark.parametrize("readout", ["signs", "gaussian"])
def test_the_exact_costs_in_explicit_coordinates(readout):
    """t^2 + t on the circle, whose coordinates are polynomials in the weight (x, y)."""
    x, y = weight = sp.symbols("x y")

    def mean(f):
        terms = sp.Poly(f, x, y).terms()
        return sum(c * sp.factorial2(i - 1) * sp.factorial2(j - 1) for (i, j), c in terms if i % 2 == j % 2 == 0)

    def solved(f):
        """The top degree of f - E f is an eigenfunction's, so subtract that and go on."""
        if not (degree := sp.Poly(f, x, y).total_degree()):
            return sp.S.Zero
        top = sum(c * x**i * y**j for (i, j), c in sp.Poly(f, x, y).terms() if i + j == degree) / degree
        return top + solved(sp.expand(f - sum(w * top.diff(w) - top.diff(w, 2) for w in weight)))

    def dot(f, g):
        return sp.expand(sum(f.diff(w) * g.diff(w) for w in weight))

    root = sp.sqrt(2)
    features = [
        (x**2 + y**2) / 2 - int(readout == "signs"),
        x / root,
        y / root,
        (x**2 - y**2) / (2 * root),
        x * y / root,
    ]
    variances, second = [mean(f**2) for f in features], 0
    for (f, u), (g, v) in product(zip(features, variances, strict=True), repeat=2):
        potential = solved((dot(solved(f), g) + dot(f, solved(g))) / 2 if readout == "signs" else sp.expand(f * g))
        for h, w in zip(features, variances, strict=True):
            second += 6 * mean(dot(potential, h) ** 2) / (u * v + v * w + w * u)
    assert second_order_terms(T**2 + T, 2, READOUTS[readout]).second == second


@pytest.mark.parametrize(("formula", "dim"), [(T**2 + T, 2), (T**3, 3), (T**4 - T, 6), (T**2, 500)])
@pytest.mark.parametrize("readout", ["signs", "gaussian"])
def test_quadrature_agrees_with_the_exact_costs(formula, dim, readout):
    """The two take different fields, which are about as good."""
    exact, ((first, second), _) = (
        second_order_terms(formula, dim, READOUTS[readout]),
        total_costs(sn.Network(formula, dim, 1, readout)),
    )
    assert first == pytest.approx(float(exact.first), rel=1e-8)
    assert second == pytest.approx(float(exact.second), rel=0.1)


def test_the_costs_of_linear_networks_with_other_laws():
    # On the circle the centred kernel is a reflection, and so is its derivative.
    np.testing.assert_allclose(total_costs(sn.Network("t", 2, 1, weights="sphere"))[0], 1, rtol=1e-9)
    # A constant with a uniform readout: E (tau - 1)^2, and 2 E tau_2^2.
    np.testing.assert_allclose(total_costs(sn.Network("1", 3, 1, "uniform"))[0], [1 / 5, 4 / 35], rtol=1e-9)
    # A bias of variance 1 / 3 is a fourth coordinate like the others, of variance 1 / 3: A = B = 4 * 5 / 3.
    first, second = total_costs(sn.Network("t", 3, 1, "gaussian", bias_var=1 / 3))[0]
    assert first == pytest.approx(20 / 3, rel=1e-6)
    assert 20 / 3 < second < 2.5 * 20 / 3


@pytest.mark.parametrize(("dim", "bias_var"), [(2, 0), (30, 0), (100, 0), (784, 0), (3, 1)])
def test_a_field_integrates_by_parts(dim, bias_var):
    rule = spectrum_of(sn.Network("t^3", dim, 1, bias_var=bias_var).neuron, dim).fine
    r, z = rule.radii * (1 + bias_var) ** 0.5, 0 * rule.radii if rule.biases is None else rule.biases * 2**0.5
    g, f, gradient = r**2 * (1 + z), np.sin(r + z / 2), np.cos(r + z / 2) * np.array([[1], [0.5]])
    field = fields_of(rule, g[None])[:, 0]
    assert np.sum(field * gradient[: len(field)], axis=0) @ rule.weights == pytest.approx(
        (g - g @ rule.weights) * f @ rule.weights, rel=1e-3 if bias_var else 1e-8
    )
    if not bias_var:
        assert field[0] ** 2 @ rule.weights == pytest.approx(dim, rel=1e-8)  # for r^2 the field is r


@pytest.mark.parametrize(("name", "dim"), [("relu", 2), ("relu", 4), ("max(t - 1, 0)", 3)])
def test_bands_cost_a_little_more_than_their_degrees(name, dim, monkeypatch, request):
    request.addfinalizer(blocks.layout_of.cache_clear)

    def with_singles(count, last):
        blocks.layout_of.cache_clear()
        monkeypatch.setattr(blocks, "_SINGLES", count)
        return total_costs(sn.Network(name, dim, 1, "gaussian"), last)

    banded, last = with_singles(4, 20)
    first, second = banded / with_singles(36, last)[0]
    assert 1 < first < 1.3
    assert 1 < second < 30


@pytest.mark.parametrize(("name", "dim"), [("relu", 2), ("sign", 3), ("max(t, 0)^1.5", 7)])
def test_the_power_law_holds_the_computed_spectrum(name, dim):
    neuron = sn.Network(name, dim, 1).neuron
    short, long = spectrum_of(neuron, dim), spectrum_of(neuron, dim, 700)
    runs, rest = runs_beyond(short)
    near = runs.at(runs.last <= 700)
    for ends, limit, sign in ((near.first, near.high, 1), (near.last, near.low, -1)):
        np.testing.assert_allclose(limit, long.variances[ends.astype(int)] * (1 + sign * 1e-5), rtol=8e-6)
    np.testing.assert_allclose(near.log_most, long.log_counts[near.last.astype(int)], rtol=1e-9)
    assert runs.lengths @ runs.low < short.beyond[1]
    assert short.beyond[0] < runs.lengths @ runs.high + rest < 1.03 * short.beyond[1]


def test_a_small_tail_keeps_its_digits():
    neuron = sn.Network("tanh", 3, 1).neuron
    tail = spectrum_of(neuron, 3).variances[45:].sum()
    assert tail < 1e-13
    assert tail < spectrum_of(neuron, 3, 44).small_beyond < 1.01 * tail


@pytest.mark.parametrize(("width", "blur"), [(8, 1.0), (64, 0.2), (2000, 0.2)])
def test_the_cost_of_the_mean(width, blur):
    """For a wide network, Talagrand's inequality loses a factor 8^(1/2)."""
    x, counts = np.linspace(-7, 0, 4001), np.arange(width + 1)
    z, masses = (x[:, None] - (2 * counts - width) / width**0.5) / blur**0.5, stats.binom.pmf(counts, width, 0.5)
    gaps = x - (1 + blur) ** 0.5 * special.ndtri(special.ndtr(z) @ masses)
    exact = math.sqrt(2 * integrate.trapezoid(gaps**2 * (stats.norm.pdf(z) @ masses), x) / blur**0.5)
    assert 2.8 * exact < blurred_sign_sum_gap(1, blur, width) < (3 if width > 100 else 40) * exact


@pytest.mark.parametrize(
    ("name", "dim", "wanted"),
    [
        ("t^2", 3, (0.0075, 0.0007)),
        ("t^3", 3, (0.056, 0.006)),
        ("tanh", 3, (0.002, 0.00025)),
        ("relu", 3, (0.0042, 0.0007)),
        ("relu", 5, (0.015, 0.0053)),
    ],
)
def test_it_stays_as_tight(name, dim, wanted):
    assert np.all([upper(name, dim, 4096), upper(name, dim, 65536)] <= np.array(wanted))


@pytest.mark.parametrize(
    ("name", "dim", "power"), [("relu", 3, 0.75), ("relu", 5, 0.375), ("t^3", 3, 1), ("gelu", 2, 1)]
)
def test_both_sides_keep_falling_at_one_rate(name, dim, power):
    first, last = (sn.wf2(sn.Network(name, dim, 2**digits)) for digits in (26, 32))
    for side in ("lower", "upper"):
        assert math.log2(getattr(first, side) / getattr(last, side)) / 6 == pytest.approx(power, abs=0.09)


def test_a_tiny_bias_changes_nothing():
    assert upper("relu", 2, 100, bias_var=1e-240) == pytest.approx(upper("relu", 2, 100), rel=0.05)


@pytest.mark.parametrize("name", ["tanh(1e8 t)", "tanh(1e8 t) + 1000"])
def test_a_constant_does_not_hide_a_slope_that_is_missed(name):
    neuron = sn.Network(name, 2, 1, weights="sphere", bias_var=1).neuron
    assert not blocks.layout_of(neuron, spectrum_of(neuron, 2)).smooth


def test_other_kinks_take_a_longer_spectrum():
    neuron = sn.Network("max(t - 1, 0)", 3, 1, weights="sphere").neuron
    floors = [math.sqrt(2 * spectrum_of(neuron, 3, degree).beyond[0]) for degree in (160, bound._LONG_DEGREE)]
    assert floors[1] < upper("max(t - 1, 0)", 3, 10**12, "gaussian", weights="sphere") < floors[0] / 4


@pytest.mark.parametrize("width", [16, 256, 4096])
def test_a_bias_on_the_sphere_keeps_the_bracket_near_the_standard_one(width, first_order):
    standard, other = sn.Network("relu", 3, width), sn.wf2(sn.Network("relu", 3, width, weights="sphere", bias_var=0.5))
    unfiltered = best_sum(shares_by_degree(on_sphere(standard))).value  # filters gain little with a bias
    assert other.upper_bound.method == SECOND_ORDER.name
    assert other.upper < 1.3 * upper("relu", 3, width)
    assert other.upper / other.lower < 1.4 * first_order(standard) / unfiltered


def test_every_row_of_the_kernel_has_its_variance_as_its_mean():
    neuron = sn.Network("relu", 3, 1, weights="sphere", bias_var=0.5).neuron
    spectrum = spectrum_of(neuron, 3)
    layout = blocks.layout_of(neuron, spectrum)
    means = blocks.blocks_of(neuron, spectrum, spectrum.fine, layout, 6).diagonal @ spectrum.fine.weights
    np.testing.assert_allclose(means**2, layout.runs.low[:6], rtol=1e-6)


def test_a_biased_tanh_keeps_its_mean_on_the_path():
    assert sn.wf2(sn.Network("tanh", 3, 2**16, bias_var=0.3)).upper < 5e-4
