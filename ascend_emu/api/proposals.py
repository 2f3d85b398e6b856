"""Region proposals, in which 2002 sorts: eight elements each, x1, y1, x2, y2, the score, a label and two spare."""

from typing import Any

from ascend_emu.api import forms
from ascend_emu.api.sorting import merge_lists
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.state import IN_UB
from ascend_emu.core.stream.ops import Op, Operand, require
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.core.ub import proposals
from ascend_emu.dtypes import DType
from ascend_emu.isa import rearranging as table
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.mode import Mode


def _proposal_op(mode: Mode, instruction: Instruction, dst: DType, src: DType) -> Op:
    forms.same_types(instruction.name, dst, src)
    require(mode, instruction, dst)
    if instruction is table.RP_SORT16:
        size = proposals.FIELDS * dst.itemsize
        rules = {"dst": Operand(IN_UB, size), "src": Operand(IN_UB, size)}
        return Op(instruction, proposals.sort16, dst, labels={"modeNumber": None}, rules=rules)
    return Op(
        instruction, proposals.move_field, dst, options={proposals.EXTRACTS: instruction is table.PROPOSAL_EXTRACT}
    )


def _issue(instruction: Instruction, dst: LocalTensor, src: LocalTensor, repeatTime: int, modeNumber: int) -> None:
    core = current()
    core.issue(core.ops[_proposal_op, instruction, dst.dtype, src.dtype], dst.ref, src.ref, repeatTime, modeNumber)


def ProposalConcat(dst: LocalTensor, src: LocalTensor, repeatTime: int, modeNumber: int) -> None:
    """Puts 16 elements a repeat into field `modeNumber` of as many proposals. Field 4 is the score."""
    _issue(table.PROPOSAL_CONCAT, dst, src, repeatTime, modeNumber)


def ProposalExtract(dst: LocalTensor, src: LocalTensor, repeatTime: int, modeNumber: int) -> None:
    """Takes field `modeNumber` of 16 proposals a repeat."""
    _issue(table.PROPOSAL_EXTRACT, dst, src, repeatTime, modeNumber)


def RpSort16(dst: LocalTensor, src: LocalTensor, repeatTime: int) -> None:
    """Sorts each 16 proposals by their scores, the largest first."""
    _issue(table.RP_SORT16, dst, src, repeatTime, 0)


def MrgSort4(dst: LocalTensor, src: Any, params: Any) -> None:
    """Merges the descending lists of proposals of a MrgSortSrcList, as a MrgSort4Info describes them."""
    merge_lists(table.MRG_SORT4, dst, src, params)
