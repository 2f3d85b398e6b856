"""The names that `ascend_emu` offers."""

from ascend_emu.dtypes import Spec
from ascend_emu.runtime.plan import Plan, TilingData

__all__ = ["Plan", "Spec", "TilingData"]
