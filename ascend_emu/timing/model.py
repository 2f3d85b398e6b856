"""From a launch to timed events: record its streams, list their events, pass the copies through L2, run the pipes."""

import ctypes
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ascend_emu.chips import Chip
from ascend_emu.core.jit.structs import allocate, numpy_type
from ascend_emu.core.machine.state import Machine
from ascend_emu.core.stream.faults import merge
from ascend_emu.core.stream.regions import Array, Regions
from ascend_emu.core.stream.runner import Execution, Observer
from ascend_emu.core.stream.scalar_unit import ScalarUnit
from ascend_emu.dtypes import Spec
from ascend_emu.errors import InputError, KernelFault, NeedsData
from ascend_emu.isa.features import FEATURES, Feature
from ascend_emu.runtime.launch import Launch, Outcome
from ascend_emu.runtime.recording import Recording
from ascend_emu.timing import l2, observer, pipes, polls
from ascend_emu.timing.events import EVENT_DTYPE, Kind, S
from ascend_emu.timing.figures import Figures
from ascend_emu.timing.polls import Turn
from ascend_emu.timing.prices import price_list
from ascend_emu.timing.threads import pricing
from ascend_emu.timing.threads.meter import Meter
from ascend_emu.timing.threads.pricing import Measured

LaunchMode = Literal["op_profiler", "first", "repeated"]
MAX_RECORDS = 30_000_000  # about 4 GB
_CHUNK_RECORDS = 1 << 19
_MOST_L2_MIB = 1 << 16


def _too_long(launch: Launch) -> InputError:
    return InputError(
        f"{launch.name} would issue more than {MAX_RECORDS:,} instructions for these shapes, which is the most that an"
        " estimate holds; estimate a part of the work, and scale the time"
    )


class _Counter(Observer):
    def __init__(self, launch: Launch, has_threads: bool) -> None:
        self.launch, self.records = launch, 0
        self.counts: list[int] = []
        self.meter = Meter() if has_threads else None

    def start(self, machine: Machine) -> None:
        if self.meter:
            self.meter.attach(machine)

    def pause(self, machine: Machine) -> None:
        if self.records + machine.step > MAX_RECORDS:
            raise _too_long(self.launch)

    def stop(self, machine: Machine) -> None:
        self.records += machine.step
        self.counts.append(machine.step)
        blocks = self.launch.block_dim
        if (
            len(self.counts) == 2
            and blocks <= self.launch.settings.chip.cores
            and blocks * min(self.counts) > MAX_RECORDS
        ):
            raise _too_long(self.launch)  # the other cores are taken to be like these


@dataclass
class Streams:
    """What each block of a launch issues."""

    launch: Launch
    recording: Recording
    records: int
    may_poll: bool
    threads: Measured | None = None


def record(launch: Launch) -> Streams:
    """Nothing is computed unless the kernel reads data or starts threads, and then on copies of the arrays."""
    if sum(launch.arguments[k].nbytes for k in launch.outputs) > MAX_RECORDS // 4 * launch.settings.chip.ub_bytes:
        raise _too_long(launch)  # a tile fits UB, and takes several instructions
    launch = replace(launch, settings=launch.settings.override(None, False, 1))
    outcome, counter = _attempt(launch, dry=True)
    has_data = not any(isinstance(each, Spec) for each in launch.arrays)
    if has_data if isinstance(outcome.error, NeedsData) else outcome.execution.has_threads and not outcome.error:
        outcome, counter = _attempt(on_scratch(launch), dry=False)
    launch.conclude(outcome)
    assert outcome.recording
    threads = Measured(*counter.meter.read()) if counter.meter and outcome.execution.has_threads else None
    may_poll = outcome.execution.has_read and launch.block_dim > 1
    return Streams(launch, outcome.recording, counter.records, may_poll, threads)


def on_scratch(launch: Launch) -> Launch:
    """The launch on copies of what it may write. Zeros stand in for a Spec."""
    arrays = {id(each): each for each in launch.arguments if isinstance(each, np.ndarray)}
    copies = {key: _scratch(each) for key, each in arrays.items()}  # an array that is given twice stays one
    return replace(launch, arguments=[copies[id(x)] if id(x) in copies else _scratch(x) for x in launch.arguments])


def _scratch(argument: Any) -> Any:
    if isinstance(argument, Spec):
        return np.zeros(argument.shape, argument.dtype)
    return argument.copy() if _is_writable(argument) else argument


def _is_writable(argument: Any) -> bool:
    return isinstance(argument, np.ndarray) and argument.flags.writeable


def _attempt(launch: Launch, dry: bool) -> tuple[Outcome, _Counter]:
    counter = _Counter(launch, not dry and Feature.SIMT in FEATURES[launch.settings.chip.arch])
    return replace(launch, dry=dry).attempt(counter, keep_bytes=math.inf, prepare=_keep_whole), counter


def _keep_whole(core: ScalarUnit) -> None:
    """All of the stream is kept anyway, and a share that was issued in one piece can serve the other cores."""
    core.limit, core.is_timed = 1 if core.limit == 1 else _CHUNK_RECORDS, True


class _Watcher(Observer):
    def __init__(self, state: observer.EventRecorder) -> None:
        self.state = state

    def start(self, machine: Machine) -> None:
        machine.observer, machine.observer_state = observer.observe.address, ctypes.addressof(self.state)
        observer.begin_block(self.state)


@dataclass
class Work:
    """The events of a launch, core after core. Blocks beyond the chip's cores follow on, round robin."""

    chip: Chip
    regions: Regions
    events: Array
    bounds: Array  # each core's first event, and one past its last
    shares: Array  # of `watch.Share`
    signals: Array  # how many each meeting between cores awaits
    threads: Measured | None = None


def list_events(streams: Streams, figures: Figures) -> Work:
    launch, regions = streams.launch, streams.recording.regions
    chip, state = launch.settings.chip, allocate(observer.EventRecorder)
    events = np.zeros(streams.records + launch.block_dim + 1, EVENT_DTYPE)
    state.events, state.prices = events.ctypes.data, ctypes.addressof(price_list(chip.arch).updated().rows)
    state.auto_sync, state.figures, state.engine.window = launch.auto_sync, figures, round(figures.window)
    state.engine.loop_cycles = round(figures.loop_cycles)
    segments = defaultdict(list)
    for segment in streams.recording.segments():
        segments[segment.core].append(segment.words)
    execution = Execution(
        chip, regions, launch.arrays, observer=_Watcher(state), dry=True, waivers=launch.settings.waivers
    )
    bounds, turns = np.zeros((min(launch.block_dim, chip.cores), 2), np.int64), defaultdict[int, list[Turn]](list)
    for core in range(len(bounds)):
        first = state.core_start = state.count
        for block in range(core, launch.block_dim, chip.cores):
            machine = execution.open(block)
            for words in segments[block] if streams.may_poll else [b"".join(segments[block])]:
                start = state.count
                execution.feed(machine, words)
                turns[block].append(Turn(block, start, state.count))
            execution.close(machine)
        bounds[core] = first, state.count
    if errors := [fault for fault in execution.faults if fault.severity != "waived"]:
        raise KernelFault(merge(errors))
    shares = np.frombuffer(state.shares, numpy_type(observer.Share), state.share_count).copy()
    events = events[: state.count]
    if streams.may_poll:
        order = [*_as_they_ran(streams.recording, turns)]
        events, bounds = polls.with_waits(events, bounds, order, all_at_once=launch.block_dim <= chip.cores)
    return Work(chip, regions, events, bounds, shares, _number_meetings(events), streams.threads)


def _as_they_ran(recording: Recording, turns: dict[int, list[Turn]]) -> Iterator[Turn | None]:
    left = {block: iter(each) for block, each in turns.items()}
    for batch in recording.batches:
        yield from (next(left[segment.core]) for segment in batch) if batch else [None]


def _number_meetings(events: Array) -> Array:
    kinds = events["kind"].copy()
    attending = np.flatnonzero((kinds == Kind.MEET) | (kinds == Kind.POST) | (kinds == Kind.TAKE))
    events["place"][attending] = numbers = np.unique(events["place"][attending], return_inverse=True)[1]
    return np.bincount(numbers, kinds[attending] != Kind.TAKE)


def pass_through_l2(work: Work, figures: Figures, warm: bool) -> None:
    """If L2 is warm, it holds what the same launch left there."""
    assert work.chip.l2_mib
    if work.threads:
        pricing.price(work.events, work.threads, work.chip, figures, warm)
    cache = l2.Cache(ways=int(figures.l2_ways), sector=int(figures.sector_bytes), cores=len(work.bounds))
    cache.sets = max(1, int(min(work.chip.l2_mib, _MOST_L2_MIB) * 2**20) // (l2.LINE * cache.ways))
    tags = np.zeros(cache.sets * cache.ways, np.int64)
    for _ in range(1 + warm):
        cursors = work.bounds.copy()
        cache.tags, cache.events, cache.cursors = tags.ctypes.data, work.events.ctypes.data, cursors.ctypes.data
        l2.run_copies(cache)


@dataclass(frozen=True)
class Times:
    """In nanoseconds."""

    task: float
    starts: Array  # of each core
    ends: Array
    busy: Array  # by core and pipe
    l2_busy: float
    hbm_busy: float
    last: int  # the event that ends the task

    @property
    def last_core(self) -> int:
        return int(self.ends.argmax())


def run_pipes(work: Work, figures: Figures, first: bool) -> Times:
    """Also writes each event's times into it."""
    cores = np.zeros(len(work.bounds), numpy_type(pipes.CoreState))
    cores["first"], cores["stop"] = work.bounds.T
    cores["cold_fetch"] = first * figures.hbm_latency_ns
    sim = pipes.Simulation(figures, 1000 / work.chip.clock_mhz, figures.launch_ns + first * figures.first_launch_ns)
    meetings = np.zeros(len(work.signals), numpy_type(pipes.Meeting))
    meetings["awaited"] = work.signals
    sim.events, sim.cores, sim.meetings = work.events.ctypes.data, cores.ctypes.data, meetings.ctypes.data
    sim.core_count = len(cores)
    pipes.simulate(sim)
    if (cores["pipes"]["cursor"][:, S] < cores["stop"]).any():
        raise InputError("a block waits for one that cannot start until it ends; launch no more blocks than cores")
    ends = cores["pipes"]["done"].max(axis=1)
    last = int(cores["pipes"]["ender"].flat[cores["pipes"]["done"].argmax()])
    return Times(float(ends.max()), cores["started"], ends, cores["pipes"]["busy"], sim.l2_busy, sim.hbm_busy, last)
