"""What bounds a launch, in plain words, and what to try."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ascend_emu.core.stream.faults import place_of, spelt_at
from ascend_emu.core.stream.regions import Array
from ascend_emu.isa.mode import REGISTER_ARCH
from ascend_emu.timing.events import MTE2, MTE3, PIPES, Kind, S, V
from ascend_emu.timing.figures import figures_of
from ascend_emu.timing.model import Times, Work, run_pipes
from ascend_emu.timing.threads.pricing import shares

_MATTERS = 0.1  # a share of the task's time
_SATURATED = 0.67
_SHORT_BURST, _SMALL_COPY = 512, 2048  # bytes


class Advice(NamedTuple):
    kind: str
    message: str
    file: str = ""
    line: int = 0


def _at(event: Array, kind: str, message: str) -> Advice:
    site = int(event["site"])
    return Advice(kind, spelt_at(site)(message), *place_of(site)[:2])


def _overlap(first: Array, second: Array) -> float:
    """For how long two pipes were both busy, given their events."""
    edges = np.column_stack([second["end"] - second["busy"], second["end"]]).ravel()
    so_far = np.cumsum(np.column_stack([np.zeros(len(second)), second["busy"]]).ravel())
    return float(
        (np.interp(first["end"], edges, so_far) - np.interp(first["end"] - first["busy"], edges, so_far)).sum()
    )


def _alternate(first: Array, second: Array) -> bool:
    return bool(first["start"][-1] > second["end"][0] and second["start"][-1] > first["end"][0])


def _costliest(events: Array, cost: str = "busy") -> Array:
    """The costliest event of the costliest site."""
    own = events[events["site"] == np.bincount(events["site"], events[cost]).argmax()]
    return own[own[cost].argmax()]


class Diagnosis:
    """It looks mostly at the core that ends last, since that one decides the task's time."""

    def __init__(self, work: Work, times: Times, first: bool) -> None:
        self.work, self.times, self.first, self.figures = work, times, first, figures_of(work.chip)
        core = int(times.ends.argmax())
        self.events = work.events[slice(*work.bounds[core])]
        self.loads, self.stores, self.calls = map(self._of, (Kind.LOAD, Kind.STORE, Kind.VECTOR))
        self.busy, self.cycle = times.busy[core].copy(), 1000 / work.chip.clock_mhz
        set_up = float(self._of(Kind.SET_UP)["busy"].sum())
        self.busy[S] -= set_up
        self.overhead = float(times.starts[core]) + set_up
        self.body = max(times.task - self.overhead, 1e-9)

    def _of(self, kind: Kind) -> Array:
        return self.events[self.events["kind"] == kind]

    def _matters(self, nanoseconds: float) -> bool:
        return nanoseconds > _MATTERS * self.times.task

    def _share(self, nanoseconds: float) -> str:
        return f"{nanoseconds / self.times.task:.0%}"

    def bound(self) -> tuple[str, str]:
        """One word, and a sentence."""
        times, share = self.times, self._share
        if self.overhead > self.body:
            return "launch", f"launch cost: {share(self.overhead)} of the time passes before the kernel's own work"
        reads = self._of(Kind.ACCESS)
        limits = [
            ("hbm", times.hbm_busy, "HBM bandwidth, which all cores share: it is busy"),
            ("l2", times.l2_busy, "L2 bandwidth, which all cores share: it is busy"),
            ("vec", self.busy[V], "the vector pipe: it is busy"),
            ("scalar", self.busy[S], "the scalar unit: it is busy"),
        ]
        word, busy, text = max(limits, key=lambda limit: limit[1])
        if busy < _SATURATED * self.body:  # a copy's time includes its wait for those, so it is judged after them
            if len(reads) and self.busy[S] + self.busy[V] > max(self.busy[MTE2:]):
                word, busy, text = (
                    "scalar",
                    self.busy[S] + self.busy[V],
                    "the scalar and vector pipes in turn: one is busy",
                )
            limits = [
                (word, busy, text),
                ("mte2", self.busy[MTE2], "copies into UB (MTE2): they are under way"),
                ("mte3", self.busy[MTE3], "copies out of UB (MTE3): they are under way"),
            ]
            word, busy, text = max(limits, key=lambda limit: limit[1])
        where = f" on core {times.ends.argmax()}" if word in PIPES and len(times.ends) > 1 else ""
        return word, f"{text} for {share(busy)} of the time{where}"

    def advice(self) -> list[Advice]:
        checks = (self._turns, self._conflicts, self._copies, self._cores, self._scalar_reads, self._calls, self._l2)
        return [found for check in (self._threads, *checks) for found in check()]

    def _threads(self) -> Iterator[Advice]:
        for site, _, spot, time in shares(self.work.events, self.work.threads):
            counts, accesses, place = spot["counts"], spot["accesses"], place_of(site)[:2]
            if not self._matters(time / len(self.work.bounds)):
                continue
            if counts["answered"] + counts["posted"] > accesses:
                cure = "gather them in UB first, and leave the result unused if you can"
                yield Advice(
                    "contended_atomics", f"atomic updates of the same 128 bytes of GM take turns; {cure}", *place
                )
            elif counts["sectors"] > 2 * spot["least"]:
                touched, least = counts["sectors"] / accesses, spot["least"] / accesses
                message = f"a warp touches {touched:.0f} sectors of GM here, where {least:.0f} would do"
                yield Advice("scattered_access", f"{message}; give neighbouring threads neighbouring elements", *place)
            elif counts["passes"] > accesses:
                message = f"a bank conflict: a warp takes {1 + counts['passes'] / accesses:.0f} passes over UB here"
                yield Advice("bank_conflict", f"{message}; make rows an odd multiple of 8 bytes long", *place)

    def _turns(self) -> Iterator[Advice]:
        ports = [float(each["work"].sum()) / self.figures.core_gbs for each in (self.loads, self.stores)]
        gain = self.body - max(*self.busy[: V + 1], *ports, self.times.hbm_busy, self.times.l2_busy)
        if not len(self.calls) or not self._matters(gain):
            return
        drains, sides = self._of(Kind.DRAIN), [(self.loads, MTE2, "in")]
        if self.busy[V] + self.busy[MTE3] > _SATURATED * self.body:
            sides.append((self.stores, MTE3, "out"))
        for copies, pipe, words in sides:
            if len(copies) < 2 or not _alternate(self.calls, copies):
                continue
            if _overlap(self.calls, copies) < 0.2 * min(self.busy[V], self.busy[pipe]):
                loss = f"copies {words} and vector work take turns, where overlap could save up to {self._share(gain)}"
                if len(drains) > 2:
                    cure = "order the pipes with queues or flags, not with PIPE_ALL"
                    yield _at(drains[len(drains) // 2], "barrier", f"this barrier stops every pipe: {loss}; {cure}")
                else:
                    cure = "give the queue two buffers, or use two sets of tensors and flags in turn"
                    yield _at(_costliest(copies), "double_buffering", f"no double buffering: {loss}; {cure}")
                return

    def _conflicts(self) -> Iterator[Advice]:
        if self.calls["stall"].sum() * self.cycle < 0.02 * self.times.task:
            return
        worst, regions = _costliest(self.calls, "stall"), self.work.regions
        first, second = (regions[int(worst[field])].label for field in ("region", "other"))
        if first == second:
            cause, cure = f"within {first}", "use an odd block stride, and operands an odd multiple of 256 bytes apart"
        else:
            cause, cure = f"between {first} and {second}", "place them an odd multiple of 256 bytes apart"
        without = run_pipes(
            replace(self.work, events=self.work.events.copy()), self.figures, self.first, conflicts=False
        )
        lost = f"conflicts take {self.calls['stall'].sum() * self.cycle / self.busy[V]:.0%} of the vector pipe's time"
        gain = f"the task would be {self._share(max(0, self.times.task - without.task))} shorter without them"
        yield _at(worst, "bank_conflict", f"a bank conflict {cause}: {lost}, and {gain}; {cure}")

    def _copies(self) -> Iterator[Advice]:
        copies, sector = np.concatenate([self.loads, self.stores]), int(self.figures.sector_bytes)
        nbytes, count = copies["nbytes"], copies["count"]
        apart = (count > 1) & (copies["pitch"] != nbytes)
        short, small = copies[apart & (nbytes < _SHORT_BURST)], copies[~apart & (nbytes * count < _SMALL_COPY)]
        if self._matters(short["busy"].sum()):
            worst = _costliest(short)
            cure = f"copy at least {_SHORT_BURST} bytes of each row at once"
            yield _at(worst, "short_bursts", f"bursts of {worst['nbytes']} bytes are too short; {cure}")
        if len(small) >= 8 and self._matters(small["busy"].sum()):
            worst = _costliest(small)
            message = f"copies of {worst['nbytes'] * worst['count']} bytes are too short to repay their fixed cost"
            yield _at(worst, "short_bursts", f"{message}; use larger tiles, or copy several rows in one call")
        ragged = (copies["place"] % sector > 0) | (apart & (copies["pitch"] % sector > 0))
        misaligned = copies[ragged & (nbytes >= sector) & (nbytes <= 8 * sector)]
        if self._matters(misaligned["busy"].sum() / 2):
            message = f"bursts start off a {sector}-byte boundary in GM, and each moves a line more than it needs"
            yield _at(_costliest(misaligned), "alignment", f"{message}; pad the rows, or cut tiles on those boundaries")
        lockstep = self.loads[(self.loads["lockstep"] > 0) & (self.loads["misses"] > 1)]
        if self.figures.lockstep_bytes and self._matters(lockstep["busy"].sum()):
            message = "cores read the same addresses at the same time, and are served one by one"
            yield _at(_costliest(lockstep), "same_address", f"{message}; start each core at another offset")

    def _cores(self) -> Iterator[Advice]:
        used, cores = len(self.work.bounds), self.work.chip.cores
        if self.overhead > self.body:
            many = len(self._of(Kind.SET_UP)) > 1
            cure = "launch one block a core, and loop in the kernel" if many else "fuse it with a neighbouring kernel"
            yield Advice("launch", f"there is too little work to repay the launch; {cure}")
            return
        if max(self.times.hbm_busy, self.times.l2_busy) > _SATURATED * self.body:
            return
        if used < 0.9 * cores:
            yield Advice("idle_cores", f"{cores - used} of {cores} cores are idle; raise block_dim")
        work = self.times.busy.max(axis=1)
        if self._matters(2 * (work.max() - work.mean()) / 3) and self._counts_differ():
            message = f"core {work.argmax()} works for {work.max() / work.mean():.1f} times the mean"
            yield Advice("imbalance", f"{message}, while others are idle; split the work more evenly")

    def _counts_differ(self) -> bool:
        """Cores that do the same work may still wait for memory for different times."""
        amounts = np.add.reduceat(self.work.events["work"] + 1.0, self.work.bounds[:, 0])
        return bool(amounts.max() > 1.1 * amounts.mean())

    def _scalar_reads(self) -> Iterator[Advice]:
        reads = np.concatenate([self._of(Kind.ACCESS), self._of(Kind.FETCH)])
        handoffs = min(len(reads), len(self.calls)) * self.figures.handoff_cycles * self.cycle
        if len(reads) >= 8 and self._matters(reads["busy"].sum() + handoffs):
            message = (
                f"the scalar unit moves {len(reads):,} elements one by one, and waits for the vector pipe each time"
            )
            yield _at(_costliest(reads), "scalar", f"{message}; keep the values in vectors, with Brcb or Gather")

    def _calls(self) -> Iterator[Advice]:
        calls, fixed = self.calls, self.busy[V] - (self.calls["work"] + self.calls["stall"]).sum() * self.cycle
        if len(calls) >= 8 and self._matters(fixed / 2):
            message = f"start-ups take {fixed / self.busy[V]:.0%} of the vector pipe's time"
            yield _at(_costliest(calls), "short_calls", f"{message}; give each call more elements")
        over_ub = calls[calls["place"] == 0]
        if self.work.chip.arch == REGISTER_ARCH and len(over_ub) >= 8 and over_ub["busy"].sum() > self.body / 2:
            message = "each call over UB is timed as a round trip through registers, which the compiler may fuse away"
            yield _at(_costliest(over_ub), "unfused", f"{message}; a vector function makes sure of it")

    def _l2(self) -> Iterator[Advice]:
        loads = self.loads[self.loads["bypass"] == 0]
        written_back = self.work.events["evicted"].sum() * self.figures.write_back_cost / self.figures.hbm_gbs
        streamed = len(loads) and loads["missed"].sum() > 0.95 * (loads["nbytes"] * loads["count"]).sum()
        if streamed and self._matters(written_back) and self.times.hbm_busy > _SATURATED * self.body:
            message = "inputs that are read once push results out of L2"
            cure = "call SetL2CacheHint(CacheMode.CACHE_MODE_DISABLE) on the inputs"
            yield _at(_costliest(loads), "l2", f"{message}; {cure}")
