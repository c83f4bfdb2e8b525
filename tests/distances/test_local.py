"""Local velocities, against explicit harmonics on the circle."""

import math
from functools import reduce
from itertools import permutations

import numpy as np
import pytest

import spherenets as sn
from spherenets._support.quadrature import panel_rule
from spherenets.distances.l2.local.costs import Degrees, terms_at
from spherenets.distances.l2.local.family import Amplitude, Family
from spherenets.distances.metrics import WF_2
from spherenets.distances.public import on_sphere
from spherenets.networks.two_layer.harmonics.power_law import all_runs, counts_of
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from tensors.moments import harmonic_count

DEGREES, RATES, VARIANCES, WIDTH, TIME = (
    np.array([1, 1, 2, 2]),
    np.array([1, 1, 1.7, 1.7]),
    np.array([0.3, 0.3, 0.02, 0.02]),
    7,
    0.2,
)
RATIOS = 1 / np.expm1(2 * RATES * TIME)


def eta_and_slope(angle):
    phases = np.multiply.outer(angle, DEGREES) - np.pi / 2 * np.array([0, 1, 0, 1])
    return np.sqrt(2 * RATIOS / WIDTH) * np.array([np.cos(phases), -DEGREES * np.sin(phases)])


@pytest.mark.parametrize("last", [2, 4])
@pytest.mark.parametrize(
    "amplitude", [Amplitude(True, 3, 1), Amplitude(True, 3, 2), Amplitude(False, 3, 1), Amplitude(False, 2, 0)], ids=str
)
def test_any_coefficients_give_an_unbiased_velocity(amplitude, last):
    family, (b, lengths) = Family(amplitude, last, 12), panel_rule(amplitude.edges(), 12)
    masses = lengths * np.exp(amplitude.log_density(b))
    masses /= masses.sum()
    assert masses @ b**2 == pytest.approx(1, rel=1e-9)
    rng = np.random.default_rng(0)
    coefficients = np.append(rng.normal(size=family.slots["p", 0].shape[1] - 1), 1)
    values = {slot: matrix @ coefficients for slot, matrix in family.slots.items()}
    x, (eta, slope) = 0.3j * rng.normal(size=4), eta_and_slope(np.arange(64) * np.pi / 32)
    t, z, q = eta @ x, eta @ (RATES * x), RATES * RATIOS @ x**2 / WIDTH
    factors = {"p": z, "a": (slope @ (RATES * x / DEGREES**2)) * (slope @ x), "h": q}
    even, odd = np.cosh(np.outer(b, t)), np.sinh(np.outer(b, t))
    found = (values["whole", 2] - values["own", 2]) * q * (masses @ even).mean()
    for (kind, j), function in values.items():
        if kind in factors:
            parity = odd if (j + (kind == "p")) % 2 else even
            found += np.mean((np.sqrt(masses) * function) @ parity * factors[kind] * t**j)
    wanted = np.mean((masses * b) @ odd * z - q * (masses @ even))
    assert found[0] == pytest.approx(wanted, rel=1e-6)


def symmetric(*factors):
    tensor = reduce(np.multiply.outer, factors)
    return np.mean([tensor.transpose(order) for order in permutations(range(tensor.ndim))], axis=0)


def polynomial(slot, band, angle=0.4):
    (kind, j), (eta, slope), rates = slot, eta_and_slope(angle), RATES * (band + 1 == DEGREES)
    first = {"p": [rates * eta], "a": [rates * slope / DEGREES**2, slope], "h": [np.diag(rates * RATIOS / WIDTH)]}
    return symmetric(*first[kind], *[eta] * j)


def inner(first, second):
    precisions = reduce(np.add.outer, [(1 + RATIOS) / VARIANCES] * first.ndim)
    return math.factorial(first.ndim) * np.sum(first * second / precisions)


def test_the_costs_against_explicit_tensors():
    mu = DEGREES[::2] ** 2.0
    degrees = Degrees(DEGREES[::2], np.array([2, 2]), VARIANCES[::2], mu, mu, RATES[::2])
    terms = {
        (term.first, term.second): term.matrix
        for term in terms_at(TIME, 2, WIDTH, degrees, np.eye(2))
        if term.order < 6
    }
    for (first, second), matrix in terms.items():
        if first[0] in "pah":
            wanted = np.array([[inner(polynomial(first, i), polynomial(second, j)) for j in (0, 1)] for i in (0, 1)])
            wanted *= WIDTH * (1 + (first != second))
            assert matrix == pytest.approx(wanted, rel=5e-3, abs=1e-12), (first, second)
            assert np.all(np.diag(matrix) >= np.diag(wanted))
    for band in (0, 1):
        mean, quartic = (
            np.mean([polynomial(("p", j), band, x * np.pi / 6) for x in range(12)], axis=0) for j in (1, 3)
        )
        assert terms[("whole", 2), ("whole", 2)][band, band] == pytest.approx(WIDTH**2 * inner(mean, mean), rel=5e-3)
        assert 1 < terms[("whole", 4), ("whole", 4)][band, band] / (WIDTH * (WIDTH - 1) * inner(quartic, quartic)) < 8


def test_one_linear_neuron_is_within_a_third_of_its_distance(bound_by):
    """Both laws are isotropic, so the radii |a| chi_3 and chi_3 are coupled by their quantiles."""
    rng = np.random.default_rng(0)
    radii = np.sqrt(rng.chisquare(3, (2, 10**6)) / 3)
    truth = np.mean((np.sort(radii[0] * np.abs(rng.normal(size=10**6))) - np.sort(radii[1])) ** 2) ** 0.5
    assert (
        1.01 < bound_by(WF_2, "upper", "local velocities", on_sphere(sn.Network("t", 3, 1, "gaussian"))) / truth < 1.5
    )


@pytest.mark.parametrize(("readout", "least", "most"), [("signs", 0.09, 1.5), ("gaussian", 0.18, 2.4)])
@pytest.mark.parametrize("width", [256, 3000, 2**40])
def test_both_sides_of_relu_follow_its_rate(readout, least, most, width):
    bracket = sn.wf2(sn.Network("relu", 3, width, readout), effort=0)
    assert least < bracket.lower * width**0.75 and 0.7 * most < bracket.upper * width**0.75 < most
    assert bracket.upper_bound.method == "local velocities"


def test_runs_count_their_harmonics():
    runs = all_runs(spectrum_of(sn.Network("relu", 5, 1).neuron, 5))[0].at(slice(0, 400, 37))
    wanted = [
        sum(harmonic_count(5, ell) for ell in range(int(a), int(b) + 1, 2))
        for a, b in zip(runs.first, runs.last, strict=True)
    ]
    assert counts_of(runs, 5) == pytest.approx(wanted, rel=1e-11)
