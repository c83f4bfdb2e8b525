"""Each rule of the graph, against wide sampled modules, and against PyTorch's own values where a model is linear."""

from functools import partial

import numpy as np
import pytest

import spherenets as sn

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402
from torch.nn import functional as F  # noqa: E402

RNG = np.random.default_rng(0)
ROWS = RNG.standard_normal((3, 6)) + 0.7
IMAGES = RNG.standard_normal((3, 2, 5, 4)) + 0.5
TOKENS = np.array([[1, 2, 0, 0], [2, 2, 3, 0], [1, 4, 3, 1]])
WIDTH, MODULES = 96, 60


class Model(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def he(layer, bias=0.0):
    nn.init.kaiming_normal_(layer.weight)
    nn.init.constant_(layer.bias, bias)
    return layer


def normal(*shape):
    return nn.Parameter(torch.randn(shape))


def by_hand(k):
    def forward(m, x):
        x = torch.cat([F.normalize(x - x.mean(1, keepdim=True)), x[:, :2].square() / 3], 1)
        z = torch.addmm(0.5 * m.b, x, m.w.T, alpha=0.8)
        h = torch.einsum("bi,ji->bj", z * torch.sigmoid(1.7 * z), m.v.view(k, k)) / k**0.5
        h = (m.u @ (h + h.relu()).T).T * k**-0.5
        h = torch.bmm(F.softsign(2 * h)[:, None], m.t.expand(len(x), k, k))[:, 0] / k**0.5
        return (torch.where(h > 0, h, 0.3 * h) * m.a).sum(1) / k**0.5 + 2

    return Model(forward, w=normal(k, 8), b=normal(k), v=normal(k, 1, k), u=normal(k, k), t=normal(k, k), a=normal(k))


def branches(k):
    def forward(m, x):
        first = m.a(x)
        second = first - m.b(first.relu())
        both = torch.cat([(second + 0.5 * first).tanh() + m.c(x).relu() + m.d(x).sigmoid(), x, first], 1)
        return m.out(F.relu6(m.e(both)))

    a, b, c, d, e = (
        he(nn.Linear(6, k), 0.3),
        he(nn.Linear(k, k)),
        nn.Linear(6, k),
        nn.Linear(6, k),
        nn.Linear(2 * k + 6, k),
    )
    nn.init.orthogonal_(e.weight, 2)
    return Model(forward, a=a, b=b.requires_grad_(False), c=c, d=d, e=e, out=he(nn.Linear(k, 16)))


def gains(k):
    """Its weights are frozen, since they would swamp the gains and biases."""
    model = nn.Sequential(
        he(nn.Linear(6, k), 1), nn.LayerNorm(k), nn.PReLU(k, -0.4), nn.LayerNorm(k), he(nn.Linear(k, k), 0.5),
        nn.BatchNorm1d(k, eps=1), nn.ReLU(), nn.RMSNorm(k), he(nn.Linear(k, 16)),
    )  # fmt: skip
    nn.init.constant_(model[1].weight, 1.5)
    for layer in model[::4]:
        layer.weight.requires_grad_(False)
    return model.eval()


def gains_by_position(k):
    """Only its two gains and their biases are trained."""
    model = nn.Sequential(
        he(nn.Conv2d(2, k, (5, 3))), nn.LayerNorm([k, 1, 2]), nn.BatchNorm2d(k, eps=0.2), nn.GELU(),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), he(nn.Linear(k, 16)),
    )  # fmt: skip
    nn.init.constant_(model[1].weight, 2)
    nn.init.constant_(model[1].bias, 0.8)
    model[::6].requires_grad_(False)
    return model.eval()


def convolutions(k):
    def forward(m, x):
        h = m.a(x).tanh()
        h = m.norm(m.b(h))
        h = F.avg_pool2d(h + m.c(h.relu()), 2, 1, 1, count_include_pad=False).relu()
        return m.out(torch.cat([F.adaptive_avg_pool2d(h, 1).flatten(1), h[:, :, 0].sum(2) / 3], 1))

    return Model(
        forward, a=he(nn.Conv2d(2, k, 3, padding=1, padding_mode="reflect")), norm=nn.GroupNorm(1, k),
        b=he(nn.Conv2d(k, k, 2, stride=(2, 1), dilation=(1, 2), padding=1)), out=he(nn.Linear(2 * k, 16)),
        c=he(nn.Conv2d(k, k, (1, 3), padding="same", padding_mode="replicate")),
    )  # fmt: skip


def sequences(k):
    def forward(m, x):
        h = m.norm(m.tokens(x) + m.places(torch.arange(4)) + 0.5 * m.table[:, :4])
        h = torch.cat([m.conv(h.mT), m.other(h[:, -1:]).mT], 2) * torch.tensor([1, 0.5, 2, 1.5])
        return m.out(m.last(F.gelu(h).mT).mean(1).relu())

    return Model(
        forward, tokens=nn.Embedding(5, k, padding_idx=0), places=nn.Embedding(9, k), table=normal(1, 6, k),
        norm=nn.LayerNorm(k), conv=he(nn.Conv1d(k, k, 2)), other=he(nn.Linear(k, k)), last=he(nn.Linear(k, k)),
        out=he(nn.Linear(k, 16)),
    )  # fmt: skip


def tables(k):
    """Only its embeddings are trained. The padding row is drawn again, and so is not zero."""
    tokens = nn.Embedding(5, k, padding_idx=0)
    nn.init.normal_(tokens.weight)
    out = he(nn.Linear(k, 16)).requires_grad_(False)
    return Model(lambda m, x: m.out((m.tokens(x) + m.places).sin().sum(1)), tokens=tokens, places=normal(4, k), out=out)


def dropouts(k):
    return nn.Sequential(
        he(nn.Conv2d(2, k, 3)), nn.Dropout(0.4), nn.Softplus(), nn.Dropout2d(0.3), nn.AvgPool2d((3, 1)), nn.Flatten(),
        he(nn.Linear(2 * k, k)), nn.ReLU(), nn.Dropout(0.5), nn.Dropout(0.9).eval(), he(nn.Linear(k, 16)),
    )  # fmt: skip


def sampled(build, points, mean):
    """Both kernels of each of many modules: from the outputs, and from the gradients of a few of their mixtures."""
    inputs, found = torch.tensor(points) if points.dtype == int else torch.tensor(points).float(), []
    with torch.random.fork_rng():
        torch.manual_seed(0)
        for _ in range(MODULES):
            module = build(WIDTH)
            trained = [x for x in module.parameters() if x.requires_grad]
            outputs = module(inputs).reshape(len(points), -1) - mean
            gradients = partial(torch.autograd.grad, inputs=trained, retain_graph=True)
            rows = torch.stack([torch.cat([x.ravel() for x in gradients(row.sum())]) for row in outputs])
            found.append([(x @ x.T).detach().numpy() / outputs.shape[1] for x in (outputs, rows)])
    return np.swapaxes(found, 0, 1)


MODELS = {
    by_hand: ROWS,
    branches: ROWS,
    gains: ROWS,
    gains_by_position: IMAGES,
    convolutions: IMAGES,
    sequences: TOKENS,
    tables: TOKENS,
    dropouts: IMAGES,
}


@pytest.mark.parametrize("build", MODELS)
def test_wide_modules_have_both_kernels(build):
    network, points = sn.TorchNetwork(build, WIDTH), MODELS[build]
    limits = network.kernel(points), network.tangent_kernel(points)
    for limit, draws in zip(limits, sampled(build, points, network._model.recipe(points).mean), strict=True):
        errors = draws.std(axis=0) / MODULES**0.5
        assert np.all(np.abs(draws.mean(axis=0) - limit) < 4 * errors)
    across = network.kernel(points[:1], points)[0]
    np.testing.assert_allclose(across[1:], limits[0][0, 1:], rtol=1e-12)
    assert (across[0] < 0.8 * limits[0][0, 0]) if build is dropouts else across[0] == pytest.approx(limits[0][0, 0])


LINEAR = [
    nn.AvgPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d((2, 3), 2, 1, ceil_mode=True, count_include_pad=False),
    nn.AvgPool2d(2, divisor_override=3), nn.AdaptiveAvgPool2d((3, None)), lambda x: F.avg_pool1d(x.flatten(2), 3),
    lambda x: F.adaptive_avg_pool1d(x.flatten(2), 7), lambda x: x.mean((2, -1), keepdim=True), lambda x: x + x,
    lambda x: x.permute(0, 3, 1, 2)[:, 1::2].sum(3), lambda x: x - x.roll(1, 2).flip(3), nn.Upsample(scale_factor=2),
    lambda x: x - x.mean(2, keepdim=True), lambda x: torch.stack(x.chunk(2, 3)).mean(0), lambda x: x[..., [3, 0, 0]],
    nn.Sequential(nn.ZeroPad2d(2), nn.AvgPool2d(2)),
]  # fmt: skip


@pytest.mark.parametrize("index", [slice(0, 8), slice(8, None)])
def test_a_linear_map_of_the_positions_acts_on_the_kernel_as_on_the_input(index):
    def features(x):
        return torch.cat([function(x).flatten(1) for function in LINEAR[index]], 1)

    expected = features(torch.tensor(IMAGES)).numpy()

    def build(k):
        def forward(m, x):
            return features(F.conv2d(x, m.w)) @ m.a

        return Model(forward, w=normal(k, 2, 1, 1), a=normal(k * expected.shape[1] // 2))

    np.testing.assert_allclose(sn.TorchNetwork(build, 3).kernel(IMAGES), 3 * expected @ expected.T, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_every_padding_sees_the_positions_that_pytorch_gives_it():
    modes = "zeros", "circular", "reflect", "replicate"
    options = [
        *({"padding": (2, 1), "padding_mode": mode, "stride": 2} for mode in modes),
        {"padding": "same", "dilation": (3, 1)}, {"padding": "valid", "dilation": (2, 1)}, {"padding": 3},
    ]  # fmt: skip

    def layers(inputs, outputs):
        return nn.ModuleList(nn.Conv2d(inputs, outputs, (2, 3), bias=False, **own) for own in options)

    def build(k):
        def forward(m, x):
            h = F.conv2d(x, m.w)
            return torch.cat([layer(h).mean((2, 3)) for layer in m.layers], 1) @ m.a

        return Model(forward, w=normal(k, 2, 1, 1), layers=layers(k, k), a=normal(k * len(options)))

    seen = []
    for layer in layers(1, 6).double().requires_grad_(False):  # output channel t shows what tap t sees
        layer.weight.copy_(torch.eye(6).view(6, 1, 2, 3))
        seen.append(layer(torch.tensor(IMAGES).view(6, 1, 5, 4)).mean((2, 3)).view(3, -1).numpy())
    expected = np.hstack(seen) @ np.hstack(seen).T * 2 / (3 * 6)
    np.testing.assert_allclose(sn.TorchNetwork(build, 2).kernel(IMAGES), expected, rtol=1e-12)


def test_a_perceptron_has_the_kernels_and_variances_of_its_deep_network():
    network = sn.TorchNetwork(lambda k: nn.Sequential(nn.Linear(6, k), nn.SiLU(), nn.Linear(k, 2), nn.Softmax(1)), 7)
    deep, others = sn.DeepNetwork("silu", [7], init="pytorch"), RNG.standard_normal((300, 6))
    np.testing.assert_allclose(network.kernel(ROWS, others), deep.kernel(ROWS, others), rtol=1e-12)
    np.testing.assert_allclose(network.tangent_kernel(others), deep.tangent_kernel(others), rtol=1e-10)
    ((activation, variances),) = network._model.recipe(ROWS).activations(ROWS)
    assert activation == sn.Activation("silu")
    np.testing.assert_allclose(variances[:, 0], np.diag(deep.stack(6).kernels(ROWS)[0]), rtol=1e-12)


def test_a_token_outside_the_table_is_refused():
    with pytest.raises(ValueError, match="the token 7, and the embedding has those from 0 to 4"):
        sn.TorchNetwork(tables, 4).kernel(TOKENS, TOKENS + 6)


def dense(function, narrow=False, **parts):
    """out(function(z)), where z is a first layer with positions, of shape (rows, channels, 6)."""

    def build(k):
        made = {name: part(k) for name, part in parts.items()}
        return Model(
            lambda m, x: m.out(function(m, m.first(x[:, None])).mean(2)), first=nn.Conv1d(1, 3 if narrow else k, 1),
            out=nn.Linear(3 if narrow else k, 1), spare=normal(k), **made,
        )  # fmt: skip

    return build


def ending(function):
    return lambda k: Model(
        lambda m, x: function(m.out(m.first(x).relu()), x), first=nn.Linear(6, k), out=nn.Linear(k, 2)
    )


def square(k, fill=nn.init.normal_):
    fill((layer := nn.Conv1d(k, k, 1)).weight)
    return layer


def attention(m, z):
    return F.scaled_dot_product_attention(*[z.mT] * 3).mT


REFUSED = {
    r"max_pool1d in layer pool \(MaxPool1d\) has no rule: the largest": dense(
        lambda m, z: m.pool(z), pool=lambda k: nn.MaxPool1d(2)
    ),
    "batch_norm in layer norm .* is in training mode": dense(lambda m, z: m.norm(z), norm=nn.BatchNorm1d),
    "scaled_dot_product_attention has no rule: the weights of attention": dense(attention),
    "matmul multiplies two tensors that both depend on the input": dense(lambda m, z: z @ (z.mT @ z)),
    "gru in layer cell .* a recurrent layer": dense(lambda m, z: m.cell(z.mT)[0].mT, cell=lambda k: nn.GRU(k, k)),
    "uses again.weight a second time, and tied": dense(lambda m, z: m.again(m.again(z).relu()), again=square),
    "relu is an activation of something that is not Gaussian: it is a sum": dense(
        lambda m, z: (z.tanh() + m.own(z)).relu(), own=square
    ),
    "reads a hidden layer that does not grow": dense(lambda m, z: z.relu(), narrow=True),
    "normalises over an axis that does not grow": dense(lambda m, z: F.layer_norm(z, [6])),
    "adds branches that depend on each other": dense(lambda m, z: z.relu() + z.flip(2)),
    "combines different tensors": dense(lambda m, z: z * m.own(z), own=square),
    "mean mixes the rows": dense(lambda m, z: z - z.mean(0)),
    "adds up different channels": dense(lambda m, z: z - z.mean(1, keepdim=True)),
    "shares its weights between channels": dense(lambda m, z: m.mixer(z), mixer=lambda k: nn.Linear(6, 6)),
    "has weights of mean 0.5": dense(lambda m, z: m.own(z), own=partial(square, fill=nn.init.uniform_)),
    "own.weight, whose law is not known": dense(
        lambda m, z: m.own(z), own=partial(square, fill=lambda w: w.data.exponential_())
    ),
    "one group of channels": dense(lambda m, z: m.own(z), own=lambda k: nn.Conv1d(k, k, 3, groups=k)),
    "no rule for the random numbers of spare": dense(lambda m, z: (z * m.spare[:, None]).relu()),
    "rrelu.* draws random numbers": dense(lambda m, z: F.rrelu(z, training=True)),
    "drops inputs": lambda k: nn.Sequential(nn.Dropout(), nn.Linear(6, k), nn.Linear(k, 1)),
    "batch_norm in layer 0 .* mixes the rows": lambda k: nn.Sequential(
        nn.BatchNorm1d(6), nn.Linear(6, k), nn.Linear(k, 1)
    ),
    "the output is not Gaussian: it comes from sigmoid": ending(lambda y, x: y.sigmoid()),
    "not alike and independent: one is repeated": ending(lambda y, x: y[:, [0, 0]]),
    "the model mixes the rows": ending(lambda y, x: y.flip(0)),
    "takes the input itself together with random": ending(lambda y, x: y + x[:, :2]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_where_no_rule_is_right_the_cause_is_named(cause):
    with pytest.raises(ValueError, match=cause):
        sn.TorchNetwork(REFUSED[cause], 4).kernel(ROWS)


@pytest.mark.parametrize(
    ("cause", "build"),
    [
        ("takes own.weight, which is trained", dense(lambda m, z: m.own(z), own=lambda k: nn.PReLU())),
        (
            "a trained gain reaches it through a sum",
            dense(lambda m, z: (m.norm(z) + m.own(z)).relu(), norm=partial(nn.GroupNorm, 1), own=square),
        ),
        ("a jump at t = 0", dense(lambda m, z: z.sign())),
        ("cuts off a gradient", dense(lambda m, z: z.detach().relu())),
    ],
)
def test_some_models_have_a_kernel_but_no_tangent_kernel(cause, build):
    network = sn.TorchNetwork(build, 4)
    assert np.linalg.eigvalsh(network.kernel(ROWS))[0] > 0
    with pytest.raises(ValueError, match=cause):
        network.tangent_kernel(ROWS)
