"""A launch that has been run once, on copies of its arrays: every record, with the stack in which it was issued."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.stacks import Stack
from ascend_emu.debug.memory import Heap
from ascend_emu.debug.recorder import Layout, Recorder
from ascend_emu.debug.search import record_starts
from ascend_emu.debug.untyped import with_types
from ascend_emu.dtypes import PACKED
from ascend_emu.errors import InputError
from ascend_emu.runtime.launch import Launch

MOST_RECORDS = 1_000_000


class History:
    """Records are numbered in the order in which they run, across all cores. A core's own count is its step."""

    def __init__(self, launch: Launch, limit: int = MOST_RECORDS) -> None:
        originals = [each for each in launch.arrays if isinstance(each, np.ndarray)]
        if len(originals) < len(launch.arrays):
            raise InputError("a Spec holds no data to debug; pass an array")
        numbers = {k: number for number, k in enumerate(launch.positions)}
        blank = [numbers[k] for k in (*launch.blank_outputs, launch.workspace) if k is not None]
        filled = {numbers[k]: value for k, value in launch.filled.items()}
        self.launch, self.heap = launch, Heap(originals, blank, filled, launch.fresh)
        recorder = Recorder(copy := self._on_copies(), limit)
        with self.heap.releasing():
            self.outcome, self._witnesses = recorder.run(), recorder.witnesses
        self.footprint = copy.footprint
        self.outcome.execution.observer = None  # the checker has had its say, and its tables are large
        self.heap.rewind()
        self.last_core, self.last_stack = recorder.last_core, recorder.last_stack
        assert self.outcome.recording
        self.regions, segments = self.outcome.recording.regions, list(self.outcome.recording.segments())
        self.words = np.frombuffer(b"".join(segment.words for segment in segments), np.int64)
        self.outcome.recording.batches.clear()
        self.starts = record_starts(self.words)
        self.ops = self.words[self.starts]
        ends = np.searchsorted(self.starts, np.cumsum([len(segment.words) // 8 for segment in segments]))
        self.cores = np.repeat(np.array([segment.core for segment in segments], int), np.diff(ends, prepend=0))
        order = np.argsort(self.cores, kind="stable")
        self.records_of: list[Array] = np.split(order, np.searchsorted(self.cores[order], range(1, launch.block_dim)))
        self.stacks: list[Stack] = [()] * len(self)
        for core, witness in self._witnesses.items():
            records = self.records_of[core]
            for record, stack in zip(records.tolist(), witness.hand_over(self.ops[records].tolist()), strict=True):
                self.stacks[record] = stack
        notes = sorted(((self.record_at(core, step), text) for core, step, text in recorder.notes), key=itemgetter(0))
        self.output = [(record, text) for record, text in notes if text is not None]
        self.traps = [record for record, text in notes if text is None]  # calls of breakpoint()
        if not launch.outputs:
            self.heap.arrays[:] = with_types(self.heap.arrays, self.words, self.starts, self.stacks)

    def __len__(self) -> int:
        return len(self.starts)

    def record_at(self, core: int, step: int) -> int:
        """The end of the history, if the core never came to that step."""
        known = 0 <= core < len(self.records_of) and 0 <= step < len(self.records_of[core])
        return int(self.records_of[core][step]) if known else len(self)

    def step_of(self, core: int, record: int) -> int:
        return int(np.searchsorted(self.records_of[core], record))

    def layout(self, core: int, record: int) -> Layout:
        """The layout of a core's UB."""
        witness, now = self._witnesses.get(core), self.step_of(core, record)
        if witness is None:
            return Layout()
        return witness.layouts[max(step for step in witness.layouts if step <= now)]

    def _on_copies(self) -> Launch:
        """The launch carries on past faults, on one thread, so that the order of the records is that of their work."""
        launch = self.launch
        arguments = list(launch.arguments)
        for k, copy in zip(launch.positions, self.heap.arrays, strict=True):
            arguments[k] = arguments[k].copy() if copy.dtype in PACKED else copy
        settings = replace(launch.settings, check="warn" if launch.settings.check else False, threads=1)
        made = replace(launch, arguments=arguments, settings=settings)
        made.arrays = [*self.heap.arrays]
        return made
