"""SoftMax of rows that arrive in parts, as in flash attention."""

from dataclasses import dataclass

from ascend_emu.api.elementwise import Add, Div, Exp, Max, Mul, Sub
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines.overloads import EVERY, Scratch, require_types, routine
from ascend_emu.api.routines.rows import Plane
from ascend_emu.api.routines.softmax import SoftmaxConfig, SoftmaxMode, by_rows, exponentials
from ascend_emu.api.routines.tiles import Tile
from ascend_emu.api.routines.tilings import SoftMaxShapeInfo
from ascend_emu.api.tensors import LocalTensor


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

    def run(self, name: str, scratch: Scratch, tiling: object, info: object, isDataFormatNZ: bool) -> None:
        old = (self.old_sums, self.old_maxima) if self.updates else ()
        if self.updates:
            require_types(name, {self.dst.dtype}, self.scales)
        statistics = (self.sums, self.maxima, *old)
        by_rows(name, self._on_tile, (self.dst, self.src), statistics, scratch, tiling, info, isDataFormatNZ)

    def _read(self, tile: Tile, tensor: LocalTensor) -> Plane:
        return tile.load(tile.from_dense(tensor) if self.dense else tile.blocks(tensor))

    def _write(self, tile: Tile, tensor: LocalTensor, column: Plane) -> None:
        if self.dense:
            tile.to_dense(tensor, column)
        else:
            tile.convert(tile.blocks(tensor), column)

    def _on_tile(self, tile: Tile, width: int) -> None:
        x, y = tile.load(tile.part(self.src)), tile.part(self.dst)
        top = tile.reduce(Max, x, width)
        if self.updates:
            if self.own_maxima is not None:
                self._write(tile, self.own_maxima, top)
            old_top, scale = self._read(tile, self.old_maxima), tile.column()
            tile(Exp, scale, tile(Sub, scale, old_top, tile(Max, top, top, old_top)))
        e = exponentials(tile, x, top, y)
        total = tile.reduce(Add, e, width)
        if self.updates:
            carried = tile(Mul, tile.column(), scale, self._read(tile, self.old_sums))
            tile(Add, total, total, carried)
            self._write(tile, self.scales, tile(Div, scale, carried, total) if self.divides else scale)
        self._write(tile, self.sums, total)
        self._write(tile, self.maxima, top)
        tile.convert(y, tile(Div, e, e, total) if self.divides else e)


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
    step.run("SoftmaxFlashV2", sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ)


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
    step.run("SoftmaxFlashV2", sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ)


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
    _Step(*tensors, isUpdate, divides=True).run("SoftmaxFlash", sharedTmpBuffer, tiling, softmaxShapeInfo, False)
