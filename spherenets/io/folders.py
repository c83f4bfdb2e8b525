"""The files of one result in an output folder. They change together or not at all, and no other file is touched."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from spherenets._support.files import check_writable, write_atomically, writing
from spherenets._support.signals import uninterrupted
from spherenets.io.output import check_format, header

PRIVATE = ".spherenets"  # holds the records, the lock, and files on their way in or out
_FORMAT_VERSION = 1
# How files look that were written without a record.
_MARKS = {
    ".json": rb'\{\s*"format": "spherenets\.',
    ".csv": rb"[^\n]*,format_version\r?\n",
    ".tex": rb"% spherenets ",
    ".html": rb'.*<meta name="generator" content="spherenets ',
    ".nc": rb".*spherenets\.draws",
    ".pdf": rb"(?!.*/CreationDate).*/Creator \(Matplotlib",
    ".png": rb".*Software\0Matplotlib",
}
_TWINS = {".png": ".pdf", ".pdf": ".png"}
_EXAMINED = 2**24  # bytes


class Saved(NamedTuple):
    """`removed` are earlier files that the new result lacks. Those that had no record are in the folder `kept`."""

    written: list[Path]
    removed: list[Path]
    kept: Path | None


class InTheWay(ValueError):
    """A file that is the user's has a name that a result needs."""


def keep_inputs(inputs: Collection[Path], outputs: Iterable[Path]) -> None:
    """Refuse to write over an input, under whatever name or link."""
    for output in filter(Path.exists, outputs):
        for path in inputs:
            if path.exists() and path.samefile(output):
                raise ValueError(f"--out would overwrite the input {path}; choose another folder")


@dataclass(frozen=True)
class Outputs:
    """`names` are all the files that the result `stem` may have. A record holds the SHA-256 of those that it has."""

    folder: Path
    stem: str
    names: Sequence[str]

    def check(self, inputs: Collection[Path] = (), needed: Collection[str] | None = None) -> None:
        """Make the folder, and refuse now whatever would stop the `needed` files, by default all, from being saved."""
        if os.path.lexists(self.folder) and not self.folder.is_dir():
            raise ValueError(f"--out needs a folder, and {self.folder} is a file")
        needed, ours = self.names if needed is None else needed, self.ours()
        keep_inputs(inputs, [self.folder / name for name in (*needed, *ours)])
        self._refuse_others(needed, ours)
        places = {self.folder, self.folder / PRIVATE, *((self.folder / name).parent for name in needed)}
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        for place in filter(Path.exists, sorted(places)):
            check_writable(place)

    def ours(self) -> list[str]:
        """The files that are as they were recorded or, where there is no record, that bear our marks."""
        paths = {name: path for name in self.names if (path := self.folder / name).is_file() and not path.is_symlink()}
        if (record := self._record()) is not None:
            return [name for name, path in paths.items() if name in record and record[name] == _digest(path)]
        marked = [name for name, path in paths.items() if _is_marked(path)]
        return [name for name in marked if self._has_company(name, marked)]

    def _has_company(self, name: str, marked: Collection[str]) -> bool:
        """Anybody's figure may come from Matplotlib. Ours have their twin in the other format, or else a document."""
        stem, suffix = os.path.splitext(name)
        if suffix in _TWINS and (twin := stem + _TWINS[suffix]) in self.names:
            return twin in marked
        return any(Path(other).suffix not in _TWINS for other in marked)

    def is_free(self) -> bool:
        return not any(os.path.lexists(self.folder / name) for name in self.names)

    def holds(self, name: str, content: str) -> bool:
        """Whether the result is whole, with that file."""
        record = self._record() or {}
        return record.get(name) == hashlib.sha256(content.encode()).hexdigest() and {*record} == {*self.ours()}

    def replace(self, contents: Mapping[str, str | bytes]) -> Saved:
        """Put these files in place of the result's earlier ones. If that fails, the folder is as it was."""
        import filelock

        with writing(self.folder):
            (self.folder / PRIVATE).mkdir(parents=True, exist_ok=True)
        new = {name: content.encode() if isinstance(content, str) else content for name, content in contents.items()}
        with filelock.FileLock(self.folder / PRIVATE / "lock"), uninterrupted():
            ours = self.ours()
            self._refuse_others(new, ours)
            unrecorded = self._record() is None and any((self.folder / n).read_bytes() != new.get(n) for n in ours)
            self._swap(new, ours, kept := self._place_to_keep() if unrecorded else None)
        removed = [self.folder / name for name in ours if name not in new and not kept]
        return Saved([self.folder / name for name in new], removed, kept)

    def _swap(self, new: dict[str, bytes], ours: list[str], kept: Path | None) -> None:
        """All that is old leaves before anything new arrives, so not even a kill leaves two runs side by side."""
        incoming, outgoing = (self.folder / PRIVATE / f"{self.stem}.{way}" for way in ("new", "old"))
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in new.items()}
        record = json.dumps(header("files", _FORMAT_VERSION) | {"sha256": digests}, indent=2)
        new = {self._record_name: record.encode()} | new if new else {}
        moves = [(name, self.folder, kept or outgoing) for name in ours]
        moves += [(self._record_name, self.folder, outgoing)] * (self.folder / self._record_name).exists()
        moves += [(name, incoming, self.folder) for name in new]
        done = []
        try:
            for name, content in new.items():
                with writing(self.folder / name):
                    (incoming / name).parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(incoming / name, content)
            for name, source, target in moves:
                with writing(self.folder / name):
                    (target / name).parent.mkdir(parents=True, exist_ok=True)
                    (source / name).replace(target / name)
                done.append((source / name, target / name))
        except BaseException:
            for source, target in reversed(done):
                target.replace(source)
            shutil.rmtree(incoming, ignore_errors=True)
            raise
        for emptied in (incoming, outgoing):
            shutil.rmtree(emptied, ignore_errors=True)

    def _refuse_others(self, needed: Iterable[str], ours: Collection[str]) -> None:
        for name in needed:
            path = self.folder / name
            empty = path.is_file() and not path.is_symlink() and not path.stat().st_size  # as the shell's > makes it
            if os.path.lexists(path) and name not in ours and not empty:
                changed = name in (self._record() or {})
                which = "has changed since spherenets wrote it" if changed else "spherenets did not write"
                raise InTheWay(f"--out would overwrite {path}, which {which}; move it, or choose another folder")

    def _place_to_keep(self) -> Path:
        return next(path for i in count(1) if not os.path.lexists(path := self.folder / "old" / f"{self.stem}-{i}"))

    @property
    def _record_name(self) -> str:
        return f"{PRIVATE}/{self.stem}.sha256"

    def _record(self) -> dict[str, str] | None:
        """None if it is missing or damaged."""
        path = self.folder / self._record_name
        try:
            stored = json.loads(path.read_bytes())
            version, digests = int(stored["format_version"]), dict(stored.get("sha256", ()))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        check_format(path, version, _FORMAT_VERSION)
        return digests or None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_marked(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(_MARKS[path.suffix], file.read(_EXAMINED), re.DOTALL))
