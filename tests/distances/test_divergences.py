import math

import numpy as np
import pytest
from known_distances import known_distances
from quadratures import radial_distances
from scipy import stats

import spherenets as sn
from spherenets.distances.metrics import TV
from spherenets.distances.runner import run

ROWS = np.random.default_rng(0).standard_normal((12, 2))


@pytest.mark.parametrize("name", ["tv of a ReLU layer", "kl of a ReLU layer", "kl linear, width 32, 1 x 3 values"])
def test_both_sides_are_close_to_quadrature(name):
    known = known_distances()[name]
    bracket = run(known.metric, known.problem, effort=0.05, rng=0)
    assert known.low / 1.5 < bracket.lower <= known.high and known.low <= bracket.upper < 1.5 * known.low
    assert bracket.scale == 1


def test_repeated_rows_and_the_inputs_scale_change_nothing():
    network = sn.DeepNetwork("relu", [16], 2, 0)
    once = sn.tv(network, ROWS[:2], effort=0.02, rng=0)
    again = sn.tv(network, 1e6 * np.vstack([ROWS[:2], ROWS[:2], [[0, 0]]]), effort=0.02, rng=0)
    assert max(once.lower, again.lower) < min(once.upper, again.upper) and again.upper < 1.5 * once.lower


def test_a_singular_law_says_so():
    for activation, widths in (("relu", [3]), ("sign", [100, 3])):
        network = sn.DeepNetwork(activation, widths, 2, 0)
        bracket = sn.tv(network, ROWS, rng=0)
        assert (bracket.lower, bracket.upper) == (1, 1) and "singular" in bracket.notes[0]
        assert sn.kl(network, ROWS, rng=0).lower == math.inf


def test_more_rows_than_neurons_need_not_be_singular():
    """One linear neuron at two inputs is |a| z, which has a density. Quadrature of its norm's law gives 0.3475."""
    bracket = sn.tv(sn.DeepNetwork("t", [1], 1, 0), np.eye(2), effort=0.02, rng=0)
    assert 0.25 < bracket.lower < 0.348


def test_a_layer_that_may_be_off_makes_the_entropy_infinite():
    bracket = sn.kl(sn.DeepNetwork("relu", [500, 500]), ROWS[:2], rng=0)
    assert bracket.lower == math.inf and "flat" in bracket.notes[0]
    assert bracket.to_dict()["lower"] is None


def test_a_jump_between_close_inputs_leaves_the_entropy_unbounded():
    """One network in a million has a neuron on each side of the jump, and those alone give 0.214."""
    network = sn.DeepNetwork("t + step(t-4)", [64], 1, 0, first_layer="unscaled")
    bracket = sn.kl(network, [[1, 0], [math.cos(2e-4), math.sin(2e-4)]], effort=0.05, rng=0)
    assert bracket.lower < 0.214 < bracket.upper and "nearly singular" in dict(bracket.skipped)["chi-square"]


@pytest.fixture(scope="module")
def truth():
    """The total variation of a linear network of width 16, at two orthogonal inputs."""
    return radial_distances(stats.chi2.ppf((np.arange(4000) + 0.5) / 4000, 16) / 16, 1 / 4000, 2)[TV]


@pytest.mark.parametrize("scales", [(1, 1e-170), (1e-300, 1e-200), (1e60, 1)])
def test_no_row_is_too_small_to_count(scales, truth):
    bracket = sn.tv(sn.DeepNetwork("t", [16], bias_var=0), np.diag(scales), effort=0.05, rng=0)
    assert (
        truth == pytest.approx(0.0365, rel=0.01) and 0.8 * truth < bracket.lower < truth < bracket.upper < 1.3 * truth
    )


@pytest.mark.parametrize(
    ("activation", "rows"), [("tanh", [[1, 0], [0, 1e-170]]), ("step(t-6)", [[4.0], [0.01]]), ("step(t-6)", [[0.01]])]
)
@pytest.mark.parametrize("metric", [sn.tv, sn.kl])
def test_a_variance_that_underflows_is_not_taken_for_zero(metric, activation, rows):
    with pytest.raises(ValueError, match=f"point {len(rows) - 1} is too small|underflows"):
        metric(sn.DeepNetwork(activation, [16], bias_var=0), rows, effort=0.02, rng=0)


def test_an_output_that_is_exactly_zero_has_no_divergence():
    assert sn.tv(sn.DeepNetwork("tanh", [4], bias_var=0), np.zeros((2, 3))).upper == 0
    assert sn.kl(sn.DeepNetwork("sigmoid", [4], 0, 0), ROWS).upper == 0


def test_an_unresolved_kernel_keeps_the_lower_side_only():
    bracket = sn.tv(sn.DeepNetwork("t", [16]), ROWS, effort=0.02, rng=0)
    assert 0.02 < bracket.lower < bracket.upper == 1 and "resolves only 3" in dict(bracket.skipped)["chi-square"]


def test_one_seed_gives_one_bracket(at_each_thread_count):
    one, two = at_each_thread_count(lambda: sn.kl(sn.DeepNetwork("erf", [30, 20]), ROWS[:3], effort=0.02, rng=3))
    assert one == two
