"""What an estimate tells."""

import math
from dataclasses import asdict
from functools import cached_property
from typing import Any, Literal

from ascend_emu.timing.advice import Advice, Diagnosis
from ascend_emu.timing.events import PIPES
from ascend_emu.timing.lines import Line, hot_lines
from ascend_emu.timing.model import Times, Work

LaunchMode = Literal["op_profiler", "first", "repeated"]


class Result:
    """The figures of an `Estimate`, from which its summary and files are made."""

    def __init__(self, name: str, block_dim: int, launch: LaunchMode, work: Work, times: Times) -> None:
        self.name, self.chip, self.block_dim, self.launch = name, work.chip, block_dim, launch
        self.work, self.times = work, times
        self.task_us = times.task / 1000
        self.cycles = round(self.task_us * self.chip.clock_mhz)
        self.pipe_us = {pipe: math.fsum(times.busy[:, k]) / len(times.busy) / 1000 for k, pipe in enumerate(PIPES)}
        self.memory_us = {"l2": times.l2_busy / 1000, "hbm": times.hbm_busy / 1000}
        self.core_us: list[float] = ((times.ends - times.starts) / 1000).tolist()

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self.work, self.times, self.launch == "first")

    @property
    def bound(self) -> str:
        """What limits it: "launch", "hbm", "l2", or the name of a pipe."""
        return self._diagnosis.bound()[0]

    @property
    def explanation(self) -> str:
        return self._diagnosis.bound()[1]

    @cached_property
    def advice(self) -> list[Advice]:
        return self._diagnosis.advice()

    @cached_property
    def lines(self) -> list[Line]:
        return hot_lines(self.work)

    def to_dict(self) -> dict[str, Any]:
        plain = ("name", "block_dim", "launch", "task_us", "cycles", "pipe_us", "memory_us", "core_us")
        return {
            **{field: getattr(self, field) for field in plain},
            "chip": self.chip.name,
            "clock_mhz": self.chip.clock_mhz,
            "bound": self.bound,
            "explanation": self.explanation,
            "advice": [each._asdict() for each in self.advice],
            "lines": [each._asdict() | {"stack": [*map(asdict, each.stack)]} for each in self.lines],
        }

    def __repr__(self) -> str:
        return f"<Estimate of {self.name} on {self.chip}: {self.task_us:.4g} us>"
