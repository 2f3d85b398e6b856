"""The five operators. They are written with public names only, as a user's own would be."""

from ascend_emu.kernels.lerp import lerp
from ascend_emu.kernels.pow import pow
from ascend_emu.kernels.relu_v2 import relu_v2
from ascend_emu.kernels.silu import silu
from ascend_emu.kernels.silu_grad import silu_grad

__all__ = ["lerp", "pow", "relu_v2", "silu", "silu_grad"]

__frames__ = "user"  # the five operators are kernels like any other
