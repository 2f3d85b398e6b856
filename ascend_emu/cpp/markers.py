"""The names by which IR shows what ae_markers.h declares, and what `prepare` adds to it."""

import re

import numpy as np

from ascend_emu.dtypes import BF16, DType, as_dtype

KERNEL, VECTOR_FUNCTION, IN_UB = "ae.kernel", "ae.vector", "ae.ub"  # annotations
MIXES = {f"ae.mix.1.{count}": count for count in range(3)}  # of a kernel with so many vector cores to each cube core
THREADS, BOUND = "ae.threads", "ae.bound"  # of a SIMT function; the second has its launch bound
AXES = [f"_ZN4__ae7builtin{len(name)}{name}E" for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")]
UNSET = "ae.unset."  # returns the first value of a scalar variable; its type and the variable's name follow
DECLARE = "ae.declare"  # takes a variable that must stay in memory, each time its declaration is reached
CPU_DEBUG = "__ae_cpu_debug"  # a variable that only such a build has
STATIC_INITIALIZER = "__cxx_global_var_init"
NESTING = {"enter": 1, "leave": -1}  # the markers round a vector scope

_LETTERS = {"E": BF16.name, "4": "float8_e4m3fn", "5": "float8_e5m2", "8": "hifloat8"}  # the others are NumPy's
_MARKER = re.compile(
    r"_ZN4__ae6marker\d+(effect|pure|from_(?:signed|unsigned|float|text)|to_number|turn|enter|leave|thread)"
)


def marker_of(callee: str) -> str:
    """Which function of `__ae::marker` a symbol is, if any."""
    found = _MARKER.match(callee)
    return found[1] if found else ""


def dtype_of(letter: str) -> DType:
    """The marker `thread` names its types by letters."""
    return as_dtype(_LETTERS[letter]) if letter in _LETTERS else np.dtype(letter)
