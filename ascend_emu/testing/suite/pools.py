"""Running jobs in other processes. Every job gives its value or a `Lost`, whatever becomes of its worker."""

import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.memory import available_memory
from ascend_emu.testing.inputs.targets import installed
from ascend_emu.testing.inputs.tracebacks import users_traceback
from ascend_emu.testing.verdicts.digests import source_digest

Job = Callable[[], Any]

_WORKER_BYTES = 400 << 20  # of Python, NumPy and Numba while it compiles
_one_at_a_time = threading.Lock()  # Dask workers have threads, and warning filters are global


@dataclass(frozen=True)
class Lost:
    reason: str
    bad_call: bool = False


def _attempt(job: Job) -> Any:
    try:
        return job()
    except InputError as error:
        return Lost(str(error), bad_call=True)
    except BaseException as error:
        return Lost(f"{error!r}\n{users_traceback(error)}")


class LocalPool:
    """Each worker holds one job at a time, so that a death or a hang is charged to that job alone.

    The standard library's pools cannot do that: one dead worker fails every job, or is waited for for ever. Pebble's
    misses a worker that exits with 0, breaks when an idle one is killed, and takes 3 s to stop each that is computing.
    """

    def __init__(self, workers: int, timeout: float, patience: float = 0) -> None:
        """A second worker is started only for jobs that have waited for `patience` seconds."""
        self.patience = patience
        self.workers, self.timeout, self.memory = workers, timeout, available_memory()
        self.processes: dict[Any, Any] = {}  # by their pipes

    def map(self, jobs: Sequence[Job], needs: Sequence[int] = ()) -> Iterator[tuple[int, Any]]:
        """Each job's index and outcome, as it ends. Jobs run side by side only while their `needs` fit in memory."""
        waiting, needs = deque(enumerate(jobs)), needs or [0] * len(jobs)
        busy: dict[Any, tuple[int, float]] = {}
        grows_at = time.monotonic() + self.patience
        while waiting or busy:
            is_early = time.monotonic() < grows_at
            while waiting and self._has_room([needs[index] for index, _ in (waiting[0], *busy.values())], is_early):
                for pipe in [each for each in self.processes if each not in busy and each.poll()]:
                    self._bury(pipe)  # it died while idle
                pipe = next((each for each in self.processes if each not in busy), None) or self._start()
                index, job = waiting.popleft()
                try:
                    pipe.send(job)
                    busy[pipe] = index, time.monotonic() + self.timeout
                except OSError:
                    yield index, self._bury(pipe)
            first = min((deadline for _, deadline in busy.values()), default=0)
            ready = wait(list(busy), (min(first, grows_at) if is_early else first) - time.monotonic())
            for pipe, (index, deadline) in list(busy.items()):
                if pipe in ready:
                    del busy[pipe]
                    yield index, self._receive(pipe)
                elif time.monotonic() > deadline and not pipe.poll():
                    del busy[pipe]
                    self._bury(pipe)
                    yield index, Lost(f"it did not finish in {self.timeout:g} s (--timeout)")

    def start_ahead(self, module: str) -> None:
        """The first worker then imports what its jobs need while this process does."""
        self._start(module)

    def close(self) -> None:
        for pipe in list(self.processes):
            self._bury(pipe)

    def _has_room(self, needs: list[int], is_early: bool) -> bool:
        together = sum(needs) + _WORKER_BYTES * max(len(needs), len(self.processes))
        most = len(self.processes) if is_early else self.workers
        return len(needs) == 1 or (len(needs) <= most and together <= self.memory)

    def _start(self, module: str = __name__) -> Any:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        self.processes[ours] = context.Process(target=_serve, args=(theirs, module), daemon=True)
        self.processes[ours].start()
        theirs.close()
        return ours

    def _receive(self, pipe: Any) -> Any:
        try:
            return pipe.recv()
        except (EOFError, OSError):
            self.processes[pipe].join(5)
            return self._bury(pipe)

    def _bury(self, pipe: Any) -> Lost:
        process = self.processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()
        code = process.exitcode
        return Lost(f"its worker died: {signal.strsignal(-code) if code < 0 else f'exit status {code}'}")


def _serve(pipe: Connection, module: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.dup2(2, 1)  # what a kernel prints must not mix with the report
    import_module(module)
    while True:
        try:
            outcome = _attempt(pipe.recv())
            sys.stdout.flush()
            pipe.send(outcome)
        except (EOFError, BrokenPipeError):
            return


def _end_with_parent() -> None:
    """A parent that is killed cannot end a worker whose kernel hangs."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


class DaskPool:
    def __init__(self, address: str, timeout: float) -> None:
        try:
            from distributed import Client
            from distributed.comm import get_address_host
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'ascend-emu[dask]'") from None
        try:
            get_address_host(address)  # a Client that fails on its address hangs when it is collected
            self.client = Client(address, timeout=min(timeout, 15), set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        self.timeout = timeout

    def map(self, jobs: Sequence[Job], needs: Sequence[int] = ()) -> Iterator[tuple[int, Any]]:
        """Each job's index and outcome, as it ends. The cluster looks after its own memory."""
        suspects = []
        for index, outcome in self._submit(jobs):
            if isinstance(outcome, Exception):
                suspects.append(index)
            else:
                yield index, outcome
        # Dask blames every job that a dying worker held. Alone, each is judged for itself.
        for index in suspects:
            ((_, outcome),) = self._submit([jobs[index]])
            yield index, Lost(f"its worker died: {outcome}") if isinstance(outcome, Exception) else outcome

    def _submit(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        left, ended = {}, queue.SimpleQueue[Any]()
        if self.client.status == "running":
            for index, future in enumerate(self.client.map(_on_cluster, list(jobs), pure=False, code=_code_digest())):
                left[future] = index
                future.add_done_callback(ended.put)
        else:
            yield from ((index, Lost("the Dask cluster no longer answers")) for index in range(len(jobs)))
        while left:
            try:
                future = ended.get(timeout=self.timeout)
            except queue.Empty:
                self.close()
                lost = Lost(f"the cluster finished nothing for {self.timeout:g} s (--timeout)")
                yield from ((index, lost) for index in left.values())
                return
            try:
                outcome = future.result(self.timeout)
            except Exception as error:
                outcome = error
            future.release()
            yield left.pop(future), outcome

    def close(self) -> None:
        self.client.close()


def _on_cluster(job: Job, code: str) -> Any:
    if code != _code_digest():
        return Lost("a Dask worker has other code for ascend-emu or its operators; install the same and restart it")
    with _one_at_a_time:
        return _attempt(job)


@cache
def _code_digest() -> str:
    """Of the sources of the emulator and the installed operators, as this process first saw them."""
    modules = sorted({"ascend_emu", "ascend_emu.tiling", *(point.module for point in installed().values())})
    origins = [Path(spec.origin) for spec in map(find_spec, modules) if spec and spec.origin]
    return source_digest({f for at in origins for f in (at.parent.rglob("*.py") if at.stem == "__init__" else [at])})
