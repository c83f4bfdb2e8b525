"""Threads that leave results unchanged: fixed work items, each done serially, with BLAS on one thread."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import loky
import numba
import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller sees it)
from threadpoolctl import ThreadpoolController

from spherenets._support.types import Progress, Seed
from tensors.checks import as_generator

Item = TypeVar("Item")
Result = TypeVar("Result")

_controller = cache(ThreadpoolController)
_cores = cache(loky.cpu_count)  # unlike Numba, it reads a container's quota
_lock = threading.Lock()
_limits: list[Any] = []
_worker = threading.local()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread, since its rounding depends on the count. The last user to leave restores it."""
    with _lock:
        _limits.append(None if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if (limit := _limits.pop()) is not None:
                limit.restore_original_limits()


def thread_count() -> int:
    """The cores that this process may use, or fewer under NUMBA_NUM_THREADS or `numba.set_num_threads`."""
    if getattr(_worker, "busy", False):
        return 1
    try:
        numba.threading_layer()
    except ValueError:  # Numba's pool has not started. Asking it would start it, which resets PyTorch's thread count.
        return min(_cores(), numba.config.NUMBA_NUM_THREADS)
    return min(_cores(), numba.get_num_threads())


@contextmanager
def one_thread() -> Iterator[None]:
    """Within this, the calling thread starts no others."""
    before, _worker.busy = getattr(_worker, "busy", False), True
    try:
        yield
    finally:
        _worker.busy = before


def thread_map(work: Callable[[Item], Result], items: Iterable[Item], progress: Progress | None = None) -> list[Result]:
    """[work(item) for item in items], on `thread_count()` threads."""
    pending = deque(enumerate(items))
    total, results = len(pending), dict[int, Result]()
    helpers = min(thread_count(), total) - 1

    def drain(report: Progress | None) -> None:
        try:
            with one_thread() if helpers > 0 else nullcontext():
                while entry := _take(pending):
                    results[entry[0]] = work(entry[1])
                    if report:
                        report(len(results), total)
        finally:
            pending.clear()  # after a failure, the others stop too

    # The caller works too, and there is no future for each item: those would cost a fifth of a short job.
    with serial_blas(), ThreadPoolExecutor(max(helpers, 1)) as pool:
        others = [pool.submit(drain, None) for _ in range(helpers)]
        drain(progress)
        for other in others:
            other.result()
    return [results[index] for index in range(total)]


def _take(pending: deque[Item]) -> Item | None:
    try:
        return pending.popleft()
    except IndexError:
        return None


def blocks(total: int, size: int) -> list[slice]:
    """Consecutive slices of range(total), of at most `size` items and at least one."""
    step = max(1, size)
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def seeded_map(
    work: Callable[[Item, np.random.Generator], Result],
    items: Iterable[Item],
    rng: Seed,
    progress: Progress | None = None,
) -> list[Result]:
    """`thread_map`, with a random stream of its own for each item."""
    root = as_generator(rng).integers(2**63, size=2).tolist()

    def seeded(entry: tuple[int, Item]) -> Result:
        return work(entry[1], np.random.Generator(np.random.SFC64([*root, entry[0]])))

    return thread_map(seeded, enumerate(items), progress)
