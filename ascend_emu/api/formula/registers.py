"""Runs a formula as one loop over registers. Values narrower than the widest lie unpacked, one to a wide lane."""

from collections.abc import Sequence
from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.formula.cursor import cursor, running
from ascend_emu.api.formula.program import Program, Slot, Step, lifetimes
from ascend_emu.api.reg import LoadDist, StoreDist
from ascend_emu.api.reg.function import vector_function
from ascend_emu.core.machine.state import REPEAT
from ascend_emu.dtypes import BF16, BOOL
from ascend_emu.isa.enums import DivAlgo

# By the bytes of an element in UB and of a lane.
_UNPACKING = {
    (1, 2): (LoadDist.DIST_UNPACK_B8, StoreDist.DIST_PACK_B16),
    (2, 4): (LoadDist.DIST_UNPACK_B16, StoreDist.DIST_PACK_B32),
    (4, 8): (LoadDist.DIST_UNPACK_B32, StoreDist.DIST_PACK_B64),
    (1, 4): (LoadDist.DIST_UNPACK4_B8, StoreDist.DIST_PACK4_B32),
}
_AS_STORED = (LoadDist.DIST_NORM, StoreDist.DIST_NORM)
_RENAMED = {"ShiftLeft": "ShiftLefts", "ShiftRight": "ShiftRights", "ExactDiv": "Div"}
_RENAMED |= {"ShiftLeftBy": "ShiftLeft", "ShiftRightBy": "ShiftRight"}
_EXACT_DIV = reg.DivSpecificMode(precisionMode=True, algo=DivAlgo.PRECISION_0ULP_FTZ_FALSE)


@vector_function
def run(program: Program, count: int, *operands: Any) -> None:
    """`operands` are a pointer for each result, then a pointer or a number for each source."""
    with running(program, 0):
        _loop(program, count, operands[: len(program.results)], operands[len(program.results) :])


def _loop(program: Program, count: int, results: Sequence[Any], sources: Sequence[Any]) -> None:
    wide, last_uses = program.widest(), lifetimes(program).last
    lanes, left = REPEAT // wide.itemsize, reg.Counter(count)
    cursor().held = constants = {}
    for step in program.steps:
        if step.name == "Duplicate":
            cursor().move_to(step)
            constants[step.result.number] = register = reg.RegTensor(step.result.dtype)
            reg.Duplicate(register, *step.arguments(sources))
    cursor().move_to(None)
    for i in reg.range((count + lanes - 1) // lanes):
        mask, held = reg.UpdateMask(left, wide), dict(constants)
        cursor().held, cursor().loop = held, {"i": i, "mask": mask, "count": count}
        for slot in program.inputs:
            held[slot.number] = reg.RegTensor(slot.dtype)
            unpack, _ = _UNPACKING.get((slot.dtype.itemsize, wide.itemsize), _AS_STORED)
            reg.LoadAlign(held[slot.number], sources[slot.number] + lanes * i, dist=unpack)
        for index, step in enumerate(program.steps):
            if step.name != "Duplicate":
                spent = {slot.number for slot in step.sources if last_uses[slot.number] == index} - constants.keys()
                _compute(step, held, step.arguments(sources), mask, spent)
                for number in spent:
                    del held[number]
        cursor().move_to(None)
        for slot, pointer in zip(program.results, results, strict=True):
            _, pack = _UNPACKING.get((slot.dtype.itemsize, wide.itemsize), _AS_STORED)
            reg.StoreAlign(pointer + lanes * i, _view(held, slot), mask, dist=pack)
        cursor().held, cursor().loop = constants, {}


def _view(held: dict[int, Any], slot: Slot) -> Any:
    register = held[slot.number]
    return register if slot.dtype in (register.dtype, BOOL) else register.ReinterpretCast(slot.dtype)


def _compute(step: Step, held: dict[int, Any], options: Sequence[Any], mask: reg.MaskReg, spent: set[int]) -> None:
    cursor().move_to(step)
    primitive, inputs = getattr(reg, _RENAMED.get(step.name, step.name)), [_view(held, slot) for slot in step.sources]
    if step.name == "MulAddDst" and step.sources[0].number in spent:
        held[step.result.number] = inputs[0]
        primitive(*inputs, mask)
        return
    dst: Any = reg.MaskReg() if step.result.dtype == BOOL else reg.RegTensor(step.result.dtype)
    held[step.result.number] = dst
    match step.name:
        case "MulAddDst":
            reg.Move(dst, inputs[0])
            primitive(dst, *inputs[1:], mask)
        case "Compare" | "Compares":
            primitive(dst, *inputs, *options[:-1], mask, mode=options[-1])
        case "Select":
            primitive(dst, *inputs[1:], inputs[0])
        case "Cast":
            saturation = reg.SatMode.SAT if options[1:] else reg.SatMode.NO_SAT
            trait = reg.CastTrait(reg.RegLayout.ZERO, saturation, reg.MaskMergeMode.ZEROING, options[0])
            primitive(dst, *inputs, mask, trait)
        case "Muls" if step.result.dtype == BF16:  # which has only the form with two registers
            reg.Duplicate(dst, *options)
            reg.Mul(dst, *inputs, dst, mask)
        case "Truncate":
            primitive(dst, *inputs, mask, roundMode=options[0])
        case "ExactDiv":
            primitive(dst, *inputs, mask, mode=_EXACT_DIV)
        case _:
            primitive(dst, *inputs, *options, mask)
