"""A CPU emulator of AscendC vector cores."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ascend_emu.chips import Chip as Chip
from ascend_emu.chips import chip as chip
from ascend_emu.errors import EmulatorError as EmulatorError
from ascend_emu.errors import Fault as Fault
from ascend_emu.errors import InputError as InputError
from ascend_emu.errors import KernelFault as KernelFault
from ascend_emu.errors import KernelWarning as KernelWarning
from ascend_emu.interrupts import deferred
from ascend_emu.missing import explain_missing

__frames__ = "hidden"  # a fault names the line that called the emulator

if TYPE_CHECKING:
    from ascend_emu.debug import debug as debug
    from ascend_emu.public import *
    from ascend_emu.tune import tune as tune
else:
    # NumPy and Numba take most of a second to import, which `--help` and the pytest plugin must not pay.

    @deferred()  # NumPy and Numba cannot be imported a second time
    def _public_names() -> dict[str, Any]:
        found = {
            name: value
            for name, value in vars(import_module("ascend_emu.public")).items()
            if not name.startswith("_") and (name[0].isupper() or callable(value))
        }
        found |= found["Simt"].OUTER
        eager = ["Chip", "chip", "EmulatorError", "Fault", "InputError", "KernelFault", "KernelWarning"]
        return {**found, "__all__": [*eager, "debug", "tune", *found]}

    def __getattr__(name: str) -> Any:
        if not name.startswith("_") and name.isidentifier() and find_spec(f"ascend_emu.{name}"):
            return import_module(f"ascend_emu.{name}")  # such as `debug`, a package that can be called
        if name == "__all__" or not name.startswith("_"):
            globals().update(_public_names())
        if name not in globals():
            raise explain_missing("ae", name, globals().get("__all__", ()))
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
