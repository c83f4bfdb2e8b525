import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import spherenets as sn

POINTS = np.array([[1.0, 0.0, -2.0], [0.5, 1.0, 0.0]])
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def nn():
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    return torch.nn


def output(module):
    import torch

    return module(torch.tensor(POINTS, dtype=torch.float32)).detach().numpy()[:, 0]


def test_thousands_of_real_modules_have_our_law(nn):
    def module():
        return nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2, bias=False), nn.ReLU(), nn.Linear(2, 1))

    real, network = np.array([output(module()) for _ in range(4000)]), sn.DeepNetwork.from_torch(module())
    assert (network.widths, network.biases) == ((4, 2), ("uniform", "none", "uniform"))
    ours, gaussian = network.sample(POINTS, 50_000, rng=0), network.sample_limit(POINTS, 50_000, rng=0)
    for direction in ([1, 0], [1, -1]):
        assert stats.ks_2samp(real @ direction, ours @ direction).pvalue > 1e-3
        assert stats.ks_2samp(real @ direction, gaussian @ direction).pvalue < 1e-6


def test_every_activation_is_torchs_own(nn):
    import torch

    t = np.linspace(-7, 7, 57)
    for layer in (
        nn.ReLU6(), nn.LeakyReLU(1e-5), nn.ELU(0.5), nn.SELU(), nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Sigmoid(),
        nn.Softplus(2), nn.Tanh(), nn.Hardtanh(-2, 1), nn.Identity(),
    ):  # fmt: skip
        network = sn.DeepNetwork.from_torch(nn.Sequential(nn.Flatten(), nn.Linear(3, 4), layer, nn.Linear(4, 2)))
        np.testing.assert_allclose(network.activation(t), layer(torch.tensor(t)), atol=1e-12)


@pytest.mark.parametrize("init", ["he", "glorot", "lecun"])
def test_an_init_is_told_from_the_others(nn, init):
    module = nn.Sequential(nn.Linear(100, 200), nn.Tanh(), nn.Linear(200, 50))
    for layer in module[::2]:
        spread = layer.in_features**-0.5 / 0.87962566103423978  # as in JAX and Keras
        {
            "he": nn.init.kaiming_normal_,
            "glorot": nn.init.xavier_uniform_,
            "lecun": lambda w, s=spread: nn.init.trunc_normal_(w, std=s, a=-2 * s, b=2 * s),
        }[init](layer.weight)
        nn.init.zeros_(layer.bias)
    assert sn.DeepNetwork.from_torch(module, init).init == init
    for other in {"pytorch", "he", "glorot", "lecun"} - {init}:
        with pytest.warns(UserWarning, match="weights of Linear layer 1.*trained"):
            sn.DeepNetwork.from_torch(module, other)


def test_other_layers_are_refused_by_name(nn):
    first, last = nn.Linear(3, 3), nn.Linear(3, 1)
    for layers, cause in (
        ([first, nn.BatchNorm1d(3), last], "cannot read BatchNorm1d"),
        ([first, nn.Sequential(nn.ReLU(), nn.Dropout()), last], "cannot read Dropout"),
        ([first, nn.ReLU(), last, nn.Sigmoid()], "end with a Linear"),
        ([first, nn.ReLU(), nn.Linear(3, 3), nn.Tanh(), last], "relu; tanh"),
        ([first, nn.ReLU(), first], "twice"),
        ([first, nn.ReLU(), nn.Linear(5, 1)], "3 outputs, and the next 5"),
    ):
        with pytest.raises(ValueError, match=cause):
            sn.DeepNetwork.from_torch(nn.Sequential(*layers))


def test_torch_is_not_imported_otherwise():
    code = (
        "import sys, spherenets as sn; sn.sampled_wp, sn.width_needed, sn.FeatureNetwork; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
