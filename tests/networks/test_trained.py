"""Training against PyTorch's own loop, and the trained limit against its recursion."""

import copy
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spherenets as sn
from spherenets.networks.trained.dense import DenseLearner
from spherenets.networks.trained.linearised import under_fixed_kernels

torch = pytest.importorskip("torch")
nn = torch.nn

RNG = np.random.default_rng(0)
X, Z, Y = RNG.normal(size=(7, 2)), RNG.normal(size=(3, 2)), RNG.normal(size=(7, 2))
STOPS = [0, 1, 2, 7]


def by_sgd(forward, parameters, x, y, rate, points):
    optimiser, found = torch.optim.SGD(parameters, rate), []
    for _ in range(STOPS[-1] + 1):
        found.append(forward(points).detach().numpy())
        optimiser.zero_grad()
        nn.MSELoss()(forward(x), y).backward()
        optimiser.step()
    return np.array(found)[STOPS]


def kernel_by_autograd(forward, parameters, rows, fitted):
    gradients = [
        torch.stack([torch.cat([g.ravel() for g in torch.autograd.grad(v, parameters, None, True)]) for v in column])
        for column in forward(rows).T
    ]
    return np.mean([(own @ own[:fitted].T).numpy() for own in gradients], axis=0)


def learner_of(trained, points):
    return trained.learner(trained.linearisation(points).task, STOPS)


@pytest.mark.parametrize(
    ("name", "sigma", "parametrisation", "rows", "bias_var"),
    [
        ("relu", torch.relu, "standard", 7, 0.1),
        ("relu", torch.relu, "ntk", 4, 0),
        ("tanh", torch.tanh, "ntk", 7, 0.3),
        ("gelu", nn.GELU(), "standard", 4, 0),
        ("leaky_relu", nn.LeakyReLU(), "standard", 4, 0.1),
    ],
)
def test_layers_take_the_steps_of_sgd(name, sigma, parametrisation, rows, bias_var):
    network = sn.DeepNetwork(name, [5, 6], 1.5, bias_var, outputs=2, parametrisation=parametrisation)
    learner = learner_of(trained := sn.Trained(network, X[:rows], Y[:rows], 0.05, 7), Z)
    drawn = learner.drawn(2, np.random.default_rng(1))
    is_ntk, scales, parameters = parametrisation == "ntk", [], []
    for weights, biases in drawn:
        scales.append((math.sqrt(1.5 / weights.shape[1]), math.sqrt(bias_var)) if is_ntk else (1, 1))
        own = weights[1] / scales[-1][0], biases[1] / (scales[-1][1] or 1)
        parameters.append([torch.tensor(own[0], requires_grad=True), torch.tensor(own[1], requires_grad=bias_var > 0)])

    def forward(values):
        for index, ((weights, biases), (a, b)) in enumerate(zip(parameters, scales, strict=True)):
            values = (sigma(values) if index else values) @ (a * weights) + b * biases
        return values

    moving, everywhere = [p for pair in parameters for p in pair if p.requires_grad], torch.tensor(learner.task.rows)
    stops = list(learner.descend(drawn, STOPS))
    expected = by_sgd(forward, moving, everywhere[:rows], torch.tensor(trained.y), 0.05, everywhere)
    assert np.array([stop.values[1] for stop in stops]) == pytest.approx(expected, abs=1e-12)
    assert np.abs(expected[-1] - expected[0]).max() > 0.05
    further = list(learner.descend(learner.drawn(2, np.random.default_rng(1)), [STOPS[-1] + 1]))
    assert further[0].kernels(2)[1] == pytest.approx(kernel_by_autograd(forward, moving, everywhere, rows), abs=1e-11)


def convolutional(width):
    layers = (
        nn.Unflatten(1, (1, 2)),
        nn.Conv1d(1, width, 3, padding=1),
        nn.Tanh(),
        nn.Flatten(),
        nn.Linear(2 * width, 2),
    )
    layers[1].bias.requires_grad_(False)
    return nn.Sequential(*layers).double()


class Scaled(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.last = nn.Linear(2, width), nn.Linear(width, 2)
        nn.init.normal_(self.last.weight, std=0.5), nn.init.zeros_(self.last.bias)

    def forward(self, x):
        return 0.7 * self.last(0.4 * torch.relu(self.first(2 * x)))


CONVOLUTIONAL, SCALED = sn.TorchNetwork(convolutional, 4), sn.TorchNetwork(Scaled, 6)


@pytest.mark.parametrize("count", [1, 3])
def test_modules_take_the_steps_of_sgd(count):
    learner = learner_of(sn.Trained(CONVOLUTIONAL, torch.tensor(X), torch.tensor(Y), 0.2, 7), Z)
    modules, rows = learner.drawn(count, np.random.default_rng(2)), torch.tensor(np.vstack([X, Z]))
    module = copy.deepcopy(modules[-1])
    moving = [parameter for parameter in module.parameters() if parameter.requires_grad]
    stops = learner.descend(modules, STOPS)
    first = next(stops)
    assert first.kernels(count)[-1] == pytest.approx(kernel_by_autograd(module, moving, rows, 7), abs=1e-12)
    found = np.array([stop.values[-1] for stop in (first, *stops)])
    assert found == pytest.approx(by_sgd(module, moving, rows[:7], torch.tensor(Y), 0.2, rows), abs=1e-12)
    assert learner.batch > 1


def test_a_plain_model_trains_as_its_layers():
    learner, module = learner_of(sn.Trained(SCALED, X, Y, 0.2, 7), Z), Scaled(6).double()
    assert isinstance(learner, DenseLearner)
    parameters = [
        (a * layer.weight.detach().numpy().T[None], b * layer.bias.detach().numpy()[None, None])
        for layer, a, b in ((module.first, 1, 1), (module.last, 0.28, 0.7))
    ]
    found, rows = [stop.values[0] for stop in learner.descend(parameters, STOPS)], torch.tensor(np.vstack([X, Z]))
    assert found == pytest.approx(by_sgd(module, module.parameters(), rows[:7], torch.tensor(Y), 0.2, rows), abs=1e-5)


@pytest.mark.parametrize("network", [CONVOLUTIONAL, SCALED])
def test_the_readout_alone_takes_the_steps_of_sgd(network):
    learner, module = learner_of(sn.Trained(network, X, Y, 0.3, 7, "last"), Z), network.build(network.width).double()
    last, rows, seen = list(module.children())[-1], torch.tensor(np.vstack([X, Z])), []
    last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach().numpy()))
    start = module(rows).detach().numpy()
    expected = by_sgd(module, last.parameters(), rows[:7], torch.tensor(Y), 0.3, rows)
    layer = learner.readout.layer
    factor = layer.factor(seen[0].T)
    across = learner.readout.tangent(factor.T @ factor[:, :7])
    found = [stop.values[0] for stop in under_fixed_kernels(start[None], across[None], learner.task, STOPS)]
    assert found == pytest.approx(expected, abs=1e-7)


def by_recursion(kernel, tangent, y, rate, steps):
    """The training rows come first."""
    count, linear, mean = len(y), np.eye(len(kernel)), np.zeros((len(kernel), y.shape[1]))
    for _ in range(steps):
        pull = 2 * rate / y.size * tangent[:, :count]
        linear, mean = linear - pull @ linear[:count], mean - pull @ (mean[:count] - y)
    return mean[count:], (linear @ kernel @ linear.T)[count:, count:]


@given(st.lists(st.integers(0, 6), min_size=1, max_size=9), st.integers(0, 300), st.floats(0.01, 0.99), st.booleans())
def test_the_limit_is_its_recursion(picks, steps, share, linear):
    network = sn.DeepNetwork("t" if linear else "relu", [8, 8], outputs=2)
    x, y, points = X[picks], np.resize(Y[::-1], (len(picks), 2)), np.vstack([Z, X[:2]])
    rate, rows = share * sn.Trained(network, x, y, 1e-9, 1).largest_stable_rate, np.vstack([x, points])
    mean, covariance = by_recursion(network.kernel(rows), network.tangent_kernel(rows), y, rate, steps)
    found = sn.Trained(network, x, y, rate, steps).limit(points)
    assert found.mean == pytest.approx(mean, abs=1e-9)
    assert found.covariance == pytest.approx(covariance, abs=1e-9)


@pytest.mark.parametrize("steps", [math.inf, 10**14])
def test_a_linear_network_converges_to_least_squares(steps):
    x, y = np.vstack([X, X[:2]]), np.append(Y[:, 0], [3.0, -1.0])
    found = sn.Trained(sn.DeepNetwork("t", [8], parametrisation="ntk"), x, y, 0.05, steps).limit(Z)
    assert found.mean == pytest.approx(np.c_[Z, np.ones(3)] @ np.linalg.lstsq(np.c_[x, np.ones(9)], y)[0], abs=1e-12)
    assert np.abs(found.covariance).max() < 1e-13


def test_a_converged_readout_is_the_gaussian_process():
    network = sn.DeepNetwork("relu", [8], parametrisation="ntk")
    found, across = sn.Trained(network, X, Y[:, 0], 0.1, math.inf, "last").limit(Z), network.kernel(Z, X)
    gain = across @ np.linalg.inv(network.kernel(X))
    assert found.mean == pytest.approx(gain @ Y[:, 0], abs=1e-9)
    assert found.covariance == pytest.approx(network.kernel(Z) - gain @ across.T, abs=1e-9)


@pytest.mark.parametrize("layers", ["all", "last"])
@pytest.mark.parametrize("options", [{"weights": "sphere", "parametrisation": "standard"}, {"bias_var": 0.5}])
def test_wide_networks_have_the_moments_of_their_limit(options, layers):
    x, points = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (X, Z))
    network = sn.Network("relu", 2, 300, **options)
    rate = 0.2 * sn.Trained(network, x, Y[:, 0], 1e-9, 1, layers).largest_stable_rate
    trained = sn.Trained(network, x, Y[:, 0] + 1, rate, 5, layers)
    mean, covariance = trained.limit(points)
    for draws in (trained.sample(points, 800, rng=0), trained.sample_limit(points, 800, rng=0)):
        assert np.all(np.abs(draws.mean(axis=0) - mean) < 4 * np.sqrt(np.diag(covariance) / 800))
        assert draws.var(axis=0) == pytest.approx(np.diag(covariance), rel=4 * math.sqrt(2 / 800))


def test_the_largest_stable_rate_is_the_edge():
    network, rows = sn.DeepNetwork("relu", [16], outputs=2), np.vstack([X, Z])
    with pytest.raises(ValueError, match="the largest stable one is") as refusal:
        sn.Trained(network, X, Y, 1.0, 5)
    named = float(str(refusal.value).split()[-1])
    sizes = [
        np.abs(by_recursion(network.kernel(rows), network.tangent_kernel(rows), Y, rate, 3000)[0]).max()
        for rate in (named, 1.02 * named)
    ]
    assert sizes[0] < 100 < 1e10 < sizes[1]
    trained = sn.Trained(network, X, Y, named / 2, 5)
    with pytest.raises(ValueError, match="at width 64"):
        trained.at_width(64)
    wider = sn.Trained(network, X, Y, named / 2, 5, scale_rate=True).at_width(64)
    assert wider.learning_rate / wider.largest_stable_rate == pytest.approx(0.5, rel=0.01)
    assert pickle.loads(pickle.dumps(trained)).limit(Z).mean == pytest.approx(trained.limit(Z).mean)


def model(middle=nn.Identity, end=nn.Identity):
    return sn.TorchNetwork(lambda k: nn.Sequential(nn.Linear(2, k), nn.ReLU(), middle(), nn.Linear(k, 2), end()), 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": Y[:, 0]}, r"y must have shape \(7, 2\)"),
        ({"y": Y.T}, r"y must have shape \(7, 2\)"),
        ({"y": Y * np.nan}, "y holds NaN"),
        ({"x": X * np.nan}, "x holds NaN"),
        ({"x": X[0]}, "x must have shape"),
        ({"learning_rate": 0}, "above 0"),
        ({"steps": 1.5}, "whole number"),
        ({"steps": [1, 2]}, "list of steps"),
        ({"layers": "first"}, "unknown layers"),
        ({"network": "relu"}, "Trained takes a Network"),
        ({"network": lambda: sn.DeepNetwork("sign", [4], outputs=2)}, "no tangent kernel"),
        ({"network": lambda: model(middle=nn.Dropout)}, "dropout in training mode"),
        ({"network": lambda: model(end=lambda: nn.Softmax(1))}, "softmax"),
        ({"network": lambda: model(middle=lambda: nn.MaxPool1d(3, 1, 1))}, "no trained limit"),
        (
            {"x": np.linspace(0, 1, 40)[:, None], "y": np.zeros((40, 2)), "steps": math.inf}
            | {"network": lambda: sn.DeepNetwork("erf", [4], outputs=2)},
            "too near its rounding",
        ),
    ],
)
def test_bad_input(change, message):
    given = {"network": sn.DeepNetwork("relu", [4], outputs=2), "x": X, "y": Y, "learning_rate": 0.01, "steps": 3}
    with pytest.raises(ValueError, match=message):
        sn.Trained(**given | {name: value() if callable(value) else value for name, value in change.items()})


@pytest.mark.parametrize("ask", [sn.w2, sn.linearisation_gap, lambda trained, points: trained.sample(points)])
def test_what_cannot_be_trained_is_refused_at_once(ask):
    network = sn.DeepNetwork("relu", [4], outputs=2)
    for steps, points, message in (
        (10**8, Z, "operations, past the limit"),
        (math.inf, Z, "for ever"),
        (3, Z.T, "in points"),
    ):
        with pytest.raises(ValueError, match=message):
            ask(sn.Trained(network, X, Y, 0.01, steps), points)
