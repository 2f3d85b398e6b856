"""Sorts the scalar unit's arithmetic into the classes that estimates price.

The IR is not optimised, so only what an optimiser would keep is counted. Variables are taken to
stay in registers, and the headers' bookkeeping is part of the cost of each call.
"""

from ascend_emu.cpp import markers
from ascend_emu.cpp.translate.body import VARIES, Body
from ascend_emu.ir import Instruction
from ascend_emu.ir.syntax import DIVISIONS

_INTEGER = ("add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "icmp", "select", "br", "switch")
_FLOAT = ("fadd", "fsub", "fmul", "fneg", "fcmp", "fpext", "fptrunc", "sitofp", "uitofp", "fptosi", "fptoui")


def class_of(body: Body, each: Instruction) -> str | None:
    varies = [body.constant(value) is VARIES for value in each.operands[each.opcode == "call" :]]
    if not any(varies) or markers.marker_of(each.callee):
        return None
    if each.opcode in ("fdiv", "frem") or "sqrt" in each.callee:
        return "divisions"
    if each.opcode in _FLOAT:
        return "floats"
    if any(site.in_routine for _, site in body.context.sites.chain(each.location)[:1]):
        return None
    if each.opcode in DIVISIONS:
        return "divisions" if varies[1] else "integers"  # by a constant, it is a shift or a product
    return "integers" if each.opcode in _INTEGER else None
