import math

import numpy as np
import pytest
from papers.digits import standardised_digits
from quadratures import LAWS, sum_distance
from scipy import stats

import spherenets as sn
from spherenets.distances.levels import WIDENING
from spherenets.distances.points.output_layer import conditional_squares
from spherenets.networks.laws import layer_law


@pytest.mark.parametrize("name", ["uniform", "truncated", "laplace", "student(9)"])
def test_the_second_order_bound_for_an_output_layer(name):
    few, many = (conditional_squares(np.ones((1, k, 1)), layer_law(name))[0] ** 0.5 for k in (12, 12_000))
    assert 1 < few / sum_distance(*[LAWS[name]] * 12) < 12
    assert many < few / 8  # the sums are not normalised, so the first order alone would not fall


def test_a_first_layer_of_signs_has_a_floor():
    """At x = 1 the neurons are +-1, so the network is N(0, 1) at every width, and its NNGP is N(0, 3)."""
    found = sn.w2(sn.DeepNetwork("t^2", [8], 1, 0, weights=["signs", "gaussian"]), [[1.0]], effort=0.02, rng=0)
    assert found.floor == pytest.approx(3**0.5 - 1, rel=2e-3) and found.floor <= 3**0.5 - 1 <= found.upper
    assert "has a floor" in " ".join(found.notes)


def test_the_floor_of_a_uniform_first_layer():
    """E w^4 = 9/5, so the true limit has variance 9/5 after one layer, and 3 (9/5)^2 after two, against 27."""
    network = sn.DeepNetwork("t^2", [500, 500], 1, 0, weights=["uniform", "gaussian", "gaussian"])
    truth = math.sqrt(27) - math.sqrt(3) * 1.8
    assert 0.97 * truth < sn.w2(network, [[1.0]], effort=0.01, rng=0).floor < truth


def test_a_hidden_bias_keeps_its_law():
    """z_2 = N(0, 3) +- 2 has fourth moment 27 + 72 + 16, where the NNGP's N(0, 7) has 147."""
    network = sn.DeepNetwork("t^2", [8, 8], 1, [0, 4, 0], biases="signs")
    truth = math.sqrt(147) - math.sqrt(115)
    assert 0.7 * truth < sn.w2(network, [[1.0]], effort=0.1, rng=0).floor < truth


def test_signs_that_tie_at_a_jump():
    """Twenty signs sum to 0 with probability 0.176, and sign(0) is 0. So the output has variance 0.824."""
    network = sn.DeepNetwork("sign(t)", [200], [2, 1], 0, weights=["signs", "gaussian"])
    found = sn.w2(network, np.ones((1, 20)), effort=0.05, rng=0)
    truth = 1 - math.sqrt(1 - stats.binom.pmf(10, 20, 0.5))
    assert found.lower_bound.finite_sample
    assert 0.95 / WIDENING * truth < found.lower <= 1.01 * truth and truth <= found.upper


def test_an_output_bias_keeps_its_law_unless_it_fades():
    network = sn.DeepNetwork("t", [8], [1, 0.25], [0, 1], biases="uniform")
    truth = sum_distance(LAWS["uniform"], stats.norm(scale=0.5))
    assert sn.w2(network, [[1.0]], effort=0).floor == pytest.approx(truth, rel=0.01)
    assert sn.w2(sn.DeepNetwork("t", [8], init="pytorch"), [[1.0]], effort=0).floor is None


def test_the_search_agrees_with_the_truth():
    """A linear network at one input is a scale mixture, with W_2 between 0.3 / k and 0.62 / k."""
    found = sn.width_needed(sn.DeepNetwork("t", [64], 1, 0), [[1.0]], error=0.05, effort=0.05, rng=0)
    assert 6 <= found.too_narrow <= 12 and 11 <= found.enough <= 3 * found.too_narrow
    levels = [bound.level for bracket in found.brackets.values() for bound in [bracket.upper_bound] if bound.level]
    assert sum(1 - level for level in levels) <= 0.01 + 1e-12


def test_the_search_on_the_sphere(command, tmp_path):
    found = command.json("width", "t^2", "--dim", "3", "--error", "0.01", "--out", tmp_path)
    narrow, wide = (sn.wf2(sn.Network("t^2", 3, found[name])) for name in ("too_narrow", "enough"))
    assert 1 < narrow.lower / narrow.scale / 0.01 < 1.05 and 0.95 < wide.upper / wide.scale / 0.01 <= 1
    assert (tmp_path / "width.png").exists()
    assert "needs --depth" in command.refuses("width", "relu", "--dim", "3", "--init", "he")


def test_a_floor_ends_the_search():
    network = sn.DeepNetwork("relu", [32], 0.5, 1, biases="signs")
    found = sn.width_needed(network, standardised_digits(3), effort=0.05, rng=0)
    assert found.enough is None and found.floor > 0.05 and "No large width is enough" in repr(found)


def test_a_floor_is_that_of_the_users_own_proportions():
    """Under Glorot's rule the rounded widths (2, 1) or (3, 2) have a higher floor than the 0.30842 of 14 : 10."""
    network = sn.DeepNetwork(
        "relu", [14, 10], bias_var=[1, 0, 4], init="glorot", weights="gaussian", biases=["gaussian", "none", "signs"]
    )
    found = sn.width_needed(network, [[1.0]], error=0.315, effort=0.02, rng=0)
    assert 0.3 < found.floor < 0.30843 and "No large width" not in repr(found)


def test_a_verdict_that_rests_on_a_sampled_floor_says_so():
    found = sn.width_needed(
        sn.DeepNetwork("tanh", [200] * 3, weights="uniform"), [[1.3]], error=0.005, effort=0.01, rng=0
    )
    assert "(statistical" in repr(found) and "asymptotic" in repr(found) and not found.finite_sample


def test_more_effort_narrows_a_side_that_pays_for_an_unseen_step():
    network = sn.DeepNetwork("1+300*step(t-10)", [50], 1, 0, weights=["uniform", "gaussian"])
    found = sn.w2(network, [[1.0]], effort=0.03, rng=0)
    assert (found.lower, found.upper_bound.method) == (0, "Bures")
    assert any("would narrow" in note for note in found.notes)
    assert sn.w2(network, [[1.0]], effort=0.12, rng=0).upper < 0.7 * found.upper
