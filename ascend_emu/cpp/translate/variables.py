"""Variables that are declared `__ubuf__`, and so lie in UB."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

from ascend_emu.api.simt.starting import DATA_CACHE, Grid
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.stream.scalar_unit import ScalarUnit
from ascend_emu.cpp import markers
from ascend_emu.ir import Function, Global, Instruction, Local, Module, Type, Value
from ascend_emu.ir.types import PTR


class InUb(NamedTuple):
    key: Hashable
    name: str
    size: int | None  # None for an `extern` array, which has all that the others leave


def declarations(function: Function) -> dict[str, Instruction]:
    """The record that names each variable in memory."""
    records = [each for each in function.instructions() if each.opcode == "dbg_declare"]
    return {name: each for each in reversed(records) for name in each.uses()}


def _is_data(type: Type) -> bool:
    return _is_data(type.members[0]) if type.kind == "array" else type is not PTR


class UbVariables:
    def __init__(self, module: Module) -> None:
        self._module, self.of = module, cache(self._of)
        unsized = [name for name, rest in module.variables.items() if re.match(r"external [\w ]*global \[0 x", rest)]
        placed = [name for name in module.annotated(markers.IN_UB) if name in module.variables]
        self._globals = {name: self._global(name) for name in unsized + placed if _is_data(module.variable(name).type)}

    def _global(self, name: str) -> InUb:
        found = self._module.variable(name)
        spelt = name if found.debug is None else self._module.debug[found.debug]["var"]["name"]
        return InUb(name, spelt, None if found.initializer is None else found.type.size)

    def _locals(self, function: Function) -> dict[str, InUb]:
        notes = [each for each in function.instructions() if each.callee.startswith("llvm.var.annotation")]
        if not (names := [each.uses()[0] for each in notes if self._module.string(each.operands[2]) == markers.IN_UB]):
            return {}
        held, records = function.definitions(), declarations(function)
        spelt = {name: self._module.debug[record.detail[0]]["name"] for name, record in records.items()}
        return {name: InUb((function.name, name), spelt.get(name, ""), held[name].detail.size) for name in names}

    def _of(self, kernel: str) -> list[InUb]:
        module, found = self._module, []
        for name in module.reachable([kernel]):
            if name in self._globals:
                found.append(self._globals[name])
            elif name in module.functions and "@llvm.var.annotation" in module.functions[name].body:
                found += self._locals(module.functions[name].parse()).values()
        return sorted(found, key=lambda each: each.size is None)

    def rewrite(self, function: Function) -> dict[str, Hashable]:
        """Their addresses are looked up on entry. Returns the key of each look-up."""
        keys: dict[str, Hashable] = {}
        own, entry, numbers = self._locals(function), list[Instruction](), count()

        def looked_up(key: Hashable) -> Local:
            entry.append(Instruction("python", f"ub.{next(numbers)}", PTR, detail=f"_.in_ub[{key!r}]"))
            keys[entry[-1].name] = key
            return entry[-1].result

        addresses = {name: looked_up(each.key) for name, each in own.items()}

        def changed(value: Value) -> Value:
            if type(value) is Local:
                return addresses.get(value.name, value)
            if type(value) is Global:
                return looked_up(value.name) if value.name in self._globals else value
            if isinstance(value, Instruction) and (operands := [*map(changed, value.operands)]) != value.operands:
                entry.append(replace(value, name=f"ub.{next(numbers)}", operands=operands))
                return entry[-1].result
            return value

        if own or self._globals.keys() & self._module.mentions(function.name):
            for each in function.instructions():
                each.operands = [*map(changed, each.operands)]
            next(iter(function.blocks.values()))[:0] = entry
        return keys


def place(variables: Iterable[InUb], core: ScalarUnit, grid: Grid | None = None) -> dict[Hashable, int]:
    """They lie from the start of UB, below all buffers. A SIMT kernel's `grid` sizes the `extern` array."""
    room, found = core.grid.chip.ub_bytes, {}
    for key, name, size in variables:
        start = core.static_top
        if size is None and grid:
            size = max(room - DATA_CACHE - start, 0) if grid.ub_bytes is None else grid.ub_bytes
        if start + (size or 0) > room:
            raise Misuse("resource", f"the __ubuf__ array {name} ends at byte {start + (size or 0)}, and UB has {room}")
        found[key] = core.region(start, room - start if size is None else size, f"the array {name}")
        core.static_top = core.tensors_top = start + -(-(size or 0) // BLOCK) * BLOCK
    return found
