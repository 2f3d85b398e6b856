"""What an estimate tells."""

import math
from dataclasses import asdict
from functools import cached_property
from numbers import Number
from typing import Any

from ascend_emu.core.stream.faults import Place, place_of
from ascend_emu.errors import Fault
from ascend_emu.runtime.launch import Launch
from ascend_emu.timing.advice import Advice, Diagnosis
from ascend_emu.timing.events import PIPES
from ascend_emu.timing.figures import figures_of
from ascend_emu.timing.lines import Line, hot_lines
from ascend_emu.timing.model import LaunchMode, Times, Work
from ascend_emu.timing.path import Step, Wait
from ascend_emu.timing.ranges import RANGES, likeness
from ascend_emu.timing.soundness import Unchecked, faults_of
from ascend_emu.timing.threads.pricing import memory_ns


def _signature(launch: Launch) -> str:
    """Its arrays and numbers, without the workspace and the tiling data."""
    arrays = {k: launch.arguments[k] for k in launch.positions if k != launch.workspace}
    words = {k: f" {each.dtype.name}[{', '.join(map(str, each.shape))}]" for k, each in arrays.items()}
    words |= {k: f"={each}" for k, each in enumerate(launch.arguments) if isinstance(each, Number)}
    return ", ".join(launch.names[k] + words[k] for k in sorted(words))


class Result:
    """The figures of an `Estimate`, from which its summary and files are made."""

    def __init__(self, launch: Launch, mode: LaunchMode, work: Work, times: Times) -> None:
        self.name, self.chip, self.block_dim, self.launch = launch.name, work.chip, launch.blocks, mode
        self.signature = _signature(launch)
        self.work, self.times = work, times
        self.task_us = times.task / 1000
        self.cycles = round(self.task_us * self.chip.clock_mhz)
        self.pipe_us = {pipe: math.fsum(times.busy[:, k]) / len(times.busy) / 1000 for k, pipe in enumerate(PIPES)}
        l2, hbm = (
            memory_ns(work.threads, work.chip, figures_of(work.chip), mode == "repeated") if work.threads else (0, 0)
        )
        self.memory_us = {"l2": (times.l2_busy + l2) / 1000, "hbm": (times.hbm_busy + hbm) / 1000}
        self.core_us: list[float] = ((times.ends - times.starts) / 1000).tolist()
        self.core_pipe_us: list[list[float]] = (times.busy / 1000).tolist()
        self.last_core = times.last_core
        self.faults: list[Fault] = []
        self.unchecked = ""  # why `faults` says nothing, if that is so

    def check(self, launch: Launch, *, is_sound: bool = False) -> None:
        """Finds its faults, and the flags that it can do without. That cannot wait, since its arrays may change."""
        try:
            self.faults = [] if is_sound else faults_of(launch)
            if not self.faults:
                self._diagnosis.find_needless_flags(lambda sites: not faults_of(launch, without=sites))
        except Unchecked as reason:
            self.unchecked = str(reason)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self.work, self.times, self.launch)

    @property
    def bound(self) -> str:
        """What limits it: "launch", "hbm", "l2", or the name of a pipe."""
        return self._diagnosis.bound()[0]

    @property
    def explanation(self) -> str:
        return self._diagnosis.bound()[1]

    @property
    def path_us(self) -> dict[str, float]:
        """The critical path by what it is spent on. These add up to `task_us`."""
        return {name: time / 1000 for name, time in self._diagnosis.path.ns.items()}

    @property
    def range_us(self) -> tuple[float, float]:
        """Where the device's time is likely to lie. See `ranges`."""
        low, high = RANGES[likeness(self._diagnosis.path.ns, self.work, self.launch)]
        return low * self.task_us, high * self.task_us

    @property
    def assumed_us(self) -> float:
        """How much of the critical path rests on costs that no measurement backs."""
        return float(self._diagnosis.path.tallies["assumed"].sum()) / 1000

    @property
    def most_assumed(self) -> Place:
        return place_of(int(self._diagnosis.path.tallies["assumed"].argmax()))

    @cached_property
    def path(self) -> list[Step]:
        return self._diagnosis.path.steps()

    @cached_property
    def waits(self) -> list[Wait]:
        return [wait for *_, wait in self._diagnosis.path.crossings]

    @cached_property
    def advice(self) -> list[Advice]:
        return self._diagnosis.advice()

    @cached_property
    def lines(self) -> list[Line]:
        return hot_lines(self.work)

    def to_dict(self) -> dict[str, Any]:
        plain = ["name", "signature", "block_dim", "launch", "task_us", "cycles", "pipe_us", "memory_us"]
        plain += ["core_us", "core_pipe_us", "last_core", "path_us", "range_us", "assumed_us"]
        return {
            **{field: getattr(self, field) for field in plain},
            "chip": self.chip.name,
            "clock_mhz": self.chip.clock_mhz,
            "bound": self.bound,
            "explanation": self.explanation,
            "advice": [each._asdict() for each in self.advice],
            **{
                name: [each._asdict() | {"stack": [*map(asdict, each.stack)]} for each in getattr(self, name)]
                for name in ("lines", "path", "waits")
            },
            "faults": [each.to_dict() for each in self.faults],
            "unchecked": self.unchecked,
        }

    def __repr__(self) -> str:
        return f"<Estimate of {self.name} on {self.chip}: {self.task_us:.4g} us>"
