"""The names that a primitive shares with a routine. As in C++, the arguments decide which is meant.

Some issue the primitive's count form themselves: a call through a second function would cost half as much again.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from ascend_emu.api import elementwise, forms, reductions, selection, sorting, transposes
from ascend_emu.api.routines import arithmetic, filtering, reducing, sorts, transposing
from ascend_emu.api.routines.overloads import Form, spelled
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.isa.elementwise import AXPY, EXP
from ascend_emu.isa.enums import ReduceType, TransposeType

__frames__ = "hidden"  # these only pick an overload


def _as_both(primitive: Form, routine: Form) -> Callable[[Form], Form]:
    """Gives a function the primitive's signature, and the help of both."""

    def publish(function: Form) -> Form:
        function = wraps(primitive)(function)
        heading = f"The high-level routine is {spelled(primitive.__name__, routine)}:"
        function.__doc__ = f"{inspect.getdoc(primitive)}\n\n{heading}\n{inspect.getdoc(routine)}"
        function.overloads = (primitive, *routine.overloads)  # type: ignore[attr-defined]
        return function

    return publish


def _has_scratch(arguments: tuple[Any, ...], keywords: dict[str, Any], position: int) -> bool:
    return "sharedTmpBuffer" in keywords or (len(arguments) > position and isinstance(arguments[position], LocalTensor))


@_as_both(elementwise.Exp, arithmetic.Exp)
def Exp(*arguments: Any, **keywords: Any) -> None:
    if len(arguments) == 3 and not keywords:
        core, (dst, src, count) = current(), arguments
        core.issue(core.ops[forms.plain_op, EXP, False, (), dst.dtype, src.dtype], dst.ref, src.ref, 0, 0, 0, count)
    elif "taylorExpandLevel" in keywords or _has_scratch(arguments, keywords, 2):
        arithmetic.Exp(*arguments, **keywords)
    else:
        elementwise.Exp(*arguments, **keywords)


@_as_both(elementwise.Axpy, arithmetic.Axpy)
def Axpy(*arguments: Any, **keywords: Any) -> None:
    if len(arguments) == 4 and not keywords and type(arguments[2]) is not LocalTensor:
        core, (dst, src, scalar, count) = current(), arguments
        op = core.ops[forms.plain_op, AXPY, False, (), dst.dtype, src.dtype]
        core.issue(op, dst.ref, dst.ref, src.ref, 0, scalar, count)
    else:
        (arithmetic.Axpy if _has_scratch(arguments, keywords, 3) else elementwise.Axpy)(*arguments, **keywords)


@_as_both(selection.Select, filtering.SelectWithBytesMask)
def Select(*arguments: Any, **keywords: Any) -> None:
    if _has_scratch(arguments, keywords, 4):
        filtering.SelectWithBytesMask(*arguments, **keywords)
    else:
        selection.Select(*arguments, **keywords)


@_as_both(sorting.MrgSort, sorts.MrgSort)
def MrgSort(*arguments: Any, **keywords: Any) -> Any:
    return (sorts.MrgSort if len(arguments) + len(keywords) > 3 else sorting.MrgSort)(*arguments, **keywords)


@_as_both(transposes.Transpose, transposing.Transpose)
def Transpose(*arguments: Any, **keywords: Any) -> None:
    has_tiling = "tiling" in keywords or any(isinstance(each, TransposeType) for each in arguments)
    (transposing.Transpose if has_tiling else transposes.Transpose)(*arguments, **keywords)


def _reduction(kind: ReduceType, primitive: Form, routine: Form) -> Form:
    @_as_both(primitive, routine)
    def call(*arguments: Any, **keywords: Any) -> None:
        if len(arguments) == 4 and not keywords and type(arguments[2]) is LocalTensor:
            core, (dst, src, scratch, count) = current(), arguments
            op = core.ops[reductions.whole_op, kind, True, False, dst.dtype, src.dtype, False]
            core.issue(op, dst.ref, src.ref, reductions.work_ref(op, scratch), *forms.extent(count, None, None), 8)
        elif "pattern" in keywords or any(isinstance(each, list | tuple) for each in arguments[2:3]):
            routine(*arguments, **keywords)
        else:
            primitive(*arguments, **keywords)

    return call


ReduceSum = _reduction(ReduceType.SUM, reductions.ReduceSum, reducing.ReduceSum)
ReduceMax = _reduction(ReduceType.MAX, reductions.ReduceMax, reducing.ReduceMax)
ReduceMin = _reduction(ReduceType.MIN, reductions.ReduceMin, reducing.ReduceMin)
