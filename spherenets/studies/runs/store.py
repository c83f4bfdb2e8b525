"""A study's folder: study.json holds the plan, and cells/ one checksummed file for each finished cell."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock

from spherenets._support.files import write_atomically
from spherenets.io.folders import PRIVATE
from spherenets.studies.runs.cell import Cell, Record, digest, revision_of
from spherenets.studies.runs.plan import Plan

FORMAT_VERSIONS = {"study": 2, "cell": 2}
_PARTIAL, _CELL = re.compile(r"\.[0-9a-f]{32}\.partial"), re.compile(r"[0-9a-f]{32}\.json")
_LOCK = ".spherenets.lock"


class Damaged(Exception):
    """A file of ours that does not match its checksum."""


def _migrated(record: Record) -> Record:
    """In format 1 every level was asymptotic. The file itself stays as it is."""
    if record["format_version"] == 1 and record["result"]:
        return record | {"result": record["result"] | {"lower_finite_sample": False, "upper_finite_sample": False}}
    return record


class Store:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._cells, self._manifest = self.folder / "cells", self.folder / "study.json"

    def stored_plan(self) -> Plan | None:
        """None if the folder is new, or ours with its plan lost. Any other folder is refused."""
        if self.folder.is_file():
            raise ValueError(f"a study needs a folder, and {self.folder} is a file")
        try:
            return Plan(**{"samples_wf_inf": False} | self._read(self._manifest, "study")["plan"])
        except (FileNotFoundError, Damaged):
            names = [path.name for path in self.folder.glob("*") if path.name not in (_LOCK, PRIVATE)]
            names = [name for name in names if not _PARTIAL.fullmatch(name)]
            if names and not any(_CELL.fullmatch(path.name) for path in self._cells.glob("*")):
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
            self._write(self._manifest, "study", {"plan": asdict(plan)})
        self._cells.mkdir(exist_ok=True)
        for folder in (self.folder, self._cells, self.folder / "figures", self.folder / "old"):
            for path in folder.glob(".*.partial"):
                if _PARTIAL.fullmatch(path.name):
                    path.unlink()

    def load(self, cells: list[Cell]) -> tuple[dict[str, Record], list[str]]:
        """The records that are stored, by key, and a note for each that is damaged."""
        records, notes = {}, []
        for cell in cells:
            path = self._cells / f"{cell.key}.json"
            try:
                if (record := self._read(path, "cell"))["parameters"] != cell.parameters:
                    raise Damaged
                records[cell.key] = _migrated(record)
            except Damaged:
                own = cell.parameters
                notes.append(
                    f"The cell {path.name} ({own['activation']}, dim {own['dim']}, width {own['width']}) was damaged."
                )
            except FileNotFoundError:
                pass
        return records, notes

    def save(self, record: Record) -> None:
        try:
            self._write(self._cells / f"{record['seed']}.json", "cell", record)
        except OSError as error:
            raise OSError(
                f"cannot write {error.filename}: {error.strerror}. Stored cells are safe; run again to resume"
            ) from None

    def keep_old(self, record: Record) -> None:
        """Copy a stored cell's file to where the next result will not replace it."""
        (self.folder / "old").mkdir(exist_ok=True)
        copy = self.folder / "old" / f"{record['seed']}.revision-{revision_of(record)}.json"
        write_atomically(copy, (self._cells / f"{record['seed']}.json").read_bytes())

    def _write(self, path: Path, kind: str, body: dict[str, Any]) -> None:
        document = {"format": f"spherenets.{kind}", "format_version": FORMAT_VERSIONS[kind]} | body
        write_atomically(path, json.dumps(document | {"checksum": digest(document)}, allow_nan=False) + "\n")

    def _read(self, path: Path, kind: str) -> dict[str, Any]:
        try:
            document = json.loads(path.read_bytes())
        except ValueError:
            raise Damaged from None
        if not isinstance(document, dict) or document.get("format") != f"spherenets.{kind}":
            raise Damaged
        if isinstance(version := document.get("format_version"), int) and version > (known := FORMAT_VERSIONS[kind]):
            raise ValueError(
                f"{path} has the newer format {version}, and this release reads {known}; upgrade spherenets"
            )
        if document.pop("checksum", None) != digest(document):
            raise Damaged
        return document
