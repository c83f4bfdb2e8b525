"""A model's law is whatever `build` does: it is sampled under our seed, read from its operations, or refused."""

import copy
import pickle
import random

import numpy as np
import pytest
import torch
from papers import models
from scipy import stats
from torch import nn

import spherenets as sn
from spherenets.networks.torch.initial import Drawn

X = np.random.default_rng(0).uniform(size=(3, 64))


def with_weights(fill):
    """The first layer's weights are filled again."""

    def build(width):
        module = models.plain(width)
        with torch.no_grad():
            module[0].weight.data = torch.as_tensor(fill(module[0].weight), dtype=torch.float32)
        return module

    return build


def states():
    return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate(), torch.get_num_threads()


def test_a_seed_gives_the_same_modules_and_leaves_the_process_as_it_was():
    def build(width):
        return nn.Sequential(with_weights(lambda w: np.random.randn(*w.shape))(width), nn.Dropout(random.random() / 2))

    before, network = states(), sn.TorchNetwork(build, 8)
    first = network.sample(X, 5, rng=1)
    assert states() == before
    assert (first == network.sample(torch.tensor(X), 5, rng=1)).all()
    assert len(np.unique(first[first != 0])) == np.count_nonzero(first) > 5


def test_samples_have_the_law_of_the_models_own_modules():
    torch.manual_seed(0)
    own = [models.normalised(3)(torch.tensor(X).float())[0].item() for _ in range(300)]
    assert stats.ks_2samp(own, sn.TorchNetwork(models.normalised, 3).sample(X, 300, rng=0)[:, 0]).pvalue > 1e-3


@pytest.mark.parametrize(
    ("fill", "name"),
    [
        (lambda w: w, "uniform"),
        (lambda w: nn.init.kaiming_normal_(w).mul_(-0.5), "gaussian"),
        (lambda w: nn.init.trunc_normal_(w, std=0.02), "gaussian"),
        (lambda w: nn.init.trunc_normal_(w, 1, 2, -2, 4), "truncated at 1.5 deviations"),
        (lambda w: (torch.rand_like(w) * 2 - 0.5).double() / 3, "uniform"),
        (lambda w: torch.empty_like(w).bernoulli_(0.5) * 2 - 1, "signs"),
        (lambda w: nn.init.orthogonal_(w, 3), "orthogonal"),
    ],
)
def test_the_law_that_is_read_is_that_of_the_values(fill, name):
    network = sn.TorchNetwork(with_weights(fill), 200)
    builder = network._model.builder
    origin, values = builder.origins["0.weight"], builder.module[0].weight.detach().double().numpy().ravel()
    standard = (values - origin.mean) / origin.deviation
    expected = origin.law.from_normals(np.random.default_rng(0).standard_normal(10**5))
    assert stats.ks_2samp(standard.round(4), expected.round(4)).pvalue > 1e-3
    [line] = [line for line in str(network).splitlines() if line.startswith("0.weight")]
    assert name in line
    assert float(line.split()[-1]) == pytest.approx(values.var(), rel=0.05)


def through_numpy(weight):
    weight.detach().numpy()[0] = 0
    return weight


@pytest.mark.parametrize(
    "fill",
    [
        lambda w: w**3,
        lambda w: w / w.norm(),
        lambda w: w[:1].expand_as(w).clone(),
        lambda w: w + w,
        lambda w: nn.init.sparse_(w, 0.5),
        lambda w: nn.init.trunc_normal_(w, a=0),
        through_numpy,
    ],
)
def test_any_other_law_is_not_guessed(fill):
    network = sn.TorchNetwork(with_weights(fill), 8)
    assert not isinstance(network._model.builder.origins["0.weight"], Drawn)
    assert "not read" in str(network)


def test_copied_layers_are_shown_as_tied():
    assert "tied to encoder.layers.0.linear1.weight" in str(sn.TorchNetwork(models.Transformer, 8))


KEPT = models.plain(8)


def loading(width):
    module = models.plain(width)
    module[2].load_state_dict(KEPT[2].state_dict())
    return module


def seeding(width):
    torch.manual_seed(0)
    return models.plain(width)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (KEPT, "must be a function"),
        (lambda width: 1 / 0, r"build\(8\) raised ZeroDivisionError"),
        (lambda width: [KEPT], "not a list"),
        (lambda width: KEPT, "the same module"),
        (lambda width: nn.Sequential(KEPT, nn.Linear(1, width)), "the same layer"),
        (lambda width: models.plain(8), "ignores its width"),
        (loading, "loads 2.weight, as with trained weights"),
        (lambda width: copy.deepcopy(KEPT), "trained weights"),
        (seeding, "must not set a seed"),
        (with_weights(lambda w: np.random.default_rng().normal(size=w.shape)), "that we cannot seed"),
        (with_weights(lambda w: w.normal_(generator=OWN)), "that we cannot seed"),
        (with_weights(lambda w: w * np.nan), "gives 0.weight a NaN"),
        (with_weights(torch.empty_like), "never initialises 0.weight"),
        (lambda width: nn.LazyLinear(width), "is lazy"),
        (lambda width: nn.Linear(width * 10**5, width * 10**5), "past the memory limit"),
    ],
)
def test_a_build_that_gives_no_law_is_refused(build, cause):
    with pytest.raises(ValueError, match=cause):
        sn.TorchNetwork(build, 8)


OWN = torch.Generator()


class Then(nn.Sequential):
    def __init__(self, last, width):
        super().__init__(*models.plain(width))
        self.last = last

    def forward(self, x):
        return self.last(super().forward(x))


@pytest.mark.parametrize(
    ("last", "points", "cause"),
    [
        (torch.clone, X[:, :5], r"fails on 3 inputs of shape \(5,\).*cannot be multiplied"),
        (torch.clone, np.where(X > 0.9, np.nan, X), "points holds NaN"),
        (torch.clone, X[:0], "one input or more"),
        (lambda y: y * np.nan, X, "gives a NaN in row 0"),
        (lambda y: (y, y), X, "one tensor of real numbers, not a tuple"),
        (torch.sum, X, "one input to a row"),
    ],
)
def test_inputs_and_outputs_that_do_not_fit_are_refused(last, points, cause):
    with pytest.raises(ValueError, match=cause):
        sn.w2(sn.TorchNetwork(lambda width: Then(last, width), 4), points)


def test_it_pickles_as_its_build():
    network = pickle.loads(pickle.dumps(sn.TorchNetwork(models.plain, 4)))
    assert (network.sample(X, rng=0) == sn.TorchNetwork(models.plain, 4).sample(X, rng=0)).all()
