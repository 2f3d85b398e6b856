"""Kernel arguments that are lists of arrays. A launch knows only single arrays, so each list is spread out."""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import islice
from typing import Any

import numpy as np

from ascend_emu.dtypes import Spec
from ascend_emu.runtime.arrays import is_torch


def _is_list(argument: Any) -> bool:
    return type(argument) in (list, tuple) and any(
        isinstance(each, np.ndarray | Spec) or is_torch(each) for each in argument
    )


def spread(arguments: Sequence[Any]) -> list[Any]:
    return [each for argument in arguments for each in (argument if _is_list(argument) else [argument])]


def spread_names(names: Sequence[str], arguments: Sequence[Any]) -> list[str]:
    return [
        each
        for name, argument in zip(names, arguments, strict=False)
        for each in ([f"{name}[{k}]" for k in range(len(argument))] if _is_list(argument) else [name])
    ]


def taking_spread(function: Callable[..., Any], arguments: Sequence[Any]) -> Callable[..., Any]:
    """The kernel as a function of the spread arguments."""
    lengths = [len(argument) if _is_list(argument) else 0 for argument in arguments]
    if not any(lengths):
        return function

    @wraps(function)
    def with_lists(*values: Any) -> Any:
        rest = iter(values)
        return function(*[list(islice(rest, length)) if length else next(rest) for length in lengths])

    return with_lists
