"""Ordering the loads and stores of one vector function."""

from itertools import permutations, product

from ascend_emu.api.reg.enums import MemType
from ascend_emu.api.scalar_order import LOAD, STORE, fence_op, from_scalars, to_scalars
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.scalar_unit import current

_VECTOR, _STORES = {MemType.VEC_STORE, MemType.VEC_LOAD}, {MemType.VEC_STORE, MemType.SCALAR_STORE}
_SINGLE = {*_VECTOR, *_STORES, MemType.SCALAR_LOAD}
_BARRIERS = {
    *(pair for pair in product(_SINGLE, _SINGLE) if _VECTOR & {*pair} and _STORES & {*pair}),
    (MemType.VEC_ALL, MemType.VEC_ALL),
    *permutations((MemType.VEC_ALL, MemType.SCALAR_ALL)),
}


def _kinds(side: MemType) -> list[int]:
    return [kind for kind, name in ((LOAD, "LOAD"), (STORE, "STORE")) if side.name.endswith((name, "ALL"))]


_ORDERS = {(src, dst): frozenset(product(_kinds(src), _kinds(dst))) for src, dst in _BARRIERS}
_OF_SCALARS = {MemType.SCALAR_LOAD, MemType.SCALAR_STORE, MemType.SCALAR_ALL}


def LocalMemBar(src: MemType, dst: MemType) -> None:
    """Orders the UB accesses of kind `src` before it ahead of those of kind `dst` after it."""
    core, orders = current(), _ORDERS.get((src, dst))
    if orders is None:
        message = f"Reg.LocalMemBar has no barrier from {getattr(src, 'name', src)} to {getattr(dst, 'name', dst)}"
        raise Misuse("parameter", message, "one side must be a store, and VEC_ALL goes only with another ..._ALL")
    if src in _OF_SCALARS:
        orders = from_scalars(core, orders)
    elif dst in _OF_SCALARS:
        to_scalars(core, orders)
        orders = frozenset()
    core.issue(core.ops[fence_op, orders])
