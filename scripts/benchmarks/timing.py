"""Time a piece of work, and print a figure beside its target."""

import time
from collections.abc import Callable
from typing import Any

import numba
from threadpoolctl import threadpool_limits

CORES = numba.get_num_threads()


def seconds(
    work: Callable[..., Any],
    *arguments: Any,
    repeats: int = 5,
    threads: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The best of a few runs, after one that compiles."""
    numba.set_num_threads(min(threads, CORES))
    times = []
    with threadpool_limits(threads, user_api="blas"):
        for _ in range(repeats + 1):
            start = clock()
            work(*arguments)
            times.append(clock() - start)
    return min(times[1:] or times)


def in_turn(*works: Callable[[], Any], repeats: int = 9) -> list[float]:
    """The least CPU time of each, on one thread. They alternate, so that other jobs slow them alike."""
    rounds = [[seconds(work, repeats=0, clock=time.process_time) for work in works] for _ in range(repeats + 1)]
    return [min(times) for times in zip(*rounds, strict=True)]


def report(what: str, value: float, target: str = "") -> None:
    print(f"{what:<68}{value:>10.3g}  {target}", flush=True)
