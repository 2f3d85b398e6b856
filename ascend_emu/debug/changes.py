"""What differs between two stops."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.text import Text

from ascend_emu.core.machine.state import GM, REGISTERS, SHADOW, STAGING, Machine
from ascend_emu.core.stream.regions import Array
from ascend_emu.debug.checkpoints import Checkpoint
from ascend_emu.debug.copies import leaves
from ascend_emu.debug.elements import Elements, number
from ascend_emu.debug.info import mask_state
from ascend_emu.debug.memory import PAGE, Pages, differing
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.views import Lines
from ascend_emu.dtypes import U8

_MOST_LINES, _MOST_VALUES, _MOST_PAGES = 4, 3, 32


def changes(before: Scope, old: Checkpoint, after: Scope, new: Checkpoint) -> Lines:
    found = list(_in_gm(after, old.heap, new.heap))
    if before.core == after.core:
        states = [np.frombuffer(b"".join(map(bytes, each.machines[after.core])), U8) for each in (old, new)]
        found = [*_in_core((before, after), *states), *_masks(*states), *found]
    if len(found) > _MOST_LINES:
        found[_MOST_LINES - 1 :] = [f"{len(found) - _MOST_LINES + 1} more tensors"]
    scalars = list(_scalars(before, after))
    for text in found + [", ".join(scalars[:8])] * bool(scalars):
        yield Text.assemble(("changed: ", "cyan"), text)


def _scalars(before: Scope, after: Scope) -> Iterator[str]:
    if before.core != after.core:
        return
    for frames in zip(before.stack, after.stack, strict=False):
        if frames[0].site.function == frames[1].site.function and frames[0] is not frames[1]:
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
    positions, (first, last) = scopes[0].positions, (scope.position.record for scope in scopes)
    same_call = first == last or not (positions.expansion(first) or positions.expansion(last))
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
    """Of a large change only the first page is compared."""
    heap = scope.checkpoints.heap
    flags = heap.size // PAGE
    pages = sorted({page % flags for page in differing(old, new)})
    for region, (offset, array) in enumerate(zip(heap.offsets, heap.arrays, strict=True), 1):
        own = [page for page in pages if offset < (page + 1) * PAGE and page * PAGE < offset + array.nbytes]
        if not own:
            continue
        is_large = own[-1] - own[0] >= _MOST_PAGES
        start, stop = max(offset, own[0] * PAGE), min(offset + array.nbytes, (own[0 if is_large else -1] + 1) * PAGE)
        name, base = scope.regions[region].label, (start - offset) // array.itemsize
        data = [_joined(each, start + shift, stop + shift) for each in (old, new) for shift in (0, heap.size)]
        was, now = (Elements(name, 0, data[k], data[k + 1], array.dtype) for k in (0, 2))
        differs = (data[0] != data[2]) | (data[1] != data[3])
        if differs.any():
            end = min(array.size, ((own[-1] + 1) * PAGE - offset) // array.itemsize)
            yield _describe(was, now, differs, base, end if is_large else None)


def _joined(pages: Pages, start: int, stop: int) -> Array:
    """A page that cannot change is not kept, and counts as zeros."""
    chosen = (bytes(page) or bytes(PAGE) for page in pages[start // PAGE : -(-stop // PAGE)])
    return np.frombuffer(b"".join(chosen), U8)[start % PAGE :][: stop - start]


def _describe(old: Elements, new: Elements, differs: Array, base: int = 0, end: int | None = None) -> str:
    """`end` bounds further changes, which have not been looked at."""
    changed = np.flatnonzero(differs[: new.whole_bytes].view(f"u{new.dtype.itemsize}"))
    if not len(changed):
        return new.name
    first, last, which = base + changed[0], base + changed[-1] + 1, changed[:_MOST_VALUES]
    was, now = (" ".join(each.texts(which) + ["..."] * (len(changed) > len(which))) for each in (old, new))
    if end is not None:
        return f"within {new.name}[{first}:{end}]: {was} -> {now}"
    span = f"{first}:{last}" if len(changed) > 1 else first
    return f"{new.name}[{span}]{f' in {len(changed)} places' if len(changed) < last - first else ''}: {was} -> {now}"
