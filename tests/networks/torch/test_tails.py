"""The established norms of a graph's tensors, against their sampled moments."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from papers import models
from scipy import stats
from torch import nn
from torch.nn import functional

import spherenets as sn
from spherenets.networks.tails import ORDERS
from spherenets.networks.torch.initial import Drawn
from spherenets.networks.torch.operands import Operands, applied
from spherenets.networks.torch.tails.rules import Sizes
from spherenets.networks.torch.tails.sizes import holder, operator_squares

X = np.random.default_rng(0).uniform(size=(2, 64))


class Odd(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Conv1d(2, 2 * width, 3, stride=2, padding=2, groups=2, padding_mode="reflect")
        self.tied, self.turn = nn.Linear(2 * width, 2 * width), nn.Linear(2 * width, width)
        self.norm, self.words = nn.BatchNorm1d(2 * width).eval(), nn.Embedding(3, width, padding_idx=0)
        self.gru, self.head = nn.GRU(width, width), nn.Parameter(torch.randn(2 * width))
        nn.init.orthogonal_(self.turn.weight)

    def forward(self, x):
        h = functional.avg_pool1d(functional.gelu(self.norm(self.first(x.view(-1, 2, 32)))), 3, 2).mT
        h = self.turn(self.tied(functional.dropout(self.tied(h), 0.3).tanh()))
        h = h * h.sigmoid() + self.words((3 * x[:, :8]).long())
        h = (h @ h.mT).softmax(-1) @ h
        return torch.cat([h.amax(1), self.gru(h)[0][:, 0]], dim=1) @ self.head / 2


def sampled_squares(build, draws):
    """For each tensor of the graph, its `Size`, and its squared norm in fresh modules."""
    model = sn.TorchNetwork(build, 4)._model
    graph = model.graph(runner := model.runner(X))
    sizes, found = Sizes(Operands(graph, runner.inputs)), []
    tensors = [node for node in graph.nodes if torch.is_tensor(node.meta.get("val"))]
    for seed in range(draws):
        with model.builder.fresh(seed) as module:
            own = module.state_dict()
            values = {graph.input: runner.inputs} | {x: own.get(y.name, y.value) for x, y in graph.leaves.items()}
            for node in graph.nodes:
                if node not in values:
                    values[node] = applied(node, values)
        found.append([(values[node].double().square().sum(), values[node].abs().max()) for node in tensors])
    return [(node, sizes[node], *np.array(found, float)[:, index].T) for index, node in enumerate(tensors)]


@pytest.mark.parametrize("build", [Odd, models.resnet, models.Transformer], ids=lambda build: build.__name__)
def test_every_tensor_is_within_its_bounds(build):
    found = sampled_squares(build, 25)
    for node, size, squares, largest in found:
        assert largest.max() <= size.largest * (1 + 1e-5), node
        for p in (1, 3):
            assert np.mean(squares**p) - 4 * stats.sem(squares**p) <= size.squares[p - 1] ** p * (1 + 1e-4), node
    assert np.isfinite(found[-1][1].squares[1])


def test_the_bounds_are_sharp_where_the_theory_is():
    """Every step of this model is exact in the mean, and its first layer is in each moment."""

    def build(width):
        module = nn.Sequential(nn.Linear(64, width), nn.ReLU(), models.Residual(nn.Linear(width, width)))
        for parameter in module.parameters():
            nn.init.normal_(parameter)
        return module

    found = {node.name: (size.squares, squares) for node, size, squares, _ in sampled_squares(build, 500)}
    for name in ("linear", "relu", "linear_1"):
        bound, squares = found[name]
        assert abs(squares.mean() - bound[0]) < 4 * stats.sem(squares) < bound[0] / 4
    variance = np.sum(X**2) + len(X)
    assert found["linear"][0][2] == pytest.approx(variance * stats.chi2(4).moment(3) ** (1 / 3))
    assert found["add"][1].mean() < found["add"][0][0] < 1.6 * found["add"][1].mean()


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 6))
def test_the_operator_norm(rows, columns, p):
    norms = np.linalg.matrix_norm(np.random.default_rng(0).normal(0.1, 2, (300, rows, columns)), ord=2)
    assert np.mean(norms ** (2 * p)) ** (1 / p) < operator_squares(Drawn(mean=0.1, deviation=2), rows, columns)[p - 1]


def test_holder_is_exact_for_a_square():
    norms = np.exp(ORDERS / 2)  # of a lognormal, whose square has exp(2 p)
    assert holder(norms, norms)[:32] == pytest.approx(np.exp(2 * ORDERS[:32]))
    assert np.isinf(holder(norms, norms)[32:]).all()
