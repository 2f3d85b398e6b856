"""What bounds a launch, in plain words, and what to try. Advice is given only if it gains time in the model."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core.stream.faults import place_of, routine_note, spelt_at
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.regions import Array
from ascend_emu.isa.control import WAIT_FLAG
from ascend_emu.isa.mode import REGISTER_ARCH
from ascend_emu.timing import trials
from ascend_emu.timing.events import L2, Kind, V
from ascend_emu.timing.figures import figures_of
from ascend_emu.timing.model import LaunchMode, Times, Work
from ascend_emu.timing.path import CriticalPath, Wait
from ascend_emu.timing.threads.pricing import shares
from ascend_emu.timing.trials import Trial

# Shares of the task's time:
_MATTERS = 0.05  # what a cause must touch, to be tried
_WORTHWHILE = 0.02  # and what it must then gain
_SATURATED = 0.67
_SHORT_BURST, _SMALL_COPY = 512, 2048  # bytes
_MOST_FLAGS = 8  # that are tried
_BOUNDS = {
    "scalar": "the scalar unit",
    "vec": "the vector pipe",
    "mte2": "copies into UB (MTE2)",
    "mte3": "copies out of UB (MTE3)",
    "l2": "L2 bandwidth, which all cores share",
    "hbm": "HBM bandwidth, which all cores share",
    "launch": "launch cost, before the kernel's own work",
}


class Advice(NamedTuple):
    kind: str
    message: str
    file: str = ""
    line: int = 0
    gain_us: float = 0


class Idea(NamedTuple):
    """Advice that has yet to be tried."""

    kind: str
    cause: str
    cure: str
    change: Callable[[Trial], None]
    site: Any = 0  # a number, or an event's field
    is_bound: bool = False  # the trial removes a cost of which the cure leaves some


def _costliest(events: Array, cost: str = "busy") -> Array:
    """The costliest event of the costliest site."""
    own = events[events["site"] == np.bincount(events["site"], events[cost]).argmax()]
    return own[own[cost].argmax()]


def _holds(wait: Wait) -> str:
    other = f"line {wait.set_line}" if wait.set_file == wait.file else f"{Path(wait.set_file).name}:{wait.set_line}"
    return f"{wait.name} holds up the {wait.pipe} pipe for {other}"


class Diagnosis:
    """It looks for causes on the critical path, and on the core that ends last."""

    def __init__(self, work: Work, times: Times, mode: LaunchMode) -> None:
        self.work, self.times, self.mode, self.figures = work, times, mode, figures_of(work.chip)
        self.path, core = CriticalPath(work, times), times.last_core
        self.events = work.events[slice(*work.bounds[core])]
        self.loads, self.stores, self.calls = map(self._of, (Kind.LOAD, Kind.STORE, Kind.VECTOR))
        self.busy, self.cycle = times.busy[core], 1000 / work.chip.clock_mhz
        self.body = times.task - self.path.ns["launch"]
        self._needless: dict[int, Advice] = {}  # by the site of the wait

    def _of(self, kind: Kind) -> Array:
        return self.events[self.events["kind"] == kind]

    def _matters(self, nanoseconds: float) -> bool:
        return nanoseconds > _MATTERS * self.times.task

    def bound(self) -> tuple[str, str]:
        """One word, and a sentence."""
        word, time = max(self.path.ns.items(), key=lambda each: each[1])
        return word, f"{_BOUNDS[word]}: {time / self.times.task:.0%} of the critical path"

    def _tried(self, idea: Idea) -> Advice | None:
        gain, site = trials.gain(self.work, self.times, self.mode, idea.change), int(idea.site)
        if gain < _WORTHWHILE * self.times.task:
            return None
        saves = f"saves {'up to' if idea.is_bound else 'about'} {gain / self.times.task:.0%}"
        message = spelt_at(site)(f"{idea.cause}; {idea.cure} ({saves})")
        return Advice(idea.kind, message, *(place_of(site)[:2] if site else ("", 0)), gain / 1000)

    def find_needless_flags(self, is_sound_without: Callable[[set[int]], bool]) -> None:
        """Those that cost time, and that can all go without a fault."""
        dropped = set[int]()
        flags = [each for each in self.path.crossings if OPS[each[0]["op"]].instruction is WAIT_FLAG]
        for event, _, wait in flags[:_MOST_FLAGS]:
            site, cure = int(event["site"]), "no race is found on these inputs without that flag, so remove both calls"
            idea = Idea("needless_wait", _holds(wait), cure, partial(Trial.without_wait, site=site), site)
            sites = self._matters(2000 * wait.us) and self._sites_of_flag(site)
            if sites and (advice := self._tried(idea)) and is_sound_without(dropped | sites):
                self._needless[site], dropped = advice, dropped | sites

    def _sites_of_flag(self, wait: int) -> set[int]:
        """Those of a wait and its signals; none if they are steps of some other call, which the user cannot edit."""
        events = self.work.events
        own = np.flatnonzero(events["site"] == wait)
        sites = {wait, *np.unique(events["site"][own - events["after"][own]]).tolist()}
        is_bare = np.isin(events["kind"][np.isin(events["site"], [*sites])], [Kind.WAIT, Kind.SIGNAL]).all()
        return sites if is_bare and not any(map(routine_note, sites)) else set()

    def advice(self) -> list[Advice]:
        checks = (self._turns, self._conflicts, self._copies, self._cores, self._scalar_reads, self._calls, self._l2)
        tried = (self._tried(idea) for check in (self._threads, *checks) for idea in check())
        return [*self._needless.values(), *filter(None, tried)]

    def _threads(self) -> Iterator[Idea]:
        for site, _, spot, time in shares(self.work.events, self.work.threads):
            counts, accesses, cheaper = spot["counts"], spot["accesses"], Trial.with_cheaper_threads
            if not self._matters(time / len(self.work.bounds)):
                continue
            if counts["answered"] + counts["posted"] > accesses:
                cause = "atomic updates of the same 128 bytes of GM take turns"
                cure = "gather them in UB first, and leave the result unused if you can"
                yield Idea("contended_atomics", cause, cure, partial(cheaper, answered=0, posted=0), site, True)
            elif counts["sectors"] > 2 * spot["least"]:
                touched, least = counts["sectors"] / accesses, spot["least"] / accesses
                cause = f"a warp touches {touched:.0f} sectors of GM here, where {least:.0f} would do"
                cure = "give neighbouring threads neighbouring elements"
                yield Idea("scattered_access", cause, cure, partial(cheaper, sectors=least / touched), site, True)
            elif counts["passes"] > accesses:
                cause = f"a bank conflict: a warp takes {1 + counts['passes'] / accesses:.0f} passes over UB here"
                cure = "make rows an odd multiple of 8 bytes long"
                yield Idea("bank_conflict", cause, cure, partial(cheaper, passes=0), site, True)

    def _turns(self) -> Iterator[Idea]:
        crossings = [each for each in self.path.crossings if each[0]["site"] not in self._needless]
        for event, *_ in [each for each in crossings if each[0]["kind"] == Kind.DRAIN][:1]:
            cause = "this barrier stops every pipe, so copies and vector work take turns"
            cure = "order the pipes with queues or flags and two buffers, not with PIPE_ALL"
            yield Idea("barrier", cause, cure, Trial.with_flags_for_barriers, event["site"], True)
        for event, _, wait in [each for each in crossings if trials.frees_buffer(*each[:2])][:1]:
            cause = f"{_holds(wait)} to free a buffer, so copies and vector work take turns"
            cure = "give each queue one more buffer, or use two sets of tensors and flags in turn"
            change = partial(Trial.with_more_buffers, but=self._needless)
            yield Idea("double_buffering", cause, cure, change, event["site"])

    def _conflicts(self) -> Iterator[Idea]:
        if (lost := self.calls["stall"].sum() * self.cycle) < _WORTHWHILE * self.times.task:
            return
        worst, regions = _costliest(self.calls, "stall"), self.work.regions
        first, second = (regions[int(worst[field])].label for field in ("region", "other"))
        if first == second:
            where, cure = f"within {first}", "use an odd block stride, and operands an odd multiple of 256 bytes apart"
        else:
            where, cure = f"between {first} and {second}", "place them an odd multiple of 256 bytes apart"
        cause = f"a bank conflict {where}: conflicts take {lost / self.busy[V]:.0%} of the vector pipe's time"
        yield Idea("bank_conflict", cause, cure, Trial.without_conflicts, worst["site"])

    def _copies(self) -> Iterator[Idea]:
        copies, sector = np.concatenate([self.loads, self.stores]), int(self.figures.sector_bytes)
        nbytes, count = copies["nbytes"], copies["count"]
        apart = (count > 1) & (copies["pitch"] != nbytes)
        short, small = copies[apart & (nbytes < _SHORT_BURST)], copies[~apart & (nbytes * count < _SMALL_COPY)]
        if self._matters(short["busy"].sum()):
            worst, cure = _costliest(short), f"copy at least {_SHORT_BURST} bytes of each row at once"
            cause = f"bursts of {worst['nbytes']} bytes are too short"
            yield Idea("short_bursts", cause, cure, Trial.with_long_bursts, worst["site"], True)
        if len(small) >= 8 and self._matters(small["busy"].sum()):
            worst, cure = _costliest(small), "use larger tiles, or copy several rows in one call"
            cause = f"copies of {worst['nbytes'] * worst['count']} bytes are too short to repay their fixed cost"
            yield Idea("short_bursts", cause, cure, Trial.with_large_copies, worst["site"], True)
        ragged = (copies["place"] % sector > 0) | (apart & (copies["pitch"] % sector > 0))
        misaligned = copies[ragged & (nbytes >= sector) & (nbytes <= 8 * sector)]
        if self._matters(misaligned["busy"].sum() / 2):
            cause = f"bursts start off a {sector}-byte boundary in GM, and each moves a line more than it needs"
            cure = "pad the rows, or cut tiles on those boundaries"
            yield Idea("alignment", cause, cure, Trial.with_aligned_bursts, _costliest(misaligned)["site"])
        crowded = copies[(nbytes * count < sector) & (copies["limit"] == L2)]
        if self._matters(crowded["busy"].sum()):
            cause = f"cores make short copies within the same {sector} bytes of GM, and are served one by one"
            cure = "gather each core's elements in UB, and copy them at once"
            yield Idea("same_address", cause, cure, Trial.without_lockstep, _costliest(crowded)["site"], True)
        lockstep = self.loads[(self.loads["lockstep"] > 0) & (self.loads["misses"] > 1)]
        if self.figures.lockstep_bytes and self._matters(lockstep["busy"].sum()):
            cause = "cores read the same addresses at the same time, and are served one by one"
            cure = "start each core at another offset"
            yield Idea("same_address", cause, cure, Trial.without_lockstep, _costliest(lockstep)["site"])

    def _cores(self) -> Iterator[Idea]:
        used, cores, work = len(self.work.bounds), self.work.chip.cores, self.times.busy.max(axis=1)
        if self.body < self.times.task / 2:
            cause = "there is too little work to repay the launch"
            if len(self._of(Kind.SET_UP)) > 1:
                yield Idea(
                    "launch", cause, "launch one block a core, and loop in the kernel", Trial.with_one_block_a_core
                )
            else:
                yield Idea("launch", cause, "fuse it with a neighbouring kernel", Trial.without_launch, is_bound=True)
            return
        if used < 0.9 * cores:
            cause = f"{cores - used} of {cores} cores are idle"
            yield Idea("idle_cores", cause, "raise block_dim", self._sharing(cores), is_bound=True)
        if self._matters(work.max() - work.mean()) and self._counts_differ():
            cause = f"the busiest core works for {work.max() / work.mean():.1f} times the mean, while others are idle"
            yield Idea("imbalance", cause, "split the work more evenly", self._sharing(used), is_bound=True)

    def _sharing(self, cores: int) -> Callable[[Trial], None]:
        meetings = (
            trials.gain(self.work, self.times, self.mode, Trial.without_meetings) if len(self.work.signals) else 0
        )
        return partial(Trial.shared_evenly, cores=cores, meetings_ns=meetings)

    def _counts_differ(self) -> bool:
        """Cores that do the same work may still wait for memory for different times."""
        amounts = np.add.reduceat(self.work.events["work"] + 1.0, self.work.bounds[:, 0])
        return bool(amounts.max() > 1.1 * amounts.mean())

    def _scalar_reads(self) -> Iterator[Idea]:
        reads = np.concatenate([self._of(Kind.ACCESS), self._of(Kind.FETCH)])
        if len(reads) >= 8 and self._matters(reads["busy"].sum() + reads["idle"].sum() + self.calls["idle"].sum()):
            worst, cause = _costliest(reads), f"the scalar unit moves {len(reads):,} elements one by one"
            cure = "keep the values in vectors, with Brcb or Gather, or at least start the next copy in before the wait"
            if worst["kind"] == Kind.FETCH:
                cure = "move them between GM and UB with DataCopy, and work on them as vectors"
            else:
                cause += ", and waits for the vector pipe each time"
            yield Idea("scalar", cause, cure, Trial.without_scalar_accesses, worst["site"], True)

    def _calls(self) -> Iterator[Idea]:
        calls, fixed = self.calls, self.busy[V] - (self.calls["work"] + self.calls["stall"]).sum() * self.cycle
        if len(calls) >= 8 and self._matters(fixed / 4):
            cause, cure = (
                f"start-ups take {fixed / self.busy[V]:.0%} of the vector pipe's time",
                "give each call more elements",
            )
            yield Idea("short_calls", cause, cure, Trial.without_start_ups, _costliest(calls)["site"], True)
        over_ub = calls[calls["place"] == 0]
        if self.work.chip.arch == REGISTER_ARCH and len(over_ub) >= 8 and over_ub["busy"].sum() > self.body / 2:
            cause = "each call over UB is timed as a round trip through registers, which the compiler may fuse away"
            cure = "a vector function makes sure of it"
            yield Idea("unfused", cause, cure, Trial.with_calls_fused, _costliest(over_ub)["site"])

    def _l2(self) -> Iterator[Idea]:
        loads = self.loads[self.loads["bypass"] == 0]
        written_back = self.work.events["evicted"].sum() * self.figures.write_back_cost / self.figures.hbm_gbs
        streamed = len(loads) and loads["missed"].sum() > 0.95 * (loads["nbytes"] * loads["count"]).sum()
        if streamed and self._matters(written_back) and self.times.hbm_busy > _SATURATED * self.body:
            cause = "inputs that are read once push results out of L2"
            cure = "call SetL2CacheHint(CacheMode.CACHE_MODE_DISABLE) on the inputs"
            yield Idea("l2", cause, cure, Trial.with_loads_past_l2, _costliest(loads)["site"])
