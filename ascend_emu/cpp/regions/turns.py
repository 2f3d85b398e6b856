"""Address registers count the turns of the loops round them. The device never reads the indices that they are given."""

from ascend_emu.cpp.markers import marker_of
from ascend_emu.ir import Constant, Function, Instruction, Value
from ascend_emu.ir.graph import Graph, Loop
from ascend_emu.ir.types import I16


def count_turns(function: Function) -> None:
    """Replaces each `marker::turn(depth, index)`. Where there is no loop so far out, the index stands."""
    calls = [
        (label, each) for label, block in function.blocks.items() for each in block if marker_of(each.callee) == "turn"
    ]
    if not calls:
        return
    graph, counters = Graph(function), dict[Loop, Value]()
    for label, call in calls:
        (_, depth, index), loop = call.operands, graph.innermost.get(label)
        assert type(depth) is Constant
        for _ in range(depth.value):
            loop = loop and loop.parent
        if loop and loop not in counters:
            counters[loop] = _counter(function, graph, loop)
        call.opcode, call.operands = "add", [counters[loop] if loop else index, Constant(0, I16)]


def _counter(function: Function, graph: Graph, loop: Loop) -> Value:
    header, sources = function.blocks[loop.header], graph.predecessors[loop.header]
    turn = Instruction("phi", f"{loop.header}.turn", I16, labels=list(sources))
    following = Instruction("add", f"{turn.name}.next", I16, [turn.result, Constant(1, I16)])
    turn.operands = [following.result if label in loop.blocks else Constant(0, I16) for label in sources]
    phis = sum(each.opcode == "phi" for each in header)
    header[phis:phis] = [turn, following]
    return turn.result
