"""Finished pieces of a long run, one checksummed JSON file each, so that a stopped run resumes."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spherenets._support.files import write_atomically, writing
from spherenets.io.output import check_format, header


class Damaged(Exception):
    """A file that is not a whole record of its kind."""


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Records:
    """The files NAME.json of one kind in a folder. They are written in the format `version`, and read up to it."""

    folder: Path
    kind: str
    version: int
    without_checksum: Collection[int] = ()  # earlier formats

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def write(self, name: str, body: Mapping[str, Any]) -> None:
        document = header(self.kind, self.version) | dict(body)
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path(name), json.dumps(document | {"checksum": digest(document)}, allow_nan=False) + "\n")

    def read(self, name: str) -> dict[str, Any]:
        """Raises FileNotFoundError or Damaged where the record is to be made again."""
        try:
            document = json.loads(self.path(name).read_bytes())
        except ValueError:
            raise Damaged from None
        if not isinstance(document, dict) or document.get("format") != f"spherenets.{self.kind}":
            raise Damaged
        if not isinstance(version := document.get("format_version"), int):
            raise Damaged
        check_format(self.path(name), version, self.version)
        if document.pop("checksum", None) != digest(document) and version not in self.without_checksum:
            raise Damaged
        return document
