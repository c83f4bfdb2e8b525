"""A study's folder: study.json holds the plan, and cells/ one checksummed file for each finished cell."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from spherenets._support.files import write_atomically
from spherenets.io.folders import PRIVATE
from spherenets.io.records import Damaged, Records
from spherenets.studies.runs.cell import Cell, Record, revision_of
from spherenets.studies.runs.plan import Plan

_PARTIAL, _CELL = re.compile(r"\.[0-9a-f]{32}\.partial"), re.compile(r"[0-9a-f]{32}\.json")
_LOCK = ".spherenets.lock"


def _migrated(record: Record) -> Record:
    """In format 1 every level was asymptotic. The file itself stays as it is."""
    if record["format_version"] == 1 and record["result"]:
        return record | {"result": record["result"] | {"lower_finite_sample": False, "upper_finite_sample": False}}
    return record


class Store:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._cells = Records(self.folder / "cells", "cell", version=2)
        self._manifest = Records(self.folder, "study", version=2)

    def stored_plan(self) -> Plan | None:
        """None if the folder is new, or ours with its plan lost. Any other folder is refused."""
        if self.folder.is_file():
            raise ValueError(f"a study needs a folder, and {self.folder} is a file")
        try:
            return Plan(**{"samples_wf_inf": False} | self._manifest.read("study")["plan"])
        except (FileNotFoundError, Damaged):
            names = [path.name for path in self.folder.glob("*") if path.name not in (_LOCK, PRIVATE)]
            names = [name for name in names if not _PARTIAL.fullmatch(name)]
            if names and not any(_CELL.fullmatch(path.name) for path in self._cells.folder.glob("*")):
                raise ValueError(
                    f"{self.folder} holds other files, such as {min(names)!r}; choose a new or empty folder"
                ) from None
            return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its process dies, so a killed run never blocks the next."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.folder / _LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise ValueError(f"{self.folder} is in use by another run") from None
        with held:
            yield

    def begin(self, plan: Plan, stored: Plan | None) -> None:
        if plan != stored:
            self._manifest.write("study", {"plan": {key: value for key, value in vars(plan).items() if key != "files"}})
        self._cells.folder.mkdir(exist_ok=True)
        for folder in (self.folder, self._cells.folder, self.folder / "figures", self.folder / "old"):
            for path in folder.glob(".*.partial"):
                if _PARTIAL.fullmatch(path.name):
                    path.unlink()

    def load(self, cells: list[Cell]) -> tuple[dict[str, Record], list[str]]:
        """The records that are stored, by key, and a note for each that is damaged."""
        records, notes = {}, []
        for cell in cells:
            try:
                if (record := self._cells.read(cell.key))["parameters"] != cell.parameters:
                    raise Damaged
                records[cell.key] = _migrated(record)
            except Damaged:
                which = cell.subject + ", dim {dim}, width {width}".format_map(cell.parameters)
                notes.append(f"The cell {cell.key}.json ({which}) was damaged.")
            except FileNotFoundError:
                pass
        return records, notes

    def save(self, record: Record) -> None:
        try:
            self._cells.write(record["seed"], record)
        except OSError as error:
            raise OSError(
                f"cannot write {error.filename}: {error.strerror}. Stored cells are safe; run again to resume"
            ) from None

    def keep_old(self, record: Record) -> None:
        """Copy a stored cell's file to where the next result will not replace it."""
        (self.folder / "old").mkdir(exist_ok=True)
        copy = self.folder / "old" / f"{record['seed']}.revision-{revision_of(record)}.json"
        write_atomically(copy, self._cells.path(record["seed"]).read_bytes())
