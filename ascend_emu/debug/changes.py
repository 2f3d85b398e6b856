"""What differs between two stops."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.text import Text

from ascend_emu.core.machine import GM, REGISTERS, SHADOW, STAGING, Machine
from ascend_emu.core.regions import Array
from ascend_emu.debug.copies import leaves
from ascend_emu.debug.elements import Elements, number
from ascend_emu.debug.info import mask_state
from ascend_emu.debug.memory import PAGE, Pages, differing
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.timeline import Checkpoint
from ascend_emu.debug.views import Lines
from ascend_emu.dtypes import U8

_MOST_LINES, _MOST_VALUES = 4, 3


def changes(before: Scope, old: Checkpoint, after: Scope, new: Checkpoint) -> Lines:
    found = list(_in_gm(after, old.heap, new.heap))
    if before.core == after.core:
        states = [np.frombuffer(b"".join(each.machines[after.core]), U8) for each in (old, new)]
        found = [*_in_core((before, after), *states), *_masks(*states), *found]
    if len(found) > _MOST_LINES:
        found[_MOST_LINES - 1 :] = [f"{len(found) - _MOST_LINES + 1} more tensors"]
    scalars = list(_scalars(before, after))
    for text in found + [", ".join(scalars[:8])] * bool(scalars):
        yield Text.assemble(("changed: ", "cyan"), text)


def _scalars(before: Scope, after: Scope) -> Iterator[str]:
    if before.core != after.core:
        return
    for frames in zip(before.scene, after.scene, strict=False):
        if frames[0].code is frames[1].code and frames[0] is not frames[1]:
            old, new = (
                {
                    path: leaf
                    for name, each in zip(frame.names, frame.values, strict=True)
                    for path, leaf in leaves(name, each)
                    if isinstance(leaf, int | float | np.number)
                }
                for frame in frames
            )
            texts = ((name, number(old[name]), number(new[name])) for name in new if name in old)
            yield from (f"{name} {was} -> {now}" for name, was, now in texts if was != now)


def _masks(*states: Array) -> Iterator[str]:
    old, new = (
        mask_state(*(int(state[field.offset :][:8].view(np.int64)[0]) for field in _MASK_FIELDS)) for state in states
    )
    if old != new:
        yield f"mask {old} -> {new}"


_MASK_FIELDS: tuple[Any, ...] = (Machine.mask_low, Machine.mask_high, Machine.counter_site)


def _in_core(scopes: tuple[Scope, Scope], old: Array, new: Array) -> Iterator[str]:
    """Variables claim the bytes that differ, first those of the line that has just run. Nameless registers are dead."""
    differs = (old[:STAGING] != new[:STAGING]) | (old[SHADOW:][:STAGING] != new[SHADOW:][:STAGING])
    if not differs.any():
        return
    course, (first, last) = scopes[0].course, (scope.position.record for scope in scopes)
    same_call = first == last or not (course.expansion(first) or course.expansion(last))
    alive = {each.start for each in scopes[1].named if same_call}
    meanings = {each.name: each.start for each in scopes[1].named}
    earlier = [each for each in scopes[0].named if meanings.get(each.name, each.start) == each.start]
    for name, view, start, stop, _ in (*earlier, *scopes[1].named):
        dead = start >= REGISTERS and (start not in alive or new[SHADOW + start : SHADOW + stop].all())
        if start < GM and not dead and differs[start:stop].any():
            was, now = (
                Elements(name, start, each[start:stop], each[SHADOW:][start:stop], view.dtype) for each in (old, new)
            )
            if view.is_mask:
                lanes = now.as_mask(scopes[1].mask_width(now)).numpy()
                yield f"{name}: {int(lanes.sum())} of {len(lanes)} lanes are on"
            else:
                yield _describe(was, now, differs[start:stop])
            differs[start:stop] = False
    if len(rest := np.flatnonzero(differs[:REGISTERS])):
        yield f"{len(rest)} bytes of ub[{rest[0]}:{rest[-1] + 1}]"


def _in_gm(scope: Scope, old: Pages, new: Pages) -> Iterator[str]:
    heap = scope.timeline.heap
    pages = [page for page in differing(old, new) if page < heap.size // PAGE]
    for region, (offset, array) in enumerate(zip(heap.offsets, heap.arrays, strict=True), 1):
        if own := [page for page in pages if offset // PAGE <= page <= (offset + array.nbytes - 1) // PAGE]:
            start, stop = max(offset, own[0] * PAGE), min(offset + array.nbytes, (own[-1] + 1) * PAGE)
            data = [_joined(each, start + shift, stop + shift) for each in (old, new) for shift in (0, heap.size)]
            differs = (data[0] != data[2]) | (data[1] != data[3])
            if differs.any():
                name = scope.regions[region].label
                was, now = (Elements(name, 0, data[k], data[k + 1], array.dtype) for k in (0, 2))
                yield _describe(was, now, differs, (start - offset) // array.itemsize)


def _joined(pages: Pages, start: int, stop: int) -> Array:
    return np.frombuffer(b"".join(pages[start // PAGE : -(-stop // PAGE)]), U8)[start % PAGE :][: stop - start]


def _describe(old: Elements, new: Elements, differs: Array, base: int = 0) -> str:
    changed = differs[: new.whole_bytes].view(f"u{new.dtype.itemsize}") != 0
    count, first, last = int(changed.sum()), int(changed.argmax()), len(changed) - int(changed[::-1].argmax())
    which = first + np.flatnonzero(changed[first : first + 4096])[:_MOST_VALUES]
    was, now = (" ".join(each.texts(which) + ["..."] * (count > len(which))) for each in (old, new))
    span = f"{base + first}:{base + last}" if last - first > 1 else base + first
    return f"{new.name}[{span}]{f' in {count} places' if count < last - first else ''}: {was} -> {now}"
