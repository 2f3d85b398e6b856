"""A module of IR as Python functions, each of which is translated when it is first called."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

import ascend_emu
from ascend_emu.cpp import declare, markers
from ascend_emu.cpp.inspection import Inspector
from ascend_emu.cpp.regions import calling, registers
from ascend_emu.cpp.regions.outline import outline_all, outline_scopes
from ascend_emu.cpp.regions.region import Region
from ascend_emu.cpp.regions.turns import count_turns
from ascend_emu.cpp.runtime import floats, heap, integers, pointers
from ascend_emu.cpp.runtime.library import library_function
from ascend_emu.cpp.runtime.pointers import STATE
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.source.sites import Sites
from ascend_emu.cpp.source.spelling import source_name
from ascend_emu.cpp.threads import starting
from ascend_emu.cpp.threads.lowering import Lowering
from ascend_emu.cpp.translate import lifetimes, scalars, variables
from ascend_emu.cpp.translate.accesses import keep_pointers
from ascend_emu.cpp.translate.context import Context
from ascend_emu.cpp.translate.function import FunctionWriter, refuse
from ascend_emu.dtypes import as_dtype
from ascend_emu.ir import Function, Instruction, Module, Type
from ascend_emu.ir.types import VOID

_INDIRECT_CALL = re.compile(r"\b(?:call|invoke) [^@\n]*%[\w.]+\(")

# What markers may name.
_NAMES: dict[str, Any] = {
    "ae": ascend_emu,
    "np": np,
    "as_dtype": as_dtype,
    "refuse": refuse,
    "threads": starting,
    "registers": registers.CURRENT,
    "read": lambda pointer, nbytes: STATE.get().read(pointer, nbytes),
    "write": lambda pointer, data: STATE.get().write(pointer, bytes(data)),
    "pointer": pointers.pointer,
    "address_of": pointers.address_of,
    "global_pointer": pointers.global_pointer,
}
_RUNTIME: dict[str, Any] = {
    "_integers": integers,
    "_floats": floats,
    "_regions": calling,
    "_pointers": pointers,
    "_reinterpret": scalars.reinterpret,
    "_inserted": scalars.inserted,
    **{f"_to_{name}": rounded for name, rounded in floats.ROUND.items()},
}


class Translation(Context):
    def __init__(self, module: Module, sites: Sites, *, for_debugger: bool = False, for_estimate: bool = False) -> None:
        super().__init__(module, sites, for_debugger=for_debugger, for_estimate=for_estimate)
        self.namespace |= _NAMES | _RUNTIME | declare.NAMES
        self.in_ub, self.regions = variables.UbVariables(module), list[Region]()
        self.idle: list[State] = []  # that cores have finished with
        self._vector_functions = set(module.annotated(markers.VECTOR_FUNCTION))
        self._thread_functions, self.starter = set(module.annotated(markers.THREADS)), cache(self._starter)
        self._functions: dict[Any, str] = {}
        self._calls_indirectly = cache(lambda name: _INDIRECT_CALL.search(module.functions[name].body))

    def new_state(self) -> State:
        try:
            return self.idle.pop()
        except IndexError:
            return State(self.constants.storage, self.sites.with_wraps)

    def function(self, symbol: str, operand: Type | None = None) -> str:
        symbol = self.module.aliased(symbol)
        key = symbol if symbol in self.module.functions else (symbol, operand)
        with self.lock:
            if key not in self._functions:
                name = self._functions[key] = f"_f{len(self._functions)}"
                if symbol in self.module.functions:
                    self.namespace[name] = partial(self._first_call, symbol, name)
                elif symbol in heap.FUNCTIONS and markers.CPU_DEBUG in self.module.variables:
                    self.namespace[name] = heap.FUNCTIONS[symbol]
                else:
                    self.namespace[name] = library_function(symbol, operand) or partial(_undefined, symbol)
        return self._functions[key]

    def _first_call(self, symbol: str, name: str, *arguments: Any) -> Any:
        with self.lock:
            if isinstance(self.namespace[name], partial):
                is_simt = symbol in self._thread_functions
                made = self.starter(symbol) if is_simt else self._translate(self.module.functions[symbol].parse())
                self.namespace[name] = made
        return self.namespace[name](*arguments)

    def _starter(self, symbol: str) -> Callable[..., None]:
        types = [each.type for each in self.module.functions[symbol].parameters]
        return starting.Starter(
            Lowering(self.module, symbol, self.sites, self.in_ub, Inspector(self).constants), types, self.constants
        )

    def _translate(self, function: Function) -> Callable[..., Any]:
        keep_pointers(function)
        self.in_ub.rewrite(function)
        lifetimes.renew_in_loops(function)
        declared = variables.declarations(function)
        is_bare = False
        if function.name in self._vector_functions:
            is_bare = self._needs_no_frame(function)
            outline_all(function)
        else:
            outline_scopes(function)
            count_turns(function)
            lifetimes.end_with_blocks(function, self.module.debug)
            for block in function.blocks.values():
                block[:] = [each for each in block if not self._declares_register(each)]
        made = self.compile(FunctionWriter(self, function, declared=declared).code)
        return self.regions[-1].call if is_bare else made

    def _needs_no_frame(self, function: Function) -> bool:
        """Whether a vector function has nothing to do before or after its region."""
        fills = any(
            each.opcode in ("store", "python") or each.callee.startswith("llvm.mem") for each in function.instructions()
        )
        copies = any(each.byval for each in function.parameters)
        return function.result is VOID and not (fills or copies or self.may_recur(function.name))

    def _declares_register(self, each: Instruction) -> bool:
        is_effect = markers.marker_of(each.callee) == "effect"
        return is_effect and self.module.string(each.operands[1]) == "registers.declare({})"

    def region(self, function: Function, constants: dict[str, Any], own: set[str]) -> Callable[..., Any]:
        self.regions.append(Region(self, function, constants, own))
        return self.regions[-1].call

    def may_recur(self, symbol: str) -> bool:
        reached = self.module.reachable(self.module.mentions(symbol))
        return symbol in reached or any(map(self._calls_indirectly, self.module.functions.keys() & {symbol, *reached}))


def _undefined(symbol: str, *_: Any) -> None:
    if symbol.startswith(("__cxa_", "_Zn", "_Zd")) or symbol in ("malloc", "free", "calloc"):
        refuse(f"{'throwing' if symbol[1] == '_' else 'allocating memory'} is not emulated: the device cannot do it")
    name = symbol.split(".")[1] if symbol.startswith("llvm.") else source_name(symbol)
    refuse(f"{name} is not emulated: nothing that was compiled for the device defines it")
