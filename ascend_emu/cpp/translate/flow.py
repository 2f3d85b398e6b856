"""Turns branches into `if`, `match` and `while`.

A jump only says where it is going, in `_next`, and falls through. A block follows the last jump to it, under a test of
`_next` if jumps to other blocks could come that way too.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ascend_emu.ir import Function, Instruction, Value
from ascend_emu.ir.graph import Graph, Loop

MOST_LOOPS = 18  # one inside another; Python allows 20
_DEEPEST = 40  # beyond this, blocks wait for a shallower place


@dataclass
class Statement:
    depth: int
    text: str
    instruction: Instruction | None


class Writer(Protocol):
    depth: int

    def write(self, text: str) -> Statement: ...

    def value(self, value: Value) -> str: ...

    def block(self, label: str, spent: int) -> int:
        """Writes all but its branch. `spent` and the result are the scalar instructions not yet counted."""

    def edge(self, source: str, target: str) -> None:
        """Sets the target's phis."""

    def count(self, spent: int) -> None: ...

    def start_turn(self, loop: Loop) -> None: ...


@dataclass
class _Jump:
    target: str
    statement: Statement  # where `_next` is set, should anyone ask
    spent: int = 0


class Flow:
    def __init__(self, function: Function, graph: Graph, writer: Writer) -> None:
        self._function, self._graph, self._out = function, graph, writer
        self._loop: Loop | None = None
        self._breaks: list[_Jump] = []
        self._entries = {
            label: sum(graph.rank[each] < graph.rank[label] for each in sources)
            for label, sources in graph.predecessors.items()
        }

    def write(self) -> None:
        self._follow(self._block(self._graph.order[0], 0), outermost=True)

    def _follow(self, jumps: list[_Jump], outermost: bool = False) -> list[_Jump]:
        """Writes each block that all its jumps have come to. Returns the jumps that go further."""
        while jumps and (outermost or self._out.depth < _DEEPEST):
            counts = Counter(jump.target for jump in jumps)
            ready = [label for label, count in counts.items() if count == self._entries[label] and self._is_here(label)]
            if not ready:
                break
            label = min(ready, key=self._graph.rank.__getitem__)
            spent, others = next(j.spent for j in jumps if j.target == label), [j for j in jumps if j.target != label]
            if others:
                self._tell(jumps)
                arm = self._indented(f"if _next == {self._graph.rank[label]}:", lambda: self._start(label, spent))  # noqa: B023
                jumps = others + arm
            else:
                jumps = self._start(label, spent)
        return jumps

    def _is_here(self, label: str) -> bool:
        """Whether it belongs to the body of the loop in hand."""
        loop = self._graph.loops.get(label)
        return (loop.parent if loop else self._graph.innermost.get(label)) is self._loop

    def _tell(self, jumps: list[_Jump]) -> None:
        for jump in jumps:
            jump.statement.text = f"_next = {self._graph.rank[jump.target]}"

    def _indented(self, head: str, body: Callable[[], list[_Jump]]) -> list[_Jump]:
        self._out.write(head)
        self._out.depth += 1
        jumps = self._follow(body())
        self._out.depth -= 1
        return jumps

    def _start(self, label: str, spent: int) -> list[_Jump]:
        if (loop := self._graph.loops.get(label)) is None:
            return self._block(label, spent)
        out, outer = self._out, (self._loop, self._breaks)
        self._loop, self._breaks = loop, []
        out.write("while True:")
        out.depth += 1
        out.start_turn(loop)
        late = self._follow(self._block(label, 0), outermost=True)  # these have left an inner loop
        leaving = [jump for jump in late if jump.target != label]
        if leaving and len(leaving) < len(late):
            self._tell(late)
            out.write(f"if _next != {self._graph.rank[label]}: break")
        elif leaving:
            out.write("break")
        out.depth -= 1
        leaving += self._breaks
        self._loop, self._breaks = outer
        return leaving

    def _block(self, label: str, spent: int) -> list[_Jump]:
        out, branch = self._out, self._function.blocks[label][-1]
        spent, targets = out.block(label, spent), self._graph.successors[label]

        def to(target: str) -> Callable[[], list[_Jump]]:
            return lambda: self._jump(label, target, spent, branch)

        if len(targets) < 2:
            return to(targets[0])() if targets else []
        subject = out.value(branch.operands[0])
        if branch.opcode == "switch":
            cases: dict[str, list[str]] = {}
            for target, value in zip(branch.labels[1:], branch.operands[1:], strict=True):
                cases.setdefault(target, []).append(out.value(value).strip("()"))
            cases.pop(branch.labels[0], None)
            out.write(f"match {subject}:")
            out.depth += 1
            arms = [*cases.items(), (branch.labels[0], ["_"])]
            jumps = [
                jump for target, values in arms for jump in self._indented(f"case {' | '.join(values)}:", to(target))
            ]
            out.depth -= 1
            return jumps
        first, second = branch.labels
        if self._loop and second not in self._loop.blocks:
            first, second, subject = second, first, f"not {subject}"
        if jumps := self._indented(f"if {subject}:", to(first)):
            return jumps + self._indented("else:", to(second))
        return to(second)()

    def _jump(self, source: str, target: str, spent: int, branch: Instruction) -> list[_Jump]:
        out, loop = self._out, self._loop
        out.edge(source, target)
        if len(self._graph.predecessors[target]) > 1:
            out.count(spent)
            spent = 0
        if loop and target == loop.header:
            out.write("continue")
            return []
        jump = _Jump(target, out.write("pass"), spent)
        if loop and target not in loop.blocks:
            out.write("break")
            self._breaks.append(jump)
            return []
        return [jump]
