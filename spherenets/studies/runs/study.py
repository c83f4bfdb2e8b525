"""Running a plan, and loading what it stored."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from spherenets._support.threads import thread_count
from spherenets._support.types import Progress
from spherenets.io.folders import keep_inputs
from spherenets.io.tables import Table
from spherenets.studies.runs import runners
from spherenets.studies.runs.cell import Cell, Record, is_doubtful, is_old
from spherenets.studies.runs.plan import PlanLike, read_plan
from spherenets.studies.runs.points import notes_of
from spherenets.studies.runs.report import check_report, write_report
from spherenets.studies.runs.results import Study
from spherenets.studies.runs.store import Store
from tensors.checks import whole_number


def run_study(
    plan: PlanLike, out: str | os.PathLike[str], *, workers: int | None = None, scheduler: str | None = None,
    client: Any = None, progress: Progress | None = None, recompute_old: bool = False,
) -> Study:  # fmt: skip
    """Compute the cells of `plan`, a TOML file or a dictionary, that the folder `out` lacks, and write the report.

    They run in `workers` local processes (by default one a core, and with 1 in this process), or on Dask through a
    `scheduler`'s address or a `client`, which may also be a cluster. The numbers are the same wherever they run.

    A plan that names a model runs that file's code.

    Cells from an earlier revision of the methods are reused, unless that revision could give wrong bounds or
    `recompute_old` is set. A cell that is computed again leaves its old file in `out`/old, and stays if that fails.
    """
    if sum(option is not None for option in (workers, scheduler, client)) > 1:
        raise ValueError("give only one of workers, scheduler and client")
    processes = thread_count() if workers is None else whole_number("workers", workers, 1, 1024)
    tables: list[Table] = []
    checked, store = read_plan(plan, tables), Store(out)
    inputs = [table.path for table in tables] + ([] if isinstance(plan, Mapping) else [Path(plan)])
    keep_inputs(inputs, [store.folder / "study.json"])
    stored, cells = store.stored_plan(), checked.cells()
    checked.check_networks(stored.activations if stored else ())
    with runners.connected(client if scheduler is None else scheduler) as cluster, store.locked():
        records, notes = store.load(cells)
        check_report(store.folder, cells, inputs)
        store.begin(checked, store.stored_plan())
        outdated = is_old if recompute_old else is_doubtful
        old = {key for key, record in records.items() if record["result"] and outdated(record)}
        missing = [cell for cell in cells if cell.key in old or not records.get(cell.key, {}).get("result")]
        kept, causes = None, {}
        if any(map(is_doubtful, records.values())):  # first, so that they are marked however this run ends
            kept = write_report(Study(checked.title, store.folder, 0, (), _in_order(cells, records)))
        with closing(runners.results(missing, cluster, processes)) as results:
            for done, record in enumerate(results, 1):
                if (key := record["seed"]) in old and record["error"]:
                    causes[key] = record["error"]
                else:
                    if key in old:
                        store.keep_old(records[key])
                    store.save(record)
                    records[key] = record
                if progress:
                    progress(done, len(missing))
        notes = [f"{note} It was computed again." for note in notes]
        notes += _about_replaced(len(old), Counter(causes.values())) + _about_old(records.values()) + notes_of(tables)
        study = Study(checked.title, store.folder, len(missing), tuple(notes), _in_order(cells, records), len(causes))
        if kept := write_report(study) or kept:
            study = replace(study, notes=(*notes, f"The earlier report is kept in {kept}."))
    return study


def load_study(folder: str | os.PathLike[str]) -> Study:
    """Read a study's folder, finished or not, without changing it. No model's code is run."""
    store = Store(folder)
    if (plan := store.stored_plan()) is None:
        raise ValueError(f"{folder} holds no readable study.json; run the plan there")
    cells = plan.cells()
    records, notes = store.load(cells)
    return Study(plan.title, store.folder, 0, (*notes, *_about_old(records.values())), _in_order(cells, records))


def _in_order(cells: list[Cell], records: dict[str, Record]) -> list[Record]:
    return [records.get(cell.key) or cell.record(None, "not computed yet") for cell in cells]


def _about_replaced(tried: int, causes: Counter[str]) -> list[str]:
    count = tried - causes.total()
    notes = [f"Old cells computed again: {count}. Their files are kept in old/."] * bool(count)
    return notes + [f"Old cells that stay, as computing them failed: {n}. {cause}" for cause, n in causes.items()]


def _about_old(records: Collection[Record]) -> list[str]:
    wrong = sum(map(is_doubtful, records))
    sound = sum(is_old(record) for record in records if record["result"]) - wrong
    notes = {
        f"Old cells whose methods could give wrong bounds: {wrong}. Run the plan to compute them again.": wrong,
        f"Old cells, from earlier methods: {sound}. --recompute-old computes them again.": sound,
    }
    return [note for note, count in notes.items() if count]
