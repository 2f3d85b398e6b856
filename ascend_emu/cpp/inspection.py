"""Gives the debugger the C++ frames that one Python frame stands for, each with the variables that are in scope."""

import re
from dataclasses import dataclass
from functools import cache, cached_property, partial
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ascend_emu.api.python.sampler import SourceFrame
from ascend_emu.core.stream.sites import Site
from ascend_emu.cpp.diagnostics import is_ours
from ascend_emu.cpp.regions.run import Run
from ascend_emu.cpp.runtime.integers import signed
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.runtime.unset import Unset
from ascend_emu.cpp.source.decoded import Copier, Decoded
from ascend_emu.cpp.source.spelling import in_python
from ascend_emu.cpp.source.values import HIDDEN, Decoder
from ascend_emu.cpp.translate.context import Code, Context
from ascend_emu.cpp.translate.scalars import reinterpret
from ascend_emu.debug.copies import Copy
from ascend_emu.errors import EmulatorError
from ascend_emu.ir import Type, types
from ascend_emu.ir.debug import Location, Node, SourceType


@dataclass
class _Variable:
    name: str
    type: SourceType
    address: str | int | None  # a Python variable that holds it, or itself
    pieces: list[tuple[str, int, Type]]  # or else the Python variables that hold its parts, with their offsets
    stored: list[tuple[str, int, int]]  # and those with the address of a part, its offset and its size

    @cached_property
    def holders(self) -> list[str]:
        return [self.address] if isinstance(self.address, str) else [each[0] for each in self.pieces + self.stored]

    @cached_property
    def key(self) -> str:
        """The same at every line. A Python variable is named after the C++ one that it serves."""
        return repr(
            (self.name, self.address, self.stored, [(name, offset, str(type)) for name, offset, type in self.pieces])
        )


class _Level(NamedTuple):
    site: Site
    inlined_at: int | None
    variables: list[_Variable]
    constants: dict[str, Any]


class Inspector:
    def __init__(self, context: Context) -> None:
        self._context, self._debug, self._levels = context, context.module.debug, cache(self._levels_at)
        self._decoded: dict[str, Decoded] = {}

    def __call__(self, frame: FrameType, offset: int, copy: Copier) -> list[SourceFrame]:
        held, found = frame.f_locals, []
        for site, inlined_at, variables, constants in self._levels(frame.f_code, offset):
            values = {each.name: self._value_of(each, held, copy) for each in variables}
            shown = {name: value for name, value in values.items() if value is not HIDDEN}
            found.append(SourceFrame(site, shown, constants, inlined_at))
        return found

    def _value_of(self, variable: _Variable, held: dict[str, Any], copy: Copier) -> Any:
        state = held["_"]
        if state.registers is not None:
            return _value(Decoder(state, copy, is_tracing=isinstance(state.registers, Run)), variable, held)
        last, parts = self._decoded.get(variable.key), [*map(held.get, variable.holders)]
        if not (last and last.still_holds(state, copy, parts)):
            last = self._decoded[variable.key] = Decoded(state, copy, parts, lambda each: _value(each, variable, held))
        return last.value

    def _levels_at(self, code: CodeType, offset: int) -> list[_Level]:
        written = self._context.codes[code.co_filename]
        instruction = written.instruction_at(code, offset)
        chain = self._context.sites.chain(instruction.location, written.function) if instruction else []
        return [
            _Level(site, at.inlined_at, self._globals(written) + self._variables(written, at), self.constants(at))
            for at, site in reversed(chain)
        ]

    def _variables(self, written: Code, at: Location) -> list[_Variable]:
        """Those of inner blocks come later, and so hide the others."""
        blocks, found = [*at.scope.scopes()][::-1], dict[Node, _Variable]()
        for python, record in written.bindings.items():
            node, is_here = self._debug[record.detail[0]], self._debug.location(record.location or 0).inlined_at
            name = node["name"] or "__"
            if is_here != at.inlined_at or node["scope"] not in blocks or name.startswith("__"):
                continue
            if node["arg"] or (node["line"] or 0) <= at.line:
                variable = found.setdefault(node, _Variable(in_python(name), SourceType.of(node["type"]), None, [], []))
                if record.opcode == "dbg_value":
                    variable.pieces.append((python, record.detail[1], record.operands[0].type))
                elif size := record.detail[2]:
                    variable.stored.append((python, record.detail[1], size))
                else:
                    variable.address = python
        return [found[node] for node in sorted(found, key=lambda node: blocks.index(node["scope"]))]

    def _globals(self, written: Code) -> list[_Variable]:
        """The user's own that the function names, if they can change."""
        module, found = self._context.module, []
        for name in module.variables.keys() & set(module.mentions(written.function.name)):
            if module.aliased(name) == name and (variable := module.variable(name)).debug and not variable.is_constant:
                node = self._debug[variable.debug]["var"]
                if not is_ours(node.file):
                    address = self._context.constants.address(name)
                    found.append(_Variable(in_python(node["name"]), SourceType.of(node["type"]), address, [], []))
        return sorted(found, key=lambda each: each.name)

    def constants(self, at: Location) -> dict[str, Any]:
        """With the arguments of the function's template, and of its class's."""
        *_, function = at.scope.scopes()
        owners = [each for each in (function["scope"], function) if each and each.kind != "DIFile"]
        arguments = (each for owner in owners for each in owner["templateParams"] or ())
        values = {each["name"]: re.fullmatch(r"i\d+ (-?\d+|true|false)", str(each["value"])) for each in arguments}
        words = {"true": True, "false": False}
        return self._named_constants | {k: words[v[1]] if v[1] in words else int(v[1]) for k, v in values.items() if v}

    @cached_property
    def _named_constants(self) -> dict[str, Any]:
        module, found = self._context.module, {}
        decoder = Decoder(
            State(self._context.constants.storage, self._context.sites.with_wraps), list, is_tracing=False
        )
        symbols = {module.variable(name).debug: name for name, rest in module.variables.items() if "constant " in rest}
        for each in self._debug.all("DIGlobalVariableExpression"):
            node, number = each["var"], re.search(r"DW_OP_constu, (\d+)", each["expr"])
            if node["name"] and not is_ours(node.file):
                type = SourceType.of(node["type"])
                if number:
                    found[node["name"]] = decoder.of(type, partial(_read, [(int(number[1]), 0, types.I64)], []))
                elif each.number in symbols:
                    found[node["name"]] = decoder.at(type, self._context.constants.address(symbols[each.number]))
        return found


def _is_known(value: Any) -> bool:
    members = vars(value).values() if type(value) is Copy else value if type(value) is tuple else None
    return value is not HIDDEN and (not members or any(map(_is_known, members)))


def _value(decoder: Decoder, variable: _Variable, held: dict[str, Any]) -> Any:
    try:
        if variable.address is not None:
            address = held.get(variable.address) if isinstance(variable.address, str) else variable.address
            value = decoder.at(variable.type, address)
        else:
            pieces = [(held[name], at, type) for name, at, type in variable.pieces if name in held and type.size]
            stored = [(decoder.reader(held[name]), *span) for name, *span in variable.stored if name in held]
            value = decoder.of(variable.type, partial(_read, pieces, stored))
    except EmulatorError:
        return HIDDEN
    return value if _is_known(value) else HIDDEN


def _read(pieces: list[tuple[Any, int, Type]], stored: list[Any], offset: int, wanted: Type) -> Any:
    """SROA splits a struct as it is used, so a piece may hold several members, and some may stay in memory."""
    for read, start, size in stored:
        if start <= offset < start + size:
            return read(offset - start, wanted)
    for value, start, type in pieces:
        if (start, type) == (offset, wanted):
            return value
        if start <= offset and offset + wanted.size <= start + type.size and types.PTR not in (type, wanted):
            bits = reinterpret(value, type, types.integer(8 * type.size)) >> 8 * (offset - start)
            return (
                bits
                if isinstance(bits, Unset)
                else reinterpret(signed(bits, wanted.bits), types.integer(wanted.bits), wanted)
            )
    return HIDDEN
