"""Which casts exist, and in which rounding modes."""

from ascend_emu.dtypes import (
    BF16,
    C32,
    C64,
    E1M2,
    E2M1,
    E4M3,
    E5M2,
    E8M0,
    F16,
    F32,
    F64,
    FLOATS,
    HIF8,
    INTEGERS,
    PARTS,
    S4,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    DType,
)
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.mode import REGISTER_ARCH

Casts = dict[tuple[DType, DType], frozenset[RoundMode]]

# For a mode that is not listed, the vendor's code issues no instruction. CAST_NONE rounds as CAST_RINT does.
_EXACT = frozenset({RoundMode.CAST_NONE})
_ROUNDED = frozenset(RoundMode[f"CAST_{name}"] for name in ("RINT", "FLOOR", "CEIL", "ROUND", "TRUNC"))
_EITHER = _EXACT | _ROUNDED
_TO_HIFLOAT8 = frozenset({RoundMode.CAST_ROUND, RoundMode.CAST_HYBRID})


def _from(source: DType, modes: frozenset[RoundMode], *targets: DType) -> Casts:
    return {(source, target): modes for target in targets}


_ON_2002 = (
    _from(F32, _EXACT | {RoundMode.CAST_ODD}, F16)
    | _from(F32, _ROUNDED, S32)
    | _from(F16, _EXACT, F32, S4)
    | _from(F16, _ROUNDED, S32)
    | _from(F16, _EITHER - {RoundMode.CAST_RINT}, S8, U8)
    | _from(F16, frozenset({RoundMode.CAST_RINT}), S16)
    | _from(S32, _EXACT, F32, S16)
    | _from(S16, _EXACT, F16)
    | _from(S8, _EXACT, F16)
    | _from(U8, _EXACT, F16)
)
_ON_2201 = (
    _from(F32, _EITHER | {RoundMode.CAST_ODD}, F16)
    | _from(F32, _ROUNDED, BF16, S16, S32, S64, F32)
    | _from(F16, _EXACT, F32)
    | _from(F16, _ROUNDED, S16, S32)
    | _from(F16, _EITHER, S8, U8, S4)
    | _from(BF16, _EXACT, F32)
    | _from(BF16, _ROUNDED, S32)
    | _from(S32, _EITHER, F32)
    | _from(S32, _EXACT, S16, S64)
    | _from(S16, _EITHER, F16)
    | _from(S16, _EXACT, F32)
    | _from(S8, _EXACT, F16)
    | _from(U8, _EXACT, F16)
    | _from(S4, _EXACT, F16)
    | _from(S64, _EXACT, S32)
    | _from(S64, _ROUNDED, F32)
)
_ON_3002 = {pair: modes for pair, modes in _ON_2201.items() if S4 not in pair} | _from(S32, _ROUNDED, F16)
_ON_3510 = (
    _ON_2201
    | _from(F16, _ROUNDED, BF16)
    | _from(BF16, _ROUNDED, F16)
    | _from(S32, _EXACT, U8, U16)
    | _from(S16, _EXACT, U8, S32, U32)
    | _from(S8, _EXACT, S16, S32)
    | _from(U8, _EXACT, U16, U32)
    | _from(U16, _EXACT, U8, U32)
    | _from(U32, _EXACT, U8, S16, U16)
    | _from(S16, _EXACT, S4)
    | _from(S4, _EXACT, S16, BF16)
    | _from(F32, frozenset({RoundMode.CAST_RINT}), E4M3, E5M2)
    | _from(E4M3, _EXACT, F32)
    | _from(E5M2, _EXACT, F32)
    | _from(F32, _TO_HIFLOAT8, HIF8)
    | _from(F16, _TO_HIFLOAT8, HIF8)
    | _from(HIF8, _EXACT, F16, F32)
    | _from(BF16, _ROUNDED, E2M1, E1M2)
    | _from(E2M1, _EXACT, BF16)
    | _from(E1M2, _EXACT, BF16)
    | _from(C64, _EITHER | {RoundMode.CAST_ODD}, C32)
    | _from(C64, _ROUNDED, C64)
    | _from(C32, _EXACT, C64)
    | _from(S64, _ROUNDED, F64)
    | _from(F64, _ROUNDED, F32, BF16)
    | _from(F64, frozenset({RoundMode.CAST_TRUNC}), S32, S64)
)
# Where nothing is rounded, a cast in registers ignores its mode.
IN_REGISTERS = (
    {pair: modes for pair, modes in _ON_3510.items() if pair != (F32, F32) and not {F64, *PARTS} & set(pair)}
    | _from(BF16, _EXACT, E8M0)
    | _from(E8M0, _EXACT, BF16)
)


def may_saturate(src: DType, dst: DType) -> bool:
    """Whether the cast in registers has the choice, and so must be told."""
    if src in FLOATS:
        return dst not in (F32, E2M1, E1M2, E8M0) and (src, dst) not in ((F16, BF16), (F16, S32))
    return src in INTEGERS and dst not in FLOATS and dst.itemsize < src.itemsize


def casts_on(arch: int) -> Casts:
    """The rounding modes of each (source, target) pair. Where int32 to float16 is not listed, it takes a scale."""
    return {2002: _ON_2002, 2201: _ON_2201, 3002: _ON_3002, REGISTER_ARCH: _ON_3510}[arch]
