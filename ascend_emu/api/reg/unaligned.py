"""Loads and stores at addresses that are no multiple of 32 bytes."""

from typing import Any

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg import streams
from ascend_emu.api.reg.addressing import UPDATE, AddrReg, require_pointer, resolve, split
from ascend_emu.api.reg.encoding import require_registers, unsigned
from ascend_emu.api.reg.enums import PostLiteral, SpecialPurposeReg
from ascend_emu.api.reg.memory import lane_load_op, resized
from ascend_emu.api.reg.pairs import halves, join
from ascend_emu.api.registers import MaskReg, Register, RegPair, RegTensor, UnalignRegForLoad, UnalignRegForStore
from ascend_emu.api.specials import read_special
from ascend_emu.core.jit.native import Native
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, IN_UB, REPEAT
from ascend_emu.core.reg import registers, unaligned
from ascend_emu.core.reg.unaligned import ANYWHERE, BY_AR, BY_POINTER
from ascend_emu.core.stream.ops import ELEMENT, Op, Operand, Within
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import DType
from ascend_emu.isa import registers as own
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.mode import Mode


def _require(ureg: Any, kind: type) -> None:
    if not isinstance(ureg, kind):
        raise Misuse("parameter", f"ureg must be an {kind.__name__}, not {type(ureg).__name__}")


def _load_op(mode: Mode, instruction: Instruction, dtype: DType) -> Op:
    handler = registers.load if instruction is own.LOAD else unaligned.load_next
    layout = resized(unsigned(dtype), unsigned(dtype))
    return lane_load_op(mode, instruction, layout, dtype, Operand(IN_UB, ELEMENT), handler)


def _stream_op(mode: Mode, instruction: Instruction, handler: Native, dtype: DType, where: int = BY_POINTER) -> Op:
    of_masks = handler is unaligned.append_mask
    if of_masks and dtype.itemsize not in (2, 4):
        raise Misuse("parameter", f"Reg.StoreUnAlign stores masks for 16- and 32-bit lanes, not for {dtype.name}")
    stores = instruction in (own.STORE, own.STORE_UNALIGN)
    labels = {
        "address": "srcAddr" if instruction is own.LOAD_UNALIGN_PRE else "dstAddr",
        "ureg": None if instruction is own.STORE else "ureg",
        "src": "srcReg" if stores else None,
        "count": "count" if stores and where == BY_POINTER and not of_masks else None,
    }
    rules: dict[str, Within | Operand] = {
        "count": Within(0, REPEAT // dtype.itemsize),
        "address": Operand(
            IN_UB, BLOCK // dtype.itemsize if of_masks else ELEMENT, instruction is not own.LOAD_UNALIGN_PRE
        ),
    }
    return Op(instruction, handler, dtype, options={unaligned.WHERE: where}, labels=labels, rules=rules)


def Load(dstReg: RegTensor, srcAddr: Pointer) -> None:
    """Loads a whole register from any element."""
    require_registers("Reg.Load", dstReg)
    streams.loads().use(None, ends=True)
    core, ref = current(), resolve(srcAddr)
    core.issue(core.ops[_load_op, own.LOAD, srcAddr.dtype], dstReg.ref, ref, 0, 0, 0, 0)


def Store(dstAddr: Pointer, srcReg: RegTensor, count: Any = None) -> None:
    """Stores the first `count` lanes, or one register's worth, at any element."""
    require_registers("Reg.Store", *getattr(srcReg, "reg", [srcReg]))
    require_pointer(dstAddr)
    count = REPEAT // dstAddr.dtype.itemsize if count is None else count
    if isinstance(srcReg, RegPair):
        (low, high), (first, second) = halves(srcReg, srcReg.word), split(count, srcReg.dtype)
        Store(dstAddr, low, first)
        Store(dstAddr + first, high, second)
        return
    streams.stores().use(None, ends=True)
    core, ref = current(), resolve(dstAddr)
    core.issue(core.ops[_stream_op, own.STORE, unaligned.store_first, dstAddr.dtype], ref, 0, srcReg.ref, count)


def LoadUnAlignPre(ureg: UnalignRegForLoad, srcAddr: Pointer, areg: AddrReg | None = None) -> None:
    """Starts a contiguous stream of `LoadUnAlign`."""
    _require(ureg, UnalignRegForLoad)
    streams.loads().use(ureg.ref, starts=True)
    core, ref = current(), resolve(srcAddr, () if areg is None else (areg,))
    core.issue(core.ops[_stream_op, own.LOAD_UNALIGN_PRE, unaligned.prepare_loads, srcAddr.dtype], ref, ureg.ref, 0, 0)


def LoadUnAlign(
    dstReg: RegTensor,
    ureg: UnalignRegForLoad,
    srcAddr: Pointer,
    postUpdateStride: Any = None,
    inc: int = 0,
    *,
    postMode: PostLiteral = UPDATE,
) -> None:
    """Loads a whole register, then advances `srcAddr` by a stride in elements. An AddrReg may stand for the stride."""
    if isinstance(dstReg, RegPair) and not isinstance(postUpdateStride, AddrReg | None):
        made = RegTensor(dstReg.dtype), RegTensor(dstReg.dtype)
        for half, count in zip(made, split(postUpdateStride, dstReg.dtype), strict=True):
            LoadUnAlign(half, ureg, srcAddr, count, postMode=postMode)
        join(dstReg, made, dstReg.word)
        return
    require_registers("Reg.LoadUnAlign", dstReg)
    _require(ureg, UnalignRegForLoad)
    streams.loads().use(ureg.ref)
    stride = postUpdateStride
    ref = resolve(srcAddr) if stride is None else resolve(srcAddr, (stride,), postMode)
    step = (
        REPEAT if stride is None else stride.stride if isinstance(stride, AddrReg) else stride * srcAddr.dtype.itemsize
    )
    core = current()
    core.issue(core.ops[_load_op, own.LOAD_UNALIGN, srcAddr.dtype], dstReg.ref, ref, ureg.ref, 0, 0, step)


def StoreUnAlign(
    dstAddr: Pointer,
    srcReg: Register,
    ureg: UnalignRegForStore,
    postUpdateStride: Any = None,
    *,
    postMode: PostLiteral = UPDATE,
) -> None:
    """Appends that many elements and advances `dstAddr`. An unfinished block waits in `ureg` for the next store.

    With an AddrReg it appends the innermost stride's worth; with neither, what `Squeeze` kept, at the AR register's
    offset. Of a mask it appends a bit for each lane of the pointer's type.
    """
    if isinstance(srcReg, RegPair) and not isinstance(postUpdateStride, AddrReg | None):
        for half, part in zip(halves(srcReg, srcReg.word), split(postUpdateStride, srcReg.dtype), strict=True):
            StoreUnAlign(dstAddr, half, ureg, part, postMode=postMode)
        return
    require_registers("Reg.StoreUnAlign", srcReg)
    require_pointer(dstAddr)
    _require(ureg, UnalignRegForStore)
    streams.stores().use(ureg.ref)
    handler, where, count, width = unaligned.append, BY_POINTER, postUpdateStride, dstAddr.dtype.itemsize
    if isinstance(srcReg, MaskReg):
        handler, count, ref = unaligned.append_mask, 0, resolve(dstAddr, (BLOCK // width,), UPDATE, 1)
    elif count is None:
        where, count, ref = BY_AR, 0, dstAddr.ref  # the vendor's code drops postMode here
    else:
        ref = resolve(dstAddr, (count,), postMode)
        count = count.stride // width if isinstance(count, AddrReg) else count
    core = current()
    core.issue(core.ops[_stream_op, own.STORE_UNALIGN, handler, dstAddr.dtype, where], ref, ureg.ref, srcReg.ref, count)


def StoreUnAlignPost(
    dstAddr: Pointer, ureg: UnalignRegForStore, postUpdateStride: Any = None, *, postMode: PostLiteral = UPDATE
) -> None:
    """Ends a stream of `StoreUnAlign` by storing what `ureg` holds back. It takes the same kind of last argument."""
    _require(ureg, UnalignRegForStore)
    streams.stores().use(ureg.ref, ends=True)
    if postUpdateStride is None or isinstance(postUpdateStride, AddrReg):
        where, ref = BY_AR if postUpdateStride is None else ANYWHERE, resolve(dstAddr)
    elif postMode == UPDATE:
        where, ref = BY_POINTER, resolve(dstAddr, (postUpdateStride,), postMode)
    else:
        where, ref = BY_POINTER, resolve(dstAddr + postUpdateStride)
    core = current()
    core.issue(core.ops[_stream_op, own.STORE_UNALIGN_POST, unaligned.flush, dstAddr.dtype, where], ref, ureg.ref, 0, 0)


def _clear_op(mode: Mode) -> Op:
    return Op(own.CLEAR_SPR, unaligned.clear_ar)


def ClearSpr(spr: SpecialPurposeReg = SpecialPurposeReg.AR) -> None:
    """Clears the AR register, so that the next squeezed lanes are stored at their pointer itself."""
    core = current()
    core.issue(core.ops[_clear_op,])


def GetSpr(spr: SpecialPurposeReg = SpecialPurposeReg.AR) -> int:
    """After a vector function: the bytes that it has squeezed and stored since `ClearSpr`."""
    return read_special("GetSpr", "appended")


def DataCopyUnAlign(dst: Any, *arguments: Any, **keywords: Any) -> None:
    """The older name of LoadUnAlign and StoreUnAlign."""
    (LoadUnAlign if isinstance(dst, Register | RegPair) else StoreUnAlign)(dst, *arguments, **keywords)


DataCopyUnAlignPre, DataCopyUnAlignPost = LoadUnAlignPre, StoreUnAlignPost
