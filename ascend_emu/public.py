"""The names that `ascend_emu` offers."""

from ascend_emu.dtypes import Spec

__all__ = ["Spec"]
