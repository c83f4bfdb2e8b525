import numpy as np
import pytest
from known_distances import known_distances
from quadratures import relu_layer, scale_mixture_distance
from scipy import linalg, stats

import spherenets as sn
from spherenets.distances.confidence import upper_limit
from spherenets.distances.method import Draws
from spherenets.distances.mixture import monte_carlo, witness
from spherenets.distances.mixture.bures import bures_square
from spherenets.distances.mixture.flow import flow_square
from spherenets.distances.mixture.marginal_witness import fit_potential
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.runner import run
from spherenets.networks.tails import ORDERS
from spherenets.networks.two_layer.harmonics.features import features
from spherenets.networks.two_layer.neuron import Neuron

POINTS = np.array([[1, 0, 0], [0, 1, 1], [-1, 1, 0.0]])
VARIANCES, COVARIANCE = np.array([2.0, 0.5]), np.array([[1.0, 0.4], [0.4, 0.9]])
ROOT = np.diag(VARIANCES**0.5)
BURES = np.trace(COVARIANCE + ROOT**2 - 2 * linalg.sqrtm(ROOT @ COVARIANCE @ ROOT))


def by_method(bracket):
    return {bound.method: bound.value for bound in bracket.bounds}


def test_between_two_gaussians_bures_and_the_flow_are_exact():
    rng, factor = np.random.default_rng(0), np.linalg.cholesky(COVARIANCE).T
    traces = np.full(len(ORDERS), np.trace(COVARIANCE))
    fixed = Mixture(
        VARIANCES, lambda count, _: np.repeat(factor[None], count, axis=0), 800, 1.0, 2, lambda count: 0, traces, 3
    )
    asymptotic, finite = bures_square(fixed, 6400, 0.01, rng)
    assert asymptotic == pytest.approx(3 * BURES) and 3 * BURES < finite < 3 * (
        BURES + 0.0012 * (traces[0] + VARIANCES.sum())
    )
    flows = [flow_square(COVARIANCE[None], VARIANCES, 3, rng) for _ in range(30)]
    assert abs(np.mean(flows) - 3 * BURES) < 4 * stats.sem(flows)


def test_the_flow_pays_for_one_extreme_component_among_many():
    """It moves by 29 deviations, and is alone for most of the way."""
    covariances, rng = np.ones((20_000, 1, 1)), np.random.default_rng(0)
    covariances[7] = 900
    flows = [flow_square(covariances, np.ones(1), 1, rng) for _ in range(4)]
    assert flows == pytest.approx([0.95 * 29**2 / 20_000] * 4, rel=0.25)


def test_between_two_gaussians_the_witnesses_come_close_from_below():
    frequencies = witness.random_frequencies(VARIANCES, np.random.default_rng(0))
    [gaps] = witness.mixture_gaps(COVARIANCE[None], frequencies, VARIANCES, unbiased=False)
    fitted = witness.fit_witness(frequencies, VARIANCES, gaps, 1e-14 * np.eye(len(gaps)))
    assert 0.78 * BURES**0.5 < fitted.distance(fitted.coefficients @ gaps) <= BURES**0.5
    ratio = np.array([1.44])
    assert 0.0399 < fit_potential(ratio).means(ratio)[0] <= 0.2**2 + 1e-12


def test_a_witness_has_the_slope_and_bend_that_it_claims():
    rng = np.random.default_rng(1)
    frequencies = witness.random_frequencies(VARIANCES, rng)
    [gaps] = witness.mixture_gaps(COVARIANCE[None], frequencies, VARIANCES, unbiased=False)
    fitted = witness.fit_witness(frequencies, VARIANCES, gaps, 1e-8 * np.eye(len(gaps)))
    phases = rng.standard_normal((20_000, 2)) @ ROOT @ frequencies.T
    squares = np.sum((np.sin(phases) * fitted.coefficients @ frequencies) ** 2, axis=1)
    assert abs(squares.mean() - fitted.slope**2) < 4 * stats.sem(squares)
    hessians = np.einsum("pq,qi,qj->pij", np.cos(phases[:2000]) * fitted.coefficients, frequencies, frequencies)
    assert np.abs(np.linalg.eigvalsh(hessians)).max() <= fitted.bend


def test_the_limit_keeps_its_level_on_skewed_samples():
    samples = np.random.default_rng(0).exponential(size=(4000, 48))
    assert sum(upper_limit(row, 0.01) < 1 for row in samples) < 40 + 4 * 40**0.5


@pytest.mark.parametrize("name", ["wf2 ('t', 3, 16, 'gaussian')", "w2 ('relu', [16], 2, 0.1) at 1"])
def test_known_distances_are_bracketed_closely(name):
    known = known_distances()[name]
    bracket = run(known.metric, known.problem, effort=0.01, rng=0)
    flow = "mixture flow" if name.startswith("wf2") else "posterior flow"
    assert bracket.upper_bound.label == f"{flow}, statistical at 99%, asymptotic"
    assert 0.5 * known.low < bracket.lower <= known.high and known.low <= bracket.upper < 2.5 * known.low


def test_three_inputs_agree_with_independent_values():
    bracket = sn.w2(sn.DeepNetwork("relu", [16, 16]), POINTS, effort=0.1, rng=0)
    rng, network = np.random.default_rng(0), sn.DeepNetwork("relu", [16, 16])
    variances, axes = np.linalg.eigh(network.kernel(POINTS))
    along = np.sort(np.abs(network.sample_with_weights(POINTS, 20_000, rng=rng) @ axes), axis=0)
    normal = np.outer(stats.halfnorm.ppf((np.arange(20_000) + 0.5) / 20_000), variances**0.5)
    marginals = np.sqrt(np.sum(np.mean((along - normal) ** 2, axis=0)))  # at most W_2, and known to about 5%
    assert 0.75 * marginals < by_method(bracket)["marginal witnesses"] < 1.15 * marginals
    assert marginals < bracket.upper < 0.36
    assert by_method(bracket)["Bures"] == pytest.approx(0.78, rel=0.12)


def test_basteri_trevisan_matches_its_formula_by_simulation():
    network, rng = sn.DeepNetwork("relu", [16, 64], outputs=4), np.random.default_rng(0)
    kernels, terms = [POINTS @ POINTS.T * 2 / 3 + 0.1, sn.DeepNetwork("relu", [1]).kernel(POINTS)], []
    for kernel, width in zip(kernels, network.widths, strict=True):
        s = np.maximum(rng.multivariate_normal(np.zeros(3), kernel, 400_000), 0)
        moments = s.T @ s / len(s)
        spread = np.mean(np.sum(s * s, axis=1) ** 2) - np.sum(moments**2)
        terms.append(np.sqrt(2 * spread / (np.linalg.eigvalsh(moments)[0] * width)))
    found = by_method(sn.w2(network, POINTS, effort=0))
    assert found["Basteri-Trevisan"] == pytest.approx(2 * (2**0.5 * terms[0] + terms[1]), rel=0.02)
    assert found["independent draws"] == pytest.approx(np.sqrt(8 * np.trace(network.kernel(POINTS))))


def test_repeating_an_input_scales_the_distance():
    truth = scale_mixture_distance(*relu_layer(16))
    bracket = sn.w2(sn.DeepNetwork("relu", [16]), np.ones((9, 1)), effort=0.03, rng=0)
    assert 0.7 * 3 * truth < bracket.lower <= 3 * truth <= bracket.upper < 1.8 * 3 * truth


def test_tabulated_features_are_orthonormal():
    table = features(Neuron(sn.Activation("relu")), 3, 4)
    values = table(np.random.default_rng(0).standard_normal((3, 100_000)))
    products = values[:, None] * values
    assert (np.abs(products.mean(axis=2) - np.eye(len(table))) < 4.5 * stats.sem(products, axis=2)).all()
    assert table.variances.sum() + table.left_out == pytest.approx(0.5)
    assert table.error < 1e-5


def test_one_seed_gives_one_bracket(at_each_thread_count):
    one, two = at_each_thread_count(lambda: sn.w2(sn.DeepNetwork("tanh", [8, 5]), POINTS, effort=0.02, rng=3))
    assert one == two


def test_monte_carlo_steps_aside_and_says_why():
    wide = sn.w2(sn.DeepNetwork("relu", [10**9]), POINTS, rng=0)
    assert wide.upper_bound.trust == "computed"
    assert "needs an effort of" in dict(wide.skipped)["Bures"]
    assert "rare networks" in " ".join(sn.w2(sn.DeepNetwork("relu", [1] * 40, 2, 0), POINTS, rng=0).notes)
    assert sn.w2(sn.DeepNetwork("relu", [4], 2, 0), [[0.0]], rng=0).upper == 0


def test_sampled_distances_grow_with_the_power():
    network = sn.DeepNetwork("relu", [2, 2])
    first, third = (sn.sampled_wp(network, POINTS, power, samples=400, rng=0) for power in (1, 3))
    assert first.noise_floor < first.value < third.value


def test_a_skewed_mixture_gets_enough_draws():
    """With one neuron a layer, the output is 0 seven times in eight. Quantile coupling of 10^6 draws gives 1.576."""
    narrow = sn.DeepNetwork("relu", [1, 1, 1], 2, 0)
    traces = Mixture(
        np.array([2.0]),
        lambda count, rng: narrow.stack(1).factors(narrow.stack(1).inputs([[1.0]]), count, rng),
        999,
        1,
        1,
        lambda count: 0,
        np.full(len(ORDERS), np.inf),
    )
    squares = [
        monte_carlo.bures_upper(traces, Draws(0.02, 0.0025, np.random.default_rng(seed), None, None)).asymptotic
        for seed in range(30)
    ]
    assert min(squares) > 1.576**2


def test_rounding_never_passes_for_a_small_distance():
    assert sn.w2(sn.DeepNetwork("relu", [2], 1e-8, 1), [[1.0], [-1.0]], effort=0.01, rng=0).upper > 3.8e-9
    with pytest.raises(ValueError, match="underflows at layer 1"):
        sn.w2(sn.DeepNetwork("relu", [4], 2, 0), [[1e-185]])
    with pytest.raises(ValueError, match="nearly parallel"):
        sn.w2(sn.DeepNetwork("sign", [10], 1, 0), [[1, 0], [1, 4e-8]])
    assert sn.DeepNetwork("relu", [4] * 100).increment_bound([0, 1], 4, input_dim=2).tolist() == [0, np.inf]


def test_bures_on_the_sphere_matches_a_wishart_simulation():
    """For t with Gaussian readouts, C is W^T W / (n k) and K is I / n."""
    singular = np.linalg.svdvals(np.random.default_rng(0).standard_normal((20_000, 16, 3))) / 4
    found = by_method(sn.wf2(sn.Network("t", 3, 16, "gaussian"), effort=0.1, rng=0))["Bures"]
    assert 1 < found / np.sqrt(np.mean((singular - 1) ** 2)) < 1.15


@pytest.mark.parametrize(
    ("activation", "width", "points", "least"),
    [
        ("sign", 10, [[1, 0], [np.cos(1e-5), np.sin(1e-5)]], 0.003532),  # the difference is a binomial mixture
        ("step(t-0.00001)-step(-t-0.00001)", 1, [[1.0]], 5.31e-6),
        ("sign(t)+3.5*(step(t+27.521)-step(t+24.721))", 1, [[6.8]], 0.00317),
    ],
)
def test_a_rare_neuron_among_steady_ones_is_paid_for(activation, width, points, least):
    assert sn.w2(sn.DeepNetwork(activation, [width], 1, 0), points, effort=0.01, rng=0).upper > least
