"""What the functions of a module share as they are written: constants, and a namespace whose frames give C++ sites."""

import threading
from collections.abc import Callable
from contextvars import Context as Variables
from functools import cache
from itertools import count
from types import CodeType
from typing import Any, NamedTuple

from ascend_emu.core.stream.sites import Site
from ascend_emu.cpp.source.sites import Sites
from ascend_emu.cpp.translate.constants import Constants
from ascend_emu.cpp.translate.flow import Statement
from ascend_emu.ir import Function, Instruction, Module, Type

GENERATED = "_function"


class Code(NamedTuple):
    function: Function
    statements: list[Statement]  # one to a line
    bindings: dict[str, Instruction]  # for the debugger, Python variables with a record that each is set by

    def instruction_at(self, code: CodeType, offset: int) -> Instruction | None:
        """None in a lambda or a comprehension of a marker's."""
        line = next((line for start, end, line in code.co_lines() if start <= offset < end and line), 1)
        return self.statements[line - 1].instruction if code.co_name == GENERATED else None


class Context:
    def __init__(self, module: Module, sites: Sites, *, for_debugger: bool, for_estimate: bool) -> None:
        self.module, self.sites, self.for_debugger, self.for_estimate = module, sites, for_debugger, for_estimate
        self.callable = cache(self._callable)
        self.constants = Constants(module, self.callable)
        self.namespace: dict[str, Any] = {"__name__": "<C++>", "__locate__": self._locate}
        self.codes: dict[str, Code] = {}  # by the file name of their Python
        self.new_frame = count(1).__next__
        self.text_at, self.evaluate = cache(self.constants.memory.text), cache(self._evaluate)
        self.lock = threading.RLock()
        self._objects: dict[int, str] = {}

    def function(self, symbol: str, operand: Type | None = None) -> str:
        """Its name in the namespace. `operand` is the type of its first argument."""
        raise NotImplementedError

    def region(self, function: Function, constants: dict[str, Any], own: set[str]) -> Callable[..., Any]:
        raise NotImplementedError

    def may_recur(self, symbol: str) -> bool:
        raise NotImplementedError

    def _callable(self, symbol: str) -> Callable[..., Any]:
        name = self.function(symbol)
        return lambda *arguments: self.namespace[name](*arguments)

    def name_of(self, value: Any) -> str:
        if id(value) not in self._objects:
            self._objects[id(value)] = f"_c{len(self._objects)}"
            self.namespace[self._objects[id(value)]] = value
        return self._objects[id(value)]

    def _evaluate(self, text: str) -> Any:
        """Outside any core, so that it fails if it depends on one."""
        return Variables().run(eval, text, self.namespace)

    def compile(self, write: Callable[[], Code]) -> Callable[..., Any]:
        made: dict[str, Callable[..., Any]] = {}
        with self.lock:
            code = write()
            self.codes[file := f"<C++ {len(self.codes)}>"] = code
            text = "\n".join(" " * each.depth + each.text for each in code.statements)
            exec(compile(text, file, "exec"), self.namespace, made)
        return made[GENERATED]

    def _locate(self, code: CodeType, offset: int) -> list[Site]:
        written = self.codes[code.co_filename]
        instruction = written.instruction_at(code, offset)
        return self.sites.of(written.function, instruction) if instruction else []
