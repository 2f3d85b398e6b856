"""A module of IR as a Python namespace, whose frames give C++ sites."""

import re
import threading
from collections.abc import Callable
from contextvars import Context
from functools import cache, partial
from itertools import count
from types import CodeType
from typing import Any

import numpy as np

import ascend_emu
from ascend_emu.core.stream.sites import Site, intern
from ascend_emu.cpp import markers
from ascend_emu.cpp.regions import calling, registers
from ascend_emu.cpp.regions.outline import outline_all, outline_scopes
from ascend_emu.cpp.regions.region import Region
from ascend_emu.cpp.runtime import floats, integers, pointers
from ascend_emu.cpp.runtime.library import library_function
from ascend_emu.cpp.runtime.state import STATE, State
from ascend_emu.cpp.toolchain import declarations
from ascend_emu.cpp.translate import scalars, variables
from ascend_emu.cpp.translate.accesses import keep_pointers
from ascend_emu.cpp.translate.constants import Constants
from ascend_emu.cpp.translate.flow import Statement
from ascend_emu.cpp.translate.function import FunctionWriter, refuse
from ascend_emu.cpp.translate.sites import Sites, source_name
from ascend_emu.dtypes import as_dtype
from ascend_emu.ir import Function, Instruction, Module, Type

_INDIRECT_CALL = re.compile(r"\b(?:call|invoke) [^@\n]*%[\w.]+\(")

# What markers may name.
_NAMES: dict[str, Any] = {
    "ae": ascend_emu,
    "np": np,
    "as_dtype": as_dtype,
    "refuse": refuse,
    "registers": registers.CURRENT,
    "read": lambda pointer, nbytes: STATE.get().read(pointer, nbytes),
    "write": lambda pointer, data: STATE.get().write(pointer, bytes(data)),
    **{name: getattr(pointers, name) for name in ("pointer", "global_pointer", "tensor", "address_of")},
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


class Translation:
    def __init__(self, module: Module, *, for_debugger: bool = False) -> None:
        self.module, self.for_debugger = module, for_debugger
        self.constants, self.sites = Constants(module, self.callable), Sites(module)
        self.namespace = {"__name__": "<C++>", "__locate__": self._locate, **_NAMES, **_RUNTIME}
        self.namespace |= getattr(declarations(), "NAMES", {})
        self.new_frame = count(1).__next__
        self.idle: list[State] = []  # that cores have finished with
        self.in_ub, self.regions = variables.UbVariables(module), list[Region]()
        self._vector_functions = set(module.annotated(markers.VECTOR_FUNCTION))
        self.passers: dict[str, Any] = {}
        self.text_at, self.evaluate = cache(self.constants.memory.text), cache(self._evaluate)
        self._functions: dict[Any, str] = {}
        self._objects: dict[int, str] = {}
        self._statements: dict[str, list[Statement]] = {}  # by the file name of their code
        self._lock = threading.RLock()

    def name_of(self, value: Any) -> str:
        if id(value) not in self._objects:
            self._objects[id(value)] = f"_c{len(self._objects)}"
            self.namespace[self._objects[id(value)]] = value
        return self._objects[id(value)]

    def _evaluate(self, text: str) -> Any:
        """Outside any core, so that it fails if it depends on one."""
        return Context().run(eval, text, self.namespace)

    def function(self, symbol: str, operand: Type | None = None) -> str:
        """Its name in the namespace. Until it is first called, that is bound to what translates it."""
        symbol = self.module.aliased(symbol)
        key = symbol if symbol in self.module.functions else (symbol, operand)
        with self._lock:
            if key not in self._functions:
                name = self._functions[key] = f"_f{len(self._functions)}"
                if symbol in self.module.functions:
                    self.namespace[name] = partial(self._first_call, symbol, name)
                else:
                    self.namespace[name] = library_function(symbol, operand) or partial(_undefined, symbol)
        return self._functions[key]

    def callable(self, symbol: str) -> Callable[..., Any]:
        name = self.function(symbol)
        return lambda *arguments: self.namespace[name](*arguments)

    def _first_call(self, symbol: str, name: str, *arguments: Any) -> Any:
        with self._lock:
            if isinstance(self.namespace[name], partial):
                self.namespace[name] = self.translate(self.module.functions[symbol].parse())
        return self.namespace[name](*arguments)

    def translate(self, function: Function) -> Callable[..., Any]:
        keep_pointers(function)
        self.in_ub.rewrite(function)
        variables.renew_in_loops(function)
        declared = variables.declarations(function)
        if function.name in self._vector_functions:
            outline_all(function)
        else:
            outline_scopes(function)
            for block in function.blocks.values():
                block[:] = [each for each in block if not self._declares_register(each)]
        return self.compile(FunctionWriter(self, function, declared=declared))

    def _declares_register(self, each: Instruction) -> bool:
        is_effect = markers.marker_of(each.callee) == "effect"
        return is_effect and self.module.string(each.operands[1]) == "registers.declare({})"

    def region(self, function: Function, constants: dict[str, Any], own: set[str]) -> Region:
        self.regions.append(Region(self, function, constants, own))
        return self.regions[-1]

    def compile(self, writer: FunctionWriter) -> Callable[..., Any]:
        with self._lock:
            statements, made = writer.text("_function"), dict[str, Any]()
            self._statements[file := f"<C++ {len(self._statements)}>"] = statements
            text = "\n".join(" " * each.depth + each.text for each in statements)
            exec(compile(text, file, "exec"), self.namespace, made)
        return made["_function"]

    def may_recur(self, symbol: str) -> bool:
        reached = self.module.reachable(self.module.mentions(symbol))
        bodies = (self.module.functions[name].body for name in (symbol, *reached) if name in self.module.functions)
        return symbol in reached or any(self._calls_indirectly(body) for body in bodies)

    _calls_indirectly = staticmethod(cache(_INDIRECT_CALL.search))

    def declaration_site(self, location: int | None) -> Callable[[], int]:
        return lambda: next((intern(site) for site in self.sites.at(location) if not site.in_routine), 0)

    def instruction_at(self, code: CodeType, offset: int) -> Instruction | None:
        """None in a lambda or a comprehension of a marker's."""
        line = next((line for start, end, line in code.co_lines() if start <= offset < end and line), 1)
        return self._statements[code.co_filename][line - 1].instruction if code.co_name == "_function" else None

    def _locate(self, code: CodeType, offset: int) -> list[Site]:
        instruction = self.instruction_at(code, offset)
        return self.sites.of(instruction) if instruction else []

    def binding(self, record: Instruction) -> str:
        return "_unused"


def _undefined(symbol: str, *_: Any) -> None:
    if symbol.startswith(("__cxa_", "_Zn", "_Zd")) or symbol in ("malloc", "free", "calloc"):
        refuse(f"{'throwing' if symbol[1] == '_' else 'allocating memory'} is not emulated: the device cannot do it")
    refuse(f"{source_name(symbol)} is not emulated: nothing that was compiled for the device defines it")
