"""The orders in which the vendor's routines reduce each row of float32. Sums round differently in each.

Every order folds the rows to at most one repeat, and returns them with their width. `work` has a repeat for each row,
or is the source, which is then overwritten.
"""

from collections.abc import Callable

from ascend_emu.api.elementwise import Add
from ascend_emu.api.masks import MAX_REPEAT_TIMES
from ascend_emu.api.reductions import BlockReduceMax, BlockReduceSum, WholeReduceSum
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.rows import Plane, Primitive, pieces, run
from ascend_emu.sizes.questions import FRACTAL, LANES

Order = Callable[[Primitive, int, int, Plane, Plane], tuple[Plane, int]]
_HEAD = 8 * LANES


def _onto(combine: Primitive, rows: int, work: Plane, src: Plane, start: int, width: int) -> None:
    """Combines work with each repeat of src from `start` on."""
    whole = (width - start) // LANES
    if rows < whole:
        for row in range(rows):
            for first, times in pieces(whole, MAX_REPEAT_TIMES):
                operands = work.at(row), src.at(row, start + first * LANES), work.at(row)
                run(combine, *operands, LANES, times, (1, 1, 1, 0, 8, 0))
        start += whole * LANES
    for column, count in pieces(width - start, LANES):
        matrix.sweep(combine, rows, count, work, work, src.offset(0, start + column))


def in_turn(combine: Primitive, rows: int, width: int, work: Plane, src: Plane) -> tuple[Plane, int]:
    """One repeat after another."""
    if width <= LANES:
        return src, width
    if is_paired := width >= 2 * LANES:
        matrix.sweep(combine, rows, LANES, work, src, src.offset(0, LANES))
    elif work is not src:
        matrix.convert(rows, LANES, work, src)
    _onto(combine, rows, work, src, 2 * LANES if is_paired else LANES, width)
    return work, LANES


def head_first(combine: Primitive, rows: int, width: int, work: Plane, src: Plane) -> tuple[Plane, int]:
    """The same, but the blocks of a long row's first eight repeats are reduced to start with."""
    if width < _HEAD:
        return in_turn(combine, rows, width, work, src)
    blocks = BlockReduceSum if combine is Add else BlockReduceMax
    if rows <= 8:
        for row in range(rows):
            run(blocks, work.at(row), src.at(row), 8, LANES, 1, 1, 8)
    else:
        for k in range(8):
            run(blocks, work.at(0, 8 * k), src.at(0, k * LANES), rows, LANES, 8, 1, src.blocks)
    _onto(combine, rows, work, src, _HEAD, width)
    return work, LANES


def by_levels(combine: Primitive, rows: int, width: int, work: Plane, src: Plane) -> tuple[Plane, int]:
    """Each repeat is summed, then each repeat of those sums. It always overwrites the source."""
    while width > LANES:
        if rows <= -(-width // LANES):
            for row in range(rows):
                for column, mask, times in matrix.repeats_along(width, LANES):
                    run(WholeReduceSum, src.at(row, column // LANES), src.at(row, column), mask, times, 1, 1, 8)
        else:
            for column, mask in pieces(width, LANES):
                for row, times in pieces(rows, MAX_REPEAT_TIMES):
                    places = src.at(row, column // LANES), src.at(row, column)
                    run(WholeReduceSum, *places, mask, times, src.pitch, 1, src.blocks)
        width = -(-width // LANES)
    return src, width


def by_blocks(combine: Primitive, rows: int, width: int, work: Plane, src: Plane) -> tuple[Plane, int]:
    """Each repeat's blocks are summed, and added to those of the repeats before. The sum of the tail comes last."""
    if width <= LANES:
        return src, width
    whole, part = width // LANES * LANES, work.offset(0, 8)
    for row, times in pieces(rows, MAX_REPEAT_TIMES):
        for column in range(0, whole, LANES):
            run(BlockReduceSum, (part if column else work).at(row), src.at(row, column), times, LANES, 8, 1, src.blocks)
            if column:
                matrix.sweep(Add, times, 8, work.offset(row), work.offset(row), part.offset(row))
        if whole < width:
            run(WholeReduceSum, part.at(row), src.at(row, whole), width - whole, times, LANES, 1, src.blocks)
    return work, 8 if whole == width else 9


def by_repeats(combine: Primitive, rows: int, width: int, work: Plane, src: Plane) -> tuple[Plane, int]:
    """Each repeat is summed, and added to the sum of those before."""
    if width <= LANES:
        return src, width
    part = work.offset(0, 8)
    for row, times in pieces(rows, MAX_REPEAT_TIMES):
        for column, mask in pieces(width, LANES):
            run(
                WholeReduceSum,
                (part if column else work).at(row),
                src.at(row, column),
                mask,
                times,
                LANES,
                1,
                src.blocks,
            )
            if column:
                matrix.sweep(Add, times, 1, work.offset(row), work.offset(row), part.offset(row))
    return work, 1


def by_paired_repeats(combine: Primitive, rows: int, width: int, work: Plane, src: Plane) -> tuple[Plane, int]:
    """For rows of 16 repeats: the sums of the last eight are added to those of the first."""
    for row in range(rows):
        run(WholeReduceSum, work.at(row), src.at(row), LANES, width // LANES, 1, 1, 8)
    matrix.sweep(Add, rows, 8, work, work, work.offset(0, 8))
    return work, 8


def by_strips(combine: Primitive, rows: int, width: int, work: Plane, src: Plane) -> tuple[Plane, int]:
    """For rows that came in the NZ format: one strip after another, and then the two halves of the result."""
    if width < FRACTAL:
        return src, width
    matrix.convert(rows, FRACTAL, work, src)
    for column, count in pieces(width - FRACTAL, FRACTAL):
        matrix.sweep(combine, rows, count, work, work, src.offset(0, FRACTAL + column))
    matrix.sweep(combine, rows, 8, work, work, work.offset(0, 8))
    return work, 8
