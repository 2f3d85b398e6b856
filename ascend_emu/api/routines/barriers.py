"""The barriers between a routine's instructions, on the chips that need them.

Each is put off until the next instruction. So a routine ends without one unless it asks, and hides no race that the
vendor's would leave open.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ascend_emu.api.sync import PIPE_V, PipeBarrier
from ascend_emu.core.stream.scalar_unit import current

_is_owed = ContextVar("is_owed", default=False)


def owe(is_owed: bool = True) -> None:
    _is_owed.set(is_owed and not current().ops.mode.has_registers)


def settle() -> None:
    """Issues the barrier that is owed, if any."""
    if _is_owed.get():
        _is_owed.set(False)
        PipeBarrier(PIPE_V)


def run(primitive: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """One instruction, which may depend on those before it."""
    settle()
    result = primitive(*arguments, **keywords)
    owe()
    return result


@contextmanager
def together() -> Iterator[None]:
    """For instructions that do not depend on each other."""
    settle()
    yield
    owe()
