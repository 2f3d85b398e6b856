"""The instructions that reduce, and the level of the tree that they all repeat."""

from functools import partial

import numpy as np
from llvmlite import ir

from ascend_emu.dtypes import FLOATS, DType
from ascend_emu.isa.arithmetic import extreme
from ascend_emu.isa.enums import Pipe, ReduceType
from ascend_emu.isa.instruction import Family, Instruction, Unit
from ascend_emu.isa.lanes import Lanes
from ascend_emu.isa.types import FLOAT, INT16, INT32, INT64

_reduction = partial(Instruction, family=Family.REDUCE)
_whole = partial(_reduction, cost="reduce_all", dtypes=FLOAT)

REDUCE_SUM = _whole("ReduceSum", "dst[0] = the sum of src", added=INT32 | INT64)
REDUCE_MAX = _whole("ReduceMax", "dst[0] = the largest of src; dst[1] = its index", added=INT16 | INT32 | INT64)
REDUCE_MIN = _whole("ReduceMin", "dst[0] = the smallest of src; dst[1] = its index", added=INT16 | INT32 | INT64)
REDUCE_REPEAT = _reduction("ReduceRepeat", "reduces each repeat to one result", "reduce", FLOAT, INT16 | INT32)
REDUCE_DATA_BLOCK = _reduction("ReduceDataBlock", "reduces each 32-byte block to one value", "block_reduce", FLOAT)
REDUCE_PAIR_ELEM = _reduction("ReducePairElem", "adds each two neighbouring elements", "pair_reduce", FLOAT)
READ_SPECIAL = Instruction(
    "GetSpr",
    "reads what a reduction, GatherMask or MrgSort left in a special register",
    "scalar",
    FLOAT,
    pipe=Pipe.S,
    unit=Unit.SCALAR,
)


def combine_pairs(x: Lanes, kind: ReduceType) -> Lanes:
    """Half as many lanes: each is the sum, the larger or the smaller of two neighbours.

    Sums saturate at each level, but an extreme only once it is found.
    """
    even, odd = (_every_other(x, first) for first in (0, 1))
    return even + odd if kind == ReduceType.SUM else extreme(even, odd, kind == ReduceType.MAX)


def _every_other(x: Lanes, first: int) -> Lanes:
    chosen = ir.Constant(ir.VectorType(ir.IntType(32), x.count // 2), list(range(first, x.count, 2)))
    return Lanes(x.unit, x.unit.builder.shuffle_vector(x.value, x.value, chosen), x.dtype)


def neutral(dtype: DType, kind: ReduceType) -> float:
    """What an inactive lane counts as."""
    if kind == ReduceType.SUM:
        return 0
    lowest, highest = (-np.inf, np.inf) if dtype in FLOATS else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return lowest if kind == ReduceType.MAX else highest
