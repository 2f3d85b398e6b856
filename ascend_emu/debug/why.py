"""Where a value came from: find its last writer, ask that which bytes fed it, and ask the same of those."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ascend_emu.core.machine.state import BLOCK, GM, REGISTERS, REPEAT
from ascend_emu.core.reg.registers import MASK_BYTE, register
from ascend_emu.core.stream.ops import Op
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.elements import number
from ascend_emu.debug.memory import PAGE
from ascend_emu.debug.nonfinite import operand_types
from ascend_emu.debug.positions import Position
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.sources import Element, as_written, sources_of
from ascend_emu.dtypes import FLOATS, U8, DType
from ascend_emu.isa import control

MOST_LINKS, MOST_SOURCES = 400, 16  # that are followed, unless everything is asked for
_NAMED = 4  # sources of a NaN


@dataclass(eq=False)
class Link:
    """One element's value, and the instruction that wrote it. An input of the launch has none."""

    element: str
    text: str  # the value as it is shown
    value: np.generic
    instruction: str | None = None
    file: str = ""
    line: int = 0
    core: int | None = None
    position: Position | None = None
    sources: list["Link"] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # scalars, and sources that were not followed
    is_input: bool = False


def trace(scope: Scope, place: int, dtype: DType, *, everything: bool = False) -> list[Link]:
    """The links behind an element, the latest first and the inputs last."""
    links = _Tracer(scope.checkpoints, everything).run(scope, Element(place, dtype))
    made = sorted((each for each in links if each.position), key=lambda each: each.position or (), reverse=True)
    return made + [each for each in links if not each.position]


def birth(checkpoints: Checkpoints, at: Position, place: int) -> str:
    """Says what an instruction is about to make of which values."""
    scope, (op, fields) = Scope(checkpoints, at), checkpoints.positions.record(at)
    dtype, byte = (operand_types(op) or [(op.dtype or U8, 0)])[0]
    feeds = checkpoints.perform(at, place + byte).feeds
    result = number(checkpoints.bytes_at(place + byte, dtype.itemsize)[0].view(dtype)[0])
    sources = sources_of(scope, op, fields, Element(place + byte, dtype), feeds)
    given = [f"{scope.element_name(*each[:2])} = {_read(scope, each)[1]}" for each in sources[:_NAMED]]
    given += [f"{len(sources) - _NAMED} more"] * (len(sources) > _NAMED) + _scalars(op, fields)
    return f"{op.name} will make {scope.element_name(place + byte, dtype)} = {result} from {', '.join(given)}"


class _Tracer:
    def __init__(self, checkpoints: Checkpoints, everything: bool) -> None:
        self._timeline, self._course, self._everything = checkpoints, checkpoints.positions, everything
        self._links: dict[tuple[Position | None, Element], Link] = {}
        self._open: deque[tuple[Link, Scope, list[Element]]] = deque()

    def run(self, scope: Scope, wanted: Element) -> list[Link]:
        self._explain(scope, wanted)
        while self._open:
            link, scope, sources = self._open.popleft()
            followed = self._choose(scope, sources)
            for source in followed:
                link.sources += [each for each in self._explain(scope, source) if each not in link.sources]
            if left := [each for each in sources if each not in followed]:
                link.notes.append(f"{len(left)} not followed: {_ranges(scope, left)}")
        return list(self._links.values())

    def _choose(self, scope: Scope, sources: list[Element]) -> list[Element]:
        """Of many sources, the junk and the NaNs, then the first and the last."""
        if self._everything:
            return sources
        if len(self._links) >= MOST_LINKS:
            return []
        if len(sources) <= MOST_SOURCES:
            return sources
        odd = [each for each in sources if _read(scope, each)[1] in ("junk", "nan", "inf", "-inf")]
        return list(dict.fromkeys([*odd[:2], sources[0], sources[-1]]))

    def _explain(self, reader: Scope, wanted: Element) -> list[Link]:
        """The links for what `reader` finds at a place. Narrower writes may each have made a part of it."""
        links, byte = [], wanted.byte
        while byte < wanted.place + wanted.dtype.itemsize:
            writer, place = self._last_writer(reader, byte)
            found = wanted._replace(place=wanted.place + place - byte)
            if writer:
                found = as_written(self._course.record(writer)[0], found, place)
            elif wanted.place >= GM:
                found = found._replace(dtype=self._timeline.heap.arrays[place // GM - 1].dtype, bit=None)
                found = found._replace(place=place - place % found.dtype.itemsize)
            if (writer, found) not in self._links:
                self._links[writer, found] = self._written(writer, found) if writer else self._unwritten(reader, found)
            links.append(self._links[writer, found])
            byte += found.place + found.dtype.itemsize - place if wanted.bit is None else wanted.dtype.itemsize
        return links

    def _written(self, at: Position, wanted: Element) -> Link:
        scope, (op, fields) = Scope(self._timeline, at), self._course.record(at)
        feeds = self._timeline.perform(at, wanted.byte).feeds
        value, text = _read_now(scope, wanted)
        name = scope.element_name(wanted.place, wanted.dtype) + ("" if wanted.bit is None else f" bit {wanted.bit}")
        file, line = (scope.frame.file, scope.frame.line) if scope.frame else ("", 0)
        link = Link(name, text, value, op.name, file, line, scope.core, at, notes=_scalars(op, fields))
        if op.instruction is control.SET_VALUE:
            link.notes.append("the scalar unit")
        elif (
            not feeds
            and operand_types(op)
            and op.row.governor
            and "mask" in fields
            and _is_masked_off(scope, op, fields, wanted)
        ):
            link.notes = ["nothing: the mask leaves this lane out"]
        self._open.append((link, scope, sources_of(scope, op, fields, wanted, feeds)))
        return link

    def _unwritten(self, reader: Scope, wanted: Element) -> Link:
        value, text = _read(reader, wanted)
        is_input = wanted.place >= GM and text != "junk"
        core = None if wanted.place >= GM else reader.core
        return Link(reader.element_name(*wanted[:2]), text, value, core=core, is_input=is_input)

    def _last_writer(self, reader: Scope, byte: int) -> tuple[Position | None, int]:
        """And the place that it wrote, which is another if two arrays are the same memory."""
        checkpoints, heap, end = self._timeline, self._timeline.heap, reader.position
        if byte < GM:
            checkpoints.seek(end)
            if byte < REGISTERS and checkpoints.machine.junk[byte] and not checkpoints.machine.origin[byte // BLOCK]:
                return None, byte
            return self._on_core(reader, byte), byte
        offset = heap.offsets[byte // GM - 1] + byte % GM
        first, last = checkpoints.writers[offset // PAGE].tolist()
        places = [
            GM * number + offset - start
            for number, (start, array) in enumerate(zip(heap.offsets, heap.arrays, strict=True), 1)
            if 0 <= offset - start < array.nbytes
        ]
        for window in checkpoints.windows(min(end, Position(last + 1)), Position(first)):
            if found := [(at, place) for place in places if (at := checkpoints.last_writer(place, *window))]:
                return max(found)
        return None, byte

    def _on_core(self, reader: Scope, byte: int) -> Position | None:
        positions, end = self._course, reader.position
        records = positions.history.records_of[reader.core]
        if byte >= REGISTERS and positions.expansion(end.record):
            records = np.array([end.record])
        for run in reversed(np.split(records, np.flatnonzero(np.diff(records) > 1) + 1) if len(records) else []):
            for window in self._timeline.windows(min(end, Position(int(run[-1]) + 1)), Position(int(run[0]))):
                if found := self._timeline.last_writer(byte, *window):
                    return found
        return None


def _is_masked_off(scope: Scope, op: Op, fields: dict[str, int], result: Element) -> bool:
    width = REPEAT // op.row.lanes
    lane = (result.place - REGISTERS) % REPEAT // width * width + op.row.options[MASK_BYTE]
    scope.checkpoints.seek(scope.position)
    return not scope.checkpoints.machine.memory[register(fields["mask"]) + lane] & 1


def _scalars(op: Op, fields: dict[str, int]) -> list[str]:
    with np.errstate(over="ignore"):
        return [
            number(np.array(value).astype(op.scalar) if op.scalar in FLOATS else value)
            for label, value in fields.items()
            if label.lower().startswith("scalar")
        ]


def _read(scope: Scope, wanted: Element) -> tuple[np.generic, str]:
    scope.checkpoints.seek(scope.position)
    return _read_now(scope, wanted)


def _read_now(scope: Scope, wanted: Element) -> tuple[np.generic, str]:
    memory, junk = scope.checkpoints.bytes_at(wanted.place, wanted.dtype.itemsize)
    held, bit = scope.holder(wanted.place) if REGISTERS <= wanted.place < GM else None, wanted.bit
    if bit is None and held and held.view.is_mask:
        bit = 0
    if bit is not None:
        value, is_junk = memory[bit // 8] >> bit % 8 & 1, junk[bit // 8] >> bit % 8 & 1
    else:
        value, is_junk = memory.view(wanted.dtype)[0], junk.any()
    return value, "junk" if is_junk else number(value)


def _ranges(scope: Scope, elements: list[Element]) -> str:
    runs: list[tuple[Element, int]] = []
    for each in elements:
        if runs and runs[-1][0].place + runs[-1][1] * each.dtype.itemsize == each.place:
            runs[-1] = (runs[-1][0], runs[-1][1] + 1)
        else:
            runs.append((each, 1))
    return ", ".join([scope.element_name(*first[:2], count) for first, count in runs[:3]] + ["..."] * (len(runs) > 3))
