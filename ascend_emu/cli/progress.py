"""Progress of long work, shown on a terminal only."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ascend_emu.progress import Listener, listening

_PATIENCE = 0.5  # seconds


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function to call with what is going on, how much is done, and the total (0 if it is not known)."""
    if not sys.stderr.isatty():
        yield lambda what, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("starting", total=None)

        def show(what: str, done: int, total: int) -> None:
            bar.update(
                task, description=f"{what} {done}/{total}" if total else what, completed=done, total=total or None
            )

        yield show


@contextmanager
def launch_progress() -> Iterator[None]:
    """Shows the compiling and the cores of the launches within it, once they have taken long enough to matter."""
    with ExitStack() as stack:
        yield stack.enter_context(listening(_LaunchBar(stack))) if sys.stderr.isatty() else None


@contextmanager
def build_progress() -> Iterator[None]:
    """Shows what a C++ build makes for the first time. Under make or in a log, that is a line for each."""
    with ExitStack() as stack:
        yield stack.enter_context(listening(_BuildBar(stack)))


class _BuildBar(Listener):
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack.enter_context(ExitStack())

    def building(self, label: str | None) -> None:
        self._stack.close()
        if label and sys.stderr.isatty():
            self._stack.enter_context(progress_bar())(f"building {label}", 0, 0)
        elif label:
            print(f"ascend-emu: building {label}", file=sys.stderr, flush=True)


class _LaunchBar(Listener):
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._due = stack, time.monotonic() + _PATIENCE
        self._show: Callable[[str, int, int], None] | None = None

    def compiling(self, label: str | None) -> None:
        self.running(f"compiling {label} (kept for later runs)" if label else "running", 0, 0)

    def running(self, name: str, done: int, total: int) -> None:
        if time.monotonic() >= self._due:
            self._show = self._show or self._stack.enter_context(progress_bar())
            self._show(f"{name}: core" if total else name, done, total)
