"""The debugger. This package is callable, as `ascend_emu.debug(kernel_or_operator, ...)`."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ascend_emu.debug.debugger import Debugger


def debug(target: Callable[..., Any], *arguments: Any, limit: int | None = None, **options: Any) -> "Debugger":
    """A debugger that stands before the first instruction of a launch. It works on copies of the arrays.

    A kernel takes the arguments and options of `launch`, and an operator those of its own call. `limit` is the number
    of instructions after which a kernel is taken never to end.
    """
    from ascend_emu.debug.debugger import Debugger
    from ascend_emu.debug.history import MOST_RECORDS
    from ascend_emu.runtime.launch import Launch, intercept, launch
    from ascend_emu.runtime.operator import Operator

    launches: list[Launch] = []
    if isinstance(target, Operator):
        launches.append(target.prepare(*arguments, **options))
    else:
        with intercept(launches.append):
            launch(target, *arguments, **options)
    return Debugger(launches[0], MOST_RECORDS if limit is None else limit)


class _Callable(ModuleType):
    __call__ = staticmethod(debug)


sys.modules[__name__].__class__ = _Callable
