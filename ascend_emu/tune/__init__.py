"""The tuner. This package is callable, as `ascend_emu.tune(kernel_or_operator, ...)`."""

import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ascend_emu.timing.model import LaunchMode
    from ascend_emu.tune.results import Tuning


def tune(
    target: Callable[..., Any],
    *arguments: Any,
    vary: Mapping[str, Iterable[Any]] | None = None,
    reference: Callable[..., Any] | None = None,
    budget: int | None = None,
    launch: "LaunchMode" = "op_profiler",
    **options: Any,
) -> "Tuning":
    """Checks and estimates a kernel or an operator for each choice of values in `vary`, and ranks them.

    The arguments and options are those of `ae.launch`, or of the operator's call. No array is changed. A kernel's
    `reference` takes the arguments, and gives what its last arrays should hold. At most `budget` choices are tried.
    """
    from ascend_emu.tune.folders import subject_of
    from ascend_emu.tune.search import search

    return search(subject_of(target, arguments, options, reference), vary, budget, launch)


class _Callable(ModuleType):
    __call__ = staticmethod(tune)


sys.modules[__name__].__class__ = _Callable
