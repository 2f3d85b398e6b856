"""How a thread's function becomes a warp's: the order of its blocks, what its frame keeps, and where junk can go."""

import ctypes
from collections.abc import Iterator
from typing import NamedTuple

from ascend_emu.core.simt.code import ThreadCode
from ascend_emu.core.simt.flows import Flows
from ascend_emu.core.simt.state import LANES, Warp
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Constant, Function, Instruction, Local, Type
from ascend_emu.ir.graph import Graph, Loop
from ascend_emu.ir.syntax import DIVISIONS

MOST_STACK = 32 << 10  # bytes of a thread's own variables
MOST_POINTS = 1 << 16
_REMADE = ("builtin",)  # cheaper to make again than to keep
_POINTS = {"load", "store", "atomic", "copy", "fill", "shuffle", "barrier", "print", "fail", "unset", "declare"}
_POINTS |= {"br", "switch", "ballot", *DIVISIONS}


def simplify(function: Function) -> None:
    """Drops what cannot be reached and joins straight runs of blocks. A barrier ends its block."""
    for block in function.blocks.values():
        last = block[-1]
        if last.opcode == "br" and last.operands and type(last.operands[0]) is Constant:
            last.labels, last.operands = [last.labels[not last.operands[0].value]], []
    graph, blocks, ends = Graph(function), dict[str, list[Instruction]](), dict[str, str]()
    for label in graph.order:
        before = graph.predecessors[label]
        follows = len(before) == 1 and not function.blocks[before[0]][-1].operands
        if follows:
            (block := blocks[name := ends[before[0]]]).pop()
        else:
            block = blocks[name := label] = []
        for each in function.blocks[label]:
            if each.opcode == "phi":
                kept = [k for k, source in enumerate(each.labels) if source in before]
                each.operands, each.labels = [each.operands[k] for k in kept], [each.labels[k] for k in kept]
                if follows:
                    each.opcode, each.labels = "freeze", []
            block.append(each)
            if each.opcode == "barrier":
                block.append(Instruction("br", labels=[name := f"{label}.after.{len(blocks)}"], location=each.location))
                block = blocks[name] = []
        ends[label] = name
    function.blocks = blocks
    for each in function.instructions():
        if each.opcode == "phi":
            each.labels = [ends[label] for label in each.labels]


def stored_bits(type: Type) -> int:
    return 1 if type.bits == 1 else 8 * type.size


class Slot(NamedTuple):
    value: int  # offsets in a frame
    junk: int
    is_blended: bool  # lanes that are not running may still need what they left there


class Plan:
    def __init__(self, code: ThreadCode, unset: frozenset[int]) -> None:
        """`unset` numbers the arguments that hold junk."""
        self.code, self.function, self.graph = code, code.function, Graph(code.function)
        if not self.graph.is_reducible:
            raise NotEmulated(f"{code.name}: a goto or a case label that leads into a loop is not emulated")
        self.order = list(self._within(None))
        self.instructions = [each for label in self.order for each in self.function.blocks[label]]
        self.definitions = self.function.definitions()
        self.parameters = {each.name: k for k, each in enumerate(self.function.parameters)}
        self.unset = {self.function.parameters[k].name for k in unset}
        self._homes = {each.name: label for label, block in self.function.blocks.items() for each in block if each.name}
        self.tainted = self._find_junk()
        self.flows = Flows(self.function, self.graph, self.order)

        self.points: list[Instruction] = [Instruction("")]  # none has the number 0
        self.point: dict[Instruction, int] = {}
        for each in self.instructions:
            if each.opcode in _POINTS:
                self.point[each] = len(self.points)
                self.points += [each] * (1 + (each.opcode == "copy"))
        if len(self.points) > MOST_POINTS:
            raise NotEmulated(f"{code.name} has over {MOST_POINTS} accesses and branches, once its calls are inlined")
        self._lay_out()

    def _within(self, loop: Loop | None) -> Iterator[str]:
        """Each block after those that lead to it, and each loop in one piece."""
        graph = self.graph
        for label in sorted(loop.blocks, key=graph.rank.__getitem__) if loop else graph.order:
            if (inner := graph.innermost.get(label)) is loop:
                yield label
            elif inner and inner.header == label and inner.parent is loop:
                yield from self._within(inner)

    def _find_junk(self) -> dict[str, Instruction | None]:
        """The values that may hold junk, each with a variable that may reach it unset."""
        found: dict[str, Instruction | None] = dict.fromkeys(self.unset)
        for each in self.instructions:
            is_checked = each.opcode in DIVISIONS and not self.has_fixed_divisor(each)
            if each.name and (is_checked or each.opcode in ("load", "atomic", "shuffle", "unset")):
                found[each.name] = each if each.opcode == "unset" else None
        users, waiting = self.function.users(), list(found)
        while waiting:
            for user in users.get(name := waiting.pop(), ()):
                if user.name and (user.name not in found or (found[name] and not found[user.name])):
                    found[user.name] = found[name]
                    waiting.append(user.name)
        return found

    @staticmethod
    def has_fixed_divisor(each: Instruction) -> bool:
        return type(divisor := each.operands[1]) is Constant and (divisor.value or 0) > 0

    def is_remade(self, name: str) -> bool:
        each = self.definitions.get(name)
        return each is None or each.opcode == "unset" or (each.opcode in _REMADE and each.detail[0] != "clock")

    def _kept(self) -> dict[str, bool]:
        kept = {each.name: True for each in self.instructions if each.opcode == "phi"}
        for label, block in self.function.blocks.items():
            for each in block:
                places = each.labels if each.opcode == "phi" else [label] * len(each.operands)
                for value, place in zip(each.operands, places, strict=True):
                    if type(value) is not Local or each.opcode == "bind" or self.is_remade(value.name):
                        continue
                    if (home := self._homes[value.name]) != place:
                        loop = self.graph.innermost.get(home)
                        kept[value.name] = kept.get(value.name, False) or bool(loop and place not in loop.blocks)
        return kept

    def _lay_out(self) -> None:
        kept, top = self._kept(), ctypes.sizeof(Warp)
        self.masks = {label: top + 4 * k for k, label in enumerate(self.order)}
        self.blank_bytes = top = top + 4 * len(self.order)
        self.slots: dict[str, Slot] = {}
        junk, top = top, top + 4 * len(kept) + 63 & -64
        for k, name in enumerate(sorted(kept, key=lambda name: -self.definitions[name].type.bits)):
            self.slots[name] = Slot(top, junk + 4 * k, kept[name])
            top += LANES * stored_bits(self.definitions[name].type) // 8
        self.starts = []
        for variable in self.code.variables:
            self.starts.append(top)
            top += 2 * LANES * variable.size * (variable.data is None)
        self.frame_bytes = top + 63 & -64
        if (stack := sum(each.size for each in self.code.variables if each.data is None)) > MOST_STACK:
            raise NotEmulated(
                f"{self.code.name} gives each thread {stack} bytes of variables; {MOST_STACK} is the most"
            )
