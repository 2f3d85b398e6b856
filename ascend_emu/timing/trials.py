"""What a launch would gain by a change. Each trial edits a copy of the events, and times them again."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from ascend_emu.core.stream.regions import Array
from ascend_emu.timing.events import MTE2, MTE3, Kind, S, V
from ascend_emu.timing.figures import Figures, figures_of
from ascend_emu.timing.model import LaunchMode, Times, Work, pass_through_l2, run_pipes
from ascend_emu.timing.threads import pricing

_STAGES = np.zeros(4, int)  # data flows from a lower stage to a higher; the scalar unit has none
_STAGES[[MTE2, V, MTE3]] = 1, 2, 3
_BURST = 4096  # bytes; beside so many, a burst's own cost is small


def frees_buffer(wait: Array, signal: Array) -> Array:
    """Whether flags run against the flow of data, as those do that keep a buffer from being overwritten."""
    return (_STAGES[signal["pipe"]] > _STAGES[wait["pipe"]]) & (wait["pipe"] != S) & (wait["kind"] == Kind.WAIT)


@dataclass
class Trial:
    work: Work
    figures: Figures
    mode: LaunchMode

    @property
    def events(self) -> Array:
        return self.work.events

    def _of(self, *kinds: Kind) -> Array:
        return np.flatnonzero(np.isin(self.events["kind"], kinds))

    def _drop(self, chosen: Array) -> None:
        for field, value in {"kind": Kind.SETTING, "pipe": S, "after": 0, "awaited": 0}.items():
            self.events[field][chosen] = value

    def _wait_for(self, chosen: Array, others: Array) -> None:
        """An event waits for nothing if its other lies on an earlier core."""
        firsts = self.work.bounds[:, 0]
        is_own = others >= firsts[np.searchsorted(firsts, chosen, "right") - 1]
        self.events["after"][chosen] = np.where(is_own, chosen - others, 0)

    def without_wait(self, site: int) -> None:
        self.events["after"][self.events["site"] == site] = 0

    def with_more_buffers(self, but: Collection[int]) -> None:
        """Each wait for a free buffer takes the signal that its site's last wait had."""
        events, waits = self.events, self._of(Kind.WAIT)
        signals = waits - events["after"][waits]
        sites = np.setdiff1d(events["site"][waits][frees_buffer(events[waits], events[signals])], [*but])
        for own in (events["site"][waits] == site for site in sites):
            self._wait_for(waits[own], np.where(signals[own] < waits[own], signals[own], -1)[np.r_[0, : own.sum() - 1]])

    def with_flags_for_barriers(self) -> None:
        """Each instruction waits for the last one of an earlier stage, and a copy in for nothing."""
        events, index = self.events, np.arange(len(self.events))
        self._drop(self._of(Kind.DRAIN))
        for kind, sources in ((Kind.VECTOR, [Kind.LOAD]), (Kind.STORE, [Kind.LOAD, Kind.VECTOR])):
            latest, chosen = (
                np.maximum.accumulate(np.where(np.isin(events["kind"], sources), index, -1)),
                self._of(kind),
            )
            own = np.where(events["after"][chosen] > 0, chosen - events["after"][chosen], -1)
            self._wait_for(chosen, np.maximum(latest[chosen], own))

    def without_conflicts(self) -> None:
        self.events["stall"] = 0

    def with_aligned_bursts(self) -> None:
        copies = self._of(Kind.LOAD, Kind.STORE)
        self.events["work"][copies] = nbytes = self.events["nbytes"][copies] * self.events["count"][copies].astype(
            float
        )
        self.events["missed"][copies] = np.minimum(self.events["missed"][copies], nbytes)
        self.events["straddles"] = 0

    def with_long_bursts(self) -> None:
        self.with_aligned_bursts()
        self.events["misses"] = np.minimum(self.events["misses"], self.events["work"] / _BURST)

    def with_large_copies(self) -> None:
        """Larger tiles spare all that is paid once a tile, and not only by its copies."""
        self.with_long_bursts()
        self.without_start_ups()
        for name in ("l2_latency_ns", "hbm_latency_ns", "loaded_latency_ns", "store_latency_ns"):
            setattr(self.figures, name, 0)
        self.figures.copy_cycles = self.figures.queue_cycles = self.figures.flag_cycles = 0

    def without_lockstep(self) -> None:
        self.events["lockstep"] = self.figures.line_ns = 0

    def with_loads_past_l2(self) -> None:
        self.events["bypass"][self._of(Kind.LOAD)] = 1
        pass_through_l2(self.work, self.figures, warm=self.mode == "repeated")

    def without_scalar_accesses(self) -> None:
        chosen = self._of(Kind.ACCESS, Kind.FETCH, Kind.COMPUTE)
        for field, value in {"kind": Kind.COMPUTE, "work": 0, "after": 0}.items():  # a setting would still cost a cycle
            self.events[field][chosen] = value
        self.events["awaited"] = 0

    def without_start_ups(self) -> None:
        self.events["latency"] = self.figures.call_cycles = 0
        self.figures.function_cycles = self.figures.least_function_cycles = 0

    def with_calls_fused(self) -> None:
        """A call over UB that follows another needs no start-up of its own."""
        events, figures = self.events, self.figures
        on_vector = np.flatnonzero((events["pipe"] == V) & (events["kind"] != Kind.BARRIER))
        is_call = (events["kind"][on_vector] == Kind.VECTOR) & (events["place"][on_vector] == 0)
        earlier, later = (each[is_call[:-1] & is_call[1:]] for each in (on_vector[:-1], on_vector[1:]))
        alone = np.setdiff1d(self._of(Kind.VECTOR), [earlier, later])  # only these keep a function's least time
        least = figures.least_function_cycles - figures.function_cycles - (events["latency"] + events["stall"])[alone]
        events["work"][alone], figures.least_function_cycles = np.maximum(events["work"][alone], least), 0
        events["latency"][earlier] = 0
        events["work"][later] -= figures.function_cycles

    def without_launch(self) -> None:
        self.events["is_new"] = 0
        self.figures.launch_ns = self.figures.first_launch_ns = self.figures.dispatch_ns = self.figures.set_up_ns = 0

    def with_one_block_a_core(self) -> None:
        self._drop(np.setdiff1d(self._of(Kind.SET_UP), self.work.bounds[:, 0]))

    def without_meetings(self) -> None:
        self._drop(self._of(Kind.MEET, Kind.POST, Kind.TAKE))

    def shared_evenly(self, cores: int, meetings_ns: float) -> None:
        """Cuts the events into stretches that keep the pipes equally busy.

        Cores can then no longer wait for each other, so what that cost them is added back.
        """
        events = self.events
        self.without_meetings()
        self._drop(self._of(Kind.SET_UP))
        self.figures.launch_ns += self.figures.set_up_ns + meetings_ns
        so_far = np.cumsum(np.where(events["kind"] == Kind.SETTING, 0, events["busy"]), dtype=float)
        cuts = np.unique([0, *np.searchsorted(so_far, so_far[-1] * np.arange(1, cores) / cores), len(events)])
        self.work.bounds, chosen = np.column_stack([cuts[:-1], cuts[1:]]), np.flatnonzero(events["after"])
        self._wait_for(chosen, chosen - events["after"][chosen])

    def with_cheaper_threads(self, **shares: float) -> None:
        """`shares` is what is left of each of these costs."""
        assert self.work.threads
        values = pricing.VALUES | {name: pricing.VALUES[name] * share for name, share in shares.items()}
        pricing.price(self.events, self.work.threads, self.work.chip, self.figures, self.mode == "repeated", values)


def gain(work: Work, times: Times, mode: LaunchMode, change: Callable[[Trial], None]) -> float:
    """In nanoseconds."""
    change(trial := Trial(replace(work, events=work.events.copy()), figures_of(work.chip), mode))
    return times.task - run_pipes(trial.work, trial.figures, first=mode == "first").task
