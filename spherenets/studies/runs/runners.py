"""Where cells run: in this process, in local ones, or on Dask. Workers only return records, and touch no file."""

import asyncio
import os
import threading
import time
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any

from spherenets._support.threads import blocks
from spherenets.distances.metrics import REVISION
from spherenets.studies.runs.cell import Cell, Record, compute, revision_of

_CHUNK = 48  # quick cells to a task: enough to pay for their spectrum
_STRIKES = 4  # deaths of its worker before a cell is given up; in the last two it ran alone
_PATIENCE = 4.0  # seconds for a scheduler to answer
_SILENCE = 30.0  # seconds without a result, before asking whether Dask still has workers
_DIED = "its worker process died each time it was tried, perhaps for lack of memory"


def tasks(cells: list[Cell]) -> list[list[Cell]]:
    """Quick cells that share a spectrum travel together, after the Monte Carlo cells, which travel alone."""
    groups = defaultdict(list)
    for cell in cells:
        if not cell.parameters["effort"]:
            groups[cell.parameters["activation"], cell.parameters["dim"]].append(cell)
    slow = [[cell] for cell in cells if cell.parameters["effort"]]
    return slow + [group[part] for group in groups.values() for part in blocks(len(group), _CHUNK)]


def results(cells: list[Cell], client: Any, processes: int) -> Generator[Record, None, None]:
    """In the order in which they finish."""
    work = tasks(cells)
    if client is not None and work:
        yield from on_dask(work, client)
    elif (workers := min(processes, len(work))) > 1:
        yield from on_processes(work, workers)
    else:
        yield from serially(work)


def serially(work: list[list[Cell]]) -> Iterator[Record]:
    for task in work:
        for cell in task:
            yield from compute([cell])


def _die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_processes(work: list[list[Cell]], workers: int) -> Iterator[Record]:
    """If a worker dies, the pool starts again. Cells that were running then are tried singly, and at last alone."""
    from loky import ProcessPoolExecutor

    pending, strikes = deque(work), Counter[str]()
    while pending:
        running: dict[Future[list[Record]], list[Cell]] = {}
        pool = ProcessPoolExecutor(workers, initializer=_die_with, initargs=(os.getpid(),))
        try:
            while pending or running:
                suspects = [
                    task for task in (*running.values(), *([pending[0]] if pending else [])) if strikes[task[0].key] > 1
                ]
                if pending and len(running) < (1 if suspects else workers):
                    future = pool.submit(compute, pending[0])
                    running[future] = pending.popleft()
                    continue
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield from future.result()
                    del running[future]
        except BrokenExecutor:
            for cell in (cell for task in running.values() for cell in task):
                strikes[cell.key] += 1
                if strikes[cell.key] < _STRIKES:
                    pending.appendleft([cell])
                else:
                    yield cell.record(None, _DIED)
        finally:
            pool.shutdown(kill_workers=True)


@contextmanager
def connected(where: Any) -> Iterator[Any]:
    """A Dask client, from a client, a cluster or a scheduler's address, or None from None."""
    if where is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("a scheduler needs Dask: pip install 'spherenets[dask]'") from None
    if isinstance(where, Client):
        if where.asynchronous or where.status not in ("running", "connecting"):
            raise ValueError(f"the Dask client is {'asynchronous' if where.asynchronous else where.status}")
        yield where
        return
    # A cluster may need credentials that only it has, so the client is made from it and not from its address.
    if isinstance(where, str):
        _check_address(where)
    elif not hasattr(where, "get_client"):
        raise ValueError(f"Dask is reached by a client, a cluster or an address, not by {type(where).__name__}")
    elif where.asynchronous or where.status.name != "running":
        raise ValueError(f"the Dask cluster is {'asynchronous' if where.asynchronous else where.status.name}")
    with Client(where, timeout=_PATIENCE, set_as_default=False) as own:
        yield own


def _check_address(scheduler: str) -> None:
    try:
        with ThreadPoolExecutor(1) as apart:  # a notebook's thread has an event loop already
            apart.submit(asyncio.run, _greet(scheduler)).result()
    except Exception as error:  # what Dask raises depends on the protocol, and on what else listens there
        cause = "another service does" if isinstance(error, MemoryError) else str(error) or "the time ran out"
        raise OSError(f"no Dask scheduler answers at {scheduler}: {cause}") from None


async def _greet(address: str) -> None:
    """A Client that fails to connect may wait for ever, or print a traceback when it is collected."""
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client"), timeout=_PATIENCE) as server:
        identity = await asyncio.wait_for(server.identity(), 1.25 * _PATIENCE)
    if "workers" not in identity:
        raise ValueError(f"it is a {identity.get('type')}")


def on_dask(work: list[list[Cell]], client: Any) -> Iterator[Record]:
    """Dask moves the tasks of a lost worker to another, and gives up those that were present at several deaths.

    It cannot tell which cell is to blame, so each of theirs is tried again once nothing else of the study runs.
    """
    suspects: list[Cell] = []
    yield from _on_dask(work, client, suspects)
    for cell in suspects:
        guilty: list[Cell] = []
        yield from _on_dask([[cell]], client, guilty)
        yield from (cell.record(None, _DIED) for cell in guilty)


def _on_dask(work: list[list[Cell]], client: Any, given_up: list[Cell]) -> Iterator[Record]:
    from distributed import KilledWorker

    futures = dict(zip(client.map(compute, work, pure=False), work, strict=True))
    try:
        for future in _as_completed(futures, client):
            try:
                records = future.result()
            except KilledWorker:
                given_up += futures[future]
                continue
            except (CancelledError, Exception) as error:
                raise RuntimeError(
                    f"the cluster failed ({error!r}). Stored cells are safe; run again to resume"
                ) from None
            if (theirs := revision_of(records[0])) != REVISION:  # an earlier one may give wrong bounds
                raise ValueError(
                    f"a Dask worker has revision {theirs} of the methods, and this process has {REVISION}; "
                    "install the same release of spherenets everywhere"
                )
            yield from records
    finally:
        for future in futures:
            future.release()


def _as_completed(futures: Collection[Any], client: Any) -> Iterator[Any]:
    """Dask's own would wait in silence for workers that never come."""
    done, left = SimpleQueue[Any](), len(futures)
    for future in futures:
        future.add_done_callback(done.put)
    while left:
        try:
            yield done.get(timeout=_SILENCE)
            left -= 1
        except Empty:
            _look_for_workers(client)


def _look_for_workers(client: Any) -> None:
    from distributed import LocalCluster

    # It closes for good a worker that is down 15 seconds after a death, as one that dies again and again often is.
    if isinstance(cluster := client.cluster, LocalCluster) and cluster.worker_spec:
        if len(cluster.workers) < len(cluster.worker_spec):
            cluster.scale(len(cluster.worker_spec))
    elif not client.nthreads():
        warnings.warn("the Dask cluster has no workers, and the study waits for one", stacklevel=1)
