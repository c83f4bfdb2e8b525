"""Each method for WF_inf, against a value that is close enough to show an error in its constants."""

import math
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from scipy import integrate, linalg, optimize, spatial, special, stats

import spherenets as sn
from spherenets.distances.confidence import long_tailed_limit, upper_limit
from spherenets.distances.l2.capacity import first_moment_shares
from spherenets.distances.method import Draws
from spherenets.distances.metrics import WF_INF
from spherenets.distances.public import on_sphere
from spherenets.distances.runner import run
from spherenets.distances.sup import linear, spikes
from spherenets.distances.sup.paths import SUP_SECOND_ORDER
from spherenets.distances.sup.sampled import blend, first_order, flat, flow, spectra, suprema, velocity
from spherenets.distances.sup.sampled.degrees import terms_of
from spherenets.distances.sup.sampled.families import families
from spherenets.distances.sup.sampled.tails import tails_upper
from spherenets.distances.sup.sampled.witness import Witnesses
from spherenets.distances.sup.tails.cuts import cut_keeping
from spherenets.networks.two_layer.harmonics.features import features
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.sphere.harmonics import degrees_of

UNIFORM = stats.uniform(-(3**0.5), 2 * 3**0.5)


def alone(method, *network, effort=0.05, **options):
    problem = on_sphere(sn.Network(*network, **options))
    (bound,) = run(replace(WF_INF, methods=(method,)), problem, effort=effort, rng=0).bounds
    return bound.value


@pytest.mark.parametrize(("name", "options"), [("relu", {}), ("t^2 + t", {"bias_var": 0.5})])
def test_the_velocity_has_the_mean_square_of_steins_bound(name, options, monkeypatch):
    monkeypatch.setattr(first_order, "typical_supremum", lambda dim, degree: 1.0)
    network, rng = sn.Network(name, 3, 12, **options), np.random.default_rng(0)
    terms = terms_of(network.neuron, 3)
    kept, variances, deviations = terms.degrees[:3], np.exp(terms.log_variances[:3]), np.zeros(6)
    deviations[kept] = np.sqrt(variances)
    deviations = deviations[degrees_of(3, kept[-1])]
    limits = rng.standard_normal((250, 12, len(deviations))) * deviations
    squares = [np.sum(first_order.velocities(network, kept, variances, g, rng) ** 2) for g in limits]
    assert abs(np.mean(squares) - terms.constants()[3]) < 4 * stats.sem(squares) < 0.3 * terms.constants()[3]


@pytest.mark.parametrize("readout", ["gaussian", "uniform"])
@pytest.mark.parametrize("turning_point", [0.0, [[0.1, 3, 1], [3, 1, 0.2], [1, 0.2, 0.5]]], ids=["second", "blended"])
def test_the_blend_moves_the_characteristic_function_as_the_path_does(readout, turning_point):
    """d/dtheta E cos(o . Y) = -E sin(o . Y) o . U for one neuron on the circle, with every mean by quadrature."""
    network, theta = sn.Network("relu", 2, 1, readout, weights="sphere"), 0.7
    kept, law = features(network.neuron.hidden, 2, 2), network.neuron.readout
    mixed, o = blend.Blend(network, kept), np.array([0.9, 0.5, -0.4, 0.3, 0.6])
    mixed.points = np.zeros((3, 3)) + turning_point
    neurons = kept(sn.Grid.circle(20).points.T.copy()).T
    before, after = (
        law.characteristic(math.cos(t) * neurons @ o).mean() * math.exp(-(math.sin(t) ** 2) * (o @ o) / 2)
        for t in (theta - 1e-4, theta + 1e-4)
    )
    # The velocity is quadratic in G, so eight points do for the directions across o.
    (along, masses), across = special.roots_hermitenorm(12), 2 * linalg.null_space(o[None]).T
    limits = (along[:, None, None] * o / np.linalg.norm(o) + np.vstack([across, -across])).reshape(-1, 5)
    (nodes, weights), reach = special.roots_legendre(20), 7 if law.is_gaussian else 3**0.5
    readouts = (nodes + 1) * reach / 2  # the other sign mirrors these
    weights, found = weights * np.exp(-(readouts**2) / 2 * law.is_gaussian), []
    for xi, a in product(neurons, readouts):
        moves = mixed.velocities(limits, np.full(96, math.tan(theta)), [(xi[:, None], np.array([a]))])
        phases = (math.cos(theta) * a * xi + math.sin(theta) * limits) @ o
        found.append(np.average(np.sin(phases) * (moves / np.sqrt(kept.variances) @ o), weights=masses.repeat(8)))
    slope = math.cos(theta) * np.average(found, weights=np.tile(weights, 20))
    assert slope == pytest.approx((after - before) / 2e-4, rel=1e-3)


@pytest.mark.parametrize("readout", ["gaussian", "uniform"])
def test_the_blend_of_several_neurons_against_dense_tensors(readout):
    width, tangent, rng = 5, 0.6, np.random.default_rng(0)
    network = sn.Network("relu", 3, width, readout)
    mixed = blend.Blend(network, kept := features(network.neuron.hidden, 3, 2))
    (xi, a), g, eye = next(mixed.neurons(rng)), rng.standard_normal(len(kept)), np.eye(len(kept))
    law, tau = (stats.norm, np.ones_like) if readout == "gaussian" else (UNIFORM, lambda x: (3 - x * x) / 2)
    m0, m1 = (np.sign(a) * [law.expect(f, lb=abs(x)) / law.pdf(x) for x in a] for f in (np.ones_like, tau))
    points, e = mixed.points[np.ix_(kept.degrees, kept.degrees)], (mixed.of_two[:, 0] / mixed.of_two[0])[kept.degrees]
    shares = points / (points + tangent**2)
    first = 2 * e[:, None] / (e[:, None] + e) * shares * (xi * tau(a) @ xi.T / width - eye)
    third = (np.einsum("n,in,jn,hn->ijh", m1, xi, xi, xi) - eye[..., None] * (xi @ m0)) * (1 - shares)[..., None]
    third = third + third.transpose(1, 2, 0) + third.transpose(2, 0, 1)
    third *= e[:, None, None] / (e[:, None, None] + e[:, None] + e) / (tangent * width**1.5)
    expected = np.sqrt(kept.variances) * (first @ g + np.tensordot(third, np.outer(g, g) - eye))
    np.testing.assert_allclose(mixed.velocities(g[None], np.array([tangent]), [(xi, a)])[0], expected, atol=1e-8)


def test_the_limit_on_a_mean_supremum_keeps_its_risk():
    """These draws vary by 30% and have the skew 1.75, as the flow's do. A risk of 1% allows 120 misses."""
    draws, mean = 0.4 + np.random.default_rng(0).lognormal(0, 0.5, (12_000, 32)), 0.4 + math.exp(1 / 8)
    usual, wider = (np.array([limit(row, 0.01) for row in draws]) for limit in (upper_limit, long_tailed_limit))
    assert np.sum(wider < mean) < 120 < np.sum(usual < mean)
    assert (wider >= usual).all() and wider.mean() < 1.05 * usual.mean()
    assert long_tailed_limit(np.ones(32), 0.01) == 1


def test_the_gaussian_velocity_of_signs_against_a_dense_kernel():
    """The even part of a square is the matrix sum a (w w^T - I), which has the kernel H -> W H + H W, for W = w w^T."""
    rng, width = np.random.default_rng(0), 50
    weights, limits = rng.standard_normal((4000, width, 2)), rng.standard_normal((4000, 2, 2))
    gaps, limits = weights.mT @ weights / width - np.eye(2), (limits + limits.mT) / 2**0.5
    expected = np.abs(np.linalg.eigvalsh(gaps @ limits + limits @ gaps)).max(axis=1).mean() / 2
    assert 0.9 * expected < alone(velocity.VELOCITY, "t^2 - 1", 2, width, effort=0.3) < 1.25 * expected


@pytest.mark.parametrize("width", [1, 5])
def test_every_sibling_is_a_network(width):
    """For t with Gaussian readouts a coordinate has the moments 1 and 3 + 6 / k, whether or not 4 divides the width."""
    network = sn.Network("t", 2, width, "gaussian")
    drawn = families(network, features(network.neuron.hidden, 2, 1), 4, 200_000, np.random.default_rng(0))[0]
    np.testing.assert_allclose(np.mean(drawn**2, axis=(0, 2), dtype=float), 1, rtol=0.02)
    np.testing.assert_allclose(np.mean(drawn**4, axis=(0, 2), dtype=float), 3 + 6 / width, rtol=0.07)


def test_the_flow_comes_near_the_coupling_of_spectra():
    coupled = alone(spectra.UPPER, "t^2", 2, 8)
    found = alone(flow.FLOW, "t^2", 2, 8, effort=0.2)
    assert 0.45 * coupled < found < coupled
    assert found > alone(suprema.SUPREMA, "t^2", 2, 8, effort=0.1) > 0.3 * coupled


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
    network = sn.Network("relu", dim, 4)
    witnesses = Witnesses(features(network.neuron, dim, last))
    chosen, pilot = list(witnesses.filters()), families(network, witnesses.kept, 2, 30, np.random.default_rng(0))
    for witness in [*chosen, witnesses.climbed(chosen[-1], pilot)]:
        assert 0.99 < np.abs(witness.multipliers @ (zonal / (zonal**2 @ weights)[:, None])) @ weights / witness.norm < 1


def test_the_witness_is_the_largest_value_after_a_convolution():
    """On the circle a filter multiplies Fourier coefficients, which we take from the values of true networks."""
    network, points = sn.Network("relu", 2, 3), sn.Grid.circle(128).points
    witnesses = Witnesses(features(network.neuron, 2, 8))
    witness = list(witnesses.filters())[-1]
    drawn = witnesses.values(witness, families(network, witnesses.kept, 2, 10_000, np.random.default_rng(0)))
    for found, draw in zip(drawn, (network.sample, network.sample_limit), strict=True):
        filtered = np.fft.irfft(np.fft.rfft(draw(points, 20_000, rng=0))[:, :9] * witness.multipliers, 128)
        assert found.mean() == pytest.approx(np.abs(filtered).max(axis=1).mean() / witness.norm, rel=0.02)


def test_a_matched_filter_beats_the_deterministic_side_of_tanh():
    sure = sn.wf_inf(sn.Network("tanh", 3, 256)).lower
    assert 1.3 * sure < alone(suprema.SUPREMA, "tanh", 3, 256, effort=0.5) < 3 * sure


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
    assert first == second and first.upper_bound.level == 0.9 and first.upper < sn.wf_inf(network).upper / 1.4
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


def test_mean_suprema_take_a_bias():
    assert 0 < alone(suprema.SUPREMA, "relu", 2, 1, weights="sphere", bias_var=1.0, effort=0.03) < 1


def test_the_tails_are_those_of_the_degrees_that_were_coupled():
    """Here a cut that keeps nothing has a smaller rest, which does not bound the degrees above 1."""
    problem, draws = on_sphere(sn.Network("sin(4t)", 7, 1)), Draws(1e-6, 0.01, None, None, None)
    own = cut_keeping(spectrum_of(problem.network.neuron, 7), (1,), True).rest(problem.network)
    assert tails_upper(problem, 1, 0.01, draws) == own > tails_upper(problem, -1, 0.01, draws)
