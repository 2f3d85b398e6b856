"""SoftMax of rows that arrive in parts, as in flash attention."""

from dataclasses import dataclass
from typing import Any

from ascend_emu.api.elementwise import Add, Div, Exp, Max, Mul, Sub
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines import softmax_registers as registers
from ascend_emu.api.routines.lanes import pointers
from ascend_emu.api.routines.memory import Scratch
from ascend_emu.api.routines.orders import in_turn
from ascend_emu.api.routines.overloads import EVERY, has_registers, in_blocks, require_types, routine
from ascend_emu.api.routines.rows import Plane
from ascend_emu.api.routines.softmax import Rows, SoftmaxConfig, SoftmaxMode, checked, exponentials, row_floats
from ascend_emu.api.routines.tiles import Tile
from ascend_emu.api.routines.tilings import SoftMaxShapeInfo
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.dtypes import F32
from ascend_emu.sizes.questions import LANES


@dataclass
class _Step:
    """One part of the rows. If it updates, the earlier parts' sums are rescaled to the new maxima."""

    dst: LocalTensor
    sums: LocalTensor
    maxima: LocalTensor
    src: LocalTensor
    scales: LocalTensor
    old_sums: LocalTensor
    old_maxima: LocalTensor
    updates: bool
    divides: bool = False
    dense: bool = False  # the statistics have an element for each row, in place of a block
    own_maxima: LocalTensor | None = None

    def run(self, name: str, *how: Any) -> None:
        old = (self.old_sums, self.old_maxima) if self.updates else (None, None)
        if self.updates:
            require_types(name, {self.dst.dtype}, self.scales)
        rows = checked(name, (self.dst, self.src), (self.sums, self.maxima, *old), *how)
        if has_registers():
            tensors = self.dst, self.src, self.sums, self.maxima, self.scales, *old, self.own_maxima
            registers.softmax(*pointers(*tensors), *rows.shape, self.divides, False, self.dense)
            return
        floats, block = row_floats(rows, self.src, self.sums), in_blocks(1, self.sums.dtype)
        if self.updates and self.divides:
            floats = 4 * block + 2 * rows.pitch
        elif self.updates or self.dense:
            floats = LANES + block + (rows.pitch + block * (rows.order is not in_turn)) * (self.src.dtype != F32)
        rows.in_tiles(lambda tile: self._on_tile(tile, rows), floats)

    def _read(self, tile: Tile, tensor: LocalTensor) -> Plane:
        return tile.load(tile.from_dense(tensor) if self.dense else tile.blocks(tensor))

    def _write(self, tile: Tile, tensor: LocalTensor, column: Plane) -> None:
        if self.dense:
            tile.to_dense(tensor, column)
        elif column.tensor.GetPhyAddr() != tile.blocks(tensor).tensor.GetPhyAddr():
            tile.convert(tile.blocks(tensor), column)

    def _on_tile(self, tile: Tile, rows: Rows) -> None:
        x, y = tile.load(tile.part(self.src)), tile.part(self.dst)
        is_direct = self.sums.dtype == F32 and not (self.updates or self.dense)
        top = tile.reduce(Max, x, rows.width, rows.order, tile.blocks(self.maxima) if is_direct else None)
        if self.updates:
            with tile.briefly():
                if self.own_maxima is not None:
                    self._write(tile, self.own_maxima, top)
                tile(Max, top, top, self._read(tile, self.old_maxima))
        e = exponentials(tile, x, top, y)
        scale = self._scale(tile, top) if self.updates else None
        with tile.briefly():
            self._write(tile, self.maxima, top)
        total = tile.reduce(Add, e, rows.width, rows.order, tile.blocks(self.sums) if is_direct else top)
        if scale is not None:
            scale = self._read(tile, self.scales) if self._keeps_scale else scale
            carried = tile(Mul, tile.column(), scale, self._read(tile, self.old_sums))
            tile(Add, total, total, carried)
            if self.divides:
                self._write(tile, self.scales, tile(Div, carried, carried, total))
        self._write(tile, self.sums, total)
        tile.convert(y, tile(Div, e, e, total) if self.divides else e)

    @property
    def _keeps_scale(self) -> bool:
        return self.scales.dtype == F32

    def _scale(self, tile: Tile, top: Plane) -> Plane:
        """exp(the old maximum - the new one). It stays in scratch only where its own tensor would round it."""
        with tile.briefly():
            scale = tile.column()
            tile(Exp, scale, tile(Sub, scale, self._read(tile, self.old_maxima), top))
            self._write(tile, self.scales, scale)
        return scale if self._keeps_scale else tile.column()


def _is_dense(config: SoftmaxConfig | None) -> bool:
    return as_struct(SoftmaxConfig, config or ()).mode == SoftmaxMode.SOFTMAX_OUTPUT_WITHOUT_BRC


def _with_own_maxima(
    dstTensor: LocalTensor,
    outReduceMax: LocalTensor,
    outExpSum: LocalTensor,
    outMax: LocalTensor,
    srcTensor: LocalTensor,
    outExpMax: LocalTensor,
    inExpSum: LocalTensor,
    inMax: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isUpdate: bool = False,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
    isDataFormatNZ: bool = False,
    config: SoftmaxConfig | None = None,
) -> None:
    """The same, and if it updates, also the maxima of this part alone."""
    tensors = dstTensor, outExpSum, outMax, srcTensor, outExpMax, inExpSum, inMax
    step = _Step(*tensors, isUpdate, dense=_is_dense(config), own_maxima=outReduceMax)
    step.run("SoftmaxFlashV2", sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ, isBasicBlock, config)


@routine(_with_own_maxima, arches=EVERY)
def SoftmaxFlashV2(
    dstTensor: LocalTensor,
    expSumTensor: LocalTensor,
    maxTensor: LocalTensor,
    srcTensor: LocalTensor,
    expMaxTensor: LocalTensor,
    inExpSumTensor: LocalTensor,
    inMaxTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isUpdate: bool = False,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
    isDataFormatNZ: bool = False,
    config: SoftmaxConfig | None = None,
) -> None:
    """dst = exp(src - max), not yet divided. With `isUpdate`, max covers inMax, expMax = exp(inMax - max), and
    expSum takes in expMax * inExpSum."""
    tensors = dstTensor, expSumTensor, maxTensor, srcTensor, expMaxTensor, inExpSumTensor, inMaxTensor
    step = _Step(*tensors, isUpdate, dense=_is_dense(config))
    step.run("SoftmaxFlashV2", sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ, isBasicBlock, config)


@routine()
def SoftmaxFlash(
    dstTensor: LocalTensor,
    sumTensor: LocalTensor,
    maxTensor: LocalTensor,
    srcTensor: LocalTensor,
    expMaxTensor: LocalTensor,
    inSumTensor: LocalTensor,
    inMaxTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    isUpdate: bool = False,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
) -> None:
    """As SoftmaxFlashV2, but dst is divided by the sum so far, and expMax is the earlier parts' share of that sum."""
    tensors = dstTensor, sumTensor, maxTensor, srcTensor, expMaxTensor, inSumTensor, inMaxTensor
    _Step(*tensors, isUpdate, divides=True).run("SoftmaxFlash", sharedTmpBuffer, tiling, softmaxShapeInfo)
