"""What an estimate tells."""

import math
from typing import Literal

from ascend_emu.timing.events import PIPES
from ascend_emu.timing.model import Times, Work

LaunchMode = Literal["op_profiler", "first", "repeated"]


class Estimate:
    def __init__(self, name: str, block_dim: int, launch: LaunchMode, work: Work, times: Times) -> None:
        self.name, self.chip, self.block_dim, self.launch = name, work.chip, block_dim, launch
        self.work, self.times = work, times
        self.task_us = times.task / 1000
        self.cycles = round(self.task_us * self.chip.clock_mhz)
        self.pipe_us = {pipe: math.fsum(times.busy[:, k]) / len(times.busy) / 1000 for k, pipe in enumerate(PIPES)}
