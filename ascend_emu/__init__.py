"""A CPU emulator of AscendC vector cores."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ascend_emu.chips import Chip as Chip
from ascend_emu.chips import chip as chip
from ascend_emu.errors import EmulatorError as EmulatorError
from ascend_emu.errors import Fault as Fault
from ascend_emu.errors import InputError as InputError
from ascend_emu.errors import KernelFault as KernelFault
from ascend_emu.errors import KernelWarning as KernelWarning

if TYPE_CHECKING:
    from ascend_emu.public import *
else:
    # NumPy and Numba take most of a second to import, which `--help` and the pytest plugin must not pay.

    def __getattr__(name: str) -> Any:
        if not name.startswith("_") or name == "__all__":
            public = import_module("ascend_emu.public")
            globals().update({each: getattr(public, each) for each in public.__all__}, __all__=public.__all__)
        if name not in globals():
            raise AttributeError(f"module 'ascend_emu' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
