"""Quantize and Dequantize, with a scale for the tensor, or for each column, row or group. They compute in float32."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.params import as_struct
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg import LoadDist, StoreDist
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.memory import Scratch
from ascend_emu.api.routines.overloads import ONLY_3510, require_shape, require_types, routine
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import BF16, F16, F32, S8, S16, S32, U64, DType
from ascend_emu.isa.enums import RoundMode

_LANES = 64
_FLOATS = {F16, BF16, F32}
_STORES = {1: StoreDist.DIST_PACK4_B32, 2: StoreDist.DIST_PACK_B32, 4: StoreDist.DIST_NORM}
_ROUNDINGS = {RoundMode[f"CAST_{name}"] for name in ("RINT", "ROUND", "FLOOR", "CEIL", "TRUNC")}


class QuantizePolicy(IntEnum):
    PER_TENSOR = 0
    PER_CHANNEL = 1
    PER_TOKEN = 2
    PER_GROUP = 3


DequantizePolicy = QuantizePolicy


@dataclass
class QuantizeConfig:
    """With `kDim` 0 a group is some rows of a column; with 1, some columns of a row."""

    policy: QuantizePolicy = QuantizePolicy.PER_TENSOR
    hasOffset: bool = False
    roundMode: RoundMode = RoundMode.CAST_RINT
    kDim: int = 1


@dataclass
class DequantizeConfig:
    policy: QuantizePolicy = QuantizePolicy.PER_TENSOR
    hasOffset: bool = False
    kDim: int = 1


@dataclass
class QuantizeParams:
    """`m` rows of `n` elements."""

    m: int = 0
    n: int = 0
    groupSize: int = 0


DequantizeParams = QuantizeParams


def _cast(x: Any, dtype: DType, mask: Any, rounding: RoundMode = RoundMode.CAST_RINT) -> Any:
    if x.dtype == dtype:
        return x
    saturation, result = reg.SatMode.NO_SAT if dtype in _FLOATS else reg.SatMode.SAT, reg.RegTensor(dtype)
    reg.Cast(result, x, mask, reg.CastTrait(reg.RegLayout.ZERO, saturation, reg.MaskMergeMode.ZEROING, rounding))
    return result


def _load(source: Pointer, turn: Any, is_shared: bool, mask: Any) -> Any:
    """As float32: an element for each lane, or the first for all."""
    if source.dtype == U64:  # a float32 in the low half of each
        low, high = reg.RegTensor(F32), reg.RegTensor(F32)
        reg.LoadAlign(low, high, (source + turn * _LANES).ReinterpretCast(F32), dist=LoadDist.DIST_DINTLV_B32)
        return low
    x, is_narrow = reg.RegTensor(source.dtype), source.dtype.itemsize == 2
    if is_shared:
        reg.LoadAlign(x, source, dist=LoadDist.DIST_BRC_B16 if is_narrow else LoadDist.DIST_BRC_B32)
    else:
        reg.LoadAlign(x, source + turn * _LANES, dist=LoadDist.DIST_UNPACK_B16 if is_narrow else LoadDist.DIST_NORM)
    return _cast(x, F32, mask)


@vector_function
def _rescale(dst: Pointer, src: Pointer, scale: Any, offset: Any, count: int, is_shared: bool, rounding: Any) -> None:
    left = reg.Counter(count)
    for turn in reg.range((count + _LANES - 1) // _LANES):
        mask = reg.UpdateMask(left, F32)
        x = _load(src, turn, False, mask)
        if isinstance(scale, Pointer):
            reg.Mul(x, x, _load(scale, turn, is_shared, mask), mask)
        else:
            reg.Muls(x, x, scale, mask)
        if isinstance(offset, Pointer):
            reg.Add(x, x, _load(offset, turn, is_shared, mask), mask)
        elif offset is not None:
            reg.Adds(x, x, offset, mask)
        if dst.dtype == S8:  # no cast goes there from float32
            x = _cast(_cast(x, S16, mask, rounding), F16, mask)
        reg.StoreAlign(dst + turn * _LANES, _cast(x, dst.dtype, mask), mask, dist=_STORES[dst.dtype.itemsize])


def _spans(name: str, config: Any, params: QuantizeParams) -> Iterator[tuple[int, int, int, bool]]:
    """Runs of elements: the first, how many, the index of their first scale, and whether all share that."""
    m, n, size = params.m, params.n, params.groupSize
    if config.policy == QuantizePolicy.PER_GROUP and (size <= 0 or size % 32 or config.kDim not in (0, 1)):
        raise Misuse("parameter", f"{name}: groupSize must be a positive multiple of 32, and kDim 0 or 1")
    if config.policy == QuantizePolicy.PER_TENSOR:
        yield 0, m * n, 0, True
        return
    for row in range(m):
        if config.policy == QuantizePolicy.PER_CHANNEL:
            yield row * n, n, 0, False
        elif config.policy == QuantizePolicy.PER_TOKEN:
            yield row * n, n, row, True
        elif config.kDim == 0:
            yield row * n, n, row // size * n, False
        else:
            for group, at in enumerate(range(0, n, size), row * -(-n // size)):
                yield row * n + at, min(size, n - at), group, True


def _run(name: str, tensors: tuple[Any, ...], config: Any, params: Any, rounding: RoundMode) -> None:
    (dst, src, scale, offset), params = tensors, as_struct(QuantizeParams, params)
    if isinstance(scale, LocalTensor) == (config.policy == QuantizePolicy.PER_TENSOR):
        raise Misuse("parameter", f"{name}: the scale is a number for PER_TENSOR, and a tensor for the other policies")
    require_shape(name, params.m, params.n, params.n, min(dst.dtype, src.dtype, key=lambda each: each.itemsize))
    for first, count, index, is_shared in _spans(name, config, params):
        factors = [
            each.GetPhyAddr(index) if isinstance(each, LocalTensor) else each if each is None else float(each)
            for each in (scale, offset)
        ]
        _rescale(dst.GetPhyAddr(first), src.GetPhyAddr(first), *factors, count, is_shared, rounding)


@routine(arches=ONLY_3510)
def Quantize(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    scale: Any,
    offset: Any,
    params: QuantizeParams,
    *,
    config: QuantizeConfig | None = None,
) -> None:
    """dst = src * scale + offset, rounded and saturated to int8."""
    config = as_struct(QuantizeConfig, config or ())
    offset = offset if config.hasOffset else None
    require_types("Quantize", {S8}, dstTensor)
    source = require_types("Quantize", _FLOATS, srcTensor)
    if factors := [each for each in (scale, offset) if isinstance(each, LocalTensor)]:
        require_types("Quantize", {source, F32}, *factors)
    rounding = RoundMode(config.roundMode) if config.roundMode in _ROUNDINGS else RoundMode.CAST_RINT
    _run("Quantize", (dstTensor, srcTensor, scale, offset), config, params, rounding)


@routine(arches=ONLY_3510)
def Dequantize(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    scale: Any,
    offset: Any,
    sharedTmpBuffer: Scratch,
    params: QuantizeParams,
    *,
    config: DequantizeConfig | None = None,
) -> None:
    """dst = src * scale. The offset is reserved."""
    config = as_struct(DequantizeConfig, config or ())
    if config.hasOffset:
        raise Misuse("parameter", "Dequantize takes no offset yet", "set hasOffset to false")
    require_types("Dequantize", _FLOATS, dstTensor)
    require_types("Dequantize", {S32, F32}, srcTensor)
    if isinstance(scale, LocalTensor):
        require_types("Dequantize", _FLOATS | ({U64} if config.policy == QuantizePolicy.PER_CHANNEL else set()), scale)
    _run("Dequantize", (dstTensor, srcTensor, scale, None), config, params, RoundMode.CAST_RINT)
