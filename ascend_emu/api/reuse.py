"""Python that would issue the same records again need not run: a routine on the same operands, or a core's share of
the work at other offsets in GM.

Records are reused only under a key that holds all that they depend on, and only if their first run asked nothing else
of the core and left nothing else changed.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial, wraps
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api.python.keys import key_of
from ascend_emu.api.tensors import GlobalTensor
from ascend_emu.core.machine.state import REGION_BITS, REGION_MASK
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.scalar_unit import ScalarUnit, current

_MOST_CALLS, _MOST_SHARES = 1024, 64  # kept for one launch


class _Span(NamedTuple):
    """What one call issued and left behind."""

    records: list[bytes]
    tops: tuple[int, int]  # of UB


class _Share:
    """What a relocatable function issued, for tensors at these refs."""

    def __init__(self, span: _Span, refs: list[int]) -> None:
        self.span, self._refs = span, refs

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """Its words with the tensors at offset 0; those that address a tensor argument; and which one."""
        stream = b"".join(self.span.records)
        words, tensor_of = memoryview(stream).cast("q"), {ref & REGION_MASK: k for k, ref in enumerate(self._refs)}
        at, movable = 0, []
        while at < len(words):
            op = OPS[words[at]]
            if op.in_gm:
                movable += [at + word for word in op.in_gm if words[at + word] & REGION_MASK in tensor_of]
            at += len(op.codes)
        at_zero, tensors = np.array(words), np.array([tensor_of[words[k] & REGION_MASK] for k in movable], np.intp)
        at_zero[movable] -= np.array(self._refs, np.int64)[tensors]
        return at_zero, np.array(movable, np.intp), tensors

    def moved_to(self, refs: list[int]) -> bytes:
        at_zero, movable, tensors = self._layout
        words = at_zero.copy()
        words[movable] += np.array(refs, np.int64)[tensors]
        return words.tobytes()


def _state(core: ScalarUnit) -> Hashable:
    """What a call's records may depend on besides its arguments."""
    flags = frozenset(core.flags.items()) if any(core.flags.values()) else None
    modes = core.has_compared, core.is_fresh, core.ordered
    ids = core.pipe and core.pipe.ids.lowest()
    return core.here(), core.ops.mode, core.tensors_top, core.pipe_top, ids, flags, modes


def _run(core: ScalarUnit, call: Callable[[], Any]) -> _Span | None:
    """None if running it again could give other records, or would do more than issue them."""

    def untouched() -> Hashable:
        flags = {channel: count for channel, count in core.flags.items() if count}
        return core.handed_in, core.impurities, core.ops.mode, core.ordered, pipe and pipe.uses, flags  # type: ignore[return-value]

    first, pipe = len(core.records), core.pipe
    before = untouched()
    if call() is not None or core.stall or untouched() != before:
        return None
    return _Span(core.records[first:], (core.tensors_top, core.pipe_top))


def issue_or_recall(core: ScalarUnit, key: Hashable | None, routine: Callable[..., None], *arguments: Any) -> None:
    """Runs a routine, or issues its records again. `key` stands for the routine and its arguments, if anything can."""
    known, listener = core.grid.known_calls, core.listener
    if key is None or core.stall or core.is_stepped():
        routine(*arguments)
    elif found := known.get(key := (key, _state(core))):
        span, memo = found
        if listener:
            listener.hear_again(memo)
        core.tensors_top, core.pipe_top = span.tops
        core.reissue(span.records, len(span.records))
    elif (new := _run(core, partial(routine, *arguments))) and len(known) < _MOST_CALLS:
        known[key] = new, listener and listener.memo(len(new.records))


def recalled(steps: Callable[..., None]) -> Callable[..., None]:
    """Marks a function of ours whose records follow from its arguments."""

    @wraps(steps)
    def call(*arguments: Any) -> None:
        key = key_of(arguments)
        issue_or_recall(current(), key and (steps, key), steps, *arguments)

    return call


def relocatable(function: Callable[..., None]) -> Callable[..., None]:
    """Marks a function that does a core's whole share of work, from making its TPipe to freeing its last tensor.

    When only the offsets of its GlobalTensors differ from an earlier call's in the launch, that call's instructions
    are issued again at the new offsets without running the Python. They are executed, checked and timed as ever.
    A function that asks for its core, reads a value or changes what it was given runs every time.
    """

    @wraps(function)
    def call(*arguments: Any) -> None:
        core = current()
        refs = [each.ref for each in arguments if isinstance(each, GlobalTensor)]
        key = None if core.listener or core.stall or core.is_stepped() else _share_key(function, arguments)
        known, body = core.grid.known_shares, partial(_with_own_pipe, core, function, arguments)
        if key is None:
            body()
        elif share := known.get((key, state := _state(core))):
            core.tensors_top, core.pipe_top = share.span.tops
            core.reissue([core.encode(share.moved_to, refs)], len(share.span.records))
        elif (span := _run(core, body)) and len(known) < _MOST_SHARES:
            after = [each.ref for each in arguments if isinstance(each, GlobalTensor)]
            if after == refs and _share_key(function, arguments) == key:
                known[key, state] = _Share(span, refs)

    return call


def _with_own_pipe(core: ScalarUnit, function: Callable[..., None], arguments: Sequence[Any]) -> None:
    """A TPipe that the function makes ends with it, as a local one does in C++."""
    outer = core.pipe
    function(*arguments)
    if core.pipe is not outer:
        core.pipe.end()
        core.pipe = outer


def _share_key(function: Callable[..., None], arguments: Sequence[Any]) -> Hashable | None:
    """None if two tensors lie in one array, since a record would not tell which of them it came from."""
    moved: dict[int, Any] = {}  # by array
    rest, held = [function], list[int]()
    for place, each in enumerate(arguments):
        if isinstance(each, GlobalTensor):
            if (region := each.ref & REGION_MASK) in moved:
                return None
            moved[region], traits = (region, place, each.dtype), each.traits
            has_end = traits and "end" in traits
            each = traits | {"end": traits["end"] - (each.ref >> REGION_BITS)} if traits and has_end else traits
        rest.append(each)
    key = key_of((*rest,), held)
    return None if key is None or (held and any(ref & REGION_MASK in moved for ref in held)) else (key, *moved.values())
