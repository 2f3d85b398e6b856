"""What a kernel held when it issued an instruction, as a debugger shows it: its frames, with copies of variables."""

import os
import re
from typing import Any, NamedTuple

from ascend_emu.core.stream.sites import Site


class Frame(NamedTuple):
    site: Site  # its `caller` is the frame before
    names: tuple[str, ...]
    values: tuple[Any, ...]
    module: dict[str, Any]  # the global variables
    call: int  # the same throughout one call of the function
    turn: int  # the same until it loops

    @property
    def file(self) -> str:
        return self.site.file

    @property
    def line(self) -> int:
        return self.site.line

    @property
    def name(self) -> str:
        """Its function's, without a class or namespace."""
        return re.split(r"\.|::", self.site.function)[-1]

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


Stack = tuple[Frame, ...]  # from the kernel inwards


def shared_depths(before: Stack, after: Stack) -> tuple[int, int]:
    """How many of the outer frames are still in the same call, and how many still on the same line."""
    calls = lines = 0
    for old, new in zip(before, after, strict=False):
        if old.call != new.call:
            break
        lines += lines == calls and (old is new or (old.line == new.line and old.turn == new.turn))
        calls += 1
    return calls, lines
