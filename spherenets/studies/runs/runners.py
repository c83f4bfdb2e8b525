"""Where cells run: in this process, in local ones, or on Dask. Workers only return records, and touch no file."""

import asyncio
import os
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from typing import Any

from spherenets._support.threads import blocks
from spherenets.distances.metrics import REVISION
from spherenets.studies.runs.cell import Cell, Record, compute, revision_of

_CHUNK = 48  # quick cells to a task: enough to pay for their spectrum
_PATIENCE = 4.0  # seconds for a scheduler to answer
_SILENCE = 30.0  # seconds without a result, before asking whether Dask still has workers
_DIED = "its worker process died each time it was tried, perhaps for lack of memory"


def tasks(cells: list[Cell]) -> list[list[Cell]]:
    """Quick cells that share a spectrum travel together, after the Monte Carlo cells, which travel alone."""
    groups = defaultdict(list)
    for cell in cells:
        if not cell.parameters["effort"]:
            groups[cell.subject, cell.parameters["dim"]].append(cell)
    slow = [[cell] for cell in cells if cell.parameters["effort"]]
    return slow + [group[part] for group in groups.values() for part in blocks(len(group), _CHUNK)]


def results(cells: list[Cell], client: Any, processes: int) -> Generator[Record, None, None]:
    """In the order in which they finish. Cells that were present at a worker's death run again at the end, alone."""
    work, suspects, guilty = tasks(cells), list[Cell](), list[Cell]()
    if client is not None:
        yield from on_dask(work, client, suspects)
        for cell in suspects:
            yield from on_dask([[cell]], client, guilty)
    elif (workers := min(processes, len(work))) > 1:
        yield from on_processes(work, workers, suspects)
        yield from on_processes([[cell] for cell in suspects], 1, guilty)
    else:
        yield from serially(work)
    yield from (cell.record(None, _DIED) for cell in guilty)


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


def on_processes(work: list[list[Cell]], workers: int, lost: list[Cell]) -> Iterator[Record]:
    """A death breaks the pool. Tasks start in order, so the first unfinished ones were running, and are `lost`."""
    from loky import ProcessPoolExecutor

    left = dict(enumerate(work))
    while left:
        pool = ProcessPoolExecutor(workers, initializer=_die_with, initargs=(os.getpid(),))
        try:
            futures = {pool.submit(compute, task): index for index, task in left.items()}
            for future in as_completed(futures):
                yield from future.result()
                del left[futures[future]]
        except BrokenExecutor:
            lost += [cell for index in list(left)[:workers] for cell in left.pop(index)]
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
    """A Client would wait for ever, whatever its timeout, at a port that accepts and says nothing."""
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client"), timeout=_PATIENCE) as server:
        identity = await asyncio.wait_for(server.identity(), 1.25 * _PATIENCE)
    if "workers" not in identity:
        raise ValueError(f"it is a {identity.get('type')}")


def on_dask(work: list[list[Cell]], client: Any, lost: list[Cell]) -> Iterator[Record]:
    """Dask moves the tasks of a dead worker to another. Those that were present at several deaths are `lost`."""
    from distributed import KilledWorker

    pool = client.get_executor(pure=False)
    try:
        futures = {pool.submit(compute, task): task for task in work}
        for future in _as_completed(set(futures), client):
            try:
                records = future.result()
            except KilledWorker:
                lost += futures[future]
                continue
            except Exception as error:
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
        pool.shutdown(wait=False)  # cancels what is left


def _as_completed(left: set[Any], client: Any) -> Iterator[Any]:
    """Dask would wait in silence for workers that never come."""
    while left:
        done, left = wait(left, _SILENCE, FIRST_COMPLETED)
        yield from done
        if not done:
            _look_for_workers(client)


def _look_for_workers(client: Any) -> None:
    from distributed import LocalCluster

    # It closes for good a worker that is down 15 seconds after a death, as one that dies again and again often is.
    if isinstance(cluster := client.cluster, LocalCluster) and cluster.worker_spec:
        if len(cluster.workers) < len(cluster.worker_spec):
            cluster.scale(len(cluster.worker_spec))
    elif not client.nthreads():
        warnings.warn("the Dask cluster has no workers, and the study waits for one", stacklevel=1)
