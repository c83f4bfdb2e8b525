"""What an activation and its slope make of two normals, against nested quadrature of functions written by hand."""

from itertools import product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import special

import spherenets as sn
from spherenets._support.quadrature import merged_edges, normal_density, panel_rule
from spherenets.kernels.expectations import expectations, means

SLOPES = {  # with the kinks
    "leaky_relu(t, 0.2)": (lambda t: np.where(t > 0, 1, 0.2), [0]),
    "erf": (lambda t: 2 / np.sqrt(np.pi) * np.exp(-t * t), []),
    "sin": (np.cos, []),
    "gelu": (lambda t: special.ndtr(t) + t * normal_density(t), []),
    "tanh": (lambda t: 1 - np.tanh(t) ** 2, []),
    "silu": (lambda t: special.expit(t) * (1 + t * special.expit(-t)), []),
    "elu": (lambda t: np.exp(np.minimum(t, 0)), [0]),
    "min(max(t, -1), 0.5) + 0.3": (lambda t: 1.0 * ((t > -1) & (t < 0.5)), [-1, 0.5]),
}
PAIRS = np.array([*product([0.03, 1.7], [0.6, 1.7], [-1, -0.4, 0.8, 0.9995, 1])])


def at_pairs(activation, a, b, rho):
    return expectations(sn.Activation(activation), a, b, lambda u, v: (u, v), a * b * rho, slopes=True)


def nested(function, kinks, a, b, rho):
    kinks, blur = np.array(kinks, float), np.sqrt(1 - rho**2)
    around = (kinks[:, None] / b + blur * np.arange(-6, 7, 2)).ravel() / rho
    x, weights = panel_rule(merged_edges(-9, 9, 0.75, np.concatenate([kinks / a, around])), 12)
    moved = np.clip((kinks / b - rho * x[:, None]) / (blur or 1), -9, 9)
    z, inner = panel_rule(np.sort(np.hstack([np.tile(np.linspace(-9, 9, 25), (len(x), 1)), moved])), 12)
    given_x = np.sum(inner * normal_density(z) * function(b * (rho * x[:, None] + blur * z)), axis=1)
    return (weights * normal_density(x) * function(a * x)) @ given_x


@pytest.mark.parametrize("name", SLOPES)
def test_values_and_slopes(name):
    (slope, kinks), function = SLOPES[name], sn.Activation(name).function
    values, slopes = at_pairs(name, *PAIRS.T.copy())
    np.testing.assert_allclose(values, [nested(function, kinks, *pair) for pair in PAIRS], rtol=1e-10, atol=1e-13)
    np.testing.assert_allclose(slopes, [nested(slope, kinks, *pair) for pair in PAIRS], rtol=1e-9, atol=1e-10)


def test_the_compiled_arc_sine_has_every_digit():
    rho = np.linspace(-1, 1, 2001)
    slopes = at_pairs("abs", np.ones(2001), np.ones(2001), rho)[1]
    np.testing.assert_allclose(slopes, 2 / np.pi * np.arcsin(rho), rtol=2e-15)


@pytest.mark.parametrize(
    ("name", "value", "slope"), [("relu", 0, 0), ("leaky_relu(t, 0.2)", 0, 0.2), ("sigmoid", 0.5, 0.25)]
)
def test_a_variance_of_zero(name, value, slope):
    found = at_pairs(name, np.zeros(1), np.zeros(1), np.zeros(1))
    np.testing.assert_allclose(np.ravel(found), [value**2, slope**2], atol=1e-11)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.01, 3), st.floats(0.01, 3), st.floats(-1, 1))
@example(1.0, 0.1875, 1.0)  # the rest of one series is below rounding long before the other's
def test_the_series_of_a_cosine_has_its_closed_form(a, b, rho):
    values, slopes = at_pairs("cos", *np.array([[a], [b], [rho]]))
    size = np.exp(-(a * a + b * b) / 2)
    assert values[0] == pytest.approx(size * np.cosh(a * b * rho), abs=1e-12)
    assert slopes[0] == pytest.approx(size * np.sinh(a * b * rho), abs=1e-10)
    assert means(sn.Activation("cos"), np.array([a]))[0] == pytest.approx(np.exp(-a * a / 2), abs=1e-13)
