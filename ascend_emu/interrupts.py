"""Keeping Ctrl-C out of work that it would leave half done."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def deferred() -> Iterator[Callable[[], None]]:
    """Ctrl-C acts at the end, or earlier where the function that this gives is called."""
    handler, thread = signal.getsignal(signal.SIGINT), threading.current_thread()
    if thread is not threading.main_thread() or not callable(handler):
        yield lambda: None
        return
    pending: list[tuple[Any, ...]] = []

    def deliver() -> None:
        if pending and threading.current_thread() is thread:
            arguments, pending[:] = pending[0], []
            handler(*arguments)

    signal.signal(signal.SIGINT, lambda *arguments: pending.append(arguments))
    try:
        yield deliver
    finally:
        signal.signal(signal.SIGINT, handler)
        deliver()
