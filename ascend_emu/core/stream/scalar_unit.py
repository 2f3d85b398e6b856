"""The scalar unit's side of a core: where a kernel's calls become records."""

import struct
import sys
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from sys import _getframe
from typing import Any, Protocol

from ascend_emu.chips import Chip
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import Machine
from ascend_emu.core.stream.ops import Op, ops_of
from ascend_emu.core.stream.regions import Regions
from ascend_emu.core.stream.runner import Execution
from ascend_emu.core.stream.sites import KNOWN_SITES, Sites
from ascend_emu.core.stream.stalls import Stall
from ascend_emu.errors import EmulatorError
from ascend_emu.isa.mode import Mode

CHUNK_RECORDS = 1 << 14


@dataclass
class Meeting:
    """Where some cores signal and others wait."""

    number: int  # from 1
    arrivals: int = 0


class Grid(Protocol):
    """The launch that a core belongs to."""

    chip: Chip
    block_dim: int
    regions: Regions
    execution: Execution
    keeps_records: bool

    def settle(self, core: "ScalarUnit", *, looking: bool = False) -> Machine:
        """Runs what the core has issued, after all that earlier cores have."""

    def meet(self, core: "ScalarUnit") -> None:
        """Suspends the core until every core has come to a barrier."""

    def meeting(self, name: Hashable) -> Meeting:
        """The same one for all cores."""

    def wait(self, core: "ScalarUnit", meeting: Meeting, arrivals: int, what: str) -> None:
        """Suspends the core until so many have arrived."""

    def notice(self, core: "ScalarUnit", read: Hashable, site: int, ref: int) -> None:
        """Hears of each value that a core reads, with what led up to it, and suspends a core that is polling."""

    def complain(self, core: "ScalarUnit", misuse: Misuse, site: int, *, warning: bool = False) -> None:
        """Reports a fault that the kernel can carry on from."""


def is_debugging() -> bool:
    """Whether a Python debugger is attached. Coverage tools trace too, but do not count."""
    tracer, monitoring = sys.gettrace(), getattr(sys, "monitoring", None)
    if monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID):
        return True
    return tracer is not None and "coverage" not in (getattr(tracer, "__module__", None) or type(tracer).__module__)


class ScalarUnit:
    def __init__(self, grid: Grid, index: int) -> None:
        self.grid, self.index = grid, index
        self.ops = ops_of(Mode(grid.chip.arch))
        self.sites: Sites = KNOWN_SITES
        self.records: list[bytes] = []
        self.limit = CHUNK_RECORDS  # run the stream when it is this long
        self.handed_in = 0  # records that have left `records`
        self.ordered = False  # it meets other cores in GM, so it must not run beside them
        self.flags: dict[int, int] = {}  # by channel, how many more SetFlag than WaitFlag it has issued
        self.stall: Stall | None = None  # while a pipe waits for a flag that has yet to be set
        self.pipe: Any = None  # the kernel's TPipe
        self.ub_top = 0  # no tensor has been placed above this
        self.kept: dict[Any, Any] = {}  # what only the scalar unit remembers, such as user tags
        self.scope: Any = None  # the vector function that is running
        self.witness: Any = None  # the debugger's, which takes note of Python's frames
        self.plain_iterations = 0  # of vector functions that could not be traced

    def issue(self, op: Op, *fields: Any) -> int:
        """Appends a record and returns its site. Quickest when a primitive calls it directly."""
        frame = _getframe(2)
        site = self.sites[id(frame.f_code) + frame.f_lasti]
        records = self.records
        try:
            records.append(op.pack(op.id, site, *fields))
        except (struct.error, OverflowError):
            records.append(op.pack(op.id, site, *op.coerce(fields)))
        if len(records) >= self.limit or (frame.f_trace and self.is_stepped()):
            self.grid.settle(self)
        return site

    def is_stepped(self) -> bool:
        """Whether each record runs at once, as it does from the moment that a Python debugger is noticed."""
        if is_debugging():
            self.limit = 1
        return self.limit == 1

    def look(self) -> Machine:
        """The machine as the calls so far have left it, for printing. A fault does not hide it, and is raised later."""
        self.is_stepped()
        return self.grid.settle(self, looking=True)


class _NoCore:
    def __getattr__(self, name: str) -> Any:
        raise EmulatorError("this call belongs inside a kernel; run the kernel with ascend_emu.launch")


CURRENT: ContextVar[ScalarUnit] = ContextVar("core", default=_NoCore())  # type: ignore[arg-type]  # noqa: B039
current = CURRENT.get
