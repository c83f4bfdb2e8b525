"""Writing files safely."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """An OSError within names `path`. The system's own names a temporary file, or none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def check_writable(folder: Path) -> None:
    """By writing there, since permissions do not show a full disk or what a file server allows."""
    with writing(folder), tempfile.TemporaryFile(dir=folder) as trial:
        trial.write(b" ")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Whatever happens, `path` holds either what it held before or all of `content`."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with writing(path):
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
