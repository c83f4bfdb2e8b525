"""Events too rare for the draws, which the bounds must pay for."""

import numpy as np
import pytest
from quadratures import avalanche, scale_mixture_distance, two_values
from scipy import stats

import spherenets as sn
from spherenets.distances.method import Draws, Problem
from spherenets.distances.points import limit
from spherenets.distances.points.true_kernels import true_kernels
from spherenets.networks.deep.variance_chain import chance_of_straying
from spherenets.networks.domains import Points

AVALANCHE = sn.DeepNetwork("step(t) + 15*step(t-4.6)", [1024] * 8)


def straying(network, x, margin):
    bounds = limit.variance_bounds(Problem(network, Points([[x]])))
    return chance_of_straying(bounds.facts, bounds.layers, bounds.limits, np.full_like(bounds.limits, margin))


def test_an_avalanche_is_paid_for():
    law = avalanche(8, 1024)
    truth = scale_mixture_distance(*law, AVALANCHE.kernel([[0.5**0.5]])[0, 0])
    assert truth == pytest.approx(0.0120, rel=0.02)
    assert min(straying(AVALANCHE, 0.5**0.5, margin) for margin in (1.9, 2.05)) > law[1][law[0] > 9].sum() > 3e-6
    bracket = sn.w2(AVALANCHE, [[0.5**0.5]], effort=0.1, rng=0)
    assert bracket.lower < truth < bracket.upper < 2


@pytest.mark.parametrize(("width", "margin"), [(64, 1.0), (256, 0.6), (4096, 0.2)])
def test_the_chain_against_one_relu_layer(width, margin):
    """Chernoff's bound has the right exponent, and loses a moderate factor."""
    active, ends = np.arange(1, width + 1), (2.2 * np.exp([-margin, margin]) - 0.1) * width / 4.2
    exact = stats.binom.pmf(active, width, 0.5) @ (stats.chi2.cdf(ends[0], active) + stats.chi2.sf(ends[1], active))
    assert exact < straying(sn.DeepNetwork("relu", [width]), 1, margin) < 1000 * exact


@pytest.mark.parametrize("activation", ["tanh", "exp(-t^2)", "step(t-1)", "t^2 / 2"])
def test_the_chain_against_simulated_layers(activation):
    network, rng, margin = sn.DeepNetwork(activation, [200] * 3), np.random.default_rng(0), 0.25
    variances = np.full(20_000, 0.6)
    for _ in network.widths:
        values = network.activation(np.sqrt(variances)[:, None] * rng.standard_normal((len(variances), 200)))
        variances = 0.1 + 2 * np.mean(values**2, axis=1)
    strays = np.abs(np.log(variances / network.kernel([[0.5]])[0, 0])) > margin
    assert straying(network, 0.5, margin) >= strays.mean() - 3 * stats.sem(strays)


def test_the_floors_kernel_pays_for_its_bias():
    """The second layer gives 3 v^2, so estimating v = E u^4 = 9 / 5 from N neurons leaves the bias 3 Var u^4 / N."""
    network = sn.DeepNetwork("t^2", [8, 8], 1, 0, weights=["uniform", "gaussian", "gaussian"])
    found = true_kernels(
        Problem(network, Points([[1.0]])), 1, 0, Draws(1e-4, 0.01, np.random.default_rng(0), None, None)
    )
    gaps, bias, truth = (found.halves - found.wholes).ravel(), 3 * (9 - 1.8**2) / 5000, 3 * 1.8**2
    assert abs(gaps.mean() - bias) < 3 * stats.sem(gaps)
    noiseless = found._replace(
        wholes=0 * found.wholes + truth + bias, halves=0 * found.halves + truth + 2 * bias, unseen=0
    )
    assert truth - 2 * bias < noiseless.lower(np.eye(1), 0.01) < truth


def test_inputs_of_one_variance_stray_separately():
    bounds = limit.variance_bounds(Problem(sn.DeepNetwork("relu", [160], bias_var=0), Points(np.eye(100))))
    one = limit.variance_bounds(Problem(sn.DeepNetwork("relu", [160], bias_var=0), Points(np.eye(100)[:1])))
    assert 0 < 99 * (one.straying - 1e-11) < bounds.straying - 1e-11 < 1e-3


def test_a_narrow_layer_pays_for_its_upper_tail_alone():
    """Its variance is often a tenth of the limit's, and with chance 1 / 16 it is 0."""
    active = np.arange(1, 5)
    exact = stats.binom.pmf(active, 4, 0.5) @ stats.chi2.sf(2 * np.exp(2.5), active)
    assert exact < straying(sn.DeepNetwork("relu", [4], bias_var=0), 1, 2.5) < 100 * exact


def test_a_jump_between_close_inputs_is_paid_for():
    """Along X_1 - X_2 the network is a binomial mixture, as each neuron has the jump between the inputs or not."""
    chance = stats.norm.sf(3 / (1 + 4e-7)) - stats.norm.sf(3)
    truth = scale_mixture_distance(*two_values(512, 0, 2**0.5, chance))
    found = sn.w2(sn.DeepNetwork("sign(3-t) + 0.07*t", [512], 1, 0), [[1.0], [1 + 4e-7]], effort=0.05, rng=0)
    assert found.lower < truth < found.upper < 0.02


def test_no_floor_is_claimed_through_steep_layers():
    """They magnify the neurons that a sample misses. The true floor is 0.0008, and samples would say 0.77."""
    network = sn.DeepNetwork("sign(t-0.5)", [64] * 8, 1, 0, weights=["uniform"] + ["gaussian"] * 8)
    found = sn.w2(network, [[1.0], [1 + 1e-9]], effort=0.01, rng=0)
    assert found.floor is None and "may have a floor" in found.notes[0]


def test_rescaling_a_row_loses_none_of_its_entries():
    found = sn.tv(sn.DeepNetwork("t", [16], 1, 0), [[1e60, 0], [1e60, 1e-270]], effort=0.05, rng=0)
    assert found.lower < 0.0365 < found.upper


@pytest.mark.parametrize(("other", "noise"), [(1e5, 0.5), (1, 1e-5)])
def test_equal_rows_with_unequal_features_are_refused(other, noise):
    def draw(x, rng):
        return x @ rng.standard_normal((2, 16)) + noise * rng.standard_normal((3, 16))

    with pytest.raises(ValueError, match="points 0 and 2 are equal"):
        sn.tv(sn.FeatureNetwork(draw, lambda x: x @ x.T), np.array([[1, 0], [0, other], [1, 0]]), effort=0.05, rng=0)
