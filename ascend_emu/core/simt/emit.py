"""Emits a warp's function. Each basic block runs for the lanes that have come to it, if any have.

Blocks lie in an order in which lanes can only go forward, so those that parted at a branch are together again where
its arms meet. A loop is repeated while lanes wait at its head. The function returns at a barrier and when its quantum
is spent, and everything that outlives a block is in the frame, so that it can go on from there.
"""

from llvmlite import ir

from ascend_emu.core.simt import memory, problems, warps
from ascend_emu.core.simt.code import FREE
from ascend_emu.core.simt.plan import Plan
from ascend_emu.core.simt.state import DONE, IN_BLOCK, IN_WARP, POLL_TURNS
from ascend_emu.core.simt.values import MASK, WORD, Junk, Values
from ascend_emu.dtypes import FLOATS
from ascend_emu.ir import Instruction
from ascend_emu.ir.graph import Loop
from ascend_emu.ir.syntax import DIVISIONS
from ascend_emu.isa.lanes import Lanes
from ascend_emu.isa.mode import Mode
from ascend_emu.isa.threads import CALLS

_REDUCING = 25  # a function that reduces its argument in software takes as long as so many others


class Emitter(Values):
    def __init__(self, plan: Plan, mode: Mode, *, is_traced: bool) -> None:
        """A traced function logs each instruction of one thread, by its number in the plan."""
        super().__init__(plan, mode)
        self._numbers = {each: k for k, each in enumerate(plan.instructions)} if is_traced else None
        self._tests = {label: self.function.append_basic_block() for label in plan.order}

    def emit(self) -> ir.Module:
        plan, builder, first = self.plan, self.builder, self.function.append_basic_block()
        self._entry = builder.switch(self.get(self.frame, IN_WARP["resume"]), first)
        builder.position_at_end(first)
        self.put(self.frame, plan.masks[plan.order[0]], builder.trunc(self.get(self.frame, IN_WARP["lanes"]), MASK))
        for label, following in zip(plan.order, [*plan.order[1:], None], strict=True):
            builder.branch(self._tests[label])
            builder.position_at_end(self._tests[label])
            self._block(label)
            loop = plan.graph.innermost.get(label)
            while loop and following not in loop.blocks:
                self._repeat(loop)
                loop = loop.parent
        self.put(self.frame, IN_WARP["resume"], WORD(DONE))
        builder.ret_void()
        return self.module

    def _if_any(self, label: str) -> tuple[ir.Value, ir.Block]:
        """Goes on only with lanes that wait at a block. Returns them, and where to go after."""
        lanes = self.get(self.frame, self.plan.masks[label], MASK)
        some, after = self.function.append_basic_block(), self.function.append_basic_block()
        self.builder.cbranch(self.builder.icmp_unsigned("!=", lanes, MASK(0)), some, after)
        self.builder.position_at_end(some)
        return lanes, after

    def _add_to(self, offset: int, amount: int) -> ir.Value:
        self.put(self.block, offset, total := self.builder.add(self.get(self.block, offset), WORD(amount)))
        return total

    def _suspend(self, at: Instruction, lanes: ir.Value, resume: ir.Block) -> None:
        self._entry.add_case(number := WORD(len(self._entry.cases) + 1), resume)
        self.put(self.frame, IN_WARP["resume"], number)
        self.put(self.frame, IN_WARP["point"], WORD(self.plan.point[at]))
        self.put(self.frame, IN_WARP["lanes"], self.builder.zext(lanes, WORD))
        self.put(self.frame, IN_WARP["is_waiting"], WORD(int(at.opcode == "barrier")))
        self.builder.ret_void()

    def _repeat(self, loop: Loop) -> None:
        builder, (lanes, after) = self.builder, self._if_any(loop.header)
        left = self._add_to(IN_BLOCK["quantum"], -POLL_TURNS if loop in self.plan.flows.waits else -1)
        pause = self.function.append_basic_block()
        builder.cbranch(builder.icmp_signed(">", left, WORD(0)), self._tests[loop.header], pause)
        builder.position_at_end(pause)
        self._suspend(self.plan.function.blocks[loop.latches[-1]][-1], lanes, self._tests[loop.header])
        builder.position_at_end(after)

    def _block(self, label: str) -> None:
        *body, last = self.plan.function.blocks[label]
        self.mask, after = self._if_any(label)
        self.known = {}
        self.put(self.frame, self.plan.masks[label], MASK(0))
        self._add_to(IN_BLOCK["issued"], 1 + sum(each.opcode not in FREE for each in body))
        divisions = sum(each.opcode in DIVISIONS and not self.plan.has_fixed_divisor(each) for each in body)
        called = [each.detail[0] for each in body if each.opcode == "lane" and each.detail[0] in CALLS]
        functions = sum(_REDUCING if name in ("sin", "cos", "tan") else CALLS[name].is_long for name in called)
        for field, count in (("divisions", divisions), ("functions", functions)):
            if count:
                self._add_to(IN_BLOCK[field], count)
        for each in body:
            self._instruction(each)
        self._trace(last)
        self._leave(label, last)
        if body and body[-1].opcode == "barrier":
            self._suspend(body[-1], self.mask, after)
        else:
            self.builder.branch(after)
        self.builder.position_at_end(after)

    def _instruction(self, each: Instruction) -> None:
        if each.name and each.opcode != "phi":
            is_access = each.opcode in ("load", "atomic")
            self.known[each.name] = made = self._access(each) if is_access else self.compute(each)
            if each.name in self.plan.slots:
                self.keep(each, *made, self.mask)
        elif each.opcode not in ("phi", "bind", "barrier", "refresh"):
            self._effect(each)
        self._trace(each)

    def _trace(self, each: Instruction) -> None:
        if self._numbers is not None:
            lanes, junk = self.value(each.result) if each.name else (None, None)
            if lanes is not None:
                self.hand_over("values", lanes)
            self.call(warps.trace, self._numbers[each], self.mask, junk)

    def _access(self, each: Instruction) -> tuple[Lanes, Junk]:
        (address, wild), *given = map(self.value, each.operands[::-1] if each.opcode == "store" else each.operands)
        self.hand_over("addresses", address)
        for field, (lanes, _) in zip(("values", "others"), given, strict=False):
            self.hand_over(field, lanes)
        combine = self.combiner(each.type, *each.detail) if each.opcode == "atomic" else 0
        junk, point = self.either(*(junk for _, junk in given)), self.plan.point[each]
        spoilt = self.call(memory.access, point, self.mask, wild, junk, combine)
        if each.opcode == "atomic" and each.detail[1] in FLOATS and each.type.bits == 16:
            self.call(problems.spoil, point, spoilt := self.mask, problems.HALF_ATOMIC)
        return (self.taken(each.type) if each.name else address), spoilt

    def _effect(self, each: Instruction) -> None:
        point, given = self.plan.point.get(each), [self.value(operand) for operand in each.operands]
        match each.opcode:
            case "store":
                self._access(each)
            case "copy" | "fill":
                for field, (lanes, _) in zip(("addresses", "others", "values"), given, strict=True):
                    self.hand_over(field, lanes)
                wild = self.either(*(junk for _, junk in given))
                self.call(memory.copy, point, self.mask, wild, int(each.opcode == "fill"))
            case "print":
                self.call(warps.print_values, point, self.mask, 0)
                for lanes, junk in given:
                    self.hand_over("values", lanes)
                    self.call(warps.print_values, 0, self.mask, junk)
            case "fence":
                self.call(warps.fence, each.detail)
            case "declare":
                self.call(memory.declare, each.detail, self.mask)
            case _:
                self.call(problems.fail, point, self.mask, each.detail)

    def _leave(self, label: str, last: Instruction) -> None:
        """Hands each lane, with the values of the `phi`s that it meets there, to the block that it goes to."""
        builder, rest, edges = self.builder, self.mask, dict[str, ir.Value]()
        if last.operands and last.labels:
            x, junk = self.value(last.operands[0])
            self.demand(last, junk)
            cases = zip(last.labels[1:], last.operands[1:], strict=True)
            tests = [(last.labels[0], x.value)] if last.opcode == "br" else []
            tests = tests or [(to, builder.icmp_unsigned("==", x.value, self.value(y)[0].value)) for to, y in cases]
            for target, test in tests:
                lanes = builder.and_(builder.bitcast(test, MASK), self.mask)
                rest, edges[target] = builder.xor(rest, lanes), self.either(edges.get(target), lanes)
        if last.labels:
            target = last.labels[-1 if last.opcode == "br" else 0]
            edges[target] = self.either(edges.get(target), rest)
        moves = [
            (each, *self.value(each.operands[each.labels.index(label)]), lanes)
            for target, lanes in edges.items()
            for each in self.plan.function.blocks[target]
            if each.opcode == "phi"
        ]
        for move in moves:
            self.keep(*move)
        for target, lanes in edges.items():
            offset = self.plan.masks[target]
            self.put(self.frame, offset, builder.or_(self.get(self.frame, offset, MASK), lanes))
