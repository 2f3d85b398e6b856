"""Compiles loops that only compute with integers, once they have run long enough to repay it.

The compiled code skips turns. It stops before one that leaves the loop, is at fault, needs a note on a wrap or runs out
of fuel, and Python takes that turn. So nothing can tell which turns were skipped.
"""

import ctypes
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import cycle
from typing import Any

from ascend_emu.core.jit.compiler import from_ir
from ascend_emu.core.jit.native import compile_once, digest
from ascend_emu.cpp.runtime.integers import SIGNS
from ascend_emu.cpp.runtime.state import Place, State
from ascend_emu.cpp.translate.body import VARIES, Body
from ascend_emu.cpp.translate.liveness import is_debug_record
from ascend_emu.cpp.translate.scalars import is_signed
from ascend_emu.ir import Instruction, Local, Type, Value
from ascend_emu.ir.graph import Graph, Loop
from ascend_emu.ir.syntax import DIVISIONS

WORTH_COMPILING = 1500  # offers; the turns between them take Python about as long as compiling does
_TURNS = 32  # from one offer to the next
_MOST_PLACES = 62
_SHIFTS = ("shl", "lshr", "ashr")
_FLOW = {"phi", "br", "switch"}
_OPCODES = {*SIGNS, *DIVISIONS, *_SHIFTS, "and", "or", "xor", "icmp", "select", "zext", "sext", "trunc"}


class _Impure(Exception):
    pass


class HotLoop:
    def __init__(self, text: str, places: list[Place], carried: int) -> None:
        self._text, self._places, self._carried = text, places, carried
        self.offers = cycle([False] * (_TURNS - 1) + [True])
        self._heat = 0

    @cached_property
    def _code(self) -> Any:
        name = f"ae_scalar_loop_{digest(self._text)}"
        address = compile_once(name, partial(from_ir, self._text, "loop", name), "a scalar loop")
        return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)

    def __call__(self, state: State, *values: Any) -> Any:
        """Takes the variables that the loop carries and then those that it reads. Gives the first, some turns later."""
        self._heat += 1
        if self._heat <= WORTH_COMPILING or not {int, bool}.issuperset(map(type, values)):
            return values[: self._carried]
        noted = sum(1 << k for k, place in enumerate(self._places) if place in state.wraps)
        self._code(words := (ctypes.c_int64 * (2 + len(values)))(state.fuel, noted, *values))
        state.fuel = words[0]
        return words[2 : 2 + self._carried]


def offer(body: Body, graph: Graph, loop: Loop, costs: dict[str, int]) -> str | None:
    """The line that starts each turn, if the loop can be compiled. `costs` has the fuel that each block takes."""
    try:
        writer = _Writer(body, graph, loop, costs)
    except _Impure:
        return None
    hot = HotLoop("\n".join(writer.lines), writer.places, len(writer.carried))
    carried, read = (", ".join(map(body.value, each)) for each in (writer.carried, writer.read))
    return f"if next({body.literal(hot.offers)}): {carried}, = {body.literal(hot)}(_, {carried}, {read})"


def _type(type: Type) -> str:
    if type.kind != "int" or type.bits > 64:
        raise _Impure
    return f"i{type.bits}"


class _Writer:
    """Writes LLVM IR. A failed test sets `%bad` and lets the turn run on harmlessly; it is then thrown away."""

    def __init__(self, body: Body, graph: Graph, loop: Loop, costs: dict[str, int]) -> None:
        self._body, self._graph, self._loop = body, graph, loop
        labels = sorted(loop.blocks, key=graph.rank.__getitem__)
        blocks = {label: [e for e in body.function.blocks[label] if not is_debug_record(e)] for label in labels}
        self._names = {each.name: f"%v{id}" for id, each in enumerate(e for block in blocks.values() for e in block)}
        if any(each.opcode not in _OPCODES | _FLOW for block in blocks.values() for each in block):
            raise _Impure
        self._declared: set[str] = set()
        self._entry: list[str] = []
        self._count = 0
        self.places: list[Place] = []
        self.carried = [each.result for each in blocks[loop.header] if each.opcode == "phi"]
        self.read: list[Local] = []
        if not self.carried:
            raise _Impure
        lines = [line for label, block in blocks.items() for line in self._block(label, block, costs[label])]
        self.lines = [
            *sorted(self._declared),
            "define void @loop(ptr noalias %words) {\n%bad = alloca i1\n%fuel = alloca i64\nbr label %entry\nentry:",
            "store i1 0, ptr %bad\n%first = load i64, ptr %words\nstore i64 %first, ptr %fuel",
            *self._load("%noted", "i64", 1),
            *(line for k, each in enumerate(self.carried) for line in self._load(f"%in{k}", _type(each.type), 2 + k)),
            *self._entry,
            f"br label {self._label(loop.header)}",
            *lines,
            "out:\nret void\n}",
        ]

    def _new(self) -> str:
        self._count += 1
        return f"%t{self._count}"

    def _label(self, label: str) -> str:
        return f"%b{self._graph.rank[label]}" if label in self._loop.blocks else "%out"

    def _load(self, name: str, type: str, word: int) -> list[str]:
        at, wide = self._new(), self._new()
        cast = "bitcast" if type == "i64" else "trunc"
        return [
            f"{at} = getelementptr i64, ptr %words, i64 {word}\n{wide} = load i64, ptr {at}",
            f"{name} = {cast} i64 {wide} to {type}",
        ]

    def _value(self, value: Value) -> str:
        body, type_name = self._body, _type(value.type)
        if type(value) is Local and value.name in self._names:
            return self._names[value.name]
        if (constant := body.constant(value)) is not VARIES:
            if type(constant) not in (int, bool):
                raise _Impure
            return str(int(constant))
        assert isinstance(value, Local)
        self._names[value.name] = name = self._new()
        if body.value(value).isidentifier():
            self._entry += self._load(name, type_name, 2 + len(self.carried) + len(self.read))
            self.read.append(value)
        else:  # Python works it out where it is used
            lines = list(self._instruction(body.definitions[value.name]))
            self._entry += lines
        return name

    def _block(self, label: str, block: list[Instruction], cost: int) -> Iterator[str]:
        name, phis = self._label(label), [each for each in block if each.opcode == "phi"]
        yield f"{name[1:]}:"
        for k, each in enumerate(phis):
            pairs = [pair for pair in zip(each.operands, each.labels, strict=True) if pair[1] in self._loop.blocks]
            sources = [f"[{self._value(value)}, {self._label(source)}.go]" for value, source in pairs]
            sources += [f"[%in{k}, %entry]"] * (label == self._loop.header)
            yield f"{self._names[each.name]} = phi {_type(each.type)} {', '.join(sources)}"
        bad, fuel, is_spent, left = (self._new() for _ in range(4))
        yield f"{fuel} = load i64, ptr %fuel"
        if label in self._graph.loops:
            yield f"{bad} = load i1, ptr %bad\nbr i1 {bad}, label %out, label {name}.sound\n{name[1:]}.sound:"
            yield from self._keep(fuel) if label == self._loop.header else ()
            yield f"{is_spent} = icmp slt i64 {fuel}, 0\nbr i1 {is_spent}, label %out, label {name}.go"
        else:
            yield f"br label {name}.go"
        yield f"{name[1:]}.go:\n{left} = sub i64 {fuel}, {cost}\nstore i64 {left}, ptr %fuel"
        for each in block[len(phis) : -1]:
            yield from self._instruction(each)
        yield self._branch(block[-1])

    def _keep(self, fuel: str) -> Iterator[str]:
        yield f"store i64 {fuel}, ptr %words"
        for k, each in enumerate(self.carried):
            at, wide, cast = self._new(), self._new(), {1: "zext", 64: "bitcast"}.get(each.type.bits, "sext")
            yield f"{wide} = {cast} {_type(each.type)} {self._names[each.name]} to i64"
            yield f"{at} = getelementptr i64, ptr %words, i64 {2 + k}\nstore i64 {wide}, ptr {at}"

    def _branch(self, each: Instruction) -> str:
        labels = [f"label {self._label(label)}" for label in each.labels]
        typed = [f"{_type(value.type)} {self._value(value)}" for value in each.operands]
        if each.opcode == "br":
            return f"br {', '.join(typed + labels)}"
        cases = " ".join(f"{value}, {label}" for value, label in zip(typed[1:], labels[1:], strict=True))
        return f"switch {typed[0]}, {labels[0]} [{cases}]"

    def _instruction(self, each: Instruction) -> Iterator[str]:
        if each.opcode not in _OPCODES:
            raise _Impure
        opcode, name, type = each.opcode, self._names[each.name], _type(each.type)
        (a, *rest), source = map(self._value, each.operands), _type(each.operands[0].type)
        if opcode == "icmp":
            yield f"{name} = icmp {each.detail} {source} {a}, {rest[0]}"
        elif opcode == "select":
            yield f"{name} = select i1 {a}, {type} {rest[0]}, {type} {rest[1]}"
        elif not rest:
            yield f"{name} = {opcode} {source} {a} to {type}"
            yield from self._narrowing(each, name, a) if opcode == "trunc" and type != "i1" else ()
        elif opcode in ("and", "or", "xor"):
            yield f"{name} = {opcode} {type} {a}, {rest[0]}"
        elif type == "i1":
            raise _Impure
        else:
            yield from (self._wrapping if opcode in SIGNS else self._partial)(each, name, type, a, rest[0])

    def _wrapping(self, each: Instruction, name: str, type: str, a: str, b: str) -> Iterator[str]:
        opcode, b = ("sub", "1") if (each.opcode, b) == ("add", "-1") else (each.opcode, b)
        function = f"{{{type}, i1}} @llvm.{'us'['nsw' in each.flags]}{opcode}.with.overflow.{type}"
        self._declared.add(f"declare {function}({type}, {type})")
        pair, wraps = self._new(), self._new()
        yield f"{pair} = call {function}({type} {a}, {type} {b})"
        yield f"{name} = extractvalue {{{type}, i1}} {pair}, 0\n{wraps} = extractvalue {{{type}, i1}} {pair}, 1"
        yield from self._stop_if(wraps) if "nsw" in each.flags else self._stop_unless_noted(each, wraps)

    def _partial(self, each: Instruction, name: str, type: str, a: str, b: str) -> Iterator[str]:
        """Divisions and shifts, which some operands make undefined. -1 as a divisor is left to Python too."""
        next_up, is_odd, safe = self._new(), self._new(), self._new()
        if each.opcode in _SHIFTS:
            yield f"{is_odd} = icmp uge {type} {b}, {each.type.bits}"
        else:
            yield f"{next_up} = add {type} {b}, 1\n{is_odd} = icmp ult {type} {next_up}, 2"
        yield f"{safe} = select i1 {is_odd}, {type} 1, {type} {b}\n{name} = {each.opcode} {type} {a}, {safe}"
        yield from self._stop_if(is_odd)

    def _narrowing(self, each: Instruction, name: str, value: str) -> Iterator[str]:
        narrow, wide, loses = _type(each.type), _type(each.operands[0].type), "1"
        for cast in {True: ["sext"], False: ["zext"], None: ["sext", "zext"]}[is_signed(self._body, each)]:
            back, differs, both = self._new(), self._new(), self._new()
            yield f"{back} = {cast} {narrow} {name} to {wide}\n{differs} = icmp ne {wide} {back}, {value}"
            yield f"{both} = and i1 {loses}, {differs}"
            loses = both
        yield from () if ".extract." in each.name else self._stop_unless_noted(each, loses)

    def _stop_unless_noted(self, each: Instruction, wraps: str) -> Iterator[str]:
        if len(self.places) == _MOST_PLACES:
            raise _Impure
        bit, is_new, both = self._new(), self._new(), self._new()
        yield f"{bit} = and i64 %noted, {1 << len(self.places)}\n{is_new} = icmp eq i64 {bit}, 0"
        yield f"{both} = and i1 {wraps}, {is_new}"
        self.places.append((self._body.function.name, each.name))
        yield from self._stop_if(both)

    def _stop_if(self, condition: str) -> Iterator[str]:
        old, new = self._new(), self._new()
        yield f"{old} = load i1, ptr %bad\n{new} = or i1 {old}, {condition}\nstore i1 {new}, ptr %bad"
