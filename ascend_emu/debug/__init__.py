"""The debugger. This package is callable, as `ascend_emu.debug(kernel_or_operator, ...)`."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ascend_emu.debug.debugger import Debugger


def debug(
    target: Callable[..., Any],
    *arguments: Any,
    limit: int | None = None,
    against: Callable[..., Any] | None = None,
    **options: Any,
) -> "Debugger":
    """A debugger that stands before the first instruction of a launch. It works on copies of the arrays.

    A kernel takes the arguments and options of `launch`, and an operator those of its own call. `limit` is the number
    of instructions after which a kernel is taken never to end. `against` is a good version, for `first_wrong`.
    """
    from ascend_emu.debug.debugger import Debugger
    from ascend_emu.debug.history import MOST_RECORDS
    from ascend_emu.debug.standards import launch_of, standard_for

    limit = MOST_RECORDS if limit is None else limit
    launch = launch_of(target, arguments, options)
    return Debugger(launch, limit, standard_for(target, against, arguments, options, limit))


class _Callable(ModuleType):
    __call__ = staticmethod(debug)


sys.modules[__name__].__class__ = _Callable
