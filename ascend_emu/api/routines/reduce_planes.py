"""Reductions of a matrix over UB, in the vendor's order and with its layout of scratch."""

from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Add, Adds, And, Max, Min, Mul, Or
from ascend_emu.api.gather import Brcb
from ascend_emu.api.masks import MASK_PLACEHOLDER, MAX_REPEAT_TIMES
from ascend_emu.api.reductions import BlockReduceMax, BlockReduceMin, BlockReduceSum, PairReduceSum
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.barriers import settle, together
from ascend_emu.api.routines.rows import Plane, Primitive, counting, pieces, run
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.api.transfers import DataCopy
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.dtypes import F16, S16, U8, DType
from ascend_emu.isa.enums import RoundMode
from ascend_emu.sizes.questions import LANES, floor_power, up

_OF_BLOCKS = {Add: BlockReduceSum, Max: BlockReduceMax, Min: BlockReduceMin}
_GROUP = 248  # rows that are summed at once


def reduce_blocks(combine: Primitive, rows: int, width: int, dst: LocalTensor, src: LocalTensor) -> None:
    """For rows of one block each."""
    block = BLOCK // src.dtype.itemsize

    def some(first: int, times: int, count: int) -> None:
        bits = sum((1 << width) - 1 << k * block for k in range(count))
        _OF_BLOCKS[combine](dst[first], src[first * block], times, [bits % 2**64, bits >> 64], 1, 1, 8)

    with together():
        for group, times in pieces(rows // 8, MAX_REPEAT_TIMES):
            some(8 * group, times, 8)
        if rows % 8:
            some(rows // 8 * 8, 1, rows % 8)


def dense(primitive: Primitive, dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """A reduction of blocks or pairs, over a count of elements."""
    with counting(count):
        run(primitive, dst, src, 1, MASK_PLACEHOLDER, 1, 1, 8, isSetMask=False)


def _halve(combine: Primitive, work: LocalTensor, count: int, least: int, unit: int = 1) -> None:
    while count > least:
        count //= 2
        run(combine, work, work, work[count * unit], count * unit)


def row_scratch(combine: Primitive, rows: int, width: int, dtype: DType, reuse: bool) -> int:
    """In bytes."""
    main, nbytes = floor_power(width - 1), width * dtype.itemsize
    if dtype == U8:
        return 2 * up(width, BLOCK) + rows * BLOCK
    if combine is Mul:
        return REPEAT + (0 if reuse else (rows - 1) * BLOCK + max(4 * main, BLOCK))
    if reuse or nbytes <= (REPEAT if combine is Add else BLOCK):
        return 0
    if combine is Add:
        return 4 * max(first * LANES + count * main for first, count in pieces(rows, _GROUP))
    return rows * (BLOCK if nbytes < REPEAT else REPEAT)


def _sums(dst: LocalTensor, src: Plane, work: LocalTensor | None, rows: int, width: int) -> None:
    """The tail is added to the start of its row, and then neighbours are added up."""
    main = floor_power(width - 1)
    for first, count in pieces(rows, _GROUP):
        part, to = src.offset(first), (src.tensor if work is None else work)[first * LANES]
        packing = (count, main // 8, (src.pitch - main) // 8, 0)
        if work is not None:
            run(DataCopy, to, part.tensor, packing)
        head = Plane(to, src.pitch if work is None else main)
        matrix.sweep(Add, count, width - main, head, head, part.offset(0, main))
        if work is None:
            run(DataCopy, to, to, packing)
        for level in range(main.bit_length() - 1, 6, -1):
            dense(PairReduceSum, to, to, count << level)
        dense(BlockReduceSum, to, to, count * LANES)
        dense(BlockReduceSum, dst[first], to, count * 8)


def _extremes(
    combine: Primitive, dst: LocalTensor, src: Plane, work: LocalTensor | None, rows: int, width: int
) -> None:
    """Each row's blocks, or its repeats, are combined one after another."""
    size = src.dtype.itemsize
    piece = (BLOCK if width * size < REPEAT else REPEAT) // size
    head = src if work is None else Plane(work, piece)
    if work is not None:
        matrix.sweep(Adds, rows, piece, head, src, 0)
    for column, count in pieces(width - piece, piece):
        matrix.sweep(combine, rows, count, head, head, src.offset(0, piece + column))
    if head.blocks == 1:
        reduce_blocks(combine, rows, piece, dst, head.tensor)
    else:
        matrix.reduce_repeats(combine, rows, piece, dst, head)


def _products(dst: LocalTensor, src: Plane, space: LocalTensor, reuse: bool, rows: int, width: int) -> None:
    """No instruction multiplies across lanes, so a row's last block is spread over eight."""
    main, results = floor_power(width), Plane(src.tensor if reuse else space[LANES], 8)
    for row in range(rows):
        given, length = src.at(row), main
        work = given if reuse else results.at(row)
        if not reuse and main == width > 8:
            run(Mul, work, given, given[length := main // 2], length)
        elif not reuse:
            run(Adds, work, given, 0, main if width > 8 else width)
        if width > max(main, 8):
            run(Mul, work, work, given[main], width - main)
        _halve(Mul, work, length, 8)
        run(Brcb, space, work, 1)
        if main < width < 8:
            run(Mul, space, space, space[8 * main], 8 * (width - main))
        _halve(Mul, space, min(main, 8), 1, 8)
        run(Adds, results.at(row), space, 0, 8)
    matrix.reduce_repeats(Add, rows, 1, dst, results)


def _truths(combine: Primitive, dst: LocalTensor, src: Plane, space: LocalTensor, rows: int, width: int) -> None:
    """Bytes go by way of float16. Of a row of 17 to 31, the vendor's looks only at the first 16."""
    work, main = space.ReinterpretCast(F16), floor_power(width) if width >= BLOCK else 0
    blocks = Plane(work[src.pitch], 16)
    for row in range(rows):
        run(Cast, work, src.at(row), RoundMode.CAST_NONE, src.pitch)
        if 0 < main < width:
            run(combine, work, work, work[main], width - main)
        _halve(combine, work, main, 16)
        run(Adds, blocks.at(row), work, 0, 16)
    reduce_blocks(combine, rows, min(width, 16), work, blocks.tensor)
    run(Cast, dst, work, RoundMode.CAST_NONE, rows)
    settle()


def reduce_each_row(
    combine: Primitive, dst: LocalTensor, src: Plane, space: LocalTensor, reuse: bool, rows: int, width: int
) -> None:
    work = space.ReinterpretCast(src.dtype)
    if src.dtype == U8:
        _truths(combine, dst, src, space, rows, width)
    elif combine is Mul:
        _products(dst, src, work, reuse, rows, width)
    elif src.blocks == 1:
        reduce_blocks(combine, rows, width, dst, src.tensor)
        settle()
    elif combine is not Add:
        _extremes(combine, dst, src, None if reuse else work, rows, width)
    elif width <= LANES:
        matrix.reduce_repeats(Add, rows, width, dst, src)
        settle()
    else:
        _sums(dst, src, None if reuse else work, rows, width)
        settle()


def reduce_each_column(
    combine: Primitive, dst: LocalTensor, src: Plane, space: LocalTensor, reuse: bool, rows: int, width: int
) -> None:
    """Rows beyond a power of two are folded onto the first, and then halves onto each other."""
    if src.dtype == U8:  # two at a time, as bits
        combine, width = Or if combine is Max else And, -(-width // 2)
        dst, src = dst.ReinterpretCast(S16), Plane(src.tensor.ReinterpretCast(S16), src.pitch // 2)
    work = src.tensor if reuse or rows == 1 else space.ReinterpretCast(src.dtype)
    main, first = floor_power(rows - 1), src.tensor
    if work is not src.tensor and rows < 2 * main:
        run(Adds, first := work, src.tensor, 0, main * src.pitch)
    if rows > 1:
        run(combine, work, first, src.at(main), (rows - main) * src.pitch)
    _halve(combine, work, main, 1, src.pitch)
    run(Adds, dst, work, 0, width)
    settle()
