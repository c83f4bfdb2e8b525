"""How a command meets its process: the two streams, requests to stop, and the exit status."""

import errno
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from spherenets._support.signals import on_stop
from spherenets.io.output import visible

_BAD_INPUT, _OWN_FAULT, _SIGNALLED = 2, 70, 128  # as in argparse, sysexits.h and the shell
_received: list[int] = []


class _Stream:
    """Prints users' text as text, whatever the encoding. Once its reader has gone, it drops what it is given."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.gone = stream, stream is None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self.draw(visible(text))
        return len(text)

    def draw(self, text: str) -> None:
        """With its control characters."""
        if not self.gone:
            encoding = getattr(self._stream, "encoding", None) or "utf-8"
            try:
                self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
                self._stream.flush()
            except OSError as error:
                self.gone = True
                if not isinstance(error, BrokenPipeError) and error.errno != errno.EIO:  # a closed terminal
                    raise OSError(f"cannot print: {error.strerror}") from None

    def flush(self) -> None:
        """Every write is flushed."""

    def isatty(self) -> bool:
        return not self.gone and self._stream.isatty()


class _Bar(_Stream):
    def write(self, text: str) -> int:
        getattr(self._stream, "draw", self._stream.write)(text)
        return len(text)


def reader_has_gone() -> bool:
    """Whether a reader of standard output, such as `head`, has what it wanted."""
    return getattr(sys.stdout, "gone", False)


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[int, int], None]]:
    """A callback for (done, total) that shows on standard error once the work has taken two seconds."""
    from tqdm import tqdm

    layout, interval = "{l_bar}{bar}| {elapsed}<{remaining}", 0.2 if sys.stderr.isatty() else 5
    options = {"delay": 2, "leave": False, "mininterval": interval, "bar_format": layout, "miniters": 0}
    with tqdm(desc=visible(what), file=_Bar(sys.stderr), dynamic_ncols=sys.stderr.isatty(), **options) as bar:

        def update(done: int, total: int) -> None:
            if _received:  # Python drops an exception that is raised in a callback from C, as while Numba compiles
                raise KeyboardInterrupt
            bar.total = total
            bar.update(done - bar.n)

        yield update


def _stop(number: int) -> NoReturn:
    _received.append(number)
    raise KeyboardInterrupt


def exit_status(command: Callable[[], int | None]) -> int:
    """Run it. A failure becomes one line, and every request to stop acts as Ctrl-C does."""
    before = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = streams = _Stream(sys.stdout), _Stream(sys.stderr)
    try:
        with on_stop(_stop):
            return command() or 0
    except (KeyboardInterrupt, Exception) as error:
        status, message = _explained(error)
        with suppress(OSError):
            print("spherenets:", " ".join(message.split()), file=sys.stderr)
        return status
    finally:
        _received.clear()
        # Python would flush a broken stream as it exits, and complain.
        sys.stdout, sys.stderr = (None if stream.gone else own for stream, own in zip(streams, before, strict=True))


def _explained(error: BaseException) -> tuple[int, str]:
    if _received or isinstance(error, KeyboardInterrupt):
        return _SIGNALLED + [*_received, signal.SIGINT][0], "interrupted"
    from numpy.linalg import LinAlgError  # a ValueError, though never the user's

    if isinstance(error, RuntimeError | ArithmeticError | LinAlgError):
        return _OWN_FAULT, f"failed, and not because of the input: {type(error).__name__}: {error}"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return _BAD_INPUT, f"error: {error.filename}: {error.strerror}"
    if isinstance(error, ValueError | OSError | ImportError):
        return _BAD_INPUT, f"error: {error}"
    raise error
