"""Finds the other access of a race, of which the fault knows only the line."""

from collections.abc import Iterator
from itertools import chain, product

from ascend_emu.core.machine.state import COMBINE, GM, WRITE, Access
from ascend_emu.debug.breakpoints import Breakpoint
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.positions import Position
from ascend_emu.errors import Fault, InputError


def other_access(checkpoints: Checkpoints, fault: Fault, at: Position) -> Position:
    """The nearest instruction on the noted line that touches the same bytes, where one of the two writes them."""
    positions, own = checkpoints.positions, checkpoints.perform(at).accesses
    note = next(iter(fault.notes), None)
    if fault.kind != "race" or note is None:
        raise InputError("this fault is no race between two accesses")
    line = Breakpoint("", of_frame=lambda frame: (frame.file, frame.line) == (note.file, note.line))
    is_in_gm = any(each.place >= GM and positions.history.regions[each.region].label == fault.tensor for each in own)
    own = [each for each in own if (each.place >= GM) == is_in_gm]
    for candidate in chain(line.candidates(positions, at, False), line.candidates(positions, at, True)):
        shares_memory = is_in_gm or positions.core(candidate) == positions.core(at)
        if shares_memory and any(_clash(*pair) for pair in product(own, checkpoints.perform(candidate).accesses)):
            return candidate
    raise InputError(f"the other access is at {note.file}:{note.line}, and none there touches the same bytes")


def _clash(one: Access, other: Access) -> bool:
    writes = bool({one.kind, other.kind} & {WRITE, COMBINE})
    few, many = sorted((one, other), key=lambda each: each.count)
    return writes and any(_touches(many, start, start + few.nbytes) for start in _starts(few))


def _starts(access: Access) -> Iterator[int]:
    return (access.place + run * access.pitch for run in range(access.count))


def _touches(access: Access, start: int, stop: int) -> bool:
    pitch, low = abs(access.pitch) or 1, min(access.place, access.place + (access.count - 1) * access.pitch)
    run = min((stop - 1 - low) // pitch, access.count - 1 if access.pitch else 0)  # the last that starts before `stop`
    return run >= 0 and low + run * pitch + access.nbytes > start
