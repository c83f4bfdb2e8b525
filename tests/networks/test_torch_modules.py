import copy
import pickle
import re
import subprocess
import sys
from itertools import pairwise, product

import numpy as np
import pytest
from scipy import stats

import spherenets as sn
from spherenets.networks.sequential import parameters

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
        nn.Softplus(2), nn.Tanh(), nn.Hardtanh(-2, 1), nn.Identity(), nn.Softplus(threshold=1), nn.Mish(),
        nn.LeakyReLU(np.float64(0.2)), nn.ReLU(inplace=True),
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
    assert "do not fit" not in sn.DeepNetwork.from_torch(module, init).notes[0]
    with pytest.raises(ValueError, match=rf"do not fit init='pytorch'.*They fit init='{init}'\."):
        sn.DeepNetwork.from_torch(module)
    for other in {"he", "glorot", "lecun"} - {init}:
        assert "do not fit that law: the weights of Linear layer 1" in sn.DeepNetwork.from_torch(module, other).notes[0]


def stack(nn, *sizes, activation=None, **options):
    pairs = [(nn.Linear(a, b, **options), activation or nn.ReLU()) for a, b in pairwise(sizes)]
    return nn.Sequential(*[layer for pair in pairs for layer in pair][:-1])


CHANGES = {
    "scaled": lambda m: m[2].register_forward_hook(lambda _, x, y: 2 * y),
    "shifted a little": lambda m: m.register_forward_hook(lambda _, x, y: y + 1e-12),
    "activation": lambda m: m[1].register_forward_hook(lambda _, x, y: y + x[0]),
    "inputs": lambda m: m[0].register_forward_pre_hook(lambda _, x: x[0] / 255),
    "clamped far out": lambda m: m[0].register_forward_hook(lambda _, x, y: y.clamp(max=1e9)),
    "behind autograd": lambda m: m[0].register_forward_hook(lambda _, x, y: (y.data.mul_(2), None)[1]),
    "weights in a hook": lambda m: m[2].register_forward_pre_hook(lambda own, x: (own.weight.data.mul_(2), None)[1]),
    "a pair": lambda m: m.register_forward_hook(lambda _, x, y: (y, y)),
    "failing": lambda m: m.register_forward_hook(lambda _, x, y: 1 / 0),
    "forward": lambda m: setattr(m, "forward", lambda x: m[2](m[0](x))),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_any_change_of_the_function_is_refused(nn, change):
    change(module := stack(nn, 3, 8, 1))
    with pytest.raises(ValueError, match="forward pass"):
        sn.DeepNetwork.from_torch(module, "pytorch")


def test_a_module_that_is_only_watched_is_accepted_and_left_alone(nn):
    import torch

    module, seen = stack(nn, 3, 8, 1), []
    module[1].register_forward_hook(lambda _, x, y: seen.append(y.mean().item()))
    module[0].register_full_backward_hook(lambda *gradients: None)
    before, state = output(module.requires_grad_(False)), torch.get_rng_state()
    with torch.inference_mode():
        assert sn.DeepNetwork.from_torch(module) == sn.DeepNetwork("relu", [8], init="pytorch", input_dim=3)
    assert (output(module) == before).all() and (torch.get_rng_state() == state).all()


def tie(module, weights):
    module[4].weight.data = weights


DESIGNS = [
    (lambda nn, m: nn.utils.spectral_norm(m[2]), "computed from others"),
    (lambda nn, m: nn.utils.parametrizations.weight_norm(m[2]), "computed from others"),
    (lambda nn, m: tie(m, m[2].weight.data), "twice, in Linear layers 2 and 3|a copy"),
    (lambda nn, m: tie(m, m[2].weight.data.t()), "twice|a copy"),
    (lambda nn, m: tie(m, -m[2].weight.data.t()), "layer 3 are a copy of the weights of Linear layer 2"),
    (lambda nn, m: m.add_module("4", copy.deepcopy(m[2])), "a copy"),
    (lambda nn, m: nn.init.orthogonal_(m[2].weight, 0.5), "orthogonal"),
    (lambda nn, m: nn.init.orthogonal_(m[2].weight, 2**0.5), "orthogonal"),
    (lambda nn, m: nn.init.zeros_(m[6].bias), "layer 4 are zero"),
    (lambda nn, m: nn.init.constant_(m[2].bias, 0.013), "are all 0.01"),
]


@pytest.mark.parametrize(("design", "cause"), DESIGNS)
@pytest.mark.parametrize(("width", "dtype"), [(6, "float32"), (64, "float32"), (6, "bfloat16"), (64, "float64")])
def test_parameters_that_were_never_independent_draws_are_refused(nn, design, cause, width, dtype):
    import torch

    design(nn, module := stack(nn, 3, width, width, width, 1))
    module.to(getattr(torch, dtype))  # which unties what shared memory, and leaves copies
    for init in (None, "pytorch"):
        with pytest.raises(ValueError, match=cause):
            sn.DeepNetwork.from_torch(module, init)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda w, other: w.mul_(0.97), "not uniform"),
        (lambda w, other: w.abs_(), "not uniform|correlated"),
        (lambda w, other: w[0, 0].fill_(np.nan), "not uniform"),
        (lambda w, other: w[0, :4].zero_(), "4 of the weights.* exactly zero"),
        (lambda w, other: w[1].copy_(-w[0]), "repeat"),
        (lambda w, other: w.copy_(w.triu() + w.triu(1).T), "repeat"),
        (lambda w, other: w.copy_(other.flip(0)), "of the module's parameters repeat"),
        (lambda w, other: w.copy_(other * (1 - 1e-4)), "layer 2 and the weights of Linear layer 3 are correlated"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(nn, edit, cause):
    module = stack(nn, 3, 32, 32, 32, 1)
    edit(module[4].weight.data, module[2].weight.data)
    with pytest.raises(ValueError, match=f"({cause}).*fit no init"):
        sn.DeepNetwork.from_torch(module)


@pytest.mark.parametrize(
    ("weights", "bias", "advice"),
    [
        (None, "zeros_", {"init": "pytorch", "biases": ["uniform", "none"]}),
        ("kaiming_normal_", None, {"weights": "gaussian", "weight_var": 2.0}),
        ("kaiming_uniform_", None, {"weights": "uniform", "weight_var": 2.0}),
    ],
)
def test_the_law_that_a_refusal_names_is_the_modules(nn, weights, bias, advice):
    def module():
        found = stack(nn, 3, 200, 1)
        for layer in found[::2] if weights else ():
            getattr(nn.init, weights)(layer.weight)
        if bias:
            getattr(nn.init, bias)(found[2].bias)
        return found

    with pytest.raises(ValueError, match=re.escape(", ".join(f"{key}={value!r}" for key, value in advice.items()))):
        sn.DeepNetwork.from_torch(module())
    network, squares = sn.DeepNetwork.from_torch(module(), **advice), np.square([output(module()) for _ in range(800)])
    assert "do not fit" not in network.notes[0]
    assert (np.abs(squares.mean(0) - np.diag(network.kernel(POINTS))) < 4 * stats.sem(squares)).all()


def test_a_round_constant_is_no_draw(nn):
    nn.init.constant_((module := stack(nn, 3, 8, 1))[2].bias, 0.1)
    with pytest.raises(ValueError, match=r"are all 0\.1"):
        sn.DeepNetwork.from_torch(module)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_fresh_modules_are_accepted(nn, dtype):
    import torch

    for sizes in [(1, 1, 1), (2, 2, 2, 2), (1, 300, 1), (3, 1, 1, 1, 5), (200, 300, 10), (4,) * 12]:
        module = stack(nn, *sizes, dtype=getattr(torch, dtype))
        assert sn.DeepNetwork.from_torch(module).widths == sn.DeepNetwork.from_torch(module.double()).widths


def test_the_chance_of_a_false_refusal_is_overstated(nn, monkeypatch):
    import torch

    monkeypatch.setattr(parameters, "FALSE_ALARM", 0.1)
    refused = 0
    for dtype, width in list(product((torch.float32, torch.bfloat16), (1, 2, 3, 20))) * 25:
        blocks = parameters.blocks_of(stack(nn, width, width, width, dtype=dtype)[::2])
        layers = sn.DeepNetwork("t", [width], outputs=width, init="pytorch").stack(width).layers
        refused += any(
            [*parameters.misfits_of_law(blocks, layers), *parameters.misfits_of_independence(blocks, layers)]
        )
    assert refused <= 200 * 0.1


def test_a_trained_or_empty_module_needs_an_init(nn):
    import torch

    module = stack(nn, 3, 32, 1)
    optimiser = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(30):
        optimiser.zero_grad()
        (module(torch.tensor(POINTS).float()) - 3).square().sum().backward()
        optimiser.step()
    for other, cause in ((module, "If the module was trained"), (stack(nn, 3, 32, 1, device="meta"), "meta device")):
        with pytest.raises(ValueError, match=cause):
            sn.DeepNetwork.from_torch(other)
        assert sn.DeepNetwork.from_torch(other, "pytorch") == sn.DeepNetwork.from_torch(stack(nn, 3, 32, 1))


def test_every_result_says_that_it_describes_the_initial_law(nn):
    module = stack(nn, 3, 4, 1)
    for layer in module[::2]:
        nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(layer.bias)
    network = pickle.loads(pickle.dumps(sn.DeepNetwork.from_torch(module, "he")))
    for result in (
        sn.w2(network, POINTS, effort=0), sn.tv(network, POINTS, effort=0), sn.sampled_wp(network, POINTS, samples=9),
        sn.deep_rates(network, POINTS, [4, 8], effort=0), sn.width_needed(network, POINTS, error=0.5, effort=0),
    ):  # fmt: skip
        assert "initial law, init='he', and not its own parameters" in str(result)


def test_other_layers_are_refused_by_name(nn):
    first, last = nn.Linear(3, 3), nn.Linear(3, 1)
    for layers, cause in (
        ([first, nn.BatchNorm1d(3), last], "cannot read BatchNorm1d"),
        ([first, nn.Sequential(nn.ReLU(), nn.Dropout()), last], "cannot read Dropout"),
        ([first, nn.Dropout().eval(), last], "cannot read Dropout"),
        ([first, nn.PReLU(), last], "cannot read PReLU"),
        ([first, nn.Softmax(-1), last], "cannot read Softmax, which must act element by element"),
        ([nn.LazyLinear(3), nn.ReLU(), last], "lazy"),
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
