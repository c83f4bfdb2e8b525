"""What is established of a formula, and what follows from the declared facts of a callable."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special

import spherenets as sn
from spherenets.activations.facts.formula_ranges import enclose
from spherenets.activations.facts.half_line import Far
from spherenets.activations.facts.interval_arithmetic import Interval
from spherenets.activations.formulas.catalogue import NAMED, T

UNARY = [*(NAMED[name] for name in ("tanh", "erf", "sigmoid", "softplus", "sin", "cos", "abs")), sp.atan]
UNARY += [lambda u: sp.exp(-(u**2)), lambda u: sp.sqrt(1 + u**2), lambda u: sp.log(2 + u**2), lambda u: 1 / (1 + u**2)]
LEAVES = st.builds(lambda a, b: a * T / 3 + b, st.integers(-4, 4).filter(bool), st.integers(-50, 50))
FORMULAS = st.recursive(
    LEAVES,
    lambda parts: (
        st.builds(lambda f, u: f(u), st.sampled_from(UNARY), parts)
        | st.builds(lambda f, u, v: f(u, v), st.sampled_from([sp.Add, sp.Mul]), parts, parts)
    ),
    max_leaves=3,
)


@settings(max_examples=60)
@given(FORMULAS, st.floats(2, 90), st.floats(0, 30), st.sampled_from([1, -1]))
def test_cells_and_half_lines_enclose_values_and_slopes(formula, start, further, sign):
    assume(formula.has(T))
    function, t = sp.lambdify(T, formula, "mpmath"), start + further
    with mpmath.workdps(80):
        truths = function(mpmath.mpf(sign * t)), mpmath.diff(function, sign * t + mpmath.mpf("1e-30"), h=1e-35)
    on_cell = enclose(formula, Interval(*sorted([sign * start, sign * t])))
    for truth, cell, far in zip(truths, on_cell, enclose(formula, Far.variable(start, sign)), strict=True):
        size, error = mpmath.exp(far.order.log(t)), 1e-12 * abs(truth) + 1e-25
        ends = [(cell.low, cell.high), (far.plain.low, far.plain.high)]
        for low, high in [*ends, (size * float(far.factor.low), size * float(far.factor.high))]:
            assert mpmath.mpf(low + 0) - error <= truth <= mpmath.mpf(high + 0) + error


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        ("relu", 1, 1.001),
        ("gelu", 1.1289, 1.13),
        ("silu", 1.0998, 1.101),
        ("t tanh(softplus(t))", 1.0884, 1.09),
        ("t / (1 + |t|)", 1, 1.001),
        ("log(cosh(t))", 1, 1.001),
        ("t step(t)", 1, 1.001),
        ("t + softplus(t - 100)", 2, 2.001),
        ("tanh(t) + 1e6 tanh(1000 (t - 50.1))", 1e9, 5e9),
        ("tanh(t) + 1000 exp(-9000 (t - 12.3)^2)", 81370, 81400),
    ],
)
def test_lipschitz_constants(text, least, most):
    assert least <= sn.Activation(text).facts.lipschitz <= most


@pytest.mark.parametrize(
    "text",
    ["1 + 9 step(t - 40)", "t + 1e-30 step(t)", "t + 1e-20 tanh(1e30 t)", "t + 1e-9 relu(t - 1e10)^2", "sin(t^2)"],
)
def test_no_lipschitz_constant_is_claimed_where_a_grid_would_see_one(text):
    assert sn.Activation(text).facts.lipschitz is None


@pytest.mark.parametrize(
    ("text", "degree"),
    [("leaky_relu", 1), ("sign", 0), ("relu(t)^2", 2), ("t + softplus(t - 100)", None), ("t + 10^(-400)", None)],
)
def test_homogeneity(text, degree):
    assert sn.Activation(text).facts.homogeneity == degree


def test_kernels_see_what_their_inputs_reach():
    def kernel(text, x):
        return sn.DeepNetwork(text, [1], 1, 0).kernel([[x]])[0, 0]

    expected = mpmath.quad(
        lambda t: (t + mpmath.log1p(mpmath.exp(t - 100))) ** 2 * mpmath.npdf(t, 0, 1000),
        [-15000, 0, 70, 100, 130, 15000],
    )
    assert kernel("t + softplus(t - 100)", 1000) == pytest.approx(float(expected), rel=1e-9)
    mass = np.exp(-(0.5**2) / 2 / (1 + 2.5e-11)) / np.sqrt(1 + 4e10)
    assert kernel("exp(-1e4 (t - 500)^2)", 1000) == pytest.approx(mass, rel=1e-8)
    assert kernel("sign(t) + tanh(1e30 t)", 1e-30) == pytest.approx(kernel("sign(t) + tanh(t)", 1), rel=1e-9)
    centres, half = np.pi / 2 + 2 * np.pi * np.arange(-2, 2), np.arccos(0.999)
    crests = np.sum(special.ndtr(centres + half) - special.ndtr(centres - half))
    assert kernel("step(sin(t / 100) - 0.999)", 100) == pytest.approx(crests, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t + 1e30 (step(t - 0.3) - step(t - 0.3 - 1e-20))", "too thin"),
        ("1 / (t - 1000)", "may be undefined"),
        ("sqrt(t^2 - 10^(-400))", "undefined"),
        ("sqrt(100 - t)", "undefined at t = 100"),
        ("tanh(t) + exp(t^2 (t - 1000))", "not shown"),
    ],
)
def test_what_cannot_be_established_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        sn.Activation(text)


def test_a_piecewise_formula_is_shown_to_be_bounded_at_its_cuts_or_refused():
    for branch in (sp.sin(T) / T, sp.exp(-1 / T)):
        sigma = sn.Activation(sp.Piecewise((branch, T > 0), (0, True)))
        expected = mpmath.quad(sp.lambdify(T, branch**2 * sp.exp(-(T**2) / 2), "mpmath"), [0, 1, 4, 12])
        assert sigma.second_moment == pytest.approx(float(expected) / np.sqrt(2 * np.pi), rel=1e-12)
        assert not sigma.facts.assumptions
        found, values = sigma.facts.evidence.over(np.array(-0.1), np.array(0.1)), sigma(np.linspace(-0.1, 0.1, 999))
        assert -1e-9 < found.low <= values.min() and values.max() <= found.high < 1.001
    for pole in (T + 1 / (10**40 * T), T + sp.sin(T) / (10**40 * T**2)):  # no probe is close enough to see them
        with pytest.raises(ValueError, match="not shown to be bounded"):
            sn.Activation(sp.Piecewise((pole, T > 0), (0, True)))


def test_a_value_of_its_own_at_one_point_is_a_jump():
    assert sn.Activation("t + 1 - abs(sign(t))").facts.lipschitz is None


def untraced(function):
    return lambda t: function(np.frombuffer(t.tobytes()))


def hidden_bump(t):
    return np.tanh(t) + 1000 * np.exp(-(((t - 9.3137) / 2e-4) ** 2))


@pytest.mark.parametrize("facts", [{}, {"lipschitz": 1}, {"lipschitz": 1, "kinks": []}, {"resolution": 0.1}])
def test_without_a_declaration_a_callable_has_values_and_no_kernel(facts):
    sigma = sn.Activation(special.j0, **facts)
    assert sigma.formula is None
    assert sn.evaluate(sigma, [[[2.0]]], [[1.0]], [[1.0]]) == pytest.approx(special.j0(2))
    deep, declared = (sn.DeepNetwork(f, [4]) for f in (sigma, sn.Activation(special.j0, resolution=1, lipschitz=1)))
    assert (deep.sample([[1.0]], 3, rng=0) == declared.sample([[1.0]], 3, rng=0)).all()
    for ask in (
        lambda: sigma.hermite(2), lambda: sn.Network(sigma, 2, 4).kernel([[1, 0]]), lambda: deep.kernel([[1.0]]),
        lambda: sn.wf2(sn.Network(sigma, 2, 4)), lambda: sn.wf_inf(sn.Network(sigma, 2, 4, bias_var=1)),
        lambda: sn.w2(deep, [[1.0]]), lambda: sn.tv(deep, [[1.0]]), lambda: sn.posterior(deep, [[1.0]], [0.5]),
        lambda: deep.increment_bound(1, input_dim=1),
    ):  # fmt: skip
        with pytest.raises(ValueError, match=r"j0 cannot be traced.*calls j0.*resolution="):
            ask()


def test_every_result_repeats_a_declaration_and_assumes_nothing_else():
    def notes(activation):
        deep = sn.DeepNetwork(activation, [4])
        return [
            sn.wf2(sn.Network(activation, 2, 4)).notes,
            sn.wf_inf(sn.Network(activation, 2, 4)).notes,
            sn.w2(deep, [[1.0]], effort=0).notes,
            sn.posterior(deep, [[1.0]], [0.5], effort=0.01, rng=0).notes,
            sn.functional_limit(deep, np.linspace(1, 2, 32)[:, None], [4], size=20, rng=0).notes,
        ]

    declared = pickle.loads(pickle.dumps(sn.Activation(special.j0, lipschitz=0.6, resolution=1)))
    assert all("declared of j0: lipschitz = 0.6, resolution = 1" in found[-1] for found in notes(declared))
    traced = sn.Activation(np.abs, lipschitz=1, kinks=[0], homogeneity=1)
    assert not any("declared" in note for found in notes(traced) for note in found)


def test_a_declaration_finds_what_probes_miss():
    box = untraced(lambda t: 1 + 100 * ((t > 0.3) & (t <= 0.3000001)))
    found = sn.Activation(box, kinks=[0.3, 0.3000001], resolution=1, growth=(101, 0))
    assert found.second_moment == pytest.approx(1 + 10200 * (special.ndtr(0.3000001) - special.ndtr(0.3)), rel=1e-9)
    declared = sn.Activation(untraced(hidden_bump), resolution=5e-4, growth=(1001, 0))
    kernels = [sn.DeepNetwork(sigma, [1], 1, 0).kernel([[5.0]]) for sigma in (declared, hidden_bump, "tanh")]
    assert kernels[0] == pytest.approx(kernels[1], rel=1e-8) and kernels[0] > 4 * kernels[2]
    assert declared.facts.roughness and declared.facts.lipschitz is None
    with pytest.raises(ValueError, match="do not cover that at resolution"):
        sn.DeepNetwork(declared, [1], 1, 0).kernel([[1e4]])


@pytest.mark.parametrize(
    ("function", "facts"),
    [
        (lambda t: np.sin(30 * t) + np.abs(t - 50), {"resolution": 0.1, "lipschitz": 31}),
        (lambda t: t * t * (t > 1.3), {"resolution": 1, "growth": (1, 2)}),
        (lambda t: 2.0 * (t > 0) - (t < 0) - 5 * (t == 0), {"homogeneity": 0}),
    ],
)
def test_what_follows_from_a_declaration_encloses_the_values(function, facts):
    evidence, rng = sn.Activation(untraced(function), **facts).facts.evidence, np.random.default_rng(0)
    low = np.append(rng.uniform(-60, 60, 300), 0)
    high = low + 10 ** rng.uniform(-4, 1, 301)
    found, values = evidence.over(low, high), function(np.linspace(low, high, 200))
    assert (found.low <= values).all() and (values <= found.high).all()
    size, order = evidence.growth(2, 1)
    assert (np.abs(function(t := np.geomspace(2, 1e9, 999))) <= size * t**order.power).all()


@pytest.mark.parametrize(
    ("text", "facts"), [("max(t - 1, 0)", {"resolution": 1, "lipschitz": 1}), ("relu", {"homogeneity": 1})]
)
def test_a_declared_callable_gets_the_bracket_of_its_formula(text, facts):
    declared = sn.Activation(untraced(sn.Activation(text)), **facts)
    own, formula = (sn.wf2(sn.Network(sigma, 3, 64)) for sigma in (declared, text))
    assert [own.lower, own.upper] == pytest.approx([formula.lower, formula.upper], rel=1e-3)


@pytest.mark.parametrize(
    ("source", "facts", "cause"),
    [
        (np.tanh, {"lipschitz": 0.5}, "above lipschitz"),
        (np.sign, {"lipschitz": 1}, "above lipschitz"),
        (untraced(lambda t: t + 1e-5 * np.sign(t)), {"lipschitz": 2, "resolution": 1}, "a jump"),
        (untraced(hidden_bump), {"growth": (1, 0), "resolution": 5e-4}, "exceeds growth"),
        (np.tanh, {"homogeneity": 0}, "not homogeneous"),
        (np.tanh, {"growth": 1}, "a pair"),
        (np.tanh, {"resolution": 0}, "at least"),
        ("tanh", {"lipschitz": 1}, "for a callable only"),
    ],
)
def test_a_declaration_that_is_plainly_false_is_refused(source, facts, cause):
    with pytest.raises(ValueError, match=cause):
        sn.Activation(source, **facts)


def test_a_kernel_far_out_is_that_of_the_asymptote():
    network = sn.DeepNetwork("softplus", [8], 1, 0)
    assert network.kernel([[1e40]])[0, 0] == pytest.approx(0.5e80, rel=1e-9)
