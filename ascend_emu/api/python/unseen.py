"""Runs a kernel's Python a second time, so that its user cannot tell."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from ascend_emu.api.python.captures import Fingerprinter
from ascend_emu.api.python.symbols import Untraceable
from ascend_emu.api.tensors import Tensor

_IS_UNSEEN = ContextVar("is_unseen", default=False)


class _Output:
    """Standard output for all but the run, since other threads share it."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def write(self, text: str) -> int:
        return len(text) if _IS_UNSEEN.get() else int(self._real.write(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def run_unseen(kernel: Callable[..., Any], arguments: list[Any], run: Callable[[partial[Any]], None]) -> bool:
    """False if the kernel reaches something that could not be put back afterwards, or if it fails."""
    before, tracer = Fingerprinter(allows={"print"}), sys.gettrace()
    # Generated code captures nothing, and takes its arguments by value.
    reached = () if hasattr(kernel, "__site__") else (kernel, *(x for x in arguments if not isinstance(x, Tensor)))
    try:
        before.whole(reached)
    except Untraceable:
        return False
    earlier = _IS_UNSEEN.set(True)
    try:
        sys.settrace(None)
        with redirect_stdout(_Output(sys.stdout)), np.errstate(all="ignore"):
            run(partial(kernel, *arguments))
    except Exception:
        return False
    finally:
        sys.settrace(tracer)
        _IS_UNSEEN.reset(earlier)
        before.restore()
    return True
