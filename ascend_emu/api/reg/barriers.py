"""Ordering the loads and stores of one vector function."""

from itertools import permutations, product

from ascend_emu.api.reg.enums import MemType
from ascend_emu.core import sync
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.isa import control
from ascend_emu.isa.mode import Mode

_VECTOR, _STORES = {MemType.VEC_STORE, MemType.VEC_LOAD}, {MemType.VEC_STORE, MemType.SCALAR_STORE}
_SINGLE = {*_VECTOR, *_STORES, MemType.SCALAR_LOAD}
_BARRIERS = {
    *(pair for pair in product(_SINGLE, _SINGLE) if _VECTOR & {*pair} and _STORES & {*pair}),
    (MemType.VEC_ALL, MemType.VEC_ALL),
    *permutations((MemType.VEC_ALL, MemType.SCALAR_ALL)),
}
_KINDS = (MemType.VEC_LOAD, MemType.VEC_STORE, MemType.SCALAR_LOAD, MemType.SCALAR_STORE)  # as in `Machine.fences`


def _kinds(side: MemType) -> list[int]:
    return [k for k, kind in enumerate(_KINDS) if kind.name.startswith(side.name.removesuffix("ALL"))]


def _fence_op(mode: Mode, src: MemType, dst: MemType) -> Op:
    pairs = product(_kinds(src), _kinds(dst))
    bits = sum(1 << 4 * earlier + later for earlier, later in pairs if (earlier | later) & 1)  # loads keep their order
    return Op(control.LOCAL_MEM_BAR, sync.fence, options={sync.ORDERS: bits})


def LocalMemBar(src: MemType, dst: MemType) -> None:
    """Orders the UB accesses of kind `src` before it ahead of those of kind `dst` after it."""
    if (src, dst) not in _BARRIERS:
        message = f"Reg.LocalMemBar has no barrier from {getattr(src, 'name', src)} to {getattr(dst, 'name', dst)}"
        raise Misuse("parameter", message, "one side must be a store, and VEC_ALL goes only with another ..._ALL")
    core = current()
    core.issue(core.ops[_fence_op, MemType(src), MemType(dst)])
