"""Where a value came from: find its last writer, ask that which bytes fed it, and ask the same of those."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ascend_emu.core.machine import BLOCK, GM, REGION_BITS, REGISTERS
from ascend_emu.core.ops import Op, Operand
from ascend_emu.debug.course import Position
from ascend_emu.debug.elements import number
from ascend_emu.debug.memory import PAGE
from ascend_emu.debug.nonfinite import operand_types
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.timeline import Timeline
from ascend_emu.dtypes import BOOL, FLOATS, U8, UNSIGNED_OF_BITS, DType
from ascend_emu.isa import control

MOST_LINKS, MOST_SOURCES = 400, 4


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


class _Wanted(NamedTuple):
    place: int
    dtype: DType
    bit: int | None = None  # if only one bit of a packed mask matters


def trace(scope: Scope, place: int, dtype: DType, *, everything: bool = False) -> list[Link]:
    """The links behind an element, the latest first and the inputs last."""
    links = _Tracer(scope.timeline, everything).run(scope, _Wanted(place, dtype))
    made = sorted((each for each in links if each.position), key=lambda each: each.position or (), reverse=True)
    return made + [each for each in links if not each.position]


def birth(timeline: Timeline, at: Position, place: int) -> str:
    """Says what an instruction is about to make of which values."""
    scope, (op, fields) = Scope(timeline, at), timeline.course.record(at)
    dtype, byte = (operand_types(op) or [(op.dtype or U8, 0)])[0]
    feeds = timeline.perform(at, place + byte).feeds
    result = number(timeline.bytes_at(place + byte, dtype.itemsize)[0].view(dtype)[0])
    sources = _sources(scope, op, fields, _Wanted(place + byte, dtype), feeds)
    given = [f"{scope.element_name(*each[:2])} = {_read(scope, each)[1]}" for each in sources[:MOST_SOURCES]]
    given += [f"{len(sources) - MOST_SOURCES} more"] * (len(sources) > MOST_SOURCES) + _scalars(op, fields)
    return f"{op.name} will make {scope.element_name(place + byte, dtype)} = {result} from {', '.join(given)}"


class _Tracer:
    def __init__(self, timeline: Timeline, everything: bool) -> None:
        self._timeline, self._course, self._everything = timeline, timeline.course, everything
        self._links: dict[tuple[Position | None, _Wanted], Link] = {}
        self._open: deque[tuple[Link, Scope, list[_Wanted]]] = deque()

    def run(self, scope: Scope, wanted: _Wanted) -> list[Link]:
        self._explain(scope, wanted)
        while self._open:
            link, scope, sources = self._open.popleft()
            followed = self._choose(scope, sources)
            for source in followed:
                link.sources += [each for each in self._explain(scope, source) if each not in link.sources]
            if left := [each for each in sources if each not in followed]:
                link.notes.append(f"{len(left)} not followed: {_ranges(scope, left)}")
        return list(self._links.values())

    def _choose(self, scope: Scope, sources: list[_Wanted]) -> list[_Wanted]:
        """Of many sources, the junk and the NaNs, then the first and the last."""
        if self._everything:
            return sources
        if len(self._links) >= MOST_LINKS:
            return []
        if len(sources) <= MOST_SOURCES:
            return sources
        odd = [each for each in sources if _read(scope, each)[1] in ("junk", "nan", "inf", "-inf")]
        return list(dict.fromkeys([*odd[:2], sources[0], sources[-1]]))

    def _explain(self, reader: Scope, wanted: _Wanted) -> list[Link]:
        """The links for what `reader` finds at a place. Narrower writes may each have made a part of it."""
        links, byte = [], wanted.place + (wanted.bit or 0) // 8
        while byte < wanted.place + wanted.dtype.itemsize:
            writer, place = self._last_writer(reader, byte)
            found = wanted._replace(place=wanted.place + place - byte)
            if writer:
                found = _as_written(self._course.record(writer)[0], found, place)
            elif wanted.place >= GM:
                found = found._replace(dtype=self._timeline.heap.arrays[place // GM - 1].dtype, bit=None)
                found = found._replace(place=place - place % found.dtype.itemsize)
            if (writer, found) not in self._links:
                self._links[writer, found] = self._written(writer, found) if writer else self._unwritten(reader, found)
            links.append(self._links[writer, found])
            byte += found.place + found.dtype.itemsize - place if wanted.bit is None else wanted.dtype.itemsize
        return links

    def _written(self, at: Position, wanted: _Wanted) -> Link:
        scope, (op, fields) = Scope(self._timeline, at), self._course.record(at)
        self._timeline.seek(at)
        feeds = self._timeline.perform(at, wanted.place + (wanted.bit or 0) // 8).feeds
        value, text = _read_now(scope, wanted)
        name = scope.element_name(wanted.place, wanted.dtype) + ("" if wanted.bit is None else f" bit {wanted.bit}")
        file, line = (scope.frame.file, scope.frame.line) if scope.frame else ("", 0)
        link = Link(name, text, value, op.name, file, line, scope.core, at, notes=_scalars(op, fields))
        if op.instruction is control.SET_VALUE:
            link.notes.append("the scalar unit")
        elif not feeds and op.lanes and op.lanes.governed and not (link.notes and op.lanes.operands[2:] == ()):
            link.notes = ["nothing: the mask leaves this lane out"]
        self._open.append((link, scope, _sources(scope, op, fields, wanted, feeds)))
        return link

    def _unwritten(self, reader: Scope, wanted: _Wanted) -> Link:
        value, text = _read(reader, wanted)
        is_input = wanted.place >= GM and text != "junk"
        core = None if wanted.place >= GM else reader.core
        return Link(reader.element_name(*wanted[:2]), text, value, core=core, is_input=is_input)

    def _last_writer(self, reader: Scope, byte: int) -> tuple[Position | None, int]:
        """And the place that it wrote, which is another if two arrays are the same memory."""
        timeline, heap, end = self._timeline, self._timeline.heap, reader.position
        if byte < GM:
            timeline.seek(end)
            if byte < REGISTERS and timeline.machine.junk[byte] and not timeline.machine.origin[byte // BLOCK]:
                return None, byte
            return self._on_core(reader, byte), byte
        offset = heap.offsets[byte // GM - 1] + byte % GM
        first, last = timeline.writers[offset // PAGE].tolist()
        places = [
            GM * number + offset - start
            for number, (start, array) in enumerate(zip(heap.offsets, heap.arrays, strict=True), 1)
            if 0 <= offset - start < array.nbytes
        ]
        for window in timeline.windows(min(end, Position(last + 1)), Position(first)):
            if found := [(at, place) for place in places if (at := timeline.last_writer(place, *window))]:
                return max(found)
        return None, byte

    def _on_core(self, reader: Scope, byte: int) -> Position | None:
        course, end = self._course, reader.position
        records = course.tape.records_of[reader.core]
        if byte >= REGISTERS and course.expansion(end.record):
            records = np.array([end.record])
        for run in reversed(np.split(records, np.flatnonzero(np.diff(records) > 1) + 1) if len(records) else []):
            for window in self._timeline.windows(min(end, Position(int(run[-1]) + 1)), Position(int(run[0]))):
                if found := self._timeline.last_writer(byte, *window):
                    return found
        return None


def _as_written(op: Op, wanted: _Wanted, byte: int) -> _Wanted:
    """The element that an instruction wrote over a byte. A mere move has no type of its own."""
    if types := operand_types(op):
        dtype = U8 if types[0][0] == BOOL else types[0][0]
    elif "reduce" in op.instruction.cost or op.instruction is control.SET_VALUE:
        dtype = op.dtype if op.dtype is not None and op.dtype.itemsize < wanted.dtype.itemsize else wanted.dtype
    elif op.lanes and op.lanes.operands[0].itemsize < wanted.dtype.itemsize and op.dtype is not None:
        dtype = op.lanes.operands[0]
    else:
        return wanted
    if op.instruction.cost == "compare" and byte >= REGISTERS:
        dtype = op.lanes.operands[0] if op.lanes else dtype
    place = byte - byte % dtype.itemsize
    return _Wanted(place, dtype, None if wanted.bit is None else wanted.bit + 8 * (wanted.place - place))


def _sources(
    scope: Scope, op: Op, fields: dict[str, int], result: _Wanted, feeds: list[tuple[int, int]]
) -> list[_Wanted]:
    """The elements in the bytes that fed a result."""
    types, found = operand_types(op), []
    if types and types[0][0] == BOOL and result.bit is not None and not len(feeds) % 8:
        feeds = feeds[result.bit * len(feeds) // 8 :][: len(feeds) // 8]
    refs = [
        fields.get(label or "", 0) for label, rule in zip(op.labels, op.rules, strict=True) if isinstance(rule, Operand)
    ]
    for place, nbytes in feeds:
        if types:
            starts = [scope.regions[ref].start + (ref >> REGION_BITS) for ref in refs]
            fitting = [k for k in range(1, len(types)) if starts[k] <= place and max(op.row.bits[k] // 8, 1) == nbytes]
            dtype, byte = types[max(fitting, key=starts.__getitem__, default=0)]
            if dtype == BOOL:
                found.append(_Wanted(place, U8, result.place // result.dtype.itemsize % 8))
            elif op.row.selector and place >= REGISTERS and starts[1] <= place < starts[1] + 256:
                found.append(_Wanted(place, dtype))
            else:
                found.append(_Wanted(place + byte, dtype, result.bit if op.instruction.cost == "logic" else None))
        elif len(feeds) == 1 and op.lanes and "reduce" not in op.instruction.cost:  # a register's load or store
            found.append(
                result._replace(place=place, dtype=result.dtype if nbytes >= result.dtype.itemsize else op.dtype)
            )
        elif nbytes == 1 and "reduce" not in op.instruction.cost:
            found.append(result._replace(place=place - (result.bit or 0) // 8))
        else:
            held = scope.holder(place, op.dtype)
            dtype = op.dtype if "reduce" in op.instruction.cost or not held else held.view.dtype
            dtype = dtype if dtype is not None and not nbytes % dtype.itemsize else UNSIGNED_OF_BITS.get(8 * nbytes, U8)
            found += [_Wanted(each, dtype) for each in range(place, place + nbytes, dtype.itemsize)]
    return list(dict.fromkeys(found))


def _scalars(op: Op, fields: dict[str, int]) -> list[str]:
    with np.errstate(over="ignore"):
        return [
            number(np.array(value).astype(op.scalar) if op.scalar in FLOATS else value)
            for label, value in fields.items()
            if label.lower().startswith("scalar")
        ]


def _read(scope: Scope, wanted: _Wanted) -> tuple[np.generic, str]:
    scope.timeline.seek(scope.position)
    return _read_now(scope, wanted)


def _read_now(scope: Scope, wanted: _Wanted) -> tuple[np.generic, str]:
    memory, junk = scope.timeline.bytes_at(wanted.place, wanted.dtype.itemsize)
    held, bit = scope.holder(wanted.place) if REGISTERS <= wanted.place < GM else None, wanted.bit
    if bit is None and held and held.view.is_mask:
        bit = 0
    if bit is not None:
        value, is_junk = memory[bit // 8] >> bit % 8 & 1, junk[bit // 8] >> bit % 8 & 1
    else:
        value, is_junk = memory.view(wanted.dtype)[0], junk.any()
    return value, "junk" if is_junk else number(value)


def _ranges(scope: Scope, elements: list[_Wanted]) -> str:
    runs: list[tuple[_Wanted, int]] = []
    for each in elements:
        if runs and runs[-1][0].place + runs[-1][1] * each.dtype.itemsize == each.place:
            runs[-1] = (runs[-1][0], runs[-1][1] + 1)
        else:
            runs.append((each, 1))
    return ", ".join([scope.element_name(*first[:2], count) for first, count in runs[:3]] + ["..."] * (len(runs) > 3))
