"""The names that `ascend_emu` offers."""

from ascend_emu.api import *
from ascend_emu.dtypes import Spec
from ascend_emu.runtime.launch import kernel, launch, settings
from ascend_emu.runtime.plan import Plan, TilingData
from ascend_emu.timing.estimate import Estimate, estimate
from ascend_emu.timing.operator import Operator
from ascend_emu.tolerance import Tolerance
