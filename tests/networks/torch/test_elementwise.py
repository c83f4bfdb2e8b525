"""Every element-wise activation of PyTorch is read as the function that PyTorch computes."""

import numpy as np
import pytest

import spherenets as sn

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402
from torch.nn import functional as F  # noqa: E402

from spherenets.networks.torch.elementwise import activation_at  # noqa: E402
from spherenets.networks.torch.graph import Leaf  # noqa: E402
from spherenets.networks.torch.initial import Fixed  # noqa: E402

NAMED = {
    "relu": nn.ReLU(), "leaky_relu": nn.LeakyReLU(), "tanh": nn.Tanh(), "erf": torch.erf, "gelu": nn.GELU(),
    "silu": nn.SiLU(), "softplus": nn.Softplus(), "sigmoid": nn.Sigmoid(), "elu": nn.ELU(), "abs": torch.abs,
    "sign": torch.sign, "sin": torch.sin, "cos": torch.cos,
}  # fmt: skip
OTHERS = [
    nn.ReLU6(), nn.LeakyReLU(0.2), nn.RReLU(0.1, 0.3).eval(), nn.ELU(0.7), nn.SELU(), nn.CELU(0.6), nn.GELU("tanh"),
    nn.Mish(), nn.Softplus(2, 3), nn.Softplus(0.5), nn.Softsign(), nn.Tanhshrink(), nn.LogSigmoid(), nn.Hardtanh(-2, 1),
    nn.Hardsigmoid(), nn.Hardswish(), nn.Hardshrink(0.3), nn.Softshrink(0.4), nn.Threshold(0.2, -1), torch.square,
    torch.exp, torch.atan, torch.special.expit, torch.special.ndtr, lambda t: t.clamp(-1, 2), lambda t: t.clamp(max=1),
    lambda t: t.clamp_min(0.5), lambda t: t**3, lambda t: 2**t, lambda t: 1 - t, lambda t: t.add(2, alpha=3),
    lambda t: t / 3, lambda t: t > 0.5, lambda t: F.relu(t.clone(), inplace=True), lambda t: F.prelu(t, SLOPE),
]  # fmt: skip
NONE = [nn.RReLU(), torch.log, torch.floor, lambda t: t.softmax(0), lambda t: t.div(2, rounding_mode="floor")]
SLOPE = torch.tensor([0.25], dtype=torch.float64)
PLACES = torch.linspace(-8, 8, 321, dtype=torch.float64)
FUNCTIONS = [*NAMED.values(), *OTHERS, *NONE]


class Each(nn.Module):
    def forward(self, t):
        return [function(t) for function in FUNCTIONS]


@pytest.fixture(scope="module")
def lasts():
    return dict(zip(FUNCTIONS, torch.export.export(Each(), (PLACES,)).graph.output_node().args[0], strict=True))


def test_the_values_are_those_of_pytorch(lasts):
    for function in [*NAMED.values(), *OTHERS]:
        node = lasts[function]
        slopes = {x: Leaf("slope", SLOPE, Fixed(), True, (False,)) for x in node.all_input_nodes[1:]}
        if isinstance(function, nn.Softsign | nn.Tanhshrink):  # these take several nodes, which the rules compose
            assert activation_at(node) is None
        else:
            found = activation_at(node, slopes)(PLACES.numpy())
            np.testing.assert_allclose(found, function(PLACES).double(), rtol=1e-12, atol=1e-13, err_msg=str(node))


def test_a_named_activation_keeps_its_name(lasts):
    for name, function in NAMED.items():
        found = activation_at(lasts[function])
        assert (found, found.name) == (sn.Activation(name), name)


def test_other_operations_are_no_activations(lasts):
    assert [activation_at(lasts[function]) for function in NONE] == [None] * len(NONE)
