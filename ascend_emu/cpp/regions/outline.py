"""Takes each region out of its function, and leaves a call in its place."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ascend_emu.cpp.markers import NESTING, marker_of
from ascend_emu.cpp.regions.turns import count_turns
from ascend_emu.cpp.translate.liveness import is_debug_record, prune
from ascend_emu.ir import Constant, Function, Instruction, Local, Parameter, Value
from ascend_emu.ir.types import PTR, VOID


def python(form: str, *operands: Value, name: str = "", at: int | None = None) -> Instruction:
    return Instruction("python", name, PTR, list(operands), detail=form, location=at)


def outline_all(function: Function) -> None:
    """For a `__simd_vf__` function. What is left has no line, so the call's site is its caller's."""
    entry = next(iter(function.blocks.values()))
    own = [each for each in entry if each.opcode == "alloca" or each.name.startswith("ub.")]
    entry[:] = [each for each in entry if each not in own]
    body = Function(function.name, [], function.result, function.blocks, function.subprogram)
    call = _call_of(body, [*(Local(*each[:2]) for each in function.parameters), *(each.result for each in own)], None)
    result = [python("{}[0]", call.result, name="region.result")] * (function.result is not VOID)
    function.blocks = {"entry": [*own, call, *result, Instruction("ret", operands=[each.result for each in result])]}
    function.subprogram = None


def outline_scopes(function: Function) -> None:
    """For each `__VEC_SCOPE__`. It becomes an instruction "region", whose detail is a function."""
    if not any(marker_of(each.callee) == "enter" for each in function.instructions()):
        return
    _split(function, lambda each: marker_of(each.callee) in ("enter", "leave"))
    for label in prune(function).order:
        if label in function.blocks and marker_of(function.blocks[label][0].callee) == "enter":
            _outline(function, label)


def _split(function: Function, is_cut: Callable[[Instruction], bool]) -> None:
    """Starts a block at each such instruction."""
    blocks, last = dict[str, list[Instruction]](), {}
    for label, instructions in function.blocks.items():
        piece = blocks[label] = []
        last[label] = label
        for k, each in enumerate(instructions):
            if is_cut(each):
                last[label] = f"{label}.{k}"
                piece.append(Instruction("br", labels=[last[label]]))
                piece = blocks[last[label]] = []
            piece.append(each)
    function.blocks = blocks
    for each in function.instructions():
        if each.opcode == "phi":
            each.labels = [last[label] for label in each.labels]


def _extent(function: Function, start: str) -> tuple[list[str], list[str]]:
    """The blocks of the scope that starts here, and those at which it has been left."""
    inside, exits, waiting = dict[str, None](), dict[str, None](), [(start, 0)]
    while waiting:
        label, depth = waiting.pop()
        block = function.blocks[label]
        depth += NESTING.get(marker_of(block[0].callee), 0)
        if not depth:
            exits[label] = None
        elif label not in inside:
            inside[label] = None
            waiting += [(each, depth) for each in block[-1].labels]
    return list(inside), list(exits)


def _outline(function: Function, start: str) -> None:
    labels, exits = _extent(function, start)
    if len(exits) > 1:
        function.blocks[start].insert(0, Instruction("a vector scope with several ends"))
        return
    blocks = {label: function.blocks.pop(label) for label in labels}
    body = Function(function.name, [], VOID, blocks, at := blocks[start][0].location)
    made = body.definitions()
    for each in function.instructions():
        if is_debug_record(each) and made.keys() & each.uses():
            each.operands = [Constant(None, VOID)]
    results = list(dict.fromkeys(each for each in _locals(function) if each.name in made))
    blocks |= {label: [Instruction("ret", operands=[*results])] for label in exits}
    call = _call_of(body, [*dict.fromkeys(each for each in _locals(body) if each.name not in made)], at, start)
    taken = [
        replace(python(f"{{}}[{k}]", call.result, name=each.name), type=each.type) for k, each in enumerate(results)
    ]
    function.blocks[start] = [call, *taken, Instruction("br", labels=exits) if exits else Instruction("unreachable")]


def _locals(function: Function) -> Iterator[Local]:
    return (value for each in function.instructions() for value in each.operands if type(value) is Local)


def _call_of(body: Function, inputs: list[Local], at: int | None, label: str = "") -> Instruction:
    count_turns(body)
    body.parameters = [Parameter(*each) for each in inputs]
    return Instruction("region", f"region.{label}", PTR, [*inputs], detail=body, location=at)
