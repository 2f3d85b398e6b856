"""Takes each kind of flag and barrier out of the operators and examples. The oracle says whether it was needed."""

import ctypes
import runpy
from collections import defaultdict
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from check.oracle import Event, S, V, cells, races_between, races_within
from harness import A910, A950

import ascend_emu as ae
from ascend_emu import kernels
from ascend_emu.core.machine.state import AWAITED, BARRIER, COMBINE, GM, SIGNAL, WAIT, WORK, WRITE
from ascend_emu.core.stream.ops import OPS, records
from ascend_emu.core.stream.runner import Observer
from ascend_emu.isa import control
from ascend_emu.runtime.recording import Recording

EXAMPLES = Path(__file__).parents[2] / "examples"
ROLES = {WORK: "work", AWAITED: "work", SIGNAL: "signal", WAIT: "wait", BARRIER: "barrier"}


class Spy(Observer):
    """Lists each core's records as the oracle's events, with their op and site. A vector function is one event."""

    def __init__(self, arrays):
        self.offsets = [0, 0, *accumulate(each.nbytes for each in arrays)]
        self.events = defaultdict(list)
        self.callback = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(self.see)
        self.machines, self.open = {}, Event(V)

    def start(self, machine):
        self.machines[ctypes.addressof(machine)] = machine
        machine.observer = ctypes.cast(self.callback, ctypes.c_void_p).value

    def see(self, address, row, record):
        machine, event = self.machines[address], self.open
        for each in machine.accesses[: machine.access_count]:
            array, start = divmod(each.place, GM)
            touched = cells("GM" if array else "UB", self.offsets[array] + start, each.nbytes, each.count, each.pitch)
            if each.kind in (WRITE, COMBINE):
                event.writes |= touched
            else:
                event.reads |= touched
        if record and not machine.call_site:
            op_id, site, index = (ctypes.c_int64 * 3).from_address(record)
            op = OPS[op_id]
            event.pipe, event.role = op.pipe, "SyncAll" if op.instruction is control.SYNC_ALL else ROLES[op.row.role]
            event.channel = op.row.options[0] + op.row.options[1] * index
            if event.role != "work" or event.reads or event.writes:
                self.events[machine.core].append((kind_of(op, site), event))
            if op.row.role == AWAITED:
                self.events[machine.core] += [(None, Event(op.pipe, "signal")), (None, Event(S, "wait"))]
            self.open = Event(V)


def kind_of(op, site):
    """What one mutation removes: a call on one pipe at one line, or both halves of a flag."""
    if op.instruction in (control.SET_FLAG, control.WAIT_FLAG):
        return ("flag", op.row.options[0])
    return (op.name, op.pipe, site) if ROLES[op.row.role] != "work" else None


def without(recording, kind):
    def thinned(words):
        sites = memoryview(words).cast("q")
        kept = [(op, at) for op, at in records(words) if kind is None or kind_of(op, sites[at // 8 + 1]) != kind]
        return b"".join(words[at : at + op.layout.size] for op, at in kept)

    batches = [[segment._replace(words=thinned(segment.words)) for segment in batch] for batch in recording.batches]
    return Recording(recording.regions, [batch for batch in batches if batch or not kind or kind[0] != "SyncAll"])


def judge(launch):
    """The names of the calls that proved to be needed."""
    spy, needed = Spy(launch.arrays), set()
    outcome = launch.attempt(spy, keep_bytes=np.inf)
    launch.conclude(outcome)
    recording = outcome.recording
    for kind in {kind for events in spy.events.values() for kind, _ in events}:
        cores = [[event for each, event in events if kind is None or each != kind] for events in spy.events.values()]
        options = {"auto_sync": launch.auto_sync, "orders_v": launch.settings.chip.arch == 3510}
        racy = any(races_within(events, **options) for events in cores) or bool(races_between(cores))
        execution = launch.execution(recording.regions)
        without(recording, kind).play(execution)
        found = [*execution.faults, *execution.observer.finish()]
        assert any(fault.kind == "race" and fault.severity == "error" for fault in found) == racy, (kind, found)
        assert kind or not found
        needed |= {kind[0]} if racy else set()
    return needed


def prepare(op, specs, chip, **attributes):
    rng = np.random.default_rng(0)
    inputs = [rng.uniform(1, 3, shape).astype(dtype) for shape, dtype in specs]
    return op.prepare(*inputs, chip=chip, threads=1, **attributes)


LONG, QUEUES = ((27000,), np.float32), {"AllocTensor", "EnQue", "DeQue", "FreeTensor"}


@pytest.mark.parametrize("chip", [A950, A910])
@pytest.mark.parametrize(
    ("name", "specs"),
    [
        ("silu", [LONG]),
        ("silu_grad", [LONG, LONG]),
        ("lerp", [((100, 64), np.float32), ((1, 64), np.float32), ((100, 1), np.float32)]),
        ("pow", [((6000,), np.int32)] * 2),
        ("relu_v2", [((16384,), np.float32)]),
    ],
)
def test_the_operators(name, specs, chip):
    launch = prepare(getattr(kernels, name), specs, ae.chip(chip, cores=1, ub_bytes=65536))
    launch.settings = launch.settings.override(auto_sync=False)
    assert judge(launch) >= QUEUES | ({"PipeBarrier"} if chip == A910 and name != "relu_v2" else set())


ROWS = ((64, 1024), np.float16)


@pytest.mark.parametrize(
    ("name", "specs", "chip", "attributes"),
    [
        ("rms_norm", [ROWS, ((1024,), np.float16)], A950, {}),
        ("softmax", [ROWS], A910, {}),
        ("swiglu", [ROWS], A910, {}),
        ("rotary_embedding", [((2, 256, 128), np.float16), *[((256, 128), np.float16)] * 2], A910, {}),
        ("dynamic_quant", [((8, 1024), np.float16)], A910, {"per_tensor": True}),
    ],
)
def test_the_examples(name, specs, chip, attributes):
    op = runpy.run_path(str(EXAMPLES / f"{name}.py"))[name]
    needed = judge(prepare(op, specs, ae.chip(chip, cores=2), **attributes))
    assert needed >= {"EnQue", "DeQue"} | ({"SyncAll"} if attributes else set())
