"""Training in batches against a plain PyTorch loop, and the brackets that it gives."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from papers.digits import parity_task

import spherenets as sn
from benchmarks.timing import in_turn, report
from spherenets._support.threads import one_thread

_STEPS, _RATE, _COPIES, _LOOPS = 100, 0.01, 66, 6


def _models() -> dict[str, tuple[Callable[[int], Any], int]]:
    from torch import nn

    def dense(width: int, sigma: type = nn.ReLU, norm: type = nn.Identity) -> nn.Module:
        return nn.Sequential(
            nn.Linear(64, width), norm(width), sigma(), nn.Linear(width, width), sigma(), nn.Linear(width, 1)
        )

    def convolutional(width: int) -> nn.Module:
        first = nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, width, 3, 2, 1), nn.ReLU()
        return nn.Sequential(*first, nn.Conv2d(width, width, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(4 * width, 1))

    return {
        "two ReLU layers of 128": (dense, 128),
        "two ReLU layers of 32": (dense, 32),
        "two tanh layers of 128": (partial(dense, sigma=nn.Tanh), 128),
        "two ReLU layers of 128, with LayerNorm": (partial(dense, norm=nn.LayerNorm), 128),
        "two convolutions of 16 channels": (convolutional, 16),
    }


def training() -> None:
    """Networks a second on one core, over those of a loop with `torch.optim.SGD` in single precision."""
    import torch

    torch.set_num_threads(1)
    x, y, points = parity_task()
    inputs, targets = torch.tensor(x).float(), torch.tensor(y).float()[:, None]

    def loop(build: Callable[[int], Any], width: int) -> None:
        for _ in range(_LOOPS):
            optimiser, loss = torch.optim.SGD((model := build(width)).parameters(), _RATE), torch.nn.MSELoss()
            for _ in range(_STEPS):
                optimiser.zero_grad()
                loss(model(inputs), targets).backward()
                optimiser.step()

    for name, (build, width) in _models().items():
        trained = sn.Trained(sn.TorchNetwork(build, width), x, y, _RATE, _STEPS)
        with one_thread():
            ours, plain = in_turn(
                partial(trained.sample, points, _COPIES, rng=0), partial(loop, build, width), repeats=2
            )
        report(
            f"{name} ({_COPIES / ours:.0f} a second): times the loop", plain / _LOOPS / (ours / _COPIES), "at least 5"
        )


def trained_brackets() -> None:
    """Two ReLU layers of 128, for 100 steps at a fifth of the largest stable rate."""
    x, y, points = parity_task()
    for parametrisation, layers in (("ntk", "all"), ("standard", "all"), ("ntk", "last")):
        network = sn.DeepNetwork("relu", [128, 128], parametrisation=parametrisation)
        rate = sn.Trained(network, x, y, 1e-9, _STEPS, layers).largest_stable_rate / 5
        trained, start = sn.Trained(network, x, y, rate, _STEPS, layers), time.process_time()
        bracket, seconds = sn.w2(trained, points, rng=0), time.process_time() - start
        gap = sn.linearisation_gap(trained, points, rng=0)
        sizes = (f"{value / gap.scale:.3g}" for value in (bracket.lower, bracket.upper, gap.value))
        print(parametrisation, layers, *sizes, f"{seconds:.0f} s", sep=" | ")
        if layers == "all":
            report("upper side over the gap", bracket.upper / gap.value, "at most 1.3")
        else:
            report("upper side over the lower", bracket.upper / bracket.lower, "at most 4")
