"""The ingredients of the proved rates, against quadrature."""

import math

import mpmath as mp
import numpy as np
import pytest
from flint import arb
from scipy import integrate, special, stats

import spherenets as sn
from spherenets.exact.rates import by_moments, relu, smooth
from spherenets.exact.rates.envelopes import Envelope
from spherenets.exact.rates.profiles import family_of
from spherenets.exact.reading import formula_of
from spherenets.networks.laws import GAUSSIAN, SIGNS
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.sphere.gegenbauer import product_weights
from tensors.moments import harmonic_count

SMOOTH = ["tanh", "erf", "gelu"]


def numerical(name, dim):
    """The weights of the radii, and C_l and C_l' there."""
    rule = spectrum_of(sn.Network(name, dim, 1).neuron, dim).fine
    return rule, rule.values, rule.profiles([], [rule.facts.slope])[0]


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("dim", [2, 3])
def test_the_sixth_norms_from_closed_forms(name, dim):
    (rule, values, slopes), family = numerical(name, dim), family_of(formula_of(name), dim)
    for ell, (size, slope) in by_moments.sixth_norms(family, dim, 25).items():
        assert 1 < float(size) / (rule.weights @ values[:, ell] ** 6) ** (1 / 3) < (1.7 if ell > 1 else 4)
        assert float(slope) > (rule.weights @ slopes[:, ell] ** 6) ** (1 / 3)


@pytest.mark.parametrize("name", ["erf", "gelu"])
def test_the_envelopes_of_the_norms_have_the_true_rate(name):
    (rule, values, _), family = numerical(name, 3), family_of(formula_of(name), 3)
    for p in (2, 4, 6):
        low, high = family.norm(3, p)
        degrees = np.array(family.degrees(50))[family.first_far :]
        norms = (rule.weights @ values[:, degrees] ** p) ** (1 / p) / np.sqrt(2 * degrees + 1)
        assert all(low.at(int(ell)) < norm < high.at(int(ell)) for ell, norm in zip(degrees, norms, strict=True))
        fitted = np.linalg.lstsq(np.array([degrees, np.log(degrees), 1 / degrees, degrees**0]).T, np.log(norms))[0][0]
        assert fitted == pytest.approx(float(high.rate), rel=0.02)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_envelopes_of_tanh(dim):
    (rule, values, _), (size, ratio) = numerical("tanh", dim), family_of(formula_of("tanh"), dim).far(dim)
    for ell in (3, 11, 41):
        phi = np.min(rule.radii**2 / 2 + 2 * (ell - 1) * np.arcsinh(np.pi / (2 * rule.radii)))
        sixth = (rule.weights @ values[:, ell] ** 6) ** (1 / 3)
        for envelope, truth in ((size, sixth), (ratio, sixth * harmonic_count(dim, ell) / rule.variances[ell])):
            assert truth < envelope.size * ell**envelope.power * (envelope.rate * phi).exp()


@pytest.mark.parametrize("order", [1, 2 / 3])
def test_the_sum_of_an_envelope(order):
    degrees = np.arange(1.0, 10**5)
    terms, envelope = 3 * degrees**4.5 * np.exp(-0.2 * degrees**order), Envelope(arb(3), arb(4.5), arb(-0.2))
    assert 1 < envelope.total(arb(order)) / terms.sum() < 1.1 and 1 <= envelope.largest(arb(order)) / terms.max() < 1.01


@pytest.mark.parametrize("dim", [2, 3, 7])
def test_product_weights(dim):
    j, weights = product_weights(dim, np.array([3, 8]))
    found = by_moments.product_weights(dim, 3, 8)
    assert [float(found.get(x, 0)) for x in j[0, 1, :4].tolist()] == pytest.approx(weights[0, 1, :4], abs=1e-12)


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize(("readout", "least"), [("signs", 9), ("gaussian", 4.8)])
def test_the_bound_by_moments_is_near_the_computed_one(name, readout, least):
    network = sn.Network(name, 3, 2**20, readout)
    value, method = sn.exact.proved_upper(network)
    assert method == by_moments.BY_MOMENTS and least < value / sn.wf2(network, effort=0).upper < 1.45 * least


def test_the_far_degrees_cost_more_than_the_near_ones_do():
    formula = formula_of("tanh")
    assert by_moments.upper(formula, 3, SIGNS, 2**20) < smooth.upper_rate(formula, 3, SIGNS).at(2**20)


@pytest.mark.parametrize(("dim", "delta"), [(3, 0.01), (4, 0.5), (10, 0.1)])
def test_the_moments_of_a_spike(dim, delta):
    def mean(power):
        def term(angle):
            kernels = (delta / (2 - delta - 2 * mp.sqrt(1 - delta) * s * mp.cos(angle)) ** (dim / 2) for s in (1, -1))
            return (sum(kernels) / 2) ** power * mp.sin(angle) ** (dim - 2)

        return float(mp.quad(term, [0, delta / 3, delta, 3 * delta, mp.pi / 2]) * 2 / mp.beta(0.5, (dim - 1) / 2))

    found, mass, degrees = relu.spike_moments(dim, GAUSSIAN, arb(delta)), delta ** (dim - 1), np.arange(0, 4000, 2)
    fourth, sixth = (
        stats.chi(dim).moment(p) / dim ** (p / 2) * (3, 15)[p > 4] * mean(p) / mean(2) ** (p / 2) for p in (4, 6)
    )
    assert (found.fourth_cumulant + arb(0, 1e-9)).contains((fourth - 3) * mass)
    assert 1 - 1e-9 < found.sixth_cumulant.upper() / ((sixth - 15 * fourth + 30) * mass**2) < 1.5
    profiles = np.abs(special.gamma(dim / 2) / (4 * np.pi) / special.poch((degrees - 1) / 2, (dim + 2) / 2))
    height = np.min(profiles / (1 - delta) ** (np.minimum(degrees, 1000 / delta**0.5) / 2))
    assert (0.9 if delta < 0.05 else 0.01) < found.variance * delta**3 / (dim * height**2 * mean(2)) < 1


@pytest.mark.parametrize("dim", [2, 3, 10])
def test_the_decay_constant_is_attained(dim):
    spectrum = spectrum_of(sn.Network("relu", dim, 1).neuron, dim)
    counts = np.cumsum(np.exp(spectrum.log_counts[spectrum.live]))
    largest = np.max(spectrum.eigenvalues[spectrum.live] * counts ** ((dim + 2) / (dim - 1)))
    assert float(relu.decay_constant(dim)) == pytest.approx(largest, rel=1e-6)


def test_the_orders_of_the_speed_by_hand():
    """With signs at n = 3 and J = 2, kappa = 4, and b has the even moments 1, 5/3, 35/9 and 35/3."""
    means = 5 / 3 / 2 + 1 / 2
    second = 6 * (35 / 9) ** 0.5 / 2 + 1 + means * 11**0.5
    third = 12 * (35 / 3) ** 0.5 / 6 + 4 * (5 / 3) ** 0.5 / 2 + means * (5 / 3) ** 0.5
    assert list(map(float, relu.speeds(3, SIGNS, 0).orders.values())) == pytest.approx(
        [2**0.5 * second, 6**0.5 * third]
    )


@pytest.mark.parametrize(("dim", "g", "cut", "switch"), [(3, 0.875, 0.25, 8.0), (5, 0.625, 0.125, 4.0)])
def test_the_constant_against_its_integrals(dim, g, cut, switch):
    speed, beta = relu.speeds(dim, SIGNS, 1), 3 / (dim - 1)

    def early(time):
        q, s = cut ** (1 - g) / (2 * (1 - g) * time), cut ** (2 * g - beta) / (2 * g - beta)
        return math.sqrt(s) * (float(speed.drift) + float(speed.spread) * math.sqrt(q))

    q_1 = integrate.quad(lambda x: 1 / math.expm1(2 * x**g), 0, 300)[0]
    s_1 = integrate.quad(lambda x: x ** (2 * g - 1 - beta) * math.exp(-2 * x**g), 0, 300)[0]

    def late(log_time):
        orders = sum(float(f) * (q_1 * math.exp(-log_time / g)) ** (j / 2) for j, f in speed.orders.items())
        return math.sqrt(s_1 * math.exp(log_time * beta / g)) * orders

    length = integrate.quad(early, 0, switch)[0] + integrate.quad(late, math.log(switch), 150)[0]
    found = relu._scaled(speed, arb(beta), arb(g), [arb(cut)], [arb(switch)])
    assert float(found) == pytest.approx(math.sqrt(length**2 + 2 * (1 + 1 / beta) / cut**beta), rel=1e-5)
