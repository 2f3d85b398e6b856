"""Sorting by Sort32 and MrgSort, into 8-byte records of a score and its index, and what reads those."""

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api import sorting
from ascend_emu.api.elementwise import Duplicate, Muls
from ascend_emu.api.gather import CreateVecIndex
from ascend_emu.api.params import as_struct, within
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.memory import Part, Scratch, claim, require_apart
from ascend_emu.api.routines.overloads import RECENT, has_registers, in_blocks, require_shape, require_types, routine
from ascend_emu.api.routines.radix import SORT_FORMS
from ascend_emu.api.routines.rows import Plane, pieces, run
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import S32, U32, as_dtype
from ascend_emu.isa.types import FLOAT
from ascend_emu.sizes.sorting import merging_bytes

_RECORD, _RUN = 8, 32  # bytes of a record; records that Sort32 puts in order
_WAYS = 4
_ARCHES = (*RECENT, 3002)  # arch 2002 sorts region proposals, which are not emulated


def GetSortLen(elemCount: int, dtype: Any) -> int:
    """How many elements of `dtype` that many sorted records take."""
    return elemCount * _RECORD // as_dtype(dtype).itemsize


GetSortOffset = GetSortLen


def _passes(count: int) -> int:
    return ((count // _RUN - 1).bit_length() + 1) // 2


def _sort(dst: LocalTensor, spare: LocalTensor, scores: LocalTensor, index: LocalTensor, count: int) -> None:
    """Merges runs four at a time, to and fro, starting on the side that ends in dst."""
    passes, per_record = _passes(count), GetSortLen(1, dst.dtype)
    here, there = (spare, dst) if passes % 2 else (dst, spare)
    run(sorting.Sort32, here, scores, index, count // _RUN)
    for length in (_RUN * _WAYS**level for level in range(passes)):
        whole = count // (_WAYS * length)
        for first, total, times in [(0, _WAYS * length, whole), (whole * _WAYS * length, count % (_WAYS * length), 1)]:
            runs = list(pieces(total * bool(times), length))
            lists, to = [here[(first + at) * per_record] for at, _ in runs], there[first * per_record]
            if runs[1:]:
                run(sorting.MrgSort, to, lists, ([size for _, size in runs], False, (1 << len(runs)) - 1, times))
            elif runs:
                matrix.copy_bits(1, total * per_record, Plane(to, 0), Plane(lists[0], 0))
        here, there = there, here


def _extract(values: LocalTensor, index: LocalTensor, records: LocalTensor, count: int, runs: int = 1) -> None:
    """Of two words a record, the second is the index; the score is the first element."""
    per_record = GetSortLen(1, values.dtype)
    run(sorting.GatherMask, values, records, 1 if per_record == 2 else 3, True, count * per_record, (1, runs, 8, 0))
    run(sorting.GatherMask, index, records.ReinterpretCast(index.dtype), 2, True, count * 2, (1, runs, 8, 0))


@routine(*SORT_FORMS, arches=_ARCHES)
def Sort(
    dst: LocalTensor, concat: LocalTensor, index: LocalTensor, tmp: LocalTensor, repeatTime: int, *, isFullSort: bool
) -> None:
    """Sorts 32 scores a repeat into records, the largest first; with `isFullSort`, all as one. `tmp` is as dst."""
    require_types("Sort", FLOAT, dst, concat)
    if within("Sort: repeatTime", repeatTime, 255) and isFullSort:
        _sort(dst, tmp.ReinterpretCast(dst.dtype), concat, index, _RUN * repeatTime)
    else:
        run(sorting.Sort32, dst, concat, index, repeatTime)


@routine(arches=_ARCHES, recall=False)
def Concat(concat: LocalTensor | None, src: LocalTensor, tmp: LocalTensor, repeatTime: int) -> LocalTensor:
    """Readies scores for Sort. They need no change, so `concat` is pointed at src, as in C++, and is returned."""
    require_types("Concat", FLOAT, src)
    within("Concat: repeatTime", repeatTime, 255)
    if concat is not None:
        concat.ref, concat.dtype, concat.traits = src.ref, src.dtype, src.traits
    return src


@routine(arches=_ARCHES)
def Extract(dstValue: LocalTensor, dstIndex: LocalTensor, sorted: LocalTensor, repeatTime: int) -> None:
    """Splits 32 sorted records a repeat into their scores and their indices."""
    require_types("Extract", FLOAT, dstValue, sorted)
    require_types("Extract", {U32}, dstIndex)
    _extract(dstValue, dstIndex, sorted, _RUN * within("Extract: repeatTime", repeatTime, 255))


@routine(arches=_ARCHES, recall=False)
def MrgSort(
    dst: LocalTensor,
    sortList: object,
    elementCountList: Sequence[int],
    sortedNum: MutableSequence[int] | None,
    validBit: int,
    repeatTime: int,
    *,
    isExhaustedSuspension: bool = False,
) -> tuple[int, ...] | None:
    """If the merge stops when a list runs out, it returns how many records each gave, and puts that in `sortedNum`."""
    run(sorting.MrgSort, dst, sortList, (elementCountList, isExhaustedSuspension, validBit, repeatTime))
    if not isExhaustedSuspension:
        return None
    counts = sorting.GetMrgSortResult()
    if sortedNum is not None:
        sortedNum[:] = counts
    return counts


class TopKMode(IntEnum):
    TOPK_NORMAL = 0
    TOPK_NSMALL = 1


@dataclass
class TopKInfo:
    """`outter` rows of `n` elements, padded to `inner`, a multiple of 32. The padding takes part."""

    outter: int = 1
    inner: int = 0
    n: int = 0


def _of_long_row(values: LocalTensor, index: LocalTensor, src: LocalTensor, *how: Any) -> None:
    order, space, inner, k, isLargest = how
    records, spare = (space[each * _RECORD * inner].ReinterpretCast(src.dtype) for each in (0, 1))
    if not isLargest:
        run(Muls, scores := records if _passes(inner) % 2 else spare, src, -1, inner)
    _sort(records, spare, src if isLargest else scores, order, inner)
    _extract(values, index, records, k)
    if not isLargest:
        run(Muls, values, values, -1, k)


def _of_short_rows(values: LocalTensor, index: LocalTensor, src: LocalTensor, rows: int, *how: Any) -> None:
    """On arch 3510 the source itself is negated, and negated back."""
    order, space, _, k, isLargest = how
    records, scores = space.ReinterpretCast(src.dtype), src
    if not isLargest:
        scores = src if has_registers() else space[_RECORD * _RUN * rows].ReinterpretCast(src.dtype)
        run(Muls, scores, src, -1, _RUN * rows)
    for first, count in pieces(rows, 255):
        run(
            sorting.Sort32,
            records[GetSortLen(_RUN * first, src.dtype)],
            scores[_RUN * first],
            order[_RUN * first],
            count,
        )
    _extract(values, index, records, k, rows)
    if not isLargest:
        run(Muls, values, values, -1, k * rows)
        if scores is src:
            run(Muls, src, src, -1, _RUN * rows)


@routine(arches=RECENT, recall=False)
def TopK(
    dstValueLocal: LocalTensor,
    dstIndexLocal: LocalTensor,
    srcLocal: LocalTensor,
    srcIndexLocal: LocalTensor | None,
    finishLocal: LocalTensor | None,
    sharedTmpBuffer: Scratch,
    k: int,
    tilling: object,
    topKInfo: TopKInfo,
    isLargest: bool = True,
    *,
    isInitIndex: bool = False,
    isHasfinish: bool = False,
    isReuseSrc: bool = False,
    topkMode: TopKMode = TopKMode.TOPK_NORMAL,
) -> None:
    """The k largest or smallest of each row, and their indices. Result rows are padded to 32 bytes; in TOPK_NSMALL
    they are dense. Otherwise a row that `finishLocal` marks gets the index n throughout."""
    dtype, info = require_types("TopK", FLOAT, dstValueLocal, srcLocal), as_struct(TopKInfo, topKInfo)
    require_types("TopK", {S32}, dstIndexLocal)
    if info.outter <= 0 or info.inner % _RUN or not 0 < k <= info.n <= info.inner <= 4096:
        raise Misuse("parameter", f"TopK cannot take {k} of {info}", "inner is a multiple of 32, up to 4096")
    require_shape("TopK", info.outter, info.n, info.inner, dtype)
    rows, inner, is_small = info.outter, info.inner, topkMode == TopKMode.TOPK_NSMALL
    if is_small and inner != _RUN:
        raise Misuse("parameter", f"TopK in TOPK_NSMALL takes rows of {_RUN}, not of {inner}")
    require_apart("TopK", Part("dstValue", dstValueLocal, k), Part("src", srcLocal, rows * inner), in_place=True)
    options = dtype.itemsize, isInitIndex, is_small, isLargest
    space = claim("TopK", sharedTmpBuffer, need := merging_bytes(current().ops.mode.arch, inner, rows, *options))
    if isInitIndex and srcIndexLocal is not None:
        order = srcIndexLocal
    elif isInitIndex:
        raise Misuse("parameter", "TopK is to take the indices that are given, but has no srcIndexLocal")
    else:
        order = space[need - 4 * inner * (rows if is_small else 1)].ReinterpretCast(S32)
        run(CreateVecIndex, order, 0, inner)
        if is_small and rows > 1:
            matrix.copy_bits(rows - 1, inner, Plane(order[inner], inner), Plane(order, 0))
    how = order.ReinterpretCast(U32), space, inner, k, isLargest
    if is_small:
        _of_short_rows(dstValueLocal, dstIndexLocal, srcLocal, rows, *how)
        return
    for row in range(rows):
        index = dstIndexLocal[row * in_blocks(k, S32)]
        _of_long_row(dstValueLocal[row * in_blocks(k, dtype)], index, srcLocal[row * inner], *how)
        if isHasfinish and finishLocal is not None and finishLocal.GetValue(row):
            run(Duplicate, index, info.n, k)
