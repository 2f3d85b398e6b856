"""Drops what a function computes and never uses. Wrappers leave much of that."""

from ascend_emu.cpp import markers
from ascend_emu.ir import Function, Instruction
from ascend_emu.ir.graph import Graph
from ascend_emu.ir.syntax import ARITHMETIC, CASTS, FLOAT_ARITHMETIC

_PURE = ARITHMETIC | FLOAT_ARITHMETIC | CASTS | {"icmp", "fcmp", "fneg", "freeze", "select", "phi", "getelementptr"}
_PURE |= {"extractvalue", "insertvalue", "extractelement", "insertelement", "shufflevector", "alloca"}


def is_pure(instruction: Instruction) -> bool:
    """It changes nothing, though it may fault."""
    if instruction.opcode == "call":
        marker = markers.marker_of(instruction.callee)
        acts = marker in ("", "effect", "enter", "leave", "thread")
        return not acts or instruction.callee.startswith(markers.UNSET)
    return instruction.opcode in _PURE or (instruction.opcode == "load" and "volatile" not in instruction.flags)


def is_debug_record(instruction: Instruction) -> bool:
    return instruction.opcode.startswith("dbg_")


def prune(function: Function) -> Graph:
    """Whatever a variable holds counts as used, so that a kernel faults alike with and without the debugger."""
    graph = Graph(function)
    function.blocks = {label: function.blocks[label] for label in graph.order}
    for each in function.instructions():
        if each.opcode == "phi":
            pairs = [pair for pair in zip(each.labels, each.operands, strict=True) if pair[0] in graph.rank]
            each.labels, each.operands = [label for label, _ in pairs], [value for _, value in pairs]
    definitions = function.definitions()
    waiting = [each for each in function.instructions() if not is_pure(each)]
    live = set(waiting)
    while waiting:
        for name in waiting.pop().uses():
            if (source := definitions.get(name)) and source not in live:
                live.add(source)
                waiting.append(source)
    for block in function.blocks.values():
        block[:] = [each for each in block if each in live]
    return graph
