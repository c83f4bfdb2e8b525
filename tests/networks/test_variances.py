import math

import numpy as np
import pytest
import sympy as sp
from flint import arb
from scipy import special, stats

import spherenets as sn
from spherenets.distances.method import Problem
from spherenets.distances.points.limit import variance_bounds
from spherenets.exact.variances import mean_square
from spherenets.networks.domains import Points
from spherenets.networks.laws import layer_law
from spherenets.networks.tails import mean_on


def bounds(network, x):
    return variance_bounds(Problem(network, Points([[x]])))


def chain(network, x, size=100_000):
    """The variances, layer by layer."""
    rng, found = np.random.default_rng(0), [np.full(size, network.weight_var * x * x + network.bias_var)]
    for width in network.widths:
        values = network.activation(np.sqrt(found[-1])[:, None] * rng.standard_normal((size, width)))
        found.append(network.bias_var + network.weight_var * np.mean(values**2, axis=1))
    return found


def test_a_linear_network_has_the_moments_of_a_product_of_chi_squares():
    found = bounds(sn.DeepNetwork("t", [3, 10**9, 6], 1, 0), 2.0).norms[-1][:, 0]
    for p in (1, 2, 7, 64):
        expected = 4 * math.prod(math.prod(1 + 2 * j / k for j in range(p)) for k in (3, 10**9, 6)) ** (1 / p)
        assert expected <= found[p - 1] <= expected * (1 + 1e-7)


@pytest.mark.parametrize("text", ["relu", "gelu", "softplus", "tanh", "t^2 - t", "step(t - 1)", "t + relu(t - 2)"])
def test_norms_and_tails_cover_a_simulation(text):
    network = sn.DeepNetwork(text, [8, 5], 1, 0.1)
    found, variances = bounds(network, 0.7), chain(network, 0.7)
    for p in (1, 2):
        powers = variances[-1] ** p
        assert powers.mean() - 4 * stats.sem(powers) <= found.norms[-1][p - 1, 0] ** p < 20**p * powers.mean()
    for layer, width in enumerate(network.widths):
        z = np.sqrt(variances[layer])[:, None] * np.random.default_rng(1).standard_normal((100_000, width))
        outside = (np.abs(network.activation(z)) > 0.9).any(axis=1)
        assert outside.mean() - 4 * stats.sem(outside) <= found.chance_outside(layer, -0.9, 0.9)
    top = np.sort(variances[-1])[-1000:]
    assert top.sum() / 100_000 <= mean_on(found.traces, 0.01)


def test_the_first_layer_pays_for_a_spike_at_its_own_probability():
    found = bounds(sn.DeepNetwork("1 + 1000 step(t - 4.5)", [4], 1, 0), 1.0).chance_outside(0, 0, 2)
    assert 1 <= found / (4 * special.ndtr(-4.5)) < 1.15


@pytest.mark.parametrize("law", ["signs", "uniform", "truncated"])
def test_bounded_weights_pay_for_nothing_beyond_their_reach_and_for_all_within(law):
    network = sn.DeepNetwork("t", [1], 1, 0.25, weights=law, biases=law)
    found, draws = bounds(network, 0.7), layer_law(law).draw(np.random.default_rng(0), 100_000, 2)
    z, reach = draws @ [0.7, 0.5], (0.7 + 0.5) * draws.max()
    assert found.chance_outside(0, -1.02 * reach, 1.02 * reach) == 0
    assert found.chance_outside(0, -0.95 * reach, 1.02 * reach) >= np.mean(z < -0.95 * reach) > 0


def test_bounded_weights_at_one_input_get_a_useful_bracket():
    # C = (2 / k) sum of relu(w)^2, so C / K has variance (2 * 1.8 - 1) / k, and W_2 is near 0.3062 times that.
    found = sn.w2(sn.DeepNetwork("relu", [256], 1, 0, weights=["uniform", "gaussian"]), [[1.0]], effort=0.05, rng=0)
    assert found.lower < 0.3062 * 2.6 / 256 * found.scale < found.upper < 0.03 * found.scale


def test_exact_second_moments_against_expanding_every_neuron():
    z, v = sp.symbols("z:2"), sp.Symbol("v", positive=True)
    sigma, c, b, f = sn.Activation("t^2 - t"), sp.Rational(1, 2), sp.Rational(1, 4), v
    for width in (1, 2, 2):
        layer = (
            b + c * sum(sigma.formula.subs(sp.Symbol("t", real=True), sp.sqrt(v) * u) ** 2 for u in z[:width]) / width
        )
        terms = sp.Poly(sp.expand(f.subs(v, layer)), *z).terms()
        f = sum(a * math.prod(sp.factorial2(n - 1) * (1 - n % 2) for n in powers) for powers, a in terms)
    found = mean_square(sigma.formula, tuple((width, 0.5, 0.25) for width in (2, 2, 1)))(arb(0.75))
    assert float(found) == pytest.approx(float(f.subs(v, sp.Rational(3, 4))), rel=1e-12)


def test_a_deep_polynomial_network_gets_a_bracket_and_a_deeper_one_a_lower_side():
    six, ten = (sn.w2(sn.DeepNetwork("t^2", [64] * depth, 0.5, 0.1), [[0.2]], rng=0) for depth in (6, 10))
    assert (six.lower, six.upper) == pytest.approx((3.876, 4.241), rel=1e-3)
    assert "rare networks" in dict(six.skipped)["posterior flow"]
    assert ten.lower > 1e30 and ten.upper == math.inf


def test_many_inputs_keep_their_own_moments_where_those_fall_with_the_variance():
    network = sn.DeepNetwork("exp(-t^2)+exp(t)/1000", [5], 1, 0)
    kernels = network.stack(1).kernels(points := np.r_[0.01, 0.02, np.linspace(1, 1.5, 70)][:, None])
    assert (variance_bounds(Problem(network, Points(points))).norms[1][0] >= np.diag(kernels[1])).all()
