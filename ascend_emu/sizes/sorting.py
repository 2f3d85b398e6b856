"""The scratch of Sort, Concat and TopK, and TopK's tiling."""

import math
from typing import Any

from ascend_emu.chips import Chip
from ascend_emu.dtypes import S32, U32, DType
from ascend_emu.isa.mode import REGISTER_ARCH
from ascend_emu.sizes.questions import BLOCK, MaxMin, Shape, exactly, fields, question, require, up
from ascend_emu.sizes.structs import TopkTiling

_PROPOSAL_ARCH = 2002  # sorts records of 8 elements; the others, of 8 bytes
_BUCKETS = 512  # bytes: a count of 16 bits for each value of a byte


@question(platform=True)
def GetConcatTmpSize(elemCount: int, dataTypeSize: int, *, chip: Chip) -> int:
    return 0 if chip.arch in (2201, REGISTER_ARCH) else 8 * elemCount * dataTypeSize


@question(platform=True)
def GetSortTmpSize(elemCount: int, dataTypeSize: int, *, chip: Chip) -> int:
    return 8 * elemCount * (1 if chip.arch in (2201, REGISTER_ARCH) else dataTypeSize)


def radix_bytes(count: int, size: int, index_size: int, has_src_index: bool, has_dst_index: bool, reuse: bool) -> int:
    if size == 1:
        more = -2 if has_dst_index and not has_src_index else 0
    else:
        more = (0 if reuse else size + index_size * has_src_index) + 4 * (has_dst_index and not has_src_index)
    return _BUCKETS + up(count, 32) * (7 + more)


@question(config="SortConfig")
def GetSortMaxMinTmpSize(
    srcShape: Shape, valueType: DType, indexType: DType, isReuseSource: bool, config: Any, *, chip: Chip
) -> MaxMin:
    merges, _, has_src, has_dst = fields(config, type=0, isDescend=False, hasSrcIndex=False, hasDstIndex=False)
    require(chip.arch == REGISTER_ARCH, f"only arch {REGISTER_ARCH} has this Sort")
    require(has_dst or not has_src, "indices that are given must be sorted too")
    require(has_src or not has_dst or indexType == U32, "indices that the sort makes are uint32")
    count, sizes = math.prod(srcShape), (valueType.itemsize, indexType.itemsize)
    return exactly(8 * count if merges else radix_bytes(count, *sizes, bool(has_src), bool(has_dst), isReuseSource))


def merging_bytes(arch: int, inner: int, outter: int, size: int, has_index: bool, is_small: bool, largest: bool) -> int:
    if arch == _PROPOSAL_ARCH:
        return 16 * inner * outter * size if is_small else inner * (16 * size + 4)
    indices = 0 if has_index else 4
    if not is_small:
        return inner * (16 + indices)
    if arch == REGISTER_ARCH:
        return inner * outter * (8 + indices)
    return inner * outter * (8 + indices + (0 if largest else 4)) + 2 * BLOCK


@question(platform=True, fallible=True, inner="int32_t", outter="int32_t", mode="TopKMode")
def GetTopKMaxMinTmpSize(
    inner: int,
    outter: int,
    isReuseSource: bool,
    isInitIndex: bool,
    mode: int,
    isLargest: bool,
    dataTypeSize: int,
    *,
    chip: Chip,
) -> MaxMin:
    return exactly(merging_bytes(chip.arch, inner, outter, dataTypeSize, isInitIndex, bool(mode), isLargest))


@question(
    "GetTopKMaxMinTmpSize",
    fallible=True,
    inner="int32_t",
    outter="int32_t",
    k="int32_t",
    mode="TopKMode",
    config="TopKConfig",
)
def radix_select(
    inner: int,
    outter: int,
    k: int,
    isReuseSource: bool,
    isInitIndex: bool,
    mode: int,
    isLargest: bool,
    dataType: DType,
    config: Any,
    *,
    chip: Chip,
) -> MaxMin:
    require(chip.arch == REGISTER_ARCH, f"only arch {REGISTER_ARCH} selects by radix")
    require(not inner % 32 and 1 <= k <= inner, "inner is a multiple of 32, and k is from 1 to inner")
    size = dataType.itemsize
    work = size * (max(inner, 256) if size == 8 else inner) + max(4 * inner, _BUCKETS)
    keys = 0 if isReuseSource or (dataType.kind == "u" and isLargest) else size * inner
    indices = 0 if isInitIndex else 4 * inner * (outter if mode else 1)
    is_sorted = fields(config, algo=1, order=0, sorted=True)[2]
    return exactly(work + keys + indices + (radix_bytes(k, size, S32.itemsize, True, True, False) if is_sorted else 0))


def _pattern(count: int, step: int, bits: int, words: int, first: int = 0) -> list[int]:
    """Every `step`th bit, `count` times over, as words of so many bits."""
    whole = sum(1 << first + step * k for k in range(min(count, bits * words // step)))
    return [whole >> bits * word & (1 << bits) - 1 for word in range(words)]


def _of_proposals(tiling: Any, inner: int, outter: int, k: int, size: int, is_small: bool) -> None:
    count = inner * outter if is_small else inner
    tiling.innerDataSize, tiling.sortRepeat, tiling.copyUbToUbBlockCount = 8 * count, count // 16, count * size // 4
    if not is_small:
        tiling.tmpLocalSize, tiling.srcIndexOffset = 16 * inner + 4 * inner // size, 16 * inner
        tiling.mrgSortSrc1offset, tiling.mrgSortSrc2offset, tiling.mrgSortSrc3offset = 8, 16, 24
        tiling.mrgSortRepeat = inner // 4
        return
    tiling.tmpLocalSize, tiling.topkNSmallSrcIndexOffset, tiling.allDataSize = 16 * count, 9 * count, count
    tiling.mrgSortTwoQueueSrc1Offset, tiling.mrgSortSrc1offset = 128, 8 * inner
    tiling.srcIndexOffset, (tiling.vreduceIdxMask0,) = (9 if size == 4 else 10) * count, _pattern(k, 1, 32, 1)
    tiling.vreduceValMask0, tiling.vreduceValMask1 = _pattern(k, 1, 8 * size, 2)


def _of_long_rows(tiling: Any, arch: int, inner: int, k: int, size: int, has_index: bool) -> None:
    record = 8 // size
    tiling.sortRepeat, tiling.innerDataSize = inner // 32, inner * record
    tiling.maskVreducev2FourBytes, tiling.maskVreducev2TwoBytes = 2 * k, 4 * k
    tiling.tmpLocalSize = inner * (16 if has_index else 20) // size
    tiling.srcIndexOffset = 0 if has_index else 2 * inner * record
    if arch != REGISTER_ARCH:
        tiling.copyUbToUbBlockCount = tiling.mrgSortRepeat = inner // 4
        tiling.mrgSortSrc1offset = tiling.mrgSortTwoQueueSrc1Offset = record
        tiling.mrgSortSrc2offset, tiling.mrgSortSrc3offset = 2 * record, 3 * record
        tiling.mrgFourQueueTailPara1, tiling.mrgFourQueueTailPara2 = 2 * inner, 4 // size


def _of_short_rows(tiling: Any, arch: int, count: int, k: int, size: int, has_index: bool, largest: bool) -> None:
    tiling.innerDataSize = end = 8 * count // size
    if arch != REGISTER_ARCH:
        tiling.topkMrgSrc1MaskSizeOffset = end + (0 if largest else count)
        end = tiling.topkMrgSrc1MaskSizeOffset + 2 * BLOCK // size
        tiling.topkNSmallSrcIndexOffset = 0 if has_index else end
        tiling.vreduceIdxMask0, tiling.vreduceIdxMask1 = _pattern(k, 2, 32, 2, 1)
        if size == 4:
            tiling.vreduceValMask0, tiling.vreduceValMask1 = _pattern(k, 2, 32, 2)
        else:
            vars(tiling).update({f"vreducehalfValMask{n}": word for n, word in enumerate(_pattern(k, 4, 16, 8))})
    tiling.tmpLocalSize = end + (0 if has_index else 4 * count // size)


@question(platform=True, fallible=True, inner="int32_t", outter="int32_t", k="int32_t", mode="TopKMode")
def TopKTilingFunc(
    inner: int, outter: int, k: int, dataTypeSize: int, isInitIndex: bool, mode: int, isLargest: bool, *, chip: Chip
) -> TopkTiling:
    require(1 <= k <= inner, f"k is {k}, and must be from 1 to {inner}")
    arch, size = chip.arch, dataTypeSize
    tiling = TopkTiling(maskOffset=outter * (k if mode else up(k, 16 if size == 2 else 8)))
    if not mode or arch not in (_PROPOSAL_ARCH, REGISTER_ARCH):
        tiling.kAlignFourBytes, tiling.kAlignTwoBytes = up(k, 8), 0 if mode else up(k, 16)
    if arch == _PROPOSAL_ARCH:
        _of_proposals(tiling, inner, outter, k, size, bool(mode))
        return tiling
    tiling.allDataSize = inner * outter
    if mode:
        _of_short_rows(tiling, arch, inner * outter, k, size, isInitIndex, isLargest)
    else:
        _of_long_rows(tiling, arch, inner, k, size, isInitIndex)
    return tiling
