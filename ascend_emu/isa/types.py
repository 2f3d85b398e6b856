"""Sets of element types, for the rows of the instruction table."""

from ascend_emu.dtypes import (
    BF16,
    BOOL,
    C32,
    C64,
    F16,
    F32,
    INTEGERS,
    MINIFLOATS,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    U64,
    DType,
)

Types = frozenset[DType]

NONE: Types = frozenset()
FLOAT: Types = frozenset({F16, F32})
BFLOAT: Types = frozenset({BF16})
INT8: Types = frozenset({S8, U8})
INT16: Types = frozenset({S16, U16})
INT32: Types = frozenset({S32, U32})
INT64: Types = frozenset({S64, U64})
SIGNED: Types = frozenset({S8, S16, S32, S64})
INTEGER: Types = INTEGERS
BASIC: Types = FLOAT | {S16, S32}
WORDS: Types = INT16 | INT32 | FLOAT | BFLOAT
NUMBER: Types = FLOAT | BFLOAT | INTEGER
ANY: Types = NUMBER | {BOOL}
COMPLEX: Types = frozenset({C32, C64})
EVERY: Types = ANY | COMPLEX | MINIFLOATS
