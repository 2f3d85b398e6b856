"""A function's control flow: the order of its blocks, their dominators and its loops."""

from dataclasses import dataclass, field

from ascend_emu.ir.code import Function


@dataclass(eq=False)
class Loop:
    header: str
    latches: list[str]
    blocks: set[str] = field(default_factory=set)
    parent: "Loop | None" = None

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 1


class Graph:
    """Only the blocks that can be reached."""

    def __init__(self, function: Function) -> None:
        self.successors = {label: list(dict.fromkeys(block[-1].labels)) for label, block in function.blocks.items()}
        self.order = self._reverse_postorder(next(iter(function.blocks)))
        self.rank = {label: k for k, label in enumerate(self.order)}
        self.predecessors: dict[str, list[str]] = {label: [] for label in self.order}
        for label in self.order:
            for successor in self.successors[label]:
                self.predecessors[successor].append(label)
        self._dominators = self._find_dominators()
        self.is_reducible = True  # no jump enters a loop from the side
        self.loops: dict[str, Loop] = {}  # by header, the outer ones first
        self.innermost: dict[str, Loop] = {}
        for header in self.order:
            if latches := [each for each in self.predecessors[header] if self.rank[each] >= self.rank[header]]:
                self.is_reducible &= all(self.dominates(header, latch) for latch in latches)
                loop = Loop(header, latches, self.leading_to(latches, header), self.innermost.get(header))
                self.loops[header] = loop
                self.innermost |= dict.fromkeys(loop.blocks, loop)

    def _reverse_postorder(self, entry: str) -> list[str]:
        done, seen, stack = [], {entry}, [(entry, list(self.successors[entry]))]
        while stack:
            rest = stack[-1][1]
            if not rest:
                done.append(stack.pop()[0])
            elif (successor := rest.pop()) not in seen:
                seen.add(successor)
                stack.append((successor, list(self.successors[successor])))
        return done[::-1]

    def _find_dominators(self) -> dict[str, str]:
        """Each block's immediate one. One pass is enough where the graph is reducible."""
        found = {self.order[0]: self.order[0]}
        for label in self.order[1:]:
            common, *others = [each for each in self.predecessors[label] if each in found]
            for other in others:
                while common != other:
                    common, other = (
                        (found[common], other) if self.rank[common] > self.rank[other] else (common, found[other])
                    )
            found[label] = common
        return found

    def dominator(self, label: str) -> str:
        return self._dominators[label]

    def dominates(self, upper: str, lower: str) -> bool:
        while self.rank[lower] > self.rank[upper]:
            lower = self._dominators[lower]
        return lower == upper

    def leading_to(self, targets: list[str], start: str) -> set[str]:
        """The blocks on paths from `start` to the targets that do not come back to `start`."""
        found, waiting = {start}, list(targets)
        while waiting:
            if (label := waiting.pop()) not in found:
                found.add(label)
                waiting += self.predecessors[label]
        return found

    def exits(self, loop: Loop) -> list[tuple[str, str]]:
        inside = sorted(loop.blocks, key=self.rank.__getitem__)
        return [(label, to) for label in inside for to in self.successors[label] if to not in loop.blocks]
