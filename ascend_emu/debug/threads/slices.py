"""For `why`: the store of a thread that wrote a byte, and the loads that its value and its address were made from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ascend_emu.core.simt.flows import WRITES
from ascend_emu.core.simt.state import LANES
from ascend_emu.debug.threads.runs import Run
from ascend_emu.debug.threads.tracing import Threads
from ascend_emu.errors import Thread

_MOST_VISITS = 1 << 17


class Moment(NamedTuple):
    """An instruction as one thread ran it."""

    start: int  # the record of the call
    thread: Thread
    index: int  # type: ignore[assignment]


def _covers(run: Run, index: int, word: int | None, place: int | None) -> bool:
    start, nbytes = run.span(index)
    low, at = (start, word) if place is None else (run.place_of(start), place)
    return low is not None and at is not None and low <= at < low + nbytes


def _time(run: Run, index: int) -> tuple[int, int, int]:
    return run.records[index], run.notes["clock"][index], run.numbers[index]


def last_store(threads: Threads, record: int, place: int, load: Moment | None) -> Moment | None:
    """In one record; and if a load of that record is given, before it."""
    start, end = threads.parts(record)[0], (record + 1, 0, 0)
    if load and (reader := threads.run(*load[:2])).records[load.index] == record:
        packed, end = threads.run(*load[:2], place).notes["writer"][load.index], _time(reader, load.index)
        thread = Thread.unpacked(int(packed)) if packed >= 0 else None
    else:
        thread = threads.writer(record, place)
    if thread is None:
        return None
    run = threads.run(start, thread)
    stores = [index for index in run.accesses(*WRITES) if _time(run, index) < end and _covers(run, index, None, place)]
    return Moment(start, thread, stores[-1]) if stores else None


def loads_behind(threads: Threads, store: Moment) -> tuple[list[Moment], bool]:
    """Those from GM and UB, through the thread's own memory and through other lanes; and whether that is all."""
    seen, found = {store}, list[Moment]()
    waiting = [store]
    for moment in waiting:
        run = threads.run(*moment[:2])
        opcode = run.instruction(moment.index).opcode
        is_read = opcode in ("load", "copy") or (opcode == "atomic" and moment != store)
        if is_read and run.ref_of(run.span(moment.index, of_source=True)[0]) is not None:
            found.append(moment)
        elif is_read:
            word = run.span(moment.index, of_source=True)[0]
            own = [k for k in run.accesses(*WRITES, before=moment.index) if _covers(run, k, word, None)]
            waiting += (new := [moment._replace(index=k) for k in own[-1:] if moment._replace(index=k) not in seen])
            seen.update(new)
        waiting += (new := [each for each in dict.fromkeys(_operands(threads, run, moment)) if each not in seen])
        seen.update(new)
        if len(seen) > _MOST_VISITS:
            return found, False
    return found, True


def _operands(threads: Threads, run: Run, moment: Moment) -> Iterator[Moment]:
    index, each = moment.index, run.instruction(moment.index)
    operands = each.operands
    if each.opcode == "phi":
        while run.instruction(index - 1).opcode == "phi":
            index -= 1
        operands = [operands[each.labels.index(run.function.labels[run.numbers[index - 1]])]]
    elif each.opcode == "select":
        operands = [operands[0], operands[2 - (run.operand(index, 0) & 1)]]
    elif each.opcode in ("shuffle", "reduce", "ballot"):
        for thread in _lanes(run, index):
            other = threads.run(moment.start, thread)
            for at in other.visits(run.numbers[index]).tolist():
                if _time(other, at) == _time(run, index) and (source := other.source(operands[0], at)) >= 0:
                    yield Moment(moment.start, thread, source)
        operands = operands[1:]
    yield from (moment._replace(index=at) for x in operands if (at := run.source(x, index)) >= 0)


def _lanes(run: Run, index: int) -> list[Thread]:
    """Those whose values a call for the whole warp takes."""
    call, (block, x, y, z) = run.call, run.thread
    shape = call.threads_z, call.threads_y, call.threads_x
    first = int(np.ravel_multi_index((z, y, x), shape)) // LANES * LANES
    lanes = [int(run.notes["lane"][index])] if run.instruction(index).opcode == "shuffle" else range(LANES)
    numbers = [first + lane for lane in lanes if first + lane < np.prod(shape)]
    return [Thread(block, *map(int, np.unravel_index(each, shape)[::-1])) for each in numbers]
