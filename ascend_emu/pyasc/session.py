"""What the layer keeps for each core."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ascend_emu import api


@dataclass
class Session:
    insert_sync: bool = False
    pipe: api.TPipe | None = None  # shared by the program's own TPipe and its automatic tensors
    automatic: dict[object, Any] = field(default_factory=dict)  # a buffer for each site of LocalTensorAuto
    last_addressed: Any = None  # the dtype of the last tensor to give its address

    def the_pipe(self) -> api.TPipe:
        self.pipe = self.pipe or api.TPipe()
        return self.pipe


_HOST = Session()
SESSION: ContextVar[Session] = ContextVar("pyasc", default=_HOST)


def in_kernel() -> bool:
    return SESSION.get() is not _HOST


def keep_order() -> None:
    """Under `insert_sync` each instruction finishes before the next starts, which is that pass's intent."""
    if SESSION.get().insert_sync:
        api.PipeBarrier(api.PIPE_ALL)
