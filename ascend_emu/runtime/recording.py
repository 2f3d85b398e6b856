"""The streams of a launch, in the order in which they run."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from ascend_emu.check.checker import Checker
from ascend_emu.core.machine.state import Machine
from ascend_emu.core.stream.faults import merge
from ascend_emu.core.stream.ops import Op, ops_of
from ascend_emu.core.stream.regions import Regions
from ascend_emu.core.stream.runner import Execution
from ascend_emu.core.sync import next_core
from ascend_emu.isa import control
from ascend_emu.isa.mode import Mode

_WORTH_MERGING = 256  # faults
_WORTH_THREADS = 1 << 20  # bytes in a launch's arrays


class Segment(NamedTuple):
    core: int
    words: bytes
    last: bool  # the core ends with it


Batch = Sequence[Segment]  # of different cores, which may run at once; an empty one is a barrier between cores


def _next_core_op(mode: Mode) -> Op:
    return Op(control.END, next_core)


@dataclass
class Recording:
    regions: Regions
    batches: list[Batch] = field(default_factory=list)
    nbytes: int = 0

    def segments(self) -> Iterator[Segment]:
        return (segment for batch in self.batches for segment in batch)

    def on_one_machine(self, execution: Execution, threads: int) -> "Recording":
        """For unchecked replays: the cores' streams end to end, if they would run one after another anyway."""
        segments = list(self.segments())
        if Player(execution, threads).threads > 1 or not all(segment.last for segment in segments):
            return self
        op = ops_of(Mode(execution.chip.arch))[_next_core_op,]
        words = op.pack(op.id, 0).join(segment.words for segment in segments)
        return Recording(self.regions, [[Segment(0, words, True)]], self.nbytes)

    def play(self, execution: Execution, threads: int = 1) -> None:
        player = Player(execution, threads)
        for batch in self.batches:
            player.run(batch)


class Player:
    def __init__(self, execution: Execution, threads: int) -> None:
        self.execution = execution
        self.threads = threads if execution.executing and execution.regions.nbytes >= _WORTH_THREADS else 1
        self.machines: dict[int, Machine] = {}  # of the cores that have started and not ended
        self.checker = execution.observer if isinstance(execution.observer, Checker) else None
        self._most_faults = _WORTH_MERGING

    def run(self, batch: Batch) -> None:
        execution, checker = self.execution, self.checker
        if not batch and execution.observer:
            execution.observer.barrier()
        if checker:
            checker.gm.doubts.keep(batch)
        if len(batch) < 2 or self.threads == 1 or not self._may_share(batch):
            for segment in batch:
                self._feed(*segment)
        elif checker:
            checker.hold()
            self._share(batch)
            checker.catch_up(segment.core for segment in batch)
        else:
            self._share(batch)
        if len(execution.faults) > self._most_faults:
            execution.faults[:] = merge(execution.faults)
            self._most_faults = 2 * len(execution.faults) + _WORTH_MERGING

    def _may_share(self, batch: Batch) -> bool:
        """Cores that race must give the same bits, and find the same junk, each time."""
        meets = self.checker and self.checker.may_meet_in_workspace(segment.words for segment in batch)
        return not (meets or self.execution.faults.may_waive_races())

    def _share(self, batch: Batch) -> None:
        waiting, helpers = list(reversed(batch)), min(self.threads, len(batch)) - 1
        futures: list[Future[None]] = []
        try:
            futures += (_pool(os.getpid()).submit(self._drain, waiting) for _ in range(helpers))
            self._drain(waiting)
            wait(futures)
        except BaseException:
            self.execution.is_abandoned = True
            waiting.clear()
            wait(futures)  # they write to arrays that the caller may be about to free
            raise
        for future in futures:
            future.result()

    def _drain(self, waiting: list[Segment]) -> None:
        while waiting:
            try:
                segment = waiting.pop()
            except IndexError:  # another thread took it
                return
            self._feed(*segment)

    def _feed(self, core: int, words: bytes, last: bool) -> None:
        execution = self.execution
        if not (machine := self.machines.pop(core, None)):
            machine = self.checker.open(core, words if last else None) if self.checker else execution.open(core)
        execution.feed(machine, words, last)
        if last:
            execution.close(machine)
        else:
            self.machines[core] = machine


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(256, "ascend-emu")
