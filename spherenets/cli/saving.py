"""A command's result: saved first, and then printed."""

import argparse
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from spherenets.io.folders import PRIVATE, InTheWay, Outputs, Saved
from spherenets.io.output import csv_text, figure_bytes, flat_rows, json_text

Step = TypeVar("Step")
_FIGURES = ("png", "pdf")
_CHECKPOINT_SECONDS = 2.0


class Result(NamedTuple):
    """`body` is the JSON document, whose `rows` make the CSV. `texts`, by suffix, add to these or stand in for them."""

    body: Mapping[str, Any]
    text: str
    figure: Callable[[], Any] | None
    texts: Mapping[str, str | bytes] | None = None


def _names(kind: str, variant: str) -> dict[str, str]:
    """All that the command may write, by suffix."""
    suffixes = ["json", "csv", *["tex"] * (kind in ("rates", "deep")), *_FIGURES]
    return {s: f"{kind}{variant}.{s}" for s in suffixes} | ({"nc": f"draws{variant}.nc"} if kind == "regress" else {})


def _outputs(folder: Path, kind: str, variant: str = "") -> Outputs:
    return Outputs(folder, kind + variant, list(_names(kind, variant).values()))


def _free_variant(folder: Path, kind: str, word: str) -> str:
    variants = (f".{word}-{number}" if number > 1 else f".{word}" for number in count(1))
    return next(variant for variant in variants if _outputs(folder, kind, variant).is_free())


def prepare_folder(arguments: argparse.Namespace, figure: bool = True) -> None:
    """Check and make the folder before the work, so that a bad path costs nothing."""
    if arguments.out:
        inputs = [path for name, path in vars(arguments).items() if isinstance(path, Path) and name != "out"]
        needed = [name for suffix, name in _names(arguments.command, "").items() if figure or suffix not in _FIGURES]
        _outputs(arguments.out, arguments.command).check(inputs, needed)


def emit(
    arguments: argparse.Namespace, kind: str, body: Mapping[str, Any], text: str, figure: Callable[[], Any] | None,
    texts: Mapping[str, str | bytes] | None = None,
) -> None:  # fmt: skip
    """With --out write the files, and print the table or the JSON document."""
    _Destination(arguments, kind).emit(Result(body, text, figure, texts), complete=True)


@contextmanager
def in_steps(
    arguments: argparse.Namespace, kind: str, result_of: Callable[[Step, bool], Result]
) -> Iterator[Callable[[Step], None]]:
    """Gives a function that takes the work so far. However the block ends, the last that it took is emitted.

    `result_of` takes that and whether it is complete. A long run is also saved as it goes, in case it is killed.
    """
    steps = _Steps(_Destination(arguments, kind), result_of)
    try:
        yield steps.take
    except BaseException:
        steps.finish(complete=False)
        raise
    steps.finish(complete=True)


def tell(saved: Saved) -> None:
    """What became of the earlier files."""
    if saved.removed:
        print("removed", ", ".join(map(str, saved.removed)), "of the earlier run", file=sys.stderr)
    if saved.kept:
        print("the files of the earlier run are now in", saved.kept, file=sys.stderr)


class _Destination:
    def __init__(self, arguments: argparse.Namespace, kind: str) -> None:
        self.folder, self._as_json, self._kind = arguments.out, arguments.json, kind
        self._partial: str | None = None  # the variant of the names that this run has taken while it is unfinished

    def emit(self, result: Result, complete: bool) -> None:
        """What is computed is printed even if it cannot be saved, and saved even if it cannot be drawn."""
        figures: dict[str, bytes] = {}
        saved = None
        try:
            try:
                if self.folder and result.figure:
                    figure = result.figure()
                    figures = {suffix: figure_bytes(figure, suffix) for suffix in _FIGURES}
            finally:
                saved = self.save(result, complete, figures) if self.folder else None
        finally:
            print(json_text(self._kind, result.body).rstrip() if self._as_json else result.text)
            if saved:
                print("wrote", ", ".join(map(str, saved.written)), file=sys.stderr)
                tell(saved)
        if not self.folder and result.figure and not self._as_json and sys.stderr.isatty():
            latex = "LaTeX, " * ("tex" in (result.texts or ()))
            print(f"Add --out DIR for the figure, {latex}CSV and JSON.", file=sys.stderr)

    def save(self, result: Result, complete: bool, figures: Mapping[str, bytes]) -> Saved:
        contents: dict[str, str | bytes] = {"json": json_text(self._kind, result.body)}
        if "rows" in result.body:
            contents["csv"] = csv_text(flat_rows(result.body))
        contents |= {**(result.texts or {}), **figures}
        if not complete:
            if self._partial is None:
                free = _outputs(self.folder, self._kind).is_free()
                self._partial = "" if free else _free_variant(self.folder, self._kind, "partial")
            self._partial, saved = self._write(self._partial, "partial", contents)
            return saved
        saved = self._write("", "new", contents)[1]
        for record in sorted((self.folder / PRIVATE).iterdir()):
            if match := re.fullmatch(rf"{self._kind}(\.partial(-\d+)?)\.sha256", record.name):
                removed = _outputs(self.folder, self._kind, match[1]).replace({}).removed
                saved.removed.extend(removed * (match[1] != self._partial))
        return saved

    def _write(self, variant: str, otherwise: str, contents: Mapping[str, str | bytes]) -> tuple[str, Saved]:
        """If the user has taken one of the names during the run, the result takes others."""
        try:
            named = {_names(self._kind, variant)[suffix]: content for suffix, content in contents.items()}
            return variant, _outputs(self.folder, self._kind, variant).replace(named)
        except InTheWay:
            return self._write(_free_variant(self.folder, self._kind, otherwise), otherwise, contents)


class _Steps(Generic[Step]):
    def __init__(self, destination: _Destination, result_of: Callable[[Step, bool], Result]) -> None:
        self._destination, self._result_of = destination, result_of
        self._last: Step | None = None
        self._saved_at = time.monotonic()

    def take(self, step: Step) -> None:
        self._last = step
        if self._destination.folder and time.monotonic() - self._saved_at >= _CHECKPOINT_SECONDS:
            self._destination.save(self._result_of(step, False), False, {})
            self._saved_at = time.monotonic()

    def finish(self, complete: bool) -> None:
        if self._last is not None:
            self._destination.emit(self._result_of(self._last, complete), complete)
