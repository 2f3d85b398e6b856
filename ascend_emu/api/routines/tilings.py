"""The tiling structs of the routines. Only shapes are read from them: a routine splits its work by its scratch."""

import math
from dataclasses import dataclass, make_dataclass
from typing import Any

from ascend_emu.api.params import as_struct
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse


@dataclass
class SoftMaxShapeInfo:
    """`srcM` rows of `oriSrcK` elements, stored `srcK` apart."""

    srcM: int = 0
    srcK: int = 0
    oriSrcM: int = 0
    oriSrcK: int = 0


@dataclass
class RowsTiling:
    """It may be left empty if the call or the source's ShapeInfo gives the shape."""

    srcM: int = 0
    srcK: int = 0


@dataclass
class NormTiling:
    """`bLength * sLength` rows of `originalHLength` elements, stored `hLength` apart."""

    bLength: int = 0
    sLength: int = 0
    hLength: int = 0
    originalHLength: int = 0


@dataclass
class LayerNormSeparateTiling:
    """It may be left empty: LayerNormPara gives the shape."""

    aLength: int = 0
    rLength: int = 0


@dataclass
class PadTiling:
    """`srcHeight` rows of `srcOriWidth` elements, stored `srcWidth` apart."""

    srcHeight: int = 0
    srcWidth: int = 0
    srcOriWidth: int = 0


@dataclass
class UnPadTiling:
    srcHeight: int = 0
    srcWidth: int = 0


@dataclass
class TopkTiling:
    """Nothing is read from it: TopKInfo gives the shape."""


@dataclass
class BatchNormTiling:
    """`originalBLength` rows of `meanVarSize` elements."""

    originalBLength: int = 0
    meanVarSize: int = 0


@dataclass
class GroupNormTiling:
    """`n` samples of `c` channels in `g` groups. A channel has `hw` elements, padded to 32 bytes."""

    n: int = 0
    c: int = 0
    hw: int = 0
    g: int = 0


def _extended(name: str, base: type, unread: str) -> Any:
    fields = [(each, int, 0) for each in unread.split()]
    return make_dataclass(name, fields, bases=(base,), namespace={"__doc__": base.__doc__, "__module__": __name__})


SoftMaxTiling = LogSoftMaxTiling = _extended(
    "SoftMaxTiling",
    RowsTiling,
    "srcSize outMaxM outMaxK outMaxSize splitM splitK splitSize reduceM reduceK reduceSize rangeM tailM "
    "tailSplitSize tailReduceSize",
)
RmsNormTiling = _extended(
    "RmsNormTiling",
    NormTiling,
    "reciprocalOfHLength mainBshLength mainBsLength mainBsLengthAlign loopRound inputTailPos tailBshLength "
    "tailBsLength",
)
LayerNormTiling = DeepNormTiling = _extended(
    "LayerNormTiling",
    NormTiling,
    "inputXSize meanVarSize numberOfTmpBuf meanTmpTensorPos meanTmpTensorSize varianceTmpTensorPos "
    "varianceTmpTensorSize tmpBufSize oneTmpSize firstTmpStartPos secondTmpStartPos thirdTmpStartPos loopRound "
    "inputRoundSize inputTailSize inputTailPos meanVarRoundSize meanVarTailSize meanVarTailPos bshCurLength "
    "bsCurLength lastDimValueBack",
)
LayerNormGradTiling = LayerNormGradBetaTiling = NormTiling


def fields_of(kind: type, tiling: Any) -> Any:
    """A tiling as that struct. Any object with its fields will do, such as a kernel's own TilingData."""
    names = list(vars(kind()))
    if all(hasattr(tiling, name) for name in names):
        return kind(*(int(getattr(tiling, name)) for name in names))
    return as_struct(kind, tiling[: len(names)] if isinstance(tiling, tuple | list) else tiling)


def softmax_shape(name: str, src: LocalTensor, tiling: Any, info: Any) -> SoftMaxShapeInfo:
    shape = as_struct(SoftMaxShapeInfo, info or ())
    if shape.srcM and shape.srcK:
        return SoftMaxShapeInfo(shape.srcM, shape.srcK, shape.srcM, shape.oriSrcK or shape.srcK)
    declared = src.GetShapeInfo()
    if extents := list(declared.shape[: declared.shapeDim]):
        rows, original = math.prod(extents[:-1]), declared.originalShape[: declared.originalShapeDim] or extents
        return SoftMaxShapeInfo(rows, extents[-1], rows, original[-1])
    tiled = fields_of(RowsTiling, tiling)
    if not (tiled.srcM and tiled.srcK):
        raise Misuse("parameter", f"{name} is given no shape", "pass a SoftMaxShapeInfo, or call SetShapeInfo on src")
    return SoftMaxShapeInfo(tiled.srcM, tiled.srcK, tiled.srcM, tiled.srcK)


def norm_shape(tiling: Any, src: LocalTensor, gamma: LocalTensor) -> tuple[int, int, int]:
    """The rows, their length and their pitch. An empty tiling leaves them to the tensors' sizes."""
    shape = fields_of(NormTiling, tiling)
    if shape == NormTiling():
        return src.GetSize() // max(1, gamma.GetSize()), gamma.GetSize(), gamma.GetSize()
    return shape.bLength * shape.sLength, shape.originalHLength or shape.hLength, shape.hLength
