import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import spherenets as sn
from spherenets.kernels.expectations import gaussian_moments

NAMED = {
    "relu": lambda t: np.maximum(t, 0),
    "Leaky ReLU": lambda t: np.where(t > 0, t, t / 100),
    "tanh": np.tanh,
    "erf": special.erf,
    "GELU": lambda t: t * special.ndtr(t),
    "silu": lambda t: t * special.expit(t),
    "softplus": lambda t: np.logaddexp(0, t),
    "sigmoid": special.expit,
    "abs": np.abs,
    "sign": np.sign,
    "step": lambda t: 1.0 * (t > 0),
    "sin": np.sin,
    "t^3 - 3t": lambda t: t**3 - 3 * t,
    "max(t - 1, 0)": lambda t: np.maximum(t - 1, 0),
    "2t(t+1) - 1e-1 |t|": lambda t: 2 * t * (t + 1) - 0.1 * np.abs(t),
    "-t**2": lambda t: -(t**2),
    "leaky_relu(0.2)": lambda t: np.where(t > 0, t, 0.2 * t),
}


@pytest.mark.parametrize("text", NAMED)
def test_text_means_the_function_in_numpy_and_compiled(text):
    t = np.append(np.linspace(-30, 30, 601), [-800, 800, 1e-9])
    assert sn.Activation(text)(t) == pytest.approx(NAMED[text](t), rel=1e-13, abs=1e-14)
    compiled = sn.evaluate(text, [[[1.0]]], [[1.0]], t[:, None])[0]
    assert compiled == pytest.approx(NAMED[text](t), rel=1e-13, abs=1e-14)


def test_relu_series():
    relu = sn.Activation("relu")
    squares = relu.hermite(40) ** 2
    assert squares[:2] == pytest.approx([1 / (2 * math.pi), 1 / 4])
    for m in range(2, 41, 2):
        assert squares[m] == pytest.approx(
            int(sp.factorial2(m - 3)) ** 2 / (2 * math.pi * math.factorial(m)), rel=1e-11
        )
    expected = [1.12675853622e-2, 1.27500752393e-3, 4.21373978232e-5, 1.33796063509e-6]
    assert [relu.tail(d) for d in (2, 10, 100, 1000)] == pytest.approx(expected, rel=1e-9, abs=0)


def test_tiny_tails_keep_their_relative_accuracy():
    tanh = sn.Activation("tanh")
    assert tanh.second_moment == pytest.approx(0.394294490397841, rel=1e-14)
    assert [tanh.tail(10), tanh.tail(100)] == pytest.approx([1.772653e-4, 1.107158e-13], rel=1e-6, abs=0)
    declared = sn.Activation(lambda t: np.tanh(t.tolist()), resolution=1, lipschitz=1)
    assert declared.tail(100) == pytest.approx(1.107158e-13, rel=1e-6, abs=0)
    # sin has s_m^2 = 1 / (e m!) at odd m
    expected = sum(1 / (math.e * math.factorial(m)) for m in range(61, 100, 2))
    assert sn.Activation("sin").tail(60) == pytest.approx(expected, rel=1e-9, abs=0)


@given(st.floats(-2.5, 2.5))
def test_a_callable_may_have_its_kink_anywhere(kink):
    series = sn.Activation(lambda t: np.maximum(t.tolist(), kink) - kink, resolution=1, lipschitz=1).hermite(8)
    for m in (2, 5, 8):  # integrating by parts twice leaves a point mass at the kink
        expected = stats.norm.pdf(kink) * special.eval_hermitenorm(m - 2, kink) / math.sqrt(math.factorial(m))
        assert series[m] == pytest.approx(expected, abs=1e-12)


def test_gelu_coefficient_against_mpmath():
    expected = mpmath.quad(lambda t: t * mpmath.ncdf(t) * (t**4 - 6 * t**2 + 3) * mpmath.npdf(t), [-15, 0, 15])
    assert sn.Activation("gelu").hermite(4)[4] == pytest.approx(float(expected) / math.sqrt(24), rel=1e-12)


def test_sympy_input_and_pickling():
    x = sp.Symbol("x")
    activation = sn.Activation(x**3 - 3 * x)
    assert activation == sn.Activation("t^3 - 3t") == pickle.loads(pickle.dumps(activation))
    assert activation.hermite(4) == pytest.approx([0, 0, 0, math.sqrt(6), 0])


X = sp.Symbol("x")


@pytest.mark.parametrize(
    ("condition", "values"),
    [(X > 0, [0, 0, 1, 1]), (X <= 0, [1, 1, 0, 0]), ((X >= 0) ^ (X > 1), [0, 1, 1, 0]), (sp.Ne(X, 1), [1, 1, 0, 1])],
)
def test_a_condition_is_its_indicator(condition, values):
    assert sn.Activation(condition)([-1, 0, 1, 2]).tolist() == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rleu", "did you mean 'relu'"),
        ("log(t)", "undefined"),
        ("1/t", "undefined"),
        ("sqrt(t)", "undefined"),
        ("1/(t - 0.3)", "undefined"),
        ("tan(t)", "undefined"),
        ("exp(t^2)", "not square-integrable"),
        ("exp(t^2/4)", "not square-integrable"),
        ("__import__('os').getpid()", "not Python code"),
        ("t.real", "not Python code"),
        ("9^9^9^9", "too large"),
        ("t^1000", "limit"),
        ("", "ends too early"),
        ("1e300*t*1e300", "too large"),
        (10**400 * X, "too large"),
        (sp.sin(sp.exp(1000) * X), "too large"),
        pytest.param(X / 10**5000, "digits", id="5000 digits"),
        (sp.asin(2) * X, "not real"),
        ((-2) ** X, "not real"),
        (sp.Interval(0, 1), "one real value"),
        (sp.ImmutableMatrix([X]), "one real value"),
        (sp.Piecewise((1, X), (0, True)), "must compare"),
        (sp.atan2, "of one variable"),
    ],
)
def test_bad_text_is_refused_by_name(text, cause):
    with pytest.raises(ValueError, match=cause):
        sn.Activation(text)


@pytest.mark.parametrize("text", ["relu", "erf", "gelu", "sin", "step", "tanh", "max(t - 1, 0)"])
@pytest.mark.parametrize("rho", [-0.4, 0.995])
def test_gaussian_moments_against_adaptive_quadrature(text, rho):
    sigma, a, b, blur = sn.Activation(text), 1.5, 0.8, math.sqrt(1 - rho**2)
    nodes, weights = np.polynomial.legendre.leggauss(120)

    def given_x(x):
        cuts = np.sort(np.clip([-9, 9, -rho * x / blur, (1 / b - rho * x) / blur], -9, 9))
        z = cuts[:-1, None] + np.diff(cuts)[:, None] * (nodes + 1) / 2
        inner = np.diff(cuts) / 2 @ (sigma(b * (rho * x + blur * z)) * np.exp(-z * z / 2)) @ weights
        return sigma(a * x) * inner * math.exp(-x * x / 2) / (2 * math.pi)

    expected = integrate.quad(given_x, -9, 9, points=[0, 1 / a, 1 / b], epsabs=1e-12, limit=200)[0]
    covariance = np.array([[a * a, a * b * rho], [a * b * rho, b * b]])
    assert gaussian_moments(sigma, covariance)[0, 1] == pytest.approx(expected, abs=1e-10)


def test_features_that_even_probes_would_miss_are_found_in_a_formula():
    bump = sn.Activation("t + 1000 exp(-1e10 (t - 0.3)^2)")
    mass = np.exp(-0.045) / np.sqrt(2 * np.pi) * (1e6 * np.sqrt(np.pi / 2e10) + 600 * np.sqrt(np.pi / 1e10))
    assert bump.second_moment == pytest.approx(1 + mass, rel=1e-8)
    with pytest.raises(ValueError, match="double precision"):
        sn.Activation("t + 1e200 relu(t - 38)")
    with pytest.raises(ValueError, match="double precision"):
        sn.wf2(sn.Network("relu(t - 40)", 3, 4))
