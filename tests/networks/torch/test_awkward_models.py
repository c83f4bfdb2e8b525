"""Models whose laws, last layer or tails are easy to misread."""

import numpy as np
import pytest

import spherenets as sn
from spherenets.distances.method import Problem
from spherenets.distances.mixture.unseen import is_rigid
from spherenets.distances.points.last_layer import mixture_at
from spherenets.distances.points.limit import principal
from spherenets.networks.domains import Points

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

X = np.array([[1.0], [-3.0]])


class Around(nn.Sequential):
    """`steps(first, last, x)`, for weights of variance 1 and no biases."""

    def __init__(self, width, steps, extra=0):
        super().__init__(nn.Linear(1, width, bias=False), nn.Linear(width + extra, 1, bias=False))
        self.steps = steps
        for layer in self:
            nn.init.normal_(layer.weight)

    def forward(self, x):
        return self.steps(*self, x)


def seen(build, points=X):
    return sn.TorchNetwork(build, 4).at_points(points, lambda: np.random.default_rng(0), 0.01)[0]


@pytest.mark.parametrize(
    ("middle", "extra", "square"),  # |x|^2 = 10, so the first layer has E |h|^2 = 40
    [
        (lambda h, x: nn.functional.dropout(h, 0.5, inplace=True), 0, 40 * 4),  # as if no entry were dropped
        (lambda h, x: torch.cat([h, (10 * x).long()], 1), 1, 40 + 1000),
        (lambda h, x: torch.cat([h[:, :0], torch.zeros(len(x), 0), h], 1), 0, 40),
        (lambda h, x: torch.rsub(h, 0 * x, alpha=3), 0, 40 * 9),
        (lambda h, x: h * torch.fft.fft(torch.cat([0 * x, x, 0 * x, -x], 1)).abs()[:, 1:2], 0, 40 * 36),
    ],
    ids=["dropout in place", "whole numbers joined", "empty parts", "reversed difference", "complex data"],
)
def test_the_mean_square_is_bounded(middle, extra, square):
    found = seen(lambda width: Around(width, lambda first, last, x: last(middle(first(x), x)), extra))
    assert found.mean_square == pytest.approx(square, rel=0.002)


@pytest.mark.parametrize("middle", [lambda h: h - h[h > -99].mean(), lambda h: h * h.max().item()])
def test_a_graph_that_depends_on_its_values_is_not_read(middle):
    found = seen(lambda width: Around(width, lambda first, last, x: last(middle(first(x)))))
    assert "depends on the values" in found.why_no_tails and found.mean_square == np.inf


def test_features_in_another_order_than_the_kernel_are_not_used():
    found = seen(lambda width: Around(width, lambda first, last, x: last(first(x.flip(0))).flip(0)))
    assert "ends in flip" in found.why_no_last_layer
    assert np.diag(found.gaussian.covariance) == pytest.approx([4, 36])


def plain(first, last, x):
    return last(first(x).relu())


def rewound(width):
    model = Around(width, plain)
    with torch.random.fork_rng():
        nn.init.normal_(model[0].weight)
    nn.init.normal_(model[1].weight)
    return model


def fixed_signs(width):
    model = Around(width, plain)
    model[1].weight.data = torch.empty(1, width).bernoulli_(0.5, generator=torch.Generator().manual_seed(0)) * 2 - 1
    return model


def copied_by_numpy(width):
    model = Around(width, plain)
    model[0].weight.detach().numpy()[:] = model[1].weight.detach().numpy().T
    return model


@pytest.mark.parametrize(("build", "reason"), [(rewound, "rewinds"), (fixed_signs, "seeds"), (copied_by_numpy, "tied")])
def test_draws_that_are_not_independent_give_no_last_layer(build, reason):
    found = seen(build)
    assert reason in found.why_no_last_layer and found.gaussian.is_pilot


@pytest.mark.parametrize(
    "made",
    [lambda width: torch.cat([torch.randn(1, 1)] * width), lambda width: torch.linalg.qr(torch.randn(width, 1))[0]],
)
def test_a_weight_may_be_made_by_any_operation(made):
    def build(width):
        model = Around(width, plain)
        model[0].weight.data = made(width)
        return model

    assert "tails of 0.weight" in seen(build).why_no_tails


def test_a_rigid_covariance_pays_for_networks_that_the_draws_miss():
    """With chance 2^-14 every neuron is zero, and otherwise the output is its Gaussian."""

    def build(width):
        return Around(width, lambda first, last, x: last(nn.functional.rms_norm(first(x).relu(), [width])))

    problem = Problem(sn.TorchNetwork(build, 14), Points(X[:1])).as_seen(None)
    assert mixture_at(problem, principal(problem), np.random.default_rng(0))[1].chance(1000) == 0.01


def test_only_normalised_features_at_close_inputs_are_rigid():
    def features(angle):
        pairs = np.random.default_rng(0).normal(size=(24, 2, 64))
        return np.array([[1, 0], [np.cos(angle), np.sin(angle)]]) @ pairs

    def normalised(h):
        return h / np.linalg.norm(h, axis=2, keepdims=True)

    assert is_rigid(normalised(features(0.01)))
    assert not is_rigid(normalised(features(1.0))) and not is_rigid(features(0.01))
