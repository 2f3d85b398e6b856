"""Decides which loops of a traced vector function can be compiled, and which of those can run with checks on."""

import ctypes
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

from ascend_emu.core.jit.hot import HotLoop, when_hot
from ascend_emu.core.jit.simd import Loop
from ascend_emu.core.machine.state import REPEAT
from ascend_emu.core.program.dataflow import Dataflow, Part, Unfusable, dataflow_of
from ascend_emu.core.program.emit import Nest, emit
from ascend_emu.core.program.guards import MOST_PORTS, MOST_SCALARS, Member, Plan
from ascend_emu.core.program.ir import Assign, Block, Issue, Repeat, Term, Word, is_linear, issues_in, leaves, rewrite
from ascend_emu.core.reg import registers
from ascend_emu.isa.control import DECLARE, LOCAL_MEM_BAR
from ascend_emu.isa.mode import Mode

_MOST_RECORDS = 400


@cache
def hot_loop(nest: Nest, mode: Mode) -> HotLoop:
    """Loops of one structure share their code, whatever trace they come from."""
    return when_hot(partial(Loop(mode, partial(emit, nest)).address, "a loop"))


def plan_of(
    nest: Nest, mode: Mode, weight: int, slots: Iterable[int], members: Sequence[Member], incoming: Iterable[Any] = ()
) -> Plan:
    plan = Plan(ctypes.addressof(hot_loop(nest, mode)), weight, len(nest.ports))
    lists = [array("q", each) for each in (slots, incoming, list[Any](nest.kept))]
    plan.held = lists, (table := (Member * len(members))(*members))
    plan.slots[:], plan.incoming[:], plan.outgoing[:] = (each.buffer_info() for each in lists)
    plan.members[:] = ctypes.addressof(table), len(members)
    return plan


def _mentions(block: Block) -> Counter[tuple[int, bool]]:
    """How often instructions read, and write, each register."""
    return Counter(use for each in issues_in(block) if each.op.instruction is not DECLARE for use in each.registers())


def _is_full_mask(record: Issue) -> bool:
    if record.op.handler is not registers.first_lanes or record.op.row.options[registers.EVERY]:
        return False
    return isinstance(record.fields[1], int) and record.fields[1] * record.op.row.width >= REPEAT


def is_repeatable(function: Block) -> bool:
    """Whether the bytes that it loads and stores follow from its arguments alone."""
    try:
        flows = [dataflow_of(each) for each in issues_in(function)]
    except Unfusable:
        return False
    makers = (registers.first_lanes, registers.declare)
    computed = {part.ref for flow in flows if flow.op and flow.op.handler not in makers for part in flow.results}
    return bool(flows) and computed.isdisjoint(flow.store_mask for flow in flows)


class Fuser:
    def __init__(self, function: Block, mode: Mode) -> None:
        self.mode, self.mentions = mode, _mentions(function)
        masks = {each.fields[0]: each.op.row.width for each in issues_in(function) if _is_full_mask(each)}
        self.full = {ref: width for ref, width in masks.items() if self.mentions[ref, True] == 1}  # type: ignore[index]

    def plan(self, loop: Repeat, slot_of: Callable[[Term], int]) -> Plan | None:
        try:
            study = _Study(loop, self.full)
        except Unfusable:
            return None
        kept = study.incoming | {ref for ref, _ in self.mentions - _mentions(loop.body)}
        members = study.members()
        nest = Nest(
            Repeat(loop.counter, 0, rewrite(loop.body, dataflow_of)),
            tuple(study.scalars),
            tuple(study.ports),
            frozenset(kept & study.written),
            frozenset(each for each in self.full.items() if each[0] in study.incoming),
            whole=bool(members),
        )
        slots, incoming = map(slot_of, study.scalars), study.incoming - self.full.keys()
        return plan_of(nest, self.mode, len(study.flows), slots, members, incoming)


class _Study:
    def __init__(self, loop: Repeat, full: dict[Word, int]) -> None:
        self.loop, self.full = loop, full
        self.flows: list[Dataflow] = []
        self.own, self.scalars = {loop.counter}, list[Term]()  # the leaves that it sets, and those from outside
        self.incoming: set[Word] = set()  # registers that a run of instructions reads before it writes them
        self._study(loop.body)
        self.written = {part.ref for flow in self.flows for part in flow.results if not part.alignment}
        self.ports = list(dict.fromkeys(part.ref for flow in self.flows for part in flow.in_ub()))
        if len(self.ports) > MOST_PORTS or len(self.scalars) > MOST_SCALARS or not 0 < len(self.flows) <= _MOST_RECORDS:
            raise Unfusable

    def _study(self, block: Block) -> None:
        written: set[Word] = set()
        for each in block:
            words = each.fields if isinstance(each, Issue) else [each.value if isinstance(each, Assign) else each.limit]
            for leaf in (leaf for word in words for leaf in leaves(word)):
                self.scalars += [] if leaf in self.own or leaf in self.scalars else [leaf]
            if isinstance(each, Issue):
                self.flows.append(dataflow_of(each))
                self.incoming |= {ref for ref, writes in each.registers() if not writes} - written
                written |= {ref for ref, writes in each.registers() if writes}
            elif isinstance(each, Assign):
                self.own.add(each.variable)
            else:
                self.own.add(each.counter)
                self._study(each.body)
                written = set()

    def members(self) -> list[Member]:
        """The instructions, if every iteration does the same at addresses a steady stride apart. Else none.

        For that the masks that the loop makes must be full, so its code leaves a counter's last lanes to others.
        """
        index, members, full = self.loop.counter, [], dict(self.full)
        varying, carried = self.own - {index}, self.incoming & self.written
        for (op, site, fields), flow in zip(issues_in(self.loop.body), self.flows, strict=True):
            member = Member(port=-1, mask=-1)
            member.record[: 2 + len(fields)] = op.id, site, *(each if isinstance(each, int) else 0 for each in fields)
            if not flow.results or op.instruction in (DECLARE, LOCAL_MEM_BAR):
                return []
            if op.row.mask and fields[op.row.mask - 2] in carried:
                return []
            full = {ref: width for ref, width in full.items() if Part(ref) not in flow.results}
            if op.handler is registers.first_lanes:
                if not (_is_full_mask(Issue(op, site, fields)) or fields[1] in varying.intersection(self.scalars)):
                    return []
                full[fields[0]] = op.row.width
            for part in flow.in_ub():
                if not is_linear(part.ref, index) or varying.intersection(leaves(part.ref)):
                    return []
                member.port, member.nbytes, member.writes = (
                    self.ports.index(part.ref),
                    part.nbytes,
                    part in flow.results,
                )
            if flow.store_mask is not None and full.get(flow.store_mask, REPEAT) > REPEAT // op.row.lanes:
                if flow.store_mask in self.written:
                    return []
                member.mask = flow.store_mask  # type: ignore[assignment]
            members.append(member)
        return members
