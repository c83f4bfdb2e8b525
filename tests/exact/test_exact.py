from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import spherenets as sn
from spherenets import exact
from spherenets.distances.l2 import lattice
from spherenets.distances.l2.asymptote import asymptote_constant
from spherenets.distances.l2.stein import stein_terms
from spherenets.exact import proved
from spherenets.networks.laws import SIGNS

n, rho, Q = exact.DIM, exact.COSINE, sp.Rational


def test_exact_values():
    assert exact.stein_constant("t") == 0
    assert sp.cancel(exact.stein_constant("t^2") - (n**2 + 5 * n + 14) / (n + 4)) == 0
    assert [exact.stein_constant(f"t^{d}", dim=3) for d in (2, 3, 4)] == [Q(38, 7), Q(39152, 371), Q(15387176, 4825)]
    assert [exact.stein_constant(text, 3, "gaussian") for text in ("t", "t^2")] == [4, Q(1488, 29)]
    assert exact.spectrum("relu", 4, dim=3) == [Q(3, 16), Q(1, 12), Q(3, 256), 0, Q(1, 3072)]
    assert sp.expand(exact.asymptote_constant("t", readout="gaussian") ** 2) == (n + 2) / 8
    assert exact.asymptote_constant("t^2", dim=2) == sp.sqrt(51) / 4
    assert exact.covariance("t^3") == 9 * rho + 6 * rho**3
    assert exact.covariance("0.1t") == rho / 100
    assert exact.tail("relu", 2) == Q(1, 4) - 3 / (4 * sp.pi)
    assert float(exact.tail("relu", 1000)) == pytest.approx(1.33796063509e-6, rel=1e-11, abs=0)
    assert exact.hermite("relu", 70)[70] ** 2 == sp.factorial2(67) ** 2 / (2 * sp.pi * sp.factorial(70))


def test_symbolic_coefficients():
    a, b = sp.symbols("a b")
    assert sp.expand(exact.covariance("a t^2 + b")) == sp.expand((a + b) ** 2 + 2 * a**2 * rho**2)
    assert exact.stein_constant("a t^2 + b t", dim=3).subs({a: 2, b: 3}) == exact.stein_constant("2t^2 + 3t", dim=3)
    assert exact.tail("leaky_relu(a)", 3).subs(a, -1) == exact.tail("abs", 3)


@given(
    st.lists(st.integers(-4, 4), min_size=2, max_size=6),
    st.sampled_from([2, 3, 7, 100]),
    st.sampled_from(["signs", "gaussian"]),
)
def test_exact_and_floating_point_routes_agree(coefficients, dim, readout):
    degree = len(coefficients)
    sigma = sn.Activation(f"t^{degree}/4" + "".join(f" + ({c}) t^{j}" for j, c in enumerate(coefficients)))
    found = sn.Network(sigma, dim, 1).spectrum(degree)
    assert found == pytest.approx(np.array(exact.spectrum(sigma, degree, dim), float), rel=1e-10, abs=0)
    constant = float(exact.stein_constant(sigma, dim, readout))
    assert stein_terms(sn.Network(sigma, dim, 1, readout).neuron, dim).constants()[-1] == pytest.approx(
        constant, rel=1e-10
    )
    if (asymptote := asymptote_constant(sn.Network(sigma, dim, 1, readout).neuron, dim)) is not None:
        assert asymptote == pytest.approx(float(exact.asymptote_constant(sigma, dim, readout)), rel=1e-10)


@pytest.mark.parametrize(
    "text",
    [
        "relu",
        "leaky_relu",
        "abs",
        "sign",
        "step",
        "erf",
        "3 erf(t/2)",
        "sin",
        "cos(2t)",
        "exp(t)",
        "|t| + sign(t) + t + 2",
    ],
)
def test_closed_forms_against_quadrature(text):
    sigma = sn.Activation(text)
    assert np.array(exact.hermite(text, 9), float) == pytest.approx(sigma.hermite(9), abs=1e-13)
    assert float(exact.tail(text, 4)) == pytest.approx(sigma.tail(4), rel=1e-9)
    series = np.polynomial.polynomial.polyval(-0.6, sigma.hermite(100) ** 2)
    assert float(exact.covariance(text).subs(rho, Q(-3, 5))) == pytest.approx(series, abs=1e-12)
    if "erf" not in text:
        spectrum = [float(value.subs(n, 4)) for value in exact.spectrum(text, 5)]
        assert spectrum == pytest.approx(sn.Network(sigma, 4, 1).spectrum(5), abs=1e-12)


@pytest.mark.parametrize("text", ["clip(t, -1, 2)", "max(t - 1/2, 0)^3", "|t^2 - 2|"])
def test_piecewise_polynomials(text):
    sigma = sn.Activation(text)
    assert np.array(exact.hermite(text, 7), float) == pytest.approx(sigma.hermite(7), abs=1e-13)
    assert float(exact.tail(text, 3)) == pytest.approx(sigma.tail(3), rel=1e-10)
    assert float(exact.enclose_tail(text, 3)) == pytest.approx(sigma.tail(3), rel=1e-10)


def test_tanh_enclosures_against_an_independent_integral():
    with mpmath.workdps(45):
        integral = mpmath.quad(lambda t: t**5 * mpmath.exp(-t * t / 2) / mpmath.sinh(mpmath.pi * t / 2), [0, 2, 6, 20])
        expected = Fraction(str(integral / mpmath.sqrt(120)))
    found = exact.enclose_hermite("tanh", 5, digits=30)
    assert expected in found[5]
    assert found[5].upper - found[5].lower < expected / 10**30
    assert repr(found[4]) == "0"
    tail = exact.enclose_tail("tanh", 200, digits=10)
    assert 2.55e-19 < tail.lower < tail.upper < tail.lower * (1 + 1e-10) < 2.65e-19


def test_gelu_enclosures():
    found = exact.enclose_hermite("gelu", 3, digits=20)
    assert Fraction(1, 2) in found[1]
    assert -1e-100 < found[3].lower <= 0 <= found[3].upper < 1e-100
    assert Fraction(str(sp.N(1 / sp.sqrt(4 * sp.pi), 40))) in found[0]


@pytest.mark.parametrize("readout", ["signs", "gaussian"])
@pytest.mark.parametrize("text", ["t^2", "t^3 - t + 1/2"])
def test_proved_bounds_for_polynomials_equal_the_computed_ones(text, readout, first_order):
    network = sn.Network(text, 4, 300, readout)
    bracket, stein = sn.wf2(network, effort=0), proved.proved_value(proved.ROUTES["wf2"]["Stein kernel"], network)
    assert float(stein) == pytest.approx(first_order(network), rel=1e-9)
    [second] = [bound.value for bound in bracket.bounds if bound.method == "second-order Stein"]
    assert second < exact.proved_upper(network).value < 1.2 * second
    assert 1 < exact.proved_upper(network, "wfinf").value / sn.wf_inf(network).upper < 3.5


@pytest.mark.parametrize(
    ("text", "readout", "most"),
    [("relu", "signs", 1.7), ("relu", "gaussian", 1.001), ("tanh", "signs", 7), ("gelu", "signs", 2.5)],
)
def test_proved_bounds_are_a_little_above_the_computed_ones(text, readout, most, first_order):
    for width in (16, 4096):
        network = sn.Network(text, 3, width, readout)
        computed = first_order(network)
        assert 0.999 * computed <= exact.proved_upper(network).value <= most * computed


def test_the_angular_kernel_agrees_in_balls_and_in_floats(first_order):
    network = sn.Network("step", 4, 5000)
    assert float(exact.proved_upper(network).value) == pytest.approx(first_order(network), rel=1e-6)


def test_the_bounded_route_by_hand():
    """Keeping degree 1 alone, B = M^2 V_1 / (n - 1) - V_1^2 / n, with M = 1."""
    variance = 3 * sn.Network("tanh", 3, 1).spectrum(1)[1]
    cut = proved._bounded_cuts(sn.Activation("tanh").formula, 3, SIGNS)[1]
    assert [float(cut.constant), float(cut.rest)] == pytest.approx([1.5 - variance, 2 * (0.394294490397841 - variance)])


@pytest.mark.parametrize("width", [1, 2, 7, 256, 100_001])
def test_the_lattice_term_in_balls(width):
    assert float(proved.sign_sum_gap(width)) == pytest.approx(lattice.sign_sum_gap(width), rel=2e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: exact.tail(np.floor, 3), "callable with no formula"),
        (lambda: exact.tail("tanh", 3), "enclose_tail"),
        (lambda: exact.covariance("gelu"), "Network.kernel"),
        (lambda: exact.stein_constant("relu"), "polynomials only"),
        (lambda: exact.stein_constant("t^30"), "limited to degree 10"),
        (lambda: exact.tail("relu", 10**6), "at most 2,000"),
        (lambda: exact.enclose_tail("exp(t^2/5)", 3), "no bound"),
        (lambda: exact.enclose_tail("sin", 400), "undecided"),
    ],
)
def test_bad_input_says_what_is_available(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
