"""The cost of the degrees that stay uncoupled, against sampled suprema on the circle."""

import numpy as np
import pytest
from scipy import fft, stats

import spherenets as sn
from spherenets.distances.sup.tails.cuts import cut_keeping
from spherenets.distances.sup.tails.residuals import _by_slope
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of


def high_part(values, last):
    series = fft.rfft(values)
    series[..., : last + 1] = 0
    return fft.irfft(series)


@pytest.mark.parametrize(("name", "last", "points"), [("relu", 20, 2048), ("relu", 200, 8192), ("tanh", 45, 512)])
def test_both_tails_against_samples(name, last, points):
    """The three take the meridian, the closed form, and the sums for a tiny tail."""
    network, rng, angles = sn.Network(name, 2, 300), np.random.default_rng(0), np.arange(points) * 2 * np.pi / points
    spectrum, circle = spectrum_of(network.neuron, 2), np.array([np.cos(angles), np.sin(angles)])
    cut = cut_keeping(spectrum, tuple(range(min(last, 160) + 1)), False, last if last > 160 else 0)
    neurons = (network.activation(rng.normal(size=(300, 2)) @ circle) for _ in range(12))
    own = np.array([np.abs(high_part(rng.choice([-1, 1], 300) @ x, last)).max() / 300**0.5 for x in neurons])
    assert (
        own.mean() + 3 * stats.sem(own) < cut.rest(network) - cut.fixed < (8 if name == "relu" else 3000) * own.mean()
    )
    if name == "relu":
        degrees = np.arange(points // 2 + 1.0)
        deviations = np.where(degrees % 2, 0, 1 / (np.pi * np.maximum(degrees**2 - 1, 1)))
        series = deviations * (rng.normal(size=(50, len(degrees))) + 1j * rng.normal(size=(50, len(degrees))))
        limit = np.abs(high_part(fft.irfft(series, norm="forward"), last)).max(axis=1)
        assert limit.mean() + 3 * stats.sem(limit) < cut.fixed < 2.5 * limit.mean()


@pytest.mark.parametrize("dim", [2, 3, 6])
@pytest.mark.parametrize("radius", [1e-3, 1.0])
def test_a_cone_is_no_taller_than_its_mean_square_and_slope_allow(dim, radius):
    angles = np.linspace(0, np.pi, 400_001)
    square = np.average(np.maximum(radius - angles, 0) ** 2, weights=np.sin(angles) ** (dim - 2))
    assert 1 < _by_slope(dim, np.array(square), np.array(1.0)) / radius < 3
