"""Runs a routine on as many rows of a matrix at once as its scratch holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ascend_emu.api.elementwise import Add, Div, Duplicate, Mul, Muls
from ascend_emu.api.gather import Brcb
from ascend_emu.api.masks import MAX_REPEAT_TIMES
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.overloads import Scratch, has_registers, in_blocks, up
from ascend_emu.api.routines.reduce_registers import reduce_each_row
from ascend_emu.api.routines.rows import Plane, Primitive, pieces
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import F32, U8, DType

_BRCB_ROWS = 8


class Tile:
    """Some rows of a matrix, with planes of scratch for them. A dry tile only measures how much it would take.

    A *column* is a spread plane: a value for each row.
    """

    def __init__(self, scratch: LocalTensor, first: int, rows: int, width: int, dry: bool = False) -> None:
        self.first, self.rows, self.width = first, rows, width
        self._scratch, self.dry = scratch, dry
        self.top = self.peak = 0

    def __call__(self, primitive: Primitive, dst: Plane, *operands: Any) -> Plane:
        """An elementwise primitive on planes and columns, or among columns."""
        self.do(matrix.sweep, primitive, *self._extent(dst, *operands))
        return dst

    def convert(self, dst: Plane, src: Plane) -> Plane:
        if dst is not src:
            self.do(matrix.convert, *self._extent(dst, src))
        return dst

    def do(self, function: Callable[..., Any], *arguments: Any) -> None:
        if not self.dry:
            function(*arguments)

    @contextmanager
    def reshaped(self, rows: int, width: int) -> Iterator["Tile"]:
        """A tile of another shape, whose scratch is given back afterwards."""
        other = Tile(self._scratch, 0, rows, width, self.dry)
        other.top = self.top
        yield other
        self.peak = max(self.peak, other.peak)

    def take(self, count: int, dtype: DType) -> LocalTensor:
        tensor = self._borrow(count, dtype)
        self.top += up(count * dtype.itemsize, BLOCK)
        return tensor

    def offsets(self, count: int = 1) -> LocalTensor:
        """Scratch for `pick`, with which it moves that many elements at once."""
        tensor = self.take(nbytes := matrix.LEAST_FOR_OFFSETS * -(-count // 16), U8)
        tensor.SetSize(nbytes)
        return tensor

    def plane(self, dtype: DType = F32) -> Plane:
        pitch = in_blocks(self.width, dtype)
        return Plane(self.take(self.rows * pitch, dtype), pitch)

    def column(self, dtype: DType = F32) -> Plane:
        return self.blocks(self.take(self.rows * BLOCK // dtype.itemsize, dtype), 0)

    def part(self, tensor: LocalTensor, pitch: int | None = None) -> Plane:
        """These rows of a whole matrix."""
        return Plane(tensor, self.width if pitch is None else pitch).offset(self.first)

    def blocks(self, tensor: LocalTensor, first: int | None = None) -> Plane:
        """These rows of a tensor that holds a block for each."""
        return Plane(tensor, BLOCK // tensor.dtype.itemsize, True).offset(self.first if first is None else first)

    def room(self, like: Plane, dtype: DType = F32) -> Plane:
        """Where to compute a result: in its own place if that is of the type, else in scratch."""
        return like if like.dtype == dtype else self.column(dtype) if like.spread else self.plane(dtype)

    def load(self, plane: Plane, dtype: DType = F32) -> Plane:
        return self.convert(self.room(plane, dtype), plane)

    def vector(self, tensor: LocalTensor, dtype: DType = F32) -> Plane:
        """One row that stands for all."""
        if tensor.dtype == dtype:
            return Plane(tensor, 0)
        copy = Plane(self.take(self.width, dtype), 0)
        self.do(matrix.convert, 1, self.width, copy, Plane(tensor, 0))
        return copy

    def reduce(self, combine: Primitive, src: Plane, width: int) -> Plane:
        """A column of the sums (Add) or the largest (Max) of each row's first `width` elements."""
        column, top = self.column(src.dtype), self.top
        step = 2 if combine is not Add and current().ops.mode.arch == 2002 else 1  # it always writes an index too
        self.take(self._overrun(), U8)
        dense = self.take(step * up(self.rows, _BRCB_ROWS), src.dtype)
        self.reduce_into(combine, dense, src, width, step)
        self._spread(column, dense, step)
        self.top = top
        return column

    def reduce_into(self, combine: Primitive, dst: LocalTensor, src: Plane, width: int, step: int = 1) -> None:
        if has_registers():
            self.do(reduce_each_row, combine, self.rows, width, dst, src)
            return
        lanes = REPEAT // src.dtype.itemsize
        pitch = matrix.folded_width(width, lanes)
        work = Plane(self._borrow(self.rows * pitch, src.dtype), pitch)
        if not self.dry:
            src, width = matrix.fold(combine, self.rows, width, work, src, lanes)
            matrix.reduce_repeats(combine, self.rows, width, dst, src, step)

    def mean(self, src: Plane, width: int) -> Plane:
        total = self.reduce(Add, src, width)
        return self(Muls, total, total, 1 / width)

    def mean_product(self, a: Plane, b: Plane, width: int, work: Plane) -> Plane:
        return self.mean(self(Mul, work, a, b), width)

    def reciprocal(self, column: Plane) -> Plane:
        result = self.column()
        self.do(matrix.run, Duplicate, result.tensor, 1, self.rows * result.pitch)
        return self(Div, result, result, column)

    def from_dense(self, tensor: LocalTensor, first: int | None = None) -> Plane:
        """The column of these rows' elements of a vector."""
        first = self.first if first is None else first
        lanes = BLOCK // tensor.dtype.itemsize
        skipped = lanes - 1 if self.dry else first % lanes  # reading starts on a block
        with self.reshaped(skipped + self.rows, self.width) as wider:
            column = wider.column(tensor.dtype)
            self.top = wider.top
            wider.take(wider._overrun(), U8)
            wider._spread(column, tensor[first - skipped], 1)
        return column.offset(skipped)

    def to_dense(self, tensor: LocalTensor, column: Plane) -> None:
        """Stores a column as these rows' elements of a vector. Only a reduction writes at any element."""
        self.do(matrix.reduce_repeats, Add, self.rows, 1, tensor[self.first], self.load(column, tensor.dtype))

    def _borrow(self, count: int, dtype: DType) -> LocalTensor:
        """Scratch that lasts until more is taken."""
        self.peak = max(self.peak, self.top + up(count * dtype.itemsize, BLOCK))
        return self._scratch[self.top].ReinterpretCast(dtype)

    def _overrun(self) -> int:
        """The bytes that Brcb writes past a column."""
        return -self.rows % _BRCB_ROWS * BLOCK

    def _spread(self, column: Plane, dense: LocalTensor, step: int) -> None:
        if step > 1 or current().ops.mode.arch == 3002:  # which has no Brcb
            offsets = self._borrow(matrix.LEAST_FOR_OFFSETS, U8)  # and all above it
            self.do(matrix.pick, column.tensor, dense, (self.rows, column.pitch), (step, 0), offsets)
            return
        for row, count in pieces(self.rows, (MAX_REPEAT_TIMES - 1) * _BRCB_ROWS):
            self.do(matrix.run, Brcb, column.at(row), dense[row], -(-count // _BRCB_ROWS))

    def _extent(self, dst: Plane, *operands: Any) -> tuple[Any, ...]:
        """The rows, the width and the operands of a sweep. To a column, others are planes one block wide."""
        if not dst.spread:
            return self.rows, self.width, dst, *operands
        seen = (
            each._replace(spread=0 < each.pitch < dst.pitch) if isinstance(each, Plane) else each for each in operands
        )
        return self.rows, dst.pitch, dst._replace(spread=False), *seen


def in_tiles(name: str, scratch: Scratch, rows: int, width: int, body: Callable[[Tile], None]) -> None:
    """Calls `body` for each tile, after dry calls that find how many rows fit."""
    space = matrix.bytes_of(scratch)

    def needed(count: int) -> int:
        body(tile := Tile(space, 0, count, width, dry=True))
        return tile.peak

    most = rows
    while (nbytes := max(needed(most), needed(rows % most or most))) > space.GetSize():
        if most == 1:
            matrix.require_scratch(name, nbytes, space)
        most = max(1, min(most - 1, most * space.GetSize() // nbytes))
    for first, count in pieces(rows, most):
        body(Tile(space, first, count, width))
