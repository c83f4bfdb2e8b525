"""The estimate, against distances and expansions that are known another way."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_distances import known_distances
from quadratures import LAWS, chi_squares, radial_distances, scale_mixture_distance

import spherenets as sn
from spherenets._support.threads import one_thread
from spherenets.distances.estimate.slopes import slope_at
from spherenets.distances.estimate.terms import kurtosis
from spherenets.distances.metrics import W_2
from spherenets.kernels.expectations import gaussian_moments
from spherenets.networks.domains import Points
from spherenets.networks.laws import layer_law

KNOWN = {
    name: known
    for name, known in known_distances().items()
    if known.metric.domain is Points and not isinstance(known.problem.network, sn.Trained)
}
ROWS = np.random.default_rng(0).standard_normal((4, 3))


def linear(widths, **options):
    return sn.DeepNetwork("t", widths, 1, 0, first_layer="unscaled", **options)


def test_a_reliable_estimate_is_within_a_quarter_of_every_known_distance():
    ratios = {}
    for name, (metric, problem, low, high) in KNOWN.items():
        found = sn.estimate(problem.network, problem.domain.rows, metric.key, effort=0.05, rng=0)
        if found.reliable:
            room = 3 * found.standard_error
            ratios[name] = (found.value + room) / low, (found.value - room) / high
    assert {name: (up, down) for name, (up, down) in ratios.items() if up < 0.75 or down > 1.25} == {}
    assert len(ratios) >= 20


def test_an_activation_that_only_rare_neurons_see_is_doubted():
    """A few sightings make the draws look sound, while the estimate is 2000 times too small."""
    found = sn.estimate(sn.DeepNetwork("1+0.5*step(t-4.5)", [4], 1, 0), [[1.0]], rng=0)
    assert "a rare one may carry the distance" in " ".join(found.doubts)


def test_the_error_of_the_output_layers_share_is_its_spread_over_seeds():
    network = sn.DeepNetwork("relu", [32], weights=["gaussian", "laplace"])
    runs = [sn.estimate(network, ROWS, effort=0.03, rng=seed) for seed in range(30)]
    stated = math.sqrt(np.mean([found.share_error**2 for found in runs]))
    assert np.std([found.by_layer[-1] for found in runs], ddof=1) == pytest.approx(stated, rel=4 / math.sqrt(2 * 29))


@pytest.mark.parametrize(("rows", "outputs"), [(1, 1), (6, 1), (3, 5)])
def test_the_leading_term_of_a_linear_network(rows, outputs):
    """A has independent entries, of variance v on the diagonal and v / 2 off it. chi^2 decays at the rate 4."""
    network, v = linear([3000, 1000], outputs=outputs), 2 / 3000 + 2 / 1000
    square = v**2 * outputs * rows * (outputs * (rows + 1) + rows + 3) / 16
    for metric, exact in (("w2", math.sqrt(square / 4)), ("kl", square / 2)):
        found = sn.estimate(network, np.eye(rows), metric, effort=0.15, rng=1)
        # The draws are narrower, and carry a few per cent of the next order.
        assert abs(found.leading - exact) < 4 * found.standard_error + 0.05 * exact < 0.3 * exact
        assert found.by_layer == pytest.approx((0.25, 0.75, 0), abs=0.05)


def test_twice_as_many_rows_as_neurons():
    squares, masses = chi_squares(24)
    truth = radial_distances(squares / 24, masses, 48)[W_2]
    found = sn.estimate(linear([24]), np.eye(48), effort=0.4, rng=0)
    assert found.reliable
    assert found.value == pytest.approx(truth, rel=0.12)
    assert found.leading > 1.35 * truth


def test_the_shift_of_the_kernel_at_order_one_over_the_width():
    """This layer maps a variance C to 1 + (C - 1)^2 / 2, so the first one's Var C = 2 / (3 k) becomes a shift."""
    width = 10**4
    network = sn.DeepNetwork("t^2-3", [width, 8 * width], [1, 1 / 6, 1 / 6], 0)
    shift, quartic = 2 / (3 * width) / 4, 3 * 2 / (3 * 8 * width) / math.sqrt(96)
    found = sn.estimate(network, [[1.0]], effort=0.3, rng=0)
    assert abs(found.value - math.hypot(shift, quartic)) < 4 * found.standard_error < 0.3 * shift


@pytest.mark.parametrize("name", [name for name in LAWS if name != "signs"])
def test_the_kurtosis_of_each_law(name):
    assert kurtosis(layer_law(name)) == pytest.approx(float(LAWS[name].stats("k")), rel=1e-6)


@pytest.mark.parametrize(("law", "rows"), [("uniform", 3), ("truncated", 1), ("laplace", 3)])
def test_output_weights_of_another_law(law, rows):
    """At orthonormal inputs, weights of kurtosis c make the cumulant (2 + c) / k times that of a unit scale mixture."""
    c, width = float(LAWS[law].stats("k")), 2000
    found = sn.estimate(linear([width], weights=["gaussian", law]), np.eye(rows), effort=0.2, rng=0)
    exact = (2 + c) / width * math.sqrt(rows * (rows + 2) / 32)
    assert abs(found.leading - exact) < 4 * found.standard_error < 0.33 * exact
    assert found.by_layer == pytest.approx((2 / (2 + c), c / (2 + c)), rel=0.25)


def test_an_output_bias_of_another_law_does_not_fall():
    network = sn.DeepNetwork("t", [64], 1, [0, 0.5], biases=["none", "uniform"])
    wide = sn.estimate(network, [[1.0]], effort=0.05, rng=0).at_width(10**9)
    assert wide.leading / wide.scale == pytest.approx(1.2 / 9 / math.sqrt(96), rel=1e-3)
    assert wide.by_layer == pytest.approx((0, 1), abs=1e-6)
    assert "does not fall" in wide.notes[0]
    assert wide.width_for(0.005) is None


@pytest.mark.parametrize("depth", [1, 2])
def test_a_first_layer_of_another_law_shifts_the_kernel(depth):
    """E w^4 is 1.8 for a uniform w, and not 3."""
    network = sn.DeepNetwork("t^2+2", [10**7] * depth, 1, 0, weights=["uniform"] + ["gaussian"] * depth)
    true, limit = 1.8 + 8, 3.0 + 8
    for _ in range(depth - 1):
        true, limit = (3 * x * x + 4 * x + 4 for x in (true, limit))
    found = sn.estimate(network, [[1.0]], effort=0.1, rng=0)
    assert found.value == pytest.approx(scale_mixture_distance(np.array([true]), np.ones(1), limit), rel=0.1)
    assert found.at_width(10**12).value == pytest.approx(found.value, rel=1e-3)
    assert found.by_layer[0] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("activation", ["relu", "tanh", "step"])
def test_the_slope_of_the_kernel_map(activation):
    sigma, rng = sn.Activation(activation), np.random.default_rng(0)
    kernel, change, weights = ROWS @ ROWS.T + 0.3, *(x + x.T for x in rng.standard_normal((2, 4, 4)))
    ends = [gaussian_moments(sigma, kernel + step * change) for step in (1e-5, -1e-5)]
    slope = slope_at(sigma, 2.0, kernel)
    assert slope.forward(change) == pytest.approx((ends[0] - ends[1]) / 1e-5, rel=1e-3, abs=1e-4)
    assert np.vdot(slope.backward(weights), change) == pytest.approx(np.vdot(weights, slope.forward(change)))


def test_the_shares_say_what_widening_one_layer_gains():
    def at(widths):
        return sn.estimate(sn.DeepNetwork("relu", widths, 1, 0.3), ROWS, effort=0.4, rng=0)

    found = at([100, 100, 100])
    wider = [at(widths).leading for widths in ([400, 100, 100], [100, 400, 100], [100, 100, 400])]
    assert found.by_layer == pytest.approx([*((1 - x / found.leading) / 0.75 for x in wider), 0], abs=0.08)
    assert found.by_layer[2] > 1.5 * found.by_layer[0]  # which the widths alone would not say


def test_rescaling_gives_what_new_draws_give():
    network = sn.DeepNetwork("relu", [32, 64], weights=["gaussian", "gaussian", "laplace"])
    rescaled = sn.estimate(network, ROWS, effort=0.1, rng=0).at_width(1000)
    fresh = sn.estimate(network.at_width(1000), ROWS, effort=0.1, rng=1)
    assert abs(rescaled.value - fresh.value) < 4 * math.hypot(rescaled.standard_error, fresh.standard_error)
    assert rescaled.standard_error < 0.1 * rescaled.value
    width = rescaled.width_for(0.01)
    assert rescaled.at_width(width).relative <= 0.01 < rescaled.at_width(width - 1).relative


def test_rescaling_is_doubted_where_the_limit_moves_with_the_width():
    found = sn.estimate(sn.DeepNetwork("relu", [64] * 3, init="pytorch"), ROWS, effort=0.05, rng=0)
    assert any("change with its width" in doubt for doubt in found.at_width(256).doubts)
    assert not any("change with its width" in doubt for doubt in found.doubts)


def test_the_standard_error_is_the_spread_over_seeds():
    found = [sn.estimate(sn.DeepNetwork("relu", [200]), ROWS, effort=0.01, rng=seed) for seed in range(20)]
    spread = np.std([own.value for own in found], ddof=1)
    assert 0.6 < spread / math.sqrt(np.mean([own.standard_error**2 for own in found])) < 1.5


def test_features_give_what_their_layers_give():
    network = sn.DeepNetwork("relu", [40], 1, 0)
    features = sn.FeatureNetwork(lambda x, rng: (x @ rng.normal(0, 3**-0.5, (3, 40))).clip(min=0), network.kernel)
    one, other = sn.estimate(network, ROWS, effort=0.1, rng=0), sn.estimate(features, ROWS, effort=2, rng=0)
    assert abs(one.value - other.value) < 4 * math.hypot(one.standard_error, other.standard_error) < 0.3 * one.value
    assert (other.width, other.by_layer, other.layers) == (40, (1, 0), ("the hidden layers", "output layer"))


@pytest.mark.parametrize("metric", ["w2", "tv"])
def test_repeated_rows_and_a_singular_kernel(metric):
    """Four copies of a row double W_2, and change no divergence. A linear network sees only the span of its rows."""
    relu, options = sn.DeepNetwork("relu", [64, 64]), {"metric": metric, "effort": 0.1, "rng": 0}
    one, four = sn.estimate(relu, ROWS[:1], **options), sn.estimate(relu, ROWS[[0] * 4], **options)
    assert four.relative == pytest.approx(one.relative, rel=0.15)
    span, many = (sn.estimate(linear([64]), np.vstack([np.eye(2)] + [-np.eye(2)] * n), **options) for n in (0, 1))
    assert many.relative == pytest.approx(span.relative, rel=0.15)
    assert four.reliable and many.reliable


def test_a_limit_that_is_zero():
    found = sn.estimate(sn.DeepNetwork("relu", [8], 2, 0), [[0.0]], rng=0)
    assert (found.value, found.relative, found.at_width(4).value, found.reliable) == (0, 0, 0, True)


def test_an_estimate_outside_its_bracket_is_doubted_and_not_clipped():
    found = sn.estimate(sn.DeepNetwork("relu", [256]), ROWS, effort=0.05, rng=0)
    beside = found.beside(sn.Bracket("W_2", (sn.Bound("lower", 1.1 * found.value, "test"),)))
    assert (found.reliable, beside.reliable, beside.value) == (True, False, found.value)
    assert "unreliable: it lies outside its bracket" in repr(beside)
    infinite = sn.estimate(sn.DeepNetwork("relu", [256]), ROWS, "kl", effort=0.05, rng=0)
    assert math.isfinite(infinite.value) and not infinite.reliable and not infinite.at_width(10**5).reliable


def test_a_kernel_that_lacks_a_direction_is_doubted():
    network = sn.FeatureNetwork(lambda x, rng: rng.standard_normal((2, 50)), lambda x: np.ones((2, 2)))
    assert any("lacks" in doubt for doubt in sn.estimate(network, [[0.0], [1.0]], effort=0.1, rng=0).doubts)


def test_one_seed_gives_one_estimate_on_any_number_of_threads():
    def found():
        return sn.estimate(sn.DeepNetwork("relu", [16, 16], weights="uniform"), ROWS, effort=0.02, rng=3)

    with one_thread():
        alone = found()
    assert alone == found() == sn.Estimate.from_columns(json.loads(json.dumps(alone.columns())), "W_2", 16)


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        (linear([8]), {"metric": "wf2"}, "metric"),
        (linear([8]), {"effort": 0}, "needs draws"),
        (linear([8], weights="student(4)"), {}, "no fourth moment"),
        ("relu", {}, "takes"),
    ],
)
def test_what_is_refused(network, options, cause):
    with pytest.raises(ValueError, match=cause):
        sn.estimate(network, ROWS, **options)


@settings(max_examples=12)
@given(
    st.sampled_from(["relu", "t", "step"]), st.lists(st.integers(1, 10**6), min_size=1, max_size=3),
    st.sampled_from(["gaussian", "uniform", "signs"]), st.sampled_from(["w2", "tv", "kl"]), st.integers(1, 4),
)  # fmt: skip
def test_any_estimate_is_finite_and_its_shares_sum_to_one(activation, widths, law, metric, rows):
    network = sn.DeepNetwork(activation, widths, weights=law, biases=law)
    found = sn.estimate(network, ROWS[:rows], metric, effort=0.01, rng=0)
    for own in (found, found.at_width(1), found.at_width(10**12)):
        assert 0 <= own.value < math.inf and 0 <= own.standard_error < math.inf
        assert len(own.by_layer) == len(widths) + 1 and sum(own.by_layer) == pytest.approx(1)
