"""Where the values that a thread reads can go. That tells a poll from a load that expects no other writer."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from ascend_emu.core.simt.state import ANYTHING, FLAGS, NOTHING
from ascend_emu.ir import Constant, Function, Instruction, Local, Value
from ascend_emu.ir.graph import Graph, Loop

WRITES = ("store", "atomic", "copy", "fill")
_TESTS = ("icmp", "fcmp", "br", "switch")
_DEPTH = 8  # to which two addresses are compared
_STEERING = {"store": slice(1, 2), "copy": slice(3), "fill": slice(3)}  # operands that make an address or a branch
_STEERING |= dict.fromkeys(("load", "atomic", "br", "switch"), slice(1))


class Flows:
    def __init__(self, function: Function, graph: Graph, order: list[str]) -> None:
        self._function, self._graph = function, graph
        self._definitions, self._users = function.definitions(), function.users()
        self._homes = {each: label for label in order for each in function.blocks[label]}

    def _with(self, *opcodes: str) -> list[Instruction]:
        return [each for each in self._homes if each.opcode in opcodes]

    def _reached(self, sources: Iterable[Instruction], barred: tuple[str, ...] = ()) -> set[Instruction]:
        """All that is computed from their results, or uses that; but not through the `barred` opcodes."""
        waiting, found = [*sources], set[Instruction]()
        for each in waiting:
            waiting += (new := {x for x in self._users.get(each.name, ()) if x.opcode not in barred} - found)
            found |= new
        return found

    @cached_property
    def follows_data(self) -> bool:
        """Whether what is in memory can decide an address or a branch."""
        reads = [each for each in self._with("load", "atomic") if "argument" not in each.flags]
        results = {each.result for each in (*reads, *self._reached(reads)) if each.name}
        return any(x in results for each in self._with(*_STEERING) for x in each.operands[_STEERING[each.opcode]])

    @cached_property
    def written_through(self) -> list[int] | None:
        """The parameters that can lead to the address of a write; or None if a pointer in memory can."""
        waiting = [x.name for each in self._with(*WRITES) if type(x := each.operands[each.opcode == "store"]) is Local]
        seen = set(waiting)
        for each in filter(None, map(self._definitions.get, waiting)):
            if each.opcode == "adopt":
                return None
            waiting += (new := [name for name in each.uses() if name not in seen and each.opcode != "load"])
            seen.update(new)
        return [number for number, each in enumerate(self._function.parameters) if each.name in seen]

    def is_ticket(self, atomic: Instruction) -> bool:
        """Whether its result is stored, or says where to store. One that is only compared may just find the last."""
        return any(each.opcode in WRITES for each in self._reached([atomic], barred=("icmp", "fcmp")))

    def watch(self, access: Instruction) -> int:
        """Which unordered writes a load or an atomic is meant to meet. Data that it merely takes must be in order."""
        if access in self._guessed:
            return ANYTHING
        if access.opcode == "load" and access not in self._fresh:
            return NOTHING
        if not any(each.opcode in _TESTS for each in self._reached([access])):
            return NOTHING
        return ANYTHING if access.opcode == "load" and any(self._repeats(x, access) for x in self.waits) else FLAGS

    def _repeats(self, loop: Loop, load: Instruction) -> bool:
        """Whether each turn of a loop makes the load at the same addresses."""
        carried = [each for each in self._function.blocks[loop.header] if each.opcode == "phi"]
        varying = {each.result for each in (*carried, *self._reached(carried)) if each.name}
        return self._homes[load] in loop.blocks and load.operands[0] not in varying

    @cached_property
    def _guessed(self) -> set[Instruction]:
        return {*self._guesses()}

    @cached_property
    def _fresh(self) -> set[Instruction]:
        """The loads that can see what others write meanwhile."""
        refreshed = {self._homes[each] for each in self._with("refresh")}
        loops = (loop for loop in self._graph.loops.values() if not refreshed.isdisjoint(loop.blocks))
        found = {each for loop in loops for each in self._deciding(loop)}
        return {each for each in self._with("load") if each in found or "volatile" in each.flags} | self._guessed

    @cached_property
    def waits(self) -> set[Loop]:
        """The loops whose end can depend on what others write while they run."""
        watching = self._fresh.union(self._with("atomic"))
        return {loop for loop in self._graph.loops.values() if not watching.isdisjoint(self._deciding(loop))}

    def _deciding(self, loop: Loop) -> set[Instruction]:
        """The instructions of a loop that bear on its end."""
        blocks, found = self._function.blocks, set[Instruction]()
        waiting = [name for label, _ in self._graph.exits(loop) for name in blocks[label][-1].uses()]
        for each in filter(None, map(self._definitions.get, waiting)):
            if each not in found and self._homes[each] in loop.blocks:
                found.add(each)
                waiting += each.uses()
                if each.opcode == "phi" and self._homes[each] != loop.header:
                    waiting += [name for label in loop.blocks for name in blocks[label][-1].uses()]
        return found

    def _guesses(self) -> Iterator[Instruction]:
        """Loads that decide on an atomic at the same address, which then checks them, as in a loop of `cas`."""
        ranks, updates = {each: k for k, each in enumerate(self._homes)}, dict[object, list[Instruction]]()
        for each in self._with("atomic"):
            updates.setdefault(self._spelt(each.operands[0]), []).append(each)
        for load in self._with("load") if updates else ():
            atomics = updates.get(self._spelt(load.operands[0]), [])
            if any(ranks[each] > ranks[load] or self._share_a_loop(each, load) for each in atomics) and any(
                each in atomics or each.opcode in ("br", "switch") for each in self._reached([load])
            ):
                yield load

    def _share_a_loop(self, *given: Instruction) -> bool:
        return any(all(self._homes[each] in loop.blocks for each in given) for loop in self._graph.loops.values())

    def _spelt(self, value: Value, depth: int = _DEPTH) -> object:
        """The same for two values that are computed alike."""
        each = self._definitions.get(value.name) if type(value) is Local else None
        if each is None or not depth or each.opcode in ("phi", "atomic", "shuffle", "unset"):
            return value if isinstance(value, Constant | Local) else None
        return each.opcode, each.detail, *(self._spelt(operand, depth - 1) for operand in each.operands)
