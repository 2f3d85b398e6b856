"""Which casts exist, and in which rounding modes."""

from ascend_emu.dtypes import BF16, E4M3, E5M2, F16, F32, F64, S4, S8, S16, S32, S64, U8, U16, U32, DType
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.mode import REGISTER_ARCH

Casts = dict[tuple[DType, DType], frozenset[RoundMode]]

_EXACT = frozenset({RoundMode.CAST_NONE})
# Kernels pass CAST_NONE where the manual does not list it; it then means CAST_RINT (inferred).
_ROUNDED = frozenset(RoundMode) - {RoundMode.CAST_ODD, RoundMode.UNKNOWN}


def _from(source: DType, modes: frozenset[RoundMode], *targets: DType) -> Casts:
    return {(source, target): modes for target in targets}


_ON_2201 = (
    _from(F32, _ROUNDED | {RoundMode.CAST_ODD}, F16)
    | _from(F32, _ROUNDED, BF16, S16, S32, S64, F32)
    | _from(F16, _EXACT, F32)
    | _from(F16, _ROUNDED, S16, S32, S8, U8, S4)
    | _from(BF16, _EXACT, F32)
    | _from(BF16, _ROUNDED, S32)
    | _from(S32, _ROUNDED, F32)
    | _from(S32, _EXACT, S16, S64)
    | _from(S16, _ROUNDED, F16)
    | _from(S16, _EXACT, F32)
    | _from(S8, _EXACT, F16)
    | _from(U8, _EXACT, F16)
    | _from(S4, _EXACT, F16)
    | _from(S64, _EXACT, S32)
    | _from(S64, _ROUNDED, F32)
)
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
    | _from(F32, _EXACT | {RoundMode.CAST_RINT}, E4M3, E5M2)
    | _from(E4M3, _EXACT, F32)
    | _from(E5M2, _EXACT, F32)
    | _from(S64, _ROUNDED, F64)
    | _from(F64, _ROUNDED, F32, BF16)
    | _from(F64, frozenset({RoundMode.CAST_TRUNC}), S32, S64)
)


def casts_on(arch: int) -> Casts:
    """The rounding modes of each (source, target) pair. Those of 2002 and 3002 are assumed."""
    if arch == REGISTER_ARCH:
        return _ON_3510
    return {pair: modes for pair, modes in _ON_2201.items() if arch == 2201 or not {BF16, S4} & set(pair)}
