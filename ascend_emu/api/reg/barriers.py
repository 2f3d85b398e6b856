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


def _barrier_op(mode: Mode, src: MemType, dst: MemType) -> Op:
    if (src, dst) not in _BARRIERS:
        message = f"Reg.LocalMemBar has no barrier from {getattr(src, 'name', src)} to {getattr(dst, 'name', dst)}"
        raise Misuse("parameter", message, "one side must be a store, and VEC_ALL goes only with another ..._ALL")
    kinds = {MemType.VEC_LOAD: (0,), MemType.VEC_STORE: (1,), MemType.VEC_ALL: (0, 1)}
    fences = sum(1 << 2 * earlier + later for earlier in kinds.get(src, ()) for later in kinds.get(dst, ()))
    return Op(control.LOCAL_MEM_BAR, sync.fence, options={sync.ORDERS: fences & ~1})  # loads keep their order anyway


def LocalMemBar(src: MemType, dst: MemType) -> None:
    """Orders the UB accesses of kind `src` before it ahead of those of kind `dst` after it."""
    core = current()
    core.issue(core.ops[_barrier_op, src, dst])
