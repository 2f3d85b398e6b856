"""Activation functions. As the vendor's do, the ungated ones compute in the tensors' own type."""

from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.routines.overloads import Form, Scratch, named, require_types, routine
from ascend_emu.api.routines.pointwise import apply, as_element, binary, unary
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.isa.types import BFLOAT, FLOAT

_GELU_CUBIC, _GELU_SCALE = 0.044715, 1.5957691216057308  # the second is 2 sqrt(2 / pi)


def _damped(v: Values, x: Value, exponent: Value) -> Value:
    return x / (v.Exp(exponent) + 1)


@Formula
def sigmoid(v: Values, x: Value) -> Value:
    """dst = 1 / (1 + exp(-src))."""
    return 1 / (v.Exp(-x) + 1)


@Formula
def swish(v: Values, x: Value, minus_beta: Value) -> Value:
    return _damped(v, x, x * minus_beta)


@Formula
def gelu(v: Values, x: Value, *, widen: bool) -> Value:
    """dst = src * sigmoid(1.59577 * (src + 0.044715 * src^3)), which is the tanh form of GELU."""
    x = v.Widen(x) if widen else x
    y = (x * x * x * _GELU_CUBIC + x) * _GELU_SCALE
    return _damped(v, x, -abs(y)) * v.Exp(v.Min(y, 0))


@Formula
def faster_gelu(v: Values, x: Value, *, widen: bool) -> Value:
    """dst = src * sigmoid(1.702 * src)."""
    x = v.Widen(x) if widen else x
    return _damped(v, x, x * -1.702)


@Formula
def faster_gelu_v2(v: Values, x: Value, *, widen: bool) -> Value:
    """dst = src * (0.5 + sign(src) * (0.5 - 0.1444 * (min(0.7071 * |src|, 1.769) - 1.769)^2))."""
    x = v.Widen(x) if widen else x
    gap = v.Min(abs(x * 0.7071), 1.769) - 1.769
    step = gap * gap * -0.1444 + 0.5
    return x * (v.Select(x < 0, -step, step) + 0.5)


@Formula
def swiglu(v: Values, a: Value, b: Value, *, beta: float) -> Value:
    b = v.Widen(b)
    return _damped(v, b, b * -beta) * v.Widen(a)


@Formula
def geglu(v: Values, a: Value, b: Value) -> Value:
    """dst = src0 * Gelu(src1), computed in float32."""
    b = v.Widen(b)
    return _damped(v, b, (b * b + 1 / _GELU_CUBIC) * b * -(_GELU_CUBIC * _GELU_SCALE)) * v.Widen(a)


@Formula
def reglu(v: Values, a: Value, b: Value) -> Value:
    """dst = src0 * max(src1, 0)."""
    return v.Max(v.Widen(b), 0) * v.Widen(a)


def _gelu(name: str, formula: Formula) -> Form:
    def call(
        dstLocal: LocalTensor,
        srcLocal: LocalTensor,
        sharedTmpBuffer: Scratch,
        dataSize: int,
        *,
        highPrecision: bool = False,
        highPerformance: bool = False,
    ) -> None:
        require_types(name, FLOAT, dstLocal, srcLocal)
        apply(name, formula, [dstLocal], [srcLocal], sharedTmpBuffer, dataSize, in_place=True, widen=highPrecision)

    details = "`highPrecision` computes float16 in float32. `highPerformance` changes nothing here."
    return routine()(named(call, name, f"{formula.__doc__}\n\n{details}"))


Sigmoid = unary("Sigmoid", sigmoid)
Gelu, FasterGelu = _gelu("Gelu", gelu), _gelu("FasterGelu", faster_gelu)
FasterGeluV2 = _gelu("FasterGeluV2", faster_gelu_v2)
GeGLU, ReGlu = binary("GeGLU", geglu), binary("ReGlu", reglu, dtypes=FLOAT | BFLOAT)


@routine()
def Swish(
    dstLocal: LocalTensor, srcLocal: LocalTensor, dataSize: int, scalarValue: float, *, isReuseSource: bool = False
) -> None:
    """dst = src * sigmoid(scalarValue * src)."""
    minus_beta = -as_element(scalarValue, require_types("Swish", FLOAT, dstLocal, srcLocal))
    apply("Swish", swish, [dstLocal], [srcLocal, minus_beta], None, dataSize)


@routine()
def SwiGLU(
    dstTensor: LocalTensor,
    srcTensor0: LocalTensor,
    srcTensor1: LocalTensor,
    scalarValue: float,
    sharedTmpBuffer: Scratch = None,
    calCount: int | None = None,
    *,
    isReuseSource: bool = False,
) -> None:
    """dst = src0 * src1 * sigmoid(scalarValue * src1), computed in float32."""
    require_types("SwiGLU", FLOAT, dstTensor, srcTensor0, srcTensor1)
    sources = [srcTensor0, srcTensor1]
    apply("SwiGLU", swiglu, [dstTensor], sources, sharedTmpBuffer, calCount, beta=float(scalarValue))
