"""Decides what in a region can be known before it runs, and which of its loops are hardware loops.

A value *varies* if it depends on what a hardware loop carries, or on the result of a register instruction. All the
rest is *steady*: the caller computes it, by C's rules, and passes it to the trace.
"""

from collections.abc import Callable
from typing import NamedTuple

from ascend_emu.cpp.markers import marker_of
from ascend_emu.cpp.translate.liveness import is_debug_record, is_pure
from ascend_emu.ir import Constant, Function, Instruction, Local, Value
from ascend_emu.ir.graph import Graph, Loop
from ascend_emu.ir.syntax import ARITHMETIC

_SWAPPED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "ne": "ne", "eq": "eq"}
_SYMBOLIC = ARITHMETIC | {"zext", "sext", "trunc", "getelementptr", "phi", "ret", "freeze"}
_FROM_REGISTERS = ""  # stands among the loops that a value depends on


class Counted(NamedTuple):
    """`for (index = start; index < limit; index += step)`, or the same with another relation."""

    loop: Loop
    test: str  # the block that leaves it
    comparison: Instruction
    phi: Instruction  # of the index
    start: Value
    limit: Value
    step: int
    relation: str
    is_signed: bool  # the index,
    compares_signed: bool  # and the comparison


class Staging:
    def __init__(self, function: Function, graph: Graph, form_of: Callable[[Instruction], str], own: set[str]) -> None:
        """`form_of` gives a marker's Python. `own` are the variables that are declared in the region."""
        self.function, self.graph, self.form_of, self._own = function, graph, form_of, own
        self.definitions = function.definitions()
        self.loops = {header: found for header, loop in graph.loops.items() if (found := self._counted(loop))}
        self.refusal = ""  # why it can have no trace
        while True:
            self.varying = self._dependence()
            needed = {each for one in function.instructions() for each in self._must_be_steady(one)}
            if not (unrolled := self.loops.keys() & needed):
                break
            self.loops = {header: each for header, each in self.loops.items() if header not in unrolled}
        if needed:
            self.refusal = "a branch or a variable in memory depends on a count that UpdateMask has lowered"
        elif any(map(self._reaches_out, function.instructions())):
            self.refusal = "it changes a variable that lies outside it, or calls a function that cannot be inlined"
        elif not all(map(graph.exits, graph.loops.values())):
            self.refusal = "it has a loop with no way out"

    def _source(self, value: Value) -> Instruction | None:
        return self.definitions.get(value.name) if type(value) is Local else None

    def _uncast(self, value: Value) -> tuple[Value, str]:
        """Also gives the first cast that was applied to it."""
        cast = ""
        while (source := self._source(value)) and source.opcode in ("zext", "sext", "trunc"):
            value, cast = source.operands[0], source.opcode
        return value, cast

    def _counted(self, loop: Loop) -> Counted | None:
        graph, blocks = self.graph, self.function.blocks
        if len(exits := graph.exits(loop)) != 1 or len(graph.predecessors[loop.header]) != 2:
            return None
        (test, out), (latch,) = exits[0], loop.latches
        branch = blocks[test][-1]
        comparison = self._source(branch.operands[0]) if branch.opcode == "br" and branch.labels[1] == out else None
        if not comparison or comparison.opcode != "icmp" or graph.innermost[test] is not loop:
            return None
        before = (each for label in graph.leading_to([test], loop.header) for each in blocks[label])
        inside = [each for label in loop.blocks for each in blocks[label]]
        if any(map(is_effect, before)) or not graph.dominates(test, latch):
            return None
        if not any(map(is_effect, inside)) or any(map(_changes_memory, inside)):
            return None
        for side, relation in enumerate((comparison.detail[-2:], _SWAPPED[comparison.detail[-2:]])):
            counter, cast = self._uncast(comparison.operands[side])
            index = self._source(counter)
            if index and index.opcode == "phi" and index in blocks[loop.header] and index.type.kind == "int":
                back = index.labels.index(latch)
                step, signed = self._step(index, index.operands[back]), comparison.detail[0] != "u"
                fits = step > 0 if relation[0] == "l" else step < 0 if relation[0] == "g" else abs(step) == 1
                if fits and relation != "eq" and cast != "trunc":
                    values = index.operands[1 - back], comparison.operands[1 - side]
                    is_signed = cast == "sext" if cast else signed
                    return Counted(loop, test, comparison, index, *values, step, relation, is_signed, signed)
        return None

    def _step(self, index: Instruction, following: Value) -> int:
        change = self._source(self._uncast(following)[0])
        if not change or change.opcode not in ("add", "sub") or self._uncast(change.operands[0])[0] != index.result:
            return 0
        amount = change.operands[1]
        return (amount.value or 0) * (1 if change.opcode == "add" else -1) if type(amount) is Constant else 0

    def _dependence(self) -> dict[str, set[str]]:
        """For each value that varies, the headers of the loops that make it vary."""
        found = {each.name: {_FROM_REGISTERS} for each in self.function.instructions() if is_effect(each) and each.name}
        for header in self.loops:
            found |= {each.name: {header} for each in self.function.blocks[header] if each.opcode == "phi"}
        users, waiting = self.function.users(), list(found)
        while waiting:
            name = waiting.pop()
            for user in users.get(name, ()):
                is_test = any(user is each.comparison for each in self.loops.values())
                if user.name and not is_test and not found[name] <= found.get(user.name, set()):
                    found[user.name] = found.get(user.name, set()) | found[name]
                    waiting.append(user.name)
        return found

    def _must_be_steady(self, each: Instruction) -> set[str]:
        """The loops that stop an instruction from being traced."""
        operands = each.operands
        if counted := next((one for one in self.loops.values() if one.comparison is each), None):
            found = self.sources([counted.start, counted.limit])
            return {counted.loop.header} if found & {_FROM_REGISTERS, counted.loop.header} else found
        if marker_of(each.callee):
            form = self.form_of(each)
            operands = operands[2 : 4 if form.startswith(("registers.copy", "registers.take")) else 3]
            operands *= form.startswith("registers.") and not form.startswith(("registers.counter", "registers.left"))
        elif each.opcode in _SYMBOLIC or is_debug_record(each):
            operands = operands[1:] * (each.opcode in ("shl", "lshr", "ashr"))
        elif is_pure(each) and each.opcode != "load":
            return self.sources(operands) - {_FROM_REGISTERS}  # the trace may yet know the value
        return self.sources(operands)

    def sources(self, values: list[Value]) -> set[str]:
        return {header for each in values if type(each) is Local for header in self.varying.get(each.name, ())}

    def _reaches_out(self, each: Instruction) -> bool:
        """Whether the caller's part would change something, and so could not be run again should the trace fail."""
        if not _changes_memory(each):
            return False
        is_intrinsic = each.callee.startswith("llvm.mem")
        if each.opcode == "call" and not is_intrinsic:
            return True
        target = each.operands[1 if is_intrinsic else -1]
        while (source := self._source(target)) and source.opcode == "getelementptr":
            target = source.operands[0]
        return type(target) is not Local or target.name not in self._own


def is_effect(each: Instruction) -> bool:
    return marker_of(each.callee) == "effect"


def _changes_memory(each: Instruction) -> bool:
    if each.opcode != "call":
        return each.opcode in ("store", "python")
    is_harmless = each.callee.startswith("llvm.") and not each.callee.startswith(("llvm.mem", "llvm.trap"))
    return not (is_harmless or marker_of(each.callee) or is_pure(each))
