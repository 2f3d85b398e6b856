"""The stops that only running finds: elements that change, and NaNs that arise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ascend_emu.core.machine.state import GM, REGISTERS
from ascend_emu.core.stream.regions import Array
from ascend_emu.debug.breakpoints import Hit, NonFinite, Point
from ascend_emu.debug.calls import is_instruction
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.elements import Elements, number
from ascend_emu.debug.nonfinite import float_table
from ascend_emu.debug.positions import Position
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.search import ANY_CORE, Range
from ascend_emu.debug.why import birth
from ascend_emu.isa import control


class _Reading(NamedTuple):
    values: Array
    junk: Array

    def text(self, index: int) -> str:
        return "junk" if self.junk[index] else number(self.values[index])


@dataclass(repr=False)
class Watch(Point):
    """Stops after an instruction changes some elements. In UB they are one core's; a register lasts for its call."""

    elements: Elements = field(kw_only=True)
    range: Range = field(kw_only=True)

    @classmethod
    def of(cls, scope: Scope, expression: str, elements: Elements, condition: str | None, core: int | None) -> "Watch":
        positions, (start, stop), record = scope.positions, elements.span(), scope.position.record
        address = scope.checkpoints.bytes_at(elements.origin + start, 1)[0].ctypes.data
        life = (0, len(positions.history))
        if elements.origin < GM and core is None:
            core = scope.core
        if REGISTERS <= elements.origin < GM:
            exits = np.flatnonzero(positions.where(lambda op: op.instruction is control.LEAVE)[record:])
            life = (record, record if positions.expansion(record) or not len(exits) else record + int(exits[0]))
        watched = Range(address, address + stop - start, ANY_CORE if core is None else core, *life)
        return cls(expression, condition, core, elements=elements, range=watched)

    @property
    def title(self) -> str:
        return f"Watchpoint {self.number}"

    def judge(self, checkpoints: Checkpoints, hit: Hit) -> Hit | None:
        return Point(self.what, self.condition).judge(checkpoints, hit)  # the range has seen to the core

    def read(self) -> _Reading:
        return _Reading(self.elements.numpy().reshape(-1), self.elements.is_junk().reshape(-1))

    def change(self, old: _Reading, new: _Reading) -> str | None:
        """The first element that differs, bit for bit."""
        bits = f"u{new.values.itemsize}"
        changed = np.flatnonzero((old.values.view(bits) != new.values.view(bits)) | (old.junk != new.junk))
        if not len(changed):
            return None
        name = f"{self.elements.name}[{self.elements.indices(changed[:1])[0]}]"
        others = f", and {len(changed) - 1} more" if len(changed) > 1 else ""
        return f"{name} {old.text(changed[0])} -> {new.text(changed[0])}{others}"


def running_hits(
    checkpoints: Checkpoints, points: Sequence[Point], start: Position, end: Position, forward: bool
) -> Iterator[tuple[Point, Hit]]:
    """What the records from `start` to before `end` set off.

    Going forward, a watch stops after its writer, and the search ends at the first stop that lies past the start.
    """
    positions, watches = checkpoints.positions, [each for each in points if isinstance(each, Watch)]
    nans, ranges = [each for each in points if isinstance(each, NonFinite)], [each.range for each in watches]
    readings: dict[int, _Reading] = {}
    resume, floats = start, float_table() if nans else None
    while at := checkpoints.search(resume, end, ranges, floats=floats):
        resume, touched, place = checkpoints.position, checkpoints.conditions.touched, checkpoints.conditions.nonfinite
        after = {k: each.read() for k, each in enumerate(watches) if touched >> k & 1}
        if after.keys() - readings.keys():
            checkpoints.seek(at)
            readings |= {k: watches[k].read() for k in after}
        found: list[tuple[Point, Hit]] = []
        for point in nans if place >= 0 else ():
            if hit := point.judge(checkpoints, Hit(at, point.title)):
                found.append((point, hit._replace(reason=f"{hit.reason}: {birth(checkpoints, at, place)}")))
        for k, new in after.items():
            change, readings[k], op = watches[k].change(readings[k], new), new, positions.record(at)[0]
            if change and is_instruction(op):
                writer = f"{op.name} at {Scope(checkpoints, at).frame} on core {positions.core(at)}"
                hit = Hit(positions.shifted(at, 1), f"{watches[k].title}: {change}, by {writer}")
                if hit := watches[k].judge(checkpoints, hit):
                    found.append((watches[k], hit if forward else hit._replace(position=at)))
        yield from found
        if forward:
            end = min([end, *(positions.following(hit.position) for _, hit in found if hit.position > start)])
