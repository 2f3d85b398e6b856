"""What a launch's results can be judged by: a good version of its kernel, or its operator's reference."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.debug.session import Session
from ascend_emu.runtime.launch import Launch, intercept, launch
from ascend_emu.runtime.operator import Operator


class Standard(NamedTuple):
    good: Session | None = None
    reference: Callable[[], Any] | None = None


def launch_of(target: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]) -> Launch:
    if isinstance(target, Operator):
        return target.prepare(*arguments, **options)
    launches: list[Launch] = []
    with intercept(launches.append):
        launch(target, *arguments, **options)
    return launches[0]


def standard_for(
    target: Callable[..., Any],
    good: Callable[..., Any] | None,
    arguments: Sequence[Any],
    options: Mapping[str, Any],
    limit: int,
) -> Standard:
    has_reference = isinstance(target, Operator) and target.reference
    return Standard(
        good and Session(launch_of(good, arguments, options), limit),
        partial(_reference, target, arguments, dict(options)) if has_reference else None,
    )


def _reference(op: Any, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    options = dict(options)
    inputs = op.operands(*arguments, chip=op.take_settings(options).chip, **options)
    with np.errstate(all="ignore"):
        return op.reference(*inputs, **{name: each for name, each in options.items() if name not in op.inputs})
