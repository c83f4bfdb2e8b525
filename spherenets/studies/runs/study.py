"""Running a plan, and loading what it stored."""

import os
from collections.abc import Collection, Generator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, cast

from spherenets._support.checks import whole_number
from spherenets._support.threads import thread_count
from spherenets._support.types import Progress
from spherenets.distances.metrics import REVISION, WRONG_REVISIONS
from spherenets.io.folders import keep_inputs
from spherenets.io.tables import Table
from spherenets.studies.runs import runners
from spherenets.studies.runs.cell import Cell, Record, revision_of
from spherenets.studies.runs.plan import PlanLike, read_plan
from spherenets.studies.runs.points import notes_of
from spherenets.studies.runs.report import check_report, write_report
from spherenets.studies.runs.results import Study
from spherenets.studies.runs.store import Store


def run_study(
    plan: PlanLike, out: str | os.PathLike[str], *, workers: int | None = None, scheduler: str | None = None,
    client: Any = None, progress: Progress | None = None, recompute_old: bool = False,
) -> Study:  # fmt: skip
    """Compute the cells of `plan`, a TOML file or a dictionary, that the folder `out` lacks, and write the report.

    They run in `workers` local processes (by default one a core, and with 1 in this process), or on Dask through a
    `scheduler`'s address or a `client`. The numbers are the same wherever they run.

    Cells from an earlier revision of the methods are reused, unless that revision could give wrong bounds or
    `recompute_old` is set. A cell that is computed again leaves its old file in `out`/old.
    """
    if sum(option is not None for option in (workers, scheduler, client)) > 1:
        raise ValueError("give only one of workers, scheduler and client")
    processes = thread_count() if workers is None else whole_number("workers", workers, 1, 1024)
    tables: list[Table] = []
    checked, store = read_plan(plan, tables), Store(out)
    inputs = [table.path for table in tables] + ([] if isinstance(plan, Mapping) else [Path(plan)])
    keep_inputs(inputs, [store.folder / "study.json"])
    stored, cells = store.stored_plan(), checked.cells()
    checked.check_activations(stored.activations if stored else ())
    with runners.connected(scheduler, client) as cluster, store.locked():
        records, notes = store.load(cells)
        check_report(store.folder, cells, inputs)
        store.begin(checked, store.stored_plan())
        outdated = range(REVISION) if recompute_old else WRONG_REVISIONS
        replaced = {key for key, record in records.items() if record["result"] and revision_of(record) in outdated}
        missing = [cell for cell in cells if cell.key in replaced or not records.get(cell.key, {}).get("result")]
        work = runners.tasks(missing)
        if cluster is not None and work:
            results = runners.on_dask(work, cluster)
        else:
            results = (
                runners.on_processes(work, min(processes, len(work)))
                if min(processes, len(work)) > 1
                else runners.serially(work)
            )
        with closing(cast(Generator[Record, None, None], results)):
            for done, record in enumerate(results, 1):
                if record["seed"] in replaced:
                    store.keep_old(records[record["seed"]])
                store.save(record)
                records[record["seed"]] = record
                if progress:
                    progress(done, len(missing))
        notes = [f"{note} It was computed again." for note in notes]
        notes += [f"Old cells computed again: {len(replaced)}. Their files are kept in old/."] * bool(replaced)
        notes += _about_old(records.values())
        notes += notes_of(tables)
        study = Study(checked.title, store.folder, len(missing), tuple(notes), _in_order(cells, records))
        write_report(study)
    return study


def load_study(folder: str | os.PathLike[str]) -> Study:
    """Read a study's folder, finished or not, without changing it."""
    store = Store(folder)
    if (plan := store.stored_plan()) is None:
        raise ValueError(f"{folder} holds no readable study.json; run the plan there")
    cells = plan.cells()
    records, notes = store.load(cells)
    return Study(plan.title, store.folder, 0, (*notes, *_about_old(records.values())), _in_order(cells, records))


def _in_order(cells: list[Cell], records: dict[str, Record]) -> list[Record]:
    return [records.get(cell.key) or cell.record(None, "not computed yet") for cell in cells]


def _about_old(records: Collection[Record]) -> list[str]:
    revisions = [revision_of(record) for record in records if record["result"]]
    wrong = sum(revision in WRONG_REVISIONS for revision in revisions)
    sound = sum(revision < REVISION for revision in revisions) - wrong
    notes = {
        f"Old cells whose methods could give wrong bounds: {wrong}. Run the plan to compute them again.": wrong,
        f"Old cells, from earlier methods: {sound}. --recompute-old computes them again.": sound,
    }
    return [note for note, count in notes.items() if count]
