"""The C++ front end: Clang makes LLVM IR of a kernel, and the IR is translated into Python that calls the API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__frames__ = "hidden"
_HOMES = {
    "kernel": "kernels",
    "operator": "operators.operator",
    "CompileError": "diagnostics",
}  # imported when used, as `cc` needs no NumPy

if TYPE_CHECKING:
    from ascend_emu.cpp.diagnostics import CompileError as CompileError
    from ascend_emu.cpp.kernels import kernel as kernel
    from ascend_emu.cpp.operators.operator import operator as operator
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"ae.cpp has no {name}; it has {', '.join(_HOMES)}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
