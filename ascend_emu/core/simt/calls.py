"""A SIMT function, compiled; and the ops that call it."""

import ctypes
import hashlib
from array import array
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path

from ascend_emu import isa
from ascend_emu.core.jit.compiler import from_ir
from ascend_emu.core.jit.native import compile_once, digest, load_all
from ascend_emu.core.simt import blocks
from ascend_emu.core.simt.code import ThreadCode
from ascend_emu.core.simt.emit import Emitter
from ascend_emu.core.simt.plan import Plan
from ascend_emu.core.simt.state import ATOMIC, LOAD, MAX_WARPS, STORE, Block, Point, Program, Storage
from ascend_emu.core.simt.values import NATIVES
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.sites import Site, chained, defer
from ascend_emu.dtypes import FLOATS
from ascend_emu.ir import Instruction
from ascend_emu.isa.mode import Mode
from ascend_emu.isa.threads import ATOMICS, SIMT_CALL

IDLE_LIMIT, EFFORT_LIMIT = 1 << 26, 3 << 30  # for one block; see `Program`
_MOST_ALIGNMENT = 32


@cache
def _sources() -> str:
    files = sorted(file for module in (__file__, isa.__file__) for file in Path(module).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Compiled:
    def __init__(self, code: ThreadCode, mode: Mode, unset: frozenset[int]) -> None:
        self.code, self.mode, self.plan = code, mode, Plan(code, unset)
        self.prints = any(each.opcode == "print" for each in self.plan.points)
        self.declarations = [each for each in self.plan.point if each.opcode == "declare" and code.locate(each)]
        self.sites = cache(self._sites)

    def _sites(self, call_site: int) -> "array[int]":
        """Of each point, under a call."""
        return array("q", [defer(partial(self.site, each, call_site)) for each in self.plan.points])

    def site(self, instruction: Instruction, call_site: int) -> Site:
        return chained(self.code.locate(instruction), call_site)

    @cached_property
    def program(self) -> Program:
        return self._program(is_traced=False)

    @cached_property
    def traced(self) -> Program:
        return self._program(is_traced=True)

    def _program(self, is_traced: bool) -> Program:
        plan, (points, variables, _) = self.plan, self._tables
        load_all([*NATIVES, blocks.start])
        shape = [
            (each.opcode, each.name, each.type, each.operands, each.labels, each.opcode != "bind" and each.detail)
            for each in plan.instructions
        ]
        layout = (plan.order, plan.function.parameters, sorted(plan.unset), sorted(x.header for x in plan.flows.waits))
        symbol = f"ae_warp_{digest(shape, layout, self.mode, is_traced, _sources(), [each.symbol for each in NATIVES])}"

        def build() -> bytes:
            return from_ir(Emitter(plan, self.mode, is_traced=is_traced).emit(), "warp", symbol)

        address = compile_once(symbol, build, self.code.name)
        tables = ctypes.addressof(points), ctypes.addressof(variables)
        return Program(address, plan.frame_bytes, plan.blank_bytes, *tables, len(variables), IDLE_LIMIT, EFFORT_LIMIT)

    @cached_property
    def _tables(self) -> tuple[ctypes.Array[Point], ctypes.Array[Storage], list[object]]:
        plan = self.plan
        points, variables = (Point * len(plan.points))(), (Storage * len(self.code.variables))()
        used = {name for each in plan.instructions if each.opcode != "bind" for name in each.uses()}
        awaited = {each for block in plan.function.blocks.values() for each in _awaited(block, used)}
        for each, number in plan.point.items():
            for k, point in enumerate(self._accesses(each) or [Point()], number):
                points[k], points[k].unset = point, self._unset_before(each)
                points[k].is_part, points[k].is_used = "rest" in each.flags, each.name in used
                points[k].is_volatile = "volatile" in each.flags
                points[k].is_awaited = each in awaited and point.kind != STORE
        constants = [each.data and ctypes.create_string_buffer(each.data) for each in self.code.variables]
        declared = {each.detail: number for each, number in plan.point.items() if each.opcode == "declare"}
        for k, (variable, data) in enumerate(zip(self.code.variables, constants, strict=True)):
            start = ctypes.addressof(data) if isinstance(data, ctypes.Array) else plan.starts[k]
            variables[k] = Storage(start, variable.size, variable.data is not None, declared.get(k, -1))
        return points, variables, [*constants]

    def _accesses(self, each: Instruction) -> list[Point]:
        flows = self.plan.flows
        match each.opcode:
            case "load":
                return [Point(LOAD, each.type.width, min(each.detail, _MOST_ALIGNMENT), flows.watch(each))]
            case "store":
                return [Point(STORE, each.operands[0].type.width, min(each.detail, _MOST_ALIGNMENT))]
            case "atomic":
                name, dtype = each.detail
                shows_order = (dtype in FLOATS and name in ("add", "sub")) or flows.is_ticket(each)
                commutes = 0 if shows_order else ATOMICS[name].commutes
                width = each.type.width
                return [Point(ATOMIC, width, width, flows.watch(each), commutes=commutes, replaces=name == "exch")]
            case "copy" | "fill":
                alignments: Iterable[int] = each.detail if each.opcode == "copy" else [each.detail]
                pairs = zip((STORE, LOAD), alignments, strict=False)
                return [Point(kind, 0, min(alignment, _MOST_ALIGNMENT), is_copy=True) for kind, alignment in pairs]
        return []

    def _unset_before(self, each: Instruction) -> int:
        variables = filter(None, map(self.plan.tainted.get, each.uses()))
        return next((self.plan.point[variable] for variable in variables), -1)


def _awaited(block: list[Instruction], used: set[str]) -> Iterator[Instruction]:
    """Loads go together, unless one needs the result of another."""
    pending: set[str] = set()
    for each in block:
        needs = not pending.isdisjoint(each.uses())
        if each.opcode in ("load", "copy") or (each.opcode == "atomic" and each.name in used):
            if needs or not pending:
                pending.clear()
                yield each
            pending.add(each.name)
        elif needs:
            pending.add(each.name)


compiled = cache(Compiled)


class CallOp(Op):
    def __init__(self, mode: Mode, code: ThreadCode, unset: frozenset[int], words: int, is_dry: bool) -> None:
        """With `is_dry`, it has no machine code."""
        self.compiled = compiled(code, mode, unset)
        self.most_bytes = ctypes.sizeof(Block) + 8 * words + 64 + MAX_WARPS * self.compiled.plan.frame_bytes
        options = {} if is_dry else {blocks.CODE: ctypes.addressof(self.compiled.program)}
        labels = dict.fromkeys(name for name, _ in blocks.CallRecord._fields_)  # type: ignore[misc]
        super().__init__(SIMT_CALL, blocks.start, name=code.name, options=options, labels=labels, extra="q" * words)


def carry_on_op(mode: Mode, code: ThreadCode) -> Op:
    return Op(SIMT_CALL, blocks.carry_on, name=code.name, labels={"is_served": None})
