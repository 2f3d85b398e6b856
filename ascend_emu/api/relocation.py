"""Cores that do the same work at different places in GM need their records encoded only once."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ascend_emu.api.tensors import GlobalTensor
from ascend_emu.core.machine.state import IN_GM, REGION_MASK
from ascend_emu.core.stream.ops import Operand, records
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.scalar_unit import Grid, current
from ascend_emu.isa import control

_MOST_SHARES = 64  # kept for one launch


class _Share(NamedTuple):
    words: Array
    records: int
    movable: Array  # the words that address a tensor argument,
    tensors: Array  # and which one


_launches: WeakKeyDictionary[Grid, dict[Hashable, _Share]] = WeakKeyDictionary()


def relocatable(function: Callable[..., None]) -> Callable[..., None]:
    """Marks a function that does a core's whole share of work, from making its TPipe to freeing its last tensor.

    Its instructions must depend only on its arguments, which are hashable or GlobalTensors of different arrays. When
    only the tensors' offsets differ from an earlier call's in the launch, that call's instructions are issued again
    at the new offsets without running the Python. They are executed, checked and timed as ever.
    """

    @wraps(function)
    def call(*arguments: Any) -> None:
        core = current()
        refs = [each.ref for each in arguments if isinstance(each, GlobalTensor)]
        regions = [ref & REGION_MASK for ref in refs]
        if core.witness or core.limit == 1 or len(set(regions)) < len(regions):
            function(*arguments)
            return
        rest = [each.dtype if isinstance(each, GlobalTensor) else (type(each), each) for each in arguments]
        key: Any = (function, core.ops.mode, *regions, *rest)
        known = _launches.setdefault(core.grid, {})
        if share := known.get(key):
            words = share.words.copy()
            words[share.movable] += np.array(refs, np.int64)[share.tensors]
            core.records.append(words.tobytes())
            core.handed_in += share.records - 1
            return
        first, before = len(core.records), (core.handed_in, core.ops.mode)
        function(*arguments)
        self_contained = (core.handed_in, core.ops.mode) == before and not core.ordered and not any(core.flags.values())
        if self_contained and len(known) < _MOST_SHARES and (share := _share(core.records[first:], refs)):
            known[key] = share

    return call


def _share(issued: list[bytes], refs: list[int]) -> _Share | None:
    """None if it read a value, on which it may depend."""
    stream = b"".join(issued)
    words, count, movable, tensors = np.frombuffer(stream, np.int64).copy(), 0, [], []
    tensor_of = {ref & REGION_MASK: k for k, ref in enumerate(refs)}
    for op, at in records(stream):
        if op.instruction is control.GET_VALUE:
            return None
        count += 1
        for word, rule in enumerate(op.rules, at // 8):
            if (
                type(rule) is Operand
                and rule.spaces & IN_GM
                and (region := int(words[word]) & REGION_MASK) in tensor_of
            ):
                movable.append(word)
                tensors.append(tensor_of[region])
    share = _Share(words, count, np.array(movable, np.intp), np.array(tensors, np.intp))
    words[share.movable] -= np.array(refs, np.int64)[share.tensors]
    return share
