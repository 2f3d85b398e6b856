"""The `info` topics: the state of a core that is not in its tensors."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from rich.text import Text

from ascend_emu.core.machine.state import EVENT_IDS, GM, MUTEX_CHANNELS, QUEUE_CHANNELS, REGISTERS
from ascend_emu.core.stream.faults import place_of
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.regions import Extent
from ascend_emu.core.stream.stacks import Frame
from ascend_emu.debug import views
from ascend_emu.debug.copies import leaves
from ascend_emu.debug.positions import Position
from ascend_emu.debug.scope import Scope, innermost
from ascend_emu.debug.session import Session
from ascend_emu.debug.views import Lines, table
from ascend_emu.isa import control
from ascend_emu.isa.enums import Pipe
from ascend_emu.runtime.plan import TilingData

_MAP_CELLS = 64
_COLOURS = ("green", "cyan", "magenta", "yellow", "blue", "red")
_STATES = {
    control.ALLOC_TENSOR: "allocated",
    control.ENQUE: "queued",
    control.DEQUE: "dequeued",
    control.FREE_TENSOR: "free",
}


def _at(site: int) -> str:
    file, line, *_ = place_of(site)
    return f"{file.rpartition('/')[2]}:{line}" if line else ""


def mask_state(low: int, high: int, counting: int) -> str:
    bits = high % 2**64 << 64 | low % 2**64
    if counting:
        return f"a count of {low}" if low >= 0 else "no count yet"
    if bits & bits + 1:
        return f"{bits:#x}"
    return "all lanes" if bits.bit_length() == 128 else f"the first {bits.bit_length()} lanes"


def mask(session: Session) -> Lines:
    """the mask register and its mode"""
    machine, scope = session.checkpoints.machine, session.scope
    low, high, counting = machine.mask_low, machine.mask_high, machine.counter_site
    mode = f"counter mode, since {_at(counting)}" if counting else "normal mode"
    yield Text(f"{mode}: {mask_state(low, high, counting)}")
    rows: list[Sequence[object]] = [("bits", f"high {high % 2**64:#018x}, low {low % 2**64:#018x}")]
    if not counting:
        bits = np.unpackbits(np.array([low, high]).view(np.uint8), bitorder="little")
        rows += [("16-bit lanes", views.lanes(bits)), ("32-bit lanes", views.lanes(bits[:64]))]
    rows += [(name, views.lanes(scope.live(name, view).numpy())) for name, view, *_ in scope.named if view.is_mask]
    yield from table(rows, "  ")


def _buffer_states(session: Session) -> dict[int, tuple[str, int]]:
    """The state of each queue buffer that has been used, and the record that brought it about."""
    history, scope = session.history, session.scope
    records = history.records_of[scope.core][: history.step_of(scope.core, scope.position.record)]
    relevant = session.positions.where(lambda op: op.instruction in (*_STATES, control.RESET_PIPE))[records]
    states = {}
    for step in np.flatnonzero(relevant)[::-1].tolist():
        op, fields = session.positions.record(Position(int(records[step])))
        if op.instruction is control.RESET_PIPE:
            break
        if fields["buffer"] not in states:
            states[fields["buffer"]] = _STATES[op.instruction], int(records[step])
    return states


def _names_of(scope: Scope, extent: Extent) -> str:
    return ", ".join(each.name for each in scope.named if scope.regions[each.view.ref] is extent)


def queues(session: Session) -> Lines:
    """each queue, and the state of its buffers"""
    scope, history, states = session.scope, session.history, _buffer_states(session)
    layout = history.layout(scope.core, scope.position.record)
    names = {id(leaf): path for name, value in reversed(scope.variables.items()) for path, leaf in leaves(name, value)}
    for queue, buffers in layout.queues:
        waiting = sum(states.get(number, ("",))[0] == "queued" for number, _ in buffers)
        yield Text.assemble(
            (names.get(id(queue), "a queue"), "bold"), f": {queue.position.name}, depth {queue.depth}, {waiting} queued"
        )
        rows = []
        for number, ref in buffers:
            extent, (state, record) = history.regions[ref], states.get(number, ("free", None))
            since = "never used" if record is None else f"since {_at(int(history.words[history.starts[record] + 1]))}"
            held = _names_of(scope, extent) if state != "free" else ""
            rows.append(
                (
                    f"buffer {number}",
                    f"{extent.size} bytes at {extent.start}",
                    Text(state, "dim" if state == "free" else "yellow"),
                    since,
                    held,
                )
            )
        yield from table(rows, "  ")
    if not layout.queues:
        yield Text("This core has no queues.")


def flags(session: Session) -> Lines:
    """flags that are set, and mutexes that are locked"""
    rows = []
    for channel, site in enumerate(session.checkpoints.machine.flags[:QUEUE_CHANNELS]):
        if site and channel < MUTEX_CHANNELS:
            setter, waiter = divmod(channel // EVENT_IDS, 4)
            rows.append((f"{Pipe(setter).name}_{Pipe(waiter).name} id {channel % EVENT_IDS}", f"set at {_at(site)}"))
        elif site:
            rows.append((f"mutex {channel - MUTEX_CHANNELS}", f"locked at {_at(site)}"))
    yield from table(rows or [("No flag is set.",)])


def registers(session: Session) -> Lines:
    """the vector and mask registers of the running vector function"""
    scope = Scope(session.checkpoints, session.position)
    held = sorted((each for each in scope.named if REGISTERS <= each.start < GM), key=lambda each: each.start)
    for name, view, *_ in held:
        yield from views.value(name, scope.live(name, view))
    if not held:
        yield Text("No register is in use. They live only inside vector functions.")


def tiling(session: Session) -> Lines:
    """the launch, its tiling key and its tiling data"""
    launch = session.launch
    rows: list[Sequence[object]] = [
        ("kernel", launch.name),
        ("chip", launch.settings.chip.name),
        ("block_dim", launch.blocks),
    ]
    rows += [("key", launch.plan.key)] if launch.plan else []
    arrays = dict(zip(launch.positions, session.history.heap.arrays, strict=True))
    for k, (name, given) in enumerate(zip(launch.names, launch.arguments, strict=False)):
        each = arrays.get(k, given)
        if isinstance(each, TilingData):
            rows += [(f"{name}.{field}", value) for field, value in each.to_dict().items()]
        elif each is not None:
            rows.append(
                (name, f"{each.dtype.name}[{'x'.join(map(str, each.shape))}]" if isinstance(each, np.ndarray) else each)
            )
    yield from table(rows)


def ub(session: Session) -> Lines:
    """a map of UB: its buffers, their variables, and how much of each holds values"""
    scope, history, states = session.scope, session.history, _buffer_states(session)
    capacity = session.launch.settings.chip.ub_bytes
    refs = [
        *history.layout(scope.core, scope.position.record).buffers,
        *(each.view.ref for each in scope.named if each.start < REGISTERS),
    ]
    extents = sorted({history.regions[ref]: None for ref in refs}, key=lambda each: (each.start, -each.size))
    used, bar, rows = np.zeros(capacity, bool), [Text("-", "dim")] * _MAP_CELLS, []
    for extent, letter, colour in zip(extents, cycle("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), cycle(_COLOURS)):
        used[extent.start : extent.start + extent.size] = True
        first, last = (byte * _MAP_CELLS // capacity for byte in (extent.start, extent.start + max(extent.size, 1) - 1))
        first = min(first, last := min(last, _MAP_CELLS - 1))
        bar[first : last + 1] = [Text(letter, f"reverse {colour}")] * (last + 1 - first)
        written = int((session.checkpoints.bytes_at(extent.start, extent.size)[1] == 0).sum())
        state = states.get(extent.buffer, ("free",))[0] if extent.buffer else ""
        kind = extent.label.removeprefix("the ").partition(" at ")[0]
        rows.append(
            (
                Text(letter, f"reverse {colour}"),
                f"{extent.start}:{extent.start + extent.size}",
                kind,
                state,
                f"{written} of {extent.size} bytes written",
                _names_of(scope, extent),
            )
        )
    yield Text(f"core {scope.core}: buffers take {int(used.sum())} of {capacity} bytes")
    yield Text.assemble("[", *bar, "]")
    yield from table(rows)


def variables(session: Session) -> Lines:
    """the variables of the chosen frame"""
    scope = session.scope
    frame: Frame | None = scope.frame
    pairs: Iterator[tuple[str, Any]] = (
        zip(frame.names, frame.values, strict=True) if frame else iter(scope.arguments.items())
    )
    for name, value in pairs:
        yield Text(f"{name} = {views.summary(scope.live(name, value))}")


def breakpoints(session: Session) -> Lines:
    """breakpoints and watchpoints"""
    rows = [(each, "" if each.enabled else "disabled", f"hits: {each.hits}") for each in session.points]
    yield from table(rows or [("No breakpoints or watchpoints.",)])


def cores(session: Session) -> Lines:
    """how far each core has come"""
    rows, positions, here = [], session.positions, session.position
    for core, records in enumerate(session.history.records_of):
        ahead = (
            here
            if core == session.scope.core and here < positions.end
            else next(positions.scan(here, True, positions.on_core(core)), None)
        )
        if not len(records) or (records[0] > here.record):
            state: object = "not started"
        elif ahead is None:
            state = "ended" if OPS[session.history.ops[records[-1]]].instruction is control.END else "stopped"
        else:
            stack = positions.stack(ahead, with_values=False)
            state = views.frame_title(stack[innermost(stack)]) if stack else "ending"
        rows.append((f"{'*' if core == session.scope.core else ' '} core {core}", state))
    yield from table(rows)


def faults(session: Session) -> Lines:
    """every fault and warning of the launch"""
    yield Text("\n".join(map(str, session.history.outcome.faults)) or "The launch has no faults.")


TOPICS = {
    "mask": mask,
    "queues": queues,
    "flags": flags,
    "regs": registers,
    "tiling": tiling,
    "ub": ub,
    "locals": variables,
    "breakpoints": breakpoints,
    "cores": cores,
    "faults": faults,
}
