"""The operator that users make: the runtime's, with estimates."""

from typing import Any

from ascend_emu.runtime import operator
from ascend_emu.timing.estimate import Estimate, estimate_launch
from ascend_emu.timing.model import LaunchMode


class Operator(operator.Operator):
    """Kernels with their host code. Call it on arrays or CPU torch tensors, with attributes and settings as keywords.

    `outputs(*specs, **attributes)` gives the outputs' Specs, and `tiling(*specs, chip, **attributes)` a Plan, whose key
    picks among `kernels`. A kernel takes the inputs, the outputs, the workspace and the plan's data.

    `lists` names the inputs that are lists of tensors, and `in_place` those that are outputs too. For those
    in `reads`, `outputs` and `tiling` get the arrays, where there are any. `auto_sync`,
    `deterministic` and `waivers` say how it is checked. With `replay`, a repeated call skips the kernel's Python.
    `reference`, `dtypes`, `tolerance`, `domain` and `examples` are for regression.
    """

    def estimate(self, *inputs: Any, launch: LaunchMode = "op_profiler", **attributes: Any) -> Estimate:
        """How long a call would take on the device. Specs can stand for arrays; `launch` is as for `ae.estimate`."""
        return estimate_launch(self.prepare(*inputs, **attributes), launch)
