"""Callables become formulas, or fail to."""

import math
import pickle
from functools import partial

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from torch import nn
from torch.nn import functional

import spherenets as sn
from spherenets.activations.callables.reading import UserFunction
from spherenets.activations.callables.tracer import Untraceable
from spherenets.activations.formulas.normal_form import array_function

PLACES = np.append(np.random.default_rng(0).normal(0, 3, 200), [-1, 0, 0.5, 1, 2])
TANH = sn.Activation("tanh")


def by_masks(t):
    t = np.asarray(t, dtype=float)
    out, left = np.empty_like(t), t < 0
    out[left] = np.expm1(t[left])
    out[~left] = t[~left]
    out[t > 2] *= 3
    return out


def in_place(t):
    kept = t.copy()
    t -= 1
    np.maximum(t, 0, out=t)
    return np.exp(kept, where=kept < 0, out=t) + kept


def by_type(t):
    return np.sin(t) if isinstance(t, np.ndarray) and not hasattr(t, "detach") else np.cos(t)


class Swish(nn.Module):
    def __init__(self):
        super().__init__()
        self.beta = nn.Parameter(torch.tensor(1.7))

    def forward(self, x):
        return x * torch.sigmoid(self.beta * x)


class Scaled:
    factor = 3

    def __call__(self, t):
        return self.factor * np.tanh(np.array(t))


@np.vectorize
def by_branches(x):
    kept = x
    x -= 1
    if 0 < kept < 2 or x < -3:
        return max(x, 0.0)
    return math.exp(x) if x < 0 else 5.0


def by_shape(t):
    out = np.zeros(t.shape)
    out[t > 1] = 2
    return (np.maximum(t.reshape(-1), np.ones(t.shape)) + out + np.full(t.shape, 0.5)).reshape(t.shape)


ON_ARRAYS = [
    *(np.cbrt, np.arcsinh, np.arctan, np.sinc, np.square, np.exp2, np.negative, np.fabs, np.cosh),
    *(special.erfc, special.ndtr, special.log_expit, special.softplus, special.hermitenorm(3)),
    *(stats.norm.pdf, stats.norm(1, 2).sf, np.polynomial.HermiteE([1, 0, 2]), np.poly1d([1, 2, 3])),
    lambda t: by_branches(t) + t,
    *(by_branches, by_shape, by_masks, in_place, by_type, Scaled(), partial(np.clip, a_min=-1, a_max=np.inf)),
    np.vectorize(lambda x: math.erf(x) + abs(x)),
    lambda t: t * stats.norm.cdf(t, scale=2) + stats.norm(loc=1).pdf(t),
    lambda t: t * (t > 0) + 2 * (t <= 0) - 0.5 * (t == 1) + (t != 2),
    lambda t: (t > 0) + (t > 1),  # which is a logical or
    lambda t: (t > 0).astype(int) + (t > 1) * (t < 2) + ((t > -1) ^ (t >= 1)),
    lambda t: np.where(np.where(t > 0, t, -2 * t) > 1, t, np.log10(1 + t * t)),
    lambda t: np.select([t < 0, t < 1], [-t, t**2], 5),
    lambda t: np.piecewise(t, [t < 1, t < 0], [np.sin, 2, lambda u: u + 1]),
    lambda t: np.interp(t, [-1, 0, 2], [3, 0, 1]) + t.clip(min=0),
    lambda t: np.heaviside(t, 0.3) + np.copysign(2, t) + np.hypot(t, 1) + np.logaddexp(t, -t),
    lambda t: (1029 * abs(t)) ** np.pi + 2**t + np.log2(1 + np.exp(t)),
    lambda t: special.eval_hermitenorm(4, t) + special.eval_legendre(2, t) + special.eval_chebyt(3, t),
    lambda t: 2 * TANH(t - 1) + np.full_like(t, 3) + np.ones_like(t, dtype=float),
    lambda t: functional.gelu(torch.from_numpy(t)).numpy(),
    lambda t: torch.tensor(t, dtype=torch.float32).tanh().detach().cpu().numpy().astype(float),
]
ON_TENSORS = [
    *(torch.erf, torch.special.ndtr, functional.relu6, torch.relu_, Swish(), nn.PReLU(), nn.Threshold(0.5, -1)),
    *(nn.CELU(2), nn.Mish(), nn.Hardswish(), nn.Hardsigmoid(), nn.Hardshrink(), nn.Softshrink(1), nn.Softsign()),
    *(nn.Tanhshrink(), nn.LogSigmoid(), nn.Softplus(2, 1), nn.Sequential(nn.ReLU(inplace=True), nn.Tanh())),
    lambda x: torch.where(x > 0, x, 0.1 * x).clamp(max=2).pow(2) + torch.ones(1) / (2 + x.sin()),
    lambda x: x.where(x > 1, -x) + x.masked_fill(x < 0, 2) + (x > 0).float(),
    lambda x: torch.max(x, torch.zeros_like(x)) + x.min(torch.tensor(0.5)) + x.clone().mul_(2).clamp_min_(0),
]


@pytest.mark.parametrize("function", ON_ARRAYS + ON_TENSORS)
def test_a_traced_formula_has_the_callables_values(function):
    t = torch.tensor(PLACES).float() if any(function is f for f in ON_TENSORS) else PLACES.copy()
    places, values = np.array(t.tolist()), function(t).tolist()
    formula = UserFunction("f", function).formula()
    assert array_function(formula)(places) == pytest.approx(np.array(values, float), rel=2e-6, abs=2e-6)


STEPS = [np.tanh, np.abs, np.sign, np.sin, special.expit, lambda u: u.clip(-1, 0.5), lambda u: u * (u >= 0.25)]
PAIRS = [np.add, np.subtract, np.multiply, np.maximum, lambda u, v: np.where(u > 0.3, u, v)]
PROGRAMS = st.recursive(
    st.builds(lambda a, b: lambda t: a * t + b, st.floats(-2, 2, width=16), st.floats(-2, 2, width=16)),
    lambda parts: (
        st.builds(lambda f, u: lambda t: f(u(t)), st.sampled_from(STEPS), parts)
        | st.builds(lambda f, u, v: lambda t: f(u(t), v(t)), st.sampled_from(PAIRS), parts, parts)
    ),
    max_leaves=4,
)


@settings(max_examples=30)
@given(PROGRAMS)
def test_random_programs_are_traced(program):
    t = PLACES[:200]
    assert array_function(UserFunction("f", program).formula())(t) == pytest.approx(program(t), abs=1e-10)


def thin(t):
    return np.tanh(t) + 1000 * np.exp(-(((t - 0.3137) / 1e-5) ** 2))


def test_a_thin_bump_in_a_callable_is_found():
    traced, typed = sn.Activation(thin), sn.Activation("tanh(t) + 1000*exp(-((t-0.3137)/1e-5)^2)")
    assert traced == typed
    mass = stats.norm.pdf(0.3137) * 1e-5 * math.sqrt(math.pi) * (1e6 / math.sqrt(2) + 2000 * math.tanh(0.3137))
    assert traced.second_moment == pytest.approx(TANH.second_moment + mass, rel=1e-8)


def branching(t):
    return t + 1000 if (t > 50).all() else t


def catching(t):
    try:
        return branching(t)
    except Exception:
        return t


def through_a_view(t):
    view = t.ravel()
    view[abs(t - 0.3) < 1e-9] = 1000
    return t


def halving(x):
    while x > 1:
        x /= 2
    return x


def doubling(t):
    for _ in range(60):
        t = np.sin(t) + np.cos(t)
    return t


@numba.vectorize
def tanh(t):
    return math.tanh(t) + 1000 * (abs(t - 0.3) < 1e-9)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (branching, r"uses \.all"),
        (catching, r"uses \.all"),
        (np.vectorize(halving), "more than 32 branches"),
        (np.vectorize(lambda x: 1.0 * ((x > 0.3) + (abs(x - 0.4) < 1e-9))), "adds two conditions"),
        (lambda t: t * (t.shape[0] < 10**6), "length"),
        (lambda t: np.array([max(x, 0) for x in t]), "not followed"),
        (lambda t: t * (np.max(t) < 50), "calls max"),
        (lambda t: np.minimum.reduce([t, t + 1]), "not followed"),
        (through_a_view, "view"),
        (doubling, "2,000 parts"),
        (tanh, "calls tanh|not followed|symbolic"),
        (special.j0, "calls j0"),
        (lambda t: t % 1, "calls mod"),
        (lambda t: t.astype(int), "converts its argument to int64"),
        (lambda t: t.astype(np.float16), "float16"),
        (lambda t: torch.add(t, t, alpha=1 + 1e-12), "add with arguments"),
        (lambda t: np.sqrt(t) ** 2, "gives nan"),
        (lambda t: np.tanh(t) * (1 + 1e-6 * (type(t) is np.ndarray)), "its operations spell"),
    ],
)
def test_what_has_no_formula_fails_with_its_cause(function, cause):
    with pytest.raises(Untraceable, match=cause):
        UserFunction("f", function).formula()


def test_a_trace_is_one_reading_and_is_stored_as_its_formula():
    source = Scaled()
    first = sn.Activation(source)
    source.factor = 5
    for kept in (first, sn.Activation(first), pickle.loads(pickle.dumps(first))):
        assert (kept, kept.name) == (sn.Activation("3 tanh(t)"), "Scaled")
    assert sn.Activation(source) == sn.Activation("5 tanh(t)")
