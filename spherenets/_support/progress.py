"""Progress of a long job: its parts, and a bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from spherenets._support.types import Progress

Shown = Progress | bool | None  # a callback, a bar or none; None is a bar if the job is long and someone is watching
_STEPS = 100  # to a part
_LONG = 2  # seconds


def part_of(progress: Progress | None, index: int, parts: int) -> Progress:
    """The callback for one part, which reports to the whole job's."""

    def within(done: int, total: int) -> None:
        if progress:
            progress(_STEPS * index + _STEPS * done // total, _STEPS * parts)

    return within


@contextmanager
def reporting(what: str, progress: Shown) -> Iterator[Progress]:
    """A callback for (done, total), which does what `progress` asks for. A bar goes to standard error."""
    if callable(progress):
        yield progress
    elif progress not in (None, True, False):
        raise ValueError(f"progress must be True, False, None or a function of (done, total), not {progress!r}")
    elif progress or (progress is None and _is_watched()):
        from tqdm import tqdm

        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(desc=what, delay=0 if progress else _LONG, leave=bool(progress), bar_format=layout) as bar:

            def update(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            yield update
    else:
        yield lambda done, total: None


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook."""
    return type(sys.stderr).__module__.startswith("ipykernel") or getattr(sys.stderr, "isatty", bool)()
