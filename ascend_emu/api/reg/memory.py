"""Loads and stores between UB and registers."""

from typing import Any

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.arithmetic import require_mask, unsigned
from ascend_emu.api.reg.enums import LoadDist, MemType, StoreDist
from ascend_emu.api.reg.values import MaskReg, Register, RegTensor
from ascend_emu.core.core import current
from ascend_emu.core.handlers import registers, sync
from ascend_emu.core.loops import LaneFunction
from ascend_emu.core.machine import IN_UB
from ascend_emu.core.ops import Op, Operand
from ascend_emu.core.problems import Misuse
from ascend_emu.dtypes import U8, U16, U32, U64, DType
from ascend_emu.isa import control
from ascend_emu.isa.mode import Mode

# The lane's type in the register, and in UB.
_LOADS = {
    LoadDist.DIST_UNPACK_B8: (U16, U8),
    LoadDist.DIST_UNPACK_B16: (U32, U16),
    LoadDist.DIST_UNPACK_B32: (U64, U32),
    LoadDist.DIST_UNPACK4_B8: (U32, U8),
}
_STORES = {
    StoreDist.DIST_NORM_B8: (U8, U8),
    StoreDist.DIST_NORM_B16: (U16, U16),
    StoreDist.DIST_NORM_B32: (U32, U32),
    StoreDist.DIST_PACK_B16: (U16, U8),
    StoreDist.DIST_PACK_B32: (U32, U16),
    StoreDist.DIST_PACK_B64: (U64, U32),
    StoreDist.DIST_PACK4_B32: (U32, U8),
}


def _resizing(mode: Mode, dst: DType, src: DType) -> LaneFunction:
    return LaneFunction(mode, (dst, src), lambda lanes: lanes.resize(dst), lambda values, junk: junk[0].resize(dst))


def _load_op(mode: Mode, dist: LoadDist, dtype: DType) -> Op:
    in_register, in_ub = (unsigned(dtype),) * 2 if dist == LoadDist.DIST_NORM else _LOADS[dist]
    labels = {"dst": "dstReg", "a": "srcAddr", **dict.fromkeys(("b", "c", "d", "scalar"))}
    lanes = _resizing(mode, in_register, in_ub)
    return Op(control.LOAD_ALIGN, registers.load, dtype, lanes=lanes, labels=labels, rules={"a": Operand(IN_UB)})


def _store_op(mode: Mode, dist: StoreDist, dtype: DType) -> Op:
    in_register, in_ub = (unsigned(dtype),) * 2 if dist == StoreDist.DIST_NORM else _STORES[dist]
    labels = {"dst": "dstAddr", "src": "srcReg"}
    return Op(control.STORE_ALIGN, registers.store, dtype, lanes=_resizing(mode, in_ub, in_register), labels=labels)


def _barrier_op(mode: Mode, src: MemType, dst: MemType) -> Op:
    return Op(control.LOCAL_MEM_BAR, sync.nothing, options=(src, dst))


def _require_pointer(address: Any) -> None:
    if type(address) is not Pointer:
        raise Misuse(
            "parameter",
            f"registers load and store by pointer, not by {type(address).__name__}",
            "pass tensor.GetPhyAddr()",
        )


def LoadAlign(dstReg: RegTensor, srcAddr: Pointer, *, dist: LoadDist = LoadDist.DIST_NORM) -> None:
    """Loads a whole register from a 32-byte-aligned address. The UNPACK distributions widen with zeros."""
    _require_pointer(srcAddr)
    core = current()
    core.issue(core.ops[_load_op, dist, srcAddr.dtype], dstReg.ref, srcAddr.ref, 0, 0, 0, 0)


def StoreAlign(dstAddr: Pointer, srcReg: RegTensor, mask: MaskReg, *, dist: StoreDist = StoreDist.DIST_NORM) -> None:
    """Stores the active lanes. The PACK distributions keep the low part of each lane of the width that they name."""
    _require_pointer(dstAddr)
    require_mask(mask)
    core = current()
    core.issue(core.ops[_store_op, dist, dstAddr.dtype], dstAddr.ref, srcReg.ref, mask.ref)


def DataCopy(dst: Any, *arguments: Any, **keywords: Any) -> None:
    """The older name of LoadAlign and StoreAlign."""
    (LoadAlign if isinstance(dst, Register) else StoreAlign)(dst, *arguments, **keywords)


def LocalMemBar(src: MemType, dst: MemType) -> None:
    """Orders the UB accesses of kind `src` before it ahead of those of kind `dst` after it."""
    core = current()
    core.issue(core.ops[_barrier_op, src, dst])
