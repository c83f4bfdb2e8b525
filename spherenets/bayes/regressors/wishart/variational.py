"""Fitting the deep inverse Wishart process by Adam, and predicting with it. Arrays in, arrays out."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from spherenets._support.types import Array, Progress
from spherenets.bayes.regressors.wishart import process as wishart

BATCH = 256
_RATE, _LEAST_LOG_NOISE = 0.1, math.log(1e-8)
_RATES = {"inducing": 0.3, "hidden_v": 0.1, "mixing": 0.3, "targets": 0.3}  # as shares of _RATE
_lock = threading.RLock()


@contextmanager
def _serial(gradients: bool) -> Iterator[None]:
    """One thread for the time being, since PyTorch's rounding depends on the count."""
    with _lock, torch.inference_mode(False), torch.set_grad_enabled(gradients), torch.device("cpu"):
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        except torch.linalg.LinAlgError:
            raise ValueError("the inverse Wishart process overflows: standardise the data") from None
        finally:
            torch.set_num_threads(before)


def _tensors(arrays: dict[str, Array]) -> wishart.Parameters:
    return {name: torch.tensor(values, dtype=torch.float64) for name, values in arrays.items()}


def initial(x: Array, y: Array, chosen: Array, depth: int, uncertain: bool) -> dict[str, Array]:
    """Near the prior, with the chosen rows as inducing ones. Each stands for its share of the data.

    If `uncertain`, the kernel's parameters and the noise get a log deviation each, and so a posterior.
    """
    (rows, inputs), count = x.shape, len(chosen)
    start = {
        "inducing": x[chosen],
        "log_scale": np.zeros(inputs),
        "shift": np.zeros(inputs),
        "log_bias": np.zeros(depth),
        "log_delta": np.log([inputs] + [100.0 * count] * (depth - 1)),
        "log_gamma": np.log([100.0 * inputs] + [1.0] * (depth - 1)),
        "input_v": np.eye(inputs),
        "hidden_v": np.tile(0.1 * np.eye(count), (depth - 1, 1, 1)),
        "targets": y[chosen],
        "log_weight": np.full(count, math.log(rows / count) / 2),
        "mixing": np.zeros((count, count)),
        "log_signal": np.zeros(()),
        "log_noise": np.full((), math.log(0.05)),
    }
    names = (*wishart.PRIOR_DEVIATIONS, "log_noise") if uncertain else ()
    return start | {f"{name}_spread": np.full(start[name].shape, -math.log(rows) / 2) for name in names}


def fit(
    start: dict[str, Array], x: Array, y: Array, steps: int, generator: np.random.Generator, progress: Progress | None
) -> dict[str, Array]:
    """Each step takes one draw and a batch of rows. The rate falls to zero over the second half."""
    with _serial(gradients=True):
        parameters, noise = _tensors(start), wishart.Noise(int(generator.integers(2**63)))
        groups = [{"params": [value.requires_grad_()]} for value in parameters.values()]
        optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), maximize=True)
        for step in range(steps):
            for name, group in zip(parameters, optimiser.param_groups, strict=True):
                group["lr"] = _RATE * _RATES.get(name, 1) * min(1, 2 * (1 - step / steps))
            batch = generator.choice(len(y), min(BATCH, len(y)), replace=False)
            optimiser.zero_grad()
            wishart.bound(parameters, torch.tensor(x[batch]), torch.tensor(y[batch]), len(y), noise).backward()
            optimiser.step()
            parameters["log_noise"].detach().clamp_(min=_LEAST_LOG_NOISE)
            if progress:
                progress(step + 1, steps)
        return {name: value.detach().numpy() for name, value in parameters.items()}


def bounds(arrays: dict[str, Array], x: Array, y: Array, draws: int, generator: np.random.Generator) -> Array:
    """Independent estimates of the bound, each from at most 4000 rows."""
    with _serial(gradients=False):
        parameters, noise = _tensors(arrays), wishart.Noise(int(generator.integers(2**63)))
        batches = (generator.choice(len(y), min(4000, len(y)), replace=False) for _ in range(draws))
        return np.array(
            [float(wishart.bound(parameters, torch.tensor(x[b]), torch.tensor(y[b]), len(y), noise)) for b in batches]
        )


def moments(arrays: dict[str, Array], x: Array, seeds: Array) -> Array:
    """The mean and variance of f, of shape (2, seeds, rows)."""
    with _serial(gradients=False):
        found = [wishart.forward(own, torch.tensor(x), noise)[:2] for own, noise in _draws(arrays, seeds)]
        return torch.stack([torch.stack(pair) for pair in found], dim=1).numpy()


def noises(arrays: dict[str, Array], seeds: Array) -> Array:
    """The noise variance that goes with each of those."""
    with _serial(gradients=False):
        return np.exp([float(own["log_noise"]) for own, _ in _draws(arrays, seeds)])


def _draws(arrays: dict[str, Array], seeds: Array) -> list[tuple[wishart.Parameters, wishart.Noise]]:
    parameters, streams = _tensors(arrays), [wishart.Noise(int(seed), shared=True) for seed in seeds]
    return [(wishart.drawn(parameters, noise)[0], noise) for noise in streams]
