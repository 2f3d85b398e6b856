"""Records of a score and its index: merging them, and taking them apart.

A record has 8 bytes. On arch 2002 it is a region proposal of 8 elements, and 16 are sorted at a time, not 32.
"""

from typing import Any

from ascend_emu.api import proposals, sorting
from ascend_emu.api.masks import MAX_REPEAT_TIMES
from ascend_emu.api.routines.memory import is_same
from ascend_emu.api.routines.overloads import arch, has_registers
from ascend_emu.api.routines.rows import Primitive, pieces, run
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.api.transfers import DataCopy
from ascend_emu.core.stream.scalar_unit import ScalarUnit, current
from ascend_emu.core.ub.proposals import FIELDS
from ascend_emu.core.ub.proposals import RUN as PROPOSAL_RUN
from ascend_emu.core.ub.sorting import RECORD
from ascend_emu.dtypes import as_dtype

RUN = 32  # records that Sort32 puts in order
_WAYS = 4


def has_proposals() -> bool:
    return isinstance(current(), ScalarUnit) and arch() == 2002


def GetSortLen(elemCount: int, dtype: Any) -> int:
    """How many elements of `dtype` that many sorted records take."""
    return elemCount * (FIELDS if has_proposals() else RECORD // as_dtype(dtype).itemsize)


GetSortOffset = GetSortLen


def run_length() -> int:
    return PROPOSAL_RUN if has_proposals() else RUN


def merger() -> Primitive:
    return proposals.MrgSort4 if has_proposals() else sorting.MrgSort


def passes(count: int) -> int:
    return ((count // run_length() - 1).bit_length() + 1) // 2


def merge(here: LocalTensor, there: LocalTensor, count: int) -> tuple[LocalTensor, LocalTensor]:
    """Merges sorted runs four at a time, to and fro. Returns the side on which they end, and the other."""
    per_record = GetSortLen(1, here.dtype)
    for length in (run_length() * _WAYS**level for level in range(passes(count))):
        whole = count // (_WAYS * length)
        for first, total, times in [(0, _WAYS * length, whole), (whole * _WAYS * length, count % (_WAYS * length), 1)]:
            runs = list(pieces(total * bool(times), length))
            lists, to = [here[(first + at) * per_record] for at, _ in runs], there[first * per_record]
            if runs[1:]:
                run(merger(), to, lists, ([size for _, size in runs], False, (1 << len(runs)) - 1, times))
            elif runs:
                run(DataCopy, to, lists[0], total * per_record)
        here, there = there, here
    return here, there


def in_repeats(primitive: Primitive, dst: LocalTensor, src: LocalTensor, count: int, *field: int) -> None:
    """One of the instructions on proposals, for any multiple of 16."""
    to = 1 if primitive is proposals.ProposalExtract else FIELDS
    source = 1 if primitive is proposals.ProposalConcat else FIELDS
    for first, some in pieces(count, PROPOSAL_RUN * MAX_REPEAT_TIMES):
        run(primitive, dst[first * to], src[first * source], some // PROPOSAL_RUN, *field)


def extract(values: LocalTensor, index: LocalTensor | None, records: LocalTensor, count: int, runs: int = 1) -> None:
    """The first `count` of each run of 8-byte records. A score is the first element, and an index the second word."""
    per_record = GetSortLen(1, values.dtype)
    steps = [(values, 1 if per_record == 2 else 3, per_record)] + ([] if index is None else [(index, 2, 2)])
    if has_registers() and is_same(values, records):  # there the vendor's takes both from each record at once
        steps.reverse()
    for dst, pattern, width in steps:
        run(sorting.GatherMask, dst, records.ReinterpretCast(dst.dtype), pattern, True, count * width, (1, runs, 8, 0))
