"""A user's code runs under our seed, and leaves the process's generators as they were."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_one_at_a_time = threading.Lock()  # the generators belong to the whole process
_thread = threading.local()


def next_seed(generator: np.random.Generator) -> int:
    """PyTorch's generator keeps 32 bits of a seed."""
    return int(generator.integers(2**32))


@contextmanager
def borrowed() -> Iterator[None]:
    """The generators of PyTorch, NumPy and Python are given back afterwards. A nested call costs nothing.

    PyTorch gets one thread, since its rounding depends on the count.
    """
    if getattr(_thread, "has_them", False):
        yield
        return
    with _one_at_a_time:
        states, threads = (torch.get_rng_state(), np.random.get_state(), random.getstate()), torch.get_num_threads()
        torch.set_num_threads(1)
        _thread.has_them = True
        try:
            yield
        finally:
            _thread.has_them = False
            torch.set_rng_state(states[0])
            np.random.set_state(states[1])
            random.setstate(states[2])
            torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with borrowed():
        torch.default_generator.manual_seed(seed)
        np.random.seed([seed, 1])  # all three are Mersenne twisters, and must not start alike
        random.seed(seed + 2**33)
        yield


def other_generators() -> tuple[float, float]:
    """The next draws of NumPy and Python. Within `seeded`, they show whether either has been used."""
    return np.random.random(), random.random()
