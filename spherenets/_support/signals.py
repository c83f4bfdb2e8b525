"""The signals that ask a program to stop: Ctrl-C, `kill` or a queue's time limit, and a closed terminal."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def on_stop(handler: Callable[[int], None]) -> Iterator[None]:
    """Within, `handler` gets each such signal that is not ignored, as under nohup. Only the main thread has signals."""
    with ExitStack() as restore:
        for number in _STOPS if threading.current_thread() is threading.main_thread() else ():
            if (before := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                restore.callback(signal.signal, number, before)
                signal.signal(number, lambda number, frame: handler(number))
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A request to stop takes effect at the end."""
    received: list[int] = []
    try:
        with on_stop(received.append):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
