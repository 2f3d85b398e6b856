"""`ICPU_RUN_KF` runs any function on the cores, so one that holds device code is a kernel even without `__global__`."""

import re
from collections.abc import Iterable

from ascend_emu.cpp import markers
from ascend_emu.ir import Module, read
from ascend_emu.ir.module import NAME
from ascend_emu.ir.syntax import name_of
from ascend_emu.ir.types import VOID

_RUN_ON_CPU = "_ZN10ascend_emu8runOnCpu"  # of tikicpulib.h. It calls a lambda, which makes the test's call
_CALLED, _POINTED_TO = re.compile(rf"(@{NAME})\("), re.compile(rf"\bptr (?:noundef )?(@{NAME})[,) ]")
_ROW = "{ ptr, ptr, ptr, i32, ptr }"
_TABLE = re.compile(rf"(?m)^(@llvm\.global\.annotations = appending global \[)(\d+)( x {re.escape(_ROW)}\] \[)")


def with_entries(module: Module) -> Module:
    """Marks each such function that a test calls, or takes the address of."""
    runs = [name for name in module.functions if name.startswith(_RUN_ON_CPU)]
    if not runs:
        return module
    kernels = module.annotated(markers.KERNEL)
    on_device = set(module.reachable([*kernels, *module.annotated(markers.VECTOR_FUNCTION)]))
    called = _found(module, _CALLED, _found(module, _CALLED, runs))
    pointed_to = _found(module, _POINTED_TO, module.functions.keys() - on_device)
    entries = [
        name
        for name in sorted({*called, *pointed_to} & module.functions.keys() - on_device)
        if _has_device_code(module, name, {*kernels, *runs}) and module.functions[name].result is VOID
    ]
    return read(_marked(module.text, entries)) if entries else module


def _found(module: Module, pattern: re.Pattern[str], functions: Iterable[str]) -> set[str]:
    bodies = (module.functions[name].body for name in functions if name in module.functions)
    return {name_of(each) for body in bodies for each in pattern.findall(body)}


def _has_device_code(module: Module, name: str, launching: set[str]) -> bool:
    seen, new = {name, *launching}, {name}
    while new := _found(module, _CALLED, new) - seen:
        if any(map(markers.marker_of, new)):
            return True
        seen |= new
    return False


def _marked(text: str, entries: list[str]) -> str:
    rows = ", ".join(f'{_ROW} {{ ptr @"{name}", ptr @ae.mark, ptr @ae.mark, i32 0, ptr null }}' for name in entries)
    text, has_table = _TABLE.subn(lambda found: f"{found[1]}{int(found[2]) + len(entries)}{found[3]}{rows}, ", text)
    table = f'@llvm.global.annotations = appending global [{len(entries)} x {_ROW}] [{rows}], section "llvm.metadata"\n'
    mark = f'@ae.mark = private constant [{len(markers.KERNEL) + 1} x i8] c"{markers.KERNEL}\\00"\n'
    return f"{text}\n{mark}{'' if has_table else table}"
