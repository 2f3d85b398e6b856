"""What instructions compute, in float64 and without rounding."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ascend_emu.core.stream.ops import Op

Formula = Callable[..., Any]


def total(*terms: Any) -> Any:
    return sum(terms)


def _leaky(x: Any, slope: Any) -> Any:
    return x if x > 0 else x * slope


def _relu(formula: Formula) -> Formula:
    return lambda *sources: np.maximum(formula(*sources), 0)


# By instruction, without "Reg." or the "s" of a form that takes a scalar. Sources are in the order of its row.
_FORMULAS: dict[str, Formula] = {
    "Add": total,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "MulCast": operator.mul,
    "MulsCast": operator.mul,
    "Div": operator.truediv,
    "Max": np.maximum,
    "Min": np.minimum,
    "Abs": abs,
    "Neg": operator.neg,
    "Relu": _relu(total),
    "Exp": np.exp,
    "Ln": np.log,
    "Sqrt": np.sqrt,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Reciprocal": np.reciprocal,
    "Cast": total,
    "Duplicate": total,
    "MulAddDst": lambda dst, a, b: a * b + dst,
    "FusedMulAdd": lambda dst, a, b: dst * a + b,
    "MulAddRelu": _relu(lambda dst, a, b: dst * a + b),
    "Axpy": lambda dst, x, scalar: x * scalar + dst,
    "LeakyRelu": _leaky,
    "Prelu": _leaky,
    "AbsSub": lambda a, b: abs(a - b),
    "ExpSub": lambda a, b: np.exp(a - b),
    **dict.fromkeys(("AddRelu", "AddReluCast"), _relu(total)),
    **dict.fromkeys(("SubRelu", "SubReluCast"), _relu(operator.sub)),
}


def formulas_of(op: Op, operands: int) -> tuple[str, list[Formula]]:
    """An instruction's plain name, and each formula that it may have over so many operands and then its scalar."""
    row, name = op.instruction, op.instruction.name.removeprefix("Reg.")
    name = name if name in _FORMULAS else name.removesuffix("s")
    if (formula := _FORMULAS.get(name)) is None:
        return name, []
    if operands > len(row.sources) > 1:
        return name, [partial(_folded, formula, len(row.sources), "dst" in row.sources, operands)]
    if name in ("Sub", "Div") and row.scalar:  # the scalar may stand on either side
        return name, [formula, lambda x, scalar: formula(scalar, x)]
    return name, [formula]


def _folded(formula: Formula, count: int, reads_dst: bool, operands: int, *sources: Any) -> Any:
    """Repeats that each take the result of the one before as one of their `count` sources."""
    scalars = sources[operands:]
    result = formula(*sources[:count], *scalars)
    for at in range(count, operands, count - 1):
        others = sources[at : at + count - 1]
        result = formula(result, *others, *scalars) if reads_dst else formula(*others, result)
    return result
