"""SiLU, in each of the vendor's three forms."""

from collections.abc import Callable
from typing import Any

from ascend_emu.api import elementwise, reg
from ascend_emu.api.masks import MASK_PLACEHOLDER, in_repeats
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.python.keys import key_of
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.reuse import issue_or_recall
from ascend_emu.api.sync import PIPE_V, PipeBarrier
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REPEAT
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import F16, F32


def _steps(run: Callable[..., None], y: Any, x: Any) -> None:
    run("Muls", y, x, -1.0)
    run("Exp", y, y)
    run("Adds", y, y, 1.0)
    run("Div", y, x, y)


@vector_function
def _in_registers(dst: Pointer, src: Pointer, count: int) -> None:
    lanes = REPEAT // src.dtype.itemsize
    y, x, left = reg.RegTensor(src.dtype), reg.RegTensor(src.dtype), reg.Counter(count)
    for i in reg.range((count + lanes - 1) // lanes):
        mask = reg.UpdateMask(left, src.dtype)
        reg.LoadAlign(x, src + lanes * i)
        _steps(lambda name, *operands, mask=mask: getattr(reg, name)(*operands, mask), y, x)
        reg.StoreAlign(dst + lanes * i, y, mask)


def Silu(dstLocal: LocalTensor, srcLocal: LocalTensor, dataSize: int, *, isReuseSource: bool = False) -> None:
    """dst = src / (exp(-src) + 1), computed in the tensors' own type. The two must not overlap."""
    key = key_of((Silu, dstLocal, srcLocal, dataSize))
    issue_or_recall(current(), key, _issue, dstLocal, srcLocal, dataSize)


def _issue(dstLocal: LocalTensor, srcLocal: LocalTensor, dataSize: int) -> None:
    if dstLocal.dtype != srcLocal.dtype or srcLocal.dtype not in (F16, F32):
        message = f"Silu takes two float16 or two float32 tensors, not {dstLocal.dtype.name} and {srcLocal.dtype.name}"
        raise Misuse("parameter", message, "cast to float32 first")
    if dataSize < 0:
        raise Misuse("parameter", f"Silu: dataSize is {dataSize}, which is negative")
    for name, tensor in (("dstLocal", dstLocal), ("srcLocal", srcLocal)):
        if dataSize > tensor.GetSize():
            raise Misuse("bounds", f"Silu: dataSize is {dataSize}, but {name} holds {tensor.GetSize()} elements")
    dst, src = dstLocal.GetPhyAddr(), srcLocal.GetPhyAddr()
    if abs(int(dst) - int(src)) < dataSize * src.dtype.itemsize:
        raise Misuse(
            "overlap", "Silu works in dstLocal while it still needs srcLocal", "give it a separate destination"
        )
    if current().ops.mode.has_registers:
        _in_registers(dst, src, dataSize)
        return
    for at, repeats in in_repeats(dataSize, src.dtype):

        def run(name: str, *operands: Any, repeats: int = repeats) -> None:
            getattr(elementwise, name)(*operands, MASK_PLACEHOLDER, repeats, isSetMask=False)
            PipeBarrier(PIPE_V)

        _steps(run, dstLocal[at], srcLocal[at])
