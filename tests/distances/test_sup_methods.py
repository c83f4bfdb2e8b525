"""Each method for WF_inf, against a value that is close enough to show an error in its constants."""

import math
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy import integrate, optimize, spatial, special, stats

import spherenets as sn
from spherenets.distances.l2.capacity import first_moment_shares
from spherenets.distances.method import Draws
from spherenets.distances.metrics import WF_INF
from spherenets.distances.public import on_sphere
from spherenets.distances.runner import run
from spherenets.distances.sup import flat, flow, linear, spectra, spikes, suprema, velocity
from spherenets.distances.sup.paths import SUP_SECOND_ORDER
from spherenets.distances.sup.sampled_tails import tails_upper
from spherenets.distances.sup.stein import terms_of
from spherenets.sphere.harmonics import degrees_of


def alone(method, *network, effort=0.05, **options):
    problem = on_sphere(sn.Network(*network, **options))
    (bound,) = run(replace(WF_INF, methods=(method,)), problem, effort=effort, rng=0).bounds
    return bound.value


@pytest.mark.parametrize(
    ("name", "options"),
    [("relu", {}), ("t^2 + t", {"bias_var": 0.5}), ("tanh", {"readout": "uniform", "weights": "sphere"})],
)
def test_the_velocity_has_the_mean_square_of_steins_bound(name, options, monkeypatch):
    monkeypatch.setattr(velocity, "typical_supremum", lambda dim, degree: 1.0)
    network, rng = sn.Network(name, 3, 12, **options), np.random.default_rng(0)
    terms = terms_of(network.neuron, 3)
    kept, variances, deviations = terms.degrees[:3], np.exp(terms.log_variances[:3]), np.zeros(6)
    deviations[kept] = np.sqrt(variances)
    deviations = deviations[degrees_of(3, kept[-1])]
    limits = rng.standard_normal((250, 12, len(deviations))) * deviations
    squares = [np.sum(velocity.velocities(network, kept, variances, g, rng) ** 2) for g in limits]
    assert abs(np.mean(squares) - terms.constants()[3]) < 4 * stats.sem(squares) < 0.3 * terms.constants()[3]


def test_the_gaussian_velocity_of_a_wide_linear_network():
    """U = (W^T W / k - I) z, whose squared norm has the mean n (n + 1) / k."""
    rng = np.random.default_rng(0)
    weights, z = rng.standard_normal((3000, 64, 3)), rng.standard_normal((3000, 3, 1))
    expected = np.linalg.norm(weights.swapaxes(1, 2) @ weights @ z / 64 - z, axis=1).mean()
    assert expected < alone(velocity.VELOCITY, "t", 3, 64, "gaussian") < 1.25 * expected


def test_the_flow_comes_near_the_coupling_of_spectra():
    coupled = alone(spectra.UPPER, "t^2", 2, 8)
    assert 0.45 * coupled < alone(flow.FLOW, "t^2", 2, 8) < coupled
    assert alone(flow.FLOW, "t^2", 2, 8) > alone(suprema.SUPREMA, "t^2", 2, 8, effort=0.1) > 0.3 * coupled


def test_the_flow_against_optimal_transport_for_one_neuron():
    """On the circle, sup |h| is |mean| + amplitude for a quadratic, so WF_inf is a transport cost in the plane."""
    halves = stats.laplace.ppf((np.arange(1024) + 0.5) / 1024)  # +-|w|^2 / 2
    u, v = stats.qmc.Sobol(2, rng=0).random(1024).T
    own = np.column_stack([halves + 10 * np.sign(halves), np.abs(halves)])
    limit = np.column_stack([math.hypot(1, 11) * stats.norm.ppf(u), stats.rayleigh.ppf(v)])
    costs = spatial.distance.cdist(own, limit, "cityblock")
    truth = costs[optimize.linear_sum_assignment(costs)].mean()
    assert truth < alone(flow.FLOW, "t^2 + 10", 2, 1) < 1.5 * truth


def test_the_second_order_bound_is_the_root_of_the_dimension_times_that_in_l2():
    """It has the degrees 1 and 3, and weights gain a little on them."""
    [in_l2] = [b.value for b in sn.wf2(sn.Network("t^3", 3, 10**4)).bounds if b.method == SUP_SECOND_ORDER.name]
    assert 0.95 < alone(SUP_SECOND_ORDER, "t^3", 3, 10**4) / (10**0.5 * in_l2) <= 1 + 1e-9


def test_the_sampled_tails_against_values_on_a_grid():
    network, points = sn.Network("relu", 2, 100), sn.Grid.circle(600).points
    own, limit = network.sample(points, 300, rng=0), network.sample_limit(points, 300, rng=1)
    waves = np.fft.rfft(own - limit)
    waves[:, :5] = 0
    simulated = np.abs(np.fft.irfft(waves)).max(axis=1).mean()
    draws = Draws(0.1, 0.01, np.random.default_rng(0), lambda done, total: None, None)
    assert simulated < tails_upper(on_sphere(network), 4, 0.01, draws) < 1.2 * simulated


@pytest.mark.parametrize(("dim", "width", "least"), [(3, 2, 0.65), (5, 1, 0.75)])
def test_mean_suprema_come_near_the_distance_of_a_linear_network(dim, width, least):
    scales, r = np.sqrt(stats.chi2(width).ppf((np.arange(2000) + 0.5) / 2000) / width), np.linspace(0, 20, 501)
    length = stats.chi(dim)
    truth = integrate.trapezoid(np.abs(length.cdf(r[:, None] / scales).mean(axis=1) - length.cdf(r)), r)
    assert least * truth < alone(suprema.SUPREMA, "t", dim, width, "gaussian", effort=0.1) < truth


@pytest.mark.parametrize(("dim", "last"), [(2, 8), (3, 16), (5, 4)])
def test_no_filter_raises_a_supremum(dim, last):
    t = np.cos((np.arange(20_000) + 0.5) * np.pi / 20_000)
    weights, ell = (1 - t * t) ** (dim / 2 - 1), np.arange(last + 1)[:, None]
    zonal = np.cos(ell * np.arccos(t)) if dim == 2 else special.eval_gegenbauer(ell, dim / 2 - 1, t)
    zonal /= np.abs(zonal[:, :1])
    norms = np.abs(suprema.filters(dim, last, False) @ (zonal / (zonal**2 @ weights)[:, None])) @ weights
    assert norms[:2].min() > 0.99 and norms.max() < 1


def test_three_lower_bounds_and_an_upper_one_meet_for_a_narrow_quadratic():
    upper = alone(spectra.UPPER, "t^2", 400, 10)
    assert 0.9 * upper < alone(spectra.LOWER, "t^2", 400, 10) < upper
    assert 0.7 * upper < alone(spikes.SPIKES, "t^2", 400, 10) < upper
    assert 0.6 * upper < sn.exact.proved_lower(sn.Network("t^2", 400, 10), "wfinf").value < upper


def test_the_proved_spike_of_one_neuron_is_its_squared_length():
    """E sup |X| = n and E sup |G| is about 2 n^(1/2), so WF_inf is within 0.3% of n."""
    assert 0.99e6 < sn.exact.proved_lower(sn.Network("t^2", 10**6, 1), "wfinf").value < 1.003e6


def test_flat_directions_find_the_gap_between_inner_eigenvalues():
    """Off its 60 weights t^2 vanishes, so the gap there is an eigenvalue of the GOE, by the semicircle law."""
    edge = 2 * math.sqrt(400)
    inner = edge * stats.semicircular.isf(flat._plan(sn.Network("t^2", 400, 60))[1] / 400)
    assert 0.95 * inner < alone(flat.FLAT, "t^2", 400, 60) < inner


def test_the_remainder_covers_a_quartic_on_a_subspace():
    """For He_4, the mean over the sphere of a subspace of dimension d is 3 <T, P x P> / (d (d + 2)), which we climb."""
    dim, d, rng = 30, 3, np.random.default_rng(0)
    tensor = rng.standard_normal((dim,) * 4)
    tensor = sum(tensor.transpose(order) for order in permutations(range(4))) / 24
    frame = np.eye(dim, d)
    for _ in range(60):
        form = np.einsum("ijkl,kl", tensor, frame @ frame.T)
        frame = np.linalg.eigh(form + 2 * frame @ frame.T)[1][:, -d:]
    climbed = 3 * np.einsum("ijkl,ij,kl", tensor, *[frame @ frame.T] * 2) / (d * (d + 2))
    assert climbed < flat.remainder(dim, d, 1.0, 0.0) < 1.6 * climbed


def test_the_linear_part_against_the_same_coupling_at_many_points():
    rest = sn.Network("abs(t) / 2", 8, 64)  # ReLU without its linear part
    points = np.random.default_rng(0).standard_normal((1200, 8))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    simulated = np.abs(rest.sample(points, 60, rng=0) - rest.sample_limit(points, 60, rng=1)).max(axis=1).mean()
    assert simulated < alone(linear.LINEAR_PART, "relu", 8, 64) < 2.5 * simulated
    # In high dimension both suprema are those of a linear field of slope 1 / 2.
    assert alone(linear.LINEAR_PART, "relu", 10**6, 10**6) == pytest.approx(math.sqrt(10**6 / 2), rel=0.01)


def test_capacity_tends_to_the_limits_own_norm():
    network = sn.Network("t^3 - 3t", 3000, 1)
    (share,) = first_moment_shares(network)
    assert 0.99 * 6 < share.square < 6


def test_effort_level_and_progress(at_each_thread_count):
    network, steps = sn.Network("t^3", 2, 8), []
    first, second = at_each_thread_count(
        lambda: sn.wf_inf(network, effort=0.03, level=0.9, rng=0, progress=lambda *step: steps.append(step))
    )
    assert first == second and first.upper_bound.level == 0.9 and first.upper < sn.wf_inf(network).upper / 1.5
    assert steps[-1][0] == steps[-1][1]
    assert "Gaussian velocity" not in [bound.method for bound in first.bounds]  # the flow stands in for it
    assert {bound.trust for bound in sn.wf_inf(sn.Network("t^3", 2, 8, "gaussian")).bounds} == {"computed"}


@pytest.mark.usefixtures("reports_without_pdfs")
def test_the_command_and_a_plan_take_an_effort(command, tmp_path):
    row = command.json("rates", "t^2", "--dim", 30, "--widths", 4, "--metric", "wfinf", "--effort", 0.01)["rows"][0]
    plan = {"activations": "t^2", "dims": 30, "widths": 4, "metrics": "wfinf", "effort": 0.01, "level": 0.9}
    cell = sn.run_study(plan, tmp_path, workers=1).rows[0]
    assert (row["upper_level"], cell["upper_level"]) == (0.99, 0.9)
    assert cell["upper"] == pytest.approx(row["upper"], rel=0.1)


def test_a_nearly_linear_activation_keeps_its_bound():
    assert alone(linear.LINEAR_PART, "min(max(t, -6), 6)", 8, 10) < 20


def test_a_short_spectrum_limits_the_filters():
    assert 0 < alone(suprema.SUPREMA, "relu", 2, 1, bias_var=1.0, effort=0.03) < 1


def test_the_tails_are_those_of_the_degrees_that_were_coupled():
    """Here a cut that keeps nothing has a smaller rest, which does not bound the degrees above 1."""
    problem, draws = on_sphere(sn.Network("sin(4t)", 7, 1)), Draws(1e-6, 0.01, None, None, None)
    assert tails_upper(problem, 1, 0.01, draws) > 1.1 * tails_upper(problem, -1, 0.01, draws)
