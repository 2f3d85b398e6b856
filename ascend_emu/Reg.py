"""Lets `from ascend_emu.Reg import ...` reach the register API."""

import sys

from ascend_emu.api import reg

sys.modules[__name__] = reg
