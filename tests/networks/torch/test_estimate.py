"""The estimate for a PyTorch model, against a residual network whose variance is known."""

import math

import pytest
from torch import nn

import spherenets as sn


def layer(inputs, outputs, weight_var=1):
    linear = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(linear.weight, std=math.sqrt(weight_var / inputs))
    return linear


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        # They are registered in another order than they are used.
        self.head, self.block, self.stem = layer(width, 2), layer(width, width, 1 / 4), layer(1, width)

    def forward(self, x):
        h = self.stem(x)
        return self.head(h + self.block(h))


def test_a_residual_network_and_its_layers():
    """The stem gives |h|^2 the relative variance 2 / k, and h + a W h adds (4 a^2 + 2 a^4) / (1 + a^2)^2 / k."""
    stem, block, width = 2, 0.72, 48
    found = sn.estimate(sn.TorchNetwork(Residual, width), [[1.0]], effort=1.5, rng=0)
    exact = (stem + block) / width * math.sqrt(2 * 4 / 32)  # of a scale mixture in two dimensions
    assert abs(found.leading - exact) < 3 * found.standard_error < 0.33 * exact
    assert found.layers == ("layer stem", "layer block", "output layer")
    assert abs(found.by_layer[1] - block / (stem + block)) < 4 * found.share_error < 0.2


def test_a_model_with_no_linear_last_layer_is_refused():
    network = sn.TorchNetwork(lambda width: nn.Sequential(layer(1, width), layer(width, 1), nn.Tanh()), 8)
    with pytest.raises(ValueError, match="needs a linear last layer, and the model ends in tanh"):
        sn.estimate(network, [[1.0]], effort=0.01, rng=0)


def test_a_width_is_not_guessed_across_a_limit_that_moves():
    """PyTorch's output bias has the variance 1 / (3 width), and at small inputs that is most of the limit."""
    network = sn.TorchNetwork(lambda width: nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 1)), 16)
    found = sn.estimate(network, [[0.1] * 64], effort=0.05, rng=0)
    assert found.width_for(found.relative) in (15, 16, 17)
    with pytest.raises(ValueError, match="width_needed estimates it afresh"):
        found.width_for(found.relative / 5)


def test_the_epsilon_of_a_last_normalisation_raises_no_doubt():
    def normalised(width):
        return nn.Sequential(nn.Linear(4, width), nn.ReLU(), nn.LayerNorm(width), nn.Linear(width, 1))

    found = sn.estimate(sn.TorchNetwork(normalised, 32), [[0.3, 0, 0.1, 0.2]], effort=0.3, rng=0)
    assert not [doubt for doubt in found.doubts if "miss the limit" in doubt]
