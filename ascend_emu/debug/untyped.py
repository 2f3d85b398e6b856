"""A C++ kernel takes most arrays by a GM_ADDR, which points to bytes. This finds the types that it uses them as."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ascend_emu.core.machine.state import REGION_MASK
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.stacks import Stack
from ascend_emu.debug.copies import View, leaves
from ascend_emu.dtypes import U8, DType


def with_types(arrays: Sequence[Array], words: Array, starts: Array, stacks: Sequence[Stack]) -> list[Array]:
    """Each array of bytes as most of its instructions take it. A raw copy has no type, so its variables are asked."""
    if not any(view.is_untyped for stack in stacks[:1] for view in _views(stack)):
        return [*arrays]
    ops, uses = words[starts], defaultdict[int, Counter[DType]](Counter)
    for op in (OPS[each] for each in np.unique(ops).tolist()):
        for word in op.in_gm:
            records = np.flatnonzero(ops == op.id)
            found = np.unique(words[starts[records] + word] & REGION_MASK, return_index=True, return_counts=True)
            for region, first, count in zip(*(each.tolist() for each in found), strict=True):
                held = (each.dtype for each in _views(stacks[records[first]]) if each.ref & REGION_MASK == region)
                uses[region][next((x for x in (op.dtype, *held) if x is not None and x != U8), U8)] += count
    return [_as_used(array, uses[region]) for region, array in enumerate(arrays, 1)]


def _views(stack: Stack) -> Iterator[View]:
    values = (leaf for frame in stack for each in frame.values for _, leaf in leaves("", each))
    return (each for each in values if type(each) is View)


def _as_used(array: Array, uses: Counter[DType]) -> Array:
    dtype = max(uses, key=uses.__getitem__, default=U8)
    return array.view(dtype) if array.dtype == U8 and array.ndim == 1 and not array.size % dtype.itemsize else array
