import numpy as np
import pytest
from scipy import stats

import spherenets as sn
from spherenets.distances.functions import adaptor
from spherenets.distances.method import Draws
from spherenets.networks.deep.zonal_limit import zonal_spectra


@pytest.mark.parametrize(("activation", "dim"), [("relu", 2), ("tanh", 3), ("elu", 50)])
def test_one_layers_spectrum_is_the_two_layer_networks(activation, dim):
    found = zonal_spectra(sn.DeepNetwork(activation, [8], 1, 0, first_layer="unscaled").stack(dim), dim)[-1]
    network = sn.Network(activation, dim, 8)
    truth = network.spectrum(6) * found.counts[:7]
    assert (found.low[:7] <= truth + 1e-12).all() and (truth <= found.high[:7] + 1e-12).all()
    assert (found.high - found.low)[:7].max() < 1e-7


def test_a_deep_spectrum_is_the_fourier_series_of_the_kernel():
    network, circle = sn.DeepNetwork("relu", [4] * 3), sn.Grid.circle(512)
    truth = np.fft.rfft(network.kernel(circle.points)[0]).real[:9] / 512 * np.r_[1, [2] * 8]
    np.testing.assert_allclose(zonal_spectra(network.stack(2), 2)[-1].low[:9], truth, atol=1e-8)


def test_the_loss_in_rebuilding_is_the_finite_networks_own():
    """Against Fourier series of networks with all their weights drawn."""
    network, grid, fine = sn.DeepNetwork("tanh", [1, 1], 9, 0), sn.Grid.circle(5), sn.Grid.circle(100)
    linear = grid.weights[:, None] * sn.harmonics(grid.points, 2)
    values = network.sample_with_weights(fine.points, 4000, rng=0)
    losses = np.mean((values - values[:, ::20] @ linear @ sn.harmonics(fine.points, 2).T) ** 2, axis=1)
    found = adaptor._rebuilding_loss(
        network.stack(2), grid, 2, linear, Draws(2, 0.001, np.random.default_rng(0), None, None)
    )
    assert losses.mean() - 4 * stats.sem(losses) < found < 1.4 * losses.mean()


def test_one_layer_agrees_with_the_two_layer_network():
    deep = sn.wf2(sn.DeepNetwork("relu", [16], 1, 0, first_layer="unscaled"), dim=2, effort=0.05, rng=0)
    flat = sn.wf2(sn.Network("relu", 2, 16, "gaussian"), effort=0.05, rng=0)
    assert deep.scale == pytest.approx(flat.scale)
    assert flat.lower / 2 < deep.lower < flat.upper and flat.lower < deep.upper < 1.5 * flat.upper


def test_a_high_dimension_keeps_both_sides():
    bracket = sn.wf2(sn.DeepNetwork("relu", [32, 32]), dim=784, effort=0.02, rng=0)
    assert 0 < bracket.lower < bracket.upper < 1.5 * bracket.scale


def test_the_dimension_is_checked():
    with pytest.raises(ValueError, match="dim"):
        sn.wf2(sn.DeepNetwork("relu", [4]))
    with pytest.raises(ValueError, match="dimension 3"):
        sn.wf2(sn.Network("relu", 3, 4), dim=4)
