"""Brackets for PyTorch models, and the witness that needs no kernel."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from known_distances import known_distances
from papers import models
from quadratures import LAWS, scale_mixture_distance, sum_distance
from scipy import special, stats
from torch import nn

import spherenets as sn
from spherenets.distances.method import Problem
from spherenets.distances.metrics import KL, TV, W_2
from spherenets.distances.mixture.unseen import Watch
from spherenets.distances.points import any_gaussian, last_layer
from spherenets.distances.points.last_layer import mixture_at
from spherenets.distances.points.limit import principal
from spherenets.networks.domains import Points

X = np.random.default_rng(0).uniform(size=(2, 64))


def test_a_plain_model_gets_the_bracket_of_its_deep_network():
    def build(width):
        return nn.Sequential(
            nn.Flatten(), *models.plain(width)[:-1], nn.Dropout(0.0), nn.Linear(width, 2), nn.Softmax(1)
        )

    ours = sn.w2(sn.TorchNetwork(build, 16), torch.tensor(X).view(2, 8, 8), effort=0.02, rng=0)
    twin = sn.w2(sn.DeepNetwork("relu", [16, 16], outputs=2, init="pytorch"), X, effort=0.02, rng=0)
    assert (ours.lower, ours.scale) == pytest.approx((twin.lower, twin.scale), rel=1e-3)
    assert ours.upper == pytest.approx(twin.upper, rel=0.1)  # its chains part ways at a difference in rounding
    assert "this is about its logits" in ours.assumptions[0]


class Scaled(nn.Module):
    """2 (s . a) + b / 2 + 7 at x = 1, for three signs s and uniform a and b."""

    def __init__(self, width):
        super().__init__()
        self.s = nn.Parameter(torch.empty(1, 3 * width).bernoulli_(0.5) * 2 - 1)
        self.a, self.b = (nn.Parameter((torch.rand(size) - 0.5) * 12**0.5) for size in (3 * width, 1))
        self.b.data += 14

    def forward(self, x):
        return (x @ self.s) @ self.a * 2 + self.b / 2


def test_the_last_layer_has_its_real_law(monkeypatch):
    monkeypatch.setattr(last_layer, "is_rigid", lambda features: False)  # C is constant, so there is no rare network
    found = sn.w2(sn.TorchNetwork(Scaled, 1), [[1.0]], effort=0.03, rng=0)
    uniform = LAWS["uniform"]
    truth = sum_distance(
        *[stats.uniform(2 * uniform.support()[0], 4 * 3**0.5)] * 3, stats.uniform(-(0.75**0.5), 3**0.5)
    )
    assert found.scale == pytest.approx(12.25**0.5, rel=0.05)
    assert 0 < found.lower <= truth <= found.upper < found.scale / 2


@pytest.mark.parametrize(("side", "name"), [("lower", "shape witness"), ("upper", "independent draws")])
def test_a_model_with_no_kernel_against_its_known_distance(side, name, bound_by):
    known = known_distances()["w2 of a model with no kernel"]
    found = bound_by(W_2, side, name, known.problem, effort=0.1)
    assert known.low / 4 < found <= known.high if side == "lower" else found == pytest.approx(2**0.5, rel=1e-3)
    assert side == "upper" or found < 0.65 * known.high  # seeds give 0.46 to 0.55 of it
    [note] = known.problem.network.assumptions
    assert "max_pool1d in layer 1" in note and "its own mean and covariance" in note


def test_an_upper_side_against_a_pilot_is_paid_for(bound_by):
    known = known_distances()["w2 of a model with no kernel"]
    network = known.problem.network
    own, exact = (
        bound_by(W_2, "upper", "Bures", Problem(replace(network, gaussian=limit), known.problem.domain))
        for limit in (network.gaussian, network.gaussian._replace(is_pilot=False))
    )
    assert own == pytest.approx(2**0.5 * exact)


def test_one_seed_gives_one_bracket(at_each_thread_count):
    network = sn.TorchNetwork(models.Recurrent, 1)
    first, second = at_each_thread_count(lambda: sn.tv(network, X, effort=0.01, rng=3).bounds)
    assert first == second


@pytest.mark.parametrize(
    ("middle", "last", "reason", "upper"),
    [
        (lambda h: h.exp().exp(), nn.Identity(), "no bound is known on the tails of exp", False),
        (torch.relu, nn.Tanh(), "the model ends in tanh", True),
        (lambda h: h if h.sum() > 0 else -h, nn.Identity(), "torch.export cannot trace", False),
    ],
)
def test_what_is_not_established_steps_aside(middle, last, reason, upper):
    class Model(nn.Sequential):
        def forward(self, x):
            return last(self[1](middle(self[0](x))))

    network = sn.TorchNetwork(lambda width: Model(nn.Linear(64, width), nn.Linear(width, 1)), 4)
    found = sn.w2(network, X, effort=0.01, rng=0)
    assert any(reason in skipped.reason for skipped in found.skipped)
    assert [bound.trust for bound in found.bounds if bound.side == "upper"] == ["computed"] * upper


def test_only_a_calm_graph_is_spared_the_price_of_any_rare_event():
    def chance(activation):
        def build(width):
            return nn.Sequential(nn.Linear(64, width), nn.LayerNorm(width), activation, nn.Linear(width, 1))

        seen = Problem(sn.TorchNetwork(build, 64), Points(X)).as_seen(None)
        return mixture_at(seen, principal(seen), np.random.default_rng(0))[1].chance(1000)

    assert chance(nn.ReLU()) < 1e-30
    assert chance(nn.Hardtanh(-0.01, 0.01)) == 0.01
    norms = special.gamma(np.arange(2, 66)) ** (1 / np.arange(1, 65))  # of an exponential
    assert math.exp(-16) < Watch(norms, 1.0, calm=True).chance(1000) < 11 * math.exp(-16)


def exact_shape(characteristic):
    means = characteristic(any_gaussian._FREQUENCIES)
    psi = any_gaussian._fitted(np.tile(means, (2, 1)), 10**5)
    return psi and any_gaussian.Shape(psi, means @ psi.coefficients, (means[any_gaussian._COSINE],) * 2)


@given(st.floats(0.05, 0.6), st.floats(0.05, 0.95), st.floats(0.8, 1.2))
def test_the_shape_witness_is_below_the_distance_from_every_gaussian(small, share, scale):
    masses = np.array([share, 1 - share])
    variances = np.array([small, 1]) / (masses @ [small, 1]) * scale
    if shape := exact_shape(lambda o: masses @ np.exp(-np.outer(variances, o**2) / 2)):
        limits, x = scale * np.geomspace(0.3, 1.5, 15), np.linspace(-12, 12, 4001)
        density = masses @ stats.norm.pdf(x, scale=np.sqrt(variances)[:, None])
        gaps = np.abs(density - stats.norm.pdf(x, scale=np.sqrt(limits)[:, None]))
        assert shape.w2() <= min(scale_mixture_distance(variances, masses, limit) for limit in limits)
        assert shape.tv() <= np.trapezoid(gaps, x).min() / 2


def test_the_shape_witness_is_near_the_distance():
    shape = exact_shape(lambda o: np.sinc(o / np.pi) ** 3)
    truth = sum_distance(*[stats.uniform(-1, 2)] * 3)
    assert 0.68 * truth < shape.w2() < truth


@pytest.mark.parametrize(("metric", "share", "most"), [(TV, 0.25, 0.42), (KL, 0.03, 0.06)], ids=["tv", "kl"])
def test_a_uniform_output_layer_has_a_lower_side_in_each_divergence(metric, share, most, bound_by):
    network = sn.DeepNetwork("t", [1], 1, 0, weights=["signs", "uniform"])
    x = np.linspace(-(3**0.5), 3**0.5, 2001)
    density, normal = 1 / 12**0.5, stats.norm.pdf(x)
    truth = np.trapezoid((density - normal).clip(min=0) if metric is TV else density * np.log(density / normal), x)
    found = bound_by(metric, "lower", "shape witness", Problem(network, Points([[1.0]])))
    assert share * truth < found < most * truth  # a few cosines cannot show more of a jump in the density


def test_the_search_keeps_to_widths_that_the_model_takes():
    def build(width):
        return nn.Sequential(nn.Linear(64, width), nn.GroupNorm(4, width)) + nn.Sequential(nn.Linear(width, 1))

    network = sn.TorchNetwork(build, 8)
    assert [network.nearest_width(width) for width in (1, 9, 31)] == [4, 8, 32]
    assert network.nearest_width(10**12) < 10**4
