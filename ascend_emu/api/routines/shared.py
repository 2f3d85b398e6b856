"""The names that a primitive shares with a routine. As in C++, the arguments decide which is meant."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from ascend_emu.api import elementwise, forms, reductions, selection, sorting
from ascend_emu.api.routines import arithmetic, filtering, merging, reducing
from ascend_emu.api.routines.calling import Form, spelled
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.core import current
from ascend_emu.isa.elementwise import EXP


def _as_both(primitive: Form, routine: Form) -> Callable[[Form], Form]:
    """Gives a function the primitive's signature, and the help of both."""

    def publish(function: Form) -> Form:
        function = wraps(primitive)(function)
        heading = f"The high-level routine is {spelled(routine.__name__, routine)}:"
        function.__doc__ = f"{inspect.getdoc(primitive)}\n\n{heading}\n{inspect.getdoc(routine)}"
        return function

    return publish


def _either(primitive: Form, routine: Form, keyword: str, scratch_at: int = 99, arity: int = 99) -> Form:
    """The routine is meant by its keyword, by a tensor where the primitive takes none, or by that many arguments."""

    @_as_both(primitive, routine)
    def call(*arguments: Any, **keywords: Any) -> Any:
        count = len(arguments)
        if keyword in keywords or count >= arity or (count > scratch_at and type(arguments[scratch_at]) is LocalTensor):
            return routine(*arguments, **keywords)
        return primitive(*arguments, **keywords)

    return call


@_as_both(elementwise.Exp, arithmetic.Exp)
def Exp(dst: LocalTensor, src: LocalTensor, count: Any = None, *rest: Any, **keywords: Any) -> None:
    if rest or keywords:
        meant = arithmetic.Exp if "taylorExpandLevel" in keywords or type(count) is LocalTensor else elementwise.Exp
        meant(dst, src, *(() if count is None else (count, *rest)), **keywords)
        return
    core = current()  # straight from the user's frame, which is quickest
    core.issue(core.ops[forms.plain_op, EXP, False, (), dst.dtype, src.dtype], dst.ref, src.ref, 0, 0, 0, count)


Axpy = _either(elementwise.Axpy, arithmetic.Axpy, "sharedTmpBuffer", scratch_at=3)
Select = _either(selection.Select, filtering.SelectWithBytesMask, "sharedTmpBuffer", scratch_at=4)
MrgSort = _either(sorting.MrgSort, merging.MrgSort, "validBit", arity=4)
ReduceSum = _either(reductions.ReduceSum, reducing.ReduceSum, "pattern")
ReduceMax = _either(reductions.ReduceMax, reducing.ReduceMax, "pattern")
ReduceMin = _either(reductions.ReduceMin, reducing.ReduceMin, "pattern")
