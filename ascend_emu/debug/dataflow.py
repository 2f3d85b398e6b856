"""The values of a recorded launch, each with the instruction that made it and the values that it was made from.

They are found on demand, many at a time, since bringing the machine to a record costs more than asking it questions.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascend_emu.core.machine.state import GM, REGION_BITS, REGISTERS, REPEAT, WRITE
from ascend_emu.core.reg.registers import MASK_BYTE, register
from ascend_emu.core.stream.ops import Op
from ascend_emu.debug.checkpoints import Checkpoints, Effect
from ascend_emu.debug.nonfinite import operand_types
from ascend_emu.debug.positions import Position
from ascend_emu.debug.scalars import Read, Scalars, scalar_of
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.sources import Element, as_written, sources_of
from ascend_emu.debug.threads.slices import Moment, last_store, loads_behind
from ascend_emu.debug.threads.steps import dtype_at
from ascend_emu.debug.writers import Writers
from ascend_emu.dtypes import FLOATS, U8
from ascend_emu.isa import control
from ascend_emu.isa.instruction import Unit

SCALAR_UNIT = "the scalar unit"


@dataclass(eq=False)
class Value:
    number: Any  # a NumPy scalar
    position: Position  # of the instruction that made it; or else of one that found it there
    element: Element | None = None  # None if it lies in the scalar unit
    is_junk: bool = False
    op: Op | None = None  # None if nothing wrote it, or if the scalar unit computed it
    operands: list["Operand"] = field(default_factory=list)
    scalar: Any = None  # that its instruction was given,
    scalar_source: "Value | None" = None  # and where that comes from, if from data
    is_masked_off: bool = False  # its instruction's mask made it zero
    reads: list[Read] = field(default_factory=list)  # in the scalar unit: one for each operand
    is_whole: bool = True  # every source is known
    moment: Moment | None = None  # of the thread that stored it
    clock: float = 0  # and when that was, within its call
    is_update: bool = False  # it was made by an atomic, of whatever was there

    @property
    def is_input(self) -> bool:
        return self.op is None and self.element is not None and self.element.place >= GM and not self.is_junk

    @property
    def is_unwritten(self) -> bool:
        return self.op is None and self.element is not None

    @property
    def instruction(self) -> str | None:
        return self.op.name if self.op else None if self.element else SCALAR_UNIT

    @property
    def sources(self) -> list["Value"]:
        """Those that have been found."""
        found = [each for operand in self.operands for each in operand.parts]
        return list(dict.fromkeys([*found, *filter(None, [self.scalar_source])]))


@dataclass(eq=False)
class Operand:
    """An element as an instruction found it."""

    element: Element | None
    reader: Position
    parts: list[Value] = field(default_factory=list)  # narrower writes may each have made one
    passed_over: list[Position] = field(default_factory=list)  # later instructions whose masks left it out
    load: Moment | None = None  # of the thread that read it


@dataclass(eq=False)
class _Search:
    operand: Operand
    byte: int
    end: Position
    place: int = 0  # where the candidate would have written that byte


class Dataflow:
    def __init__(self, checkpoints: Checkpoints, *, everything: bool = False) -> None:
        self.checkpoints, self.positions = checkpoints, checkpoints.positions
        self.scalars, self._everything = Scalars(self.positions), everything
        self._writers = Writers(checkpoints)
        self._values: dict[tuple[Any, ...], Value] = {}
        self._computed: dict[Position, tuple[Value | None, bool]] = {}

    def at(self, position: Position, element: Element) -> Operand:
        self.find([operand := Operand(element, position)])
        return operand

    def all_behind(self, roots: Iterable[Value], most: int) -> tuple[list[Value], bool]:
        """Values with their sources found, each after those; and whether the limit has left that complete."""
        seen = dict.fromkeys(roots)
        level = list(seen)
        while level and len(seen) + sum(len(each.operands) for each in level) <= most:
            self.find([operand for each in level for operand in each.operands])
            self.follow_scalars(level)
            level = list({source: None for each in level for source in each.sources if source not in seen})
            seen |= dict.fromkeys(level)
        return sorted(seen, key=_order), not level and all(each.is_whole for each in seen)

    def find(self, operands: Iterable[Operand]) -> None:
        """Fills in their parts."""
        searches = [self._search(each, each.element.byte) for each in operands if each.element and not each.parts]
        while searches:
            groups: dict[Position, list[_Search]] = defaultdict(list)
            finished: list[tuple[_Search, Value]] = []
            for search in searches:
                found = self._writers.candidate(self.positions.core(search.operand.reader), search.byte, search.end)
                if found:
                    groups[found.position].append(search)
                    search.place = self._written_through(found.position, found.places)
                else:
                    finished.append((search, self._unwritten(search)))
            searches = []
            for position in sorted(groups):
                for search, value in zip(groups[position], self._ask(position, groups[position]), strict=True):
                    search.end = position
                    finished.append((search, value)) if value else searches.append(search)
            for search, value in finished:
                wanted, made = search.operand.element, value.element
                assert wanted and made
                search.operand.parts.append(value)
                byte = search.byte + made.place + made.dtype.itemsize - search.place
                if wanted.bit is None and byte < wanted.place + wanted.dtype.itemsize:
                    searches.append(self._search(search.operand, byte))

    def _search(self, operand: Operand, byte: int) -> _Search:
        """A thread may read what another has written in the same record."""
        return _Search(operand, byte, Position(operand.reader.record + 1) if operand.load else operand.reader)

    def follow_scalars(self, values: Iterable[Value]) -> None:
        """Later records come first, so that one run of a core serves all."""
        for value in sorted((each for each in values if each.scalar is not None), key=_order, reverse=True):
            if value.position not in self._computed:
                self._computed[value.position] = self._in_scalar_unit(value)
            value.scalar_source, value.is_whole = self._computed[value.position]

    def read(self, position: Position, element: Element) -> tuple[Any, bool]:
        """An element just before a record, and whether it is junk."""
        self.checkpoints.seek(position)
        return self._read_now(element)

    def _read_now(self, element: Element) -> tuple[Any, bool]:
        memory, junk = self.checkpoints.bytes_at(element.place, element.dtype.itemsize)
        if (bit := element.bit) is not None:
            return memory[bit // 8] >> bit % 8 & 1, bool(junk[bit // 8] >> bit % 8 & 1)
        return memory.view(element.dtype)[0], any(junk.data)

    def _written_through(self, position: Position, places: list[int]) -> int:
        """Of the names that a byte has in several arrays, the one by which a record writes."""
        if len(places) > 1:
            regions = {each.place // GM for each in self.checkpoints.perform(position).accesses if each.kind}
            places = [place for place in places if place // GM in regions] or places
        return places[0]

    def _unwritten(self, search: _Search) -> Value:
        element, reader, search.place = search.operand.element, search.operand.reader, search.byte
        assert element
        if element.place >= GM and (dtype := self.checkpoints.heap.arrays[element.place // GM - 1].dtype) != U8:
            element = Element(search.byte - search.byte % dtype.itemsize, dtype)
        key = (self.positions.core(reader) if element.place < GM else None, element)
        if key not in self._values:
            is_fixed = element.place >= GM and not self.checkpoints.is_ever_written(element.place)
            number, is_junk = self._read_now(element) if is_fixed else self.read(reader, element)
            self._values[key] = Value(number, reader, element, is_junk)
        return self._values[key]

    def _ask(self, position: Position, searches: Sequence[_Search]) -> list[Value | None]:
        """For each search, the value that a record has written there, if it has."""
        op, fields = self.positions.record(position)
        if op.instruction is control.DECLARE:
            return [self._unwritten(each) for each in searches]
        if op.unit is Unit.THREADS:
            return [self._of_thread(position, op, each) for each in searches]
        elements = [as_written(op, _moved(each), each.place) for each in searches]
        new = [each for each in dict.fromkeys(elements) if (position, each) not in self._values]
        if new:
            scope, scalar = Scope(self.checkpoints, position), scalar_of(op, fields)
            feeds, effect = self.checkpoints.probe(position, [each.byte for each in new])
            made = {each: self._read_now(each) for each, fed in zip(new, feeds, strict=True) if fed is not None}
            for element, fed in zip(new, feeds, strict=True):
                if fed is not None:
                    operands = [Operand(each, position) for each in sources_of(scope, op, fields, element, fed)]
                    value = Value(made[element][0], position, element, made[element][1], op, operands, scalar)
                    if not fed and self._is_masked_off(position, op, fields, element):
                        value.is_masked_off, value.scalar = True, None
                    self._values[position, element] = value
            for search, element in zip(searches, elements, strict=True):
                if (position, element) not in self._values and self._passes_over(op, fields, effect, search.place):
                    search.operand.passed_over.append(position)
        return [self._values.get((position, each)) for each in elements]

    def _of_thread(self, position: Position, op: Op, search: _Search) -> Value | None:
        threads, element = self.positions.threads, _moved(search)
        if not (store := last_store(threads, position.record, search.place, search.operand.load)):
            return None
        run, index = threads.run(*store[:2]), store.index
        scope, opcode = (
            Scope(self.checkpoints, Position(store.start, run.step_at(index)), run=run),
            run.instruction(index).opcode,
        )
        start = run.place_of(run.span(index)[0]) or 0
        element = element if opcode in ("copy", "fill") else Element(start, dtype_at(scope, run, index))
        if (store, element) not in self._values:
            if opcode == "store":
                data, is_junk = run.moved(index)
                number = np.frombuffer(data.ljust(element.dtype.itemsize, b"\0"), element.dtype)[0]
            else:
                number, is_junk = self.read(Position(position.record + 1), element)
            loads, is_whole = loads_behind(threads, store)
            operands = [
                self._loaded(scope, each, element.place - start if each == store else None, element) for each in loads
            ]
            value = Value(number, position, element, is_junk, op, operands, is_whole=is_whole, moment=store)
            value.clock, value.is_update = run.notes["clock"][index] + index / 2**32, opcode == "atomic"
            self._values[store, element] = value
        return self._values[store, element]

    def _loaded(self, scope: Scope, load: Moment, offset: int | None, result: Element) -> Operand:
        """`offset` is that of the result within a copy, if the load is that copy's."""
        run = self.positions.threads.run(*load[:2])
        place = (run.place_of(run.span(load.index, of_source=True)[0]) or 0) + (offset or 0)
        dtype = result.dtype if run.instruction(load.index).opcode == "copy" else dtype_at(scope, run, load.index)
        return Operand(Element(place, dtype), Position(int(run.records[load.index])), load=load)

    def _is_masked_off(self, position: Position, op: Op, fields: dict[str, int], result: Element) -> bool:
        if not (operand_types(op) and op.row.governor and "mask" in fields):
            return False
        width = REPEAT // op.row.lanes
        lane = (result.place - REGISTERS) % REPEAT // width * width + op.row.options[MASK_BYTE]
        return not self.read(position, Element(register(fields["mask"]) + lane, U8, 0))[0]

    def _passes_over(self, op: Op, fields: dict[str, int], effect: Effect, place: int) -> bool:
        """Whether a byte lies in a dense result's last repeat, in a lane that is not active."""
        if not op.lanes or "dst" not in fields or effect.lanes is None or fields.get("dstBlkStride", 1) != 1:
            return False
        offset = place - self.positions.history.regions[fields["dst"]].start - (fields["dst"] >> REGION_BITS)
        repeat, lane = divmod(8 * offset // op.row.bits[0], op.row.lanes)
        is_dense = effect.repeats == 1 or 256 * fields.get("dstRepStride", 0) in (0, op.row.lanes * op.row.bits[0])
        return is_dense and 0 <= repeat < effect.repeats and not any(a <= lane < b for a, b in effect.lanes)

    def _in_scalar_unit(self, user: Value) -> tuple[Value | None, bool]:
        reads, is_whole = self.scalars.dependence(user.position, self._everything)
        if not reads:
            return None, is_whole
        key = (user.position.record, user.scalar.tobytes(), *(each.number for each in reads))
        if key not in self._values:
            sources = [self._of_read(each) for each in reads]
            if len(reads) == 1 and float(sources[0].number) == float(user.scalar):
                return sources[0], is_whole
            operands = [Operand(None, user.position, [each]) for each in sources]
            self._values[key] = Value(user.scalar, user.position, operands=operands, reads=reads, is_whole=is_whole)
        return self._values[key], True

    def _of_read(self, read: Read) -> Value:
        position = Position(read.record)
        if (position,) not in self._values:
            (op, fields), regions = self.positions.record(position), self.positions.history.regions
            operands = []
            if "element" in fields:
                place = regions[fields["element"]].start + (fields["element"] >> REGION_BITS)
                operands = [Operand(Element(place, read.dtype), position)]
            elif read.reduction is not None:
                operands = self._results_of(Position(read.reduction), read)
            self._values[position,] = Value(read.dtype.type(read.value), position, op=op, operands=operands)
        return self._values[position,]

    def _results_of(self, reduction: Position, read: Read) -> list[Operand]:
        ref, after = self.positions.record(reduction)[1]["dst"], self.positions.following(reduction)
        start = self.positions.history.regions[ref].start + (ref >> REGION_BITS)
        runs = (each for each in self.checkpoints.perform(reduction).accesses if each.kind == WRITE)
        own = [each for each in runs if each.place == start][-1:]
        places = (each.place + run * each.pitch for each in own for run in range(each.count))
        return [Operand(Element(place, read.dtype), after) for place in places]


def is_odd(number: Any, is_junk: bool) -> bool:
    return is_junk or (number.dtype in FLOATS and not np.isfinite(number))


def _order(value: Value) -> tuple[Any, ...]:
    """Sources come before what is made of them."""
    return (not value.is_unwritten, value.position, value.clock, value.op is not None)


def _moved(search: _Search) -> Element:
    element = search.operand.element
    assert element
    return element._replace(place=element.place + search.place - search.byte)
