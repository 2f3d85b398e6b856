"""The C++ lines of translated code."""

import re

from ascend_emu.core.stream.sites import Site
from ascend_emu.cpp.diagnostics import is_ours
from ascend_emu.ir import Instruction, Module

_MANGLED = re.compile(r"_Z(?:N[KVRO]*|L)?(St)?(\d.*)")


class Sites:
    def __init__(self, module: Module) -> None:
        self._module = module

    def at(self, location: int | None) -> list[Site]:
        """The line, and then those that it was inlined into. Functions that the compiler wrote have none."""
        return [
            Site(each.file, each.line, each.scope.function, in_routine=is_ours(each.file))
            for each in self._module.debug.chain(location)
            if "Artificial" not in str([*each.scope.scopes()][-1]["flags"])
        ]

    def of(self, instruction: Instruction) -> list[Site]:
        return self.at(instruction.location)


def source_name(symbol: str) -> str:
    """A function's name with its namespaces, as far as its symbol starts with those."""
    if not (found := _MANGLED.match(symbol)):
        return symbol
    parts, rest = ["std"] * bool(found[1]), found[2]
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        parts, rest = [*parts, rest[length.end() : end]], rest[end:] if symbol[2] == "N" else ""
    return "::".join(parts)
